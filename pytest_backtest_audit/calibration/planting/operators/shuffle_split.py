"""`shuffle=False` becomes `shuffle=True`, and `TimeSeriesSplit` a shuffled `KFold`."""

from __future__ import annotations

import libcst as cst

from pytest_backtest_audit.calibration.planting.operators.operator import Operator
from pytest_backtest_audit.calibration.planting.vocabulary import words
from pytest_backtest_audit.sources import sites
from pytest_backtest_audit.sources.sites import Site, called, code


def edit(site: Site) -> cst.CSTNode | str | None:
    match node := site.node:
        # A data loader or a network's `fit` may shuffle, since it has only the training rows.
        case cst.Call() if words(called(node)) & {"split", "fold"}:
            shuffle = sites.argument(node, None, "shuffle")
            in_order = code(shuffle) == "False" if shuffle else called(node) == "KFold"
            return sites.with_keyword(node, "shuffle", "True") if in_order else None
        case cst.Assign(value=cst.Call() as call) if called(call) == "TimeSeriesSplit":
            folds = sites.argument(call, 0, "n_splits")
            shuffled = f"KFold({code(folds) if folds else 5}, shuffle=True)"
            statement = code(node.with_changes(value=cst.parse_expression(shuffled)))
            return f"from sklearn.model_selection import KFold; {statement}"
    return None


OPERATOR = Operator("shuffle-split", edit)
