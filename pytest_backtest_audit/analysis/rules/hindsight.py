"""The overlap law: rows that shaped a decision must come before the rows that it is made on."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from pytest_backtest_audit.analysis.domains.facts import Facts
from pytest_backtest_audit.analysis.domains.hindsight import Mark, Taint
from pytest_backtest_audit.analysis.domains.linear import (
    DAY,
    END,
    EPOCH,
    LENGTH,
    ROW,
    STRIDE,
    THIS_ROW,
    ZERO,
    Role,
)
from pytest_backtest_audit.analysis.domains.rows import MONTH, Root, Rows, unknown_rows
from pytest_backtest_audit.analysis.domains.time import MOST_REACHES, Cause
from pytest_backtest_audit.analysis.ledger import Act, Decision, Ledger
from pytest_backtest_audit.analysis.rules.rule import Verdict

_LONGEST_WINDOW = 130
_TRADES = (Act.EARN, Act.FILL, Act.ORDER)
_OF_ROWS = (Taint.STATISTIC, Taint.FITTED, Taint.LAST_ROW)
# These leak within the rows that they cover, not only into later ones.
_WITHIN = (Taint.BACKFILL, Taint.WARM_UP_FILL, Taint.SMOOTHED, Taint.UNCLOSED, Taint.UNPUBLISHED)


class Leak(NamedTuple):
    decision: Decision
    mark: Mark

    def verdict(self, message: str, hedge: str = "") -> Verdict:
        decision, mark = self.decision, self.mark
        trail = (*mark.trail, decision.step)
        # Winners that are traded are a flaw, however many of them are shown.
        own = "" if mark.taint is Taint.CHOICE else mark.hedge
        if mark.taint in _OF_ROWS and len(decision.facts.reach) >= MOST_REACHES:
            own = "the rows are counted in so many ways that we may have lost where they were cut"
        return Verdict(message, trail, hedge or own, mark.doubt, trade=decision)


def spans(ledger: Ledger, decision: Decision, roots: frozenset[Root]) -> list[Rows]:
    """The rows of these tables on which a decision is made and counted."""
    context = decision.context
    if decision.rows is not None:
        if not roots & (decision.facts.roots | (context.roots if context else frozenset())):
            return []
        return [r.rows for r in decision.reports if r.rows is not None] or [decision.rows]
    anchor = decision.time and decision.time.anchor
    walked = ledger.walks.get(anchor, {}) if anchor else {}
    return [rows for root, rows in walked.items() if root in roots]


def tested_later(ledger: Ledger, mark: Mark) -> bool:
    """Whether the program goes on to rows past the mark's, making these its in-sample part."""
    if mark.rows.reach_the_end:
        return False
    unlabelled_end = (END - mark.rows.stop - MONTH).sign == -1
    return (mark.rows.leading_part and not unlabelled_end) or any(
        not (mark.rows.covers(rows) or rows.precedes(mark.rows) or rows.first == END - 1)
        for decision in ledger.judged
        if decision.act is not Act.TRAIN
        for rows in spans(ledger, decision, mark.roots)
    )


def tested_elsewhere(ledger: Ledger, mark: Mark) -> bool:
    """Whether what was chosen goes on to trade other data than that which chose it."""
    return any(
        any(m.trail[0].node is mark.trail[0].node for m in trade.facts.marked(Taint.CHOICE))
        and not any(map(mark.rows.covers, spans(ledger, trade, mark.roots)))
        and not mark.rows.moving
        for trade in ledger.trades
    )


def overlaps(ledger: Ledger, decision: Decision, mark: Mark) -> bool:
    split_in_order = decision.act is Act.TRAIN and decision.time is None
    anchor = decision.time.anchor if decision.time and decision.act is Act.FILL else None
    traded = ledger.walks.get(anchor, {}) if anchor else {}
    timed = any(root.timed or root in traded for root in mark.roots)
    if not timed and not (split_in_order and any(root.loaded for root in mark.roots)):
        return False
    if decision.act is Act.OUTPUT and not mark.rows.known:
        return False
    if decision.rows is None and decision.time is not None and mark.rows.moving:
        past_now = mark.rows.stop - 1 - decision.time
        return (
            mark.taint in (Taint.FITTED, Taint.CHOICE) and past_now.sign == 1 and not past_now.terms
        )
    on_a_clock = decision.time is not None and decision.time.anchor in ledger.walks
    if on_a_clock and decision.rows is not None and not decision.rows.stop.terms:
        return False  # the window that a first decision looks back on
    used = spans(ledger, decision, mark.roots)
    if used and decision.rows is not None and not _is_among(mark, decision.facts):
        # It picked a part of the result, and only that part is at stake.
        used = [r.rows for r in decision.reports if r.rows and _is_among(mark, r)]
        if mark.rows.moving:
            return any(_same_window(rows, mark.rows) and mark.rows.covers(rows) for rows in used)
    if decision.act in _TRADES and any(mark.rows.runs_into(rows) for rows in used):
        return True
    if mark.taint in (Taint.FITTED, Taint.CHOICE) and _only_with_training(ledger, decision, mark):
        return True
    covered = [rows for rows in used if mark.rows.covers(rows)]
    if not covered:
        return False
    if decision.act is Act.TRAIN:
        within = mark.taint in _WITHIN and mark.rows.reach_the_end
        return within or not _spans(_as_read(covered[0], decision), mark.rows)
    if decision.act is Act.PREDICT and decision.context is not None:
        trained = decision.context.marked(Taint.FITTED)
        return not any(_spans(fit.rows, mark.rows) or fit.roots != mark.roots for fit in trained)
    return not tested_later(ledger, mark)


def may_be_the_present(leak: Leak) -> str:
    """A simulator keeps buffers and looks rows up by date, and the last of those is its present."""
    trade = leak.decision
    simulated = trade.act is Act.FILL or (trade.uncalled and trade.act is not Act.ORDER)
    return "the last row may be the simulator's present" if simulated else may_be_cut(leak)


def may_be_cut(leak: Leak) -> str:
    """The last row is the present, if code that we did not follow has cut the data there."""
    unseen = leak.decision.uncalled and leak.decision.act is not Act.ORDER
    if unseen or any(root.returned and not root.loaded for root in leak.mark.roots):
        return "code that was not followed may have cut the data at each date"
    return ""


def _is_among(mark: Mark, facts: Facts) -> bool:
    return any(mark is other for other in facts.marks)


def _same_window(a: Rows, b: Rows) -> bool:
    return a.moving and a.stop.weight(STRIDE) == b.stop.weight(STRIDE)


def _spans(trained: Rows, measured: Rows) -> bool:
    """Whether training has all the measured rows, short of a window or a label at their end."""
    short = measured.stop - trained.stop
    trimmed = short.constant < _LONGEST_WINDOW and all(s.role is Role.SIZE for s, _ in short.terms)
    return trained.covers(measured) or (trimmed and not measured.reach_the_end)


def _as_read(rows: Rows, training: Decision) -> Rows:
    """Windows that are stamped at their start read past the last stamp, as do their labels."""
    reads = (*training.facts.reach, *(training.context.reach if training.context else ()))
    leads = [r.time - THIS_ROW for r in reads if r.cause is Cause.INDEX and r.time.weight(ROW)]
    return rows._replace(stop=rows.stop + max([ZERO, *leads], key=lambda lead: lead.nominal))


def _only_with_training(ledger: Ledger, decision: Decision, mark: Mark) -> bool:
    """Rows were held out, but every result that is reported has the training rows in it."""
    trained = mark.rows
    held_out = trained.known and not trained.moving and not trained.reach_the_end
    sizeable = trained.stop.weight(EPOCH) or 0.3 <= trained.stop.weight(LENGTH) < 1
    if not (held_out and sizeable and decision.compounded and decision.act is Act.EARN):
        return False
    origin = mark.trail[0].node
    reported = [
        rows
        for trade in ledger.trades
        if any(other.trail[0].node is origin for other in trade.facts.marks)
        for rows in spans(ledger, trade, mark.roots) or [unknown_rows()]
    ]
    return bool(reported) and all(r.reach_the_end and _starts_with(r, trained) for r in reported)


def _starts_with(rows: Rows, trained: Rows) -> bool:
    later = rows.first - trained.first
    return not (any(map(later.weight, (LENGTH, EPOCH, DAY))) or later.has(Role.SIZE))


def leaks(ledger: Ledger, *taints: Taint, acts: tuple[Act, ...] = ()) -> Iterator[Leak]:
    for decision in ledger.judged:
        if decision.act in acts or (not acts and decision.act is not Act.EVALUATE):
            for mark in _marks(decision, taints):
                if overlaps(ledger, decision, mark):
                    yield Leak(decision, mark)


def trade_leaks(ledger: Ledger, *taints: Taint) -> Iterator[Leak]:
    return leaks(ledger, *taints, acts=_TRADES)


def _marks(decision: Decision, taints: tuple[Taint, ...]) -> list[Mark]:
    found = decision.facts.marked(*taints)
    # How a result's rows and instruments are picked also counts; how it is normalised does not.
    picked = [t for t in taints if t in (Taint.CHOICE, Taint.COMPLETE, Taint.FINAL_RANK)]
    for result in decision.reports if picked else ():
        found += [mark for mark in result.marked(*picked) if not any(mark is m for m in found)]
    return found


def carried(ledger: Ledger, taint: Taint) -> Iterator[Leak]:
    """Marks that are wrong in any historical trade, unless it is also reported without them."""
    for decision in ledger.trades:
        names_dates = taint in (Taint.EXCLUDED_DATES, Taint.DATED_SETTING)
        if not (names_dates or _is_dated(ledger, decision)):
            continue
        results = [r for r in decision.reports if r.rows and _is_whole(r.rows, decision)]
        own = [mark for mark in decision.facts.marked(taint) if _is_final(mark)]
        later = [mark for r in results for mark in r.marked(taint) if _is_final(mark)]
        if own or (later and all(r.marked(taint) for r in results)):
            yield Leak(decision, (own or later)[0])


def _is_dated(ledger: Ledger, trade: Decision) -> bool:
    """Orders for the rows of a table may be today's, one for each instrument in it."""
    if trade.time is None:
        return trade.rows is not None
    anchor = trade.time.anchor
    if trade.act is not Act.ORDER or anchor is None:
        return True
    tables = trade.facts.roots if anchor is ROW else ledger.walks.get(anchor)
    return not tables or any(root.timed or root.of_bars for root in tables)


def _is_whole(rows: Rows, decision: Decision) -> bool:
    """Not one episode of the result."""
    traded = decision.rows or rows
    return rows.reach_the_end or rows.stop == traded.stop or not rows.known


def _is_final(mark: Mark) -> bool:
    return mark.taint is not Taint.DATED_SETTING or not mark.detail
