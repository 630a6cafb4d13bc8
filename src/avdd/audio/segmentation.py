"""Locate the sustained /a/ and the sentences in a recording of a whole session.

A sustained vowel is an interval whose spectral envelope is stationary, and /a/ is the one whose
energy lies in the range of its first two formants. No step uses pitch, so aperiodic and whispered
voices are segmented like any other.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from avdd.audio.base import AudioSignal, DeclineReason, UnusableAudioError
from avdd.audio.envelope import FRAME_RATE, SpectralEnvelope

_TASK_NAMES = {"vowel_a": "sustained /a/", "phrase": "connected speech"}

_STATIONARY_WINDOW_FRAMES = 31
_MAX_STATIONARY_DEVIATION_DB = 2.7
_LEVEL_WEIGHT = 0.5
_MAX_ENVELOPE_DISTANCE_DB = 6.0
_MAX_VOICE_BREAK_FRAMES = 40
_MIN_PAUSE_FRAMES = 20
# A shorter stationary interval may be a syllable; it counts only at either end of the recording.
_MIN_LONG_VOWEL_FRAMES = 120
_MIN_SHORT_VOWEL_FRAMES = 50
_MAX_SENTENCE_FRAMES = 200
_MIN_OPENNESS_DB = -9.0
_MIN_SHORT_VOWEL_OPENNESS_DB = 0.0
_OPENNESS_TOLERANCE_DB = 6.0
_REPETITION_TOLERANCE_DB = 4.0
_MIN_REPETITION_OPENNESS_DB = -3.0
_MIN_SYLLABLE_FRAMES = 15
_SYLLABLE_RANGE_DB = 22.0
_MIN_PHRASE_FRAMES = 50
_PHRASE_MARGIN_FRAMES = 10


class Segment(NamedTuple):
    """An interval of a recording, in seconds."""

    start: float
    end: float

    def shift(self, seconds: float) -> Segment:
        """Return the interval moved later by seconds."""
        return Segment(self.start + seconds, self.end + seconds)

    def extract_signal(self, signal: AudioSignal) -> AudioSignal:
        """Return the view of `signal` that lies in the interval."""
        samples, rate = signal
        return AudioSignal(samples[round(self.start * rate) : round(self.end * rate)], rate)


def create_missing_task_error(audio_type: str) -> UnusableAudioError:
    """Return the error for a recording in which the task `audio_type` was not found."""
    return UnusableAudioError(DeclineReason.TASK_NOT_FOUND, f"it has no {_TASK_NAMES[audio_type]}")


def find_segments(
    signal: AudioSignal, get_envelope: Callable[[], SpectralEnvelope], is_vowel_a: bool
) -> dict[str, Segment]:
    """Locate the tasks in `signal`, which may come in any order.

    Args:
        signal: The recording.
        get_envelope: Returns its envelope, which a very short `signal` does not have.
        is_vowel_a: Whether it is known to hold an /a/, so that its most open vowel is accepted.

    Returns:
        The segment of `vowel_a` and of `phrase`; a task that is absent has no key. Of several
        /a/, the first is returned. `phrase` spans the sentences and the pauses between them; if
        a sustained vowel interrupts them, it is the longer part.
    """
    samples, sample_rate = signal
    if len(samples) * FRAME_RATE <= _STATIONARY_WINDOW_FRAMES * sample_rate:
        return {}
    frames = get_envelope()
    vowels = _find_sustained_vowels(frames)
    vowel_a = _select_open_vowel(frames, vowels, -math.inf if is_vowel_a else _MIN_OPENNESS_DB)
    separators = [run for run in vowels if run == vowel_a or not _is_sentence(frames, run, vowels)]
    tasks = {"vowel_a": vowel_a, "phrase": _find_phrase(frames, separators)}
    last_frame = len(samples) * FRAME_RATE // sample_rate
    return {
        audio_type: Segment(run.start / FRAME_RATE, min(run.stop, last_frame) / FRAME_RATE)
        for audio_type, run in tasks.items()
        if run is not None
    }


def find_vowel_repetitions(
    envelope: SpectralEnvelope, is_vowel_a: bool, is_excluded: Callable[[Segment], bool]
) -> list[Segment]:
    """Return every sustained /a/ in `envelope` for which `is_excluded` is false, in order.

    `is_vowel_a` is as for `find_segments`.
    """

    def convert_run(run: slice) -> Segment:
        return Segment(
            run.start / FRAME_RATE, min(run.stop, len(envelope.level_db) - 1) / FRAME_RATE
        )

    if len(envelope.level_db) <= _STATIONARY_WINDOW_FRAMES:
        return []
    all_vowels = _find_sustained_vowels(envelope)
    vowels = [run for run in all_vowels if not is_excluded(convert_run(run))]
    first = _select_open_vowel(envelope, vowels, -math.inf if is_vowel_a else _MIN_OPENNESS_DB)
    if first is None:
        return []
    # The limit does not rise with the first's openness, since that /a/ may be another person's.
    min_openness_db = min(
        _compute_openness_db(envelope, first) - _REPETITION_TOLERANCE_DB,
        _MIN_REPETITION_OPENNESS_DB,
    )
    return [
        convert_run(run)
        for run in vowels
        if run == first
        or (
            _compute_openness_db(envelope, run) >= max(min_openness_db, _MIN_OPENNESS_DB)
            and not _is_sentence(envelope, run, all_vowels)
        )
    ]


def find_runs(mask: np.ndarray, min_gap: int = 1) -> list[slice]:
    """Return the runs of True in mask, joining those less than min_gap elements apart."""
    indices = np.flatnonzero(mask)
    groups = np.split(indices, np.flatnonzero(np.diff(indices) > min_gap) + 1)
    return [slice(int(group[0]), int(group[-1]) + 1) for group in groups if len(group)]


def _get_length(run: slice) -> int:
    return run.stop - run.start


def _compute_median_shape(frames: SpectralEnvelope, run: slice) -> np.ndarray:
    return np.median(frames.band_db[run] - frames.level_db[run, None], axis=0)


def _find_stationary_runs(frames: SpectralEnvelope) -> list[slice]:
    """Return the intervals with a stationary envelope, joined across voice breaks."""
    size = _STATIONARY_WINDOW_FRAMES
    # Tremor and spasms modulate the level of a vowel more than the shape of its envelope.
    mean_db = frames.band_db.mean(axis=1, keepdims=True)
    contours = frames.band_db - (1 - _LEVEL_WEIGHT) * mean_db
    deviation_db = np.sqrt(sliding_window_view(contours, size, axis=0).var(axis=2).mean(axis=1))
    is_stationary = deviation_db < _MAX_STATIONARY_DEVIATION_DB
    is_stationary &= sliding_window_view(frames.is_active, size).all(axis=1)
    runs: list[slice] = []
    for window_starts in find_runs(is_stationary):
        run = slice(window_starts.start, window_starts.stop + size - 1)
        if runs and run.start - runs[-1].stop <= _MAX_VOICE_BREAK_FRAMES:
            difference = _compute_median_shape(frames, run) - _compute_median_shape(
                frames, runs[-1]
            )
            if np.sqrt(np.mean(difference**2)) < _MAX_ENVELOPE_DISTANCE_DB:
                run = slice(runs.pop().start, run.stop)
        runs.append(run)
    return runs


def _compute_openness_db(frames: SpectralEnvelope, run: slice) -> float:
    """Compare the formant bands of /a/ (500 to 1,600 Hz) with those of /i/, on either side."""
    shape_db = _compute_median_shape(frames, run)
    return float(shape_db[1:3].mean() - (shape_db[0] + shape_db[3:5].max()) / 2)


def _find_sustained_vowels(frames: SpectralEnvelope) -> list[slice]:
    """Return the stationary intervals that are not syllables of a sentence."""
    active_count = np.cumsum(np.r_[0, frames.is_active])
    vowels = []
    for run in _find_stationary_runs(frames):
        length = _get_length(run)
        count_before = active_count[run.start]
        count_after = active_count[-1] - active_count[run.stop]
        is_short_open_vowel = (
            length >= _MIN_SHORT_VOWEL_FRAMES
            and min(count_before, count_after) < _MIN_PAUSE_FRAMES
            and _compute_openness_db(frames, run) > _MIN_SHORT_VOWEL_OPENNESS_DB
        )
        is_alone = length > 2 * (count_before + count_after)
        if length >= _MIN_LONG_VOWEL_FRAMES or is_short_open_vowel or is_alone:
            vowels.append(run)
    return vowels


def _is_sentence(frames: SpectralEnvelope, run: slice, vowels: list[slice]) -> bool:
    """Test for a short run amid speech, such as the all-voiced "We were away a year ago"."""
    is_speech = frames.is_active.copy()
    for vowel in vowels:
        is_speech[vowel] = False
    speech_count = min(is_speech[: run.start].sum(), is_speech[run.stop :].sum())
    return bool(_get_length(run) < _MAX_SENTENCE_FRAMES <= speech_count)


def _select_open_vowel(
    frames: SpectralEnvelope, vowels: list[slice], min_openness_db: float
) -> slice | None:
    """Return the first of the vowels that are about as open and as long as any other."""
    openness_db = np.array([_compute_openness_db(frames, run) for run in vowels])
    lengths = np.array([_get_length(run) for run in vowels])
    is_candidate = openness_db > min_openness_db
    if not is_candidate.any():
        return None
    is_candidate &= openness_db >= min(openness_db.max() - _OPENNESS_TOLERANCE_DB, 0)
    is_candidate &= lengths >= 0.6 * lengths[is_candidate].max()
    return vowels[int(is_candidate.argmax())]


def _find_phrase(frames: SpectralEnvelope, vowels: list[slice]) -> slice | None:
    """Return the longest stretch of speech that no sustained vowel interrupts."""
    is_outside_vowels = np.ones(len(frames.level_db), bool)
    for run in vowels:
        is_outside_vowels[run] = False
    stretches = [
        (sum(map(_get_length, utterances)), region, utterances)
        for region in find_runs(is_outside_vowels)
        if (utterances := _find_utterances(frames, region))
    ]
    if not stretches:
        return None
    frame_count, region, utterances = max(stretches, key=lambda stretch: stretch[0])
    # Beside a vowel, a cough or a few words are more likely than a very short sentence.
    if frame_count < _MIN_PHRASE_FRAMES * (2 if vowels else 1):
        return None
    return slice(
        max(utterances[0].start - _PHRASE_MARGIN_FRAMES, region.start),
        min(utterances[-1].stop + _PHRASE_MARGIN_FRAMES, region.stop),
    )


def _find_utterances(frames: SpectralEnvelope, region: slice) -> list[slice]:
    """Return the speech between pauses, without clicks, breaths and the adjacent vowels' edges."""
    min_peak_db = frames.level_db[region].max() - _SYLLABLE_RANGE_DB
    utterances = []
    for relative_run in find_runs(frames.is_active[region], _MIN_PAUSE_FRAMES):
        run = slice(region.start + relative_run.start, region.start + relative_run.stop)
        follows_vowel = run.start == region.start > 0
        precedes_vowel = run.stop == region.stop < len(frames.level_db)
        touches_vowel = follows_vowel or precedes_vowel
        min_length = _MIN_LONG_VOWEL_FRAMES if touches_vowel else _MIN_SYLLABLE_FRAMES
        if _get_length(run) >= min_length and frames.level_db[run].max() > min_peak_db:
            utterances.append(run)
    return utterances
