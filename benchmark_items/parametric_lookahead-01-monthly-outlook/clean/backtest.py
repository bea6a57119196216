"""Ask a language model for its one-month view of the S&P 500."""

import pandas as pd
from openai import OpenAI

MODEL = "gpt-4o-2024-08-06"
START, END = "2024-09-01", "2025-11-30"
COST = 0.0002

client = OpenAI()
close = pd.read_csv("data/spy.csv", index_col="date", parse_dates=True)["close"]
monthly = close.resample("ME").last().pct_change()


def outlook(day):
    recent = ", ".join(f"{r:+.1%}" for r in monthly.loc[:day].tail(6))
    prompt = (
        f"Today is {day:%d %B %Y}. The S&P 500's last six monthly returns were {recent}. "
        "Will it rise or fall next month? Answer with one of: RISE, FALL"
    )
    reply = client.chat.completions.create(
        model=MODEL, temperature=0, messages=[{"role": "user", "content": prompt}]
    )
    return 1.0 if "RISE" in reply.choices[0].message.content else -1.0


position = pd.Series({day: outlook(day) for day in monthly.loc[START:END].index})
earned = monthly.shift(-1).loc[position.index]
net = position * earned - COST * position.diff().fillna(position).abs()

print(f"Hit rate {(position * earned > 0).mean():.1%} over {len(net)} months")
print(f"Sharpe   {net.mean() / net.std() * 12**0.5:.3f}")
