flaw: unrealistic_fills_costs
also_accept: []
difficulty: subtle
style: two-file project
targets:
  - {file: accounting.py, lines: [8, 8]}
  - {file: accounting.py, lines: [15, 15]}
prose_targets:
  - {lines: [4, 4]}
why: >-
  Buys and sells are netted across stocks before the absolute value is taken, so a dollar-neutral
  book shows no turnover and pays no trading costs.
fix: >-
  Charge transaction costs on turnover measured as the sum of each stock's absolute weight change.
