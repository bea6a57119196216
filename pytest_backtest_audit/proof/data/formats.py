"""Read a data file into sheets, and write a copy that differs only in some numbers.

A format is told from the file's first bytes, since a download has no name.
"""

from __future__ import annotations

import bz2
import csv
import gzip
import io
import json
import lzma
import pickle
import re
import sqlite3
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pytest_backtest_audit.causality.containers import (
    Field,
    Rewrite,
    container_of,
    leaves,
    rebuilt,
)
from pytest_backtest_audit.proof.data.sheets import FEWEST_ROWS, Changes, Grid, Sheet, sheet_of

LARGEST_FILE = 500_000_000
_PACKERS: dict[bytes, tuple[Callable[[bytes], bytes], Callable[[bytes], bytes]]] = {
    b"\x1f\x8b": (gzip.decompress, lambda data: gzip.compress(data, 1)),
    b"BZh": (bz2.decompress, lambda data: bz2.compress(data, 1)),
    b"\xfd7zXZ": (lzma.decompress, lambda data: lzma.compress(data, preset=0)),
}


class Document(NamedTuple):
    """`write` takes the changes to each sheet. `is_text` rules out a saved model or array."""

    sheets: list[Sheet]
    write: Callable[[Sequence[Changes]], bytes]
    is_text: bool = False


def read(path: Path) -> Document:
    """Raises whatever the format's own library does, if the file cannot be read."""
    if path.stat().st_size > LARGEST_FILE:
        raise ValueError(f"it is larger than {LARGEST_FILE // 10**6} MB")
    with path.open("rb") as file:
        if file.read(15) != b"SQLite format 3":
            return _document(path.read_bytes())
    return _database(path)


def _document(data: bytes) -> Document:
    for magic, (unpack, pack) in _PACKERS.items():
        if data.startswith(magic):
            return _packed(_document(unpack(data)), pack)
    if data.startswith(b"PK\3\4"):
        return _archive(data)
    if data.startswith((b"PAR1", b"ARROW1")):
        return _arrow(data) if find_spec("pyarrow") else _polars(data)
    if data.startswith(b"\x93NUMPY"):
        return _objects(np.load(io.BytesIO(data)), lambda value, file: np.save(file, value))
    if data.startswith(b"\x80"):
        return _objects(pickle.loads(data), pickle.dump)
    if b"\0" in data[:4096]:
        raise ValueError("its format is not known")
    return _json(data) if re.match(rb'\s*(\{\s*"|\[\s*[\[{\d"-])', data) else _text(data)


def _packed(inner: Document, pack: Callable[[bytes], bytes]) -> Document:
    return inner._replace(write=lambda changes: pack(inner.write(changes)))


def _bytes_from(save: Callable[[io.BytesIO], object]) -> bytes:
    save(file := io.BytesIO())
    return file.getvalue()


def _text(data: bytes) -> Document:
    # Latin-1 hands every byte back as it was, whatever the real encoding.
    text = data.decode("latin-1")
    mark = text[:3] if data.startswith(b"\xef\xbb\xbf") else ""
    lines = text.removeprefix(mark).splitlines()
    middle = lines[len(lines) // 2] if lines else ""
    delimiter = next((each for each in "\t;|," if each in middle), " ")
    file = io.StringIO(text.removeprefix(mark), newline="")
    cells = list(csv.reader(file, delimiter=delimiter, skipinitialspace=delimiter == " "))
    grid = Grid(cells, decimal_comma=delimiter == ";" and bool(re.search(r"\d,\d", middle)))

    def write(changes: Sequence[Changes]) -> bytes:
        out = io.StringIO(newline="")
        ending = "\r\n" if "\r\n" in text[:4096] else "\n"
        writer = csv.writer(out, delimiter=delimiter, lineterminator=ending)
        writer.writerows(grid.edited(changes[0]))
        return (mark + out.getvalue()).encode("latin-1")

    return Document([grid.sheet], write, is_text=True)


def _json(data: bytes) -> Document:
    tables = list(_json_tables(json.loads(data)))
    grids = [
        Grid([list(keys), *([row[k] for k in keys.values()] for row in rows)])
        for keys, rows in tables
    ]

    def write(changes: Sequence[Changes]) -> bytes:
        document = json.loads(data)
        for (keys, rows), grid, new in zip(_json_tables(document), grids, changes, strict=True):
            for number, cells in grid.edits(new).items():
                for key, cell in zip(keys.values(), cells, strict=True):
                    rows[number - 1][key] = cell
        return json.dumps(document).encode()

    return Document([grid.sheet for grid in grids], write, is_text=True)


def _json_tables(value: Any) -> Iterator[tuple[dict[str, Any], list[Any]]]:
    """Each list of like records, with the name and the key of each field."""
    if isinstance(value, list) and len(value) >= FEWEST_ROWS:
        first = value[0]
        if isinstance(first, dict) and all(
            isinstance(v, dict) and v.keys() == first.keys() for v in value
        ):
            yield {key: key for key in first}, value
            return
        if isinstance(first, list) and all(
            isinstance(v, list) and len(v) == len(first) for v in value
        ):
            # Exchanges send bars as lists, in this order.
            names = ["time", "open", "high", "low", "close"] if len(first) > 4 else ["time"]
            names += [f"column {at}" for at in range(len(names), len(first))]
            yield dict(zip(names, range(len(first)), strict=False)), value
            return
    for part in (
        value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    ):
        yield from _json_tables(part)


def _archive(data: bytes) -> Document:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if "xl/workbook.xml" in archive.namelist():
            return _workbook(data)
        members = {name: _document(archive.read(name)) for name in archive.namelist()}

    def save(changes: Sequence[Changes], file: io.BytesIO) -> None:
        left = iter(changes)
        with zipfile.ZipFile(file, "w") as archive:
            for name, member in members.items():
                archive.writestr(name, member.write([next(left) for _ in member.sheets]))

    sheets = [sheet for member in members.values() for sheet in member.sheets]
    return Document(sheets, lambda changes: _bytes_from(lambda file: save(changes, file)))


def _workbook(data: bytes) -> Document:
    openpyxl = import_module("openpyxl")
    book = openpyxl.load_workbook(io.BytesIO(data), data_only=True)
    grids = {page.title: Grid([list(row) for row in page.values]) for page in book.worksheets}

    def write(changes: Sequence[Changes]) -> bytes:
        copy = openpyxl.Workbook(write_only=True)
        for (title, grid), new in zip(grids.items(), changes, strict=True):
            page = copy.create_sheet(title)
            for row in grid.edited(new):
                page.append(row)
        return _bytes_from(copy.save)

    return Document([grid.sheet for grid in grids.values()], write)


def _arrow(data: bytes) -> Document:
    arrow, is_parquet = import_module("pyarrow"), data.startswith(b"PAR1")
    module = import_module("pyarrow.parquet" if is_parquet else "pyarrow.feather")
    table = module.read_table(arrow.BufferReader(data))
    fields = [Field(name, table[at].to_numpy()) for at, name in enumerate(table.column_names)]

    def write(changes: Sequence[Changes]) -> bytes:
        copy = table
        for at, values in changes[0].items():
            column = arrow.array(values, from_pandas=table[at].null_count > 0)
            copy = copy.set_column(at, table.field(at), column.cast(table[at].type, safe=False))
        save = module.write_table if is_parquet else module.write_feather
        return _bytes_from(lambda file: save(copy, file))

    return Document([sheet_of(fields)], write)


def _polars(data: bytes) -> Document:
    kind = "parquet" if data.startswith(b"PAR1") else "ipc"
    frame = getattr(import_module("polars"), f"read_{kind}")(data)
    return _objects(frame, lambda value, file: getattr(value, f"write_{kind}")(file))


def _objects(value: Any, save: Callable[[Any, io.BytesIO], object]) -> Document:
    """Frames and arrays, alone or in dicts and lists."""
    tables = {path: (table, box) for path, table in leaves(value) if (box := container_of(table))}
    sheets = [
        sheet_of([*box.columns(table), *(f for f in box.levels(table) if not _is_count(f))])
        for table, box in tables.values()
    ]

    def write(changes: Sequence[Changes]) -> bytes:
        altered = {}
        for (path, (table, box)), new in zip(tables.items(), changes, strict=True):
            width = len(box.columns(table))
            columns = {at: Rewrite(numbers=values) for at, values in new.items() if at < width}
            altered[path] = box.rewrite(table, columns)
        return _bytes_from(lambda file: save(rebuilt(value, altered.__getitem__), file))

    return Document(sheets, write)


def _is_count(level: Field) -> bool:
    return level.name is None and level.values.dtype.kind in "iu"


def _database(path: Path) -> Document:
    def quoted(name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    def opened() -> sqlite3.Connection:
        (copy := sqlite3.connect(":memory:")).deserialize(image)
        return copy

    with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as original:
        image = bytearray(original.serialize())
    image[18:20] = b"\1\1"  # a copy in memory can keep no write-ahead log
    tables = {}
    with closing(opened()) as database:
        for (name,) in database.execute("select name from sqlite_master where type = 'table'"):
            cursor = database.execute(f"select * from {quoted(name)}")
            header, rows = [each[0] for each in cursor.description], list(map(list, cursor))
            if len(rows) >= FEWEST_ROWS and not name.startswith("sqlite_"):
                tables[quoted(name)] = Grid([header, *rows]), len(header)

    def write(changes: Sequence[Changes]) -> bytes:
        with closing(opened()) as database:
            for (name, (grid, width)), new in zip(tables.items(), changes, strict=True):
                database.execute(f"delete from {name}")
                insert = f"insert into {name} values ({', '.join('?' * width)})"
                database.executemany(insert, grid.edited(new)[1:])
            database.commit()
            return database.serialize()

    return Document([grid.sheet for grid, _ in tables.values()], write)
