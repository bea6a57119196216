"""All the data that a script read, as one sample that can be steered."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from pytest_backtest_audit.causality import containers
from pytest_backtest_audit.causality.containers import Array, container_of
from pytest_backtest_audit.causality.sample import Sample
from pytest_backtest_audit.causality.steering import Course, Steering
from pytest_backtest_audit.proof.data import formats
from pytest_backtest_audit.proof.data.sheets import FEWEST_ROWS, Sheet
from pytest_backtest_audit.proof.request import CannotTellError

_FEWEST_BARS = 60
_MOST_SETTINGS = 200  # numbers in a text file that is still taken for settings
_MOST_INSTRUMENTS, _FEW = 600, 4
_ONE_FIELD = re.compile(r"(?<![a-z])(open|high|low|close)s?(?![a-z])")
_COMPUTED = re.compile(r"signal|position|predict|(?<![a-z])(preds?|sig|pos|proba?)(?![a-z])")
_STORED = re.compile(rf"{_COMPUTED.pattern}|cache|feature|weights|alpha|trades|equity")
_SETTINGS = {".toml", ".yaml", ".yml", ".ini", ".cfg", ".env", ".sql", ".md", ".html", ".j2"}


class Market:
    """`doubts` say why a file may hold work that was done beforehand, out of our sight."""

    def __init__(
        self, files: Sequence[Path], sought: Collection[Path], name: Callable[[Path], str]
    ) -> None:
        self._name = name
        self._documents: dict[Path, formats.Document] = {}
        self.doubts: list[str] = []
        for file in files:
            if file.suffix.lower() not in _SETTINGS and file.name != ".env":
                self._read(file)
        self._keys = self._choose_sheets()
        if not self._keys:
            raise CannotTellError(self._why_nothing())
        try:
            data = {key: self._sheet(*place).rows for place, key in self._keys.items()}
            self.sample = Sample(data, (), {}, 0)
        except ValueError as error:
            raise CannotTellError(f"its data could not be altered: {error}") from error
        self.clock = self.sample.clock
        steerings = [Steering(futures, len(self.clock)) for futures in self.sample.futures]
        self._steerings = steerings
        self._walks = [walk for steering in steerings for walk in steering.walks]
        if not self._walks or len(self.clock) < _FEWEST_BARS:
            raise CannotTellError(self._why_nothing())
        self.assets = list(dict.fromkeys(walk.name for walk in self._walks))
        for steering in steerings:
            steering.names = self.assets
        self.full_move = max(walk.full_move for walk in self._walks)
        self.deviation = float(np.median([walk.deviation for walk in self._walks]))
        self.has_opens = any("open" in c.words for w in self._walks for c in w.group.columns)
        self.has_ranges = any(walk.has_range for walk in self._walks)
        self.altered = list(dict.fromkeys(file for file, _ in self._keys))
        self.altered_names = list(map(name, self.altered))
        for file in self._documents:
            if doubt := self._doubt(file, file in sought):
                self.doubts.append(f"{name(file)} {doubt}")

    def _read(self, file: Path) -> None:
        try:
            self._documents[file] = formats.read(file)
        except Exception as error:  # each format's library has errors of its own
            self.doubts.append(f"{self._name(file)} could not be altered ({error})")

    def _sheet(self, file: Path, number: int) -> Sheet:
        return self._documents[file].sheets[number]

    def _choose_sheets(self) -> dict[tuple[Path, int], str]:
        """The dated tables or, if there are none, the longest. Each gets a key for the sample."""
        sheets = {
            (file, number): sheet
            for file, document in self._documents.items()
            for number, sheet in enumerate(document.sheets)
            if sheet.positions and len(sheet.rows) >= FEWEST_ROWS
        }
        longest = max((len(sheet.rows) for sheet in sheets.values()), default=0)
        chosen = [place for place, sheet in sheets.items() if sheet.is_dated]
        chosen = chosen or [place for place, sheet in sheets.items() if len(sheet.rows) == longest]
        keys: dict[tuple[Path, int], str] = {}
        for place in chosen:
            # Files such as open.csv and close.csv hold the fields of the same bars.
            field = _ONE_FIELD.search(place[0].stem.lower())
            has_fields = any(_ONE_FIELD.search(n.lower()) for n in sheets[place].positions)
            is_field = field and not has_fields and field[1] not in keys.values()
            keys[place] = field[1] if field and is_field else f"#{len(keys)}"
        return keys

    def _why_nothing(self) -> str:
        names = ", ".join(map(self._name, self._documents))
        found = f"no history of {_FEWEST_BARS} or more prices was found in {names}"
        causes = [*self.doubts, *([found] if names else [])]
        return "; ".join(causes) or (
            "it read no data file, so there is nothing to alter. If it makes up its prices, or "
            "reads them through a library that is not known, save them to a file and read that"
        )

    def _doubt(self, file: Path, was_sought: bool) -> str | None:
        document, priced = self._documents[file], {w.group.columns[0].path for w in self._walks}
        if file not in self.altered and not document.is_text:
            return "was not altered, as it holds no dated table"
        if file not in self.altered and _count_numbers(file) > _MOST_SETTINGS:
            return "was not altered, as no dates were found in it"
        has_prices = False
        for number, sheet in enumerate(document.sheets):
            key = self._keys.get((file, number))
            has_prices |= (key,) in priced and key is not None
            if key is None and len(sheet.rows) > len(self.clock) / 2 and sheet.positions:
                return "has a table that was not altered, as no dates were found in it"
            for name in sheet.positions if key else ():
                if _COMPUTED.search(name.lower()):
                    return f"has a column `{name}` that seems to have been computed beforehand"
        is_settings = file not in self.altered and "cache" not in file.name.lower()
        holds_prices = any(
            w.unit is None and self._file_of(w.group.columns[0].path) == file for w in self._walks
        )
        if not (holds_prices or is_settings) and _STORED.search(file.stem.lower()):
            return "seems to hold results that were computed beforehand"
        if not has_prices and not is_settings and (was_sought or self._holds_positions(file)):
            return "seems to be a cache of results that were computed beforehand"
        return None

    def _file_of(self, path: containers.Path) -> Path:
        return next(file for (file, _), key in self._keys.items() if (key,) == path)

    def _holds_positions(self, file: Path) -> bool:
        """A value of -1, 0 or 1 for most bars, which changes often."""
        return any(
            np.isin(values := np.nan_to_num(sheet.rows[name] * 1.0), (-1, 0, 1)).all()
            and np.count_nonzero(np.diff(values)) > len(values) / 100
            for sheet in self._documents[file].sheets
            for name in sheet.positions
            if len(sheet.rows) > len(self.clock) / 2 and len(sheet.rows[name].shape) == 1
        )

    @cached_property
    def grids(self) -> list[Array]:
        """The bars on which prices fall, for each calendar in the data. The fullest comes first."""
        found = [
            np.unique(futures.bars)
            for futures, steering in zip(self.sample.futures, self._steerings, strict=True)
            if steering.walks
        ]
        distinct = {grid.tobytes(): grid for grid in sorted(found, key=len, reverse=True)}
        return list(distinct.values())[:4]

    def returns(self, course: Course | None) -> Array:
        """Log returns, by instrument and bar."""
        found = [r for each in self._steerings for r in each.returns(course, _MOST_INSTRUMENTS)]
        return np.array(found[:_MOST_INSTRUMENTS])

    def moves(self, noise: Course) -> Array:
        """How far each bar moves, from the close before or from its open.

        A row for each of a few instruments, and one for their average.
        """
        within = [r for each in self._steerings for r in each.open_to_close(noise, _FEW)]
        ways = [np.abs(way) for way in (self.returns(noise), np.array(within)) if len(way)]
        return np.vstack([row for way in ways for row in (way[:_FEW], way.mean(axis=0))])

    def gaps(self) -> Array:
        """The log of each bar's open over the close before, summed over the instruments."""
        gaps: Array = np.sum([each.gaps() for each in self._steerings], axis=0)
        return gaps

    def write(self, course: Course, folder: Path) -> dict[str, str]:
        """Write the altered copies. Returns the place of each, by the path of its original."""
        rewrites = {p: r for each in self._steerings for p, r in each.rewrites(course).items()}
        copies = {}
        for count, file in enumerate(self.altered):
            document, changes = self._documents[file], []
            for number, sheet in enumerate(document.sheets):
                container = container_of(sheet.rows)
                assert container is not None
                new = rewrites.get((self._keys.get((file, number)),))
                changes.append(sheet.changes(container.rewrite(sheet.rows, new)) if new else {})
            copy = folder / f"data-{count}" / file.name
            copy.parent.mkdir()
            copy.write_bytes(document.write(changes))
            copies[str(file)] = str(copy)
        return copies

    def when(self, bar: int) -> str:
        return self.clock.spell(self.clock.stamps[bar]).removesuffix(" 23:59:59.999999999")


def _count_numbers(file: Path) -> int:
    return len(re.findall(rb"(?<![\w.-])-?\d[\d.]*(?![\w.-])", file.read_bytes()[:100_000]))
