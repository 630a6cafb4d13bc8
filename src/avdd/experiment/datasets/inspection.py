"""Measuring every recording of a task, checking that it is usable, and setting the bandwidth."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from avdd.audio.artifacts import ARTIFACT_COLUMNS, measure_artifacts
from avdd.audio.bandwidth import select_corpus_band_rate, select_shared_band_rate
from avdd.audio.base import DeclineReason, TimeRange, UnusableAudioError
from avdd.audio.duplicates import compute_spectral_hash
from avdd.audio.quality import compute_loudness
from avdd.audio.recording import Recording, load_recording
from avdd.audio.segmentation import Segment
from avdd.core.concurrency import map_in_processes, map_in_threads
from avdd.core.errors import AvddError
from avdd.core.fingerprint import hash_implementation, hash_values
from avdd.core.sources import FileSource
from avdd.experiment.config.keys import TaskKey
from avdd.experiment.datasets.feature_cache import (
    add_cached_rows,
    discard_cached_rows,
    get_source_identifier,
    open_cache,
    read_cached_rows,
)

MEMBERSHIP_COLUMNS = ["pool_member", "is_selected"]
UNSELECTED_REASON = "not selected"
_MIN_PROCESS_POOL_ROWS = 1500  # the checks hold the GIL, but take only a few ms per recording
# `digest` hashes the decoded samples, so it is the same for a WAV and a FLAC of one recording.
_EMPTY_MEASURES = {
    "digest": "",
    "spectral_hash": "",
    "codec": "",
    "rate": 0,
    "effective_rate": 0,
    "duration": 0.0,
    "loudness": 0.0,
    **dict.fromkeys(ARTIFACT_COLUMNS, np.nan),
    "boundaries": "",
}


def inspect_dataset(
    listing: pd.DataFrame,
    task: TaskKey,
    cache_directory: Path,
    thread_count: int,
    discard_before: float = 0.0,
) -> pd.DataFrame:
    """Return the table of `inspect_audio` for a `listing` that also has `MEMBERSHIP_COLUMNS`.

    Each corpus is inspected whole, so its bandwidth and exclusions do not depend on the selection
    or on the other members. Unselected recordings then get the reason `UNSELECTED_REASON`.
    """
    tables = []
    for member, rows in listing.groupby("pool_member", sort=False):
        audio = rows.drop(columns=MEMBERSHIP_COLUMNS)
        inspected = inspect_audio(audio, task, cache_directory, thread_count, discard_before)
        inspected.loc[~rows.is_selected.to_numpy(), "reason"] = UNSELECTED_REASON
        tables.append(inspected.assign(pool_member=member))
    band_rate = combine_band_rates(table.band_rate.iloc[0] for table in tables)
    return pd.concat(tables, ignore_index=True).assign(band_rate=band_rate)


def inspect_audio(
    listing: pd.DataFrame,
    task: TaskKey,
    cache_directory: Path,
    thread_count: int,
    discard_before: float = 0.0,
) -> pd.DataFrame:
    """Return `listing` with each recording's measures, `band_rate`, and any `reason` to exclude it.

    Args:
        listing: One row per recording of `task`, with its file's signature.
        task: Names the progress bar.
        cache_directory: Holds the measures of unchanged files.
        thread_count: The number of files to decode concurrently.
        discard_before: Measures that were cached before this POSIX time are computed again.
    """
    root = open_cache(cache_directory)
    directory = root / "inspection" / hash_implementation(__name__)
    rows = list(listing.itertuples(index=False))
    keys = [f"{get_source_identifier(row)}/{hash_values(*row[2:])}" for row in rows]
    discard_cached_rows(root, directory, set(keys), discard_before)
    stored_rows = read_cached_rows(directory, set(keys))
    cached = {key: json.loads(text.item()) for key, text in stored_rows.items()}
    missing = {key: row for key, row in zip(keys, rows, strict=True) if key not in cached}
    label = f"Checking {task.dataset}/{task.audio_type}"
    map_rows = map_in_processes if len(missing) >= _MIN_PROCESS_POOL_ROWS else map_in_threads
    results = map_rows(_measure_recording, [*missing.values()], thread_count, label)
    cached |= dict(zip(missing, results, strict=True))
    # A failure may be the network drive's, so it is not cached.
    successes = [key for key in missing if not cached[key]["reason"]]
    add_cached_rows(
        directory, {key: np.array(json.dumps(cached[key]).encode()) for key in successes}
    )
    measures = pd.DataFrame([cached[key] for key in keys])
    return _assign_band_rate(pd.concat([listing.reset_index(drop=True), measures], axis=1))


def check_channel_settings(inspected: pd.DataFrame, dataset: str) -> None:
    """Apply `check_channel_setting` to each corpus in `inspected`, from `inspect_dataset`."""
    for member, rows in inspected.groupby("pool_member", sort=False):
        check_channel_setting(rows, str(member) or dataset)


def combine_band_rates(band_rates: Iterable[int]) -> int:
    """Return the `band_rate` at which corpora with these `band_rates` can be compared."""
    rates = {int(rate) for rate in band_rates}
    return select_shared_band_rate(list(rates)) if len(rates) > 1 else rates.pop()


def check_channel_setting(inspected: pd.DataFrame, dataset: str) -> None:
    """Raise AvddError if `inspected` has files whose channels differ and `dataset` names none."""
    ambiguous = inspected[inspected.reason == DeclineReason.CHANNELS_DIFFER]
    if len(ambiguous):
        raise AvddError(
            f"corpus {dataset}: the channels differ in {len(ambiguous):,} of its files, such as "
            f"{ambiguous.path.iloc[0]}. One may be a laryngograph, so set "
            f"corpora.{dataset}.channel to the microphone's: 0 for left, 1 for right."
        )


def load_row_recording(row: Any) -> Recording:
    """Decode the recording that `row` of a listing, a cohort or an inspected table describes.

    An inspected row has the `boundaries` of its task and its speech, so neither is located again.
    """
    recording = _load_file(row)
    if not (boundaries := getattr(row, "boundaries", "")):
        return recording.get_task(row.segment) if row.segment else recording
    segment, speech_intervals = json.loads(boundaries)
    recording = recording.cut(Segment(*segment)) if segment else recording
    recording.speech_intervals = [(start, stop) for start, stop in speech_intervals]
    return recording


def _load_file(row: Any) -> Recording:
    channel = None if row.channel < 0 else int(row.channel)
    return load_recording(FileSource(row.path, row.member), channel, TimeRange(row.start, row.end))


def _measure_recording(row: Any) -> dict[str, Any]:
    try:
        if row.defect:
            raise UnusableAudioError(DeclineReason.KNOWN_DEFECT, row.defect)
        file = _load_file(row)
        recording = file.get_task(row.segment) if row.segment else file
        recording.check_quality()
    except UnusableAudioError as error:
        return {**_EMPTY_MEASURES, "reason": error.reason, "detail": error.detail}
    signal, segment = recording.signal, file.segments[row.segment] if row.segment else None
    return {
        "digest": f"{hashlib.sha256(signal.samples.data).hexdigest()[:32]}-{signal.sample_rate}",
        "spectral_hash": compute_spectral_hash(signal),
        "codec": recording.codec,
        "rate": signal.sample_rate,
        "effective_rate": recording.effective_rate,
        "duration": recording.duration,
        "loudness": compute_loudness(signal),
        **measure_artifacts(recording),
        "boundaries": json.dumps([segment, recording.speech_intervals], default=int),
        "reason": "",
        "detail": "",
    }


def _assign_band_rate(inspected: pd.DataFrame) -> pd.DataFrame:
    usable = inspected[inspected.reason == ""]
    band_rate = select_corpus_band_rate(list(zip(usable.rate, usable.effective_rate, strict=True)))
    narrow_index = usable.index[usable.effective_rate < band_rate]
    inspected.loc[narrow_index, "reason"] = "too narrow"
    inspected.loc[narrow_index, "detail"] = (
        f"its bandwidth is below the corpus's {band_rate // 2:,} Hz"
    )
    return inspected.assign(band_rate=band_rate)
