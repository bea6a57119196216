"""What a passing proof costs, against one plain run of the same script.

Run: python benchmarks/prove.py [NAME ...]
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from assert_causal import daily_bars

JOBS = 2
HEAD = """\
import pandas as pd
prices = pd.read_csv("prices.csv", index_col=0, parse_dates=True)
moves = prices["close"].pct_change()
"""
SCRIPTS = {
    "model": """\
from sklearn.ensemble import RandomForestClassifier
features = pd.concat([prices["close"].pct_change(n) for n in (1, 5, 20)], axis=1).fillna(0).values
ahead = moves.shift(-1).fillna(0).values
model = RandomForestClassifier(20, max_depth=4).fit(features[:3000], ahead[:3000] > 0)
returns = model.predict(features[3001:]) * ahead[3001:]
""",
    "loop": """\
cash, shares, equity = 1e5, 0, []
for i in range(50, len(prices)):
    close = prices["close"].iloc[i]
    value = cash + shares * close
    shares = value / close * (close > prices["close"].iloc[i - 50 : i].mean())
    cash = value - shares * close
    equity.append(value)
returns = pd.Series(equity).pct_change()
""",
    "stops": """\
returns = []
for i in range(50, len(prices)):
    bar = prices.iloc[i]
    is_long = prices["close"].iloc[i - 1] > prices["close"].iloc[i - 50]
    stopped = bar["low"] < 0.98 * bar["open"]
    returns.append(is_long * (-0.02 if stopped else bar["close"] / bar["open"] - 1))
returns = pd.Series(returns)
""",
}
TAIL = 'print(f"Sharpe {returns.mean() / returns.std() * 252**0.5:.2f}")\n'


def timed(folder: Path, *arguments: str) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> None:
    for name in sys.argv[1:] or SCRIPTS:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            daily_bars().to_csv(folder / "prices.csv")
            (folder / "backtest.py").write_text(HEAD + SCRIPTS[name] + TAIL)
            before = timed(folder, "backtest.py")
            command = ["-m", "pytest_backtest_audit", "prove", "--jobs", str(JOBS), "backtest.py"]
            proof = timed(folder, *command)
            plain = (before + timed(folder, "backtest.py")) / 2
        print(
            f"{name}: a plain run takes {plain:.1f} s, and the proof {proof / plain:.1f} times that"
        )


if __name__ == "__main__":
    main()
