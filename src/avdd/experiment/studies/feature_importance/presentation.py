"""The findings, display tables and figures of the feature importance study."""

import math
from collections.abc import Iterator
from functools import partial

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from avdd.core.constants import KEY_COLUMNS
from avdd.core.formatting import format_list, format_percent
from avdd.experiment.reporting.figures import panels, style
from avdd.experiment.reporting.figures.panels import Panel
from avdd.experiment.studies import base, display
from avdd.experiment.studies.base import Tables
from avdd.experiment.studies.feature_importance.groups import MAX_SUB_VOICE_HZ, SUB_VOICE_BAND

_QUOTED_WEIGHT_COUNT = 5


def format_findings(tables: Tables) -> Iterator[str]:
    """Yield a paragraph per experiment and system."""
    for rows in base.group_by_experiment(tables["feature_importance"], "system"):
        first = rows.iloc[0]
        if not first.uar_low > 0.5:
            sentences = ["its UAR is not significantly above chance, so these shares mean little."]
        else:
            sentences = [_describe_leaders(rows), _describe_ablation(rows)]
        for _, row in rows[rows.feature_group == SUB_VOICE_BAND].iterrows():
            sentences.append(_describe_sub_voice_band(row, tables["feature_weights"]))
        yield f"{display.format_subject(first)}: {' '.join(sentences)}"


def _describe_leaders(rows: pd.DataFrame) -> str:
    leaders = rows.loc[rows.groupby("grouping").importance.idxmax()]
    phrases = [
        f"the most important {'family' if row.grouping == 'family' else 'frequency band'} is "
        f"{row.feature_group} ({format_percent(row.importance, 0)}%)"
        for _, row in leaders.iterrows()
    ]
    return f"{', and '.join(phrases)}."


def _describe_ablation(rows: pd.DataFrame) -> str:
    if rows.uar_change.isna().all():
        return "It has one group, which cannot be removed."
    necessary = rows[rows.uar_change_high < 0]
    if necessary.empty:
        return "No single group's removal lowers UAR significantly."
    effects = (
        f"{row.feature_group} ({100 * row.uar_change:+.1f})" for _, row in necessary.iterrows()
    )
    return f"UAR falls significantly without {format_list(effects)}, in points."


def _describe_sub_voice_band(row: pd.Series, weights: pd.DataFrame) -> str:
    text = (
        f"Energy under {MAX_SUB_VOICE_HZ} Hz lies below the F0 of nearly every voice, so it "
        "reflects the room and the equipment, not the voice. It has an importance of "
        f"{format_percent(row.importance, 0)}%"
    )
    if len(weights):
        own_weights = weights[(weights[KEY_COLUMNS] == row[KEY_COLUMNS]).all(axis="columns")]
        if count := (own_weights.frequency_hz[:_QUOTED_WEIGHT_COUNT] < MAX_SUB_VOICE_HZ).sum():
            text += f" and {count} of the {_QUOTED_WEIGHT_COUNT} largest weights"
    return (
        f"{text}; without it, UAR changes by {display.format_estimate(row, 'uar_change')} points."
    )


def build_display_tables(tables: Tables) -> Iterator[display.DisplayTable]:
    """Yield the tables of groups and of the largest weights."""
    yield display.create_display_table(
        "Importance and ablation of each feature group, in percent (95% CI)",
        tables["feature_importance"],
        {
            "Method": display.format_method,
            "Group": lambda row: row.feature_group,
            "Features": lambda row: f"{row.feature_count:,}",
            "Importance": "importance",
            "UAR without it": "uar_without_group",
            "Change in UAR": "uar_change",
            "Change in AUC": "auc_change",
        },
    )
    yield display.create_display_table(
        "The largest weights on z-scores, averaged over the folds; positive is pathological",
        tables["feature_weights"],
        {
            "Method": display.format_method,
            "Feature": lambda row: row.feature,
            "Family": lambda row: row.family,
            "Frequency (Hz)": lambda row: (
                "–" if math.isnan(row.frequency_hz) else f"{row.frequency_hz:,.0f}"
            ),
            "Weight": lambda row: f"{row.weight:+.4f}",
        },
    )


def iter_panels(tables: Tables) -> Iterator[Panel]:
    """Yield the importance and the ablation of each experiment and system."""
    for rows in base.group_by_experiment(tables["feature_importance"], "system"):
        families = rows[rows.grouping == "family"].sort_values("importance", ascending=False)
        rows = pd.concat([families, rows[rows.grouping == "frequency"]])
        height, system = 0.9 + 0.15 * len(rows), rows.system.iloc[0]
        for name, draw in (("importance", _draw_importance), ("ablation", _draw_ablation)):
            yield Panel(f"{name}_{system}", rows, partial(draw, rows=rows), height, system)


def plot_results(tables: Tables) -> Figure:
    """Return the panels of `iter_panels` in one figure."""
    all_panels = list(iter_panels(tables))
    return panels.combine_panels(all_panels, (4.6, 1.25 * max(each.height for each in all_panels)))


def _iter_groupings(rows: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, str, str]]:
    """Yield each grouping's rows, indexed by their position, with a colour and a label."""
    for grouping, colour, label in (
        ("family", style.BLUE, "feature family"),
        ("frequency", style.ORANGE, "frequency band"),
    ):
        if len(selected := rows.reset_index(drop=True)[(rows.grouping == grouping).to_numpy()]):
            yield selected, colour, label


def _draw_importance(axes: Axes, rows: pd.DataFrame) -> None:
    for selected, colour, label in _iter_groupings(rows):
        axes.barh(selected.index, 100 * selected.importance, color=colour, label=label)
    _label_groups(axes, rows, "Importance (%)")


def _draw_ablation(axes: Axes, rows: pd.DataFrame) -> None:
    for selected, colour, label in _iter_groupings(rows):
        x, errors = 100 * selected.uar_change, style.get_error_bars(selected, "uar_change")
        axes.errorbar(x, selected.index, xerr=errors, fmt="o", c=colour, ms=3.5, lw=1, label=label)
    _label_groups(axes, rows, "UAR change without it\n(points, 95% CI)")


def _label_groups(axes: Axes, rows: pd.DataFrame, x_label: str) -> None:
    axes.axvline(0, color=style.BLACK, linewidth=0.8)
    axes.set_yticks(
        range(len(rows)), [style.shorten_label(name, 28) for name in rows.feature_group]
    )
    axes.set(xlabel=x_label, ylim=(len(rows) - 0.4, -0.6))
    axes.grid(axis="x")
