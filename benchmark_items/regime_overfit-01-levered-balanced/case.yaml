flaw: regime_overfit
also_accept: []
difficulty: obvious
style: pandas script
targets:
  - {file: backtest.py, lines: [22, 23]}
prose_targets:
  - {lines: [5, 5]}
why: >-
  The years 2018, 2020 and 2022 are cut from the record before performance is measured, although
  the strategy was invested in them.
fix: >-
  Report the full period across all regimes, and exclude no years but the warm-up.
