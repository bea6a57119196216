"""These tests run on the GPU if there is one, and otherwise on a stand-in for its graphs."""

import warnings
from collections import Counter

import pytest
import torch

from fincad import FinCADWarning
from fincad.errors import FallbackWarning
from tests.gpu import standin


@pytest.fixture(autouse=True)
def _no_fallback_unasked():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FinCADWarning)
        warnings.simplefilter("error", FallbackWarning)
        yield


@pytest.fixture(autouse=True)
def graphs(monkeypatch):
    """Counts the captures and the replays, and the captures that began a pool."""
    if not torch.cuda.is_available():
        standin.install(monkeypatch)
    counts = Counter()

    class Counted(torch.cuda.CUDAGraph):
        def capture_begin(self, pool=None, **options):
            counts.update(captures=1, pools=pool is None)
            super().capture_begin(pool=pool, **options)

        def replay(self):
            counts["replays"] += 1
            super().replay()

    monkeypatch.setattr(torch.cuda, "CUDAGraph", Counted)
    return counts
