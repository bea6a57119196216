flaw: p_hacked_rule
also_accept: [data_snooping]
difficulty: moderate
style: generators
targets:
  - {file: backtest.py, lines: [39, 39]}
prose_targets:
  - {lines: [4, 4]}
why: >-
  Every market and weekday is tested until one is significant, and that one is presented alone
  with its unadjusted p-value.
fix: >-
  Test one pre-registered hypothesis, or report all forty tests with a Bonferroni or similar
  multiple-testing correction.
