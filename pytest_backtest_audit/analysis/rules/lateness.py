"""The timing law: what decides a trade must be known by the time that the trade starts."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from pytest_backtest_audit.analysis.domains.linear import LENGTH, ROW, STRIDE, THIS_ROW, Linear
from pytest_backtest_audit.analysis.domains.quotes import Quote
from pytest_backtest_audit.analysis.domains.time import Cause, Phase, Reach
from pytest_backtest_audit.analysis.domains.trails import Trail
from pytest_backtest_audit.analysis.ledger import Act, Decision, Ledger
from pytest_backtest_audit.analysis.rules.rule import Verdict

MOST_BARS_OUT = 5
LONGEST_GLANCE = 60
MAY_BE_A_LAG = "an unknown call on the path could be the lag that cures it"


class Late(NamedTuple):
    decision: Decision
    reach: Reach
    by: Linear  # zero when it is late within the bar

    @property
    def bars(self) -> str:
        return f"{self.by} bar" + ("" if str(self.by) == "1" else "s")

    def verdict(self, message: str) -> Verdict:
        decision, reach = self.decision, self.reach
        paid: Trail = decision.quote.trail[:1] if decision.quote else ()
        hedge = MAY_BE_A_LAG if reach.doubt else ""
        if not hedge and (reach.cause is None or _is_a_window(self)):
            hedge = _unsure_of_the_bar(self)
        trail = (*reach.trail, *paid, decision.step)
        return Verdict(message, trail, hedge, reach.doubt, trade=decision)


def _is_a_window(late: Late) -> bool:
    """Months of rows from a loop's position are a sample to test on, and no glance ahead."""
    return late.reach.cause is Cause.INDEX and late.by.constant > LONGEST_GLANCE


def _unsure_of_the_bar(late: Late) -> str:
    """Where nothing reads ahead, the accusation rests on our own count of the bars."""
    decision = late.decision
    latest = decision.interval.end.time if decision.interval else decision.time
    clocks = {reach.time.anchor for reach in decision.facts.reach}
    if len(clocks) > 2 or (latest and (late.reach.time - latest - MOST_BARS_OUT).sign == 1):
        return "the bars are counted in several ways, which we may have lined up wrongly"
    return ""


def late_reads(ledger: Ledger) -> Iterator[Late]:
    for decision in ledger.judged:
        if decision.time is None:
            continue
        for reach in decision.facts.reach:
            by = reach.time - decision.time
            sign = by.sign
            if sign == 0 and decision.phase is Phase.OPEN and reach.phase > Phase.OPEN:
                yield Late(decision, reach, by)
            elif sign == 1 and not by.weight(LENGTH):
                carried = by.weight(STRIDE) and reach.cause in (None, Cause.INDEX)
                if not carried:
                    yield Late(decision, reach, by)


def reads_ahead(late: Late) -> bool:
    """Whether an operation made the value look ahead, rather than the trade being early."""
    reach, decision = late.reach, late.decision
    if reach.cause is None or late.by.sign != 1:
        return False
    if reach.cause is not Cause.INDEX:
        return True
    if decision.act in (Act.TRAIN, Act.PREDICT):
        return _holds_its_label(decision, reach)
    if reach.time.weight(ROW):
        return (reach.time - THIS_ROW).sign == 1
    # A later row may be read for a fill price or a volume cap; only a signal must not.
    return reach.tested or decision.act is Act.EARN


def _holds_its_label(decision: Decision, reach: Reach) -> bool:
    """Windows cut by hand may start anywhere; what counts is that they end before the label."""
    label = decision.context if decision.act is Act.TRAIN else None
    times = [r.time for r in label.reach if r.time.weight(ROW)] if label else []
    return bool(times) and all((reach.time - time).sign in (0, 1) for time in times)


def caused_by(ledger: Ledger, cause: Cause, what: str) -> Iterator[Verdict]:
    for late in late_reads(ledger):
        if late.reach.cause is cause and reads_ahead(late):
            subject = "features use" if late.decision.act in _LEARNING else "decision uses"
            yield late.verdict(f"the {subject} data {late.bars} too early, through {what}")


_LEARNING = (Act.TRAIN, Act.PREDICT)


def same_series(reach: Reach, quote: Quote) -> bool:
    return quote.series is not None and any(quote.series.overlaps(s) for s in reach.series)
