- id: audit-backtests
  name: audit backtests
  description: Audit the backtests among the staged files, and those that import them.
  entry: audit-backtests check --as-changed
  language: python
  # pre-commit has no type for a MyST notebook or a `uv run` script, so the command decides.
  types: [text]
  require_serial: true
  minimum_pre_commit_version: "3.0.0"
