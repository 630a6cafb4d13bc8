"""Acoustic Breathiness Index (Barsties v. Latoszek, Maryn, Gerrits and De Bodt 2017)."""

import math
from typing import NamedTuple

import numpy as np
from scipy import fft

from avdd.features.praat.backend import PraatObject, run_command
from avdd.features.praat.cepstrum import compute_cepstrogram, compute_cpps, find_cepstral_peaks
from avdd.features.praat.gne import compute_gne
from avdd.features.praat.voice_report import compute_voice_report

_WINDOW_SECONDS = 0.1
_SEARCH_RADIUS_HZ = 20
_COARSE_BIN_HZ = 6
_PROTOCOL_SAMPLE_RATE = 44_100
# Praat's 0 dB, and its level of an empty bin, which a DC bin can be.
_REFERENCE_POWER, _MIN_POWER = 4e-10, 1e-30


class _Ltas(NamedTuple):
    """Praat's long-term average spectrum; querying Praat's own object takes longer."""

    frequencies_hz: np.ndarray
    levels_db: np.ndarray

    def find_bins(self, low_hz: float, high_hz: float) -> slice:
        """Return the bins from `low_hz` to `high_hz`; without any, the two around that range."""
        first = self.frequencies_hz.searchsorted(low_hz)
        stop = self.frequencies_hz.searchsorted(high_hz, "right")
        return slice(first, stop) if first < stop else slice(first - 1, first + 1)

    def get_levels(self, low_hz: float, high_hz: float) -> np.ndarray:
        """Return the levels of `find_bins`."""
        return self.levels_db[self.find_bins(low_hz, high_hz)]


def compute_abi(voiced_speech: PraatObject, vowel: PraatObject) -> float:
    """Return the ABI, or NaN if one of its nine terms is undefined.

    Args:
        voiced_speech: The result of `extract_voiced_speech`.
        vowel: A Praat Sound of at most 3 s of sustained /a/, at the same sample rate.
    """
    sound = run_command([voiced_speech, vowel], "Concatenate")
    report = compute_voice_report(sound, "ac", pitch_range=(70, 600))
    high_frequency_noise, harmonic_depth_db, h1_h2_db = _compute_spectral_terms(sound)
    return 2.9257400394 * (
        5.0447730915
        - 0.172 * compute_cpps(sound)
        - 0.193 * report.jitter_local_percent
        - 1.283 * compute_gne(sound)
        - 0.396 * high_frequency_noise
        + 0.01 * harmonic_depth_db
        + 0.017 * h1_h2_db
        + 1.473 * report.shimmer_local_db
        - 0.088 * report.shimmer_local_percent
        - 68.295 * report.period_sd_seconds
    )


def _compute_spectral_terms(sound: PraatObject) -> list[float]:
    """Return the means of the three terms that are measured in consecutive windows."""
    fft_size = 2 ** math.ceil(math.log2(_WINDOW_SECONDS * sound.sampling_frequency))
    # At rates such as 16, 25 and 50 kHz, a window's FFT bins are wider than the protocol's 6 Hz.
    if sound.sampling_frequency / fft_size >= _COARSE_BIN_HZ:
        sound = run_command(sound, "Resample", _PROTOCOL_SAMPLE_RATE, 50)
    ends = np.arange(1, int(sound.duration / _WINDOW_SECONDS) + 1) * _WINDOW_SECONDS
    windows = [sound.extract_part(end - _WINDOW_SECONDS, end, preserve_times=True) for end in ends]
    cepstra = np.array([compute_cepstrogram(window)[0] for window in windows])
    f0_estimates_hz = 1 / find_cepstral_peaks(cepstra, max_f0_hz=400).quefrency_seconds
    terms = [_measure_window(*pair) for pair in zip(windows, f0_estimates_hz, strict=True)]
    return np.mean(terms, axis=0).tolist()


def _measure_window(window: PraatObject, f0_estimate_hz: float) -> tuple[float, float, float]:
    """Return the high-frequency noise, Dejonckere's harmonics-to-noise ratio, and H1-H2."""
    fft_size = 1 << (window.nx - 1).bit_length()
    power = np.abs(fft.rfft(window.values[0], fft_size)) ** 2
    power *= 2 * window.dx / fft_size / _REFERENCE_POWER
    frequencies_hz = fft.rfftfreq(fft_size, window.dx)
    bin_edges_hz = np.r_[0, frequencies_hz[1:] - frequencies_hz[1] / 2, frequencies_hz[-1]]
    cumulative_energy = np.r_[0, np.cumsum(power * np.diff(bin_edges_hz))]

    def compute_band_levels(edges_hz: np.ndarray) -> np.ndarray:
        edges_hz = np.minimum(edges_hz, frequencies_hz[-1])
        energy = np.diff(np.interp(edges_hz, bin_edges_hz, cumulative_energy))
        return 10 * np.log10(energy / np.maximum(np.diff(edges_hz), 1) + _MIN_POWER)

    # `To Ltas (1-to-1)`, and `To Ltas: 6` up to beyond the second harmonic.
    fine = _Ltas(frequencies_hz, 10 * np.log10(power + _MIN_POWER))
    coarse_edges_hz = np.arange(0, 1000, _COARSE_BIN_HZ)
    coarse = _Ltas(coarse_edges_hz[1:] - _COARSE_BIN_HZ / 2, compute_band_levels(coarse_edges_hz))
    floor_db = fine.get_levels(0, 10_000).min()
    low_band_db, high_band_db = compute_band_levels(np.array([0, 6000, 10_000])) - floor_db

    radius = _SEARCH_RADIUS_HZ
    f0_bins = coarse.find_bins(f0_estimate_hz - radius, f0_estimate_hz + radius)
    f0_hz = coarse.frequencies_hz[f0_bins][coarse.levels_db[f0_bins].argmax()]

    def get_peak_db(spectrum: _Ltas, harmonic: int) -> float:
        return spectrum.get_levels(harmonic * f0_hz - radius, harmonic * f0_hz + radius).max()

    first = math.ceil(500 / f0_hz)
    peaks_db = [get_peak_db(fine, index) for index in range(first, int(1500 / f0_hz) + 1)]
    valleys_db = [
        fine.get_levels(index * f0_hz + radius, (index + 1) * f0_hz - radius).min()
        for index in range(first, int(1500 / f0_estimate_hz))
    ]
    return (
        low_band_db / high_band_db if high_band_db > 0 else math.nan,
        float(np.mean(peaks_db) - np.mean(valleys_db)),
        get_peak_db(coarse, 1) - get_peak_db(coarse, 2),
    )
