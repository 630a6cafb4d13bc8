"""Tables of numbers by recording that users supply, such as features or outside predictions."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from avdd.core.errors import AvddError
from avdd.core.formatting import format_count
from avdd.core.io import unescape_formula
from avdd.core.sources import FileSource
from avdd.tables.numbers import convert_number, infer_decimal_mark
from avdd.tables.spreadsheet import normalize_text, read_spreadsheet

_MAX_NAMES_SHOWN = 10
_MAY_BE_GROUPED = re.compile(r"[,_]|\.\d\d0\b")


def read_value_table(path: Path, required: Sequence[str]) -> pd.DataFrame:
    """Return the Parquet, CSV or Excel table at `path`, which must have the columns `required`.

    `recording` is text. The cells of CSV and Excel are all text, and their headings lower case.
    """
    if path.suffix.lower() in (".parquet", ".pq"):
        return _read_parquet(path, required)
    source, headings = FileSource(str(path)), {name: [name] for name in required}
    other_headings = read_spreadsheet(source, headings, required).unused_headings
    headings |= {normalize_text(name).replace(" ", "_"): [name] for name in other_headings}
    rows = read_spreadsheet(source, headings, required).rows.values()
    table = pd.DataFrame(list(rows), columns=list(headings), dtype=str)
    return table.assign(recording=list(map(unescape_formula, table.recording.tolist())))


def _read_parquet(path: Path, required: Sequence[str]) -> pd.DataFrame:
    import pyarrow as pa

    try:
        table = pd.read_parquet(path)
    except (pa.ArrowException, OSError) as error:
        raise AvddError(f"{path} cannot be read as Parquet: {error}") from None
    table = table.reset_index(drop=table.index.name != "recording").rename(columns=str)
    for name in required:
        if name not in table:
            raise AvddError(f"{path} has no column '{name}'.")
    return table.assign(recording=table.recording.astype(str))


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
        column = others.astype(str).nunique().idxmax()
        raise AvddError(
            f"{subject} has several rows, which differ in '{column}', for "
            f"{format_recordings(repeated.unique().tolist())}."
        )
    return rows.set_index("recording").loc[list(recordings)]


def parse_numbers(rows: pd.DataFrame, subject: str, dtype: type = np.float64) -> np.ndarray:
    """Return `rows`, from `align_rows`, as finite numbers of the same shape, or raise AvddError."""
    values = np.empty(rows.shape, dtype)
    for index, (name, cells) in enumerate(rows.items()):
        with np.errstate(over="ignore"):
            values[:, index] = convert_column(cells)
        if len(invalid := rows.index[~np.isfinite(values[:, index])]):
            try:
                convert_number(str(cells[invalid[0]]), None)
                cause = ""
            except ValueError as error:
                cause = f" {error}." if str(cells[invalid[0]]) else ""
            raise AvddError(
                f"{subject} has no finite number in the column '{name}' for "
                f"{format_recordings(invalid.tolist())}.{cause}"
            )
    return values


def convert_column(cells: pd.Series) -> np.ndarray:
    """Return `cells` as floats, with NaN for each that is no number or is ambiguous."""
    if pd.api.types.is_numeric_dtype(cells):
        return cells.to_numpy(float, na_value=np.nan)
    texts = cells.astype(str).fillna("").tolist()
    # Checking each cell's separators is slow. Without a comma, only `1.200` could be ambiguous.
    if not _MAY_BE_GROUPED.search(" ".join(texts)):
        with suppress(ValueError):
            return np.array(texts, float)
    decimal_mark, values = infer_decimal_mark(texts), np.full(len(texts), np.nan)
    for index, text in enumerate(texts):
        with suppress(ValueError):
            values[index] = convert_number(text, decimal_mark)
    return values


def format_recordings(names: Sequence[str]) -> str:
    """Return the count of the recordings `names`, followed by the first few."""
    hidden_count = len(names) - _MAX_NAMES_SHOWN
    others = f" and {hidden_count:,} more" if hidden_count > 0 else ""
    return f"{format_count(len(names), 'recording')}: {', '.join(names[:_MAX_NAMES_SHOWN])}{others}"
