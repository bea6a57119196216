"""`fincad align`: how well each in-sample ranking of models predicts the out-of-sample one."""

import argparse
import textwrap
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from fincad.cli.display import check_outputs, print_json, print_table
from fincad.cli.options import add_format, positive_int

if TYPE_CHECKING:
    from fincad.experiments.align import Alignment, LeaveOneOut


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "table",
        type=Path,
        metavar="TABLE.csv",
        help="columns: model, baseline, further in-sample conditions, oos",
    )
    parser.add_argument(
        "--size", type=positive_int, help="models in a subset (default: 7, or all if fewer)"
    )
    parser.add_argument("--plot", type=Path, metavar="FILE", help="write the scatter plot")
    add_format(parser)


def run(options: argparse.Namespace) -> int:
    from fincad.experiments import align

    check_outputs(options.table, options.plot)
    table = align.read_scores(options.table)
    chosen = align.align(table, options.size or min(align.DEFAULT_SIZE, len(table)))
    by_size = [align.align(table, size) for size in align.sizes(table)]
    ranges = align.leave_one_out(table)
    if options.plot:
        from fincad.experiments.plots import save_scatter

        save_scatter(table, chosen, options.plot)
    if options.format == "json":
        document = asdict(chosen)
        for name, figures in document["conditions"].items():
            figures["leave_one_out"] = asdict(ranges[name])
        sizes = [asdict(alignment) for alignment in by_size]
        print_json({"models": len(table), **document, "sizes": sizes, "caveat": align.CAVEAT})
        return 0
    print(f"Means over the {chosen.subsets:,} subsets of {chosen.size} of {len(table)} models")
    print_table(_condition_row(name, chosen, ranges[name]) for name in chosen.conditions)
    print("", textwrap.fill(align.CAVEAT, 100), sep="\n")
    if tied := max(agreement.tied_subsets for agreement in chosen.conditions.values()):
        print(f"Up to {tied} subsets are left out of a mean, because all their scores are equal.")
    print("\nMean Spearman by subset size, with the p-value of a gain on the baseline")
    print_table(map(_size_row, by_size), text_columns=0)
    return 0


def _condition_row(name: str, alignment: "Alignment", ranges: "LeaveOneOut") -> dict[str, str]:
    agreement = alignment.conditions[name]
    return {
        "condition": name,
        "Spearman": f"{agreement.spearman:+.3f}",
        "Kendall": f"{agreement.kendall:+.3f}",
        "p (better)": _p(agreement.p_value),
        "p (worse)": _p(agreement.p_value_worse),
        "leave-one-out Spearman": "{:+.3f} to {:+.3f}".format(*ranges.spearman),
        "its change": "-" if name == "baseline" else "{:+.3f} to {:+.3f}".format(*ranges.change),
    }


def _size_row(alignment: "Alignment") -> dict[str, object]:
    means = {
        name: f"{each.spearman:+.3f}" + ("" if name == "baseline" else f" {_p(each.p_value):>8}")
        for name, each in alignment.conditions.items()
    }
    return {"size": alignment.size, "subsets": alignment.subsets, **means}


def _p(value: float | None) -> str:
    return "-" if value is None else f"{value:.2g}"
