flaw: full_sample_leakage
also_accept: [lookahead_bias]
difficulty: subtle
style: two-file project
targets:
  - {file: forecasts.py, lines: [14, 15]}
prose_targets:
  - {lines: [3, 3]}
why: >-
  The forecast is scaled by its average size over the whole history, so each day's position
  depends on how strong later trends turn out to be.
fix: >-
  Compute the scalar from an expanding window of past forecasts.
