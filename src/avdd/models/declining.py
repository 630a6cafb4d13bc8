"""Declining recordings that a model cannot judge, with a reason that says what to do."""

import numpy as np

from avdd.audio.base import DeclineReason, UnusableAudioError
from avdd.audio.quality import check_not_tone_or_noise
from avdd.audio.recording import Recording
from avdd.audio.sentences import check_is_sentences
from avdd.features.channel_descriptors import ARTICULATION_INDEX, MIN_SPEECH_ARTICULATION
from avdd.models.input_validator import (
    DISTANCE_DETECTOR,
    SEX_DETECTOR,
    TASK_DETECTOR,
    InputValidator,
    has_speaking_pitch,
)
from avdd.models.model import AudioTypeModel, Model

_MAX_DISTANCE_RATIO = 1.4
# PVQD's most clipped sentences have 1%.
_MAX_CLIPPED_PERCENT = 5

_CHANNEL_DIFFERENCES = {
    "room": "it is more reverberant than the training recordings",
    "site": "its room and microphone are unlike those of the training recordings",
    "noise": "its background noise is unlike that of the training recordings",
    "microphone": "its frequency response is unlike that of the training recordings",
    "codec": "it seems to have passed through a lossy codec",
}
_CHANNEL_ADVICE = (
    "record uncompressed, in a quiet room, with the corpus's equipment, "
    "or adapt a detector to this site with `avdd calibrate`"
)
_TEXT_ADVICE = (
    "record the text of the training corpus, or adapt the model to this one with `avdd calibrate`"
)
_UNFAMILIAR_TO_REGRESSOR = (
    "it resembles no training recording; check that this is the right file, and record it again "
    "close to the microphone"
)
_TASK_NAMES = {
    "vowel_a": "a sustained /a/",
    "phrase": "a spoken phrase",
    "recording": "the task of its training recordings",
}


def find_signal_decline(model: Model, recording: Recording) -> UnusableAudioError | None:
    """Return why `model` declines `recording` before any feature is computed, if it does.

    `recording` has passed `check_quality`.
    """
    band_rate = max(submodel.band_rate for submodel in model.audio_type_models.values())
    try:
        if model.analyzes_speech:
            recording.check_is_voice()
        else:
            check_not_tone_or_noise(recording.signal)
        recording.check_bandwidth(band_rate)
        # A regressor has no channel detectors, and would rate noise or distortion as dysphonia.
        if model.estimates_rating:
            recording.check_snr()
            _check_clipping(recording)
        if model.needs_sentences:
            check_is_sentences(recording)
    except UnusableAudioError as error:
        return error
    return None


def find_declines(
    submodel: AudioTypeModel,
    audio_type: str,
    features: np.ndarray,
    descriptors: np.ndarray,
    speech_seconds: np.ndarray,
) -> list[UnusableAudioError | None]:
    """Return, for each of n recordings, the most specific reason to decline it, or None.

    Args:
        submodel: The classifier and its input validation.
        audio_type: The task that it was trained on.
        features: Its input, shape (n, columns).
        descriptors: Channel descriptors, shape (n, descriptor_count).
        speech_seconds: The durations without pauses, shape (n,).
    """
    validator, subspace = submodel.validator, submodel.subspace
    violations = validator.find_violations(descriptors) if validator else [{}] * len(features)
    is_too_distant = _is_too_distant(submodel, features, descriptors)
    is_outside_subspace = np.zeros(len(features), bool)
    if subspace:
        scores = subspace.compute_scores(submodel.scorer.scaler(features))
        is_outside_subspace = scores > subspace.threshold

    def find_decline(index: int) -> UnusableAudioError | None:
        if validator and violations[index]:
            return _explain_content(
                violations[index], descriptors[index], validator, audio_type
            ) or _explain_channel(violations[index], audio_type)
        if (max_seconds := submodel.max_speech_seconds) and speech_seconds[index] > max_seconds:
            return UnusableAudioError(
                DeclineReason.OTHER_TEXT,
                "it has {seconds:.1f} s of speech, and the model's text has at most "
                "{max_seconds:.1f} s; " + _TEXT_ADVICE,
                seconds=float(speech_seconds[index]),
                max_seconds=max_seconds,
            )
        if is_too_distant[index]:
            return _create_unfamiliar_error()
        if not is_outside_subspace[index]:
            return None
        if validator and validator.expects_speech:
            return UnusableAudioError(
                DeclineReason.OTHER_TEXT,
                f"its words, language or room are unlike the training recordings'; {_TEXT_ADVICE}",
            )
        return _create_unfamiliar_error()

    return [find_decline(index) for index in range(len(features))]


def find_regression_decline(
    model: Model, features: np.ndarray, descriptors: np.ndarray, speech_seconds: float
) -> UnusableAudioError | None:
    """Like `find_declines`, for the vectors of one recording and with the limit of `model`."""
    [(audio_type, submodel)] = model.audio_type_models.items()
    [error] = find_declines(
        submodel, audio_type, features[None], descriptors[None], np.array([speech_seconds])
    )
    # Its detail advises `avdd calibrate`, which takes no such model.
    if error and error.reason is DeclineReason.UNFAMILIAR:
        return UnusableAudioError(error.reason, _UNFAMILIAR_TO_REGRESSOR)
    if not error and (max_ratio := model.max_distance_ratio):
        [distance] = submodel.scorer.scaler.compute_distance(features[None])
        if distance > max_ratio * submodel.training_distance_p99:
            return UnusableAudioError(DeclineReason.NOT_SPEECH, _UNFAMILIAR_TO_REGRESSOR)
    return error


def find_content_decline(
    submodel: AudioTypeModel, audio_type: str, descriptors: np.ndarray
) -> UnusableAudioError | None:
    """Return a decline of one recording that no channel explains: no voice, or another task."""
    if (validator := submodel.validator) is None:
        return None
    [violations] = validator.find_violations(descriptors[None])
    return _explain_content(violations, descriptors, validator, audio_type)


def _check_clipping(recording: Recording) -> None:
    if recording.clipped_percent > _MAX_CLIPPED_PERCENT:
        raise UnusableAudioError(
            DeclineReason.CLIPPED,
            "{clipped_percent:.0f}% of its samples are at the peak; lower the input gain",
            clipped_percent=recording.clipped_percent,
        )


def _is_too_distant(
    submodel: AudioTypeModel, features: np.ndarray, descriptors: np.ndarray
) -> np.ndarray:
    ratios = np.full(len(descriptors), _MAX_DISTANCE_RATIO)
    # Channel detectors also decline non-voice sounds. Without them, such a sound gets no margin.
    if submodel.validator and _CHANNEL_DIFFERENCES.keys().isdisjoint(submodel.validator.detectors):
        ratios[~has_speaking_pitch(descriptors)] = 1
    distances = submodel.scorer.scaler.compute_distance(features)
    return distances > ratios * submodel.training_distance_p99


def _explain_content(
    violations: dict[str, float],
    descriptors: np.ndarray,
    validator: InputValidator,
    audio_type: str,
) -> UnusableAudioError | None:
    if DISTANCE_DETECTOR in violations and not has_speaking_pitch(descriptors):
        return UnusableAudioError(
            DeclineReason.NOT_A_VOICE,
            "it has no pitch in a speaking range and resembles no training voice; if it is a "
            f"voice, record {_describe_task(audio_type)} again, close to the microphone in a "
            "quiet room",
        )
    # Noise and reverberation also raise a vowel's articulation, but not to that of speech.
    is_speech = descriptors[ARTICULATION_INDEX] > MIN_SPEECH_ARTICULATION
    if TASK_DETECTOR in violations and is_speech != validator.expects_speech:
        return _create_task_error(audio_type)
    return None


def _explain_channel(violations: dict[str, float], audio_type: str) -> UnusableAudioError:
    channels = violations.keys() & _CHANNEL_DIFFERENCES.keys()
    if TASK_DETECTOR in violations and not channels:
        return _create_task_error(audio_type)
    # A voice of the other sex also exceeds channel thresholds, but by less.
    if violations.get(SEX_DETECTOR, 0) > max((violations[name] for name in channels), default=0):
        return UnusableAudioError(
            DeclineReason.OTHER_SEX,
            "the model was trained on one sex, and this voice resembles the other; "
            "use the model for both sexes",
        )
    if channels:
        difference = _CHANNEL_DIFFERENCES[max(sorted(channels), key=violations.__getitem__)]
        return UnusableAudioError(
            DeclineReason.RECORDING_CHANNEL,
            "{difference}; " + _CHANNEL_ADVICE,
            difference=difference,
        )
    return _create_unfamiliar_error()


def _describe_task(audio_type: str) -> str:
    return _TASK_NAMES.get(audio_type, f"a recording of the type '{audio_type}'")


def _create_task_error(audio_type: str) -> UnusableAudioError:
    return UnusableAudioError(
        DeclineReason.WRONG_TASK,
        f"the model needs {_describe_task(audio_type)}; record that, or use another model",
    )


def _create_unfamiliar_error() -> UnusableAudioError:
    return UnusableAudioError(
        DeclineReason.UNFAMILIAR,
        "its features are outside the training distribution; check that it is a voice doing the "
        "model's task. If it is from another site, adapt the model with `avdd calibrate`",
    )
