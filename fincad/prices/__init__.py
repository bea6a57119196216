"""Daily prices from the files that people download: one instrument, or a long or wide panel."""

import dataclasses
import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

from fincad.errors import FinCADWarning, needing_extra

with needing_extra():
    import pandas as pd

    from fincad.prices.bars import Prices, build_prices
    from fincad.prices.layouts import UNNAMED, Instrument, split_instruments, ticker_name
    from fincad.prices.naming import other_name_note
    from fincad.tables import Table, TableError, read_parquet, read_table, table_of

__all__ = ["Prices", "closes", "read_panel", "read_prices"]

PriceSource: TypeAlias = "str | os.PathLike[str] | pd.DataFrame | pd.Series"

_PARQUET = (".parquet", ".pq")
_FOLDER_SUFFIXES = (".csv", ".tsv", ".gz", *_PARQUET)


def read_prices(
    source: PriceSource, ticker: str | None = None, *, dayfirst: bool | None = None
) -> Prices:
    """One instrument. `ticker` picks it from a panel, or names it if the source does not."""
    panel = read_panel(source, None if ticker is None else [ticker], dayfirst=dayfirst)
    if len(panel) > 1:
        raise TableError(f"the prices hold several tickers: name one of {_listed(panel)}")
    return next(iter(panel.values()))


def read_panel(
    source: PriceSource, tickers: Sequence[str] | None = None, *, dayfirst: bool | None = None
) -> dict[str, Prices]:
    """The instruments of a file, a folder of files or a DataFrame, by upper-case ticker.

    `dayfirst` settles dates such as 01/02/2024 where the file itself does not.
    """
    wanted = list(dict.fromkeys(map(ticker_name, tickers or ())))
    name, sources = _sources(source, wanted)
    found: dict[str, Instrument] = {}
    doubts: dict[str, str | None] = {}
    for default_ticker, each in sources:
        table = _table(each)
        for ticker, instrument in split_instruments(table, wanted).items():
            if ticker == UNNAMED:
                ticker = default_ticker
                if ticker in wanted:
                    path = each if isinstance(each, Path) else None
                    doubts[ticker] = other_name_note(ticker, instrument.remarks, path)
            if ticker in found:
                raise table.error(f"{ticker} is also in {found[ticker].table.name}")
            found[ticker] = instrument
    for ticker in wanted:
        if ticker not in found:
            raise TableError(f"{name}: no prices for {ticker}. It holds {_listed(found)}")
    panel = {ticker: build_prices(found[ticker], ticker, dayfirst) for ticker in wanted or found}
    for ticker, doubt in doubts.items():
        if doubt:
            warnings.warn(doubt, FinCADWarning, stacklevel=2)
            panel[ticker] = dataclasses.replace(panel[ticker], notes=(doubt, *panel[ticker].notes))
    return panel


def closes(panel: Mapping[str, Prices]) -> pd.DataFrame:
    """Adjusted closes, a column for each ticker, with NaN on the days that one did not trade."""
    return pd.DataFrame({ticker: prices.close for ticker, prices in panel.items()}).sort_index()


def _sources(source: PriceSource, wanted: list[str]) -> tuple[str, list[tuple[str, PriceSource]]]:
    """The source's name, and its tables, each with the ticker to use if it names none."""
    only = wanted[0] if len(wanted) == 1 else None
    if isinstance(source, pd.DataFrame | pd.Series):
        return "the DataFrame", [(only or "UNNAMED", source)]
    path = Path(source)
    if not path.is_dir():
        return str(path), [(only or _stem(path), path)]
    files = sorted(
        (_stem(file), file)
        for file in path.iterdir()
        if file.suffix.lower() in _FOLDER_SUFFIXES and not file.name.startswith(".")
    )
    if not files:
        raise TableError(f"{path}: the folder holds no CSV or Parquet file")
    if wanted and set(wanted) <= {stem for stem, _ in files}:
        return str(path), [(stem, file) for stem, file in files if stem in wanted]
    return str(path), [*files]


def _stem(path: Path) -> str:
    return Path(ticker_name(path.name).removesuffix(".GZ")).stem


def _table(source: PriceSource) -> Table:
    if isinstance(source, pd.DataFrame | pd.Series):
        return _frame_table("the DataFrame", source)
    path = Path(source)
    if path.suffix.lower() in _PARQUET:
        return _frame_table(str(path), read_parquet(path))
    return read_table(path)


def _frame_table(name: str, data: pd.DataFrame | pd.Series) -> Table:
    """Lay a frame out as its CSV file would be. Its data rows count from 1."""
    frame = data.to_frame(data.name or "close") if isinstance(data, pd.Series) else data
    counted = frame.index.name is None and pd.api.types.is_integer_dtype(frame.index)
    frame = frame.reset_index(drop=counted, allow_duplicates=True)
    levels = frame.columns.nlevels
    header = pd.DataFrame([list(frame.columns.get_level_values(i)) for i in range(levels)])
    if levels > 1 and "Ticker" in frame.columns.names:
        header.iloc[frame.columns.names.index("Ticker"), 0] = "Ticker"
    body = frame.set_axis(header.columns, axis=1).astype("string")
    cells = pd.concat([header.astype("string"), body])
    return table_of(name, cells.set_axis(range(1 - levels, len(frame) + 1)))


def _listed(tickers: Mapping[str, object]) -> str:
    names = sorted(tickers)
    return ", ".join(names[:20]) + (f" and {len(names) - 20} more" if len(names) > 20 else "")
