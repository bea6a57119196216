"""Credentials where there is no syntax tree: inside strings and comments, and in settings."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pytest_backtest_audit.secrets.names import Span, holds_secret, is_secret, may_be_secret

_NAME = r"(?P<name>[\w-]{1,60}+)"
_BARE = r"""(?P<secret>[^\s&;"'{}(),]{4,}+)"""

# A name and its value. The patterns are compiled on first use, by `re` itself.
_PAIRS = (
    # In "?apikey=" + key + "&s=A" the quotation mark ends a string, and what follows it is code.
    rf"""(?<![\w-]){_NAME}\\?["']?\]?[ ]*[:=][ ]*(?=\\?(?P<quote>["'])(?![\s),;+%])
        (?P<secret>(?:(?!\\?(?P=quote))[^\n]){{3,2000}}+)\\?(?P=quote))""",
    # A note to self, a connection string, and a command line's headers and options.
    r"""(?m)\#[ ]*(?P<name>\w[\w ]{0,40}?)[ ]*[:=][ ]*(?P<secret>[^\s"'()\[\]]{4,200})[ ]*$""",
    rf"""(?:;[ ]?|(?<=[\w"'])[ ]|["']){_NAME}={_BARE}""",
    rf"""(?:-H|--header)[ ]["']{_NAME}:[ ]*(?P<secret>[^"'\n]+)""",
    rf"""[ ]--{_NAME}[ ](?![-$]){_BARE}""",
)
# Here a key or a token is never a column or a coin.
_PLAIN_PAIRS = (
    rf"""[?&]{_NAME}={_BARE}""",
    rf"""(?m)^[ !]*(?:%env|%set_env|export)[ ]+{_NAME}[ =]+(?P<secret>\S+)""",
)
_PLACES = (
    # A password may hold a slash, but "wss://host:9443/ws/btc@trade" holds a port.
    r"""://[^\s/:"']{0,100}:(?!\d{2,5}/)(?P<secret>[^\s"'{}]{1,200})@""",
    r"""\b(?:Bearer|Basic|Token)[ ](?P<secret>(?=[\w.~+/=-]*[\d=])[\w.~+/=-]{12,})""",
    r"""(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/(?P<secret>[\w/-]+)""",
    r"""-----BEGIN[A-Z ]*PRIVATE[ ]KEY-----(?P<secret>[A-Za-z0-9+/=\s\\"']{1,10000})-----END""",
    r"""\b(?:PASSWORD|IDENTIFIED[ ]BY)[ ]+'(?P<secret>[^'\n]+)'""",
)
_ENTRY = re.compile(
    r"""(?P<indent>[\s#;-]*+)(?:["']?(?P<name>[\w. -]{1,80}?)["']?\s*[:=]\s*)?(?P<value>.*?),?\s*"""
)
_INLINE_ENTRY = re.compile(rf"[{{,]\s*{_NAME}\s*:\s+{_BARE}")
_OPENS_A_BLOCK = re.compile(r"""[|>][+-]?|[\[{]|"{3}|'{3}|""")


def secrets_in(text: str) -> Iterator[Span]:
    for pattern in _PAIRS:
        for pair in re.finditer(pattern, text, re.VERBOSE):
            if holds_secret(pair["name"], pair["secret"]):
                yield pair.span("secret")
    for pattern in _PLAIN_PAIRS:
        pairs = re.finditer(pattern, text, re.VERBOSE)
        yield from (pair.span("secret") for pair in pairs if may_be_secret(pair["name"]))
    for pattern in _PLACES:
        yield from (found.span("secret") for found in re.finditer(pattern, text, re.VERBOSE))


def secrets_in_settings(text: str) -> Iterator[Span]:
    """The value of each entry with a secret's name, and of all that is indented under one."""
    under: int | None = None
    for line in re.finditer(r".*\S.*", text):
        entry = _ENTRY.fullmatch(text, *line.span())
        assert entry is not None
        name, value, depth = entry["name"] or "", entry["value"], len(entry["indent"])
        if under is not None and depth > under:
            yield entry.span("value")
            continue
        opens = bool(_OPENS_A_BLOCK.fullmatch(value))
        under = depth if is_secret(name) else None
        if not opens and holds_secret(name, value.partition(" #")[0].strip("\"'")):
            yield entry.span("value")
    for pair in _INLINE_ENTRY.finditer(text):
        if holds_secret(pair["name"], pair["secret"]):
            yield pair.span("secret")
