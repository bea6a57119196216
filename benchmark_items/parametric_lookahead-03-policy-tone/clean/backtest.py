import json

import pandas as pd
from openai import OpenAI

INSTRUCTIONS = (
    "You trade US Treasuries. Read the central bank's remarks and rate the outlook for long "
    'bonds over the next week, from -1 to 1. Reply in JSON as {"score": number}.'
)


class RatesAnalyst:
    def __init__(self, model):
        self.model = model
        self.client = OpenAI()

    def score(self, published, text):
        reply = self.client.chat.completions.create(
            model=self.model,
            temperature=0,
            messages=[
                {"role": "system", "content": INSTRUCTIONS},
                {"role": "user", "content": f"{published:%Y-%m-%d}: {text}"},
            ],
        )
        return max(-1.0, min(1.0, json.loads(reply.choices[0].message.content)["score"]))


def backtest(analyst, start, end, cost=0.0002):
    close = pd.read_csv("data/tlt.csv", index_col="date", parse_dates=True)["close"]
    remarks = pd.read_csv("data/policy_remarks.csv", index_col="published", parse_dates=True)
    scores = {day: analyst.score(day, text) for day, text in remarks.loc[start:end, "text"].items()}
    # Remarks may come after the close, so trade at the next one.
    held = pd.Series(scores).reindex(close.index).ffill(limit=4).shift(2).fillna(0.0)
    return (held * close.pct_change() - cost * held.diff().abs()).loc[start:end]


if __name__ == "__main__":
    analyst = RatesAnalyst("gpt-4-0613")
    net = backtest(analyst, "2023-07-01", "2024-05-31")
    print(f"Return {(1 + net).prod() - 1:.2%}, Sharpe {net.mean() / net.std() * 252**0.5:.3f}")
