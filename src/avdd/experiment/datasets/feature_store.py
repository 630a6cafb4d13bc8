"""The features file: parquet, with a `recording` column and one column per feature."""

import json
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from avdd.core.errors import AvddError
from avdd.core.io import PathLike, atomic_write
from avdd.features.spec import FeatureSetSpec

FEATURES_FORMAT = 1

_read_lock = threading.Lock()


@dataclass(frozen=True)
class FeatureTable:
    """One feature set's float32 `values`, of shape (len(recordings), len(columns))."""

    recordings: Sequence[str]
    columns: Sequence[str]
    values: np.ndarray
    spec: FeatureSetSpec

    @cached_property
    def _row_indices(self) -> dict[str, int]:
        return {recording: index for index, recording in enumerate(self.recordings)}

    def get_values(self, recordings: Sequence[str]) -> np.ndarray:
        """Return a copy of the rows of `recordings`: (len(recordings), len(columns))."""
        return self.values[[self._row_indices[recording] for recording in recordings]]


def concatenate_tables(tables: Sequence[FeatureTable]) -> FeatureTable:
    """Return the rows of all `tables`, which hold one feature set of distinct recordings."""
    recordings = [recording for table in tables for recording in table.recordings]
    values = np.vstack([table.values for table in tables])
    return FeatureTable(recordings, tables[0].columns, values, tables[0].spec)


def write_features(features: FeatureTable, path: PathLike) -> None:
    """Write `features` to `path` atomically."""
    header = {"format": FEATURES_FORMAT, "front_end": features.spec.to_json()}
    table = pa.Table.from_arrays(
        [pa.array(features.recordings, pa.string()), *np.ascontiguousarray(features.values.T)],
        names=["recording", *features.columns],
        metadata={"avdd": json.dumps(header)},
    )
    with atomic_write(path) as temporary_path:
        # Floats neither repeat nor compress; with thousands of columns, trying costs seconds.
        pq.write_table(
            table, temporary_path, compression="none", use_dictionary=False, write_statistics=False
        )


def read_features(path: PathLike) -> FeatureTable:
    """Return the features at `path`. Jobs in one process share the read-only values."""
    with _read_lock:
        return _read_features_cached(Path(path).absolute(), Path(path).stat().st_ctime_ns)


@lru_cache(maxsize=6)
def _read_features_cached(path: Path, _change_time: int) -> FeatureTable:
    try:
        table = pq.ParquetFile(path).read()
        header = json.loads(table.schema.metadata[b"avdd"])
    except pa.ArrowException, OSError, TypeError, KeyError:
        raise AvddError(f"{path} is not a whole features file. Delete it and run again.") from None
    if header["format"] > FEATURES_FORMAT:
        raise AvddError(f"{path} has features format {header['format']}. Upgrade avdd to read it.")
    batch = table.remove_column(0).combine_chunks().to_batches()[0]
    values = np.ascontiguousarray(batch.to_tensor(row_major=False).to_numpy())
    values.flags.writeable = False
    spec = FeatureSetSpec.from_json(header["front_end"] | {"width": values.shape[1]})
    return FeatureTable(table.column(0).to_pylist(), batch.schema.names, values, spec)
