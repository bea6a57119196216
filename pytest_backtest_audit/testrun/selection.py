"""Only filters that the user types choose among the audits.

Those in `addopts` and PYTEST_ADDOPTS were written for the project's own tests. Applied to the
audits, they would turn the gate off, and the run would pass.
"""

from __future__ import annotations

from collections.abc import Generator

import pytest

_MARKERS = ("backtest_audit", "backtest_proof", "backtest_calibration")
# By their names in `config.option`. pytest's `main` and `mark` plugins apply the first three.
_MATCHERS = ("keyword", "markexpr", "deselect")
_FILTERS = (*_MATCHERS, "lf", "stepwise", "stepwise_skip", "stepwise_reset")
_RUN_NO_TEST = ("setuponly", "setupplan", "showfixtures", "show_fixtures_per_test", "cacheshow")
# With these options of other plugins, a run may rightly get none of the audits.
_SHARING_OUT = {"--splits", "--num-shards", "--test-group-count", "--testmon", "--picked"}


class Selection:
    """`standing` names the filters in force that were not typed."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._held: list[pytest.Item] = []
        words = [str(word) for word in config.invocation_params.args]
        self.typed, others = config._parser.parse_known_and_unknown_args(words)
        typed, in_force = vars(self.typed), vars(config.option)
        self.standing = {f for f in _FILTERS if in_force.get(f) and in_force[f] != typed.get(f)}
        if typed.get("stepwise_skip") or typed.get("stepwise_reset"):
            self.standing.discard("stepwise")  # either implies it
        self.narrowed = any(map(typed.get, (*_FILTERS, *_RUN_NO_TEST))) or any(
            word.partition("=")[0] in _SHARING_OUT for word in words
        )
        # `testpaths`, like a path in `addopts`, says where the tests are, not the backtests.
        self.paths = [arg for arg in config.args if arg in (*self.typed.file_or_dir, *others)]

    # These three run in this order, after the audits are added. pytest applies its filters between
    # the first and the second, and `--lf` between the second and the third.

    @pytest.hookimpl(specname="pytest_collection_modifyitems")
    def pytest_hold_back(self, items: list[pytest.Item]) -> None:
        if self.standing:
            self._held = [item for item in items if _is_ours(item)]
            items[:] = [item for item in items if not _is_ours(item)]

    @pytest.hookimpl(specname="pytest_collection_modifyitems", trylast=True)
    def pytest_put_back(self, session: pytest.Session, items: list[pytest.Item]) -> None:
        if self._held:
            self._apply_typed_matchers(session)
        if "lf" not in self.standing:
            items += self._held

    @pytest.hookimpl(specname="pytest_collection_modifyitems", wrapper=True, tryfirst=True)
    def pytest_put_back_last(self, items: list[pytest.Item]) -> Generator[None, None, None]:
        yield
        if "lf" in self.standing:
            items += self._held

    def _apply_typed_matchers(self, session: pytest.Session) -> None:
        config, plugins = self._config, self._config.pluginmanager
        others = [each for name, each in plugins.list_name_plugin() if name not in ("main", "mark")]
        select = plugins.subset_hook_caller("pytest_collection_modifyitems", others)
        with pytest.MonkeyPatch.context() as patch:
            for name in _MATCHERS:
                patch.setattr(config.option, name, getattr(self.typed, name))
            select(session=session, config=config, items=self._held)


def _is_ours(item: pytest.Item) -> bool:
    return any(marker.name in _MARKERS for marker in item.own_markers)
