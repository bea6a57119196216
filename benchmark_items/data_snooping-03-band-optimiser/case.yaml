flaw: data_snooping
also_accept: [full_sample_leakage]
difficulty: moderate
style: scipy optimiser
targets:
  - {file: backtest.py, lines: [32, 32]}
  - {file: backtest.py, lines: [35, 35]}
prose_targets:
  - {lines: [5, 5]}
  - {lines: [7, 7]}
why: >-
  The optimiser's objective scores the whole history, which contains the period that is then
  reported as the result.
fix: >-
  Optimise on the training period alone, and evaluate the chosen parameters out of sample.
