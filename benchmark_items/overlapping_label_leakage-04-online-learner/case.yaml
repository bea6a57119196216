flaw: overlapping_label_leakage
also_accept: [lookahead_bias]
difficulty: moderate
style: numpy loop
targets:
  - {file: backtest.py, lines: [28, 28]}
  - {file: backtest.py, lines: [33, 34]}
prose_targets:
  - {lines: [2, 2]}
  - {lines: [4, 4]}
why: >-
  Each day the model learns from yesterday's 10-day label, nine days of which overlap the period
  that it is about to forecast.
fix: >-
  Delay each update by the label horizon, so that a gap of 10 bars separates the newest training
  sample from the forecast.
