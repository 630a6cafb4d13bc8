"""The manuscript's tables of results, comparisons, confounds, subgroups and demographics."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from avdd.core.constants import EXPERIMENT_COLUMNS, LABELS, PATHOLOGICAL
from avdd.core.formatting import format_percent, format_title, get_display_name
from avdd.core.io import read_csv, unescape_formula, write_text
from avdd.experiment.config.keys import SYNTHETIC_CAVEAT
from avdd.experiment.evaluation.confounds import DEMOGRAPHICS, select_rivals
from avdd.experiment.reporting.display import (
    METRIC_NAMES,
    Caveats,
    Cells,
    Column,
    Table,
    format_method,
    format_reference,
    format_test_dataset,
    iter_rows,
    select_main_rows,
    tabulate_cells,
)
from avdd.experiment.reporting.latex import format_latex

# Result tables by file stem. One without rows has only the key columns.
type Results = Mapping[str, pd.DataFrame]

_RESULT_METRICS = ("uar", "sensitivity", "specificity", "auc", "uar_matched")
_COMPARISON_KINDS = ("system", "demographics", "balancing", "gender")
_MATCHING_NOTE = " Matched UAR weights both classes to the same distribution of age and sex."
_GROUP_NAMES = ("Controls", "Patients", "Unlabelled")
_SMALLEST_P_VALUE = 0.001


def build_result_table(results: Results) -> Table:
    """Return each method of audit.csv, followed by age, sex and each confound that rivals it."""
    cells: Cells = {}
    caveats: Caveats = {}
    audit, summary, confounds = results["audit"], results["summary"], results["confounds"]
    metrics = [name for name in _RESULT_METRICS if audit[name].notna().any()]
    notes = summary[summary.evaluation == "test"].groupby(EXPERIMENT_COLUMNS).note.first().to_dict()
    for experiment, methods in audit.groupby(EXPERIMENT_COLUMNS, sort=False):
        rows = [(format_method(row), row, metrics) for row in methods.itertuples()]
        if len(checked := confounds[(confounds[EXPERIMENT_COLUMNS] == [*experiment]).all(axis=1)]):
            is_demographic = checked.predictor.isin(["age", "sex", DEMOGRAPHICS])
            shown = pd.concat([checked[is_demographic], select_rivals(checked[~is_demographic])])
            rows += [(_format_predictor(row), row, ["uar", "auc"]) for row in shown.itertuples()]
        for label, row, names in rows:
            key = (_format_experiment(row), label)
            cells[key] = _format_metrics(row, names)
            caveats[key] = {str(row.caveat), notes[experiment]} - {""}
    caption = (
        "Cross-validated test results of each system and balancing, in percent [95% CI]. Age and "
        "sex, where known, and any other confound that rivals the first method, are each given "
        "alone to a classifier on the same folds."
    )
    caption += _MATCHING_NOTE * ("uar_matched" in metrics)
    return tabulate_cells(caption, ["Recordings", "Method"], cells, caveats)


def build_external_table(results: Results) -> Table:
    """Return each method of external.csv, followed by age and sex alone."""
    cells: Cells = {}
    caveats: Caveats = {}
    external, demographics = results["external"], f"uar_{DEMOGRAPHICS}"
    metrics = [name for name in _RESULT_METRICS if len(external) and external[name].notna().any()]
    tests = external.groupby([*EXPERIMENT_COLUMNS, "test_dataset"], sort=False) if metrics else []
    for _, methods in tests:
        first = methods.iloc[0]
        rows = {
            format_method(row): _format_metrics(row, metrics)
            | {("", "Declined"): format_percent(row.decline_rate)}
            for row in iter_rows(methods)
        }
        if not math.isnan(first[demographics]):
            rows["age and sex alone"] = {("", "UAR"): _format_estimate(first, demographics)}
        for label, row_cells in rows.items():
            cells[key := (_format_experiment(first), label)] = row_cells
            caveats[key] = {first.caveat} - {""}
    caption = (
        "External validation, in percent [95% CI]. Each model was fitted on all of its training "
        "corpus, and scored every test recording once, including those that its input validation "
        "would decline."
    )
    caption += _MATCHING_NOTE * ("uar_matched" in metrics)
    return tabulate_cells(caption, ["Recordings", "Method"], cells, caveats)


def build_confound_table(results: Results) -> Table:
    """Return every row of confounds.csv for the model of both sexes."""
    return _tabulate(
        "Each confound alone, given to class-weighted gradient boosting on the model's folds, in "
        "percent [95% CI].",
        select_main_rows(results["confounds"]),
        lambda row: (_format_experiment(row), _format_predictor(row)),
        lambda row: _format_metrics(row, ["uar", "auc"]),
    )


def build_subgroup_table(results: Results) -> Table:
    """Return subgroups.csv for the model of both sexes: each system under its first balancing."""
    rows = select_main_rows(results["subgroups"])
    rows = rows[rows.balancing == rows.groupby("system").balancing.transform("first")]

    def format_cells(row: Any) -> dict[Column, str]:
        group, metric = (
            ("Patients", "Sensitivity")
            if row.label == PATHOLOGICAL
            else ("Controls", "Specificity")
        )
        return {
            (group, "Speakers"): f"{row.speakers:,}",
            (group, metric): _format_estimate(row, "recall"),
        }

    return _tabulate(
        "Specificity and sensitivity by sex, age and diagnosis, in percent [95% CI].",
        rows,
        lambda row: (
            f"{_format_experiment(row)}: {format_method(row)}",
            f"{row.factor.capitalize()}: {unescape_formula(str(row.group))}",
        ),
        format_cells,
    )


def build_comparison_table(comparisons: pd.DataFrame, subject: str = "") -> Table:
    """Return the paired differences of `comparisons`, which its caption says are `subject`."""

    def format_cells(row: Any) -> dict[Column, str]:
        metric = METRIC_NAMES[row.metric]
        return {
            (metric, "Difference"): _format_estimate(row, "difference"),
            (metric, "p"): _format_p_value(row.p_adjusted),
        }

    if len(comparisons):
        comparisons = comparisons.sort_values(
            "comparison", key=lambda kinds: kinds.map(_COMPARISON_KINDS.index), kind="stable"
        )
    return _tabulate(
        f"Paired differences{subject} in percentage points [95% CI], with Holm-adjusted p-values. "
        "The intervals are not adjusted.",
        comparisons,
        lambda row: (_format_experiment(row), f"{format_method(row)} vs {format_reference(row)}"),
        format_cells,
    )


def _tabulate(
    caption: str,
    rows: pd.DataFrame,
    format_headings: Callable[[Any], tuple[str, str]],
    format_cells: Callable[[Any], dict[Column, str]],
) -> Table:
    """Return the table of `rows`; those with equal headings share a line."""
    cells: Cells = {}
    caveats: Caveats = {}
    for row in rows.itertuples():
        cells.setdefault(key := format_headings(row), {}).update(format_cells(row))
        caveats[key] = {str(row.caveat)} - {""}
    return tabulate_cells(caption, ["Recordings", "Result"], cells, caveats)


def build_demographics_table(cohorts: pd.DataFrame) -> Table:
    """Return the speakers and ages of the usable rows of `cohorts`, by class and sex."""
    cells: Cells = {}
    caveats: Caveats = {}
    usable = cohorts[cohorts.reason == ""]
    for _, task_rows in usable.groupby(["dataset", "audio_type"], sort=False):
        section = format_title(task_rows.dataset.iloc[0], task_rows.audio_type.iloc[0])
        for label, group in zip((*LABELS, ""), _GROUP_NAMES, strict=True):
            class_rows = task_rows[task_rows.label == label]
            for sex in ("", "female", "male"):
                if len(rows := class_rows[class_rows.gender == sex] if sex else class_rows):
                    key = (section, f"{group}, {sex or 'all'}")
                    cells[key] = _describe_speakers(rows)
                    caveats[key] = {SYNTHETIC_CAVEAT} if (rows.kind == "demo").any() else set()
    caption = "Speakers and audio files after exclusions. Age is in years, at the recorded visit."
    return tabulate_cells(caption, ["Recordings", "Group"], cells, caveats)


def _describe_speakers(rows: pd.DataFrame) -> dict[tuple[str, str], str]:
    ages = rows.drop_duplicates(["speaker", "visit"]).age.dropna()
    spread = f" ({ages.std():.1f})" if len(ages) > 1 else ""
    return {
        ("", "Speakers"): f"{rows.speaker.nunique():,}",
        ("", "Files"): f"{len(rows):,}",
        ("Age", "Mean (SD)"): f"{ages.mean():.1f}{spread}" if len(ages) else "–",
        ("Age", "Range"): f"{int(ages.min())}–{int(ages.max())}" if len(ages) else "–",
    }


def _format_experiment(row: Any) -> str:
    return format_title(row.dataset, row.audio_type, row.gender) + format_test_dataset(row)


def _format_predictor(row: Any) -> str:
    return f"{get_display_name(row.predictor)} alone"


def _format_metrics(row: Any, metrics: Sequence[str]) -> dict[Column, str]:
    return {("", METRIC_NAMES[name]): _format_estimate(row, name) for name in metrics}


def _format_estimate(row: Any, column: str) -> str:
    value, low, high = (
        format_percent(getattr(row, column + suffix)) for suffix in ("", "_low", "_high")
    )
    return value if math.isnan(getattr(row, column)) else f"{value} [{low}, {high}]"


def _format_p_value(p_value: float) -> str:
    if math.isnan(p_value):
        return "–"
    return f"<{_SMALLEST_P_VALUE}" if p_value < _SMALLEST_P_VALUE else f"{p_value:.3f}"


_BUILDERS: dict[str, Callable[[Results], Table]] = {
    "results": build_result_table,
    "comparisons": lambda results: build_comparison_table(results["comparisons"]),
    "external": build_external_table,
    "external_comparisons": lambda results: build_comparison_table(
        results["external_comparisons"], " on the external test corpora,"
    ),
    "confounds": build_confound_table,
    "subgroups": build_subgroup_table,
}


def write_latex_tables(table_paths: Iterable[str], output_paths: Iterable[str]) -> None:
    """Write each of `output_paths`, whose stem names its table, from the CSVs `table_paths`."""
    results = {Path(path).stem: read_csv(path) for path in table_paths}
    for path in map(Path, output_paths):
        write_text(format_latex(_BUILDERS[path.stem](results), path.stem), path)
