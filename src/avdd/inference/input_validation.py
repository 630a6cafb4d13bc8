"""Declining recordings that a model cannot judge, with a reason that says what to do."""

import numpy as np

from avdd.audio.base import DeclineReason, UnusableAudioError
from avdd.audio.quality import check_not_tone_or_noise
from avdd.audio.recording import Recording
from avdd.features.channel_descriptors import ARTICULATION_INDEX, MIN_SPEECH_ARTICULATION
from avdd.models.input_validator import (
    DISTANCE_DETECTOR,
    SEX_DETECTOR,
    TASK_DETECTOR,
    InputValidator,
    has_speaking_pitch,
)
from avdd.models.model import AudioTypeModel, Model

MAX_DISTANCE_RATIO = 1.4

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
_TASK_NAMES = {
    "vowel_a": "a sustained /a/",
    "phrase": "a spoken phrase",
    "recording": "the task of its training recordings",
}


def validate_signal(recording: Recording, model: Model) -> None:
    """Raise UnusableAudioError if `recording` is unusable, no voice, or too narrow for `model`."""
    if model.format_version == 1:
        recording.check_quality()
        check_not_tone_or_noise(recording.signal)
    else:
        recording.check_is_voice()
    band_rate = max(submodel.band_rate for submodel in model.audio_type_models.values())
    if (effective_rate := recording.effective_rate) < band_rate:
        raise UnusableAudioError(
            DeclineReason.TOO_NARROW_IN_BANDWIDTH,
            f"bandwidth {effective_rate // 2:,} Hz is below the model's {band_rate // 2:,} Hz; "
            f"record at a sample rate of at least {band_rate:,} Hz, and not over a telephone line",
        )


def check_speech_duration(submodel: AudioTypeModel, speech_seconds: float) -> None:
    """Raise UnusableAudioError if `speech_seconds` is too long for the text of `submodel`."""
    if (max_seconds := submodel.max_speech_seconds) and speech_seconds > max_seconds:
        raise UnusableAudioError(
            DeclineReason.OTHER_TEXT,
            f"it has {speech_seconds:.1f} s of speech, and the model's text has at most "
            f"{max_seconds:.1f} s; {_TEXT_ADVICE}",
        )


def check_features(submodel: AudioTypeModel, features: np.ndarray, descriptors: np.ndarray) -> None:
    """Raise UnusableAudioError if `features`, shape (columns,), are unlike the training rows."""
    if _is_too_distant(submodel, features[None], descriptors[None])[0]:
        raise _create_unfamiliar_error()
    if not _is_outside_subspace(submodel, features[None])[0]:
        return
    if submodel.validator and submodel.validator.expects_speech:
        raise UnusableAudioError(
            DeclineReason.OTHER_TEXT,
            f"its words, language or room are unlike the training recordings'; {_TEXT_ADVICE}",
        )
    raise _create_unfamiliar_error()


def _is_outside_subspace(submodel: AudioTypeModel, features: np.ndarray) -> np.ndarray:
    if (subspace := submodel.subspace) is None:
        return np.zeros(len(features), bool)
    return subspace.compute_scores(submodel.scorer.scaler(features)) > subspace.threshold


def _is_too_distant(
    submodel: AudioTypeModel, features: np.ndarray, descriptors: np.ndarray
) -> np.ndarray:
    ratios = np.full(len(descriptors), MAX_DISTANCE_RATIO)
    # Channel detectors also decline non-voice sounds. Without them, such a sound gets no margin.
    if submodel.validator and _CHANNEL_DIFFERENCES.keys().isdisjoint(submodel.validator.detectors):
        ratios[~has_speaking_pitch(descriptors)] = 1
    distances = submodel.scorer.scaler.compute_distance(features)
    return distances > ratios * submodel.training_distance_p99


def find_declined_rows(
    submodel: AudioTypeModel,
    features: np.ndarray,
    descriptors: np.ndarray,
    speech_seconds: np.ndarray,
) -> np.ndarray:
    """Return shape (n,): which of n recordings the `check_` functions of this module decline."""
    is_declined = _is_too_distant(submodel, features, descriptors)
    is_declined |= _is_outside_subspace(submodel, features)
    is_declined |= speech_seconds > (submodel.max_speech_seconds or np.inf)
    if validator := submodel.validator:
        is_declined |= (validator.compute_scores(descriptors) > validator.thresholds).any(axis=1)
    return is_declined


def check_content(descriptors: np.ndarray, validator: InputValidator, audio_type: str) -> None:
    """Like `check_descriptors`, for what no channel explains: no voice, or another task."""
    violations = validator.find_violations(descriptors)
    if DISTANCE_DETECTOR in violations and not has_speaking_pitch(descriptors):
        raise UnusableAudioError(
            DeclineReason.NOT_A_VOICE,
            "it has no pitch in a speaking range and resembles no training voice; if it is a "
            f"voice, record {_describe_task(audio_type)} again, close to the microphone in a "
            "quiet room",
        )
    # Noise and reverberation also raise a vowel's articulation, but not to that of speech.
    is_speech = descriptors[ARTICULATION_INDEX] > MIN_SPEECH_ARTICULATION
    if TASK_DETECTOR in violations and is_speech != validator.expects_speech:
        raise _create_task_error(audio_type)


def check_descriptors(descriptors: np.ndarray, validator: InputValidator, audio_type: str) -> None:
    """Raise UnusableAudioError, with the most specific cause, if `validator` declines a recording.

    Args:
        descriptors: The recording's channel descriptors, shape (descriptor_count,).
        validator: The validator of the classifier for `audio_type`.
        audio_type: The task that the classifier was trained on.
    """
    if not (violations := validator.find_violations(descriptors)):
        return
    check_content(descriptors, validator, audio_type)
    channels = violations.keys() & _CHANNEL_DIFFERENCES.keys()
    if TASK_DETECTOR in violations and not channels:
        raise _create_task_error(audio_type)
    # A voice of the other sex also exceeds channel thresholds, but by less.
    if violations.get(SEX_DETECTOR, 0) > max((violations[name] for name in channels), default=0):
        raise UnusableAudioError(
            DeclineReason.OTHER_SEX,
            "the model was trained on one sex, and this voice resembles the other; "
            "use the model for both sexes",
        )
    if channels:
        difference = _CHANNEL_DIFFERENCES[max(sorted(channels), key=violations.__getitem__)]
        raise UnusableAudioError(
            DeclineReason.RECORDING_CHANNEL, f"{difference}; {_CHANNEL_ADVICE}"
        )
    raise _create_unfamiliar_error()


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
