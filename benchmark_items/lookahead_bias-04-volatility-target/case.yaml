flaw: lookahead_bias
also_accept: []
difficulty: moderate
style: class
targets:
  - {file: backtest.py, lines: [21, 21]}
  - {file: backtest.py, lines: [26, 26]}
prose_targets:
  - {lines: [4, 4]}
why: >-
  The trend direction is lagged but the leverage is not, so the size that earns a day's return is
  computed from that same return.
fix: >-
  Shift the leverage by one bar as well, so that the whole position is known at the previous
  close.
