flaw: overlapping_label_leakage
also_accept: []
difficulty: moderate
style: notebook
targets:
  - {file: backtest.ipynb, cell: 2, lines: [6, 7]}
  - {file: backtest.ipynb, cell: 3, lines: [5, 5]}
  - {file: backtest.ipynb, cell: 4, lines: [2, 2]}
prose_targets:
  - {lines: [2, 2]}
  - {lines: [4, 4]}
why: >-
  The label averages returns over 5, 21 and 63 days, but the gap between folds is sized for the
  shortest of them.
fix: >-
  Set the embargo gap to the longest horizon in the label, 63 days.
