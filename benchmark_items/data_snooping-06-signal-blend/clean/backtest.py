"""Random search for a blend of four trend signals on the small-cap fund."""

import numpy as np
import pandas as pd
from protocol import Protocol

COST = 0.0003

close = pd.read_csv("data/iwm.csv")["close"]
signals = np.column_stack([np.sign(close.pct_change(n)).fillna(0.0) for n in (2, 10, 50, 200)])
moves = close.pct_change().to_numpy()[1:]


def net_returns(blend):
    held = (signals @ blend / np.abs(blend).sum())[:-1]
    return held * moves - COST * np.abs(np.diff(held, prepend=0.0))


def sharpe(net):
    return np.sqrt(252) * net.mean() / net.std()


protocol = Protocol()
candidates = np.random.default_rng(7).normal(size=(300, 4))
scores = [sharpe(protocol.design(net_returns(blend))) for blend in candidates]
chosen = candidates[np.argmax(scores)]

print("Blend", chosen.round(2))
print(f"Review Sharpe {sharpe(protocol.review(net_returns(chosen))):.3f}")
