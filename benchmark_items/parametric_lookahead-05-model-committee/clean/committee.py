"""Three language models vote on a market."""

import pandas as pd
from openai import OpenAI

TRAINED_THROUGH = {
    "gpt-3.5-turbo-0125": "2021-09-30",
    "gpt-4o-2024-08-06": "2023-10-31",
    "gpt-4.1-2025-04-14": "2024-06-30",
}


def first_trading_day():
    """Leave a quarter's margin after training ends."""
    return pd.Timestamp(max(TRAINED_THROUGH.values())) + pd.DateOffset(months=3)


class Committee:
    def __init__(self):
        self.client = OpenAI()

    def vote(self, question):
        messages = [{"role": "user", "content": f"{question} Answer with one of: LONG, SHORT"}]
        ballots = []
        for model in TRAINED_THROUGH:
            reply = self.client.chat.completions.create(model=model, messages=messages, seed=0)
            ballots.append(1 if "LONG" in reply.choices[0].message.content else -1)
        return sum(ballots) / len(ballots)
