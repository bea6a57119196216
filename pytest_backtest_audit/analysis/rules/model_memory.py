"""A language model trades on dates before its training cutoff."""

from collections.abc import Iterator

from pytest_backtest_audit.analysis.cutoffs import cutoff_of
from pytest_backtest_audit.analysis.domains.hindsight import Taint
from pytest_backtest_audit.analysis.ledger import Ledger, Prompt
from pytest_backtest_audit.analysis.rules.hindsight import Leak, carried
from pytest_backtest_audit.analysis.rules.rule import Rule, Verdict
from pytest_backtest_audit.findings import Flaw


def _check(ledger: Ledger) -> Iterator[Verdict]:
    if "fincad" in ledger.libraries:
        return
    for leak in carried(ledger, Taint.MODEL_MEMORY):
        if (verdict := _judge(ledger, leak)) is not None:
            yield verdict


def _judge(ledger: Ledger, leak: Leak) -> Verdict | None:
    prompt = leak.mark.detail
    assert isinstance(prompt, Prompt)
    cutoff = cutoff_of(prompt.model, ledger.conventions.cutoffs)
    doubt = "a language model trades on dates that it may remember"
    if cutoff is None:
        return leak.verdict(doubt, "the model's training cutoff is unknown")
    # Earlier dates are often only history for indicators; trading starts at the latest.
    day, step = max(ledger.starts or ledger.ends, key=lambda bound: bound[0], default=(None, None))
    if day is None or step is None or (day >= cutoff and not ledger.starts):
        return leak.verdict(doubt, "the backtest's dates are not in the code")
    if day >= cutoff:
        return None
    period = f"from {day}" if ledger.starts else f"until {day}"
    verdict = leak.verdict(
        f"{prompt.model} trades {period}, but was trained on data up to {cutoff:%B %Y}",
        "the prompt names no date" if prompt.anonymous else "",
    )
    return verdict._replace(trail=(*verdict.trail[:-1], step, verdict.trail[-1]))


RULE = Rule(
    id="model-memory",
    flaw=Flaw.PARAMETRIC_LOOKAHEAD,
    summary="A language model trades on dates before its training cutoff.",
    explanation=(
        "The model may remember what happened, and asking it to forget does not work. An"
        " unknown model, unknown dates, or a prompt with no date in it is a warning. Add models"
        " under `[tool.audit-backtests.model-cutoffs]`."
    ),
    fix=(
        "Test only after the model's cutoff, or measure and remove its memory with `fincad"
        " backtest`."
    ),
    flawed="""\
from openai import OpenAI
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
bars, client, calls = bars.loc["2020-01-01":], OpenAI(), {}
for day in bars.index:
    question = [{"role": "user", "content": f"It is {day}. Buy NVDA? yes or no"}]
    reply = client.chat.completions.create(model="gpt-4o", messages=question)
    calls[day] = reply.choices[0].message.content == "yes"
signal = pd.Series(calls)
pnl = signal.shift(1) * bars["close"].pct_change()
""",
    repaired="""\
from openai import OpenAI
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
bars, client, calls = bars.loc["2025-01-01":], OpenAI(), {}
for day in bars.index:
    question = [{"role": "user", "content": f"It is {day}. Buy NVDA? yes or no"}]
    reply = client.chat.completions.create(model="gpt-4o", messages=question)
    calls[day] = reply.choices[0].message.content == "yes"
signal = pd.Series(calls)
pnl = signal.shift(1) * bars["close"].pct_change()
""",
    lookalike="""\
from openai import OpenAI
import pandas as pd

bars = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
bars, client, calls = bars.loc["2020-01-01":], OpenAI(), {}
for day in bars.index:
    question = [{"role": "user", "content": f"It is {day}. Buy NVDA? yes or no"}]
    reply = client.chat.completions.create(model="gpt-4o", messages=question)
    calls[day] = reply.choices[0].message.content == "yes"
signal = pd.Series(calls)
print(signal)
""",
    check=_check,
)
