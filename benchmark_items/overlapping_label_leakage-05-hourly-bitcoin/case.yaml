flaw: overlapping_label_leakage
also_accept: []
difficulty: subtle
style: two-file project
targets:
  - {file: validation.py, lines: [8, 8]}
  - {file: backtest.py, lines: [9, 9]}
  - {file: backtest.py, lines: [14, 14]}
  - {file: backtest.py, lines: [22, 22]}
prose_targets:
  - {lines: [2, 2]}
  - {lines: [4, 4]}
why: >-
  The label spans three days, which is 72 hourly rows, but the splitter is given a purge of three
  rows.
fix: >-
  Convert the horizon to bars, so that the purge gap covers all 72 rows of the label.
