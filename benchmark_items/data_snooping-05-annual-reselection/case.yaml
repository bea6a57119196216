flaw: data_snooping
also_accept: [lookahead_bias]
difficulty: subtle
style: notebook
targets:
  - {file: backtest.ipynb, cell: 4, lines: [4, 5]}
prose_targets:
  - {lines: [4, 4]}
why: >-
  The three-year score that picks each year's lookback includes that year, so every reported year
  helped to choose its own parameter.
fix: >-
  Shift the scores by a year, so that the walk-forward selection uses only years before the one
  traded out of sample.
