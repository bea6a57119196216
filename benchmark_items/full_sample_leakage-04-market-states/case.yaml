flaw: full_sample_leakage
also_accept: []
difficulty: moderate
style: notebook
targets:
  - {file: backtest.ipynb, cell: 4, lines: [2, 2]}
prose_targets:
  - {lines: [3, 3]}
why: >-
  The clusters that define the market states are fitted on all days, so the test period shapes the
  states that are traded in it.
fix: >-
  Fit the scaler and clusters on the training period only, and assign later days to those
  clusters.
