flaw: overlapping_label_leakage
also_accept: [lookahead_bias]
difficulty: obvious
style: functions
targets:
  - {file: backtest.py, lines: [19, 19]}
  - {file: backtest.py, lines: [28, 29]}
prose_targets:
  - {lines: [2, 2]}
  - {lines: [4, 4]}
why: >-
  Training runs up to the day before each test quarter, so its last 60-day labels are made of the
  test quarter's own returns.
fix: >-
  Purge the last 60 training rows, leaving a gap of one label horizon before each test quarter.
