"""Tables as people save them: any separator, any spelling of numbers, rows known by number."""

import csv
import gzip
import io
import itertools
import re
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from fincad.errors import FinCADError

# Commas come last: they also turn up inside the numbers of files with another separator.
_SEPARATORS = "\t;|,"
_MISSING = ["", "-", "--", ".", "na", "n/a", "#n/a", "nan", "null", "none"]
_PLAIN_NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?"
_MULTIPLES = {"k": "e3", "m": "e6", "b": "e9"}


class TableError(FinCADError):
    """A table that cannot be read without guessing. The message names the cause and the row."""


@dataclass(frozen=True)
class Table:
    """Cells of stripped text, without the empty rows. The index is the row number in the file."""

    name: str
    cells: pd.DataFrame
    separator: str = ","

    def error(self, cause: str, row: int | None = None) -> TableError:
        return TableError(f"{self.place(row)}: {cause}")

    def place(self, row: int | None) -> str:
        return self.name if row is None else f"{self.name}, row {row}"

    def check_width(self, body: pd.DataFrame, last_column: int) -> None:
        """A cell past the header's end means that a stray separator has shifted its row."""
        overflowing = (body.loc[:, last_column + 1 :] != "").any(axis=1)
        if overflowing.any():
            raise self.error(
                f"it has more cells than the header. Quote any cell that holds {self.separator!r}",
                overflowing.idxmax(),
            )

    def numbers(self, cells: pd.DataFrame, owner: str = "") -> pd.DataFrame:
        """The cells as floats, NaN where missing. In messages, `owner` leads a column's name."""
        names, cells = cells.columns, cells.add_prefix(owner)
        bare = cells.apply(_bare)
        decimal = self._decimal_mark(bare)
        columns = [self._column(cells[name], bare[name], decimal) for name in cells]
        return pd.concat(columns, axis=1, keys=names)

    def _column(self, written: pd.Series, bare: pd.Series, decimal: str) -> pd.Series:
        thousands = "," if decimal == "." else "."
        grouped = bare.str.match(
            rf"[-+]?[1-9]\d{{0,2}}(?:[{thousands}]\d{{2,3}})*[{thousands}]\d{{3}}(?:\D|$)"
        )
        plain = bare.mask(grouped, bare.str.replace(thousands, "", regex=False))
        stray_mark = plain.str.contains(thousands, regex=False)
        plain = plain.str.replace(decimal, ".", regex=False)
        valid = plain.str.fullmatch(_PLAIN_NUMBER) & ~stray_mark
        values = plain.where(valid, "nan").astype(float)
        wrong = ~np.isfinite(values) & ~bare.isin(_MISSING)
        if wrong.any():
            row = wrong.idxmax()
            raise self.error(f"{written.name} is {written[row]!r}, which is not a number", row)
        return values

    def _decimal_mark(self, bare: pd.DataFrame) -> str:
        """One mark for the whole table, proved by a number such as 0.125, 12,5 or 1,234,567."""
        cells = bare.stack()
        points, commas = (
            cells.str.contains(
                rf"[{mark}](?:\d{{1,2}}|\d{{4,}})(?:e.*)?$|(?:^-?0|\d{{4}})[{mark}]"
                rf"|[{other}]\d{{3}}[.,]"
            ).sum()
            for mark, other in (".,", ",.")
        )
        if points or commas:
            return "." if points >= commas else ","
        marked = bare.apply(lambda column: column.str.contains("[.,]"))
        if self.separator == "," or not marked.any(axis=None):
            return "."
        row, name = marked.stack().idxmax()
        marks = set(re.findall("[.,]", "".join(cells)))
        # If every number of a column has the mark, the other reading would only change its unit.
        if len(marks) == 1 and (marked | bare.isin(_MISSING)).loc[:, marked.any()].all(axis=None):
            return str(marks.pop())
        raise self.error(
            f"{name} is {bare.at[row, name]!r}, and nothing in the file shows whether that mark "
            "separates decimals or thousands. Save it without thousands separators",
            row,
        )


def read_table(path: Path) -> Table:
    text = read_text(path)
    try:
        separator = _separator(text)
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        rows = list(reader)
    except csv.Error as error:
        raise TableError(f"{path}: not a readable table ({error})") from None
    columns = dict(enumerate(itertools.zip_longest(*rows, fillvalue="")))
    return table_of(str(path), pd.DataFrame(columns, index=range(1, len(rows) + 1)), separator)


def table_of(name: str, cells: pd.DataFrame, separator: str = ",") -> Table:
    text = cells.astype("string").fillna("").apply(lambda column: column.str.strip())
    text = text[(text != "").any(axis=1)]
    if text.empty:
        raise TableError(f"{name}: it is empty")
    return Table(name, text, separator)


def read_text(path: Path) -> str:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            return file.read()
    except UnicodeDecodeError:
        raise TableError(f"{path}: not UTF-8 text. Save it as CSV UTF-8") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise TableError(f"{path}: a damaged gzip file ({error})") from None


def read_parquet(path: Path) -> pd.DataFrame:
    import pyarrow  # Only Parquet needs it, and the command line names a missing package.

    try:
        return pd.read_parquet(path)
    except pyarrow.ArrowException as error:
        raise TableError(f"{path}: not a readable Parquet file ({error})") from None


def is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+\u2212$€£¥(\s]*[.,]?\d[\d.,\s]*(e[-+]?\d+)?[$€£¥)]?", cell, re.I))


def heading(cell: str) -> str:
    """A column's name without its case, punctuation or unit: `Adj. Close ($)` is `adjclose`."""
    return re.sub(r"\(.*\)|[\W_]", "", cell.casefold())


def _separator(text: str) -> str:
    lines = [line for line in text.split("\n", 200)[:200] if line.strip()]
    for separator in _SEPARATORS:
        split = sum(len(next(csv.reader([line], delimiter=separator))) > 1 for line in lines)
        if 2 * split > len(lines):
            return separator
    return ","


def _bare(column: pd.Series) -> pd.Series:
    """Numbers without their currency signs and spaces, and with 1.5M as 1.5e6."""
    bare = column.str.normalize("NFKC").str.lower().str.replace("\u2212", "-", regex=False)
    bare = bare.str.replace(r"[\s$€£¥'’]", "", regex=True)  # noqa: RUF001
    bare = bare.str.replace(r"^\((.+)\)$", r"-\1", regex=True)
    for suffix, exponent in _MULTIPLES.items():
        bare = bare.str.replace(f"{suffix}$", exponent, regex=True)
    return bare
