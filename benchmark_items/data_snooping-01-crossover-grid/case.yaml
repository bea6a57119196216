flaw: data_snooping
also_accept: []
difficulty: obvious
style: pandas script
targets:
  - {file: backtest.py, lines: [29, 29]}
  - {file: backtest.py, lines: [32, 32]}
prose_targets:
  - {lines: [5, 6]}
why: >-
  The moving-average pair is the best of the grid on the very years whose Sharpe ratio is then
  reported.
fix: >-
  Select the pair on the training years only, and report it once on the held-out years.
