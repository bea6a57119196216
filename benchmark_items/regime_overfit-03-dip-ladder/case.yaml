flaw: regime_overfit
also_accept: []
difficulty: moderate
style: command-line script
targets:
  - {file: backtest.py, lines: [12, 13]}
  - {file: backtest.py, lines: [29, 29]}
prose_targets:
  - {lines: [5, 5]}
why: >-
  A long-only dip buyer is evaluated only from the March 2020 low to the end of 2021, one
  hand-picked rising market out of twelve years of data.
fix: >-
  Evaluate over the full period, so that the result covers falling and flat regimes too.
