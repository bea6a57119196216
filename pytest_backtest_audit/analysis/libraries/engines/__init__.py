"""Backtesting engines, each by its own conventions."""
