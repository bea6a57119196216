"""The suite as it lies on disk, read without the product's loader so that each checks the other."""

import json
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2] / "benchmark_items"
SIDES = ("flawed", "clean")


@dataclass(frozen=True)
class Pair:
    folder: Path
    case: dict

    def files(self, side):
        return sorted(path for path in (self.folder / side).iterdir() if path.is_file())

    def code(self, side):
        """Source text by (file name, cell number), where a script's cell number is None."""
        return {
            (path.name, number): text
            for path in self.files(side)
            for number, text in cells(path, "code").items()
        }

    def prose(self, side):
        return (self.folder / f"{side}.md").read_text(encoding="utf-8")


def cells(path, kind):
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".py":
        return {None: text} if kind == "code" else {}
    return {
        number: "".join(cell["source"])
        for number, cell in enumerate(json.loads(text)["cells"], start=1)
        if cell["cell_type"] == kind
    }


PAIRS = [
    Pair(path.parent, yaml.safe_load(path.read_text(encoding="utf-8")))
    for path in sorted(ROOT.glob("*/case.yaml"))
]

every_pair = pytest.mark.parametrize("pair", PAIRS, ids=lambda pair: pair.folder.name)
each_side = pytest.mark.parametrize("side", SIDES)
