"""The paper's Fig. 5."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from avdd.core.constants import EXPERIMENT_COLUMNS
from avdd.core.formatting import get_display_name
from avdd.experiment.config.keys import ExperimentKey
from avdd.experiment.evaluation.metrics import PAPER_METRICS, average_over_folds
from avdd.experiment.reporting.figures import style
from avdd.experiment.reporting.figures.panels import Panel, combine_panels

_METRIC_LABELS = ["Acc.", "Spec.", "Sens.", "F1", "UAR"]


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
        centres = positions + (index + 0.5) * width - 0.42
        heights = 100 * means.loc[balancing, PAPER_METRICS].to_numpy(float)
        colour = style.BALANCING_COLOURS[balancing]
        axes.bar(centres, heights, width * 0.9, color=colour, label=get_display_name(balancing))
        values = 100 * rows[rows.balancing == balancing][PAPER_METRICS]
        axes.vlines(centres, values.min(), values.max(), color=style.BLACK, linewidth=0.6)
        axes.plot(np.tile(centres, len(values)), values.to_numpy().ravel(), "k.", ms=2)
    axes.set_xticks(positions, _METRIC_LABELS)
    axes.set(ylim=(0, 102), ylabel="Test score (%)")
    axes.grid(axis="y")
