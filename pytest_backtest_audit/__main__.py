"""`python -m pytest_backtest_audit` is `audit-backtests`."""

import sys

from pytest_backtest_audit.cli import main

if __name__ == "__main__":
    sys.exit(main())
