"""Tables of numbers by recording that users supply: features, and outside predictions."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from avdd.core.errors import AvddError
from avdd.core.formatting import format_count
from avdd.core.io import unescape_formula
from avdd.core.sources import FileSource
from avdd.experiment.datasets.feature_store import FeatureTable
from avdd.features.spec import ExtractorOptions, FeatureSetSpec
from avdd.tables.spreadsheet import normalize_text, read_spreadsheet

_MAX_NAMES_SHOWN = 10
# As features, these would give the classifier the answer or the row order.
_METADATA_COLUMNS = {"label", "class", "target", "is pathological", "speaker", "fold", "index"}


def read_user_table(path: Path, required: Sequence[str]) -> pd.DataFrame:
    """Return the Parquet, CSV or Excel table at `path`, which must have the columns `required`.

    `recording` is text. The cells of CSV and Excel are all text, and their headings lower case.
    """
    if path.suffix.lower() in (".parquet", ".pq"):
        try:
            table = pd.read_parquet(path)
        except (pa.ArrowException, OSError) as error:
            raise AvddError(f"{path} cannot be read as Parquet: {error}") from None
        table = table.reset_index(drop=table.index.name != "recording").rename(columns=str)
        for name in required:
            if name not in table:
                raise AvddError(f"{path} has no column '{name}'.")
        return table.assign(recording=table.recording.astype(str))
    source, headings = FileSource(str(path)), {name: [name] for name in required}
    other_headings = read_spreadsheet(source, headings, required).unused_headings
    headings |= {normalize_text(name).replace(" ", "_"): [name] for name in other_headings}
    rows = read_spreadsheet(source, headings, required).rows.values()
    table = pd.DataFrame(list(rows), columns=list(headings), dtype=str)
    return table.assign(recording=table.recording.map(unescape_formula))


def select_dataset_rows(table: pd.DataFrame, dataset: str) -> pd.DataFrame:
    """Return the rows of `table` for `dataset`: all of them, unless it has a `dataset` column."""
    if "dataset" not in table:
        return table
    return table[table.dataset.astype(str).str.casefold() == dataset.casefold()]


def align_rows(table: pd.DataFrame, recordings: Sequence[str], subject: str) -> pd.DataFrame:
    """Return the one row of `table` for each of `recordings`, indexed by recording.

    Raises:
        AvddError: Starting with `subject`, if a recording has no row, or rows that differ.
    """
    rows = table[table.recording.isin(recordings)]
    if rows.recording.duplicated().any():
        rows = rows.drop_duplicates()
    if missing := sorted(set(recordings) - set(rows.recording)):
        example = f" Its IDs look like '{table.recording.iloc[0]}'." if len(table) else ""
        raise AvddError(f"{subject} lacks {format_recordings(missing)}.{example * rows.empty}")
    if len(repeated := rows.recording[rows.recording.duplicated()]):
        others = rows[rows.recording == repeated.iloc[0]]
        column = others.columns[others.astype(str).nunique().argmax()]
        raise AvddError(
            f"{subject} has several rows, which differ in '{column}', for "
            f"{format_recordings(repeated.unique().tolist())}."
        )
    return rows.set_index("recording").loc[list(recordings)]


def parse_numbers(rows: pd.DataFrame, subject: str, dtype: type = np.float64) -> np.ndarray:
    """Return `rows`, from `align_rows`, as finite numbers of the same shape, or raise AvddError."""
    values = np.empty(rows.shape, dtype)
    for index, (name, cells) in enumerate(rows.items()):
        if not pd.api.types.is_numeric_dtype(cells):
            text = cells.astype(str).str.replace(",", ".").str.replace("−", "-")
            # astype parses exactly, whereas to_numeric can be off in the last digit.
            cells = text.where(pd.to_numeric(text, errors="coerce").notna()).astype(float)
        with np.errstate(over="ignore"):
            values[:, index] = cells.to_numpy(float, na_value=np.nan)
        if len(invalid := rows.index[~np.isfinite(values[:, index])]):
            raise AvddError(
                f"{subject} has no finite number in the column '{name}' for "
                f"{format_recordings(invalid.tolist())}."
            )
    return values


def format_recordings(names: Sequence[str]) -> str:
    """Return the count of the recordings `names`, followed by the first few."""
    hidden_count = len(names) - _MAX_NAMES_SHOWN
    others = f" and {hidden_count:,} more" if hidden_count > 0 else ""
    return f"{format_count(len(names), 'recording')}: {', '.join(names[:_MAX_NAMES_SHOWN])}{others}"


def import_feature_table(
    path: Path,
    feature_set: str,
    dataset: str,
    recordings: Sequence[str],
    origins: Sequence[tuple[str, str]] = (),
) -> FeatureTable:
    """Return the features of the `recordings` of `dataset` from the user's table at `path`.

    `origins` lists each corpus that `dataset` is drawn from, with the prefix that its IDs get
    there, so that one table serves a corpus, its selections and its pools.

    Raises:
        AvddError: If a recording is missing or repeated, or a column is not a numeric feature.
    """
    subject = f"feature set {feature_set}: {path}"
    all_rows = read_user_table(path, ["recording"])
    table = select_dataset_rows(all_rows, dataset)
    for corpus, id_prefix in origins:
        rows = select_dataset_rows(all_rows, corpus)
        rows = rows.assign(recording=id_prefix + rows.recording)
        table = pd.concat([table, rows[~rows.recording.isin(table.recording)]])
    table = table.drop(columns="dataset", errors="ignore")
    for name in table.columns:
        if normalize_text(name) in _METADATA_COLUMNS:
            raise AvddError(f"{subject} has the column '{name}', which is no feature. Remove it.")
    if table.shape[1] < 2:
        raise AvddError(f"{subject} has no column besides 'recording'.")
    rows = align_rows(table, recordings, f"{subject}, for {dataset},")
    spec = FeatureSetSpec(feature_set, ExtractorOptions(is_imported=True), rows.shape[1])
    values = parse_numbers(rows, subject, np.float32)
    return FeatureTable(recordings, list(rows.columns), values, spec)
