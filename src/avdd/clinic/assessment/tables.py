"""measures.csv and changes.csv."""

import math
from collections.abc import Iterable

import pandas as pd

from avdd.clinic.assessment.changes import Change
from avdd.clinic.assessment.definitions import COLUMN_DECIMALS
from avdd.clinic.assessment.records import VisitResult

_VISIT_COLUMNS = ["speaker", "date", "visit"]
_DECIMALS = {"start": 3, "end": 3} | COLUMN_DECIMALS
MEASURE_COLUMNS = ["file", *_VISIT_COLUMNS, "audio_type", *_DECIMALS, "reason", "note"]
CHANGE_COLUMNS = [
    *_VISIT_COLUMNS,
    *("audio_type", "measure", "baseline", "value", "minimal_detectable_change"),
    *("outcome", "baseline_date"),
]


def build_measures_table(results: Iterable[VisitResult]) -> pd.DataFrame:
    """Return one row per file and task, in which a measure that is not valid is NaN."""
    rows = [
        [
            *(file.path, result.visit.speaker, result.visit.date, result.visit.name),
            task.audio_type,
            *(task.segment or (math.nan, math.nan)),
            *(task.values.get(name, math.nan) for name in COLUMN_DECIMALS),
            *("; ".join(task.reasons), "; ".join(task.notes)),
        ]
        for result in results
        for file in result.files
        for task in file.tasks
    ]
    return pd.DataFrame(rows, columns=MEASURE_COLUMNS).round(_DECIMALS)


def build_changes_table(changes: Iterable[Change]) -> pd.DataFrame:
    """Return one row per later visit and measure."""
    rows = [
        [
            *(change.visit.speaker, change.visit.date, change.visit.name),
            *(change.definition.audio_type, change.definition.column),
            *(
                round(number, COLUMN_DECIMALS[change.definition.column])
                for number in (change.baseline, change.value, change.minimal_detectable_change)
            ),
            *(change.outcome, change.baseline_visit.date),
        ]
        for change in changes
    ]
    return pd.DataFrame(rows, columns=CHANGE_COLUMNS)
