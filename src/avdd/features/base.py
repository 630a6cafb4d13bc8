"""The protocol of feature sets, and the one path from a signal to a feature vector."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Protocol, runtime_checkable

import numpy as np

from avdd.audio.recording import Recording
from avdd.core.errors import AvddError
from avdd.core.fingerprint import hash_implementation
from avdd.core.installation import require_full_package
from avdd.features.registry import FEATURE_SETS, OPENSMILE_FEATURE_SETS, USER_FUNCTION
from avdd.features.spec import ExtractorOptions

_MAX_BATCH_SECONDS = 600  # bounds the decoded audio that a thread holds


class Extractor(Protocol):
    """A feature set, ready to run. Several threads call it concurrently."""

    columns: list[str]
    # The options that recreate it, without any path.
    options: ExtractorOptions

    def __call__(self, signal: np.ndarray) -> np.ndarray:
        """Return float32 values of shape (len(columns),) for a 16 kHz `signal` of shape (n,)."""
        ...


@runtime_checkable
class RecordingExtractor(Protocol):
    """An Extractor that prepares the decoded recording itself."""

    def extract_recording(self, recording: Recording, band_rate: int) -> np.ndarray:
        """Return the features of `recording`, limited to the bandwidth of `band_rate`."""
        ...


@runtime_checkable
class BatchExtractor(Protocol):
    """An `Extractor` that prefers `batch_size` signals per call."""

    batch_size: int

    def extract_batch(self, signals: Sequence[np.ndarray]) -> np.ndarray:
        """Return shape (len(signals), columns); no row depends on the other 16 kHz `signals`."""
        ...


type ExtractorFactory = Callable[[ExtractorOptions], Extractor]


def load_extractor(feature_set: str, options: ExtractorOptions) -> Extractor:
    """Return the extractor that the registry lists as `feature_set`, created with `options`."""
    if options.is_imported:
        raise AvddError(
            f"the feature set {feature_set} came from a table, so it cannot be computed from "
            "audio. Define it by a `function`, or score rows with load_model(...).classifier()."
        )
    if feature_set in OPENSMILE_FEATURE_SETS:
        require_full_package(f"the feature set {feature_set}", "opensmile")
    entry = USER_FUNCTION if options.function else FEATURE_SETS[feature_set]
    create_extractor: ExtractorFactory = entry.load()
    extractor = create_extractor(options)
    extractor.options = replace(extractor.options, preprocessing=options.preprocessing)
    return extractor


def hash_front_end(feature_set: str) -> str:
    """Return a hash of the code and libraries that determine the values of `feature_set`."""
    return hash_implementation(__name__, FEATURE_SETS.get(feature_set, USER_FUNCTION).module_name)


def extract_feature_vector(
    extractor: Extractor, recording: Recording, band_rate: int
) -> np.ndarray:
    """Return the finite features of `recording`, for training and inference alike.

    Args:
        extractor: The feature set, whose options hold the preprocessing.
        recording: It keeps its preprocessed samples, so other feature sets reuse them.
        band_rate: The signal is first limited to the bandwidth of this sample rate.

    Returns:
        Shape (len(extractor.columns),).
    """
    if isinstance(extractor, RecordingExtractor):
        values = extractor.extract_recording(recording, band_rate)
    else:
        values = extractor(
            recording.get_analysis_samples(band_rate, extractor.options.preprocessing)
        )
    return np.nan_to_num(values, posinf=0, neginf=0)


def extract_feature_vectors(
    extractor: Extractor, recordings: Sequence[tuple[Recording, int]]
) -> list[np.ndarray]:
    """Return `extract_feature_vector` of each (recording, band rate), in one batch if possible."""
    if len(recordings) > 1 and isinstance(extractor, BatchExtractor):
        preprocessing = extractor.options.preprocessing
        signals = [
            recording.get_analysis_samples(rate, preprocessing) for recording, rate in recordings
        ]
        return list(np.nan_to_num(extractor.extract_batch(signals), posinf=0, neginf=0))
    return [extract_feature_vector(extractor, *arguments) for arguments in recordings]


def group_by_duration(extractor: Extractor, durations: Sequence[float]) -> list[list[int]]:
    """Return batches of indices into `durations`, longest first, so that padding is minimal."""
    batch_size = extractor.batch_size if isinstance(extractor, BatchExtractor) else 1
    batches: list[list[int]] = []
    capacity = 0
    for index in np.argsort(np.negative(durations), kind="stable").tolist():
        if not batches or len(batches[-1]) >= capacity:
            batches.append([])
            capacity = min(batch_size, int(_MAX_BATCH_SECONDS / durations[index]))
        batches[-1].append(index)
    return batches
