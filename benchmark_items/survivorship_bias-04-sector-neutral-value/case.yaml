flaw: survivorship_bias
also_accept: []
difficulty: moderate
style: SQL and pandas
targets:
  - {file: backtest.py, lines: [14, 14]}
prose_targets:
  - {lines: [3, 3]}
why: >-
  Sectors come from an inner join with the table of companies quoted today, which silently drops
  the whole history of every delisted stock.
fix: >-
  Take sectors from the security master, which keeps delisted stocks, so that the universe is
  point-in-time.
