flaw: survivorship_bias
also_accept: []
difficulty: obvious
style: functions
targets:
  - {file: backtest.py, lines: [10, 10]}
prose_targets:
  - {lines: [3, 3]}
why: >-
  Funds that closed at any time are removed from the whole history, so past winners are picked
  only among funds known to have lasted.
fix: >-
  Keep closed funds in the universe until they close, and select from the funds that were open at
  each date.
