"""The findings, tables and figure of the regression of `targets`. It is a `Presentation`."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from avdd.core.formatting import format_list, format_percent, format_scaled, get_display_name
from avdd.experiment.evaluation.regression_metrics import LIMITS_OF_AGREEMENT_SD, REFERENCE_NAMES
from avdd.experiment.reporting.display import (
    Table,
    format_experiment,
    iter_rows,
    select_main_rows,
    tabulate_rows,
)
from avdd.experiment.reporting.figures import style
from avdd.experiment.studies.base import Tables, group_by_experiment

TITLE = "Regression: predicting numeric targets"
DESCRIPTION = (
    "Ridge regression on each system's feature sets. Its penalty, its link and its 90% prediction "
    "interval come from the training speakers alone. Errors are in the target's units, pooled "
    "over the test folds, with 95% CIs from resampling speakers. The baselines use no audio. "
    "Leave-site-out estimates the error at a new site."
)
_EVALUATION_CAPTIONS = {"test": "Speaker folds", "leave_site_out": "Leave-site-out"}

_MAX_PLOTTED_REGRESSIONS = 12
_LABEL_COLORS = {"healthy": style.BLUE, "pathological": style.ORANGE, "": style.GREY}
_MAX_VECTOR_POINTS = 2000


def iter_notes(tables: Tables) -> Iterator[str]:
    """Yield what the figure leaves out."""
    regression_count = len(_group_regressions(tables["regression_predictions"]))
    if regression_count > _MAX_PLOTTED_REGRESSIONS:
        yield (
            f"The figure shows the first {_MAX_PLOTTED_REGRESSIONS} of {regression_count} "
            "regressions, in the order of the config"
        )


def _group_regressions(predictions: pd.DataFrame) -> list[pd.DataFrame]:
    test_rows = select_main_rows(predictions[predictions.evaluation == "test"])
    return group_by_experiment(test_rows, "target", "system")


def format_findings(tables: Tables) -> Iterator[str]:
    """Yield a paragraph for each experiment and target."""
    for rows in group_by_experiment(select_main_rows(tables["regression"]), "target"):
        by_key = {(row.system, row.evaluation): row for row in iter_rows(rows)}
        test_rows = [row for row in by_key.values() if row.evaluation == "test"]
        sentences = []
        for row in (row for row in test_rows if row.system not in REFERENCE_NAMES):
            site_row = by_key.get((row.system, "leave_site_out"))
            sentences.append(
                f"The {row.system} system has an RMSE of {_format_metric(row, 'rmse')}"
                + (f", and {_format_metric(site_row, 'rmse')} leave-site-out" if site_row else "")
                + f". Its 90% intervals cover {format_percent(row.coverage)}%."
            )
        references = format_list(
            f"{format_scaled(row.rmse, row.rmse)} for {REFERENCE_NAMES[row.system]}"
            for row in test_rows
            if row.system in REFERENCE_NAMES
        )
        subject = f"{format_experiment(test_rows[0])}, {get_display_name(test_rows[0].target)}"
        yield f"{subject}: {' '.join(sentences)} For comparison, the RMSE is {references}."


def build_display_tables(tables: Tables) -> Iterator[Table]:
    """Yield one table for each evaluation."""
    for evaluation, rows in tables["regression"].groupby("evaluation", sort=False):
        yield tabulate_rows(
            f"{_EVALUATION_CAPTIONS[str(evaluation)]}: errors and agreement, with 95% CIs",
            rows,
            {
                "Target": lambda row: get_display_name(row.target),
                "Predictor": lambda row: REFERENCE_NAMES.get(row.system, f"{row.system} system"),
                "RMSE": lambda row: _format_metric(row, "rmse"),
                "MAE": lambda row: _format_metric(row, "mae"),
                "Pearson r": lambda row: _format_metric(row, "pearson_r", scale=1),
                "CCC": lambda row: _format_metric(row, "ccc", scale=1),
                "Coverage (%)": "coverage",
            },
        )


def _format_metric(row: Any, name: str, scale: float | None = None) -> str:
    values = [getattr(row, name + suffix) for suffix in ("", "_low", "_high")]
    if math.isnan(values[0]):
        return "–"
    value, low, high = (format_scaled(value, scale or row.rmse) for value in values)
    return f"{value} ({low} to {high})"


def plot_results(tables: Tables) -> Figure:
    """Return a scatter plot and a Bland-Altman plot of each system's test predictions."""
    regressions = _group_regressions(tables["regression_predictions"])[:_MAX_PLOTTED_REGRESSIONS]
    figure, panels = style.create_panels(2 * len(regressions), (4.4, 3.3))
    for rows, scatter, agreement in zip(regressions, panels[::2], panels[1::2], strict=True):
        name = get_display_name(rows.target.iloc[0])
        style.set_panel_title(scatter, rows, rows.system.iloc[0])
        _draw_points(scatter, rows, rows.observed, rows.prediction)
        limits = (*scatter.get_xlim(), *scatter.get_ylim())
        scatter.axline((limits[0], limits[0]), slope=1, color=style.BLACK, linewidth=0.8)
        scatter.set(xlim=(min(limits), max(limits)), ylim=(min(limits), max(limits)))
        scatter.set(xlabel=f"Observed {name}", ylabel=f"Predicted {name}")
        _draw_bland_altman(agreement, rows)
    style.add_legend(figure, 5)
    return figure


def _draw_points(axes: Axes, rows: pd.DataFrame, x: pd.Series, y: pd.Series) -> None:
    for label, color in _LABEL_COLORS.items():
        if (mask := rows.label == label).any():
            axes.scatter(
                x[mask],
                y[mask],
                s=12,
                color=color,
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
