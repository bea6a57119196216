"""Thinly traded instruments are filled in any size."""

from __future__ import annotations

from collections.abc import Iterator

from pytest_backtest_audit.analysis.ledger import Ledger, Sighting
from pytest_backtest_audit.analysis.rules.rule import Rule, Verdict
from pytest_backtest_audit.findings import Flaw


def _check(ledger: Ledger) -> Iterator[Verdict]:
    for uncapped in ledger.seen(Sighting.UNCAPPED_SIZE):
        for thin in ledger.seen(Sighting.THIN_MARKET)[:1]:
            yield Verdict("orders in thinly traded names are filled whole", (*uncapped, *thin))


RULE = Rule(
    id="size-beyond-volume",
    flaw=Flaw.UNREALISTIC_FILLS_COSTS,
    summary="Thinly traded instruments are filled in any size.",
    explanation=(
        "The universe is screened for low volume, while the engine's fill model ignores volume."
        " Orders that would take days and move the price are filled at once."
    ),
    fix="Cap each fill at a small share of the bar's volume, and charge for impact.",
    flawed="""\
from zipline.api import attach_pipeline, set_slippage, slippage
from zipline.pipeline import Pipeline
from zipline.pipeline.factors import AverageDollarVolume
def initialize(context):
    volume = AverageDollarVolume(window_length=20)
    attach_pipeline(Pipeline(screen=volume < 500_000), "names")
    set_slippage(slippage.FixedSlippage(spread=0.05))
""",
    repaired="""\
from zipline.api import attach_pipeline, set_slippage, slippage
from zipline.pipeline import Pipeline
from zipline.pipeline.factors import AverageDollarVolume
def initialize(context):
    volume = AverageDollarVolume(window_length=20)
    attach_pipeline(Pipeline(screen=volume < 500_000), "names")
    set_slippage(slippage.VolumeShareSlippage(volume_limit=0.02))
""",
    lookalike="""\
from zipline.api import attach_pipeline, set_slippage, slippage
from zipline.pipeline import Pipeline
from zipline.pipeline.factors import AverageDollarVolume
def initialize(context):
    volume = AverageDollarVolume(window_length=20)
    attach_pipeline(Pipeline(screen=volume > 50_000_000), "names")
    set_slippage(slippage.FixedSlippage(spread=0.05))
""",
    check=_check,
)
