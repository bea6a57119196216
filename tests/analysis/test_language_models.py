"""Which model a name means, and the ways of asking it."""

import datetime
import textwrap

import pytest

from pytest_backtest_audit.analysis.cutoffs import KNOWN, cutoff_of
from tests.analysis.support import BARS, TRADE, assert_told_apart

CUTOFFS = {
    "claude-haiku-4-5@20251001": "2025-07",
    "us.anthropic.claude-sonnet-4-5-20250929-v1:0": "2025-07",
    "anthropic/claude-3.5-sonnet": "2024-04",
    "anthropic:claude-3-5-sonnet-latest": "2024-04",
    "claude-opus-4-20250514": "2025-03",
    "claude-4.5-opus": "2025-08",
    "claude-opus-4-7": "2026-01",
    "claude-opus-5": "2026-05",
    "claude-opus-5-5": "2026-06",
    "ft:gpt-4o-2024-08-06:desk::a1": "2023-10",
    "gpt-4-0613": "2021-09",
    "gpt-4-1106-preview": "2023-04",
    "gpt-5-mini-2025-08-07": "2024-05",
    "gpt-5.5": "2025-12",
    "gemini-2.5-flash-preview-05-20": "2025-01",
    "meta-llama/Meta-Llama-3-8B-Instruct": "2023-03",
    "llama3.1:8b": "2023-12",
    **dict.fromkeys(["claude-opus-4-9", "claude-opus-4-10", "claude-3-9-sonnet", "gpt-5.9", ""]),
    **dict.fromkeys(["gpt-4-vision-preview", "gemini-3.1-pro-preview", "phi-3.5-mini", "o1x"]),
}


@pytest.mark.parametrize("name", CUTOFFS)
def test_a_cutoff_belongs_to_one_family_and_version(name):
    day = cutoff_of(name, {})
    assert (day and f"{day:%Y-%m}") == CUTOFFS[name]


def test_no_entry_hides_another():
    assert {name: cutoff_of(name, {}) for name in KNOWN} == KNOWN


def test_a_configured_cutoff_wins_in_any_spelling():
    day = datetime.date(2030, 1, 1)
    assert cutoff_of("claude-opus-4.7", {"claude-opus-4-7": day}) == day


REQUEST = 'model="claude-opus-4-7", max_tokens=5, messages=question'
STREAMS = [
    f"with client.messages.stream({REQUEST}) as reply:\n    text = ''.join(reply.text_stream)",
    f"with client.beta.messages.stream({REQUEST}) as reply:\n"
    "    text = reply.get_final_message().content[0].text",
    f"text = ''\nwith client.messages.stream({REQUEST}) as reply:\n"
    "    for piece in reply.text_stream:\n        text += piece",
    f"pieces = []\nfor event in client.messages.create({REQUEST}, stream=True):\n"
    "    if event.type == 'content_block_delta':\n        pieces.append(event.delta.text)\n"
    "text = ''.join(pieces)",
    f"async def ask():\n    async with client.messages.stream({REQUEST}) as reply:\n"
    "        return ''.join([piece async for piece in reply.text_stream])\n"
    "text = asyncio.run(ask())",
]


@pytest.mark.parametrize("asking", STREAMS)
def test_a_streamed_answer_is_the_models(asking):
    twins = (
        f"import anthropic, asyncio\n{BARS}bars = bars.loc['<<2025-06-01|2026-02-01>>':]\n"
        "client, calls, ret = anthropic.Anthropic(), {}, bars['close'].pct_change()\n"
        "for day in bars.index:\n"
        "    question = [{'role': 'user', 'content': f'It is {day}. Buy NVDA?'}]\n"
        f"{textwrap.indent(asking, '    ')}\n"
        "    calls[day] = 'yes' in text.lower()\n"
        f"signal = pd.Series(calls){TRADE}"
    )
    assert_told_apart("model-memory", twins)
