- id: audit-backtests
  name: audit backtests
  description: Audit the backtests among the staged files, and those that import them.
  entry: audit-backtests check --as-changed
  language: python
  types_or: [python, jupyter]
  require_serial: true
  minimum_pre_commit_version: "3.0.0"
