"""Atomic file output, and CSV in which no text runs as a spreadsheet formula."""

import os
import re
import uuid
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

type PathLike = str | os.PathLike[str]

# Matches the files of `atomic_write`, and no name that a user would choose.
TEMPORARY_FILE_GLOB = f".*.{'?' * 32}.tmp"
# Spreadsheets read a cell that starts with one of these characters as a formula.
_FORMULA_START = re.compile(r"^(?='*[=+\-@\t\r])")
_ESCAPE_PREFIX = re.compile(r"^'(?='*[=+\-@\t\r])")
_TEXT_COLUMNS = ("dataset", "audio_type", "system", "against", "recording", "caveat", "note")


@contextmanager
def atomic_write(path: PathLike) -> Generator[Path]:
    """Yield a temporary path, which replaces `path` if the block completes."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = target.with_name(f".{target.name}.{uuid.uuid4().hex}.tmp")
    try:
        yield temporary_path
        temporary_path.replace(target)
    finally:
        temporary_path.unlink(missing_ok=True)


def write_text(text: str, path: PathLike) -> None:
    """Write `text` to `path` atomically, as UTF-8."""
    with atomic_write(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8", newline="")


def write_parquet(table: pd.DataFrame, path: PathLike) -> None:
    """Write `table` to `path` atomically, without its index."""
    with atomic_write(path) as temporary_path:
        table.to_parquet(temporary_path, index=False)


def write_csv(table: pd.DataFrame, path: PathLike) -> None:
    """Write `format_csv(table)` to `path` atomically."""
    write_text(format_csv(table), path)


def format_csv(table: pd.DataFrame) -> str:
    """Return `table` as CSV, with an apostrophe before any text that would run as a formula."""
    text_columns = table.select_dtypes(exclude=["number", "bool"]).columns
    escaped = table.assign(**{name: table[name].map(escape_formula) for name in text_columns})
    return escaped.rename(columns=escape_formula).to_csv(index=False, lineterminator="\n")


def read_csv(path: PathLike) -> pd.DataFrame:
    """Read the result table at `path`, in which `none` and `NA` are names, not missing values."""
    dtypes = dict.fromkeys(_TEXT_COLUMNS, str)
    table = pd.read_csv(path, dtype=dtypes, na_values=[""], keep_default_na=False)
    return table.fillna({name: "" for name in _TEXT_COLUMNS if name in table})


def escape_formula(cell: object) -> object:
    """Return `cell` with a leading apostrophe if it is text that would run as a formula."""
    return _FORMULA_START.sub("'", cell) if isinstance(cell, str) else cell


def unescape_formula(text: str) -> str:
    """Return `text` without the apostrophe that `escape_formula` added."""
    return _ESCAPE_PREFIX.sub("", text)
