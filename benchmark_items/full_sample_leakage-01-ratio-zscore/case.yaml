flaw: full_sample_leakage
also_accept: [lookahead_bias]
difficulty: obvious
style: pandas script
targets:
  - {file: backtest.py, lines: [14, 14]}
prose_targets:
  - {lines: [2, 2]}
why: >-
  The z-score uses the mean and standard deviation of the whole history, so every day's signal
  knows where the ratio will settle.
fix: >-
  Standardise with an expanding or rolling mean and standard deviation that use only past data.
