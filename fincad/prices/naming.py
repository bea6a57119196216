"""Notice when a table of one instrument seems to hold another than the one asked for.

A ticker column or a header row of tickers settles whose prices these are. A file's name, a title
or a column of some other name only suggests it, so these give a notice and never a refusal.
"""

import re
from collections.abc import Sequence
from pathlib import Path

_LONGEST_TICKER = 5
# Words that stand beside tickers in file names, titles and rows of units.
_NOT_TICKERS = re.compile(
    r"""(?ix) usd|eur|gb[px]|jpy|chf|cad|aud|nzd|cn[yh]|rmb|hkd|sgd|twd|krw|inr|brl|mxn|zar|sek|nok
    |dkk|pln|nyse|nasdaq|amex|arca|lse|tsx|asx|[nb]se|xetra|otc|yahoo|stooq|wsj|crsp|wrds|iex
    |utc|gmt|[ec][sd]?t|[ap]m|us|uk|eu|inc|corp|ltd|llc|plc|co|etf|api|csv|tsv|txt|gz|pq|parquet
    |ohlcv?|eod|adj|adjusted|open|high|low|close|last|px|vol|volume|date|day|daily|week|year|hist
    |history|historical|(price|quote|bar|stock|share|ticker|symbol|value|row|file|unit|sheet)s?
    |data|dataset|df|table|book|panel|index|market|equity|asset|series|chart|feed|report|export
    |download|dump|input|output|in|out|raw|clean|final|full|all|new|old|copy|my|test|train|sample
    |demo|temp|tmp|part|long|wide|short|plain|total|end|of|to|the|and|for|na|nan|null|none"""
)
_TICKER_LABEL = re.compile(r"(?i)\W*(ticker|symbol|instrument|security|stock|ric)\b")
_OTHER_LABEL = re.compile(
    r"(?i)\W*(source|provider|vendor|exchange|market|country|sector|currency|ccy|series|type|flag"
    r"|status|signal|interval|freq|per\b|time ?zone|tz|export|download|generated|created)"
)


def is_ticker(cell: str) -> bool:
    """Whether a cell that has no label is a ticker, and not a unit or a remark."""
    shaped = re.fullmatch(r"\^?[A-Z]{1,5}([.=-][A-Z]{1,3})?|\d{4,6}\.[A-Z]{1,2}", cell)
    return bool(shaped) and not _NOT_TICKERS.fullmatch(cell)


def other_name_note(ticker: str, remarks: Sequence[str], path: Path | None) -> str | None:
    """`remarks` is the table's text that is not prices. It counts for more than the path."""
    remarks = [remark for remark in remarks if not _OTHER_LABEL.match(remark)]
    places = {"the table says": remarks}
    if path is not None:
        places |= {"the file is named": [path.name], "its folder is named": [path.parent.name]}
    for place, texts in places.items():
        if any(_mentions(text, ticker) for text in texts):
            return None
        for text in texts:
            is_a_name = place == "the file is named" or bool(_TICKER_LABEL.match(text))
            if _names_another(text, ticker, any_case=is_a_name):
                return f"{place} {text[:80]!r}, so these prices may not be {ticker}'s"
    return None


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+", text)


def _mentions(text: str, ticker: str) -> bool:
    """`aapl_us_d` mentions AAPL and `VOD` mentions VOD.L, but `BRK-A` does not mention BRK-B."""
    root, *suffixes = _words(ticker) or [ticker]
    words = _words(text.upper())
    share_classes = {"A", "B", "C"}
    if set(suffixes) & share_classes and set(words) & share_classes - set(suffixes):
        return False
    return root in words or "".join([root, *suffixes]) in words


def _names_another(text: str, ticker: str, *, any_case: bool) -> bool:
    words = [word for word in _words(text) if not _NOT_TICKERS.fullmatch(word)]
    # Where tickers are numbers, as in Tokyo and Shanghai, so is the name of another stock.
    if code := re.match(r"\d{4,}", ticker):
        codes = (word for word in words if word.isdigit() and len(word) == len(code[0]))
        if any(not re.fullmatch(r"(19|20)\d\d", each) for each in codes):
            return True
    names = [word for word in words if word.isalpha() and word.isascii()]
    names = [name for name in names if len(name) > 1] or [name for name in names if name.isupper()]
    if len(names) == 1 and (any_case or names[0].isupper()):
        [name] = names
        if len(name) < _LONGEST_TICKER + name.isupper():
            return True
        # `tesla` and `NVIDIA` may be the company that was asked for.
        could_be_one = name.isupper() or len(name) == _LONGEST_TICKER
        return could_be_one and name[0].upper() != ticker[:1]
    # In a line of capitals, nothing sets a ticker apart.
    return (any_case or not text.isupper()) and any(map(is_ticker, names))
