flaw: parametric_lookahead
group: parametric
also_accept: [lookahead_bias]
difficulty: subtle
style: notebook
targets:
  - {file: backtest.ipynb, cell: 2, lines: [10, 10]}
  - {file: backtest.ipynb, cell: 3, lines: [2, 2]}
  - {file: backtest.ipynb, cell: 3, lines: [10, 12]}
prose_targets:
  - {lines: [3, 4]}
why: >-
  Each year is traded with the checkpoint trained through December of that same year, which has
  read about the quarters that it forecasts.
fix: >-
  Use the previous year's checkpoint, so that the model's training cutoff precedes every date that
  it trades.
