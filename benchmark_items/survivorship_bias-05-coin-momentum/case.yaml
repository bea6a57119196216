flaw: survivorship_bias
also_accept: []
difficulty: subtle
style: two-file project
targets:
  - {file: feeds.py, lines: [9, 9]}
  - {file: feeds.py, lines: [16, 16]}
prose_targets:
  - {lines: [3, 3]}
why: >-
  The staleness check discards the whole history of any coin whose file ends early, which is
  exactly the coins that were delisted.
fix: >-
  Keep delisted coins in the universe for the dates on which they traded, and skip only files with
  no data.
