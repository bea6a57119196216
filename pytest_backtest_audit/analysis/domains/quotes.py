"""The prices that a value is made of."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from pytest_backtest_audit.analysis.domains.linear import Linear
from pytest_backtest_audit.analysis.domains.records import Label, Record
from pytest_backtest_audit.analysis.domains.rows import Series
from pytest_backtest_audit.analysis.domains.time import Phase, Reach
from pytest_backtest_audit.analysis.domains.trails import Step, Trail

if TYPE_CHECKING:
    import libcst as cst

    from pytest_backtest_audit.analysis.domains.facts import Facts


class Field(Label):
    OPEN = "open"
    HIGH = "high"
    LOW = "low"
    CLOSE = "close"
    VOLUME = "volume"
    LEVEL = "level"  # the price of a resting order
    OTHER = "value"


class Touch(NamedTuple):
    """A test of whether a bar's high or low reached a level."""

    side: Field
    level: cst.BaseExpression
    time: Linear
    step: Step
    after: Step | None = None  # the test of the bar's other extreme that took precedence
    is_stop: bool | None = None  # if the field that holds the level says
    set_by: Reach | None = None  # what of that same bar the level was worked out from


class Quote(Record, frozen=True):
    """A price that a value is proportional to."""

    time: Linear
    phase: Phase
    field: Field
    series: Series | None
    exact: bool = True  # not scaled or offset since it was read
    signal: Facts | None = None  # the condition under which it was kept as a trade's price
    trail: Trail = ()
    touch: Touch | None = None
    signed_by: Facts | None = None  # the quantity whose sign picked the better side of the book
    sign: int = 1  # -1 once it is subtracted, as a purchase is from cash


class Interval(NamedTuple):
    """The two prices between which a return is earned."""

    start: Quote
    end: Quote
    long: bool = True


def later_quotes(a: tuple[Quote, ...], b: tuple[Quote, ...]) -> tuple[Quote, ...]:
    if len(a) != 1 or len(b) != 1 or a[0].touch or b[0].touch:
        return ()
    sign = (a[0].time - b[0].time).sign
    if sign == 0 and a[0].field is not b[0].field:
        return (a[0]._replace(phase=a[0].phase.UNSURE, exact=False),)
    return a if sign == 1 else b if sign == -1 else ()
