flaw: regime_overfit
also_accept: []
difficulty: obvious
style: functions
targets:
  - {file: backtest.py, lines: [13, 15]}
prose_targets:
  - {lines: [2, 2]}
why: >-
  The strategy goes to cash between typed calendar dates that bracket known sell-offs, which
  nobody could have listed at the time.
fix: >-
  Replace the hard-coded dates with a regime rule observable at the time, such as trailing
  volatility, applied over the full period.
