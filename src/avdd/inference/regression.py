"""From decoded recordings to a regression model's estimates."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from avdd.audio.base import AudioSignal, DeclineReason, UnusableAudioError
from avdd.audio.recording import Recording
from avdd.core.concurrency import get_core_count, map_in_threads
from avdd.inference.scoring import (
    RecordingFeatures,
    compute_distance,
    extract_recording_features,
    load_input,
    load_model_extractors,
    select_tasks,
    validate_recordings,
)
from avdd.models.model import Model
from avdd.models.pretrained import SEVERITY_MODEL
from avdd.models.regression import Estimate
from avdd.models.serialization import load_model

REGRESSION_COLUMNS = ("file", "prediction", "prediction_low", "prediction_high", "reason")
# The mean features of connected speech are stable long before this duration.
MAX_PHRASE_SECONDS = 60
# docs/severity.md sets these limits beside PVQD's extremes.
MIN_SNR_DB = 18
MAX_CLIPPED_FRACTION = 0.05
_CLIPPING_LEVEL = 0.99
_UNFAMILIAR_DETAIL = (
    "it resembles no training recording; check that this is the right file, and record it again "
    "close to the microphone"
)


class RegressionPredictor:
    """A regression `model` with its extractors loaded. Threads may call it concurrently.

    Args:
        model: A model with `regressors`.
        encoder: The directory of the model's encoder, to use instead of downloading it.
    """

    def __init__(self, model: Model, encoder: str | None = None) -> None:
        self.model = model
        self._audio_type = next(iter(model.audio_type_models))
        self._extractors = load_model_extractors(model, encoder)

    def predict_recording(self, signal: AudioSignal) -> dict[str, Estimate]:
        """Like `predict_segment`, for a `signal` that may be a whole session."""
        if self._audio_type == "phrase":
            return self.predict_segment(Recording(signal).get_task("phrase").signal)
        return self.predict_segment(select_tasks(self.model, signal)[0])

    def predict_segment(self, signal: AudioSignal) -> dict[str, Estimate]:
        """Return the estimate of each target for `signal`, which holds the model's task alone.

        Raises:
            UnusableAudioError: If the model declines `signal`.
        """
        if self._audio_type == "phrase":
            samples, sample_rate = signal
            signal = AudioSignal(samples[: MAX_PHRASE_SECONDS * sample_rate], sample_rate)
        features = extract_recording_features(self.model, self._extractors, signal)
        _check_noise_and_clipping(signal)
        try:
            validate_recordings(self.model, {self._audio_type: [features]})
        except UnusableAudioError as error:
            if error.reason != "unfamiliar":
                raise
            # Its detail advises `avdd calibrate`, which takes no regression model.
            raise UnusableAudioError(error.reason, _UNFAMILIAR_DETAIL) from None
        self._check_distance(features)
        row = features.get_row(self.model, self._audio_type)[None]
        return {
            target: Estimate(*regressor(row, features.speech_seconds)[0].tolist())
            for target, regressor in self.model.regressors.items()
        }

    def _check_distance(self, features: RecordingFeatures) -> None:
        if (max_ratio := self.model.max_distance_ratio) is None:
            return
        p99 = self.model.audio_type_models[self._audio_type].training_distance_p99
        if compute_distance(self.model, self._audio_type, features) > max_ratio * p99:
            raise UnusableAudioError(DeclineReason.NOT_SPEECH, _UNFAMILIAR_DETAIL)


def _check_noise_and_clipping(signal: AudioSignal) -> None:
    """Raise UnusableAudioError for noise or distortion, which would be taken for dysphonia."""
    if (snr_db := Recording(signal).snr_db) < MIN_SNR_DB:
        raise UnusableAudioError(
            DeclineReason.TOO_NOISY,
            f"its SNR is {snr_db:.1f} dB, below {MIN_SNR_DB} dB; record in a quieter room, "
            "closer to the microphone",
        )
    # Relative to the peak, so that lowering the gain afterwards does not hide the clipping.
    magnitudes = np.abs(signal.samples)
    clipped_fraction = np.mean(magnitudes > _CLIPPING_LEVEL * magnitudes.max())
    if clipped_fraction > MAX_CLIPPED_FRACTION:
        raise UnusableAudioError(
            DeclineReason.CLIPPED,
            f"{clipped_fraction:.0%} of its samples are at the peak; lower the input gain",
        )


def predict_files(
    model: Model, paths: Sequence[str], channel: int | None, encoder: str | None
) -> pd.DataFrame:
    """Return REGRESSION_COLUMNS for the first target of `model`; see `predict` for the options."""
    predictor, target = RegressionPredictor(model, encoder), next(iter(model.regressors))
    channel = model.channel if channel is None else channel

    def predict_file(path: str) -> tuple[str, float, float, float, str]:
        try:
            return path, *predictor.predict_recording(load_input(path, channel))[target], ""
        except UnusableAudioError as error:
            return path, math.nan, math.nan, math.nan, str(error)

    rows = map_in_threads(predict_file, paths, get_core_count(), "Scoring")
    return pd.DataFrame(list(rows), columns=REGRESSION_COLUMNS)


def load_severity_predictor(encoder: str | None = None) -> RegressionPredictor:
    """Return the predictor of `pretrained:severity`, whose targets are four CAPE-V ratings.

    Raises:
        AvddError: If the `encoder` extra is missing, or the encoder can neither be downloaded nor
            read from the directory `encoder`.
    """
    return RegressionPredictor(load_model(SEVERITY_MODEL), encoder)
