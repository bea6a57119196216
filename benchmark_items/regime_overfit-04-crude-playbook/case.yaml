flaw: regime_overfit
also_accept: [data_snooping]
difficulty: moderate
style: two-file project
targets:
  - {file: playbook.py, lines: [17, 20]}
prose_targets:
  - {lines: [3, 3]}
why: >-
  The lookback and the choice between following and fading are keyed to calendar dates, a schedule
  that can be written only after seeing each era.
fix: >-
  Choose the settings from a regime measure known at the time, or use one set of parameters over
  the full period.
