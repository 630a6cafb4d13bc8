"""A model with its extractors loaded, which turns recordings into decisions or estimates.

A predictor is long-lived, prints nothing, and may be called from several threads.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from avdd.audio.bandwidth import ANALYSIS_RATE
from avdd.audio.base import DeclineReason, UnusableAudioError
from avdd.audio.preprocessing import STANDARD_PREPROCESSING
from avdd.audio.recording import AudioInput, Recording, load_recording
from avdd.audio.segmentation import Segment
from avdd.core.constants import HEALTHY, PATHOLOGICAL, SESSION_TASKS
from avdd.core.errors import AvddError
from avdd.core.io import PathLike
from avdd.features.base import extract_feature_vector, load_extractor
from avdd.features.channel_descriptors import compute_channel_descriptors
from avdd.models.declining import find_declines, find_regression_decline, find_signal_decline
from avdd.models.model import Detector, Model, Regressor
from avdd.models.pretrained import SEVERITY_MODEL
from avdd.models.regression import Estimate
from avdd.models.serialization import load_model

NO_DECISION = "no_decision"
# The mean features of connected speech are stable long before this duration.
_MAX_PHRASE_SECONDS = 60


@dataclass(frozen=True)
class RecordingFeatures:
    """What a model reads of one recording.

    Attributes:
        features: By feature set and band rate.
        descriptors: The channel descriptors, by band rate.
        speech_seconds: The duration without pauses.
        signal_error: Why its signal would be declined, if input validation is off.
        audio_type: Its task, if the user has stated it.
    """

    features: dict[tuple[str, int], np.ndarray]
    descriptors: dict[int, np.ndarray]
    speech_seconds: float
    signal_error: UnusableAudioError | None = None
    audio_type: str = ""

    def get_row(self, model: Model, audio_type: str) -> np.ndarray:
        """Return the input of the scorer of `audio_type` in `model`, shape (columns,)."""
        band_rate = model.audio_type_models[audio_type].band_rate
        return np.hstack([self.features[spec.name, band_rate] for spec in model.feature_sets])


class InputRows(NamedTuple):
    """The inputs of one audio type's model for n recordings, as `find_declines` takes them."""

    features: np.ndarray
    descriptors: np.ndarray
    speech_seconds: np.ndarray


class Prediction(NamedTuple):
    """A detector's result. Without input validation, it may have a decision and an `error`."""

    decision: str = NO_DECISION
    probability: float = math.nan
    error: UnusableAudioError | None = None


class Predictor[M: Model]:
    """The front end of a `model`.

    Args:
        model: Its extractors are loaded once, here.
        encoder: The directory of the model's encoder, to use instead of downloading it.
        input_validation: If False, whatever has features gets a result.

    Raises:
        AvddError: If an extractor cannot be loaded.
    """

    def __init__(self, model: M, encoder: str | None = None, input_validation: bool = True) -> None:
        self.model, self.input_validation = model, input_validation
        self._rates_speech = model.estimates_rating and "phrase" in model.audio_type_models
        self._extractors = {}
        for spec in model.feature_sets:
            options = replace(spec.options, model=encoder or spec.options.model)
            extractor = self._extractors[spec.name] = load_extractor(spec.name, options)
            if len(extractor.columns) != spec.width:
                raise AvddError(
                    f"the model is damaged: it reads {spec.width} columns of the feature set "
                    f"{spec.name}, which has {len(extractor.columns)}."
                )

    def select_tasks(self, recording: Recording) -> list[Recording]:
        """Return the model's tasks if `recording` is a whole session, otherwise `[recording]`."""
        if self._rates_speech:
            return [recording.get_task("phrase")]
        audio_types = self.model.audio_type_models.keys()
        if self.model.analyzes_speech and audio_types <= set(SESSION_TASKS):
            recording.check_quality()
            if recording.is_session:
                return [recording.get_task(audio_type) for audio_type in audio_types]
        return [recording]

    def extract_features(self, audio: AudioInput) -> list[RecordingFeatures]:
        """Return the features of each task in `audio`, or raise UnusableAudioError."""
        recording = load_recording(audio, self.model.channel)
        return [self.extract_task(task) for task in self.select_tasks(recording)]

    def extract_task(self, task: Recording) -> RecordingFeatures:
        """Like `extract_features`, for a recording that has been cut to one of the tasks."""
        if self._rates_speech and task.duration > _MAX_PHRASE_SECONDS:
            task = task.cut(Segment(0, _MAX_PHRASE_SECONDS))
        task.check_quality()
        if (error := find_signal_decline(self.model, task)) and self.input_validation:
            raise error
        preprocessing = self.model.preprocessing or STANDARD_PREPROCESSING
        features, descriptors, speech_seconds = {}, {}, 0.0
        for rate in {submodel.band_rate for submodel in self.model.audio_type_models.values()}:
            for name, extractor in self._extractors.items():
                features[name, rate] = extract_feature_vector(extractor, task, rate)
            speech = task.get_analysis_samples(rate, preprocessing)
            descriptors[rate] = compute_channel_descriptors(speech, rate)
            speech_seconds = len(speech) / ANALYSIS_RATE
        return RecordingFeatures(features, descriptors, speech_seconds, error)


class DetectionPredictor(Predictor[Detector]):
    """The predictor of a detector."""

    def extract_stated_task(self, task: Recording, audio_type: str) -> RecordingFeatures:
        """Return the features of `task`, which is known to hold just `audio_type`."""
        return replace(self.extract_task(task), audio_type=audio_type)

    def classify(self, *visit: AudioInput, operating_point: str | None = None) -> Prediction:
        """Decide one case: a recording, a session or, for a combined model, a vowel and phrases."""
        try:
            tasks = [task for audio in visit for task in self.extract_features(audio)]
        except UnusableAudioError as error:
            return Prediction(error=error)
        return classify_features(self.model, tasks, operating_point, self.input_validation)


class RegressionPredictor(Predictor[Regressor]):
    """The predictor of a regression model."""

    def estimate(self, audio: AudioInput) -> dict[str, Estimate]:
        """Return the estimate of each target for `audio`, which may be a whole session.

        Raises:
            UnusableAudioError: If the model declines `audio`.
        """
        [features] = self.extract_features(audio)
        return self.estimate_features(features)[0]

    def estimate_features(
        self, recording: RecordingFeatures
    ) -> tuple[dict[str, Estimate], UnusableAudioError | None]:
        """Return the estimates and, if input validation is off, the error that it would raise."""
        model, seconds = self.model, recording.speech_seconds
        rows = stack_features(model, model.audio_type, [recording])
        error = recording.signal_error or find_regression_decline(
            model, rows.features[0], rows.descriptors[0], seconds
        )
        if error and self.input_validation:
            raise error
        estimates = {
            target: Estimate(*regressor(rows.features, seconds)[0].tolist())
            for target, regressor in model.regressors.items()
        }
        return estimates, error


def load_predictor(
    model: Detector | Regressor | PathLike,
    encoder: str | None = None,
    input_validation: bool = True,
    trust: str | Collection[str] = (),
) -> DetectionPredictor | RegressionPredictor:
    """Return the predictor of `model`, with the arguments of `Predictor` and `load_model`."""
    loaded = model if isinstance(model, Detector | Regressor) else load_model(model, trust)
    if isinstance(loaded, Regressor):
        return RegressionPredictor(loaded, encoder, input_validation)
    return DetectionPredictor(loaded, encoder, input_validation)


def load_severity_predictor(encoder: str | None = None) -> RegressionPredictor:
    """Return the predictor of `pretrained:severity`, whose targets are four CAPE-V ratings.

    Raises:
        AvddError: If its encoder can neither be downloaded nor read from the directory `encoder`.
    """
    predictor = load_predictor(SEVERITY_MODEL, encoder)
    assert isinstance(predictor, RegressionPredictor)
    return predictor


def classify_features(
    model: Detector,
    visit: Sequence[RecordingFeatures],
    operating_point: str | None = None,
    input_validation: bool = True,
) -> Prediction:
    """Validate and classify one case, whose features may come from another model's front end."""
    threshold = model.get_threshold(operating_point)
    if model.decline_reason:
        detail = model.decline_reason.removeprefix(f"{DeclineReason.MODEL_AT_CHANCE}: ")
        return Prediction(error=UnusableAudioError(DeclineReason.MODEL_AT_CHANCE, detail))
    try:
        recordings = group_by_audio_type(model, visit)
    except UnusableAudioError as visit_error:
        return Prediction(error=visit_error)
    errors = [recording.signal_error for recording in visit]
    for audio_type, repetitions in recordings.items():
        rows = stack_features(model, audio_type, repetitions)
        if model.estimates_rating:
            errors += [find_regression_decline(model, *row) for row in zip(*rows, strict=True)]
        else:
            errors += find_declines(model.audio_type_models[audio_type], audio_type, *rows)
    if (error := next(filter(None, errors), None)) and input_validation:
        return Prediction(error=error)
    score = compute_score(model, recordings)
    probability = model.calibration.compute_probability(score) if model.calibration else math.nan
    return Prediction(PATHOLOGICAL if score > threshold else HEALTHY, float(probability), error)


def stack_features(
    model: Model, audio_type: str, recordings: Sequence[RecordingFeatures]
) -> InputRows:
    """Return what the part `audio_type` of `model` reads of `recordings`."""
    band_rate = model.audio_type_models[audio_type].band_rate
    return InputRows(
        np.array([recording.get_row(model, audio_type) for recording in recordings]),
        np.array([recording.descriptors[band_rate] for recording in recordings]),
        np.array([recording.speech_seconds for recording in recordings]),
    )


def compute_score(model: Detector, recordings: Mapping[str, Sequence[RecordingFeatures]]) -> float:
    """Return the weighted mean score of `recordings`, from `group_by_audio_type`."""
    score = total_weight = 0.0
    for audio_type, repetitions in recordings.items():
        submodel = model.audio_type_models[audio_type]
        rows = stack_features(model, audio_type, repetitions).features
        score += submodel.weight * float(np.mean(submodel.scorer(rows)))
        total_weight += submodel.weight
    return model.score_mapping(score / total_weight)


def group_by_audio_type(
    model: Model, visit: Sequence[RecordingFeatures]
) -> dict[str, list[RecordingFeatures]]:
    """Assign each recording of `visit` to its stated audio type, or else to the closest one."""
    if len(model.audio_type_models) == 1:
        return {audio_type: list(visit) for audio_type in model.audio_type_models}
    if model.fuses_named_types and all(recording.audio_type for recording in visit):
        stated_types = dict.fromkeys(recording.audio_type for recording in visit)
        return {name: [r for r in visit if r.audio_type == name] for name in stated_types}
    if model.fuses_named_types:
        raise UnusableAudioError(
            DeclineReason.NOT_ONE_VISIT,
            "this model cannot tell {audio_types} apart by their sound; give it a table with the "
            "columns path, speaker and audio_type",
            audio_types=", ".join(model.audio_type_models),
        )

    def compute_distance(recording: RecordingFeatures, audio_type: str) -> float:
        scaler = model.audio_type_models[audio_type].scorer.scaler
        return float(scaler.compute_distance(recording.get_row(model, audio_type)[None])[0])

    vowels: list[RecordingFeatures] = []
    phrases: list[RecordingFeatures] = []
    for recording in visit:
        is_vowel = compute_distance(recording, "vowel_a") < compute_distance(recording, "phrase")
        if recording.audio_type:
            is_vowel = recording.audio_type == "vowel_a"
        (vowels if is_vowel else phrases).append(recording)
    if len(vowels) != 1 or not phrases:
        raise UnusableAudioError(
            DeclineReason.NOT_ONE_VISIT,
            "a combined model needs one vowel and at least one phrase, and detected {vowel_count} "
            "and {phrase_count}; give each visit as a directory of its own",
            vowel_count=len(vowels),
            phrase_count=len(phrases),
        )
    return {"vowel_a": vowels, "phrase": phrases}
