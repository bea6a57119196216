flaw: regime_overfit
also_accept: [data_snooping]
difficulty: subtle
style: class
targets:
  - {file: backtest.py, lines: [17, 18]}
  - {file: backtest.py, lines: [25, 25]}
prose_targets:
  - {lines: [4, 4]}
why: >-
  The study window runs from copper's lowest close to its highest close after that, so a long-only
  rule is judged on the one rising regime picked from the outcome.
fix: >-
  Evaluate over the full period for which the signal exists, across all regimes.
