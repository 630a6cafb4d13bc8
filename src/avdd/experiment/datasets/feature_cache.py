"""Rows by key, in a directory that several runs and machines may use concurrently.

Each writer adds whole chunk files under unique names, so reading and adding need no lock.
A key is `identifier` or `identifier/variant`; rows are removed by identifier.
"""

import uuid
import zipfile
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
from filelock import FileLock

from avdd.core.errors import AvddError
from avdd.core.gitignore import write_gitignore
from avdd.core.io import atomic_write

_READ_ERRORS = (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile)


def open_cache(cache_directory: Path) -> Path:
    """Create and return the subdirectory of `cache_directory` that avdd owns and git ignores."""
    root = cache_directory / "avdd-cache"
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


def add_cached_rows(directory: Path, rows: Mapping[str, np.ndarray]) -> None:
    """Write `rows`, all of one shape, as a new chunk in `directory`."""
    if rows:
        # Another run's clean-up may delete the temporary file, which only costs a cache miss.
        with (
            suppress(FileNotFoundError),
            atomic_write(directory / f"{uuid.uuid4().hex}.npz") as path,
            path.open("wb") as file,
        ):
            np.savez(file, keys=np.array(list(rows)), rows=np.stack(list(rows.values())))


def remove_cached_rows(root: Path, identifiers: Collection[str]) -> None:
    """Delete the rows of `identifiers`, and all incomplete chunks, anywhere below `root`."""
    # Two concurrent rewrites of one chunk would each restore the rows that the other deleted.
    with FileLock(root / ".lock"):
        for path in list(root.rglob(".*.npz.*.tmp")):
            path.unlink(missing_ok=True)
        for path in list(root.rglob("*.npz")):
            remaining_rows = {}
            with suppress(*_READ_ERRORS), np.load(path) as chunk:
                keys = chunk["keys"].tolist()
                is_kept = [key.partition("/")[0] not in identifiers for key in keys]
                if all(is_kept):
                    continue
                entries = zip(keys, chunk["rows"], is_kept, strict=True)
                remaining_rows = {key: row for key, row, keep in entries if keep}
            add_cached_rows(path.parent, remaining_rows)
            path.unlink(missing_ok=True)
