import pandas as pd
from committee import Committee, first_trading_day

COST = 0.0004

close = pd.read_csv("data/crude.csv", index_col="date", parse_dates=True)["close"]
quarterly = close.resample("QE").last()
committee = Committee()

votes = {}
for day, price in quarterly.loc[first_trading_day() :].items():
    question = f"It is {day:%d %B %Y} and WTI crude is ${price:.0f}. Which side for next quarter?"
    votes[day] = committee.vote(question)

held = pd.Series(votes).shift(1).fillna(0.0)
net = (held * quarterly.pct_change().loc[held.index] - COST * held.diff().abs()).iloc[1:]
print(f"{len(net)} quarters, mean {net.mean():.2%}, total {(1 + net).prod() - 1:.2%}")
