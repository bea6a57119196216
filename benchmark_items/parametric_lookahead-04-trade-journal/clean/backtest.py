"""Golden-cross trading in gold, with a language model's review of each entry in the journal."""

import pandas as pd
from openai import OpenAI

SLIPPAGE_AND_FEES = 0.0004
client = OpenAI()


def review(day, price):
    note = f"On {day:%d %B %Y} we plan to buy the gold fund GLD near {price:.2f} on a trend signal."
    reply = client.chat.completions.create(
        model="gpt-4o-mini-2024-07-18",
        messages=[{"role": "user", "content": f"{note} Answer with one of: AGREE, OBJECT"}],
        temperature=0,
    )
    return reply.choices[0].message.content.strip()


bars = pd.read_csv("data/gld.csv", parse_dates=["date"]).query("date < '2023-01-01'")
above = bars["close"].rolling(20).mean() > bars["close"].rolling(100).mean()
bars = bars.assign(above=above, crossed=above & ~above.shift(1, fill_value=False))
rows = list(bars.itertuples())

cash, units, journal = 10_000.0, 0.0, []
for i in range(len(rows) - 1):
    today, next_open = rows[i], rows[i + 1].open
    if today.crossed and units == 0:
        opinion = review(today.date, today.close)
        journal.append(f"{today.date:%Y-%m-%d} entry signal, reviewer says {opinion}")
        cash, units = 0.0, cash / (next_open * (1 + SLIPPAGE_AND_FEES))
    elif not today.above and units > 0:
        cash, units = units * next_open * (1 - SLIPPAGE_AND_FEES), 0.0

print("\n".join(journal))
print(f"Final equity ${cash + units * rows[-1].close:,.0f}")
