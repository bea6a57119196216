"""Score auditors on flawed backtests and their clean twins."""
