flaw: p_hacked_rule
also_accept: [data_snooping]
difficulty: obvious
style: pandas script
targets:
  - {file: backtest.py, lines: [19, 22]}
prose_targets:
  - {lines: [5, 5]}
why: >-
  Streak lengths and holding periods are tried until one has a p-value under 0.05, and that one is
  reported as if it were the only test.
fix: >-
  Pre-register a single rule, or report every variant with a multiple-testing correction.
