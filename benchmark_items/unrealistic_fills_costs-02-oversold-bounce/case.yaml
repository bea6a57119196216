flaw: unrealistic_fills_costs
also_accept: [lookahead_bias]
difficulty: obvious
style: event loop
targets:
  - {file: backtest.py, lines: [23, 23]}
  - {file: backtest.py, lines: [26, 26]}
  - {file: backtest.py, lines: [28, 28]}
prose_targets:
  - {lines: [5, 5]}
why: >-
  The loop computes its signal from a bar's close and then fills at that very close, a price that
  has gone by the time the order exists.
fix: >-
  Fill each order at the next bar's open, with slippage.
