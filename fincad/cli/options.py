"""Options that several commands share."""

import argparse
import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fincad import FinCAD


def iso_date(text: str) -> datetime.date:
    try:
        return datetime.date.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a date as YYYY-MM-DD") from None


def positive_int(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def add_format(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=["text", "json"], default="text")


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", required=True, help="a Hugging Face model id, or a folder")
    add_runtime(parser)


def add_runtime(parser: argparse.ArgumentParser) -> None:
    """Where and how the model runs."""
    parser.add_argument("--device", help="default: cuda when there is a GPU, else cpu")
    parser.add_argument(
        "--dtype",
        choices=["float32", "bfloat16", "float16"],
        help="default: 16 bits on a GPU, float32 on the CPU",
    )
    parser.add_argument(
        "--batch-size", type=positive_int, default=32, help="rows at once (default: %(default)s)"
    )
    parser.add_argument(
        "--cuda-graphs",
        action=argparse.BooleanOptionalAction,
        help="replay decoding steps as CUDA graphs (default: on a GPU)",
    )


def add_strength_rule(parser: argparse.ArgumentParser) -> None:
    """What decides the adaptive strength."""
    parser.add_argument(
        "--artefact", type=Path, help="the JSON file written by `discover` and `profile`"
    )
    parser.add_argument(
        "--cutoff", type=iso_date, help="the model's training cutoff: the strength is 0 after it"
    )


def model_settings(options: argparse.Namespace) -> dict[str, Any]:
    """The keywords for `FinCAD.from_pretrained` that the command line gave."""
    names = ("device", "dtype", "batch_size", "cuda_graphs", "artefact", "cutoff")
    return {name: getattr(options, name) for name in names if name in options}


def load_model(options: argparse.Namespace, **overrides: Any) -> "FinCAD":
    from fincad import FinCAD

    return FinCAD.from_pretrained(options.model, **model_settings(options) | overrides)
