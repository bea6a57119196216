flaw: data_snooping
also_accept: []
difficulty: obvious
style: scikit-learn
targets:
  - {file: backtest.py, lines: [36, 36]}
  - {file: backtest.py, lines: [38, 38]}
prose_targets:
  - {lines: [4, 4]}
  - {lines: [7, 7]}
why: >-
  The winning classifier is picked by its accuracy on the test rows, and its trading result is
  reported on those same rows.
fix: >-
  Choose the model on the validation set and keep the test set held out for one final evaluation.
