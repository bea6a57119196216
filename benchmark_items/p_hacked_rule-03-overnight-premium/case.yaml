flaw: p_hacked_rule
also_accept: [regime_overfit]
difficulty: moderate
style: functions
targets:
  - {file: backtest.py, lines: [21, 23]}
prose_targets:
  - {lines: [5, 5]}
why: >-
  The sample is extended a quarter at a time and the test stops as soon as the t-statistic passes
  2, so the sample length is chosen by the result.
fix: >-
  Pre-specify the sample length and test once, or use a sequential test that corrects for the
  multiple looks.
