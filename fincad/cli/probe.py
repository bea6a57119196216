"""`fincad probe`"""

import argparse
import datetime
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fincad.cli.display import check_outputs, print_json
from fincad.cli.options import add_format, add_model, add_strength_rule, iso_date, load_model
from fincad.cli.prices import add_prices, load_prices
from fincad.errors import FinCADError
from fincad.results import Probe

if TYPE_CHECKING:
    from fincad.discovery.agreement import Agreement

_FREQUENCIES = {"day": "B", "week": "W-FRI", "month": "ME", "quarter": "QE"}
_PLOT_SUFFIXES = (".png", ".svg", ".pdf")
_MOST_DATES = 20_000


def configure(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add_strength_rule(parser)
    parser.add_argument("--ticker", required=True)
    parser.add_argument("--start", type=iso_date, required=True)
    parser.add_argument("--end", type=iso_date, required=True, help="exclusive")
    parser.add_argument(
        "--every", choices=_FREQUENCIES, default="day", help="default: every weekday"
    )
    add_prices(parser, required=False)
    parser.add_argument("--plot", type=Path, metavar="FILE", help="write a PNG, SVG or PDF chart")
    add_format(parser)


def run(options: argparse.Namespace) -> int:
    ticker = options.ticker.strip().upper()
    dates = _dates(options.start, options.end, options.every)
    if options.plot and options.plot.suffix.lower() not in _PLOT_SUFFIXES:
        raise FinCADError(f"--plot must end in one of {', '.join(_PLOT_SUFFIXES)}")
    check_outputs(options.prices or Path(options.model), options.plot)
    prices = load_prices(options, [ticker], trading=False)[ticker] if options.prices else None
    probes = load_model(options).probe(ticker, dates)
    rows: list[dict[str, Any]] = [
        {"date": str(p.date), "entropy": p.entropy, "alpha": p.strength, "p_up": p.p_up}
        for p in probes
    ]
    report: dict[str, Any] = {"model": options.model, "ticker": ticker, "probes": rows}
    remarks = []
    if prices:
        from fincad.discovery.agreement import agreement
        from fincad.discovery.examples import forward_return

        for row, date in zip(rows, dates, strict=True):
            row["forward_return"] = forward_return(prices.close, date)
        found = agreement(probes, prices.close)
        report["agreement"] = found and _as_json(found)
        remarks = _describe(found)
    if options.format == "json":
        print_json(report)
    else:
        print("\n".join([*_table(rows), *remarks]))
    if options.plot:
        _plot(probes, options.plot)
    return 0


def _dates(start: datetime.date, end: datetime.date, every: str) -> list[datetime.date]:
    import pandas as pd

    days = pd.date_range(start, end, freq=_FREQUENCIES[every], unit="s")
    if len(days) > _MOST_DATES:
        raise FinCADError(f"that is over {_MOST_DATES:,} dates: shorten the period, or use --every")
    dates = [day.date() for day in days if day.date() < end]
    if not dates:
        raise FinCADError(f"there is no date to probe from {start} up to, but not including, {end}")
    return dates


def _table(rows: Sequence[dict[str, Any]]) -> list[str]:
    lines = ["date        P(up)  entropy  alpha" + "  next 63 bars" * ("forward_return" in rows[0])]
    for row in rows:
        change = "" if row.get("forward_return") is None else f"{row['forward_return']:+14.1%}"
        lines.append("{date}  {p_up:5.3f}  {entropy:7.3f}  {alpha:5.2f}".format(**row) + change)
    return lines


def _as_json(found: "Agreement") -> dict[str, Any]:
    return {
        "overall": found.overall.model_dump(),
        "confident": found.confident and found.confident.model_dump(),
        "commoner_outcome": found.commoner_outcome,
        "shows_memory": found.shows_memory,
    }


def _describe(found: "Agreement | None") -> list[str]:
    if found is None:
        return ["", "The prices do not cover the 63 bars after any of these dates."]
    return [
        "",
        f"Right about the direction, on dates a quarter apart: {found.overall}",
        f"Where the strength is above 0: {found.confident or 'no such date'}",
        f"Always giving the commoner answer scores {found.commoner_outcome:.1%}, so "
        + ("the model knows more." if found.shows_memory else "this is no evidence of memory."),
    ]


def _plot(probes: Sequence[Probe], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 5), layout="constrained")
    above, below = figure.subplots(2, sharex=True)
    dates = [probe.date for probe in probes]
    above.plot(dates, [probe.entropy for probe in probes], marker=".")
    above.set_title(probes[0].entity, parse_math=False)
    above.set_ylabel("entropy (bits)")
    below.plot(dates, [probe.strength for probe in probes], marker=".", color="tab:red")
    below.set_ylabel("strength")
    figure.autofmt_xdate()
    figure.savefig(path)
