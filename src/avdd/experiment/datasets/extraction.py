"""Extracting the features that the cache lacks, and no others."""

import sys
import time
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from avdd.audio.augmentation.excerpts import simulate_excerpt
from avdd.audio.base import UnusableAudioError
from avdd.audio.recording import Recording
from avdd.core.concurrency import map_in_processes, map_in_threads
from avdd.core.errors import AvddError
from avdd.core.fingerprint import hash_implementation, hash_values
from avdd.experiment.config.keys import Shard, TaskKey
from avdd.experiment.config.settings import AugmentationSettings
from avdd.experiment.datasets.augmentation import create_copy_rows
from avdd.experiment.datasets.feature_cache import add_cached_rows, open_cache, read_cached_rows
from avdd.experiment.datasets.feature_store import FeatureTable, read_features
from avdd.experiment.datasets.inspection import load_row_recording
from avdd.experiment.datasets.pooling import combine_band_rates
from avdd.features.base import (
    extract_feature_vectors,
    group_by_duration,
    hash_front_end,
    load_extractor,
)
from avdd.features.registry import GIL_BOUND_FEATURE_SETS
from avdd.features.spec import ExtractorOptions, FeatureSetSpec
from avdd.features.user_function import FeatureFunctionError, FunctionExtractor

_SAVE_INTERVAL_SECONDS = 1.0


@dataclass(frozen=True)
class Extraction:
    """One feature set of one task, and the cache that it goes through."""

    task: TaskKey
    feature_set: str
    options: ExtractorOptions
    cache_directory: Path
    # Marks another bandwidth in progress messages, such as "-6800".
    variant: str = ""
    # If it is given, the rows are those of the recordings' simulated copies.
    augmentation: AugmentationSettings | None = None

    @property
    def label(self) -> str:
        """Its name in progress messages."""
        suffix = self.variant + (" (augmented)" if self.augmentation else "")
        return f"{self.task.dataset}/{self.task.audio_type}/{self.feature_set}{suffix}"


def extract_features(
    extraction: Extraction, inspected: pd.DataFrame, thread_count: int, shard: Shard | None = None
) -> FeatureTable:
    """Return the features of the usable recordings, and add the new ones to the cache.

    Args:
        extraction: The feature set and its cache.
        inspected: The table from `inspect_audio`.
        thread_count: The number of recordings to extract concurrently.
        shard: Limits the work to one part of the usable recordings.
    """
    usable = inspected[inspected.reason == ""]
    if shard:
        usable = usable.iloc[shard.number - 1 :: shard.total]
    if augmentation := extraction.augmentation:
        # Imported here, because scipy.fft would add a third to the start-up of every other job.
        from avdd.audio.augmentation.channel_simulation import simulate_copy

        usable = create_copy_rows(usable, augmentation.copies)
    extractor = load_extractor(extraction.feature_set, extraction.options)
    recordings = list(usable.itertuples(index=False))

    def decode_row(row: Any) -> tuple[Recording, int]:
        try:
            recording = load_row_recording(row)
        except UnusableAudioError as error:
            raise AvddError(f"{row.path} changed during the run ({error}). Run again.") from None
        if augmentation and (seconds := augmentation.excerpt_seconds):
            recording = Recording(
                simulate_excerpt(recording.signal, augmentation.seed, row.copy_index, seconds)
            )
        elif augmentation:
            recording = Recording(
                simulate_copy(recording.signal, augmentation.seed, row.copy_index)
            )
        return recording, row.band_rate

    def extract_rows(batch: list[Any]) -> list[np.ndarray]:
        try:
            return extract_feature_vectors(extractor, [decode_row(row) for row in batch])
        except FeatureFunctionError as error:
            raise AvddError(
                f"feature set {extraction.feature_set}, recording {batch[0].recording} of "
                f"{extraction.task.dataset}: {error.detail}"
            ) from None

    root = open_cache(extraction.cache_directory)
    code_digest, new_columns = hash_front_end(extraction.feature_set), {}
    if isinstance(extractor, FunctionExtractor):
        # A function's columns are unknown until it has run, so the cache keeps them too.
        code_digest = hash_values(code_digest, extraction.options, extractor.digest)
        if cached := read_cached_rows(root / "columns" / code_digest, {"columns"}):
            extractor.set_columns(cached["columns"].tolist())
        elif recordings:
            extract_rows(recordings[:1])
            new_columns["columns"] = np.array(extractor.columns)
    spec = FeatureSetSpec(extraction.feature_set, extractor.options, len(extractor.columns))
    directory = root / "features" / hash_values(spec.to_json(), code_digest)
    keys = [f"{row.digest}/{row.band_rate}" for row in recordings]
    if augmentation:
        simulation_digest = hash_implementation(simulate_copy.__module__)
        directory /= f"augmented-{hash_values(augmentation.seed, simulation_digest)}"
        if seconds := augmentation.excerpt_seconds:
            excerpt_digest = hash_implementation(simulate_excerpt.__module__)
            directory /= f"excerpts-{hash_values(seconds, excerpt_digest)}"
        keys = [f"{key}/{row.copy_index}" for key, row in zip(keys, recordings, strict=True)]
    rows = read_cached_rows(directory, set(keys))
    missing = {key: row for key, row in zip(keys, recordings, strict=True) if key not in rows}
    missing_keys, durations = list(missing), [row.duration for row in missing.values()]
    batches = [[missing_keys[i] for i in each] for each in group_by_duration(extractor, durations)]
    label = f"Extracting {extraction.label}"
    row_batches = [[missing[key] for key in batch] for batch in batches]
    function = extraction.options.function
    is_serial = bool(function and not function.is_thread_safe)
    needs_processes = is_serial or extraction.feature_set in GIL_BOUND_FEATURE_SETS
    map_batches = map_in_processes if needs_processes else map_in_threads
    vectors = chain.from_iterable(map_batches(extract_rows, row_batches, thread_count, label))
    unsaved_rows, last_save_time = {}, time.monotonic()
    try:
        for key, vector in zip(chain(*batches), vectors, strict=True):
            rows[key] = unsaved_rows[key] = vector
            if time.monotonic() - last_save_time > _SAVE_INTERVAL_SECONDS:
                add_cached_rows(directory, unsaved_rows)
                unsaved_rows, last_save_time = {}, time.monotonic()
    finally:
        add_cached_rows(directory, unsaved_rows)
    add_cached_rows(root / "columns" / code_digest, new_columns)
    noun = "copies" if augmentation else "recordings"
    counts = f"extracted {len(missing):,} {noun}, reused {len(keys) - len(missing):,}"
    print(f"{extraction.label}: {counts}", file=sys.stderr)
    values = np.array([rows[key] for key in keys], np.float32).reshape(len(keys), spec.width)
    return FeatureTable(usable.recording.tolist(), extractor.columns, values, spec)


def get_shared_band_rate(first: pd.DataFrame, second: pd.DataFrame) -> int:
    """Return the `band_rate` at which the recordings `first` and `second` can be compared."""
    return combine_band_rates(rows.band_rate.iloc[0] for rows in (first, second))


def extract_shared_band_features(
    extraction: Extraction,
    inspected: pd.DataFrame,
    partner_inspected: pd.DataFrame,
    features_path: str,
    thread_count: int,
) -> FeatureTable:
    """Return the features of `inspected` at the bandwidth that it shares with a partner corpus.

    `features_path` holds its features at its own bandwidth, which are reused if that is the same.
    """
    band_rate = get_shared_band_rate(inspected, partner_inspected)
    if band_rate == inspected.band_rate.iloc[0]:
        return read_features(features_path)
    variant = replace(extraction, variant=f"-{band_rate}")
    return extract_features(variant, inspected.assign(band_rate=band_rate), thread_count)
