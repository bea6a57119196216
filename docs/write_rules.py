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

An **error** fails the gate, and needs a chain of evidence from where the flaw enters to a decision:
a position that earns a return, an order or its condition, a size, or a model's features. Labels,
reports and plots are not decisions. A **warning** is shown and does not fail the gate. The
[settings](configuration.md) can change the level of any rule.

| situation | verdict |
|---|---|
| every call on the chain is known | error |
| the chain passes an unknown call, or is in a function nobody calls | error, at lower confidence |
| an unknown call on the chain could be the lag that cures it | warning |
| a safeguard is merely absent: no costs at all, a typed list of tickers | warning |
| a parameter sweep is shown whole, with no winner put forward | warning |
| vectorised code decides at close t and earns the return from t to t+1 | passes |
| an engine fills on the signal's own bar by default (vectorbt, bt) | warning |
| a loop or an engine's switch fills at the very close that made the signal | error |"""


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
