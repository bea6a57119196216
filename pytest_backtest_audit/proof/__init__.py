"""`audit-backtests prove`: run a whole script on altered data, and see what its result knows."""
