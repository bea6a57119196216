"""`fincad reasoning`: accuracy on a benchmark with and without a fixed strength."""

import argparse
import json
import math
import random
from dataclasses import asdict
from pathlib import Path

from fincad.cli.display import check_outputs, print_json, print_table, progress_bars
from fincad.cli.options import add_format, add_model, load_model, positive_int
from fincad.errors import FinCADError


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", type=Path, metavar="FILE", help="a benchmark's file, or a folder of its files")
    add("--strength", type=float, required=True, help="such as a backtest's mean strength")
    add(
        "--benchmark",
        type=str.lower,
        choices=["gsm8k", "mmlu-pro", "math", "fineval", "humaneval"],
        help="default: told from the file's fields",
    )
    add("--limit", type=positive_int, metavar="N", help="a random sample, the same every time")
    add("--max-new-tokens", type=positive_int, help="default: 64, 256 or 512, by benchmark")
    add(
        "--allow-code-execution",
        action="store_true",
        help="let HumanEval run the model's code and the file's tests on this machine",
    )
    add("--replies", type=Path, metavar="FILE", help="write every reply, as JSON lines")
    add("--artefact", type=Path, help="from `discover`: its instruction leads the prior")
    add_model(parser)
    add_format(parser)


def run(options: argparse.Namespace) -> int:
    from fincad.experiments.benchmarks import read_benchmark
    from fincad.experiments.reasoning import answer, compare

    if not 0 <= options.strength < math.inf:
        raise FinCADError(f"the strength must be 0 or more, not {options.strength}")
    check_outputs(options.data, options.replies)
    layout, problems = read_benchmark(options.data, options.benchmark)
    if layout.runs_code and not options.allow_code_execution:
        raise FinCADError(
            "HumanEval runs the model's code, which can reach your files and the network. "
            "Give --allow-code-execution, best inside a container"
        )
    if options.limit and options.limit < len(problems):
        # The published files are sorted by subject, so their first rows are no fair sample.
        problems = random.Random(0).sample(problems, options.limit)
    cad, budget = load_model(options), options.max_new_tokens or layout.max_new_tokens
    with progress_bars() as bar:
        answers = answer(cad, problems, options.strength, budget, bar(layout.benchmark))

    result = compare([(without.correct, with_it.correct) for without, with_it in answers])
    truncated = sum(each.truncated for pair in answers for each in pair)
    if options.format == "json":
        labels = {"benchmark": layout.benchmark, "model": options.model}
        print_json(
            labels | {"strength": options.strength, **asdict(result), "truncated": truncated}
        )
    else:
        row = {
            "benchmark": layout.benchmark,
            "problems": result.problems,
            "baseline": f"{result.baseline:.1%}",
            f"strength {options.strength:g}": f"{result.fincad:.1%}",
            "change": f"{result.change:+.1%}",
            "95% interval": "{:+.1%} to {:+.1%}".format(*result.interval),
            "gained": result.gained,
            "lost": result.lost,
        }
        print_table([row])
        if truncated:
            print(f"{truncated} of {2 * len(answers)} replies were cut off at {budget} tokens.")
    if options.replies:
        with options.replies.open("w", encoding="utf-8") as file:
            for problem, (without, with_it) in zip(problems, answers, strict=True):
                replies = {"baseline": asdict(without), "fincad": asdict(with_it)}
                print(json.dumps({"question": problem.question, **replies}), file=file)
    return 0
