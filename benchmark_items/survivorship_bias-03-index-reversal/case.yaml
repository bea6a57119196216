flaw: survivorship_bias
also_accept: []
difficulty: moderate
style: class
targets:
  - {file: backtest.py, lines: [23, 23]}
prose_targets:
  - {lines: [3, 3]}
why: >-
  Every rebalance looks up index membership as of the backtest's end date, so earlier trades are
  limited to the stocks that stayed in or later joined.
fix: >-
  Look up the index constituents as of each rebalance date, so that the universe is point-in-time.
