flaw: full_sample_leakage
also_accept: [lookahead_bias]
difficulty: moderate
style: class
targets:
  - {file: backtest.py, lines: [17, 17]}
prose_targets:
  - {lines: [4, 4]}
why: >-
  Every rebalance takes its correlations from the entire return history, including the years after
  the rebalance.
fix: >-
  Estimate the correlations on a trailing window that ends at the rebalance date.
