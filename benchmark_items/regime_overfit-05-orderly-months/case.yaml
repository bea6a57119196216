flaw: regime_overfit
also_accept: [lookahead_bias]
difficulty: subtle
style: notebook
targets:
  - {file: backtest.ipynb, cell: 4, lines: [4, 4]}
  - {file: backtest.ipynb, cell: 5, lines: [1, 1]}
prose_targets:
  - {lines: [4, 5]}
why: >-
  Months in which the market fell more than 4% are dropped from the headline record, although the
  portfolio was fully invested through them.
fix: >-
  Compute the headline over all months, including crash regimes, and show sub-periods only beside
  it.
