"""Test results as figures: the bars of the paper's Fig. 5, and ROC curves."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from avdd.core.constants import EXPERIMENT_COLUMNS, PATHOLOGICAL
from avdd.core.formatting import format_title, get_display_name
from avdd.experiment.config.keys import ExperimentKey
from avdd.experiment.evaluation.metrics import PAPER_METRICS, average_over_folds, compute_roc
from avdd.experiment.evaluation.predictions import read_task_predictions
from avdd.experiment.reporting.figures import style
from avdd.experiment.reporting.figures.panels import Panel, combine_panels, group_first_balancings

_METRIC_LABELS = ["Acc.", "Spec.", "Sens.", "F1", "UAR"]

_FALSE_POSITIVE_GRID = np.linspace(0, 1, 501)


def plot_balancing(folds: pd.DataFrame, experiments: Sequence[ExperimentKey]) -> Figure:
    """Return the panels of `iter_balancing_panels` in one figure."""
    note = "Bars are means over the folds, and dots are single folds."
    return combine_panels(list(iter_balancing_panels(folds, experiments)), (4.8, 2.9), note)


def iter_balancing_panels(
    folds: pd.DataFrame, experiments: Sequence[ExperimentKey]
) -> Iterator[Panel]:
    """Yield a panel per experiment and system, with a bar per balancing, from folds.csv."""
    test_rows = pd.DataFrame(list(experiments), columns=EXPERIMENT_COLUMNS).merge(
        folds[folds.evaluation == "test"]
    )
    for _, rows in test_rows.groupby([*EXPERIMENT_COLUMNS, "system"], sort=False):
        system = rows.system.iloc[0]
        yield Panel(f"balancing_{system}", rows, partial(_draw_bars, rows=rows), 2.6, system)


def _draw_bars(axes: Axes, rows: pd.DataFrame) -> None:
    positions = np.arange(len(PAPER_METRICS))
    means = average_over_folds(rows, ["balancing"]).set_index("balancing")
    width = 0.84 / len(means)
    for index, balancing in enumerate(means.index):
        centers = positions + (index + 0.5) * width - 0.42
        heights = 100 * means.loc[balancing, PAPER_METRICS].to_numpy(float)
        color = style.BALANCING_COLORS[balancing]
        axes.bar(centers, heights, width * 0.9, color=color, label=get_display_name(balancing))
        values = 100 * rows[rows.balancing == balancing][PAPER_METRICS]
        axes.vlines(centers, values.min(), values.max(), color=style.BLACK, linewidth=0.6)
        axes.plot(np.tile(centers, len(values)), values.to_numpy().ravel(), "k.", ms=2)
    axes.set_xticks(positions, _METRIC_LABELS)
    axes.set(ylim=(0, 102), ylabel="Test score (%)")
    axes.grid(axis="y")


def iter_roc_panels(predictions_path: str, experiments: Sequence[ExperimentKey]) -> Iterator[Panel]:
    """Yield a panel per experiment: each system under its first balancing, pooled over folds."""
    for key in experiments:
        rows = read_task_predictions(predictions_path, key.dataset, key.audio_type)
        rows = rows[rows.gender == key.gender]
        yield Panel("roc", rows, partial(_draw_roc, rows=rows), 2.9)


def _draw_roc(axes: Axes, rows: pd.DataFrame) -> None:
    styles = style.iter_series_styles()
    for (color, marker), curve in zip(styles, group_first_balancings(rows), strict=False):
        roc = compute_roc((curve.label == PATHOLOGICAL).to_numpy(), curve.score.to_numpy())
        x, y = np.append(0, _FALSE_POSITIVE_GRID), np.interp(_FALSE_POSITIVE_GRID, *roc[:2])
        label = style.shorten_label(format_title(curve.system.iloc[0], curve.balancing.iloc[0]))
        y = np.append(0, y)
        axes.plot(100 * x, 100 * y, c=color, marker=marker, markevery=0.15, ms=3, label=label)
    axes.plot([0, 100], [0, 100], ":", color=style.GREY, label="chance")
    axes.set(xlabel="False positive rate (%)", ylabel="Sensitivity (%)")
    axes.grid()
