"""Removing a recording from the cache once its audio is deleted, as when a patient withdraws."""

import os
from contextlib import suppress
from pathlib import Path

import pandas as pd

from avdd.core.fingerprint import hash_values
from avdd.core.io import write_parquet
from avdd.core.sources import FileSource
from avdd.experiment.config.keys import TaskKey
from avdd.experiment.datasets.feature_cache import open_cache, remove_cached_rows
from avdd.experiment.datasets.inspection import get_source_identifier

_HISTORY_COLUMNS = ["path", "member", "signature", "digest"]


def evict_deleted_recordings(inspected: pd.DataFrame, task: TaskKey, cache_directory: Path) -> None:
    """Delete what the cache holds of audio that `task` once had, and that is deleted or replaced.

    A recording that is only left out of `task` stays cached for as long as its file is unchanged.

    Args:
        inspected: The current table from `inspect_audio`.
        task: With the working directory, identifies the history of recordings.
        cache_directory: The configured cache.
    """
    root = open_cache(cache_directory)
    owner = hash_values(os.path.relpath(Path.cwd(), cache_directory.resolve()), task)
    history_path = root / "history" / f"{owner}.parquet"
    current = inspected.loc[inspected.digest != "", _HISTORY_COLUMNS]
    history = pd.read_parquet(history_path) if history_path.exists() else current
    history = pd.concat([current, history], ignore_index=True).drop_duplicates()
    # If files are missing or most fail, an unmounted drive is likelier than withdrawn patients.
    if 2 * len(current) > len(inspected) and "missing" not in set(inspected.reason):
        earlier = history[history.index >= len(current)]
        is_stale = [
            FileSource(row.path, row.member).get_signature() != row.signature
            for row in earlier.itertuples()
        ]
        stale = earlier.loc[is_stale]
        history = history.drop(stale.index)
        identifiers = set(stale.digest) - set(history.digest)
        identifiers.update(map(get_source_identifier, stale.itertuples()))
        if identifiers:
            remove_cached_rows(root, identifiers)
    # As in `add_cached_rows`, another run may delete the temporary file; the next run writes it.
    with suppress(FileNotFoundError):
        write_parquet(history, history_path)
