flaw: p_hacked_rule
also_accept: [data_snooping]
difficulty: obvious
style: scikit-learn
targets:
  - {file: backtest.py, lines: [32, 34]}
prose_targets:
  - {lines: [6, 6]}
why: >-
  The model is redrawn with new seeds until its test Sharpe ratio passes 0.8, and only the lucky
  draw is reported.
fix: >-
  Fix the seed in advance, or report all the seeds tried and correct for the multiple trials.
