import os

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# Each of these changes what the gate prints or where it writes.
_AMBIENT = (
    "AUDIT_BACKTESTS_",
    "GITHUB_",
    "CI_MERGE_REQUEST_",
    "FORCE_COLOR",
    "NO_COLOR",
    "PY_COLORS",
    "PYTEST_ADDOPTS",
    "PYTEST_XDIST_",
)


@pytest.fixture(autouse=True)
def _same_environment_everywhere(monkeypatch):
    for name in [name for name in os.environ if name.startswith(_AMBIENT)]:
        monkeypatch.delenv(name)
