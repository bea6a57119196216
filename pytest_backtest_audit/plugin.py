"""pytest hooks. Nothing of weight is imported unless an audit is asked for."""

from __future__ import annotations

import argparse

import pytest

from pytest_backtest_audit.calibration import flags as calibration_flags
from pytest_backtest_audit.options import FLAGS, add_pytest_flags
from pytest_backtest_audit.testrun.summary import Summary


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("audit-backtests", "auditing backtests")
    group.addoption(
        "--audit-backtests",
        action="store_true",
        help="find the backtests and audit each as a test, without running it",
    )
    group.addoption(
        "--audit-only",
        action="store_true",
        help="run the audits alone, and load no conftest.py",
    )
    group.addoption(
        "--audit-prove",
        action="store_true",
        help="run each script in the `prove` setting on altered data, as a test",
    )
    add_pytest_flags(group.addoption)
    group.addoption(
        "--audit-calibrate",
        action="store_true",
        help="score each auditor on flawed backtests and their clean twins, as a test",
    )
    calibration_flags.add_flags(group.addoption, prefix="audit-")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    known: argparse.Namespace = early_config.known_args_namespace
    if known.audit_only:
        known.noconftest = True


def pytest_configure(config: pytest.Config) -> None:
    _refuse_idle_options(config)
    config.addinivalue_line("markers", "backtest_audit: the audit of one backtest")
    config.addinivalue_line("markers", "backtest_proof: the proof of one script")
    summary = Summary(config)
    config.pluginmanager.register(summary, "backtest-audit-summary")
    if not _asked_to_work(config):
        return
    from pytest_backtest_audit.testrun.selection import Selection

    config.pluginmanager.register(selection := Selection(config), "backtest-audit-selection")
    if config.getoption("audit_backtests") or config.getoption("audit_only"):
        from pytest_backtest_audit.testrun.collection import Audits

        summary.audits = Audits(config, selection)
        config.pluginmanager.register(summary.audits, "backtest-audit-collection")
    if config.getoption("audit_prove"):
        from pytest_backtest_audit.testrun.proofs import Proofs

        summary.proofs = Proofs(config, selection, summary.gate)
        config.pluginmanager.register(summary.proofs, "backtest-audit-proofs")
    if config.getoption("audit_calibrate"):
        from pytest_backtest_audit.calibration.pytest_plugin import Calibrations

        config.pluginmanager.register(Calibrations(config), "backtest-audit-calibration")


def _asked_to_work(config: pytest.Config) -> bool:
    return any(
        map(config.getoption, ("audit_backtests", "audit_only", "audit_prove", "audit_calibrate"))
    )


def _refuse_idle_options(config: pytest.Config) -> None:
    """Alone, an option such as `--audit-with` would pass having audited nothing."""
    if _asked_to_work(config):
        return
    # Only what was typed: `addopts` may hold options for the runs that do audit.
    typed = {str(argument).partition("=")[0] for argument in config.invocation_params.args}
    for flag in FLAGS:
        if flag.pytest in typed and flag.field != "reports":
            raise pytest.UsageError(f"{flag.pytest} needs --audit-backtests or --audit-only")
