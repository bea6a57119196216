flaw: unrealistic_fills_costs
also_accept: []
difficulty: moderate
style: functions
targets:
  - {file: backtest.py, lines: [23, 24]}
prose_targets:
  - {lines: [6, 6]}
why: >-
  Commission, spread and borrow are all computed, but the equity curve compounds the returns from
  before they are deducted.
fix: >-
  Subtract the transaction costs from the returns that are compounded and reported.
