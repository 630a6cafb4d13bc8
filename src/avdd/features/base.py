"""The protocol of feature sets, and the one path from a signal to a feature vector."""

from collections.abc import Callable
from dataclasses import replace
from typing import Protocol, runtime_checkable

import numpy as np

from avdd.audio.bandwidth import resample_for_analysis
from avdd.audio.base import AudioSignal
from avdd.audio.preprocessing import Preprocessing, add_dither, preprocess_signal
from avdd.core.errors import AvddError
from avdd.core.fingerprint import hash_implementation
from avdd.features.registry import FEATURE_SETS, USER_FUNCTION
from avdd.features.spec import ExtractorOptions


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

    def extract_recording(self, signal: AudioSignal, band_rate: int) -> np.ndarray:
        """Return the features of `signal`, limited to the bandwidth of `band_rate`."""
        ...


type ExtractorFactory = Callable[[ExtractorOptions], Extractor]


def load_extractor(feature_set: str, options: ExtractorOptions) -> Extractor:
    """Return the extractor that the registry lists as `feature_set`, created with `options`."""
    if options.is_imported:
        raise AvddError(
            f"the feature set {feature_set} came from a table, so it cannot be computed from "
            "audio. Define it by a `function`, or score rows with load_model(...).classifier()."
        )
    entry = USER_FUNCTION if options.function else FEATURE_SETS[feature_set]
    create_extractor: ExtractorFactory = entry.load()
    extractor = create_extractor(options)
    extractor.options = replace(extractor.options, preprocessing=options.preprocessing)
    return extractor


def hash_front_end(feature_set: str) -> str:
    """Return a hash of the code and libraries that determine the values of `feature_set`."""
    return hash_implementation(__name__, FEATURE_SETS.get(feature_set, USER_FUNCTION).module_name)


def prepare_signal(
    signal: AudioSignal, band_rate: int, preprocessing: Preprocessing | None
) -> np.ndarray:
    """Return the 16 kHz samples of `signal` after any `preprocessing`, within `band_rate`."""
    if preprocessing is None:
        return resample_for_analysis(signal, band_rate)
    speech = preprocess_signal(signal.samples, signal.sample_rate, preprocessing)
    resampled = resample_for_analysis(AudioSignal(speech, signal.sample_rate), band_rate)
    return add_dither(resampled, preprocessing)


def extract_feature_vector(extractor: Extractor, signal: AudioSignal, band_rate: int) -> np.ndarray:
    """Return the finite features of `signal`, for training and inference alike.

    Args:
        extractor: The feature set, whose options hold the preprocessing.
        signal: The decoded recording, at any sample rate.
        band_rate: The signal is first limited to the bandwidth of this sample rate.

    Returns:
        Shape (len(extractor.columns),).
    """
    if isinstance(extractor, RecordingExtractor):
        values = extractor.extract_recording(signal, band_rate)
    else:
        values = extractor(prepare_signal(signal, band_rate, extractor.options.preprocessing))
    return np.nan_to_num(values, posinf=0, neginf=0)
