flaw: lookahead_bias
also_accept: []
difficulty: subtle
style: two-file project
targets:
  - {file: macro.py, lines: [14, 14]}
prose_targets:
  - {lines: [3, 3]}
why: >-
  Interpolating between releases makes each day's value depend on the next release, weeks before
  it is published.
fix: >-
  Forward-fill the last published reading in place of interpolating, so that each day uses only
  data available at the time.
