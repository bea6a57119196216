also_accept: []
difficulty: obvious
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
