"""Masking credentials in source before it is sent, shown or stored. Lines keep their numbers."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pytest_backtest_audit.config import Settings

MASK = "<masked>"
USUAL_KEY_VARIABLES = {
    "openai": ("OPENAI_API_KEY",),
    "gemini": ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
}

# Keys of self-hosted servers are often placeholders ("ollama", "EMPTY") that are ordinary words.
_SHORTEST_KEY = 8

_SECRET_NAME = r"""
    (?:api[_-]?(?:key|token|hash)|secret|passw(?:or)?d|passphrase|(?<![a-z])(?:pwd?|pass)(?![\w])
      |(?:access|private|app|auth|license|consumer)[_-]?key|(?:access|auth|bot|refresh)[_-]?token
      |key[_-]?id|mnemonic|seed[_-]?phrase|credentials?|authorization)[\w-]{0,30}"""
# In "?apikey=" + key + "&s=A" the quotation mark ends a string, and what follows it is code.
_QUOTED = r"""[bfru]?(?P<quote>["']{3}|["'])(?![\s),;+])
    (?P<secret>(?:\\.|(?!(?P=quote))[^\\\n]){3,2000}+)(?P=quote)"""

# A token may be a coin and a key a column, so these names count only where no column would be.
_WEAK_NAME = rf"(?:{_SECRET_NAME}|token|key)"
_QUERY_NAME = rf"[?&](?:\w{{0,20}}(?:{_SECRET_NAME}|_token)|token|key)"

_PATTERNS = (
    # password = "...", "apiKey": "...", env["SECRET"] = "...", secret: str = "..."
    rf"""(?i){_SECRET_NAME}["']?\]?[ ]*(?::[ ]*[\w\[\]| .]{{1,30}}=|[:=])[ ]*(?:\(\s*)?
         (?:[\w.]{{1,80}}[ ]or[ ])?{_QUOTED}""",
    # Coins and columns have shorter names than keys, or names of several words.
    r"""(?:(?i:token)|KEY)["']?\]?[ ]*[:=][ ]*["'](?P<secret>[\w.:+/=-]{16,})["']""",
    r"""(?:[_-][Kk]ey|[a-z]Key)["']?\]?[ ]*[:=,][ ]*["']
        (?P<secret>(?=[\w.:+/=-]{0,200}?(?=[A-Za-z]{0,200}\d)[A-Za-z0-9]{14})[\w.:+/=-]+)["']""",
    r"""\bkey[ ]*=[ ]*["'](?P<secret>(?=[A-Z]*\d)[A-Z0-9]{16,})["']""",
    # The fallback in getenv("API_KEY", "...") or after it, and add_header("X-API-Key", "...").
    rf"""(?i)(?:get|setdefault|header)\(\s*["'][\w-]{{0,40}}{_SECRET_NAME}["']\s*
         (?:,\s*(?:default\s*=\s*)?|\)\s*or\s+){_QUOTED}""",
    rf"""(?i)(?:[gs]etenv|putenv|environ\.(?:get|setdefault))\(\s*["']\w{{0,40}}{_WEAK_NAME}["']\s*
         (?:,\s*(?:default\s*=\s*)?|\)\s*or\s+){_QUOTED}""",
    rf"""(?i)["']--[\w-]{{0,40}}{_SECRET_NAME}["'][^()]{{0,200}}?default\s*=\s*{_QUOTED}""",
    # A note to self: # password: hunter2
    rf"""(?im)\#[ ]*(?:\w{{1,20}}[ ]){{0,2}}(?:{_SECRET_NAME}|api[ ]key)[ ]*[:=][ ]*
         (?P<secret>[^\s"']{{4,200}})[ ]*$""",
    # Notebook magics, shell lines and connection strings, where values have no quotes.
    rf"""(?im)^[ !]*(?:%env|%set_env|export)[ ]+\w{{0,40}}{_WEAK_NAME}[ =]+(?P<secret>\S+)""",
    rf"""(?i)(?:{_QUERY_NAME}|(?:;[ ]?|(?<=[\w"'])[ ]|["'])(?:pwd|password))
         =(?P<secret>[^\s&;"'{{}}(),]{{4,}})""",
    rf"""(?i)(?:{_QUERY_NAME}=|\bBearer[ ])["']\s*\+\s*{_QUOTED}""",
    # A password may hold a slash, but "wss://host:9443/ws/btc@trade" holds a port.
    r"""://[^\s/:"']{0,100}:(?!\d{2,5}/)(?P<secret>[^\s"'{}]{1,200})@""",
    r"""\b(?:Bearer|Basic|Token)[ ](?P<secret>(?=[\w.~+/=-]*[\d=])[\w.~+/=-]{12,})""",
    r"""(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/(?P<secret>[\w/-]+)""",
    r"""-----BEGIN[A-Z ]*PRIVATE[ ]KEY-----(?P<secret>[A-Za-z0-9+/=\s\\"']{1,10000})-----END""",
    # Formats that name their issuer: OpenAI and its imitators, AWS, Google, GitHub, Slack,
    # Hugging Face, GitLab, JSON web tokens and Telegram.
    r"""(?P<secret>\b(?:sk-[\w-]{16,}|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{30,}
         |gh[pousr]_\w{20,}|github_pat_\w{20,}|xox[a-z]-[\w-]{10,}|hf_[A-Za-z0-9]{30,}
         |glpat-[\w-]{16,}|eyJ[\w-]{8,500}+\.[\w-]{8,}\.[\w-]{8,})|\d{8,10}:AA[\w-]{30,})""",
)

_LOOKUP = r"""\[[^\[\]\n]{0,200}\]|\([^()\n]{0,200}\)"""
_ARGUMENT = rf"""(?:"[^"\n]{{0,200}}"|'[^'\n]{{0,200}}'|[\w.]{{1,80}}+(?:{_LOOKUP})?+)"""
# Where every string is a credential: login("me", "..."), KEY, SECRET = ..., "?key={}".format(...)
_CREDENTIALS = rf"""(?im)
    (?:(?:log_?in|(?<![a-z])auth|(?-i:Auth)|authenticate|set_(?:token|api_key)|pro_api)[ ]?=?[ ]?\(
      |^[\w., ]{{1,80}},[ ]*[\w.]{{0,40}}{_SECRET_NAME}[ ]*=[ ]*\(?
      |{_QUERY_NAME}=(?:\{{\w*\}}|%s)[^"'\n]{{0,200}}["'](?:\.format\(|[ ]*%[ ]*\(?))
    (?P<secret>(?:\s*(?:\w{{1,40}}[ ]?=[ ]?)?{_ARGUMENT}\s*(?:,|or\b|(?=[)\#])|$)){{1,6}})"""
# The string in os.environ["USER"] names a credential, and is none.
_STRING = re.compile(rf"""{_LOOKUP}|(["'])(?P<secret>(?:(?!\1).)+)\1""")

# A random-looking word is masked only in text, since in code it would be a variable's name.
_TEXT = re.compile(r"""(?<=["'])[\w+/=-]{16,}(?=["'])|\#.*|://[^\s"']+""", re.ASCII)
_LONG_WORD = re.compile(r"[\w+/=-]{16,}", re.ASCII)
_CHANGE_OF_KIND = re.compile(r"[A-Za-z](?=\d)|\d(?=[A-Za-z])|[a-z](?=[A-Z])")
_HEX_OR_UUID = re.compile(r"[0-9a-f]{32}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def configured_keys(settings: Settings) -> list[str]:
    """Every auditor's key, so that none reaches another's endpoint inside the source."""
    named = (str(each.options.get("api-key-env", "")) for each in settings.auditors.values())
    usual = (name for names in USUAL_KEY_VARIABLES.values() for name in names)
    return [os.environ.get(name, "").strip() for name in (*named, *usual)]


def mask_secrets(text: str, keys: Iterable[str] = ()) -> str:
    """`text` with `keys`, and whatever is spelled like a credential, replaced by `MASK`."""
    text = _compiled(_CREDENTIALS).sub(_mask_strings, mask_keys(text, keys))
    for pattern in _PATTERNS:
        text = _compiled(pattern).sub(_mask_group, text)
    return _TEXT.sub(lambda match: _LONG_WORD.sub(_mask_if_random, match[0]), text)


def mask_keys(text: str, keys: Iterable[str]) -> str:
    for key in keys:
        if len(key) >= _SHORTEST_KEY:
            text = text.replace(key, MASK)
    return text


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """On first use, since a run that quotes no code should not pay for it."""
    return re.compile(pattern, re.VERBOSE)


def _mask_strings(match: re.Match[str]) -> str:
    before = match.string[match.start() : match.start("secret")]
    return before + _STRING.sub(_mask_group, match["secret"])


def _mask_group(match: re.Match[str]) -> str:
    if match["secret"] is None:
        return match[0]
    before = match.string[match.start() : match.start("secret")]
    after = match.string[match.end("secret") : match.end()]
    return before + re.sub(r"[^\r\n]+", MASK, match["secret"]) + after


def _mask_if_random(match: re.Match[str]) -> str:
    return MASK if _looks_random(match[0]) else match[0]


def _looks_random(literal: str) -> bool:
    """Tell a key from a name such as "ret_5d_lag1_z20" or the option "AAPL240119C00150000"."""
    return bool(_HEX_OR_UUID.search(literal)) or any(
        len(run) >= 12 and len(_CHANGE_OF_KIND.findall(run)) >= max(5, len(run) / 4.5)
        for run in re.split(r"[_/=-]", literal)
    )
