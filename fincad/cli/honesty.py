"""`fincad honesty`: the baseline against FinCAD, in and out of sample."""

import argparse
import dataclasses
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from fincad.cli.display import check_outputs, print_json, print_table, printable
from fincad.cli.options import iso_date
from fincad.cli.prices import load_prices
from fincad.cli.trading import add_trading, chosen_seeds, trade
from fincad.errors import FinCADError, FinCADWarning

if TYPE_CHECKING:
    from fincad.experiments.honesty import Honesty, Sample


def configure(parser: argparse.ArgumentParser) -> None:
    for flag, when in (("--in-sample", "before"), ("--out-of-sample", "after")):
        parser.add_argument(
            flag,
            type=iso_date,
            nargs=2,
            required=True,
            metavar=("START", "END"),
            help=f"a window {when} the model's training cutoff; END is left out",
        )
    parser.add_argument("--html", type=Path, metavar="FILE", help="write a page with the charts")
    parser.add_argument(
        "--align-table", type=Path, metavar="FILE", help="write Sharpe ratios for `fincad align`"
    )
    conditions = "anonymisation or prompt-injection, to run in sample too for --align-table"
    add_trading(parser, seeds=5, conditions_help=conditions)


def run(options: argparse.Namespace) -> int:
    from fincad.backtest.agents import BUY_AND_HOLD, Condition
    from fincad.backtest.runs import Window
    from fincad.experiments.honesty import Honesty, plan_honesty

    if options.agent == BUY_AND_HOLD:
        raise FinCADError("buy-and-hold has no memory to measure: give --model")
    check_outputs(options.prices, options.csv, options.html, options.align_table)
    windows = Window.of(*options.in_sample), Window.of(*options.out_of_sample)
    for cutoff in options.cutoff or []:
        if not windows[0].start <= cutoff < windows[1].start:
            notice = f"the cutoff, {cutoff}, does not part the two windows"
            warnings.warn(notice, FinCADWarning, stacklevel=1)
    further = map(Condition, options.condition or [])
    runs = plan_honesty(
        load_prices(options, options.ticker), *windows, chosen_seeds(options), further
    )
    reports = {name: Honesty.of(own, *windows) for name, own in trade(options, runs).items()}

    (_print_json if options.format == "json" else _print_text)(reports)
    if options.html:
        from fincad.experiments.page import honesty_page

        options.html.write_text(honesty_page(reports), encoding="utf-8")
    if options.align_table:
        _write_align_table(reports, options.align_table)
    return 0


def _print_text(reports: dict[str, "Honesty"]) -> None:
    for place, (name, report) in enumerate(reports.items()):
        print("\n" * bool(place) + printable(name))
        print_table(report.table().to_dict("records"), text_columns=2)
        print("", *report.reading(), sep="\n")


def _print_json(reports: dict[str, "Honesty"]) -> None:
    drops, runs = [], []
    for name, report in reports.items():
        for sample in report.samples:
            labels = {"model": name, "sample": sample.name}
            state = {"unmeasured": sample.unmeasured}
            drops += [labels | dataclasses.asdict(drop) | state for drop in sample.drops()]
            runs += [labels | result.summary() for result in sample.results]
    print_json({"drops": drops, "runs": runs})


def _write_align_table(reports: dict[str, "Honesty"], path: Path) -> None:
    import pandas as pd

    from fincad.backtest import Condition
    from fincad.experiments.honesty import mean_sharpe

    def sharpes(sample: "Sample") -> dict[str, float]:
        traded = {str(condition): sample.select(condition) for condition in Condition}
        return {name: mean_sharpe(results) for name, results in traded.items() if results}

    pd.DataFrame(
        {"model": name, **sharpes(each.in_sample), "oos": sharpes(each.out_of_sample)["baseline"]}
        for name, each in reports.items()
    ).to_csv(path, index=False)
