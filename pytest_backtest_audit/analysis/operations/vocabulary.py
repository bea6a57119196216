"""What the names of market data mean. A variable's name is never grounds for an error."""

from __future__ import annotations

import re
from functools import lru_cache

from pytest_backtest_audit.analysis.domains.quotes import Field

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-ZÀ-Ý]?[a-zß-ÿ]+|\d+|[^\W\dA-Za-z_]+")


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_FIELD_WORDS = {
    Field.OPEN: _set(
        "open opens opening o adjopen apertura abertura ouverture eröffnung erster"
        " 开盘 开盘价 始値 시가"
    ),
    Field.HIGH: _set("high highs h maximo máximo maxima máxima hoch 最高 最高价 高値 고가"),
    Field.LOW: _set("low lows l minimo mínimo minima mínima tief 最低 最低价 安値 저가"),
    Field.CLOSE: _set(
        "close closes closing c adjclose settle cierre fechamento cloture clôture schluss"
        " 收盘 收盘价 終値 종가"
    ),
    Field.VOLUME: _set("volume volumes v volumen 成交量 出来高 거래량"),
}
_PRICE_FILLERS = _set("adj adjusted price prices px bar raw mid bid ask qfq hfq")
_PRICE_WORDS = _PRICE_FILLERS | _set("close open last spot nav level fill exec quote precio preco")
_AMOUNTS = _set(
    "pnl qty size fee fees cost cash ret gain loss amount quantity shares return"
    " interest rsi adx atr macd vol beta score signal"
)
_LONGEST_TICKER = 4
_INTERVAL = re.compile(r"(?:^|[_/-])(\d{1,3}(?=[mhH])|1(?=[dD]))(min|m|[hHdD])(?:$|[._/-])")
_MINUTES = {"m": 1, "h": 60, "d": 1440}
_DATES = _set(
    "date dates datetime time timestamp timestamps ts dt day datum fecha 日期 时间 日付 날짜"
    " month week year quarter period session tradedate asof yyyymm"
)
_DATE_FILLERS = _set("trade trading open bar utc local gmt index signal rebalance cal eval end")
_NAMES = _set(
    "symbol symbols ticker tickers tic permno gvkey isin sedol cusip ric code asset instrument"
    " stock security sid coin pair name fund 代码 股票代码"
)
_RETURNS = _set("ret rets return returns chg")
_RETURN_FILLERS = _set("daily log simple total pct excess net monthly weekly adj incl delist 1 d")
_FORWARD = _set("next fwd forward future")
_NOT_EARNED = _set(
    "expected pred predicted target label y mean avg cum cumulative lag lagged prev past trailing"
    " annual ann annualized annualised strategy strat trade abs"
)
_SCORES = _set("sharpe sortino calmar cagr sqn")
_CATEGORIES = _set("sector industry country region category regime cluster weekday dow")
_STOPS = _set("stop sl stoploss")
_TARGETS = _set("target tp profit takeprofit")
_REPORTS = _set("metrics stats performance drawdown")
_PERIOD_ENDS = (
    _set("period end"),
    _set("period ending"),
    _set("fiscal date"),
    _set("fiscal period"),
    _set("fiscal end"),
    _set("report period"),
    _set("quarter end"),
    _set("datadate"),
    _set("calendardate"),
    _set("reportperiod"),
)
SIGNALS = _set("signal signals position positions entry entries buy sell weight weights")
LABELS = _set("label labels target targets y true actual forward future outcome")
AHEAD = LABELS | _set("fwd next")
_FUTURE = AHEAD | _set("labeling labelling outcomes tomorrow ahead fut ys 标签")
_COSTS = _set("commission commissions fee fees slippage slip cost costs tc tcost impact")
_NOT_RATES = _set("total basis cum cumulative avg average paid entry borrow management")
_STATUS = _set("active listed delisted delist delisting alive survived surviving defunct")


@lru_cache(maxsize=8192)
def words(name: str) -> frozenset[str]:
    return frozenset(word.lower() for word in _WORD.findall(name))


@lru_cache(maxsize=8192)
def price_field(name: str) -> Field:
    core = words(name) - _PRICE_FILLERS
    if len(core) == 2 and not name.isupper():
        core -= {word.lower() for word in re.findall(r"[A-Z]{2,5}(?![a-z])", name)}
    if len(core) == 1:
        for field, spellings in _FIELD_WORDS.items():
            if core <= spellings:
                return field
    return Field.OTHER


def may_be_price(name: str) -> bool:
    """A column is named for what it holds, or, as in a wide table, for its instrument."""
    found = words(name)
    ticker = not name.islower() or len(name) <= _LONGEST_TICKER
    return "price" in found or ((ticker or bool(found & _PRICE_WORDS)) and not found & _AMOUNTS)


@lru_cache(maxsize=8192)
def is_date(name: str) -> bool:
    """The date of the row itself."""
    found = words(name)
    return bool(found & _DATES) and found <= _DATES | _DATE_FILLERS and found != {"end", "date"}


def is_other_date(name: str) -> bool:
    return bool(words(name) & {"date", "time", "timestamp", "datetime"}) or name in ("t0", "t1")


def period_of(name: str) -> str:
    return next((unit for unit in ("year", "quarter", "month", "week") if unit in words(name)), "")


@lru_cache(maxsize=8192)
def is_instrument(name: str) -> bool:
    found = words(name) - {"id", "ts"}
    return bool(found) and found <= _NAMES


@lru_cache(maxsize=8192)
def holds_a_label(field: str) -> bool:
    """A setting such as `pair.asset_a` or `config.date_col`, which names a column."""
    return bool(words(field) & (_NAMES | {"col", "column", "benchmark"}))


@lru_cache(maxsize=8192)
def is_return(name: str) -> bool:
    found = words(name)
    of_something = len(found) == 2 and name.lower().endswith(("_ret", "_return"))
    if of_something and not found & (_FORWARD | _NOT_EARNED):
        return True
    return bool(found & _RETURNS) and found <= _RETURNS | _RETURN_FILLERS


@lru_cache(maxsize=8192)
def forward_horizon(name: str) -> int | None:
    """The bars ahead that a column such as `fwd_ret_20d` spans."""
    found = words(name)
    bare = all(word.isdecimal() or word in ("d", "w", "m") for word in found - _FORWARD)
    if not (found & _FORWARD and (found & _RETURNS or (bare and "fwd" in found))):
        return None
    return max([1, *(int(word) for word in found if word.isdecimal() and len(word) < 4)])


@lru_cache(maxsize=8192)
def is_score(name: str) -> bool:
    found = words(name)
    return (
        bool(found & _SCORES)
        or found == {"profit", "factor"}
        or bool(found & _RETURNS and found & {"total", "annual", "annualized", "annualised", "ann"})
    )


@lru_cache(maxsize=8192)
def is_period_end(name: str) -> bool:
    return any(spelling <= words(name) for spelling in _PERIOD_ENDS)


@lru_cache(maxsize=8192)
def is_listing_status(name: str) -> bool:
    found = words(name)
    return bool(found & _STATUS) and found <= _STATUS | {"is", "still", "date", "flag", "currently"}


@lru_cache(maxsize=8192)
def is_signal(name: str) -> bool:
    """`target_weight` is one; `actual_signal` is not."""
    return bool(words(name) & SIGNALS) and not words(name) & _FUTURE - {"target"}


@lru_cache(maxsize=8192)
def is_about_the_future(name: str) -> bool:
    return bool(words(name) & _FUTURE) and not is_signal(name)


@lru_cache(maxsize=8192)
def is_cost_rate(name: str) -> bool:
    return bool(words(name) & _COSTS) and not words(name) & _NOT_RATES


def is_flag(name: str) -> bool:
    return bool(
        words(name) & {"is", "in", "has", "member", "flag", "eligible", "tradable", "valid"}
    )


def is_status(name: str) -> bool:
    return "status" in words(name) and not name.lower().startswith("order")


def is_departure(name: str) -> bool:
    """A column that says whether, or when, an instrument left the market or an index."""
    found = words(name)
    if found == {"end", "date"} or found in ({"closed", "on"}, {"closure", "date"}):
        return True
    return any(word.startswith(("delist", "defunct", "removed", "removal")) for word in found)


def measures_performance(function: str) -> bool:
    return is_score(function) or bool(words(function) & _REPORTS)


def is_category(name: str) -> bool:
    return bool(words(name) & _CATEGORIES) and not words(name) & _DATES


def book_side(name: str) -> str:
    core = words(name) - {"best", "price", "px"}
    return next(iter(core)) if core in ({"bid"}, {"ask"}) else ""


@lru_cache(maxsize=8192)
def bar_minutes(text: str) -> int:
    """The bar length in an interval such as `4h`, or in a file name such as `btc_15m.csv`."""
    found = _INTERVAL.search(text[-60:])
    return int(found[1]) * _MINUTES[found[2][0].lower()] if found else 0


@lru_cache(maxsize=8192)
def is_figure(name: str) -> bool:
    """One number for a whole backtest."""
    found = words(name)
    totals = found & {"total", "net", "final", "end", "ending"}
    amounts = found & {"pnl", "profit", "loss", "value", "equity", "balance", "capital"}
    return is_score(name) or bool(totals and amounts) or "roi" in found or {"win", "rate"} <= found


def is_stop(field: str) -> bool | None:
    """Whether a position's field is its stop or its profit target; None if it does not say."""
    stop, target = (bool(words(field) & meaning) for meaning in (_STOPS, _TARGETS))
    return stop if stop is not target else None
