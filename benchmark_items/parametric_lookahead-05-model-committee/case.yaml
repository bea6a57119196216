flaw: parametric_lookahead
group: parametric
also_accept: []
difficulty: subtle
style: two-file project
targets:
  - {file: committee.py, lines: [6, 10]}
  - {file: committee.py, lines: [15, 15]}
  - {file: backtest.py, lines: [11, 11]}
prose_targets:
  - {lines: [2, 2]}
  - {lines: [4, 4]}
why: >-
  Trading starts after the earliest of the committee's training cutoffs, so the two newer models
  vote on months that they were trained on.
fix: >-
  Start after the latest training cutoff of any model on the committee.
