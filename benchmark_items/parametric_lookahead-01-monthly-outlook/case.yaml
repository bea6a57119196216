flaw: parametric_lookahead
group: parametric
also_accept: []
difficulty: obvious
style: OpenAI chat script
targets:
  - {file: backtest.py, lines: [6, 7]}
  - {file: backtest.py, lines: [18, 18]}
  - {file: backtest.py, lines: [21, 23]}
prose_targets:
  - {lines: [2, 4]}
why: >-
  GPT-4o, trained on text up to October 2023, is asked to call named months from 2020 to 2022,
  whose outcomes it may remember.
fix: >-
  Trade only on dates after the model's training cutoff.
