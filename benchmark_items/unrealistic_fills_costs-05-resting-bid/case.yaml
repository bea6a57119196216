flaw: unrealistic_fills_costs
also_accept: []
difficulty: subtle
style: pandas script
targets:
  - {file: backtest.py, lines: [19, 20]}
prose_targets:
  - {lines: [3, 3]}
why: >-
  A buy limit is counted as filled whenever the day's high is above it, so the strategy buys at a
  discount on days when the price never fell that far.
fix: >-
  Fill the limit order only when the day's low trades through the limit price.
