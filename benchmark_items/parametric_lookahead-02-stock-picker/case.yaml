flaw: parametric_lookahead
group: parametric
also_accept: []
difficulty: obvious
style: Gemini functions
targets:
  - {file: backtest.py, lines: [6, 6]}
  - {file: backtest.py, lines: [12, 13]}
  - {file: backtest.py, lines: [16, 18]}
  - {file: backtest.py, lines: [30, 30]}
prose_targets:
  - {lines: [1, 1]}
  - {lines: [4, 4]}
why: >-
  Gemini is given real tickers and dates from years before its training cutoff, so it can pick the
  stocks that it remembers did well.
fix: >-
  Anonymise the prompt by masking tickers and dates, or trade only after the model's training
  cutoff.
