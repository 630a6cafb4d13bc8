"""Scatter and Bland-Altman plots of the test predictions of a regression."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from avdd.core.formatting import get_display_name
from avdd.experiment.evaluation.regression_metrics import LIMITS_OF_AGREEMENT_SD
from avdd.experiment.reporting.figures import style

MAX_PLOTTED_REGRESSIONS = 12
_LABEL_COLOURS = {"healthy": style.BLUE, "pathological": style.ORANGE, "": style.GREY}
_MAX_VECTOR_POINTS = 2000


def plot_regressions(regressions: Sequence[pd.DataFrame]) -> Figure:
    """Draw one row of two panels for each of `regressions`, the test predictions of one system."""
    figure, panels = style.create_panels(2 * len(regressions), (4.4, 3.3))
    for rows, scatter, agreement in zip(regressions, panels[::2], panels[1::2], strict=True):
        name = get_display_name(rows.target.iloc[0])
        style.set_panel_title(scatter, rows, rows.system.iloc[0])
        _draw_points(scatter, rows, rows.observed, rows.prediction)
        limits = (*scatter.get_xlim(), *scatter.get_ylim())
        scatter.axline((limits[0],) * 2, slope=1, color=style.BLACK, linewidth=0.8)
        scatter.set(xlim=(min(limits), max(limits)), ylim=(min(limits), max(limits)))
        scatter.set(xlabel=f"Observed {name}", ylabel=f"Predicted {name}")
        _draw_bland_altman(agreement, rows)
    style.add_legend(figure, 5)
    return figure


def _draw_points(axes: Axes, rows: pd.DataFrame, x: pd.Series, y: pd.Series) -> None:
    for label, colour in _LABEL_COLOURS.items():
        if (mask := rows.label == label).any():
            axes.scatter(
                x[mask],
                y[mask],
                s=12,
                color=colour,
                alpha=0.7,
                linewidths=0,
                label=label or "no label",
                rasterized=len(rows) > _MAX_VECTOR_POINTS,
            )


def _draw_bland_altman(axes: Axes, rows: pd.DataFrame) -> None:
    differences = rows.prediction - rows.observed
    _draw_points(axes, rows, (rows.prediction + rows.observed) / 2, differences)
    bias = differences.mean()
    limits = bias + np.array([-1, 1]) * LIMITS_OF_AGREEMENT_SD * differences.std()
    axes.axhline(bias, color=style.BLACK, linewidth=0.8, linestyle="-.", label="bias")
    for limit in limits:
        axes.axhline(
            limit, color=style.RED, linewidth=0.9, linestyle="--", label="95% limits of agreement"
        )
    title = f"Bland-Altman: bias {bias:.2g}, limits {limits[0]:.3g} to {limits[1]:.3g}"
    axes.set_title(title, loc="left")
    axes.set(xlabel="Mean of predicted and observed", ylabel="Predicted − observed")
