"""What a cure is given, and what it answers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import libcst as cst

from pytest_backtest_audit.analysis.domains.facts import Facts
from pytest_backtest_audit.analysis.rules.rule import Verdict
from pytest_backtest_audit.repairs.editing import Editor, Splice
from pytest_backtest_audit.repairs.gaps import Gaps
from pytest_backtest_audit.repairs.watching import Watcher


class Proposal(NamedTuple):
    """One that `retimes` the data may change when labels and returns are known."""

    summary: str
    splices: Sequence[Splice]
    retimes: bool = False


class Case(Editor):
    """`verdicts` are those of one finding that start at one node; `of_rule` all of its rule."""

    def __init__(
        self, run: Watcher, verdicts: Sequence[Verdict], of_rule: Sequence[Verdict]
    ) -> None:
        super().__init__(run)
        self.verdicts, self.verdicts_of_rule = verdicts, of_rule
        self.trades = [verdict.trade for verdict in verdicts if verdict.trade]
        self.start = verdicts[0].trail[0]
        self.origin = self.site(self.start)
        node = self.origin.node if self.origin else None
        self.call = node if isinstance(node, cst.Call) else None

    def takes_gaps(self) -> bool:
        """Whether what comes of the origin may be missing in its first rows, and break nothing."""
        handled = (Gaps.DROPPED, Gaps.FILLED)
        fates = (fate for fate in self.gaps() if fate is Gaps.FATAL or fate in handled)
        return next(fates, None) is not Gaps.FATAL

    def gaps(self) -> list[Gaps]:
        """What becomes of missing values that come of the origin, in order."""
        return [fate for facts, fate in self.run.gap_uses if self.holds_origin(facts)]

    def holds_origin(self, facts: Facts) -> bool:
        trails = [*(mark.trail for mark in facts.marks), *(reach.trail for reach in facts.reach)]
        trails += [(facts.bar.step,)] if facts.bar else []
        return any(trail and trail[0].node is self.start.node for trail in trails)
