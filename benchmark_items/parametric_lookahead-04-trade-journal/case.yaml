flaw: parametric_lookahead
group: parametric
also_accept: []
difficulty: moderate
style: OpenAI loop
targets:
  - {file: backtest.py, lines: [11, 13]}
  - {file: backtest.py, lines: [20, 20]}
  - {file: backtest.py, lines: [31, 32]}
prose_targets:
  - {lines: [3, 3]}
  - {lines: [5, 5]}
why: >-
  The model's review of each dated entry decides whether the trade is taken, and all the dates
  fall before its October 2023 training cutoff.
fix: >-
  Keep the model's opinion out of the position, or let it veto trades only on dates after its
  training cutoff.
