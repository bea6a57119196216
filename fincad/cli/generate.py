"""`fincad generate`"""

import argparse
import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

from fincad.cli.display import printable_lines
from fincad.cli.options import (
    add_format,
    add_model,
    add_strength_rule,
    iso_date,
    load_model,
    positive_int,
)
from fincad.errors import FinCADError


def configure(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add_strength_rule(parser)
    context = parser.add_mutually_exclusive_group(required=True)
    context.add_argument("--context", help="the data that the model should go by")
    context.add_argument("--context-file", type=Path, metavar="FILE", help="the same, from a file")
    parser.add_argument("--task", default="", help="the question, which both branches see")
    parser.add_argument("--system", default="", help="text that leads the context branch")
    parser.add_argument("--entity", "--ticker", help="the ticker")
    parser.add_argument("--date", type=iso_date, help="the day of the decision")
    parser.add_argument("--strength", type=_strength, help="a number, or adaptive (the default)")
    parser.add_argument("--schema", type=Path, metavar="FILE", help="a JSON schema for the reply")
    parser.add_argument("--max-new-tokens", type=positive_int, default=256)
    parser.add_argument("--temperature", type=float, default=0.0)
    parser.add_argument("--top-p", type=float, default=1.0)
    parser.add_argument("--seed", type=int, default=0)
    add_format(parser)


def run(options: argparse.Namespace) -> int:
    if options.strength is None and not (options.entity and options.date):
        raise FinCADError("give --entity and --date to probe, or a fixed --strength")
    context = _text(options.context_file) if options.context_file else options.context
    schema = _schema(options.schema) if options.schema else None
    passed_on = ("system", "task", "entity", "date", "strength", "seed")
    sampling = ("max_new_tokens", "temperature", "top_p")
    arguments = {name: getattr(options, name) for name in (*passed_on, *sampling)}
    reply = load_model(options).generate(str(context), schema=schema, **arguments)
    if options.format == "json":
        print(json.dumps(asdict(reply)))
    else:
        print(printable_lines(reply.text))
        facts = [f"strength {reply.strength:.3g}", f"retries {reply.retries}"]
        facts += [] if reply.entropy is None else [f"entropy {reply.entropy:.3f}"]
        facts += ["cut off at --max-new-tokens"] if reply.truncated else []
        facts += [f"not valid JSON: {reply.error}"] if reply.error else []
        print(", ".join(facts), file=sys.stderr)
    return 1 if reply.error else 0


def _strength(text: str) -> float | None:
    try:
        return None if text == "adaptive" else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is neither a number nor adaptive") from None


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise FinCADError(f"{path} is not UTF-8 text: {error}") from error


def _schema(path: Path) -> dict[str, Any]:
    try:
        schema = json.loads(path.read_bytes())
    except ValueError as error:
        raise FinCADError(f"{path} is not JSON: {error}") from error
    if not isinstance(schema, dict):
        raise FinCADError(f"{path} is not a JSON schema: it should hold one object")
    return schema
