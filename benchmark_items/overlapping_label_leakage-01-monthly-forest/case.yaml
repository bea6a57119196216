flaw: overlapping_label_leakage
also_accept: []
difficulty: obvious
style: scikit-learn
targets:
  - {file: backtest.py, lines: [16, 16]}
  - {file: backtest.py, lines: [20, 20]}
prose_targets:
  - {lines: [2, 3]}
why: >-
  Days with 20-day labels are shuffled across folds, so each test day's neighbours, which share
  nearly all of its label, are in the training set.
fix: >-
  Use purged walk-forward folds in time order, with a gap of at least the 20-day label horizon.
