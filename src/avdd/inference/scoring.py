"""From decoded recordings to a model's validated score and decision."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from avdd.audio.bandwidth import ANALYSIS_RATE
from avdd.audio.base import AudioSignal, DeclineReason, UnusableAudioError
from avdd.audio.decode import load_audio
from avdd.audio.preprocessing import STANDARD_PREPROCESSING
from avdd.audio.recording import Recording
from avdd.core.constants import HEALTHY, PATHOLOGICAL, SESSION_TASKS
from avdd.core.sources import FileSource
from avdd.features.base import Extractor, extract_feature_vector, load_extractor
from avdd.features.channel_descriptors import compute_channel_descriptors
from avdd.inference.input_validation import (
    check_descriptors,
    check_features,
    check_speech_duration,
    validate_signal,
)
from avdd.models.model import Model

NO_DECISION = "no_decision"


@dataclass(frozen=True)
class RecordingFeatures:
    """What a model reads of one recording.

    Attributes:
        features: By feature set and band rate.
        descriptors: The channel descriptors, by band rate.
        speech_seconds: The duration without pauses.
    """

    features: dict[tuple[str, int], np.ndarray]
    descriptors: dict[int, np.ndarray]
    speech_seconds: float

    def get_row(self, model: Model, audio_type: str) -> np.ndarray:
        """Return the input of the classifier of `audio_type` in `model`, shape (columns,)."""
        band_rate = model.audio_type_models[audio_type].band_rate
        return np.hstack([self.features[spec.name, band_rate] for spec in model.feature_sets])


class Prediction(NamedTuple):
    """One row of the output, without its file."""

    decision: str
    probability: float = math.nan
    reason: str = ""


def load_input(path: str, channel: int | None) -> AudioSignal:
    """Decode `channel` of an entry of `expand_directories`, or raise UnusableAudioError."""
    if Path(path).is_dir():
        raise UnusableAudioError(DeclineReason.EMPTY, "the directory holds no recordings")
    return load_audio(FileSource(path), channel)


def load_model_extractors(model: Model, encoder: str | None = None) -> list[Extractor]:
    """Return the extractors of `model`; `encoder` is the directory of its encoder, if local."""
    return [
        load_extractor(spec.name, replace(spec.options, model=encoder or spec.options.model))
        for spec in model.feature_sets
    ]


def extract_recording_features(
    model: Model, extractors: Sequence[Extractor], signal: AudioSignal
) -> RecordingFeatures:
    """Return what `model` reads of `signal`, or raise UnusableAudioError for an unusable one."""
    recording = Recording(signal)
    validate_signal(recording, model)
    preprocessing = model.preprocessing or STANDARD_PREPROCESSING
    features, descriptors = {}, {}
    for rate in {submodel.band_rate for submodel in model.audio_type_models.values()}:
        for spec, extractor in zip(model.feature_sets, extractors, strict=True):
            features[spec.name, rate] = extract_feature_vector(extractor, recording, rate)
        speech = recording.get_analysis_samples(rate, preprocessing)
        descriptors[rate] = compute_channel_descriptors(speech, rate)
    return RecordingFeatures(features, descriptors, len(speech) / ANALYSIS_RATE)


def select_tasks(model: Model, signal: AudioSignal) -> list[AudioSignal]:
    """Return the tasks that `model` reads if `signal` is a whole session, otherwise `[signal]`."""
    if model.format_version == 1 or not model.audio_type_models.keys() <= set(SESSION_TASKS):
        return [signal]
    recording = Recording(signal)
    recording.check_quality()
    if not recording.is_session:
        return [signal]
    return [recording.get_task(audio_type).signal for audio_type in model.audio_type_models]


def predict_visit(
    model: Model, visit: Sequence[RecordingFeatures], threshold: float | None = None
) -> Prediction:
    """Validate and classify the recordings of one case.

    Args:
        model: The detector.
        visit: One recording or, for a combined model, a vowel and its phrases.
        threshold: A higher score is pathological. The default weights both errors equally.
    """
    try:
        recordings = group_by_audio_type(model, visit)
        validate_recordings(model, recordings)
    except UnusableAudioError as error:
        return decline(error)
    score = compute_score(model, recordings)
    threshold = model.threshold if threshold is None else threshold
    decision = PATHOLOGICAL if score > threshold else HEALTHY
    if model.calibration is None:
        return Prediction(decision)
    return Prediction(decision, float(model.calibration.compute_probability(score)))


def decline(error: UnusableAudioError) -> Prediction:
    """Return the row of a recording that gets no decision because of `error`."""
    return Prediction(NO_DECISION, reason=str(error))


def compute_score(model: Model, recordings: dict[str, list[RecordingFeatures]]) -> float:
    """Return the weighted mean score of `recordings`, from `group_by_audio_type`."""
    score = 0.0
    for audio_type, takes in recordings.items():
        submodel = model.audio_type_models[audio_type]
        rows = np.array([take.get_row(model, audio_type) for take in takes])
        score += submodel.weight * float(np.mean(submodel.scorer(rows)))
    return model.score_mapping(score)


def compute_distance(model: Model, audio_type: str, recording: RecordingFeatures) -> float:
    """Return the distance of `recording` from the training rows of `audio_type`."""
    submodel = model.audio_type_models[audio_type]
    row = recording.get_row(model, audio_type)[None]
    return float(submodel.scorer.scaler.compute_distance(row)[0])


def validate_recordings(model: Model, recordings: dict[str, list[RecordingFeatures]]) -> None:
    """Raise UnusableAudioError if `model` declines any of `recordings`, by audio type."""
    for audio_type, takes in recordings.items():
        submodel = model.audio_type_models[audio_type]
        for take in takes:
            descriptors = take.descriptors[submodel.band_rate]
            if submodel.validator:
                check_descriptors(descriptors, submodel.validator, audio_type)
            check_speech_duration(submodel, take.speech_seconds)
            check_features(submodel, take.get_row(model, audio_type), descriptors)


def group_by_audio_type(
    model: Model, visit: Sequence[RecordingFeatures]
) -> dict[str, list[RecordingFeatures]]:
    """Assign each recording of `visit` to the audio type whose training rows are closest."""
    if len(model.audio_type_models) == 1:
        return {audio_type: list(visit) for audio_type in model.audio_type_models}
    vowels: list[RecordingFeatures] = []
    phrases: list[RecordingFeatures] = []
    for take in visit:
        is_vowel = compute_distance(model, "vowel_a", take) < compute_distance(
            model, "phrase", take
        )
        (vowels if is_vowel else phrases).append(take)
    if len(vowels) != 1 or not phrases:
        raise UnusableAudioError(
            DeclineReason.NOT_ONE_VISIT,
            "a combined model needs one vowel and at least one phrase, and detected "
            f"{len(vowels)} and {len(phrases)}; give each visit as a directory of its own",
        )
    return {"vowel_a": vowels, "phrase": phrases}
