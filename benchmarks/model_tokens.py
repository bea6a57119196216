"""Tokens that a model auditor sends, against the size of a repository's distinct code.

    python -m benchmarks.model_tokens REPOSITORY... [--accusations N] [--edits N] [--single]

Each REPOSITORY is a folder, which is copied and never run. A loopback server stands in for the
model. For each 1,000 lines under review it accuses N, spread evenly, and says that each reaches two
others; then it confirms them. So verification is measured at that rate, and not at a real model's.
The static analyzer runs too, and its leads are verified. Both sides are counted by the product's
own estimate. Distinct code is that of all modules and notebooks, with identical files counted once.

A one-line pull request alters a digit in a line drawn evenly from those of the backtests' modules.
It is audited with `--changed-since`, with the cache of the whole audit (warm) and without (cold).
"""

import argparse
import io
import json
import random
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir, redirect_stdout, suppress
from pathlib import Path
from statistics import median

from pytest_backtest_audit import cli
from pytest_backtest_audit.auditors.model.tokens import estimate_tokens, request_tokens
from pytest_backtest_audit.findings import NotAuditedError
from pytest_backtest_audit.gate.session import Session
from pytest_backtest_audit.options import Options
from pytest_backtest_audit.sources import Project
from tests.models.desk import claim
from tests.models.firm import is_verification, listed
from tests.models.server import finds, rules, serving

_EDITABLE = re.compile(r"^\s*[\w.\[\]\"']+ = [^#\"']*\b([1-8])\b")


def stand_in(rate):
    def answer(call):
        lines = [
            {"path": path, "line": line, "quote": text}
            for path, line, text in listed(call.user.partition("\nEND ")[0])
        ]
        quotable = [each for each in lines if " = " in each["quote"] and len(each["quote"]) > 20]
        if is_verification(call.user):
            accused = re.findall(r"^\d+\. ", call.user.rpartition("The accusations:")[2], re.M)
            says = rules(*["confirmed"] * len(accused), trace=quotable[:1])
        else:
            draw = random.Random(str({each["path"]: 0 for each in lines}))
            count = int(len(lines) * rate / 1000 + draw.random()) if quotable else 0
            says = finds(*(accusation(quotable, draw) for _ in range(count)))
        says.prompt_tokens = request_tokens(call.system, call.user)
        return says

    return answer


def accusation(lines, draw):
    origin = draw.choice(lines)
    nearby = [each for each in lines if each["path"] == origin["path"]]
    return claim(**origin, reaches=[draw.choice(nearby), draw.choice(lines)])


def distinct_tokens(root):
    project, texts = Project(root), set()
    for path in (*root.rglob("*.py"), *root.rglob("*.ipynb")):
        with suppress(NotAuditedError):
            texts.add("\n".join(cell.text for cell in project.read(path).cells))
    return sum(map(estimate_tokens, texts))


def sent(root, server, *arguments):
    server.calls.clear()
    with chdir(root), redirect_stdout(io.StringIO()) as report:
        cli.main(["check", "--format", "json", *arguments])
    modules = json.loads(report.getvalue())["modules"]
    errors = [error for module in modules for error in module["errors"]]
    for error in sorted({error for error in errors if error.startswith("model: ")})[:3]:
        print(f"  not audited: {error}", file=sys.stderr)
    sizes = [(request_tokens(c.system, c.user), is_verification(c.user)) for c in server.calls]
    return sum(size for size, _ in sizes), sum(size for size, verifies in sizes if verifies)


def one_line_edits(root, count):
    places = [
        (path, row, found.start(1))
        for path in Session(Options(), root).targets()
        if path.suffix == ".py"
        for row, line in enumerate(path.read_bytes().decode("latin-1").split("\n"))
        if (found := _EDITABLE.search(line))
    ]
    for path, row, column in random.Random(0).sample(places, min(count, len(places))):
        original = path.read_bytes()
        lines = original.split(b"\n")
        lines[row] = lines[row][:column] + b"9" + lines[row][column + 1 :]
        path.write_bytes(b"\n".join(lines))
        yield
        path.write_bytes(original)


def measure(repository, server, args):
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "repository").resolve()
        shutil.copytree(repository, root, symlinks=True, ignore=shutil.ignore_patterns(".git"))
        settings = Path(root, "audit.toml")

        def configure(model, prompt="pipeline"):
            settings.write_text(
                f'[tool.audit-backtests.auditors.model]\nprovider = "openai"\nmodel = "{model}"\n'
                f'base-url = "{server.url}"\nprompt = "{prompt}"\n'
            )

        configure("m")
        author = ["-c", "user.name=a", "-c", "user.email=a@example.invalid"]
        for command in (["init", "-q"], ["add", "-A"], [*author, "commit", "-qm", "All"]):
            subprocess.run(["git", *command], cwd=root, check=True, capture_output=True)

        common = ["--config", str(settings), "--cache-dir", f"{scratch}/cache"]
        code = distinct_tokens(root)
        whole, verifying = sent(root, server, *common)
        again, _ = sent(root, server, *common)
        warm, cold = [], []
        for number, _ in enumerate(one_line_edits(root, args.edits)):
            for sizes, model in ((warm, "m"), (cold, f"never-asked-{number}")):
                configure(model)
                sizes.append(sent(root, server, *common, "--changed-since", "HEAD")[0])
        single = ""
        if args.single:
            configure("m", "clean-aware")
            single = f"{sent(root, server, *common)[0] / code:.1f}"
    medians = [f"{median(each):,.0f}" if each else "" for each in (warm, cold)]
    shares = f"{whole / code:.2f}", f"{verifying / code:.2f}"
    print(
        "",
        repository.name,
        f"{code:,}",
        *shares,
        single,
        again,
        *medians,
        "",
        sep=" | ",
        flush=True,
    )
    return warm, cold


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("repositories", nargs="+", type=Path)
    parser.add_argument("--accusations", type=float, default=3, help="for each 1,000 lines")
    parser.add_argument("--edits", type=int, default=5, help="pull requests for each repository")
    parser.add_argument("--single", action="store_true", help="also measure `clean-aware`")
    args = parser.parse_args()
    print("| Repository | Code | Sent / code | Verifying | `clean-aware` | Rerun | Warm | Cold |")
    with serving() as server:
        server.script(stand_in(args.accusations))
        results = [measure(repository, server, args) for repository in args.repositories]
    for name, samples in zip(("warm", "cold"), zip(*results, strict=True), strict=True):
        if sizes := [size for sample in samples for size in sample]:
            print(f"{len(sizes)} edits, {name}: median {median(sizes):,.0f}, most {max(sizes):,}")


if __name__ == "__main__":
    main()
