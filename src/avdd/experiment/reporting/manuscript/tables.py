"""The manuscript's tables of results, comparisons and demographics."""

import math
from collections.abc import Sequence
from typing import Any

import pandas as pd

from avdd.core.constants import EXPERIMENT_COLUMNS, LABELS, SYNTHETIC_CAVEAT
from avdd.core.formatting import format_percent, format_title, get_display_name
from avdd.core.io import read_csv, write_text
from avdd.experiment.reporting.display import Caveats, Cells, Table, tabulate_cells
from avdd.experiment.reporting.latex import format_latex

_RESULT_HEADINGS = {
    "uar": "UAR",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "auc": "AUC",
    "uar_matched": "Matched UAR",
}
_METRIC_HEADINGS = {"uar": "UAR", "auc_matched": "Matched AUC"}
_COMPARISON_KINDS = ("system", "balancing", "gender")
_GROUP_NAMES = ("Controls", "Patients", "Unlabelled")
_SMALLEST_P_VALUE = 0.001


def build_result_table(audit: pd.DataFrame, summary: pd.DataFrame) -> Table:
    """Return each system under each balancing, from audit.csv and the notes of summary.csv."""
    cells: Cells = {}
    caveats: Caveats = {}
    headings = {name: text for name, text in _RESULT_HEADINGS.items() if audit[name].notna().any()}
    rows: Any = audit.itertuples()
    notes = summary[summary.evaluation == "test"].groupby(EXPERIMENT_COLUMNS).note.first()
    for row in rows:
        key = (_format_experiment(row), format_title(row.system, row.balancing))
        cells[key] = {("", text): _format_estimate(row, name) for name, text in headings.items()}
        caveats[key] = {row.caveat, notes[row.dataset, row.audio_type, row.gender]} - {""}
    caption = "Cross-validated test results of each system and balancing, in percent [95% CI]."
    if "uar_matched" in headings:
        caption += " Matched UAR weights both classes to the same distribution of age and sex."
    return tabulate_cells(caption, ["Recordings", "Method"], cells, caveats)


def build_comparison_table(comparisons: pd.DataFrame) -> Table:
    """Return the paired differences of comparisons.csv."""
    cells: Cells = {}
    caveats: Caveats = {}
    rows: Any = comparisons.itertuples()
    for row in sorted(rows, key=lambda row: _COMPARISON_KINDS.index(row.comparison)):
        against = "joint model" if row.comparison == "gender" else get_display_name(row.against)
        key = (_format_experiment(row), f"{format_title(row.system, row.balancing)} vs {against}")
        metric = _METRIC_HEADINGS[row.metric]
        cells.setdefault(key, {})[metric, "Difference"] = _format_estimate(row, "difference")
        cells[key][metric, "p"] = _format_p_value(row.p_adjusted)
        caveats[key] = {row.caveat} - {""}
    caption = (
        "Paired differences in percentage points [95% CI], with Holm-adjusted p-values. The "
        "intervals are not adjusted."
    )
    return tabulate_cells(caption, ["Recordings", "Comparison"], cells, caveats)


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
    return format_title(row.dataset, row.audio_type, row.gender)


def _format_estimate(row: Any, column: str) -> str:
    value, low, high = (
        format_percent(getattr(row, column + suffix)) for suffix in ("", "_low", "_high")
    )
    return value if math.isnan(getattr(row, column)) else f"{value} [{low}, {high}]"


def _format_p_value(p_value: float) -> str:
    if math.isnan(p_value):
        return "–"
    return f"<{_SMALLEST_P_VALUE}" if p_value < _SMALLEST_P_VALUE else f"{p_value:.3f}"


def write_audit_tables(
    audit_path: str, comparisons_path: str, summary_path: str, output_paths: Sequence[str]
) -> None:
    """Write results.tex and comparisons.tex to `output_paths`, from the CSV files."""
    results = build_result_table(read_csv(audit_path), read_csv(summary_path))
    comparisons = build_comparison_table(read_csv(comparisons_path))
    write_text(format_latex(results, "results"), output_paths[0])
    write_text(format_latex(comparisons, "comparisons"), output_paths[1])
