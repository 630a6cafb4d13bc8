"""The audit's findings, display tables and figure."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from avdd.core.constants import EXPERIMENT_COLUMNS
from avdd.core.formatting import format_list, format_percent, get_display_name
from avdd.experiment.evaluation.confounds import DEMOGRAPHICS, select_rivals
from avdd.experiment.reporting import display
from avdd.experiment.reporting.figures import style
from avdd.experiment.reporting.figures.panels import Panel, group_first_balancings
from avdd.experiment.studies import base
from avdd.experiment.studies.base import Tables


def _select_matching_rows(table: pd.DataFrame, row: Any, columns: list[str]) -> pd.DataFrame:
    if table.empty:
        return table
    return table[(table[columns] == [getattr(row, column) for column in columns]).all(axis=1)]


def format_findings(tables: Tables) -> Iterator[str]:
    """Yield a paragraph per experiment. It quotes the first method; the best would be biased."""
    for rows in base.group_by_experiment(display.select_main_rows(tables["audit"])):
        first = rows.iloc[0]
        sentences = [_describe_uar(first), _describe_matched_uar(first)]
        confounds = _select_confounds(tables, rows)
        sentences += [*_describe_demographics(confounds), *_describe_rivals(confounds)]
        comparisons = _select_matching_rows(tables["comparisons"], first, EXPERIMENT_COLUMNS[:2])
        if len(comparisons):
            comparisons = comparisons[comparisons.metric == "uar"]
            for kind, columns, describe in (
                ("demographics", ["gender", "system", "balancing"], _describe_audio_gain),
                ("balancing", ["gender", "system"], _describe_balancing),
                ("system", ["gender"], _describe_systems),
                ("gender", ["dataset"], _describe_genders),
            ):
                of_kind = comparisons[comparisons.comparison == kind]
                if len(selected := _select_matching_rows(of_kind, first, columns)):
                    sentences += describe(selected)
        yield " ".join(sentences)


def _describe_uar(row: Any) -> str:
    chance = "where chance is 50%" if row.uar_low > 0.5 else "not significantly above chance"
    return (
        f"{display.format_experiment(row)}: the {row.system} system with "
        f"{get_display_name(row.balancing)} has a UAR of {format_percent(row.uar)}% "
        f"(95% CI {format_percent(row.uar_low)} to {format_percent(row.uar_high)}), {chance}."
    )


def _describe_matched_uar(row: Any) -> str:
    if row.note:
        return f"{row.note.capitalize()}."
    return f"Its age- and sex-matched UAR is {format_percent(row.uar_matched)}%."


def _format_predictors(rows: pd.DataFrame) -> str:
    return format_list(
        f"{get_display_name(row.predictor)} alone ({format_percent(row.uar)}%)"
        for row in display.iter_rows(rows)
    )


def _describe_demographics(confounds: pd.DataFrame) -> list[str]:
    if confounds.empty or (rows := confounds[confounds.predictor.isin(["age", "sex"])]).empty:
        return ["Age and sex are unknown or constant, so they were not checked."]
    uars = format_list(
        f"{format_percent(row.uar)}% from {row.predictor} alone" for row in display.iter_rows(rows)
    )
    return [f"Without audio, the UAR is {uars}."]


def _describe_rivals(confounds: pd.DataFrame) -> Iterator[str]:
    if confounds.empty or (rows := confounds[confounds.predictor != DEMOGRAPHICS]).empty:
        return
    rivals = select_rivals(rows)
    for relation, selected in (
        ("is significantly worse than", rivals[rivals.lead_over_model_low > 0]),
        (
            "scores no higher than",
            rivals[(rivals.lead_over_model >= 0) & (rivals.lead_over_model_low <= 0)],
        ),
        ("is not clearly better than", rivals[rivals.lead_over_model < 0]),
    ):
        if len(selected):
            yield f"The model {relation} {_format_predictors(selected)}."
    if rivals.empty:
        strongest = _format_predictors(rows.nlargest(1, "uar"))
        yield f"No confound rivals the model; the strongest is {strongest}."


def _describe_audio_gain(rows: pd.DataFrame) -> list[str]:
    row = rows.iloc[0]
    difference = display.describe_difference(row)
    return [f"Audio differs from {display.format_reference(row)} {difference}."]


def _format_difference(row: Any) -> str:
    return f"{100 * row.difference:+.1f}"


def _describe_balancing(rows: pd.DataFrame) -> list[str]:
    baseline = get_display_name(rows.against.iloc[0])
    significant = rows[rows.significant]
    if significant.empty:
        best = _format_difference(rows.nlargest(1, "difference").iloc[0])
        return [f"Balancing has no significant effect (at best {best} points, against {baseline})."]
    verb = "raises" if (significant.difference > 0).all() else "changes"
    effects = format_list(
        f"{get_display_name(row.balancing)} ({_format_difference(row)})"
        for row in display.iter_rows(significant)
    )
    return [f"Balancing {verb} UAR significantly: {effects}, in points against {baseline}."]


def _describe_systems(rows: pd.DataFrame) -> list[str]:
    return [
        f"The {row.system} system differs from {row.against} {display.describe_difference(row)}."
        for row in display.iter_rows(rows.drop_duplicates("system"))
    ]


def _describe_genders(rows: pd.DataFrame) -> list[str]:
    if len(better := rows[rows.significant & (rows.difference > 0)]):
        genders = format_list(better.gender.unique())
        return [f"A sex-specific model is significantly better for {genders} speakers."]
    max_gain = max(100 * rows.difference_high.max(), 0)
    return [
        "No sex-specific model is significantly better than the joint one, "
        f"though gains of up to {max_gain:.0f} points cannot be ruled out."
    ]


def build_display_tables(tables: Tables) -> Iterator[display.Table]:
    """Yield the tables of results, confounds, comparisons and subgroups."""
    yield display.tabulate_rows(
        "Every result, unmatched and age- and sex-matched, in percent (95% CI)",
        tables["audit"],
        {
            "Method": display.format_method,
            "UAR": "uar",
            "Sensitivity": "sensitivity",
            "Specificity": "specificity",
            "AUC": "auc",
            "Matched UAR": "uar_matched",
            "Matched AUC": "auc_matched",
            "Effective speakers": lambda row: (
                row.note or f"{row.effective_speakers:.0f} of {row.speakers}"
            ),
        },
    )
    yield display.tabulate_rows(
        "Each confound alone, in percent (95% CI)",
        display.select_main_rows(tables["confounds"]),
        {"Predictor": lambda row: get_display_name(row.predictor), "UAR": "uar", "AUC": "auc"},
    )
    yield display.tabulate_comparisons(tables["comparisons"])
    for rows in group_first_balancings(display.select_main_rows(tables["subgroups"])):
        yield display.tabulate_rows(
            f"Recall by sex, age and diagnosis ({display.format_method(rows.iloc[0])}), "
            "in percent (95% CI)",
            rows,
            {
                "Group": lambda row: f"{row.factor}: {row.group}",
                "Class": lambda row: row.label,
                "Speakers": lambda row: row.speakers,
                "Recall": "recall",
            },
        )


def _select_confounds(tables: Tables, audit_rows: pd.DataFrame) -> pd.DataFrame:
    return _select_matching_rows(tables["confounds"], audit_rows.iloc[0], EXPERIMENT_COLUMNS)


def plot_results(tables: Tables) -> Figure:
    """Return one panel per experiment, with the UAR of each method and of each confound."""
    groups = base.group_by_experiment(display.select_main_rows(tables["audit"]))
    line_count = max(len(rows) + len(_select_confounds(tables, rows)) for rows in groups)

    def draw_panel(axes: Axes, rows: pd.DataFrame) -> None:
        _draw_uars(axes, rows, _select_confounds(tables, rows))

    return style.plot_groups(groups, draw_panel, (4.8, 1 + 0.22 * line_count))


def iter_panels(tables: Tables) -> Iterator[Panel]:
    """Yield two panels per experiment: every method, and the first beside the confounds."""
    for rows in base.group_by_experiment(display.select_main_rows(tables["audit"])):
        confounds = _select_confounds(tables, rows)
        draw = partial(_draw_uars, rows=rows, confounds=confounds[:0])
        yield Panel("uar", rows, draw, 1.1 + 0.2 * len(rows))
        if len(confounds):
            draw = partial(_draw_uars, rows=rows[:1], confounds=confounds)
            yield Panel("confounds", rows, draw, 1.4 + 0.15 * len(confounds))


def _draw_uars(axes: Axes, rows: pd.DataFrame, confounds: pd.DataFrame) -> None:
    labels = [display.format_method(row) for row in rows.itertuples()]
    positions = np.arange(len(rows) + len(confounds), dtype=float)
    model_y, confound_y = np.split(positions, [len(rows)])
    series = [(rows, "uar", model_y - 0.15, "o", style.BLUE, "model")]
    if rows.uar_matched.notna().any():
        series.append(
            (rows, "uar_matched", model_y + 0.15, "s", style.GREEN, "age- and sex-matched")
        )
    if len(confounds):
        labels += [f"{get_display_name(name)} alone" for name in confounds.predictor]
        series.append((confounds, "uar", confound_y, "D", style.RED, "confound alone"))
    for table, column, y, marker, color, label in series:
        x, errors = 100 * table[column], style.get_error_bars(table, column)
        axes.errorbar(x, y, xerr=errors, fmt=marker, c=color, ms=3.5, lw=1, label=label)
    style.draw_chance_line(axes, vertical=True)
    axes.set_yticks(positions, [*map(style.shorten_label, labels)])
    axes.set(xlabel="UAR (%) with 95% CI", ylim=(len(labels) - 0.4, -0.6))
    axes.set_xlim(min(40, axes.get_xlim()[0]), 101)
    axes.grid(axis="x")
