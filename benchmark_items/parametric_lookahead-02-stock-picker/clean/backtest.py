"""A language model picks one of the five largest stocks each quarter."""

import pandas as pd
from google import genai

MODEL = "gemini-2.5-flash"
COST = 0.0008


def pick(client, day, momentum):
    """Return the chosen ticker, or None if the reply names no candidate."""
    heading = "Candidates"
    labels = {f"Stock {n}": ticker for n, ticker in enumerate(momentum.index, start=1)}
    lines = [f"{label}: six-month score {momentum[t]:+.1f}" for label, t in labels.items()]
    question = f"Which will do best next quarter? Answer with one of: {', '.join(labels)}"
    reply = client.models.generate_content(
        model=MODEL, contents="\n".join([heading, *lines, question]), config={"temperature": 0}
    )
    return labels.get(reply.text.strip())


def main():
    # Every stock listed at the time; "ret" includes delisting returns.
    panel = pd.read_csv("data/stocks_monthly.csv", parse_dates=["date"])
    returns = panel.pivot(index="date", columns="ticker", values="ret")
    caps = panel.pivot(index="date", columns="ticker", values="market_cap")
    trailing = returns.rolling(6).sum()

    client = genai.Client()
    targets = pd.DataFrame(0.0, returns.loc["2016":"2021"].index[::3], returns.columns)
    for day in targets.index:
        known = trailing.loc[day].dropna()
        largest = known[caps.loc[day, known.index].nlargest(5).index]
        scores = ((largest - largest.mean()) / largest.std()).sort_values()
        if ticker := pick(client, day, scores):
            targets.loc[day, ticker] = 1.0

    held = targets.reindex(returns.index).ffill(limit=2).shift(1).fillna(0.0)
    net = (held * returns).sum(axis=1) - COST * held.diff().abs().sum(axis=1)
    net = net.loc["2016-02":"2022-01"]
    print(f"Annual return {12 * net.mean():.2%}, Sharpe {12**0.5 * net.mean() / net.std():.3f}")


if __name__ == "__main__":
    main()
