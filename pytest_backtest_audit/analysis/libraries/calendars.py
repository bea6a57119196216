"""Dates and durations, in the standard library, pandas and polars."""

from __future__ import annotations

import datetime

from pytest_backtest_audit.analysis.domains.facts import Facts
from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.domains.linear import END, THIS_ROW, Linear, Role
from pytest_backtest_audit.analysis.domains.merging import derived, informed, with_marks
from pytest_backtest_audit.analysis.domains.role import Kind, Trait
from pytest_backtest_audit.analysis.domains.rows import ALL_ROWS
from pytest_backtest_audit.analysis.libraries.table import Call, function, method, operation, prop
from pytest_backtest_audit.analysis.libraries.unknown_code import note_dates
from pytest_backtest_audit.analysis.operations import (
    arithmetic,
    comparison,
    dates,
    iteration,
    timing,
)
from pytest_backtest_audit.analysis.run import Run
from pytest_backtest_audit.analysis.values import (
    Const,
    Data,
    Value,
    constant,
    facts_of,
    members_of,
    number_of,
    text_of,
)

_DAYS = {"days": 1, "weeks": 7, "months": 30, "years": 365}
_PERIODS = {"Y": "year", "A": "year", "Q": "quarter", "M": "month", "W": "week"}


def as_dates(facts: Facts) -> Facts:
    if facts.kind is Kind.DATE:
        return facts
    if facts.is_setting:
        return Facts(Kind.DATE, number=facts.number)
    time = facts.quotes[0].time if facts.quotes else facts.number
    if facts.rows is not None and facts.raw is not None and facts.raw.parent is not None:
        time = THIS_ROW
    marks = tuple(facts.marked(Taint.UNPUBLISHED))
    return Facts(Kind.DATE, (), marks, facts.rows, facts.roots, number=time)


@function("pandas", "to_datetime Timestamp DatetimeIndex Period")
@function("datetime", "datetime date strptime fromisoformat fromtimestamp combine")
@function("numpy", "datetime64")
@function("polars", "date datetime")
@function("dateutil", "parse")
def _date(call: Call) -> Value:
    value = call.arg(0, "year")
    parts = [constant(part) for part in call.args[:3]]
    if len(parts) == 3 and all(type(part) is int for part in parts):
        value = Const("{}-{}-{}".format(*parts))
    if (typed := dates.literal(value)) is not None and isinstance(value, Const):
        if call.name == "Period":
            return value
        return Const(typed[0], value.step or call.run.step(""), value.facts)
    year = number_of(value)
    if parts[1:] == [1, 1] and year is not None and year.has(Role.CLOCK):
        return Data(Facts(Kind.DATE, number=year))
    if value is not None and not isinstance(value, (Data, Const)):
        return value
    if isinstance(value, Const) or len(parts) > 2:
        return Data(Facts(Kind.DATE, number=Linear.fresh("date", Role.UNKNOWN)))
    return Data(as_dates(facts_of(value)))


@function("datetime pandas time", "now today utcnow")
def _today(call: Call) -> Value:
    return Data(Facts(Kind.DATE, number=END))


@function("datetime pandas dateutil polars numpy", "timedelta Timedelta DateOffset relativedelta")
@function("pandas polars numpy", "to_timedelta duration timedelta64")
def _duration(call: Call) -> Value:
    given = dict(call.kwargs)
    unit = text_of(given.pop("unit", None) or call.arg(1)).lower()
    if call.args and (call.name == "timedelta" or unit in ("d", "day", "days")):
        given["days"] = call.args[0]
    if not given or not given.keys() <= _DAYS.keys():
        return Data(Facts(number=Linear.fresh("a while", Role.UNKNOWN)))
    total = Linear(0)
    for name, value in given.items():
        total += dates.days((number_of(value) or Linear.fresh("k")) * _DAYS[name])
    if all(isinstance(value, Const) for value in given.values()) and abs(total.nominal) < 1e6:
        return Const(datetime.timedelta(days=total.nominal))
    return Data(Facts(number=total))


@function("pandas", "BDay BusinessDay Day")
def _business_days(call: Call) -> Value:
    return Data(Facts(number=call.size(0, "n")))


@function("pandas", "MonthEnd MonthBegin QuarterEnd YearEnd Week BMonthEnd Hour Minute")
def _other_offset(call: Call) -> Value:
    return Data(Facts(number=Linear.fresh("a while", Role.UNKNOWN)))


@method("offset_by")
def _offset_by(call: Call) -> Value:
    stamps = as_dates(call.data.facts)
    return Data(stamps._replace(number=THIS_ROW + Linear.fresh("a while", Role.UNKNOWN)))


@function("pandas", "date_range bdate_range period_range")
def _date_range(call: Call) -> Value:
    note_dates(call.run, call.args, call.kwargs)
    frequency = text_of(call.kwargs.get("freq")) or ("D" if "freq" not in call.kwargs else "?")
    period = _PERIODS.get(frequency[:1], "month") if call.name == "period_range" else ""
    sparse = frequency not in ("D", "B", "1D") and not period
    return Data(Facts(Kind.DATE, rows=ALL_ROWS, number=THIS_ROW, sparse=sparse, period=period))


def _rounded(run: Run, data: Data, period: str) -> Data | None:
    facts = data.facts
    if facts.kind is not Kind.DATE and (facts.kind is not Kind.PLAIN or facts.is_setting):
        return None
    if facts.kind is not Kind.DATE and facts.rows is not None:
        return None
    stamps = as_dates(facts)
    if period == "day" and stamps.rows is None:
        return Data(stamps)
    return Data(stamps._replace(period=period, sparse=stamps.sparse or period != "day"))


@prop("year")
def _year(run: Run, data: Data, name: str) -> Value | None:
    return _rounded(run, data, "year")


@function("datetime", "time")
def _time_of_day(call: Call) -> Value | None:
    hour = call.option(0, "hour")
    return Const(datetime.time(hour)) if type(hour) is int and 0 <= hour < 24 else None


@prop("month day hour minute dayofweek day_of_week weekday quarter week dayofyear time")
def _cycle(run: Run, data: Data, name: str) -> Value | None:
    if data.facts.kind is not Kind.DATE:
        return None
    trait = Trait.TIME_OF_DAY if name in ("hour", "time") else None
    return Data(data.facts._replace(period="cycle", number=None, trait=trait))


@prop("date")
def _day(run: Run, data: Data, name: str) -> Value | None:
    return _rounded(run, data, "day") if data.facts.kind is Kind.DATE else None


@prop("dt")
def _accessor(run: Run, data: Data, name: str) -> Value:
    return Data(as_dates(data.facts))


@prop("start_time end_time")
def _period_edge(run: Run, data: Data, name: str) -> Value | None:
    facts = data.facts
    if facts.kind is not Kind.DATE or facts.number is None:
        return None
    return Data(facts._replace(period="", number=facts.number + Linear.fresh("edge", Role.UNKNOWN)))


@method("normalize floor date truncate to_period year strftime", first=True)
def _round_down(call: Call) -> Value | None:
    facts = call.data.facts
    if call.run.engine == "backtrader" and facts.kind is Kind.DATE and (loop := call.run.timeline):
        return Data(timing.at_position(facts, loop.now))
    unit = text_of(call.arg(1, "freq"))
    if call.name == "strftime":
        period = "day" if "%d" in unit else "month" if "%m" in unit else "year"
    elif call.name == "year":
        period = "year"
    else:
        period = _PERIODS.get(unit[:1], "day")
    if call.name == "to_period" and facts.kind is not Kind.DATE:
        return call.data
    return _rounded(call.run, call.data, period)


@method("month hour minute weekday time day quarter isocalendar day_name")
def _cyclic_part(call: Call) -> Value | None:
    return _cycle(call.run, call.data, call.name)


@method("get_loc searchsorted get_indexer")
@function("numpy bisect", "searchsorted bisect bisect_left bisect_right")
def _locate(call: Call) -> Value:
    within, wanted = call.data.facts, call.arg(1)
    if isinstance(wanted, Const) and isinstance(wanted.value, str) and not dates.literal(wanted):
        return wanted  # a column's position serves as its name
    found = dates.span(wanted)
    if found is None or within.rows is None:
        return iteration.index_at(Linear.fresh("k", Role.UNKNOWN))
    after = call.name in ("bisect", "bisect_right") or call.option(2, "side") == "right"
    rows = facts_of(wanted).rows if facts_of(wanted).kind is Kind.DATE else None
    place = Facts(Kind.INDEX, rows=rows, number=found[after] - within.rows.first)
    if within.bar is None or facts_of(wanted).bar is not None or not after:
        return Data(place)
    return Data(place._replace(trait=Trait.LOCATED))


@method("between is_between")
def _between(call: Call) -> Value:
    run, data = call.run, call.data
    low, high = call.arg(1, "left", "lower_bound"), call.arg(2, "right", "upper_bound")
    if low is None or high is None:
        return Data(derived(data.facts, Kind.POSITION))
    above, below = (
        comparison.compare(run, ">=", data, low),
        comparison.compare(run, "<=", data, high),
    )
    return arithmetic.binary(run, "&", above, below)


@operation("isin is_in in1d")
def _among(call: Call) -> Value:
    facts, other = call.data.facts, call.arg(1, "values")
    theirs = facts_of(other)
    if facts.kind is Kind.DATE and theirs.kind is Kind.DATE and theirs.rows is not None:
        return Data(Facts(Kind.POSITION, rows=facts.rows, roots=facts.roots, selects=theirs.rows))
    if facts.kind is Kind.DATE:
        among = dates.among(call.run, facts, members_of(other))
        unknown_part = not among.marks and facts.period != "cycle"
        among = with_marks(among, *theirs.marked(Taint.CHOICE))
        return Data(among._replace(trait=Trait.OTHER_ROWS) if unknown_part else among)
    picked = Facts(reach=theirs.reach if theirs.rows is None else (), marks=theirs.marks)
    return Data(informed(derived(facts, Kind.POSITION), picked))
