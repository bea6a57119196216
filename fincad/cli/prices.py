"""The options that name a price file."""

import argparse
import warnings
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from fincad.errors import FinCADWarning

if TYPE_CHECKING:
    from fincad.prices import Prices


def add_prices(parser: argparse.ArgumentParser, *, required: bool = True) -> None:
    parser.add_argument(
        "--prices",
        type=Path,
        required=required,
        metavar="FILE",
        help="daily prices: a CSV or Parquet file, or a folder with a file for each ticker",
    )
    parser.add_argument(
        "--date-order", choices=["dmy", "mdy"], help="how to read dates such as 01/02/2024"
    )


def load_prices(
    options: argparse.Namespace, tickers: Sequence[str] | None = None, *, trading: bool = True
) -> dict[str, "Prices"]:
    """Read the prices, and tell the user once of each thing that they lack."""
    from fincad.prices import read_panel
    from fincad.prices.bars import TRADING_NOTES

    dayfirst = None if options.date_order is None else options.date_order == "dmy"
    with warnings.catch_warnings(action="ignore", category=FinCADWarning):  # The notes repeat them.
        panel = read_panel(options.prices, tickers, dayfirst=dayfirst)
    noted = defaultdict(list)
    for ticker, prices in panel.items():
        for note in prices.notes:
            if trading or note not in TRADING_NOTES:
                noted[note].append(ticker)
    for note, names in noted.items():
        subject = options.prices if len(names) == len(panel) > 1 else ", ".join(names)
        warnings.warn(f"{subject}: {note}", FinCADWarning, stacklevel=2)
    return panel
