"""What `discover` and `profile` share: their options, their data and the artefact they update."""

import argparse
import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from fincad.cli.display import check_outputs
from fincad.cli.options import add_format, add_model, iso_date, load_model
from fincad.cli.prices import add_prices, load_prices
from fincad.errors import FinCADError

if TYPE_CHECKING:
    from fincad import FinCAD
    from fincad.artefact import Artefact


def add_fitting(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add_prices(parser)
    parser.add_argument(
        "--artefact", type=Path, required=True, help="the JSON file to write, or to update"
    )
    parser.add_argument(
        "--cutoff", type=iso_date, help="the model's training cutoff, to keep in the artefact"
    )
    parser.add_argument("--start", type=iso_date, default="2005-01-01", help="default: %(default)s")
    parser.add_argument(
        "--end", type=iso_date, default="2015-01-01", help="exclusive (default: %(default)s)"
    )
    parser.add_argument("--seed", type=int, default=0)
    add_format(parser)


def load_returns(options: argparse.Namespace) -> dict[tuple[str, datetime.date], float]:
    from fincad.discovery.examples import HORIZON, quarterly_returns

    returns = quarterly_returns(load_prices(options, trading=False), options.start, options.end)
    if not returns:
        raise FinCADError(
            f"{options.prices} has no quarter-end followed by {HORIZON} bars between "
            f"{options.start} and {options.end}: set --start and --end"
        )
    return returns


def open_artefact(options: argparse.Namespace) -> tuple["FinCAD", "Artefact"]:
    """A file that is there already must be this model's artefact, so nothing else is replaced."""
    from fincad import SEED_INSTRUCTION
    from fincad.artefact import Artefact

    path: Path = options.artefact
    check_outputs(options.prices, path)
    cad = load_model(options, artefact=path if path.exists() else None)
    artefact = cad.artefact or Artefact(
        model=cad.name, fingerprint=cad.fingerprint(), instruction=SEED_INSTRUCTION
    )
    return cad, artefact.model_copy(update={"cutoff": cad.cutoff})
