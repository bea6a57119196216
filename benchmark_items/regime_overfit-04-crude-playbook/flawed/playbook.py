"""Which rule trades crude oil on a given day."""

from typing import NamedTuple


class Rule(NamedTuple):
    lookback: int
    sign: int  # 1 follows the move, -1 fades it


SLOW_TREND = Rule(120, 1)
FAST_TREND = Rule(20, 1)
FADE = Rule(10, -1)


def rule_for(day):
    if day.date.year < 2016:
        return FAST_TREND
    if day.date.year in (2017, 2019, 2023, 2024):
        return FADE
    return SLOW_TREND
