"""Whether speech is fluent sentences, as a model that was trained on sentences needs."""

import numpy as np

from avdd.audio.base import DeclineReason, UnusableAudioError
from avdd.audio.envelope import FRAME_RATE
from avdd.audio.recording import Recording
from avdd.audio.segmentation import find_runs

# SVD's fastest phrases have 0.85 s.
_MIN_SPEECH_SECONDS = 0.7
# An utterance lies within this range of the speech level. A stop consonant is a shorter gap.
_UTTERANCE_RANGE_DB = 15
_MIN_GAP_FRAMES = 12
_MIN_UTTERANCE_FRAMES = 10
_MIN_UTTERANCE_COUNT = 5
# Sentences and the pauses between them modulate the level at these rates.
_SENTENCE_RATES_HZ = (0.15, 0.65)
_MODULATION_RANGE_DB = 30
# A severe disorder also shortens utterances, but they stay grouped into sentences.
_SENTENCE_SHARE_SECONDS = 1.5
_MIN_FLUENCY_SECONDS = 0.65
# A gate mutes the short gaps inside sentences too; an editor mutes only those between them.
_GATE_DEPTH_DB = 70
_MAX_GATE_FRAMES = 25
_MIN_GATE_COUNT = 5
_MAX_GATES_PER_SECOND = 1.0


def check_is_sentences(recording: Recording) -> None:
    """Raise UnusableAudioError if `recording` is isolated words, or passed a noise gate."""
    samples, sample_rate = recording.speech
    level_db = recording.envelope.level_db - np.quantile(recording.envelope.level_db, 0.9)
    if (
        len(samples) < _MIN_SPEECH_SECONDS * sample_rate
        or _compute_fluency_seconds(level_db) < _MIN_FLUENCY_SECONDS
    ):
        raise UnusableAudioError(
            DeclineReason.ISOLATED_WORDS,
            "it sounds like single words or counting; read whole sentences, without a pause "
            "between their words",
        )
    gaps = find_runs(level_db < -_GATE_DEPTH_DB)
    gate_count = sum(gap.stop - gap.start < _MAX_GATE_FRAMES for gap in gaps)
    if gate_count >= max(_MIN_GATE_COUNT, _MAX_GATES_PER_SECOND * recording.duration):
        raise UnusableAudioError(
            DeclineReason.GATED,
            "the recorder muted {gate_count} gaps between its syllables; turn off noise "
            "suppression and voice isolation, and record again",
            gate_count=gate_count,
        )


def _compute_fluency_seconds(level_db: np.ndarray) -> float:
    """Return the median utterance's duration, plus a term for the rhythm of sentences."""
    runs = find_runs(level_db > -_UTTERANCE_RANGE_DB, _MIN_GAP_FRAMES)
    lengths = np.array([run.stop - run.start for run in runs])
    if len(lengths := lengths[lengths >= _MIN_UTTERANCE_FRAMES]) < _MIN_UTTERANCE_COUNT:
        return np.inf
    median_length = np.quantile(lengths, 0.5, method="inverted_cdf", weights=lengths)
    contour = np.maximum(level_db, -_MODULATION_RANGE_DB)
    fft_size = 4 * len(contour)
    power = np.abs(np.fft.rfft(contour - contour.mean(), fft_size)) ** 2
    rates_hz = np.fft.rfftfreq(fft_size, 1 / FRAME_RATE)
    sentence_power, faster_power = np.add.reduceat(power, rates_hz.searchsorted(_SENTENCE_RATES_HZ))
    sentence_share = sentence_power / (sentence_power + faster_power)
    return float(median_length / FRAME_RATE + _SENTENCE_SHARE_SECONDS * sentence_share)
