flaw: full_sample_leakage
also_accept: [lookahead_bias]
difficulty: subtle
style: panel functions
targets:
  - {file: backtest.py, lines: [16, 17]}
prose_targets:
  - {lines: [3, 3]}
why: >-
  Missing valuations are filled with the stock's median over all dates, which includes values from
  years after the decision.
fix: >-
  Impute from that date's cross-section, or from past values only.
