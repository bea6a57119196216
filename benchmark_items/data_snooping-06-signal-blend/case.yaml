flaw: data_snooping
also_accept: [full_sample_leakage]
difficulty: subtle
style: two-file project
targets:
  - {file: protocol.py, lines: [8, 9]}
  - {file: protocol.py, lines: [16, 16]}
  - {file: backtest.py, lines: [25, 25]}
  - {file: backtest.py, lines: [29, 29]}
prose_targets:
  - {lines: [4, 4]}
  - {lines: [6, 6]}
why: >-
  The blend is chosen on the first 80% of the days and reported on the last 40%, so half of the
  reported period was used to choose it.
fix: >-
  Start the evaluation after the selection period ends, so that the held-out days do not overlap
  the tuning days.
