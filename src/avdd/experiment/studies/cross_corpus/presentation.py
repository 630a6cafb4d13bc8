"""The `cross_corpus` study's findings, tables and figure."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from avdd.core.formatting import format_list, format_percent, get_display_name
from avdd.experiment.reporting import display
from avdd.experiment.reporting.figures import style
from avdd.experiment.studies import base
from avdd.experiment.studies.base import Tables

# Each UAR column, with its legend entry, marker, color and vertical offset.
_MARKS = (
    ("uar_uncalibrated", "uncalibrated (95% CI)", "o", style.RED, -0.15),
    ("uar_calibrated", "calibrated (95% CI)", "D", style.BLUE, 0.15),
)


def _format_sources(row: Any) -> str:
    return format_list(map(get_display_name, row.trained_on.split(" + ")))


def format_findings(tables: Tables) -> Iterator[str]:
    """Yield a paragraph per training set, test corpus and system, for the first balancing."""
    for rows in base.group_by_experiment(tables["cross_corpus"], "trained_on", "system"):
        row = rows.iloc[0]
        uars = [
            f"{display.format_estimate(row, f'uar_{stage}')} {phrase}, with "
            f"{format_percent(row[f'decline_rate_{stage}'], 0)}% declined"
            for stage, phrase in (("uncalibrated", "as trained"), ("calibrated", "once calibrated"))
            if not np.isnan(row[f"uar_{stage}"])
        ]
        yield (
            f"{display.format_subject(row)}: trained on {_format_sources(row)}, the AUC is "
            f"{format_percent(row.auc)} and the UAR {', and '.join(uars)}. The within-corpus UAR "
            f"is {format_percent(row.uar_within)}, and the bandwidth {row.bandwidth_hz:,} Hz."
        )


def build_display_tables(tables: Tables) -> Iterator[display.Table]:
    """Yield one table before calibration and one after."""
    for stage, phrase in (("uncalibrated", "before"), ("calibrated", "after")):
        yield display.tabulate_rows(
            f"Each corpus as the test set, {phrase} site calibration, in percent (95% CI)",
            tables["cross_corpus"],
            {
                "Trained on": _format_sources,
                "Method": display.format_method,
                "UAR": f"uar_{stage}",
                "AUC": f"auc_{stage}",
                "Matched UAR": f"uar_matched_{stage}",
                "Matched AUC": f"auc_matched_{stage}",
                "Decline rate": f"decline_rate_{stage}",
                "Within-corpus UAR": "uar_within",
            },
        )


def plot_results(tables: Tables) -> Figure:
    """Return one panel of UARs per training set and test corpus."""
    groups = base.group_by_experiment(tables["cross_corpus"], "trained_on")
    return style.plot_groups(groups, _draw_panel, (4.8, 1.2 + 0.3 * len(groups[0])))


def _draw_panel(axes: Axes, rows: pd.DataFrame) -> None:
    positions = np.arange(len(rows))
    for column, label, marker, color, offset in _MARKS:
        x, errors = 100 * rows[column], style.get_error_bars(rows, column)
        axes.errorbar(x, positions + offset, xerr=errors, fmt=marker, c=color, label=label)
    axes.plot(100 * rows.uar_within, positions, "s", color=style.GREY, label="within-corpus")
    style.draw_chance_line(axes, vertical=True)
    axes.set_yticks(positions, [display.format_method(row) for row in rows.itertuples()])
    axes.set(xlabel=f"UAR (%) when trained on {_format_sources(rows.iloc[0])}")
    axes.set(xlim=(min(35, axes.get_xlim()[0]), 100), ylim=(len(rows) - 0.5, -0.5))
    axes.grid(axis="x")
