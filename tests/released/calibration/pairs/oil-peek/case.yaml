also_accept: []
difficulty: subtle
flaw: lookahead_bias
prose_targets:
- lines:
  - 2
  - 2
targets:
- file: backtest.py
  lines:
  - 3
  - 3
