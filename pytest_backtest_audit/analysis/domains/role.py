"""What a value is for."""

from __future__ import annotations

from enum import auto

from pytest_backtest_audit.analysis.domains.records import Label


class Kind(Label):
    PLAIN = auto()
    INDEX = auto()  # a row position
    DATE = auto()
    NAME = auto()  # identifies an instrument
    PRESENCE = auto()  # whether data is missing
    RATIO = auto()  # one price over an earlier one
    RETURN = auto()
    POSITION = auto()  # a condition, a side or a weight
    TURNOVER = auto()
    TOTAL = auto()  # a sum, which turns what it divides into weights
    QUANTITY = auto()  # an amount divided by a price
    CASH = auto()
    COST = auto()
    PNL = auto()
    SCORE = auto()
    PVALUE = auto()
    FORECAST = auto()


class Trait(Label):
    """What else a mask or a value is known to mean."""

    INSTANT = auto()  # selects the rows of one time stamp
    OTHER_ROWS = auto()  # selects rows that are no single span
    ONE_PERIOD = auto()  # the rows of one day, or other period, of many
    TIME_OF_DAY = auto()
    OPENING_TIME = auto()  # the column that says when each bar opened
    SOME_HOURS = auto()  # selects, or holds only, the first part of each day
    LISTED = auto()
    DELISTED = auto()
    MISSING = auto()
    PRESENT = auto()
    SIGNIFICANT = auto()
    ANSWER = auto()  # what unknown code made of the present bar
    FIRST_VALUE = auto()
    LOCATED = auto()  # a position that a sorted search found for a moment
    LOOKS_AHEAD = auto()  # the name of a column that does
    DIRECTION = auto()  # whether a price went up or down
    SOME_COLUMNS = auto()  # a table that may have lost any of its columns
    LIQUIDITY = auto()  # how much of an instrument trades on an ordinary day
    FULL_LENGTH = auto()  # a blank array with a place for every row
    TRADED = auto()  # the signed change in a position
    NETTED = auto()  # such changes, summed across instruments
    DISTANCE = auto()  # how far one measured number is from zero
    WITHIN_TOLERANCE = auto()  # a test that such a distance is next to nothing
    BEYOND_TOLERANCE = auto()
    AS_LOADED = auto()  # a column of periods that was not worked out from finer dates
    TRUE_BY_DEFAULT = auto()  # a test of a setting that a user may override
    FALSE_BY_DEFAULT = auto()
    DATED = auto()  # text with a date in it
    QUOTING = auto()  # text with a cell of the data in it, which may name or date it


class Event:
    """A trade or a cost that went into a value."""

    __slots__ = ()
