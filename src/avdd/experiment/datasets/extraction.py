"""Extracting the features that the cache lacks, decoding each recording once for several sets."""

import os
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from avdd.audio.base import UnusableAudioError
from avdd.audio.recording import Recording
from avdd.core.concurrency import get_core_count, map_in_processes, map_in_threads
from avdd.core.errors import AvddError
from avdd.core.fingerprint import hash_implementation, hash_values
from avdd.experiment.config.keys import Shard, TaskKey, get_base_name
from avdd.experiment.config.settings import AugmentationSettings
from avdd.experiment.datasets.dataset import create_copy_rows
from avdd.experiment.datasets.feature_cache import (
    add_cached_rows,
    discard_cached_rows,
    open_cache,
    read_cached_rows,
)
from avdd.experiment.datasets.feature_store import FeatureTable, read_features
from avdd.experiment.datasets.inspection import combine_band_rates, load_row_recording
from avdd.features.base import (
    Extractor,
    extract_feature_vectors,
    group_by_duration,
    hash_front_end,
    load_extractor,
)
from avdd.features.registry import GIL_BOUND_FEATURE_SETS, VALIDATION_FEATURE_SET
from avdd.features.spec import ExtractorOptions, FeatureSetSpec
from avdd.features.user_function import FeatureFunctionError, FunctionExtractor

# The name of a feature set, with its options.
type FeatureRequest = tuple[str, ExtractorOptions]
# Rows of the inspected table, and the indices of the feature sets to compute for them.
type _Batch = tuple[list[Any], list[int]]

_SAVE_INTERVAL_SECONDS = 1.0
# ComParE releases the GIL for long enough that this many threads can also compute `validation`.
_MAX_THREADS_BESIDE_COMPARE = 3


@dataclass(frozen=True)
class Extraction:
    """One feature set of one task, and the cache that it goes through.

    Attributes:
        variant: Marks another bandwidth in progress messages, such as "-6800".
        augmentation: If it is given, the rows are those of the recordings' simulated copies.
        companions: Other built-in feature sets to add to the cache from each decoded recording.
            They do not change the result.
    """

    task: TaskKey
    feature_set: str
    options: ExtractorOptions
    cache_directory: Path
    variant: str = ""
    augmentation: AugmentationSettings | None = None
    companions: Sequence[FeatureRequest] = ()

    def format_label(self, feature_set: str) -> str:
        """Return the name of `feature_set` for this task, for progress messages."""
        suffix = self.variant + (" (augmented)" if self.augmentation else "")
        return f"{self.task.dataset}/{self.task.audio_type}/{feature_set}{suffix}"


def extract_features(
    extraction: Extraction,
    inspected: pd.DataFrame,
    thread_count: int,
    shard: Shard | None = None,
    discard_before: float = 0.0,
) -> FeatureTable:
    """Return the features of the usable recordings, and add the new ones to the cache.

    Args:
        extraction: The feature set and its cache.
        inspected: The table from `inspect_audio`.
        thread_count: The number of recordings to extract concurrently.
        shard: Limits the work to one part of the usable recordings.
        discard_before: Rows that were cached before this POSIX time are computed again.
    """
    usable = inspected[inspected.reason == ""]
    if shard:
        usable = usable.iloc[shard.number - 1 :: shard.total]
    if extraction.augmentation:
        usable = create_copy_rows(usable, extraction.augmentation.copies)
    rows = list(usable.itertuples(index=False))
    keys = [
        f"{row.digest}/{row.band_rate}" + (f"/{row.copy_index}" if extraction.augmentation else "")
        for row in rows
    ]
    request = extraction.feature_set, extraction.options
    store = _open_store(extraction, request, rows, keys, discard_before)
    missing = {key: row for key, row in zip(keys, rows, strict=True) if key not in store.vectors}
    stores = [store]
    if missing:
        stores += [_open_store(extraction, other, rows, keys) for other in extraction.companions]
        _fill_stores(extraction, stores, missing, thread_count)
    noun = "copies" if extraction.augmentation else "recordings"
    for (name, _), filled in zip((request, *extraction.companions), stores, strict=False):
        counts = f"extracted {filled.new_count:,} {noun}, reused {len(keys) - filled.new_count:,}"
        if filled is store or filled.new_count:
            print(f"{extraction.format_label(name)}: {counts}", file=sys.stderr)
    values = np.array([store.vectors[key] for key in keys], np.float32)
    values = values.reshape(len(keys), store.spec.width)
    return FeatureTable(usable.recording.tolist(), store.extractor.columns, values, store.spec)


class _FeatureStore:
    """One feature set's extractor, and its vectors by key: those of the cache, and new ones."""

    def __init__(self, spec: FeatureSetSpec, extractor: Extractor, directory: Path) -> None:
        self.spec, self.extractor, self.directory = spec, extractor, directory
        self.vectors: dict[str, np.ndarray] = {}
        self.new_count = 0
        self._unsaved: dict[str, np.ndarray] = {}

    def add_vector(self, key: str, vector: np.ndarray) -> None:
        self.vectors[key] = self._unsaved[key] = vector
        self.new_count += 1

    def save_vectors(self) -> None:
        add_cached_rows(self.directory, self._unsaved)
        self._unsaved = {}


def _open_store(
    extraction: Extraction,
    request: FeatureRequest,
    rows: Sequence[Any],
    keys: Sequence[str],
    discard_before: float = 0.0,
) -> _FeatureStore:
    name, options = get_base_name(request[0]), request[1]
    root, extractor = open_cache(extraction.cache_directory), load_extractor(name, options)
    code_digest = hash_front_end(name)
    if isinstance(extractor, FunctionExtractor):
        # A function's columns are unknown until it has run, so the cache keeps them too.
        code_digest = hash_values(code_digest, extractor.options, extractor.digest)
        columns_directory = root / "columns" / code_digest
        discard_cached_rows(root, columns_directory, {"columns"}, discard_before)
        if cached := read_cached_rows(columns_directory, {"columns"}):
            extractor.set_columns(cached["columns"].tolist())
        elif rows:
            _BatchProcessor(extraction, [name], [extractor])(([rows[0]], [0]))
            add_cached_rows(columns_directory, {"columns": np.array(extractor.columns)})
    spec = FeatureSetSpec(name, extractor.options, len(extractor.columns))
    directory = root / "features" / hash_values(spec.to_json(), code_digest)
    if augmentation := extraction.augmentation:
        simulation_digest = hash_implementation("avdd.audio.augmentation.channel_simulation")
        directory /= f"augmented-{hash_values(augmentation.seed, simulation_digest)}"
        if seconds := augmentation.excerpt_seconds:
            excerpt_digest = hash_implementation("avdd.audio.augmentation.excerpts")
            directory /= f"excerpts-{hash_values(seconds, excerpt_digest)}"
    store = _FeatureStore(spec, extractor, directory)
    discard_cached_rows(root, directory, set(keys), discard_before)
    store.vectors = read_cached_rows(directory, set(keys))
    return store


def _fill_stores(
    extraction: Extraction,
    stores: Sequence[_FeatureStore],
    rows_by_key: dict[str, Any],
    thread_count: int,
) -> None:
    """Compute each of `rows_by_key` for those `stores` that lack it, saving as it goes."""
    keys, durations = list(rows_by_key), [row.duration for row in rows_by_key.values()]
    index_batches = group_by_duration(stores[0].extractor, durations)
    key_batches = [[keys[index] for index in indices] for indices in index_batches]
    batches = [
        (
            [rows_by_key[key] for key in batch_keys],
            [i for i, store in enumerate(stores) if not store.vectors.keys() >= set(batch_keys)],
        )
        for batch_keys in key_batches
    ]
    results = _map_batches(extraction, stores, batches, thread_count)
    last_save_time = time.monotonic()
    try:
        for batch_keys, vectors_by_store in zip(key_batches, results, strict=True):
            for index, vectors in vectors_by_store.items():
                for key, vector in zip(batch_keys, vectors, strict=True):
                    stores[index].add_vector(key, vector)
            if time.monotonic() - last_save_time > _SAVE_INTERVAL_SECONDS:
                for store in stores:
                    store.save_vectors()
                last_save_time = time.monotonic()
    finally:
        for store in stores:
            store.save_vectors()


def _map_batches(
    extraction: Extraction,
    stores: Sequence[_FeatureStore],
    batches: Sequence[_Batch],
    thread_count: int,
) -> Iterator[dict[int, list[np.ndarray]]]:
    """Use threads, which start at once, unless the feature sets would wait for the GIL."""
    names = [store.spec.name for store in stores]
    pending_names = {names[index] for _, indices in batches for index in indices}
    gil_bound_names = pending_names & set(GIL_BOUND_FEATURE_SETS)
    worker_count = min(thread_count, get_core_count())
    if "compare" in pending_names and worker_count <= _MAX_THREADS_BESIDE_COMPARE:
        gil_bound_names.discard(VALIDATION_FEATURE_SET)
    function = extraction.options.function
    needs_processes = gil_bound_names or (function and not function.is_thread_safe)
    map_items = map_in_processes if needs_processes else map_in_threads
    processor = _BatchProcessor(extraction, names, [store.extractor for store in stores])
    label = f"Extracting {extraction.format_label(extraction.feature_set)}"
    return map_items(processor, batches, thread_count, label)


class _BatchProcessor:
    """Decodes a batch, and applies several extractors. A worker process loads its own once."""

    def __init__(
        self, extraction: Extraction, names: Sequence[str], extractors: Sequence[Extractor]
    ) -> None:
        self.extraction, self.names, self.extractors = extraction, names, extractors

    def __reduce__(self) -> tuple[Any, ...]:
        requests = tuple(zip(self.names, (e.options for e in self.extractors), strict=True))
        return _load_processor, (Path.cwd(), replace(self.extraction, companions=()), requests)

    def __call__(self, batch: _Batch) -> dict[int, list[np.ndarray]]:
        rows, indices = batch
        recordings = [(self._load_recording(row), row.band_rate) for row in rows]
        try:
            return {i: extract_feature_vectors(self.extractors[i], recordings) for i in indices}
        except FeatureFunctionError as error:
            raise AvddError(
                f"feature set {self.extraction.feature_set}, recording {rows[0].recording} of "
                f"{self.extraction.task.dataset}: {error.detail}"
            ) from None

    def _load_recording(self, row: Any) -> Recording:
        try:
            recording = load_row_recording(row)
        except UnusableAudioError as error:
            raise AvddError(f"{row.path} changed during the run ({error}). Run again.") from None
        if not (augmentation := self.extraction.augmentation):
            return recording
        # Imported here, because scipy.fft would add a third to the start-up of every other job.
        from avdd.audio.augmentation.excerpts import simulate_recording

        return simulate_recording(
            recording, augmentation.seed, row.copy_index, augmentation.excerpt_seconds
        )


def _load_processor(
    working_directory: Path, extraction: Extraction, requests: Sequence[FeatureRequest]
) -> _BatchProcessor:
    # A worker that joblib reuses may have started in another directory.
    os.chdir(working_directory)
    extractors = [_load_cached_extractor(*request) for request in requests]
    return _BatchProcessor(extraction, [name for name, _ in requests], extractors)


_load_cached_extractor = cache(load_extractor)


def get_shared_band_rate(first: pd.DataFrame, second: pd.DataFrame) -> int:
    """Return the `band_rate` at which the recordings `first` and `second` can be compared."""
    return combine_band_rates(rows.band_rate.iloc[0] for rows in (first, second))


def extract_shared_band_features(
    extraction: Extraction,
    inspected: pd.DataFrame,
    partner_inspected: pd.DataFrame,
    features_path: str,
    thread_count: int,
    discard_before: float = 0.0,
) -> FeatureTable:
    """Return the features of `inspected` at the bandwidth that it shares with a partner corpus.

    `features_path` holds its features at its own bandwidth, which are reused if that is the same.
    """
    band_rate = get_shared_band_rate(inspected, partner_inspected)
    if band_rate == inspected.band_rate.iloc[0]:
        return read_features(features_path)
    variant = replace(extraction, variant=f"-{band_rate}")
    rows = inspected.assign(band_rate=band_rate)
    return extract_features(variant, rows, thread_count, discard_before=discard_before)
