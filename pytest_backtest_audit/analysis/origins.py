"""The places where a value comes to know the future, and what was seen to become of each."""

from __future__ import annotations

from dataclasses import dataclass
from enum import auto

from pytest_backtest_audit.analysis.domains.records import Label
from pytest_backtest_audit.analysis.domains.trails import Step


class Fate(Label):
    TRADED = auto()  # a finding cites it
    CURED = auto()  # it is lagged, or kept to earlier rows, before anything is decided
    HARMLESS = auto()  # it ends in a label, a plot or a report, or nothing reads it
    LOST = auto()


@dataclass(eq=False, slots=True)
class Origin:
    """In `escape`, `unrecognised` and `kept`, the step's label is the reason for a loss there."""

    step: Step
    bit: int  # stands for it in `Reach.via`
    whole_sample: bool = False  # a statistic or a fit
    spread: bool = False  # and rows have been set against it
    exposed: bool = False  # a value that a trade could use has held it
    traded: bool = False
    judged: bool = False  # it reached a decision
    lagged: bool = False  # when it was last seen, it no longer read ahead
    label: bool = False  # it is used or named as what a model is to predict
    signal: bool = False  # and was then named as a signal
    shown: bool = False
    escape: Step | None = None  # where it left the code that can be read
    unrecognised: Step | None = None  # where it did what a signal does, with no trade in sight
    kept: Step | None = None  # where it was last stored
    read_again: bool = True  # the name that it was last stored under occurs elsewhere

    @property
    def loss(self) -> Step | None:
        """Where it could be followed no further."""
        if self.traded or not self.exposed or (self.label and not self.signal):
            return None
        if self.escape or self.judged:
            return self.escape
        if self.unrecognised or self.shown or self.lagged or not self.read_again:
            return self.unrecognised
        return self.kept or self.step._replace(label="what becomes of it could not be followed")

    @property
    def fate(self) -> Fate:
        if self.traded:
            return Fate.TRADED
        if self.loss:
            return Fate.LOST
        return Fate.CURED if (self.judged or self.lagged) and not self.label else Fate.HARMLESS
