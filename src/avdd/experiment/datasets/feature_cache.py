"""Rows by key, in a directory that several runs and machines may use concurrently.

Each writer adds whole chunk files under unique names, so reading and adding need no lock.
A key is `identifier` or `identifier/variant`; rows are removed by identifier. A history of each
working directory's audio files tells which rows to evict when a file is deleted.
"""

import os
import uuid
import zipfile
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from avdd.audio.base import DeclineReason
from avdd.core.errors import AvddError
from avdd.core.fingerprint import hash_values
from avdd.core.gitignore import write_gitignore
from avdd.core.io import atomic_write, write_parquet
from avdd.core.locking import hold_lock
from avdd.core.sources import FileSource
from avdd.experiment.config.keys import TaskKey

_ROOT_NAME = "avdd-cache"
_HISTORY_COLUMNS = ["path", "member", "signature", "digest"]
_READ_ERRORS = (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile)


def open_cache(cache_directory: Path) -> Path:
    """Create and return the subdirectory of `cache_directory` that avdd owns and git ignores."""
    root = cache_directory / _ROOT_NAME
    try:
        cache_directory.mkdir(parents=True, exist_ok=True)
        write_gitignore(root)
    except (PermissionError, FileExistsError, NotADirectoryError) as error:
        raise AvddError(
            f"config: cache_directory: {cache_directory} cannot be written ({error.strerror})."
        ) from None
    return root


def read_cached_rows(directory: Path, requested_keys: Collection[str]) -> dict[str, np.ndarray]:
    """Return the rows in `directory` of those `requested_keys` that it has."""
    rows: dict[str, np.ndarray] = {}
    for path in directory.glob("*.npz"):
        # A power failure can corrupt a chunk; its rows are computed again.
        with suppress(*_READ_ERRORS), np.load(path) as chunk:
            keys = chunk["keys"].tolist()
            if any(key in requested_keys for key in keys):
                pairs = zip(keys, chunk["rows"], strict=True)
                rows |= {key: row for key, row in pairs if key in requested_keys}
    return rows


def add_cached_rows(
    directory: Path, rows: Mapping[str, np.ndarray], modification_time: float | None = None
) -> None:
    """Write `rows`, all of one shape, as a new chunk in `directory`."""
    if rows:
        # Another run's clean-up may delete the temporary file, which only costs a cache miss.
        with (
            suppress(FileNotFoundError),
            atomic_write(directory / f"{uuid.uuid4().hex}.npz") as path,
        ):
            with path.open("wb") as file:
                np.savez(file, keys=np.array(list(rows)), rows=np.stack(list(rows.values())))
            if modification_time is not None:
                os.utime(path, (modification_time, modification_time))


def discard_cached_rows(
    root: Path, directory: Path, keys: Collection[str], discard_before: float
) -> None:
    """Delete the rows of `keys` that were added to `directory` before the POSIX time given."""
    if discard_before:
        with hold_lock(root / ".lock"):
            for path in list(directory.glob("*.npz")):
                if path.stat().st_mtime < discard_before:
                    _rewrite_chunk(path, keys.__contains__)


def remove_cached_rows(root: Path, identifiers: Collection[str]) -> None:
    """Delete the rows of `identifiers`, and all incomplete chunks, anywhere below `root`."""
    # Two concurrent rewrites of one chunk would each restore the rows that the other deleted.
    with hold_lock(root / ".lock"):
        for path in list(root.rglob(".*.npz.*.tmp")):
            path.unlink(missing_ok=True)
        for path in list(root.rglob("*.npz")):
            _rewrite_chunk(path, lambda key: key.partition("/")[0] in identifiers)


def _rewrite_chunk(path: Path, is_removed: Callable[[str], bool]) -> None:
    remaining_rows, status = {}, path.stat()
    with suppress(*_READ_ERRORS), np.load(path) as chunk:
        keys = chunk["keys"].tolist()
        if not any(map(is_removed, keys)):
            return
        pairs = zip(keys, chunk["rows"], strict=True)
        remaining_rows = {key: row for key, row in pairs if not is_removed(key)}
    # The remaining rows keep their modification time, which `discard_cached_rows` compares.
    add_cached_rows(path.parent, remaining_rows, status.st_mtime)
    path.unlink(missing_ok=True)


def get_source_identifier(row: Any) -> str:
    """Return a hash of the location and the signature of the file that `row` of a listing names."""
    return hash_values(str(Path(row.path).absolute()), row.member, row.signature)


def record_inspected_files(inspected: pd.DataFrame, task: TaskKey, cache_directory: Path) -> None:
    """Add the files of `inspected` to the history that `evict_deleted_recordings` reads."""
    path = _get_history_directory(cache_directory) / task.dataset / f"{task.audio_type}.parquet"
    history = inspected.loc[inspected.digest != "", _HISTORY_COLUMNS].assign(is_listed=True)
    if path.exists():
        earlier = pd.read_parquet(path)
        missing = inspected[inspected.reason == DeclineReason.MISSING]
        missing_files = set(zip(missing.path, missing.member, strict=True))
        files = zip(earlier.path, earlier.member, strict=True)
        earlier["is_listed"] = np.array([file in missing_files for file in files], bool)
        history = pd.concat([history, earlier])
    open_cache(cache_directory)
    _write_history(history.drop_duplicates(_HISTORY_COLUMNS), path)


def evict_deleted_recordings(cache_directory: Path) -> None:
    """Delete what the cache holds of the working directory's deleted or replaced audio files.

    It covers every dataset and audio type that was ever inspected there. Call it after the run's
    inspections: a renamed file's features are kept only if the history has its new name.
    """
    paths = list(_get_history_directory(cache_directory).glob("*/*.parquet"))
    if not paths:
        return
    tables = [pd.read_parquet(path).assign(history_path=str(path)) for path in paths]
    history = pd.concat(tables, ignore_index=True)
    sources = list(map(FileSource, history.path, history.member, strict=True))
    is_listed = history.is_listed.to_numpy(bool)
    # A listed file that has changed is left to its next inspection, which may find the same audio.
    is_stale = np.array(
        [
            not source.exists() if listed else source.get_signature() != signature
            for source, listed, signature in zip(sources, is_listed, history.signature, strict=True)
        ],
        bool,
    )
    datasets = np.array([Path(path).parent.name for path in history.history_path])
    for dataset in set(datasets):
        is_in_dataset = is_listed & (datasets == dataset)
        # If most listed files are missing, an unmounted drive is likelier than withdrawals.
        if 2 * is_stale[is_in_dataset].sum() > is_in_dataset.sum():
            is_stale[is_in_dataset] = False
    stale, kept = history[is_stale], history[~is_stale]
    if stale.empty:
        return
    identifiers = set(stale.digest) - set(kept.digest)
    identifiers.update(map(get_source_identifier, stale.itertuples()))
    remove_cached_rows(open_cache(cache_directory), identifiers)
    for path in stale.history_path.unique():
        _write_history(kept[kept.history_path == path].drop(columns="history_path"), Path(path))


def _get_history_directory(cache_directory: Path) -> Path:
    owner = hash_values(os.path.relpath(Path.cwd(), cache_directory.resolve()))
    return cache_directory / _ROOT_NAME / "history" / owner


def _write_history(history: pd.DataFrame, path: Path) -> None:
    # As in `add_cached_rows`, another run may delete the temporary file; the next run writes it.
    with suppress(FileNotFoundError):
        write_parquet(history, path)
