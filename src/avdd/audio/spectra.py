"""Framing, short-time spectra and mel filters, which every spectral analysis shares."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from avdd.audio.base import AudioSignal

_MAX_LONG_TERM_FRAME_COUNT = 64
_MEL_OFFSET_HZ = 700
_MIN_MEL_HZ = 50


def split_frames(samples: np.ndarray, frame_length: int, hop_length: int) -> np.ndarray:
    """Return a view of the last axis of `samples` as shape (..., frame_count, frame_length)."""
    return sliding_window_view(samples, frame_length, axis=-1)[..., ::hop_length, :]


@cache
def get_hann_window(length: int) -> np.ndarray:
    """Return the periodic Hann window, as float32."""
    return np.hanning(length + 1)[:-1].astype(np.float32)


@cache
def get_blackman_window(length: int) -> np.ndarray:
    """Return the symmetric Blackman window, as float32."""
    return np.blackman(length).astype(np.float32)


def compute_spectra(frames: np.ndarray, window: np.ndarray) -> np.ndarray:
    """Return the complex spectrum of each of `frames`, in their precision."""
    # With the default `norm`, NumPy 2.6 converts float32 to float64, which takes 7 times as long.
    return np.fft.rfft(frames * (window * len(window)), norm="forward")


def compute_power_spectra(frames: np.ndarray, window: np.ndarray) -> np.ndarray:
    """Return the squared magnitudes of `compute_spectra`."""
    return np.abs(compute_spectra(frames, window)) ** 2


def compute_long_term_spectrum(
    signal: AudioSignal, frame_seconds: float = 0.032
) -> tuple[np.ndarray, np.ndarray]:
    """Compute the long-term average spectrum, from evenly spaced frames.

    Args:
        signal: At least one frame long.
        frame_seconds: The frame length, which is rounded to a power of two in samples.

    Returns:
        Frequencies in Hz and levels in dB, each of shape (frame length / 2 + 1,).
    """
    samples, sample_rate = signal
    length = 2 ** round(np.log2(frame_seconds * sample_rate))
    hop_length = max(length // 2, (len(samples) - length + 1) // _MAX_LONG_TERM_FRAME_COUNT)
    frames = split_frames(samples, length, hop_length)
    power = compute_power_spectra(frames - frames.mean(), get_blackman_window(length))
    return np.fft.rfftfreq(length, 1 / sample_rate), 10 * np.log10(power.mean(axis=0) + 1e-20)


@cache
def get_mel_filters(fft_size: int, sample_rate: int, band_count: int, max_hz: float) -> np.ndarray:
    """Return float32 triangles of unit sum from 50 Hz to `max_hz`, shape (bins, band_count)."""
    bounds = _MEL_OFFSET_HZ + _MIN_MEL_HZ, _MEL_OFFSET_HZ + max_hz
    edges = np.geomspace(*bounds, band_count + 2) - _MEL_OFFSET_HZ
    frequencies = np.fft.rfftfreq(fft_size, 1 / sample_rate)
    triangles = [np.interp(frequencies, band, (0, 1, 0)) for band in split_frames(edges, 3, 1)]
    return np.column_stack([triangle / triangle.sum() for triangle in triangles]).astype(np.float32)
