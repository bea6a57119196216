flaw: unrealistic_fills_costs
also_accept: []
difficulty: moderate
style: class
targets:
  - {file: backtest.py, lines: [15, 16]}
prose_targets:
  - {lines: [5, 5]}
why: >-
  Market orders buy at the bid and sell at the ask, so every trade earns the spread that a real
  one would pay.
fix: >-
  Fill market buys at the ask and market sells at the bid, paying the spread.
