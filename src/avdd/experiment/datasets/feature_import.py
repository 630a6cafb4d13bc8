"""A feature set from a user's table, without the columns that would leak the label."""

import re
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from avdd.core.constants import PATHOLOGICAL
from avdd.core.errors import AvddError
from avdd.experiment.corpora.manifest import METADATA_COLUMNS
from avdd.experiment.datasets.feature_store import FeatureTable
from avdd.features.spec import ExtractorOptions, FeatureSetSpec
from avdd.tables.recordings import HEADINGS
from avdd.tables.spreadsheet import normalize_text
from avdd.tables.values import (
    align_rows,
    convert_column,
    format_recordings,
    parse_numbers,
    read_value_table,
    select_dataset_rows,
)

_METADATA_HEADINGS = (
    *(heading for field in METADATA_COLUMNS for heading in HEADINGS[field]),
    *("class", "target", "is pathological", "fold", "split"),
)
# What pandas, R and Spark call the row index.
_INDEX_HEADING = re.compile(r"unnamed \d+( \d+)*|index|level 0|index level \d+|row( id| names?)?")
# In fewer rows, a real feature could look like a row index or like a label by chance.
_MIN_SEQUENCE_ROWS = 5
_MIN_COMPARED_ROWS = 12
_MIN_COPY_CORRELATION = 0.9999


@dataclass(frozen=True)
class DatasetOrigins:
    """How the rows of a user's table relate to the recordings of one dataset.

    Attributes:
        dataset: Its name.
        corpora: Each corpus that it is drawn from, with the prefix that its IDs get in it, so that
            one table serves a corpus, its selections and its pools.
        ambiguous_recordings: Those whose ID, without the prefix, names other audio too in the run.
        target_columns: The numeric columns of its recordings table, besides the age.
    """

    dataset: str
    corpora: Sequence[tuple[str, str]] = ()
    ambiguous_recordings: Collection[str] = ()
    target_columns: Sequence[str] = ()


def import_feature_table(
    path: Path, feature_set: str, cohort: pd.DataFrame, origins: DatasetOrigins
) -> FeatureTable:
    """Return the features of the usable recordings of `cohort` from the user's table at `path`.

    A column that numbers the table's rows is dropped, with a note on stderr.

    Raises:
        AvddError: If a recording is missing, repeated or ambiguous, or a column is not numeric or
            repeats one of the recordings table.
    """
    subject, usable = f"feature set {feature_set}: {path}", cohort[cohort.reason == ""]
    all_rows = read_value_table(path, ["recording"])
    feature_names = all_rows.columns.drop(["recording", "dataset"], errors="ignore")
    _check_headings(feature_names.tolist(), origins.target_columns, subject)
    index_names = [name for name in feature_names if _is_row_index(name, all_rows[name])]
    for name in index_names:
        print(
            f"Note: {subject}: the column '{name}' is a row index, so it is not used.",
            file=sys.stderr,
        )
    if len(index_names) == len(feature_names):
        raise AvddError(f"{subject} has no feature column besides 'recording'.")
    recordings = usable.recording.tolist()
    table = _select_rows(all_rows.drop(columns=index_names), recordings, origins, subject)
    rows = align_rows(table, recordings, f"{subject}, for {origins.dataset},")
    values = parse_numbers(rows, subject, np.float32)
    _check_values(values, rows.columns.tolist(), usable, origins.target_columns, subject)
    spec = FeatureSetSpec(feature_set, ExtractorOptions(is_imported=True), rows.shape[1])
    return FeatureTable(recordings, list(rows.columns), values, spec)


def _select_rows(
    all_rows: pd.DataFrame, recordings: Sequence[str], origins: DatasetOrigins, subject: str
) -> pd.DataFrame:
    table = select_dataset_rows(all_rows, origins.dataset)
    if "dataset" not in all_rows:
        # In a pool, an ID that has its member's prefix is unambiguous.
        is_pool = any(id_prefix for _, id_prefix in origins.corpora)
        ambiguous = set(origins.ambiguous_recordings).intersection(recordings)
        if ambiguous := ambiguous - set(table.recording if is_pool else ()):
            raise AvddError(
                f"{subject} needs a `dataset` column that names each row's corpus: another corpus "
                "of this run has other audio under the ID of "
                f"{format_recordings(sorted(ambiguous))}."
            )
    for corpus, id_prefix in origins.corpora:
        rows = select_dataset_rows(all_rows, corpus)
        rows = rows.assign(recording=id_prefix + rows.recording)
        table = pd.concat([table, rows[~rows.recording.isin(table.recording)]])
    return table.drop(columns="dataset", errors="ignore")


def _is_row_index(name: str, cells: pd.Series) -> bool:
    """A table is often sorted by label, so a classifier would learn the label from its index."""
    if _INDEX_HEADING.fullmatch(normalize_text(name)):
        return True
    if len(cells) < _MIN_SEQUENCE_ROWS or (convert_column(cells.head()) % 1).any():
        return False
    values = convert_column(cells)
    if (values % 1).any():
        return False
    steps = np.diff(values)
    if len(values) < _MIN_COMPARED_ROWS:
        return bool(abs(steps[0]) == 1 and (steps == steps[0]).all())
    # Rows may have been removed, sorted, or concatenated from tables that each start at 0.
    is_monotonic = (steps > 0).all() or (steps < 0).all()
    distinct_count = len(np.unique(values))
    is_dense = np.ptp(values) < len(values) * (2 if len(values) >= 2 * _MIN_COMPARED_ROWS else 1)
    return bool(
        is_monotonic or (distinct_count == len(values) and is_dense) or (steps == 1).mean() > 0.8
    )


def _check_headings(names: Sequence[str], target_columns: Sequence[str], subject: str) -> None:
    refused_headings = set(map(normalize_text, (*_METADATA_HEADINGS, *target_columns)))
    for name in names:
        if normalize_text(name) in refused_headings:
            raise AvddError(f"{subject} has the column '{name}', which is no feature. Remove it.")


def _check_values(
    values: np.ndarray,
    names: Sequence[str],
    recordings: pd.DataFrame,
    target_columns: Sequence[str],
    subject: str,
) -> None:
    """Raise AvddError if a column of `values` is one of `recordings`, in any unit or coding."""
    metadata = {
        "label": (recordings.label == PATHOLOGICAL).where(recordings.label != ""),
        "sex": (recordings.gender == "male").where(recordings.gender != ""),
        **{name: recordings[name] for name in ("age", *target_columns) if name in recordings},
    }
    for field, cells in metadata.items():
        expected = cells.to_numpy(float, na_value=np.nan)
        is_known = np.isfinite(expected)
        if is_known.sum() < _MIN_COMPARED_ROWS:
            continue
        expected = expected[is_known] - expected[is_known].mean()
        actual = values[is_known] - values[is_known].mean(axis=0, dtype=float)
        norms = np.linalg.norm(expected) * np.linalg.norm(actual, axis=0)
        for index in np.flatnonzero(
            np.abs(expected @ actual) > _MIN_COPY_CORRELATION * norms
        ).tolist():
            raise AvddError(
                f"{subject} has the column '{names[index]}', which repeats the {field} of the "
                "recordings table, and so is no feature. Remove it."
            )
