flaw: data_snooping
also_accept: []
difficulty: moderate
style: scikit-learn
targets:
  - {file: backtest.py, lines: [33, 33]}
prose_targets:
  - {lines: [4, 4]}
why: >-
  The hyperparameter search cross-validates over all rows, so its later folds score the test
  period that the chosen settings are then judged on.
fix: >-
  Run the search on the training rows only, leaving the test period held out.
