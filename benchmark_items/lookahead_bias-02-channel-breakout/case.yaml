flaw: lookahead_bias
also_accept: []
difficulty: obvious
style: event loop
targets:
  - {file: backtest.py, lines: [17, 17]}
prose_targets:
  - {lines: [3, 4]}
why: >-
  The order filled at a bar's open is decided by that same bar's close, which is not known until
  the session ends.
fix: >-
  Compare the previous bar's close with the channel, so that the signal lags the fill by one bar.
