flaw: p_hacked_rule
also_accept: [data_snooping]
difficulty: subtle
style: notebook
targets:
  - {file: backtest.ipynb, cell: 4, lines: [2, 4]}
prose_targets:
  - {lines: [6, 6]}
why: >-
  Test statistics and sampling frequencies are tried in turn until one gives a p-value under 0.01,
  and only that p-value is shown.
fix: >-
  Pre-specify one test and one frequency, or report them all with a multiple-testing correction.
