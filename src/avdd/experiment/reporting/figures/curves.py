"""ROC curves of every system, from the test predictions."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from avdd.core.constants import PATHOLOGICAL
from avdd.core.formatting import format_title
from avdd.experiment.config.keys import ExperimentKey
from avdd.experiment.evaluation.metrics import compute_roc
from avdd.experiment.evaluation.predictions import read_task_predictions
from avdd.experiment.reporting.figures import style
from avdd.experiment.reporting.figures.panels import Panel, group_first_balancings

_FALSE_POSITIVE_GRID = np.linspace(0, 1, 501)


def iter_roc_panels(predictions_path: str, experiments: Sequence[ExperimentKey]) -> Iterator[Panel]:
    """Yield a panel per experiment: each system under its first balancing, pooled over folds."""
    for key in experiments:
        rows = read_task_predictions(predictions_path, key.dataset, key.audio_type)
        rows = rows[rows.gender == key.gender]
        yield Panel("roc", rows, partial(_draw_roc, rows=rows), 2.9)


def _draw_roc(axes: Axes, rows: pd.DataFrame) -> None:
    styles = style.iter_series_styles()
    for (colour, marker), curve in zip(styles, group_first_balancings(rows), strict=False):
        roc = compute_roc((curve.label == PATHOLOGICAL).to_numpy(), curve.score.to_numpy())
        x, y = np.append(0, _FALSE_POSITIVE_GRID), np.interp(_FALSE_POSITIVE_GRID, *roc[:2])
        label = style.shorten_label(format_title(curve.system.iloc[0], curve.balancing.iloc[0]))
        y = np.append(0, y)
        axes.plot(100 * x, 100 * y, c=colour, marker=marker, markevery=0.15, ms=3, label=label)
    axes.plot([0, 100], [0, 100], ":", color=style.GREY, label="chance")
    axes.set(xlabel="False positive rate (%)", ylabel="Sensitivity (%)")
    axes.grid()
