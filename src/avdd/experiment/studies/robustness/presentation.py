"""The `robustness` study's findings, tables and figure."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from avdd.core.formatting import format_list, format_percent, format_title
from avdd.experiment.reporting.figures import style
from avdd.experiment.studies import base, display
from avdd.experiment.studies.base import Tables
from avdd.experiment.studies.robustness.conditions import CONDITIONS, UNCHANGED

_DISPLAY_NAMES = {UNCHANGED: UNCHANGED} | {n: c.display_name for n, c in CONDITIONS.items()}
_MIN_REPORTED_UAR_LOSS = 0.05
_MOSTLY_DECLINED_RATE = 0.5


def _select_first_balancing(table: pd.DataFrame) -> pd.DataFrame:
    return table[table.balancing == table.balancing.iloc[0]]


def format_findings(tables: Tables) -> Iterator[str]:
    """Yield a paragraph per experiment and system, for the first balancing."""
    for rows in base.group_by_experiment(_select_first_balancing(tables["robustness"]), "system"):
        original, changed = rows.iloc[0], rows.iloc[1:]
        is_declined = changed.decline_rate > _MOSTLY_DECLINED_RATE
        is_worse = ~is_declined & (changed.uar < original.uar - _MIN_REPORTED_UAR_LOSS)
        sentences = [
            f"{display.format_subject(original)}: on unchanged recordings, the UAR is "
            f"{format_percent(original.uar)}%, with {format_percent(original.decline_rate)}% "
            "declined."
        ]
        for mask, prefix in (
            (is_declined, "Most recordings are declined under"),
            (is_worse, f"Of the rest, over {100 * _MIN_REPORTED_UAR_LOSS:g} points are lost under"),
        ):
            if mask.any():
                names = changed.condition[mask].map(_DISPLAY_NAMES)
                sentences.append(f"{prefix} {format_list(names)}.")
        worst = changed.loc[changed.flip_rate.idxmax()]
        sentences.append(
            f"The highest flip rate is {format_percent(worst.flip_rate)}% "
            f"({_DISPLAY_NAMES[worst.condition]})."
            if worst.flip_rate
            else "No decision flips under any condition."
        )
        yield " ".join(sentences)


def build_display_tables(tables: Tables) -> Iterator[display.DisplayTable]:
    """Yield the conditions and the decline rates, for the first balancing."""
    yield display.create_display_table(
        "Each condition, in percent (95% CI); a decline counts as half an error",
        _select_first_balancing(tables["robustness"]),
        {
            "Method": display.format_method,
            "Condition": lambda row: _DISPLAY_NAMES[row.condition],
            "UAR": "uar",
            "Flip rate": "flip_rate",
            "Decline rate": "decline_rate",
        },
    )
    yield display.create_display_table(
        "Unchanged recordings that are declined, in percent",
        _select_first_balancing(tables["declines"]),
        {
            "System": lambda row: row.system,
            "Group": lambda row: f"{row.factor}: {row.group}",
            "Recording count": lambda row: row.n,
            "Decline rate": "decline_rate",
            "Main reason": lambda row: row.main_reason,
        },
    )


def plot_results(tables: Tables) -> Figure:
    """Return one panel per experiment and system: UAR, flips and declines by condition."""
    groups = base.group_by_experiment(_select_first_balancing(tables["robustness"]), "system")
    return style.plot_groups(
        groups,
        _draw_panel,
        (5.2, 1.0 + 0.2 * len(groups[0])),
        lambda row: format_title(f"{row.system} system", row.balancing),
    )


def _draw_panel(axes: Axes, rows: pd.DataFrame) -> None:
    positions = np.arange(len(rows))
    flips, declines = 100 * rows.flip_rate, 100 * rows.decline_rate
    axes.barh(positions, flips, 0.6, color=style.RED, label="decision flipped")
    axes.barh(positions, declines, 0.6, flips, color="#d0d0d0", label="declined")
    errors, label = style.get_error_bars(rows, "uar"), "UAR (95% CI)"
    axes.errorbar(100 * rows.uar, positions, xerr=errors, fmt="o", c=style.BLUE, label=label)
    style.draw_chance_line(axes, vertical=True)
    axes.set_yticks(positions, rows.condition.map(_DISPLAY_NAMES))
    axes.set(xlabel="Percent", xlim=(0, 101), ylim=(len(rows) - 0.5, -0.5))
    axes.grid(axis="x")
