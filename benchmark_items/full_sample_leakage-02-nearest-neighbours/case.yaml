flaw: full_sample_leakage
also_accept: []
difficulty: obvious
style: scikit-learn
targets:
  - {file: backtest.py, lines: [26, 26]}
prose_targets:
  - {lines: [4, 4]}
why: >-
  The scaler is fitted on all rows, so the test period's means and variances shape the distances
  behind every prediction.
fix: >-
  Fit the scaler on the training rows only, then use it to transform the test rows.
