"""Write rules.md from the rules themselves: `python docs/write_rules.py`."""

import textwrap
from collections.abc import Iterator
from pathlib import Path

from pytest_backtest_audit.analysis.rules import RULES, Rule
from pytest_backtest_audit.findings import Flaw

PAGE = Path(__file__).with_name("rules.md")

_OPENING = """\
<!-- Written by `python docs/write_rules.py`. Edit that script or the rule's file, not this. -->

# Rules

Each finding names a flaw class, and the static analyzer also names the rule that found it.
`audit-backtests explain FLAW_OR_RULE` prints the same reference in a terminal. To waive a finding,
put `# audit-backtests: ignore[FLAW_OR_RULE] reason` on any line that it cites.

## Flaw classes"""

_LEVELS = """\
## Error or warning

An **error** fails the gate, and needs an unbroken path from where the flaw enters to a trade that
is *seen*: an engine's order or entry column, a ledger of cash and positions, a position that earns
a return, or a model's features. Labels, reports and plots are not trades. A **warning** is shown
and does not fail the gate. A **lead** is a warning that something looks ahead, and that it could
not be told whether it is traded. The [settings](configuration.md) can change any rule's level.

| situation | verdict |
|---|---|
| the path is unbroken, and the trade is seen | error |
| only a name suggests the trade | lead |
| in a function nobody calls, a position's return is neither charged costs nor scored | lead |
| the value is lost, or an unknown call could be the lag that cures it | lead, naming where |
| a [change](changes.md) removes a safeguard, and that cannot be shown to be harmless | lead |
| the flaw is on a branch that a setting's default does not take | warning |
| a flaw of intent, such as a search or a universe, has an unknown call on its path | warning |
| a hand-written ledger reads the last row, which may be its present | warning |
| a safeguard is merely absent: no costs at all, a typed list of tickers | warning |
| a parameter sweep is shown whole, with no winner put forward | warning |
| a fill at the close that made the signal | [by `same-close-fills`](#same-close-fill) |

An error's confidence starts at 0.95, and falls with each thing that was assumed: an unknown call on
the path, a function that nobody calls, a hand-written ledger, a return that is never reported, or
intent that is read from the shape of the code. It ranks findings, and is no probability."""


def page() -> str:
    return "\n\n".join(_blocks()) + "\n"


def _blocks() -> Iterator[str]:
    yield _OPENING
    yield _table(("class", "meaning"), [(_link(flaw), flaw.meaning) for flaw in Flaw])
    yield _LEVELS
    for flaw in Flaw:
        rules = [rule for rule in RULES.values() if rule.flaw is flaw]
        yield f"## {flaw}"
        yield _table(
            ("rule", "level", "finds"), [(_link(r.id), r.severity, r.summary) for r in rules]
        )
        for rule in rules:
            yield from _section(rule)


def _section(rule: Rule) -> Iterator[str]:
    yield f"### {rule.id}"
    for paragraph in [*rule.explanation.strip().split("\n\n"), f"**Fix:** {rule.fix}"]:
        words = " ".join(paragraph.split())
        yield textwrap.fill(words, 100, break_long_words=False, break_on_hyphens=False)
    examples = {
        f"Flawed ({rule.severity})": rule.flawed,
        "Repaired": rule.repaired,
        "Looks alike, and is fine": rule.lookalike,
    }
    for heading, code in examples.items():
        yield f"{heading}:"
        yield f"```python\n{textwrap.dedent(code).strip()}\n```"


def _link(heading: str) -> str:
    return f"[`{heading}`](#{heading})"


def _table(header: tuple[str, ...], rows: list[tuple[str, ...]]) -> str:
    head, *body = [f"| {' | '.join(row)} |" for row in [header, *rows]]
    return "\n".join([head, "|---" * len(header) + "|", *body])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
