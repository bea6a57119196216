"""Install commands that work for this Python, however the product came to be in it.

The product is on no index, so a command names an extra's packages and never the product.
"""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

_PRODUCT = "pytest-backtest-audit"
_ACTIONS_ENVIRONMENT = "audit-backtests-venv-"  # as action.yml names it


def how_to_add(extra: str) -> str:
    if Path(sys.prefix).name.startswith(_ACTIONS_ENVIRONMENT):
        return f"To install it, add `{extra}` to the action's `extras` input."
    return f"For the `{extra}` extra, run: {install_command(_requirements(extra))}"


def install_command(requirements: Sequence[str]) -> str:
    python, packages = _quoted(sys.executable), " ".join(map(_quoted, requirements))
    if find_spec("pip"):
        return f"{python} -m pip install {packages}"
    # Environments that uv or PDM made have no pip of their own.
    if shutil.which("uv"):
        return f"uv pip install --python {python} {packages}"
    return f"{python} -m ensurepip && {python} -m pip install {packages}"


def _requirements(extra: str) -> list[str]:
    from importlib.metadata import PackageNotFoundError, requires

    try:
        declared = [each.partition(";") for each in requires(_PRODUCT) or ()]
    except PackageNotFoundError:  # run from a checkout that was never installed
        return [f"{Path(__file__).parents[1]}[{extra}]"]
    wanted = re.compile(rf"""extra == ['"]{extra}['"]""")
    return [package.strip() for package, _, marker in declared if wanted.search(marker)]


def _quoted(word: str) -> str:
    if os.name == "nt":
        return f'"{word}"' if re.search(r"[ <>&\[]", word) else word
    return shlex.quote(word)
