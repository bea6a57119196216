"""The second request: a fresh reader traces each accusation, looks for a cure, and grades it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pytest_backtest_audit.auditors.model.backend import Request
from pytest_backtest_audit.auditors.model.brief import Brief
from pytest_backtest_audit.auditors.model.exchange import Exchange
from pytest_backtest_audit.auditors.model.listing import Line, disarm, render, unnumbered
from pytest_backtest_audit.auditors.model.outline import Block, Selection
from pytest_backtest_audit.auditors.model.pipeline import prompts
from pytest_backtest_audit.auditors.model.pipeline.packs import Pack
from pytest_backtest_audit.auditors.model.replies import Claim, Grade, excerpt, read_verdicts
from pytest_backtest_audit.auditors.model.tokens import estimate_tokens
from pytest_backtest_audit.findings import Evidence, Finding, Flaw, NotAuditedError

_MOST_TOGETHER = 6
# Besides the cited code, a verifier gets this many tokens of what bears on it, and more for each
# accusation. A lead needs less, since it comes with its path.
_AROUND_TOKENS, _AROUND_LEADS, _AROUND_EACH = 3000, 1000, 400
_STEPS, _ADJACENT_ROWS = 6, 10
# A cure can be anywhere in a script, so a project of one or two files is shown up to this size.
_WHOLE_TOKENS, _WHOLE_FILES = 16_000, 2


class Stop(NamedTuple):
    """A place on the way from a flaw's origin to its result."""

    line: Line
    block: Block
    evidence: Evidence


@dataclass(frozen=True, eq=False)
class Accusation:
    """A model's claim, or an analyzer's lead. Unless it is `quoted`, its `stops` are a guess."""

    flaw: Flaw
    basis: Claim | Finding
    stops: Sequence[Stop]
    quoted: bool = True

    @property
    def statement(self) -> str:
        """What is said to be wrong, without the reasoning."""
        if isinstance(self.basis, Finding):  # its message may quote a secret
            return f"A static analyzer's rule `{self.basis.rule}` could not tell if this is traded."
        claim = excerpt(self.basis.claim, 300)
        if not self.quoted:
            claim += f" It quoted this, which is not in the code: {excerpt(self.basis.quote)}"
        return disarm(claim)

    def __str__(self) -> str:
        places = [_place(stop.line) for stop in self.stops]
        origin = f", entering {'at' if self.quoted else 'near'} {places[0]}" if places else ""
        way = f", and reaching {'; '.join(places[1:])}" if places[1:] else ""
        return f"{self.flaw}{origin}{way}. {self.statement}".rstrip()


class Ruling(NamedTuple):
    """`trace` has the verifier's quotes that are in the source; `invented` counts the rest."""

    accusation: Accusation
    grade: Grade
    reason: str
    trace: Sequence[Evidence]
    invented: int


class Verification(Exchange):
    def __init__(self, accusations: Sequence[Accusation], pack: Pack, brief: Brief) -> None:
        listed = _listed(accusations)
        lines = _bearing_on(accusations, pack, pack.room - estimate_tokens(listed)).lines()
        said = [(a.flaw, a.statement, unnumbered([s.line for s in a.stops])) for a in accusations]
        request = Request(
            prompts.verifier(brief.rules),
            prompts.verification(render(lines, compact=True), listed),
            prompts.verdict_schema(),
            brief.settings.max_output_tokens,
            code="\n".join(line.text for line in lines),
            gist=unnumbered(lines) + "".join(word for words in said for word in words),
            accusations=len(accusations),
        )
        super().__init__(request, lines)
        self.accusations = accusations
        self.rulings: list[Ruling] = []

    def _read(self, request: Request, text: str) -> None:
        verdicts = sorted(read_verdicts(text), key=lambda verdict: verdict.number)
        numbers = [verdict.number for verdict in verdicts]
        if numbers != list(range(1, len(self.accusations) + 1)):
            raise NotAuditedError(
                f"the verifier did not give one verdict on each of {len(self.accusations)} "
                f"accusations, of which the first is {self.accusations[0]}"
            )
        rulings = []
        for accusation, verdict in zip(self.accusations, verdicts, strict=True):
            located = [(quote, self.shown.locate(quote)) for quote in verdict.trace]
            trace = [
                span.evidence(excerpt(quote.role, 80) or "quoted by the verifier")
                for quote, spans in located
                for span in spans
            ]
            if not (trace or accusation.quoted):
                raise NotAuditedError(
                    f"neither request could quote an accusation, whose quotes are not in the "
                    f"source: {accusation}"
                )
            invented = sum(not spans for _, spans in located)
            reason = excerpt(verdict.reason, 1000)
            rulings.append(Ruling(accusation, verdict.grade, reason, trace, invented))
        self.rulings = rulings


def in_requests(accusations: Sequence[Accusation], pack: Pack) -> Iterator[list[Accusation]]:
    """Accusations against one pack rest on much the same code, which is sent once for them."""
    together: list[Accusation] = []
    for accusation in sorted(accusations, key=lambda each: [s.line.path for s in each.stops[:1]]):
        more = [*together, accusation]
        needed = Selection(_cited(more, pack)).tokens + estimate_tokens(_listed(more))
        if together and (len(more) > _MOST_TOGETHER or needed > pack.room / 2):
            yield together
            more = [accusation]
        together = more
    if together:
        yield together


def _cited(accusations: Sequence[Accusation], pack: Pack) -> list[Block]:
    """Origins first. One that has no place could be anywhere in the pack."""
    origins = [each.stops[0].block for each in accusations if each.stops]
    later = [stop.block for each in accusations for stop in each.stops[1:]]
    anywhere = () if all(each.stops for each in accusations) else pack.own.blocks
    return list(dict.fromkeys([*origins, *later, *anywhere]))


def _bearing_on(accusations: Sequence[Accusation], pack: Pack, room: int) -> Selection:
    selection = Selection()
    is_placed = all(each.stops for each in accusations)
    cited = [
        block
        for block in _cited(accusations, pack)
        if selection.add(block, room, terse=is_placed and not _needs_remarks(block, accusations))
    ]
    if isinstance(accusations[0].basis, Finding):
        share = _AROUND_LEADS
    elif len(pack.links.sheets) <= _WHOLE_FILES:
        share = _WHOLE_TOKENS
    else:
        share = _AROUND_TOKENS
    share += _AROUND_EACH * len(accusations)
    room = min(room, selection.tokens + share)
    # No name links a line to the comment or the loop beside it, so neighbours come as well.
    beside = sorted(
        (distance, index, other)
        for index, other in enumerate(b for s in selection.sheets for b in s.blocks)
        if (distance := _distance(other, cited))
    )
    linked = pack.links.around(cited, share, _STEPS).blocks
    adjacent = (other for distance, _, other in beside if distance <= _ADJACENT_ROWS)
    rest = (other for _, _, other in beside)
    whole = pack.own.blocks if share > _WHOLE_TOKENS else ()
    for block in (*adjacent, *linked, *rest, *whole):
        selection.add(block, room, terse=True)
    return selection


def _needs_remarks(block: Block, accusations: Sequence[Accusation]) -> bool:
    """An origin keeps its comments, and so does a block that is cited for one."""
    stops = ((index, stop) for each in accusations for index, stop in enumerate(each.stops))
    return any(s.block is block and (i == 0 or block.sheet.is_remark(s.line)) for i, s in stops)


def _distance(block: Block, cited: Sequence[Block]) -> int:
    """In rows, from the nearest cited block of its sheet."""
    rows = (each.rows for each in cited if each.sheet is block.sheet)
    return min(max(r.start - block.rows[-1], block.rows.start - r[-1], 0) for r in rows)


def _listed(accusations: Sequence[Accusation]) -> str:
    return "\n".join(f"{number}. {each}" for number, each in enumerate(accusations, start=1))


def _place(line: Line) -> str:
    return f"{line.path}{'' if line.cell is None else f' cell {line.cell}'} line {line.number}"
