flaw: parametric_lookahead
group: parametric
also_accept: []
difficulty: moderate
style: OpenAI class
targets:
  - {file: backtest.py, lines: [18, 19]}
  - {file: backtest.py, lines: [39, 40]}
prose_targets:
  - {lines: [3, 4]}
why: >-
  GPT-4.1, trained on text up to June 2024, predicts the bond market's reaction to dated
  statements from July 2023 to May 2024.
fix: >-
  Use a model whose training cutoff precedes the first trade, such as the June 2023 snapshot of
  GPT-4.
