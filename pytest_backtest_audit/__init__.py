"""Fail a backtest that peeks at the future, with line-cited evidence."""
