"""`python -m pytest_backtest_audit` is `audit-backtests`."""

import sys

if __name__ == "__main__":
    if not sys.flags.safe_path:
        del sys.path[0]  # the working directory, whose `signal.py` must not run as Python's

    from pytest_backtest_audit.cli import main

    sys.exit(main())
