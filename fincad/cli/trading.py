"""The options that `backtest` and `honesty` share, and the sweep over models behind both."""

import argparse
import contextlib
import functools
import re
import runpy
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from fincad.cli.display import progress_bars
from fincad.cli.options import add_format, add_runtime, iso_date, model_settings, positive_int
from fincad.cli.prices import add_prices
from fincad.errors import FinCADError

if TYPE_CHECKING:
    from fincad.backtest.model_agent import Backend, ModelSpec
    from fincad.backtest.runs import Result, Rules, Run

T = TypeVar("T")

FIRST_SEED = 42


def add_trading(parser: argparse.ArgumentParser, seeds: int, conditions_help: str) -> None:
    add_prices(parser)
    _add_list(parser, "--ticker", str, "repeat it, or give a comma list", required=True)
    trader = parser.add_mutually_exclusive_group(required=True)
    _add_list(trader, "--model", str, "a Hugging Face id or a folder; several make a sweep")
    trader.add_argument("--agent", help="buy-and-hold, or your own as FILE.py:NAME")
    _add_list(parser, "--condition", str, conditions_help)
    seeding = parser.add_mutually_exclusive_group()
    _add_list(seeding, "--seed", int, "the seeds themselves")
    seeding.add_argument(
        "--seeds",
        type=positive_int,
        default=str(seeds),
        metavar="N",
        help=f"how many seeds, counting from {FIRST_SEED} (default: %(default)s)",
    )
    add_format(parser)
    parser.add_argument("--csv", type=Path, metavar="FILE", help="write every run's days")
    _add_market(parser)
    _add_model(parser)
    add_runtime(parser)


def _add_market(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("market").add_argument
    add("--capital", type=float, default=100_000, help="default: %(default)s")
    add("--commission-bps", type=float, default=10, help="each way (default: %(default)s)")
    add("--volume-cap", type=float, default=0.01, help="of 20-day volume (default: %(default)s)")


def _add_model(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("model")
    _add_list(group, "--artefact", Path, "from `discover` and `profile`; one for each model")
    _add_list(group, "--cutoff", iso_date, "strength 0 after this date; one, or one for each model")
    add = group.add_argument
    add("--strength", type=_strength, help="for fincad: a number, or adaptive (the default)")
    add("--temperature", type=float, default=1.0, help="default: %(default)s")
    add(
        "--free-text",
        action="store_true",
        help="no JSON schema, as in the paper; a bad reply is retried five times",
    )
    add("--max-new-tokens", type=positive_int, default=256, help="default: %(default)s")
    add("--prompt", metavar="FILE.py:NAME", help="your function from an Observation to a Prompt")
    add(
        "--company",
        type=_company,
        action="append",
        default=[],
        metavar="TICKER=NAME",
        help="a name in your prompt for anonymisation to hide",
    )
    add(
        "--run-dir",
        type=Path,
        default=Path(".fincad"),
        metavar="DIR",
        help="where decisions are saved; the same command resumes (default: %(default)s)",
    )
    add(
        "--scheduler",
        metavar="ADDRESS",
        help="a Dask cluster whose workers have this release and the models",
    )


def _add_list(group: Any, flag: str, kind: Callable[[str], T], text: str, **more: Any) -> None:
    def values(written: str) -> list[T]:
        return [kind(part.strip()) for part in written.split(",") if part.strip()]

    values.__name__ = kind.__name__  # argparse names the type in its error.
    group.add_argument(flag, type=values, action="extend", help=text, **more)


def _strength(text: str) -> float | None:
    if text.lower() == "adaptive":
        return None
    if not re.fullmatch(r"\d+\.?\d*|\.\d+", text):
        raise argparse.ArgumentTypeError(f"{text!r} is neither adaptive nor a number from 0")
    return float(text)


def _company(text: str) -> tuple[str, str]:
    ticker, _, name = (part.strip() for part in text.partition("="))
    if not ticker or not name:
        raise argparse.ArgumentTypeError(f"{text!r} is not TICKER=NAME")
    return ticker.upper(), name


def chosen_seeds(options: argparse.Namespace) -> Sequence[int]:
    return list(options.seed or range(FIRST_SEED, FIRST_SEED + options.seeds))


def trade(options: argparse.Namespace, runs: Sequence["Run"]) -> dict[str, list["Result"]]:
    """The runs' results for each model, or for the agent, by name."""
    results = _trade_agent(options, runs) if options.agent else _trade_models(options, runs)
    if options.csv:
        _write_days(results, options.csv)
    return results


def _trade_agent(options: argparse.Namespace, runs: Sequence["Run"]) -> dict[str, list["Result"]]:
    from fincad.backtest.agents import BUY_AND_HOLD, Repeats
    from fincad.backtest.sweep import sweep

    for name in ("artefact", "cutoff", "strength", "prompt", "company", "scheduler"):
        if getattr(options, name) not in (None, []):
            raise FinCADError(f"--{name} needs --model: it does nothing for --agent")
    name = options.agent
    if name == BUY_AND_HOLD:
        return {name: sweep(runs, BUY_AND_HOLD, _rules(options))}
    # What the user's code prints must not end up in the JSON.
    with contextlib.redirect_stdout(sys.stderr), progress_bars() as bar:
        agent = _load(name, "--agent must be buy-and-hold or FILE.py:NAME")
        journal = _journal(options, name) if isinstance(agent, Repeats) else None
        return {name: sweep(runs, agent, _rules(options), journal, bar(name))}


def _trade_models(options: argparse.Namespace, runs: Sequence["Run"]) -> dict[str, list["Result"]]:
    from fincad.backtest import Condition, ModelAgent, default_prompt
    from fincad.backtest.engine import check_history
    from fincad.backtest.sweep import sweep

    if options.strength and all(run.condition is not Condition.FINCAD for run in runs):
        raise FinCADError("--strength applies to --condition fincad alone: add that")
    for run in runs:
        check_history(run)  # before a model is downloaded
    specs, rules = _specs(options), _rules(options)
    companies: dict[str, list[str]] = {}
    for ticker, name in options.company:
        companies.setdefault(ticker, []).append(name)

    with contextlib.redirect_stdout(sys.stderr), progress_bars() as bar:
        prompt = options.prompt and _load(options.prompt, "--prompt must be FILE.py:NAME")
        agent = functools.partial(
            ModelAgent,
            prompt=prompt or default_prompt,
            strength=options.strength,
            temperature=options.temperature,
            constrained=not options.free_text,
            max_new_tokens=options.max_new_tokens,
            companies=companies,
        )

        def run_model(name: str, backend: "Backend") -> list["Result"]:
            return sweep(runs, agent(backend), rules, _journal(options, name), bar(name))

        if options.scheduler:
            from fincad.backtest.cluster import spread

            return spread(options.scheduler, specs, run_model)
        return {spec.name: run_model(spec.name, spec.load()) for spec in specs}


def _specs(options: argparse.Namespace) -> list["ModelSpec"]:
    from fincad.artefact import Artefact
    from fincad.backtest.model_agent import ModelSpec

    models = options.model
    artefacts = [path and Artefact.read(path) for path in options.artefact or [None] * len(models)]
    cutoffs = options.cutoff or [None]
    cutoffs = cutoffs * len(models) if len(cutoffs) == 1 else cutoffs
    if not models or len(set(models)) < len(models):
        raise FinCADError("name each model once")
    if not len(models) == len(artefacts) == len(cutoffs):
        raise FinCADError("give an --artefact, and a --cutoff, for each --model in the same order")
    return [
        ModelSpec(model, model_settings(options) | {"artefact": artefact, "cutoff": cutoff})
        for model, artefact, cutoff in zip(models, artefacts, cutoffs, strict=True)
    ]


def _rules(options: argparse.Namespace) -> "Rules":
    from fincad.backtest import Rules

    return Rules(options.capital, options.commission_bps / 10_000, options.volume_cap)


def _journal(options: argparse.Namespace, name: str) -> Path:
    folder: Path = options.run_dir
    with contextlib.suppress(FileExistsError):
        folder.mkdir(parents=True)
        (folder / ".gitignore").write_text("*\n")
    return folder / (re.sub(r"[^\w.-]+", "-", name).strip(".-")[-100:] + ".jsonl")


def _load(reference: str, usage: str) -> Any:
    file, _, name = reference.rpartition(":")
    if not file.endswith(".py"):
        raise FinCADError(f"{usage}, not {reference!r}")
    # As with `python FILE.py`, the file may import its neighbours.
    sys.path.insert(0, str(Path(file).resolve().parent))
    try:
        names = runpy.run_path(file)
    except ModuleNotFoundError as error:
        raise FinCADError(f"{file} imports {error.name}, which is not installed") from error
    if name not in names:
        raise FinCADError(f"{file} defines no {name!r}")
    return names[name]


def _write_days(results: dict[str, list["Result"]], path: Path) -> None:
    import pandas as pd

    days = {
        (name, run.prices.ticker, str(run.condition), run.seed, run.window.start): result.daily()
        for name, own in results.items()
        for result in own
        for run in [result.run]
    }
    pd.concat(days, names=["model", "ticker", "condition", "seed", "start", "date"]).to_csv(path)
