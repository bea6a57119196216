flaw: p_hacked_rule
also_accept: [data_snooping]
difficulty: subtle
style: two-file project
targets:
  - {file: backtest.py, lines: [12, 14]}
prose_targets:
  - {lines: [6, 6]}
why: >-
  The sign-off calls itself with a slightly wider stop each time the profit factor falls short,
  and returns only the variant that finally passes.
fix: >-
  Pre-register the stop and accept the verdict, or report every variant tried and correct for the
  multiple trials.
