"""Spectral statistics that complement ComParE, from numpy and scipy alone."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from scipy import fft, ndimage

from avdd.audio.bandwidth import ANALYSIS_RATE
from avdd.audio.spectra import (
    get_hann_window,
    get_mel_filters,
    split_frames,
)
from avdd.features.spec import ExtractorOptions

_HOP_LENGTH = 160
_POWER_FLOOR = 1e-6  # keeps the logarithm of digital silence finite
_BLOCK_FRAME_COUNT = 2048  # frames transformed at once, to bound memory
_MEL_BAND_COUNT = 64
_LOW_BIN_COUNT = 10  # 7.8 Hz apart: 0 to 70 Hz
_PERCENTILES = (5, 10, 25, 50, 75, 90, 95)

_COLUMNS: tuple[str, ...] = (
    *(
        f"mel{band}_{tercile}_{statistic}"
        for tercile, statistic, band in product(
            ("quiet", "middle", "loud"), ("mean", "std"), range(_MEL_BAND_COUNT)
        )
    ),
    *(
        f"cepstrum_{track}_{statistic}"
        for statistic, track in product(
            ("mean", "std", *(f"p{p}" for p in _PERCENTILES), "change"),
            ("prominence", "peak", "pitch", "slope", "intercept"),
        )
    ),
    *(
        f"low{index}_{statistic}"
        for statistic, index in product(("mean", "std"), range(_LOW_BIN_COUNT))
    ),
)


class SpectralExtractor:
    """An `Extractor` of log-mel, cepstral peak and low-frequency statistics."""

    options = ExtractorOptions()

    def __init__(self) -> None:
        self.columns = list(_COLUMNS)

    def __call__(self, signal: np.ndarray) -> np.ndarray:
        """Return float32 values of shape (len(columns),) for a 16 kHz `signal` of shape (n,)."""
        # Level depends on the microphone's gain and distance, so it is removed.
        centered = signal - signal.mean()
        scaled = centered / (centered.std() + 1e-9)
        extractors = (
            _compute_mel_statistics,
            _compute_cepstral_statistics,
            _compute_low_frequency_statistics,
        )
        return np.concatenate([extract(scaled) for extract in extractors]).astype(np.float32)


def create_extractor(options: ExtractorOptions) -> SpectralExtractor:
    """Return the extractor. It takes no `options`."""
    return SpectralExtractor()


def _compute_mel_statistics(signal: np.ndarray) -> np.ndarray:
    """Pool each loudness tercile separately, so that vowels do not mask weak sounds."""
    spectra, filters = (
        _iter_power_spectra(signal, window_length=400, fft_size=512),
        get_mel_filters(512, ANALYSIS_RATE, _MEL_BAND_COUNT, ANALYSIS_RATE / 2),
    )
    mel = np.concatenate([np.log(power @ filters + _POWER_FLOOR) for power in spectra])
    order = np.argsort(np.exp(mel).sum(axis=1), kind="stable")
    terciles = np.array_split(mel[order], 3)
    return np.concatenate(
        [np.r_[tercile.mean(axis=0), tercile.std(axis=0)] for tercile in terciles]
    )


def _compute_cepstral_statistics(signal: np.ndarray) -> np.ndarray:
    """Cepstral peak prominence needs no voicing decision, so severe voices have one too."""
    spectra = _iter_power_spectra(signal, window_length=1024, fft_size=2048)
    tracks = np.concatenate([_compute_cepstral_tracks(power) for power in spectra])
    log_mean_delta = np.log(np.abs(np.diff(tracks, axis=0)).mean(axis=0) + 1e-4)
    percentiles = np.percentile(tracks, _PERCENTILES, axis=0).ravel()
    return np.r_[tracks.mean(axis=0), tracks.std(axis=0), percentiles, log_mean_delta]


def _compute_cepstral_tracks(power: np.ndarray) -> np.ndarray:
    cepstrum = fft.irfft(np.log(power + _POWER_FLOOR))[:, :400]
    decibels = 10 * np.log10(np.maximum(ndimage.uniform_filter(cepstrum**2, 3), 1e-12))
    # The trend starts at 1 ms, past the vocal tract's part of the cepstrum.
    slope, intercept = np.polyfit(np.arange(16, 400), decibels[:, 16:].T, 1)
    periods = slice(ANALYSIS_RATE // 500, ANALYSIS_RATE // 60 + 1)
    period = periods.start + decibels[:, periods].argmax(axis=1)
    prominence = decibels[:, periods].max(axis=1) - (slope * period + intercept)
    peak = cepstrum[:, periods].max(axis=1)
    return np.column_stack([prominence, peak, np.log2(ANALYSIS_RATE / period), slope, intercept])


def _compute_low_frequency_statistics(signal: np.ndarray) -> np.ndarray:
    """Pool the energy below F0, which the mel bands omit. It includes room noise."""
    spectra = _iter_power_spectra(signal, window_length=2048, fft_size=2048)
    log_power = np.concatenate([np.log(power[:, :_LOW_BIN_COUNT] + 1e-8) for power in spectra])
    return np.r_[log_power.mean(axis=0), log_power.std(axis=0)]


def _iter_power_spectra(
    signal: np.ndarray, window_length: int, fft_size: int
) -> Iterator[np.ndarray]:
    frames = split_frames(signal, window_length, _HOP_LENGTH)
    window = get_hann_window(window_length)
    # Stored models were fitted to the rounding of SciPy's FFT, which differs from NumPy's.
    for start in range(0, len(frames), _BLOCK_FRAME_COUNT):
        yield np.abs(fft.rfft(frames[start : start + _BLOCK_FRAME_COUNT] * window, fft_size)) ** 2
