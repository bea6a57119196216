"""Safeguards that a change removes, told from syntax alone: it must work where tracing fails."""
