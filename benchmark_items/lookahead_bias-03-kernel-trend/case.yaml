flaw: lookahead_bias
also_accept: []
difficulty: moderate
style: numpy
targets:
  - {file: backtest.py, lines: [13, 13]}
prose_targets:
  - {lines: [3, 3]}
why: >-
  A convolution in "same" mode centres the kernel, so each smoothed value includes the next ten
  closes.
fix: >-
  Use a trailing window: keep the first n values of the full convolution, which read only past
  closes.
