"""Does a ranking of models made in sample hold out of sample?"""

import itertools
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from fincad.backtest.agents import Floats
from fincad.errors import FinCADError
from fincad.tables import Table, heading, is_number, read_table

OUT_OF_SAMPLE = "oos"
DEFAULT_SIZE = 7
SMALLEST_SIZE = 3
MOST_RANKS = 2_000_000
"""The limit on the number of subsets times their size."""
MOST_MODELS = 100
CAVEAT = (
    "The subsets overlap, so they are not independent and the Wilcoxon p-value is far too small. "
    "Judge by the leave-one-out ranges: a change whose range includes 0 may rest on one model."
)


@dataclass(frozen=True)
class Agreement:
    """How well one condition's ranking agrees with the out-of-sample ranking."""

    spearman: float
    kendall: float
    p_value: float | None
    """One-sided Wilcoxon, that Spearman is above the baseline's. None if there is no test."""
    p_value_worse: float | None
    """The same test in the other direction."""
    tied_subsets: int
    """Left out, because all their scores are equal."""


@dataclass(frozen=True)
class Alignment:
    size: int
    subsets: int
    conditions: dict[str, Agreement]


@dataclass(frozen=True)
class LeaveOneOut:
    """The lowest and highest value over all the models but one."""

    spearman: tuple[float, float]
    kendall: tuple[float, float]
    change: tuple[float, float]
    """Of Spearman, from the baseline's."""


def align(table: pd.DataFrame, size: int) -> Alignment:
    """Mean rank correlations over all subsets of `size` models of a table from `read_scores`."""
    if not SMALLEST_SIZE <= size <= len(table):
        raise FinCADError(
            f"the subset size must be from {SMALLEST_SIZE} to {len(table)}, the number of models"
        )
    count = math.comb(len(table), size)
    if size not in sizes(table):
        raise FinCADError(
            f"{len(table)} models have {count:,} subsets of {size}, past the limit of "
            f"{MOST_RANKS // size:,}. Choose one of the sizes {', '.join(map(str, sizes(table)))}"
        )
    correlations = _correlations(table, size)
    baseline, _ = next(iter(correlations.values()))
    return Alignment(
        size,
        count,
        {
            name: Agreement(
                spearman=float(np.nanmean(spearman)),
                kendall=float(np.nanmean(kendall)),
                p_value=_wilcoxon(spearman - baseline, "greater"),
                p_value_worse=_wilcoxon(spearman - baseline, "less"),
                tied_subsets=int(np.isnan(spearman).sum()),
            )
            for name, (spearman, kendall) in correlations.items()
        },
    )


def sizes(table: pd.DataFrame) -> list[int]:
    """The subset sizes that are within the limit."""
    every = range(SMALLEST_SIZE, len(table) + 1)
    return [size for size in every if math.comb(len(table), size) * size <= MOST_RANKS]


def leave_one_out(table: pd.DataFrame) -> dict[str, LeaveOneOut]:
    correlations = _correlations(table, len(table) - 1)
    baseline, _ = next(iter(correlations.values()))
    return {
        name: LeaveOneOut(_range(spearman), _range(kendall), _range(spearman - baseline))
        for name, (spearman, kendall) in correlations.items()
    }


def _range(values: Floats) -> tuple[float, float]:
    return float(np.nanmin(values)), float(np.nanmax(values))


def _correlations(table: pd.DataFrame, size: int) -> dict[str, tuple[Floats, Floats]]:
    """Each condition's Spearman's rho and Kendall's tau-b, for every subset."""
    subsets = np.array(list(itertools.combinations(range(len(table)), size)))
    ranks = {name: stats.rankdata(table[name].to_numpy()[subsets], axis=1) for name in table}
    later = ranks.pop(OUT_OF_SAMPLE)
    middle = (size + 1) / 2
    first, second = np.triu_indices(size, 1)

    def pair_orders(ranked: Floats) -> Floats:
        whole = (2 * ranked).astype(np.int16)
        return np.asarray(np.sign(whole[:, first] - whole[:, second]))

    later_orders = pair_orders(later)
    return {
        name: (_cosine(each - middle, later - middle), _cosine(pair_orders(each), later_orders))
        for name, each in ranks.items()
    }


def _cosine(left: Floats, right: Floats) -> Floats:
    """Row by row; NaN where a row is all zeros.

    The steps are in the order of `scipy.stats.spearmanr`. Many changes of rho are equal but for
    rounding, so the last bit moves the Wilcoxon p-value, and this order gives SciPy's.
    """

    def covariance(first: Floats, second: Floats) -> Floats:
        return np.asarray((first * second).sum(axis=1) * (1 / max(1, first.shape[1] - 1)))

    with np.errstate(invalid="ignore"):
        scaled = covariance(left, right) / np.sqrt(covariance(right, right))
        return np.clip(scaled / np.sqrt(covariance(left, left)), -1, 1)


def _wilcoxon(changes: Floats, alternative: str) -> float | None:
    changes = changes[~np.isnan(changes)]
    if len(changes) < 2 or np.allclose(changes, 0):
        return None
    return float(stats.wilcoxon(changes, alternative=alternative).pvalue)


def read_scores(path: Path) -> pd.DataFrame:
    """A row for each model; a column for each condition, the baseline first; then `oos`."""
    table = read_table(path)
    header_row, columns = _header(table)
    body = table.cells.loc[header_row + 1 :]
    table.check_width(body, max(columns))
    body = body[list(columns)].rename(columns=columns)
    # Columns of remarks, rows of units and footers hold no number.
    numeric = body.drop(columns="model").map(is_number).astype(bool)
    remarks = numeric.columns[~numeric.any()].difference(["baseline", OUT_OF_SAMPLE])
    named = body["model"].str.contains(r"\w") & ((body != "").sum(axis=1) > 1)
    body = body[numeric.any(axis=1) | named].drop(columns=remarks)
    models = body.pop("model")
    if not SMALLEST_SIZE <= len(body) <= MOST_MODELS:
        raise table.error(
            f"it has {len(body)} models, and a ranking needs from {SMALLEST_SIZE} to {MOST_MODELS}"
        )
    _check_models(table, models)
    scores = table.numbers(body)
    for name, column in scores.items():
        if column.isna().any():
            row = column.isna().idxmax()
            raise table.error(f"{models[row]!r} has no score under {name!r}", row)
        if column.nunique() == 1:
            raise table.error(f"every model has the same score under {name!r}: it ranks nothing")
    conditions = [name for name in scores if name not in ("baseline", OUT_OF_SAMPLE)]
    return scores[["baseline", *conditions, OUT_OF_SAMPLE]].set_axis(list(models))


def _header(table: Table) -> tuple[int, dict[int, str]]:
    """The header's row, and its names by column."""
    fixed = {"model": "model", "baseline": "baseline", "oos": "oos", "outofsample": "oos"}
    names = table.cells.head(50).map(lambda cell: fixed.get(heading(cell), cell.lower()))
    row = int(names.isin(fixed.values()).sum(axis=1).idxmax())
    columns = names.loc[row][names.loc[row] != ""]
    if missing := {"model", "baseline", OUT_OF_SAMPLE} - set(columns):
        raise table.error(
            f"there is no column named {' or '.join(sorted(missing))}. The header must hold model, "
            "baseline, any further conditions, and oos",
            row,
        )
    if columns.duplicated().any():
        raise table.error(f"two columns are named {columns.mode()[0]!r}", row)
    return row, dict(columns)


def _check_models(table: Table, models: pd.Series) -> None:
    for row, model in models.items():
        if not model:
            raise table.error("the model has no name", row)
        if heading(model) in ("total", "sum", "mean", "average", "median"):
            raise table.error(f"{model!r} looks like a summary of the models: remove it", row)
    if models.duplicated().any():
        row = models.duplicated().idxmax()
        raise table.error(f"the model {models[row]!r} is listed twice", row)
