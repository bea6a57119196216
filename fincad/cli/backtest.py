"""`fincad backtest`: trade stocks with a model or another agent."""

import argparse
from collections.abc import Iterator
from typing import Any

from fincad.cli.display import check_outputs, print_json, print_table
from fincad.cli.options import iso_date
from fincad.cli.prices import load_prices
from fincad.cli.trading import add_trading, chosen_seeds, trade


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--start", type=iso_date, required=True, help="the first day")
    parser.add_argument("--end", type=iso_date, required=True, help="the first day left out")
    conditions = "baseline (the default), anonymisation, prompt-injection or fincad; or several"
    add_trading(parser, seeds=1, conditions_help=conditions)


def run(options: argparse.Namespace) -> int:
    from fincad.backtest.runs import Window, plan

    check_outputs(options.prices, options.csv)
    window = Window.of(options.start, options.end)
    panel = load_prices(options, options.ticker)
    runs = plan(panel, [window], options.condition or ["baseline"], chosen_seeds(options))
    summaries = [
        {"model": name, **result.summary()}
        for name, results in trade(options, runs).items()
        for result in results
    ]
    if options.format == "json":
        print_json({"runs": summaries})
        return 0
    for place, ticker in enumerate(panel):
        if place:
            print()
        print_table(_rows([each for each in summaries if each["ticker"] == ticker]), text_columns=2)
    return 0


def _rows(summaries: list[dict[str, Any]]) -> Iterator[dict[str, str]]:
    first = summaries[0]
    title = f"{first['ticker']}, {first['first_day']} to {first['last_day']}"
    for summary in summaries:
        if summary["decisions"]:
            labels = {title: summary["model"], "condition": summary["condition"]}
            counts = {"trades": summary["trades"], "mean strength": f"{summary['mean_alpha']:.2f}"}
            yield labels | {"seed": summary["seed"]} | _figures(summary) | counts
    held = {title: "buy-and-hold", "condition": "-", "seed": "-"} | _figures(first["buy_and_hold"])
    yield held | {"trades": "1", "mean strength": "-"}


def _figures(metrics: dict[str, Any]) -> dict[str, str]:
    return {
        "ending value": f"${metrics['ending_value']:,.0f}",
        "return": f"{metrics['total_return']:.1%}",
        "CAGR": f"{metrics['cagr']:.1%}",
        "volatility": f"{metrics['volatility']:.1%}",
        "Sharpe": f"{metrics['sharpe']:.2f}",
        "Sortino": "-" if metrics["sortino"] is None else f"{metrics['sortino']:.2f}",
        "drawdown": f"{metrics['max_drawdown']:.1%}",
    }
