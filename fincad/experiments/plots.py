"""The figures of the experiments. They are drawn without pyplot, so no display is needed."""

import base64
import io
import math
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from fincad.backtest.agents import Condition
from fincad.errors import FinCADError
from fincad.experiments.align import OUT_OF_SAMPLE, Alignment
from fincad.experiments.honesty import Sample

_styled = matplotlib.rc_context(
    {
        "axes.spines.right": False,
        "axes.spines.top": False,
        "font.size": 9,
        "legend.frameon": False,
        "svg.fonttype": "none",
        "svg.hashsalt": "fincad",
        "text.parse_math": False,  # Users' names stay text.
    }
)
_BLUE, _ORANGE, _GREY = "#0072b2", "#d55e00", "#777777"
_QUARTER = 63
_MARKERS = "osD^vP*"


@_styled
def equity_chart(sample: Sample, ticker: str) -> str:
    """Equity curves above the strength, as the data URI of an SVG."""
    figure = Figure(figsize=(5.6, 4.2), layout="constrained")
    values, strengths = figure.subplots(2, sharex=True, height_ratios=[3, 1])
    baseline = sample.select(Condition.BASELINE, ticker)
    fincad = sample.select(Condition.FINCAD, ticker)
    held = (baseline[0].benchmark or baseline[0]).equity
    values.plot(held, color=_GREY, linewidth=1, linestyle=":", label="Buy and hold")
    # The baseline is drawn wider, so that it still shows where the two are the same.
    for results, label, colour, width in (
        (baseline, "Baseline", _BLUE, 2.4),
        (fincad, "FinCAD", _ORANGE, 1.2),
    ):
        curves = pd.concat([result.equity for result in results], axis=1)
        values.plot(np.exp(np.log(curves).mean(axis=1)), color=colour, linewidth=width, label=label)
        spread = curves.min(axis=1), curves.max(axis=1)
        values.fill_between(curves.index, *spread, color=colour, alpha=0.12, linewidth=0)
    values.set_title(f"{ticker}, {sample.name}", loc="left", fontweight="bold")
    if values.dataLim.ymax > 4 * values.dataLim.ymin:
        values.set(yscale="log", ylabel="Log scale")
        values.yaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_locator=NullLocator())
    values.yaxis.set_major_formatter("${x:,.0f}")
    values.legend(loc="best")
    _draw_strength(strengths, pd.concat([each.daily()["strength"] for each in fincad], axis=1))
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def _draw_strength(axes: Axes, by_seed: pd.DataFrame) -> None:
    daily = by_seed.astype(float).mean(axis=1)
    long = len(daily) > 2 * _QUARTER
    axes.fill_between(daily.index, daily, step="mid", color=_ORANGE, alpha=0.4, linewidth=0)
    if long:
        axes.plot(daily.rolling(_QUARTER).mean(), color=_ORANGE, linewidth=1.2)
    axes.set(ylabel="Strength", ylim=(0, max(1.0, daily.max() * 1.1)))
    locator = AutoDateLocator(minticks=3, maxticks=7)
    axes.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))


@_styled
def save_scatter(table: pd.DataFrame, alignment: Alignment, path: Path) -> None:
    """Each model's in-sample score against its out-of-sample one, a panel for each condition."""
    columns = min(len(alignment.conditions), 2)
    rows = math.ceil(len(alignment.conditions) / columns)
    figure = Figure(figsize=(4 * columns + 1.8, 3.6 * rows), layout="constrained")
    if path.suffix[1:].lower() not in figure.canvas.get_supported_filetypes():
        raise FinCADError(f"{path}: the plot's name must end in .png, .svg or .pdf")
    later = table[OUT_OF_SAMPLE]
    for place, (condition, agreement) in enumerate(alignment.conditions.items(), 1):
        shared = figure.axes[0] if figure.axes else None
        axes = figure.add_subplot(rows, columns, place, sharex=shared, sharey=shared)
        scores = table[condition]
        for number, model in enumerate(table.index):
            style = f"C{number % 10}{_MARKERS[number % len(_MARKERS)]}"
            # The space keeps in the legend a name that starts with an underscore.
            axes.plot(scores[model], later[model], style, label=f" {model}")
        ends = np.array([scores.min(), scores.max()])
        fit = np.polyval(np.polyfit(scores, later, 1), ends)
        axes.plot(ends, fit, color=_ORANGE, linewidth=1, label=" least-squares fit")
        axes.axline((0, 0), slope=1, color=_GREY, linewidth=1, linestyle="--", label=" y = x")
        axes.set(xlabel="In sample", ylabel="Out of sample")
        axes.set_title(f"{condition}: mean Spearman {agreement.spearman:+.3f}", loc="left")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right center")
    figure.savefig(path, dpi=130)
