"""Unknown is not clean: an origin that was lost on its way is a lead."""

from __future__ import annotations

from collections.abc import Iterator

from pytest_backtest_audit.analysis.ledger import Ledger
from pytest_backtest_audit.analysis.rules.rule import Verdict


def losses(ledger: Ledger, what: str, *, whole_sample: bool) -> Iterator[Verdict]:
    for origin in ledger.origins.values():
        if origin.whole_sample is whole_sample and (loss := origin.loss):
            trail = (origin.step, loss._replace(label=f"lost: {loss.label}"))
            message = f"{what}, and may be traded: {loss.label}"
            yield Verdict(message, trail, lost_at=loss)
