"""Smoothed cepstral peak prominence (CPPS).

The analysis runs on blocks of frames in NumPy. That is several times as fast as `Get CPPS`, and
gives the value of Praat 6.3, from which Parselmouth's Praat 6.1.38 differs by about 0.15 dB.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, sparse

from avdd.features.praat.backend import PraatObject, run_command

_MIN_F0_HZ = 60
MAX_F0_HZ = 330
_TIME_STEP_SECONDS = 0.002
_SAMPLE_RATE = 10_000
_WINDOW_SECONDS = 2 * (3 / _MIN_F0_HZ)
_FFT_SIZE = 1024
_BLOCK_FRAMES = 128
_PRE_EMPHASIS_HZ = 50
_QUEFRENCY_STEP_SECONDS = 1 / _SAMPLE_RATE
_TIME_WINDOW_SECONDS = 0.01
_QUEFRENCY_WINDOW_SECONDS = 0.001


class CepstralPeaks(NamedTuple):
    """The highest peak above the trend line in each frame; both have shape (frame_count,)."""

    prominence_db: np.ndarray
    quefrency_seconds: np.ndarray


def compute_cpps(sound: PraatObject) -> float:
    """Return the CPPS of a Praat Sound of at least 0.1 s, in dB."""
    power = compute_cepstrogram(sound)
    frame_count, bin_count = power.shape
    time_filter = _build_moving_average(frame_count, _TIME_WINDOW_SECONDS / _TIME_STEP_SECONDS, 0.5)
    quefrency_filter = _build_moving_average(
        bin_count, _QUEFRENCY_WINDOW_SECONDS / _QUEFRENCY_STEP_SECONDS, 0
    )
    smoothed = np.ascontiguousarray((time_filter @ power) @ quefrency_filter.T)
    return float(find_cepstral_peaks(smoothed, MAX_F0_HZ).prominence_db.mean(dtype=float))


def compute_cepstrogram(sound: PraatObject) -> np.ndarray:
    """Return the power cepstrogram of a Praat Sound, shape (frame_count, quefrency_count).

    It equals Praat's `To PowerCepstrogram: 60, 0.002, 5000, 50`.
    """
    resampled = run_command(sound, "Resample", _SAMPLE_RATE, 50)
    signal = resampled.values[0].copy()
    signal[1:] -= np.exp(-2 * np.pi * _PRE_EMPHASIS_HZ / _SAMPLE_RATE) * signal[:-1]

    # Frames often start halfway between two samples, so the order of these operations matters.
    duration = sound.dx * sound.nx
    window_seconds = min(_WINDOW_SECONDS, duration)
    frame_count = int((duration - window_seconds) / _TIME_STEP_SECONDS) + 1
    middle = sound.x1 - 0.5 * sound.dx + 0.5 * duration
    first_centre = middle - 0.5 * frame_count * _TIME_STEP_SECONDS + 0.5 * _TIME_STEP_SECONDS
    start_times = first_centre + np.arange(frame_count) * _TIME_STEP_SECONDS - window_seconds / 2
    padded_starts = np.floor((start_times - resampled.x1) / resampled.dx + 1 + 0.5).astype(int)

    length = round(window_seconds * _SAMPLE_RATE)
    window = np.exp(-48 * ((np.arange(length) - (length - 1) / 2) / (length + 1)) ** 2)
    window = (window - np.exp(-12)) / (1 - np.exp(-12)) / _SAMPLE_RATE
    all_frames = sliding_window_view(np.pad(signal, (1, 2)), length)
    cepstra = np.empty((frame_count, _FFT_SIZE // 2 + 1), np.float32)
    for first in range(0, frame_count, _BLOCK_FRAMES):
        block = slice(first, first + _BLOCK_FRAMES)
        frames = all_frames[padded_starts[block]]
        spectra = fft.rfft((frames - frames.mean(axis=1, keepdims=True)) * window, _FFT_SIZE)
        log_power = np.log(spectra.real**2 + spectra.imag**2 + 1e-300)
        cepstra[block] = fft.dct(log_power, type=1)
    return (cepstra * np.float32(_SAMPLE_RATE / _FFT_SIZE)) ** 2


def find_cepstral_peaks(power: np.ndarray, max_f0_hz: float) -> CepstralPeaks:
    """Find each frame's peak between 60 Hz and max_f0_hz, with parabolic interpolation.

    Args:
        power: A power cepstrogram, shape (frame_count, quefrency_count).
        max_f0_hz: The highest F0 at which to search.
    """
    first = int(np.ceil(1 / max_f0_hz / _QUEFRENCY_STEP_SECONDS))
    last = int(1 / _MIN_F0_HZ / _QUEFRENCY_STEP_SECONDS)
    level_db = 10 * np.log10(power + 1e-30)
    slope, intercept = _fit_trend_lines(level_db)
    bins = np.arange(first - 1, last + 2)
    residual_db = np.maximum(level_db[:, bins] - slope * bins - intercept, 0)
    left, centre, right = residual_db[:, :-2], residual_db[:, 1:-1], residual_db[:, 2:]
    is_peak = (centre > left) & (centre >= right)
    offset = np.divide(
        (right - left) / 2, 2 * centre - left - right, out=np.zeros_like(centre), where=is_peak
    )
    height_db = centre + (right - left) * offset / 4
    best = height_db.argmax(axis=1)
    rows = np.arange(len(best))
    quefrency = (first + best + offset[rows, best]) * _QUEFRENCY_STEP_SECONDS
    return CepstralPeaks(height_db[rows, best], np.clip(quefrency, 1 / max_f0_hz, 1 / _MIN_F0_HZ))


def _fit_trend_lines(level_db: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fit each frame by Theil's incomplete method; returns columns of dB per bin, and of dB.

    Given a range that ends at 0, as the protocols do, Praat fits every quefrency except 0.
    """
    values = level_db[:, 1:]
    bins = np.arange(1, level_db.shape[1], dtype=level_db.dtype)
    pair_count = len(bins) // 2
    differences = values[:, -pair_count:] - values[:, :pair_count]
    slope = _compute_row_medians(differences) / (len(bins) - pair_count)
    return slope, _compute_row_medians(values - slope * bins)


def _compute_row_medians(values: np.ndarray) -> np.ndarray:
    # NumPy's vectorised sort is several times as fast as the partition that np.median uses.
    column_count = values.shape[1]
    middle = np.sort(values, axis=1)[:, (column_count - 1) // 2 : column_count // 2 + 1]
    return middle.mean(axis=1, keepdims=True)


def _build_moving_average(length: int, width: float, margin: float) -> sparse.csr_array:
    """Return the matrix that averages a linearly interpolated series over width samples.

    The series is constant for margin samples beyond either end, where the windows are cut off.
    """

    def integrate_triangle(upper_limit: np.ndarray) -> np.ndarray:
        clipped = np.clip(upper_limit, -1, 1)
        return clipped - clipped * np.abs(clipped) / 2

    radius = int(np.ceil(width / 2))
    rows = np.arange(length)[:, None]
    columns = rows + np.arange(-radius, radius + 1)
    weights = integrate_triangle(np.minimum(rows + width / 2, length - 1 + margin) - columns)
    weights -= integrate_triangle(np.maximum(rows - width / 2, -margin) - columns)
    weights /= weights.sum(axis=1, keepdims=True)
    indices = np.broadcast_to(rows, columns.shape).ravel(), columns.clip(0, length - 1).ravel()
    return sparse.csr_array((weights.ravel(), indices), shape=(length, length), dtype=np.float32)
