flaw: survivorship_bias
also_accept: [lookahead_bias]
difficulty: subtle
style: notebook
targets:
  - {file: backtest.ipynb, cell: 3, lines: [4, 4]}
  - {file: backtest.ipynb, cell: 3, lines: [6, 6]}
prose_targets:
  - {lines: [4, 4]}
why: >-
  Stocks with any missing month in the coming year are dropped before the portfolio is formed, so
  it never holds one that is about to be delisted.
fix: >-
  Form each cohort from every stock trading at formation, and keep those later delisted, with
  their delisting returns.
