"""What passes between the prover and the process that runs the script."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pytest_backtest_audit.causality.containers import Array
from pytest_backtest_audit.causality.tracing.rewriting import Kind, Site

BEST = "best"
ENGINE = Site("<backtrader>", Kind.COMPUTE, 0, 0, 0, 0)


class Part(NamedTuple):
    """A script's code, or one cell's. `lines` are those of the file, if the code was rearranged."""

    filename: str
    code: str
    cell: int | None = None
    lines: tuple[int, ...] = ()


class Script(NamedTuple):
    """`edited` pairs each repaired file of the user's with the copy that is read in its place."""

    path: str
    parts: tuple[Part, ...]
    arguments: tuple[str, ...]
    is_notebook: bool
    edited: tuple[tuple[str, str], ...] = ()


class Key(NamedTuple):
    """A series, the same in every run. `turn` counts a site's values, from the end if negative."""

    site: Site
    turn: int | str
    column: str


class Series(NamedTuple):
    values: Array
    stamps: Array | None
    of_engine: bool = False


@dataclass
class Job:
    """With no `wanted`, every series is collected. A `listener` hears every expression as well.

    `sites` is filled as the code is rewritten, and may be shared with the listener.
    """

    script: Script
    copies: dict[str, str] = field(default_factory=dict)
    wanted: frozenset[Key] | None = None
    allow_network: bool = False
    salted: bool = False  # every random number is to come out otherwise
    listener: Any = None
    sites: list[Site] = field(default_factory=list)


@dataclass
class Run:
    """`names` says what the code calls the value at each site."""

    printed: str = ""
    error: str | None = None
    series: dict[Key, Series] = field(default_factory=dict)
    rebalancings: list[Series] = field(default_factory=list)  # where slow tables change, as 1s
    names: dict[Site, str] = field(default_factory=dict)
    read: dict[str, str] = field(default_factory=dict)
    sought: set[str] = field(default_factory=set)
    downloads: dict[str, str] = field(default_factory=dict)
    wanted_network: bool = False
    draws: str = ""  # differs if more or fewer random numbers were drawn
    listener: Any = None
    sites: list[Site] = field(default_factory=list)
