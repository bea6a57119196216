flaw: overlapping_label_leakage
also_accept: [lookahead_bias]
difficulty: subtle
style: class
targets:
  - {file: backtest.py, lines: [18, 18]}
  - {file: backtest.py, lines: [32, 32]}
prose_targets:
  - {lines: [2, 2]}
  - {lines: [5, 5]}
why: >-
  Training events are purged by the day on which they start, so those still open carry outcomes
  from inside the test period.
fix: >-
  Purge by each label's end date: train only on events that were resolved before the embargo
  begins.
