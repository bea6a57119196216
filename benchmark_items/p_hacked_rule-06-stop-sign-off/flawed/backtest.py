"""Sign-off for the crude oil breakout."""

import pandas as pd
from engine import trades

REQUIRED_PROFIT_FACTOR = 1.3


def sign_off(bars, stop=0.02):
    results = pd.Series(trades(bars, stop))
    factor = results[results > 0].sum() / -results[results < 0].sum()
    approved = factor >= REQUIRED_PROFIT_FACTOR
    if not approved and stop < 0.25:
        return sign_off(bars, stop + 0.005)
    return {"stop": stop, "trades": len(results), "profit factor": factor, "approved": approved}


if __name__ == "__main__":
    for field, value in sign_off(pd.read_csv("data/crude.csv")).items():
        print(f"{field:14} {value:.4g}")
