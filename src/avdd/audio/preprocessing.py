"""Removal of pauses, DC offset and gain, shared by training and inference.

ComParE functionals change when the frame grid moves by one sample, so the cut points are exact:
they come from a per-sample envelope, relative to the speech level, and are then snapped to a
waveform peak inside the speech. Padding and gain therefore leave the output samples unchanged.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from avdd.audio.base import AudioSignal

type Interval = tuple[int, int]

_ENVELOPE_SECONDS = 0.025
# Subtracting a moving average of this length removes DC and rumble from the envelope.
_DETREND_SECONDS = 0.01
# The speech level is the envelope value that is exceeded for this total duration.
_SPEECH_LEVEL_SECONDS = 0.15
# Dips of the envelope that are shorter than this do not split an interval.
_MIN_GAP_SECONDS = 0.02
# An interval whose energy divided by its peak power is below this duration is a click.
_MAX_CLICK_SECONDS = 0.045
# An aperiodic interval this far below the speech level is a breath or background noise.
_BACKGROUND_DB = 10.0
_MIN_PERIODICITY = 0.5
_PERIODICITY_SECONDS = 0.06
_PERIODICITY_FRAME_COUNT = 3
_F0_RANGE_HZ = (60, 600)
# A steady edge of this duration gives the noise floor of a recording with a low SNR.
_NOISE_EDGE_SECONDS = 0.25
_MAX_NOISE_STD_DB = 2.0
_NOISE_MARGIN_DB = 5.0
_MAX_FRACTION_BELOW_NOISE = 0.03
# A cut point is the largest sample in this range of distances inside an interval's edge.
_SNAP_RANGE_SECONDS = (0.015, 0.04)
_FADE_SECONDS = 0.003
_DITHER_LENGTH = 2**16
# The longest analysis window of the feature sets is 0.128 s.
MIN_OUTPUT_SECONDS = 0.2


@dataclass(frozen=True)
class Preprocessing:
    """Parameters of `preprocessing: standard`, as a model stores them.

    Attributes:
        threshold_db: Audio more than this far below the speech level is non-speech.
        max_pause_seconds: Longer inner pauses are removed.
        level_dbfs: RMS level of the output.
        dither_db: The fixed noise floor lies this far below `level_dbfs`.
    """

    threshold_db: float = 25.0
    max_pause_seconds: float = 0.3
    level_dbfs: float = -23.0
    dither_db: float = 55.0

    def to_json(self) -> dict[str, float]:
        """Return the stored form. Its keys are part of the model and features formats."""
        return {
            "threshold_db": self.threshold_db,
            "max_pause_seconds": self.max_pause_seconds,
            "level_dbfs": self.level_dbfs,
            "dither_db": self.dither_db,
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, float]) -> Self:
        """Return the parameters that `to_json` stored as `stored`."""
        keys = ("threshold_db", "max_pause_seconds", "level_dbfs", "dither_db")
        return cls(*(float(stored[key]) for key in keys))


STANDARD_PREPROCESSING = Preprocessing()
PREPROCESSING_BY_NAME = {"standard": STANDARD_PREPROCESSING, "none": None}


def extract_speech(
    audio: AudioSignal, intervals: list[Interval], parameters: Preprocessing
) -> AudioSignal:
    """Join the `intervals` of `audio`, without DC offset and at the level in `parameters`.

    Returns:
        float32 samples at the rate of `audio`. If `intervals` last less than MIN_OUTPUT_SECONDS,
        they are its loudest part of that duration.
    """
    signal, sample_rate = audio
    min_length = round(MIN_OUTPUT_SECONDS * sample_rate)
    if sum(end - start for start, end in intervals) < min_length:
        center = int(_compute_envelope(signal, sample_rate).argmax())
        start = max(0, min(center - min_length // 2, len(signal) - min_length))
        intervals = [(start, start + min_length)]
    segments = [signal[start:end].astype(np.float64) for start, end in intervals]
    fade_length = round(_FADE_SECONDS * sample_rate)
    speech = np.concatenate([_fade_edges(part - part.mean(), fade_length) for part in segments])
    gain = 10 ** (parameters.level_dbfs / 20) / max(float(speech.std()), 1e-12)
    return AudioSignal((gain * speech).astype(np.float32), sample_rate)


def add_dither(signal: np.ndarray, parameters: Preprocessing) -> np.ndarray:
    """Add a fixed noise floor to a preprocessed signal that has the analysis sample rate.

    Normalization amplifies the quantization noise of a quiet 16-bit file, which the features
    would measure. The same noise samples mask it in every recording.
    """
    amplitude = 10 ** ((parameters.level_dbfs - parameters.dither_db) / 20)
    dithered = signal + amplitude * np.resize(_get_dither_samples(), len(signal))
    return np.clip(dithered, -1, 32767 / 32768)


@cache
def _get_dither_samples() -> np.ndarray:
    # Unlike Generator, RandomState guarantees the same stream in every numpy release.
    return np.random.RandomState(0).standard_normal(_DITHER_LENGTH).astype(np.float32)


def find_speech_intervals(
    signal: np.ndarray, sample_rate: int, parameters: Preprocessing = STANDARD_PREPROCESSING
) -> list[Interval]:
    """Locate the speech in a signal, by level relative to the speech itself.

    Args:
        signal: Samples, shape (sample_count,).
        sample_rate: Sample rate of `signal` in Hz.
        parameters: Threshold and longest pause.

    Returns:
        Ascending (start, end) sample indices, separated by pauses longer than
        `parameters.max_pause_seconds`. The list is empty for silence and for clicks.
    """
    # The explicit padding makes the edges of a file equivalent to edges with silence.
    padding = round(2 * _ENVELOPE_SECONDS * sample_rate)
    padded = np.pad(signal, padding)
    envelope = _compute_envelope(padded, sample_rate)
    ratio = 10 ** (-parameters.threshold_db / 10)

    threshold = ratio * _estimate_speech_power(envelope, sample_rate)
    candidates = _find_sustained_intervals(envelope, threshold, sample_rate)
    if not candidates:
        return []
    sustained = np.concatenate([envelope[start:end] for start, end in candidates])
    speech_power = _estimate_speech_power(sustained, sample_rate)

    def is_background(start: int, end: int) -> bool:
        peak_index = start + int(envelope[start:end].argmax())
        is_weak = envelope[peak_index] < speech_power * 10 ** (-_BACKGROUND_DB / 10)
        centers = np.linspace(start, end, _PERIODICITY_FRAME_COUNT + 2, dtype=int)[1:-1]
        return is_weak and all(
            _measure_periodicity(padded, center, sample_rate) < _MIN_PERIODICITY
            for center in (peak_index, *centers)
        )

    def find_speech(threshold: float) -> list[Interval]:
        intervals = _find_sustained_intervals(envelope, threshold, sample_rate)
        speech = [interval for interval in intervals if not is_background(*interval)]
        return _merge_intervals(speech, parameters.max_pause_seconds * sample_rate)

    intervals = find_speech(ratio * speech_power)
    noise_powers = [
        float(envelope[start:end].mean())
        for start, end in _get_edges(intervals, sample_rate)
        if _is_noise_floor(envelope[start:end], sustained) and is_background(start, end)
    ]
    if noise_powers:
        intervals = find_speech(max(noise_powers) * 10 ** (_NOISE_MARGIN_DB / 10))
    snapped = (_snap_to_peaks(padded, interval, sample_rate) for interval in intervals)
    clipped = ((max(start - padding, 0), min(end - padding, len(signal))) for start, end in snapped)
    return [(start, end) for start, end in clipped if start < end]


def _compute_moving_average(values: np.ndarray, length: int) -> np.ndarray:
    before = length // 2 + 1
    totals = np.zeros(len(values) + length)
    np.cumsum(values, dtype=np.float64, out=totals[before : before + len(values)])
    totals[before + len(values) :] = totals[before + len(values) - 1]
    return (totals[length:] - totals[:-length]) / length


def _compute_envelope(signal: np.ndarray, sample_rate: int) -> np.ndarray:
    """Return the short-time power at every sample."""
    detrended = signal - _compute_moving_average(signal, round(_DETREND_SECONDS * sample_rate))
    return _compute_moving_average(detrended**2, round(_ENVELOPE_SECONDS * sample_rate))


def _estimate_speech_power(envelope: np.ndarray, sample_rate: int) -> float:
    # A fixed rank, unlike a quantile, does not depend on the amount of silence.
    rank = min(round(_SPEECH_LEVEL_SECONDS * sample_rate), len(envelope))
    return max(float(np.partition(envelope, -rank)[-rank]), 1e-6 * float(envelope.max()))


def _find_sustained_intervals(
    envelope: np.ndarray, threshold: float, sample_rate: int
) -> list[Interval]:
    """Return the intervals in which `envelope` exceeds `threshold`, except clicks."""
    crossings = np.flatnonzero(np.diff(envelope > threshold, prepend=False, append=False))
    runs = [(start, end) for start, end in crossings.reshape(-1, 2).tolist()]
    intervals = _merge_intervals(runs, _MIN_GAP_SECONDS * sample_rate)
    click_length = _MAX_CLICK_SECONDS * sample_rate
    return [
        (start, end)
        for start, end in intervals
        if envelope[start:end].sum() > click_length * envelope[start:end].max()
    ]


def _merge_intervals(intervals: list[Interval], max_gap: float) -> list[Interval]:
    merged: list[Interval] = []
    for start, end in intervals:
        if merged and start - merged[-1][1] <= max_gap:
            start = merged.pop()[0]
        merged.append((start, end))
    return merged


def _get_edges(intervals: list[Interval], sample_rate: int) -> list[Interval]:
    """Return the first and last _NOISE_EDGE_SECONDS, clear of the envelope's own ramps."""
    if not intervals:
        return []
    margin = round(_ENVELOPE_SECONDS * sample_rate)
    length = round(_NOISE_EDGE_SECONDS * sample_rate)
    start, end = intervals[0][0] + margin, intervals[-1][1] - margin
    return [(start, start + length), (end - length, end)] if end - start > 2 * length else []


def _is_noise_floor(edge: np.ndarray, sustained: np.ndarray) -> bool:
    """Return whether the envelope `edge` is steady, and little of `sustained` lies below it."""
    is_below = sustained < edge.mean() * 10 ** (-_NOISE_MARGIN_DB / 10)
    is_steady = np.std(10 * np.log10(edge + 1e-30)) < _MAX_NOISE_STD_DB
    return bool(is_steady and is_below.mean() < _MAX_FRACTION_BELOW_NOISE)


def _measure_periodicity(signal: np.ndarray, center: int, sample_rate: int) -> float:
    """Return the peak of the normalized autocorrelation around the sample index `center`."""
    half_length = round(_PERIODICITY_SECONDS * sample_rate / 2)
    frame = signal[max(center - half_length, 0) : center + half_length].astype(np.float64)
    # Without the square root, the strongest resonance of a breath or of rumble looks periodic.
    spectrum = np.abs(np.fft.rfft(frame - frame.mean(), 4 * half_length))
    correlation = np.fft.irfft(spectrum**1.5)
    lags = slice(sample_rate // _F0_RANGE_HZ[1], sample_rate // _F0_RANGE_HZ[0])
    return float(correlation[lags].max() / max(correlation[0], 1e-30))


def _snap_to_peaks(signal: np.ndarray, interval: Interval, sample_rate: int) -> Interval:
    near, far = (round(seconds * sample_rate) for seconds in _SNAP_RANGE_SECONDS)
    start, end = interval
    return (
        start + near + int(signal[start + near : start + far].argmax()),
        end - far + int(signal[end - far : end - near].argmax()),
    )


def _fade_edges(segment: np.ndarray, fade_length: int) -> np.ndarray:
    ramp = np.linspace(0, 1, min(fade_length, len(segment) // 2), endpoint=False)
    segment[: len(ramp)] *= ramp
    segment[len(segment) - len(ramp) :] *= ramp[::-1]
    return segment
