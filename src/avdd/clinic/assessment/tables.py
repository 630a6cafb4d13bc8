"""measures.csv, changes.csv, and their summary in the terminal."""

import math
import os
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from datetime import date
from pathlib import Path

import pandas as pd
from tabulate import tabulate

from avdd.audio.segmentation import Segment
from avdd.clinic.assessment.changes import compare_visits
from avdd.clinic.assessment.definitions import COLUMN_DECIMALS, RATINGS
from avdd.clinic.assessment.history import UNKNOWN_DIGEST, VisitRecord
from avdd.clinic.assessment.references import find_flags
from avdd.clinic.assessment.results import (
    Cause,
    FileResult,
    RecordingRequest,
    Remark,
    TaskResult,
    Visit,
    VisitResult,
)
from avdd.core.io import unescape_formula

_VISIT_COLUMNS = ["speaker", "date", "visit"]
_DECIMALS = {"start": 3, "end": 3} | COLUMN_DECIMALS
MEASURE_COLUMNS = [
    *("file", *_VISIT_COLUMNS, "audio_type", *_DECIMALS),
    *("outside_reference", "reason", "note"),
]
_FIRST_CHANGE_COLUMNS = [
    *(*_VISIT_COLUMNS, "audio_type", "measure", "baseline", "value"),
    *("minimal_detectable_change", "outcome", "baseline_date"),
]
CHANGE_COLUMNS = [
    *_FIRST_CHANGE_COLUMNS,
    *("previous", "previous_date", "outcome_since_previous", "reason"),
]
_FIRST_MEASURE_COLUMNS = [
    *("file", *_VISIT_COLUMNS, "audio_type", "start", "end", "f0_mean_hz", "f0_sd_hz"),
    *("jitter_local_percent", "shimmer_local_percent", "shimmer_local_db", "hnr_db", "cpps_db"),
    *("unvoiced_percent", "voice_break_count", "voice_break_percent", "avqi", "abi"),
    *(f"{name}{suffix}" for name in RATINGS for suffix in ("", "_low", "_high")),
    *("snr_db", "clipped_percent", "sample_rate_hz", "bandwidth_hz", "reason", "note"),
]
# The header of each table in every release.
MEASURE_HEADERS = (_FIRST_MEASURE_COLUMNS, MEASURE_COLUMNS)
CHANGE_HEADERS = (_FIRST_CHANGE_COLUMNS, CHANGE_COLUMNS)

_MAX_SUMMARY_ROWS = 20
# Each heading's task, column and decimals.
_SUMMARY_COLUMNS = {
    "severity": ("phrase", "severity", 0),
    "AVQI": ("phrase", "avqi", 2),
    "CPPS /a/ (dB)": ("vowel_a", "cpps_db", 2),
}


def build_measures_table(visits: Iterable[tuple[str, Visit]]) -> pd.DataFrame:
    """Return a row per task of each (speaker, visit). A measure that is not valid is NaN."""
    rows = []
    for speaker, visit in visits:
        flags = find_flags(visit)
        for file in visit.result.files:
            rows += [
                [
                    *(file.name, speaker, visit.date, visit.name, task.audio_type),
                    *(task.segment or (math.nan, math.nan)),
                    *(task.values.get(name, math.nan) for name in COLUMN_DECIMALS),
                    ";".join(flag.definition.column for flag in flags if flag.applies_to(task)),
                    *("; ".join(r.message for r in group) for group in (task.reasons, task.notes)),
                ]
                for task in file.tasks
            ]
    return pd.DataFrame(rows, columns=MEASURE_COLUMNS).round(_DECIMALS)


def build_changes_table(histories: Iterable[tuple[str, Sequence[Visit]]]) -> pd.DataFrame:
    """Return a row per later visit and measure of each (speaker, visits oldest first)."""
    rows = []
    for speaker, visits in histories:
        for change in compare_visits(visits):
            visit, baseline, previous = (
                visits[change.visit_index],
                change.since_baseline,
                change.since_previous,
            )
            baseline_value, value, detectable_change, previous_value = (
                math.nan
                if number is None
                else round(number, COLUMN_DECIMALS[change.definition.column])
                for number in (
                    baseline.earlier_value,
                    change.value,
                    baseline.minimal_detectable_change,
                    previous.earlier_value,
                )
            )
            rows.append(
                [
                    *(speaker, visit.date, visit.name, *change.definition.key),
                    *(baseline_value, value, detectable_change, baseline.outcome),
                    *(visits[baseline.earlier_index].date, previous_value),
                    *(visits[previous.earlier_index].date, previous.outcome),
                    "; ".join(dict.fromkeys(filter(None, (baseline.reason, previous.reason)))),
                ]
            )
    return pd.DataFrame(rows, columns=CHANGE_COLUMNS)


def import_measures_table(path: Path) -> list[VisitRecord]:
    """Return the visits of a measures.csv that has no history, as results of the first method."""
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    stored_date = date.fromtimestamp(path.stat().st_mtime).isoformat()
    records, listed_names = [], defaultdict(list)
    for _, rows in table.groupby(_VISIT_COLUMNS, sort=False):
        speaker, visit_date, name = map(unescape_formula, rows[_VISIT_COLUMNS].iloc[0])
        result = VisitResult(method_version=1, is_rated=any(rows.severity))
        requests, digests = [], {}
        for _, file_rows in rows.groupby("file", sort=False):
            tasks = [_import_task(row) for row in file_rows.to_dict("records")]
            result.files.append(FileResult(unescape_formula(file_rows.file.iloc[0]), tasks))
            file_name = result.files[-1].name
            source = os.path.abspath(file_name)  # noqa: PTH100 (keeps symlinks)
            # The table does not say which segments the user corrected, so all of them stay.
            requests += [
                RecordingRequest(source, task.audio_type, *task.segment or (None, None), file_name)
                for task in tasks
            ]
            if any(task.values for task in tasks):
                digests[source] = UNKNOWN_DIGEST
        visit, earlier_names = Visit(result, visit_date, name), tuple(listed_names[speaker])
        listed_names[speaker].append(name)
        records.append(
            VisitRecord(speaker, visit, tuple(requests), "", earlier_names, digests, stored_date)
        )
    return records


def _import_task(row: Mapping[Hashable, str]) -> TaskResult:
    reasons, notes = (
        [Remark(Cause.OTHER, text)] if (text := row[column]) else []
        for column in ("reason", "note")
    )
    segment = Segment(float(row["start"]), float(row["end"])) if row["start"] else None
    values = {name: float(row[name]) for name in COLUMN_DECIMALS if row.get(name)}
    return TaskResult(row["audio_type"], segment, values, reasons, notes)


def format_summary(measures: pd.DataFrame) -> str:
    """Return the main values of `measures`, and its reasons."""
    visits = measures.groupby(_VISIT_COLUMNS, sort=False)
    sections = []
    if len(visits) <= _MAX_SUMMARY_ROWS:
        rows = [_format_visit(visit_rows) for _, visit_rows in visits]
        headers = ["speaker", "visit", *_SUMMARY_COLUMNS, "outside reference"]
        sections.append(tabulate(rows, headers, disable_numparse=True))
    incomplete = measures[measures.reason != ""].drop_duplicates(["file", "reason"])
    lines = [
        f"{files.iloc[0]}{f' and {len(files) - 1:,} more' * (len(files) > 1)}: {reason}"
        for reason, files in incomplete.groupby("reason", sort=False)["file"]
    ]
    if (hidden_count := len(lines) - _MAX_SUMMARY_ROWS) > 0:
        lines[_MAX_SUMMARY_ROWS:] = [f"... and {hidden_count:,} more, under `reason`"]
    return "\n\n".join(filter(None, [*sections, "\n".join(lines)]))


def _format_visit(rows: pd.DataFrame) -> list[str]:
    speaker, visit_date, name = rows[_VISIT_COLUMNS].iloc[0]
    texts = [speaker, " ".join(dict.fromkeys(filter(None, (visit_date, name))))]
    for audio_type, column, decimals in _SUMMARY_COLUMNS.values():
        value = rows[rows.audio_type == audio_type][column].mean()
        texts.append("–" if pd.isna(value) else f"{value:.{decimals}f}")
    flags = {
        (row.audio_type, flag)
        for row in rows.itertuples()
        for flag in str(row.outside_reference).split(";")
        if flag
    }
    return [*texts, str(len(flags) or "")]
