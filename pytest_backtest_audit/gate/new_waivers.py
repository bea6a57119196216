"""In a change, an old waiver covers only the trades that it covered at the merge base."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pytest_backtest_audit.findings import Evidence, Finding, ModuleResult, Waived, Waiver, place
from pytest_backtest_audit.gate.baseline import Ledger
from pytest_backtest_audit.gate.fingerprints import essence, head
from pytest_backtest_audit.gate.merge_base import MergeBase
from pytest_backtest_audit.gate.pairing import Likeness, pair
from pytest_backtest_audit.gate.routes import Route, along, call_of, reading_order, routes
from pytest_backtest_audit.gate.waivers import lies_on, waive, waivers_near

# A waiver's words, the head of the statement that it is on, and that statement.
_Identity = tuple[tuple[str, str], str, str]
_SAME_WAIVER: list[Likeness[_Identity]] = [
    lambda old, new: old == new,
    lambda old, new: old[:2] == new[:2],
]


def review_waivers(result: ModuleResult, past: MergeBase) -> ModuleResult:
    """Mark what was not hidden before as new, or let it stand if nobody waived it on purpose."""
    module, findings = result.path, [each.finding for each in result.waived]
    before = past.waived.match(module, findings)
    waivers = waivers_near(findings, past.now.project)
    added = list(added_waivers(waivers, module, before.recorded_as, past))
    # Of two trades that could be the old one, it is the one that got no waiver of its own.
    unanswered, _ = waive(findings, added)
    match = past.waived.match(module, unanswered, any_origin=True)
    old_trades = {(finding.rule, route) for finding, route in match.known}

    def answerable(finding: Finding, route: Route, first: Waiver) -> Waiver | None:
        """The waiver that may hide a route that is new."""
        # One on a trade's own line was written for that trade, but not for a further call of it.
        call = call_of(route)
        own_line = () if call and (finding, route) in before.further else route[-1:]
        for waiver in waivers:
            if lies_on(waiver, finding, route if waiver in added else own_line):
                return waiver
        is_new_trade = (
            past.now.is_traced(finding)
            and (finding.rule, route) not in old_trades
            and past.could_see(module, route)
            and past.is_touched(tuple(span for span in route if span is not call))
        )
        return None if is_new_trade else first

    standing, waived = list(result.findings), []
    for each in result.waived:
        finding = each.finding
        fates: dict[tuple[Waiver | None, bool], list[Route]] = defaultdict(list)
        for route in routes(finding):
            new = (finding, route) not in before.known
            waiver = answerable(finding, route, each.waiver) if new else each.waiver
            fates[waiver, new].append(route)
        for (waiver, new), kept in fates.items():
            if waiver:
                waived.append(Waived(along(finding, kept), waiver, new))
            else:
                standing.append(along(finding, kept, [_outgrown(each.waiver)]))
    return replace(
        result, findings=tuple(sorted(standing, key=reading_order)), waived=tuple(waived)
    )


def _outgrown(waiver: Waiver) -> str:
    return (
        f"the waiver at {place(waiver.path, waiver.cell, waiver.line)} ({waiver.reason}) is older "
        "than this trade; if the trade is sound too, waive it on its own line or call"
    )


def added_waivers(
    waivers: Sequence[Waiver], module: str, recorded_as: str, past: MergeBase
) -> Iterator[Waiver]:
    """Those that the change wrote, reworded or put on another statement."""
    for file in {waiver.path for waiver in waivers}:
        here = [waiver for waiver in waivers if waiver.path == file]
        old = [_identity(each, past.then) for each in past.waivers(file, module, recorded_as)]
        paired = pair(old, [_identity(each, past.now) for each in here], _SAME_WAIVER)
        yield from (waiver for index, waiver in enumerate(here) if index not in paired)


def _identity(waiver: Waiver, ledger: Ledger) -> _Identity:
    cited = ledger.origins.at(Evidence(waiver.path, waiver.line, waiver.line, "", waiver.cell))
    statement = "".join(cited.code[:1])
    return (waiver.target, waiver.reason), head(statement), essence(statement)
