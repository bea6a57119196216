flaw: lookahead_bias
also_accept: []
difficulty: obvious
style: pandas script
targets:
  - {file: backtest.py, lines: [14, 14]}
prose_targets:
  - {lines: [2, 2]}
why: >-
  Sectors are ranked on the return of the 63 sessions after the decision, which a one-day lag on
  the weights does not cure.
fix: >-
  Rank on the trailing 63-session return, so that the signal uses only past closes.
