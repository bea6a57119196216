flaw: unrealistic_fills_costs
also_accept: []
difficulty: obvious
style: dataclass settings
targets:
  - {file: backtest.py, lines: [26, 26]}
  - {file: backtest.py, lines: [32, 32]}
prose_targets:
  - {lines: [5, 5]}
why: >-
  Commission and slippage are set to zero for a strategy that turns over most of its book every
  day.
fix: >-
  Charge realistic commission and slippage on every trade.
