flaw: survivorship_bias
also_accept: []
difficulty: obvious
style: pandas script
targets:
  - {file: backtest.py, lines: [13, 13]}
prose_targets:
  - {lines: [3, 3]}
why: >-
  The universe for every month is the set of stocks that still have a price on the file's last
  day, so all that were delisted are missing.
fix: >-
  Use a point-in-time universe: on each date admit the stocks trading then, including those later
  delisted.
