flaw: lookahead_bias
also_accept: []
difficulty: subtle
style: notebook
targets:
  - {file: backtest.ipynb, cell: 3, lines: [2, 3]}
prose_targets:
  - {lines: [3, 3]}
why: >-
  Each month's final revised figure is dated at its first publication, two months before that
  revision existed.
fix: >-
  Use the first-release value, which is the point-in-time figure available on that publication
  date.
