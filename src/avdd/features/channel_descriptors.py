"""A compact description of a recording's channel, task and voice range, for input validation.

It is computed from the speech alone, and is the same for every system. Stored models hold
weights for these columns, so a change to their values needs a new model format.
"""

from functools import cache

import numpy as np

from avdd.audio.bandwidth import ANALYSIS_RATE
from avdd.audio.spectra import (
    compute_spectra,
    get_hann_window,
    get_mel_filters,
    split_frames,
)

# Resamplers attenuate the rest of the band by different amounts.
_USABLE_BAND_FRACTION = 0.88
# Power floor relative to the speech, above the dither of the preprocessing.
_POWER_FLOOR = 1e-5
_MEL_BAND_COUNT = 24
_MAX_MEL_HZ = 7000
_HARMONIC_COUNT = 12
_PERIOD_RANGE = (ANALYSIS_RATE // 600, ANALYSIS_RATE // 60)
_LPC_ORDER = 18
_HOP_LENGTH = 320
_MAX_SAMPLE_COUNT = 20 * ANALYSIS_RATE

_GROUP_WIDTHS = {
    "log_f0": 1,
    "articulation": 1,
    "level_range": 1,
    "loud_spectrum": _MEL_BAND_COUNT,
    "quiet_spectrum": _MEL_BAND_COUNT // 2,
    "spectrum_spread": _MEL_BAND_COUNT // 2,
    "level_change": 12,
    "flatness": 14,
    "valley": 14,
    "low_frequency": 16,
    "cepstral_peak": 4,
    "cepstral_ripple": 6,
    "harmonics": 11,
    "excitation": 14,
}
DESCRIPTOR_GROUPS = np.repeat(list(_GROUP_WIDTHS), list(_GROUP_WIDTHS.values()))
DESCRIPTOR_COUNT = len(DESCRIPTOR_GROUPS)
LOG_F0_INDEX, ARTICULATION_INDEX = 0, 1
CEPSTRAL_PEAK_INDEX = list(DESCRIPTOR_GROUPS).index("cepstral_peak") + 1
# Sustained vowels have an articulation of about 0.6, and connected speech of about 2.5.
MIN_SPEECH_ARTICULATION = 1.8


def compute_channel_descriptors(signal: np.ndarray, band_rate: int) -> np.ndarray:
    """Describe a preprocessed recording.

    Args:
        signal: At least 0.2 s of speech at 16 kHz; only the first 20 s are analyzed.
        band_rate: Twice the highest frequency that the corpus holds, in Hz.

    Returns:
        float32 values of shape (DESCRIPTOR_COUNT,), in the groups of DESCRIPTOR_GROUPS.
    """
    signal = signal[:_MAX_SAMPLE_COUNT]
    signal = (signal / (signal.std() + 1e-12)).astype(np.float32)
    max_hz = _USABLE_BAND_FRACTION * min(band_rate, ANALYSIS_RATE) / 2
    short_power = _get_power(_compute_spectra(signal, 512, max_hz))
    long_spectra = _compute_spectra(signal, 1024, max_hz, max_frame_count=40)
    long_power = _get_power(long_spectra)
    low_power = _get_power(_compute_spectra(signal, 2048, max_hz, max_frame_count=10)[:, :24])
    low_levels = _average_rows(np.log(low_power))
    groups = {
        **_describe_mel_spectrum(short_power),
        **_describe_fine_structure(short_power),
        **_describe_harmonics(long_power),
        "excitation": _describe_excitation(long_spectra, long_power),
        "low_frequency": np.concatenate([low_levels[:8], _average_groups(low_levels[8:], 2)]),
    }
    return np.concatenate([groups[name] for name in _GROUP_WIDTHS]).astype(np.float32)


def _compute_spectra(
    signal: np.ndarray, frame_length: int, max_hz: float, max_frame_count: int | None = None
) -> np.ndarray:
    position_count = len(signal) - frame_length + 1
    hop_length = max(_HOP_LENGTH, position_count // max_frame_count if max_frame_count else 0)
    frames = split_frames(signal, frame_length, hop_length)
    spectra = compute_spectra(frames, _get_unit_window(frame_length))
    spectra[:, round(max_hz / ANALYSIS_RATE * frame_length) :] = 0
    return spectra


def _get_power(spectra: np.ndarray) -> np.ndarray:
    power = np.abs(spectra)
    power *= power
    power += _POWER_FLOOR
    return power


def _log(values: np.ndarray) -> np.ndarray:
    return np.log(values + 1e-3)


# These arrays are small, so the overhead of np.mean and np.quantile would exceed their work.
def _average_rows(values: np.ndarray) -> np.ndarray:
    return _get_mean_weights(len(values)) @ values


def _average_columns(values: np.ndarray) -> np.ndarray:
    return values @ _get_mean_weights(values.shape[-1])


def _average_groups(values: np.ndarray, group_size: int) -> np.ndarray:
    """Return the mean of each `group_size` adjacent elements of the last axis."""
    return _average_columns(values.reshape(-1, group_size)).reshape(*values.shape[:-1], -1)


def _get_quantiles(values: np.ndarray, *fractions: float) -> np.ndarray:
    """Return nearest-rank quantiles along axis 0."""
    return np.sort(values, axis=0)[[int(fraction * len(values)) for fraction in fractions]]


def _compute_row_deviation(values: np.ndarray) -> np.ndarray:
    return np.sqrt(_average_rows((values - _average_rows(values)) ** 2))


def _describe_mel_spectrum(power: np.ndarray) -> dict[str, np.ndarray]:
    mel = np.log(power @ get_mel_filters(512, ANALYSIS_RATE, _MEL_BAND_COUNT, _MAX_MEL_HZ))
    level = np.log(_average_columns(power[:, 3:]))
    by_level, quiet_count = mel[np.argsort(level)], len(mel) // 3
    change = _average_groups(mel[1:] - mel[:-1], _MEL_BAND_COUNT // 6)
    # Articulation is the change of the smoothed spectral shape within 100 ms.
    shape = _average_groups(mel, _MEL_BAND_COUNT // 8) - _average_columns(mel)[:, None]
    shape = shape[:-2] + shape[1:-1] + shape[2:]
    distances = np.linalg.norm(shape[5:] - shape[:-5], axis=1)
    # Reverberation slows decays, which skews the level changes.
    skewness = _average_rows(change**2 * change) / (_average_rows(change**2) + 1e-3) ** 1.5
    return {
        "articulation": _log(_get_quantiles(distances, 0.5)),
        "level_range": _log(np.diff(_get_quantiles(level, 0.25, 0.75))),
        "loud_spectrum": _average_rows(by_level[quiet_count:]),
        "quiet_spectrum": _average_groups(_average_rows(by_level[:quiet_count]), 2),
        "spectrum_spread": _average_groups(_log(_compute_row_deviation(mel)), 2),
        "level_change": np.concatenate([_log(_average_rows(np.abs(change))), skewness]),
    }


def _describe_fine_structure(power: np.ndarray) -> dict[str, np.ndarray]:
    """Noise fills the valleys between harmonics, and codecs empty them."""
    bins = np.ascontiguousarray(power[:, 1:225])
    log_means = _average_rows(np.log(_average_groups(bins, 16)))
    minima = np.ascontiguousarray(bins.reshape(-1, 16).T).min(axis=0).reshape(-1, 14)
    return {
        "flatness": log_means - _average_groups(_average_rows(np.log(bins)), 16),
        "valley": np.log(_get_quantiles(minima, 0.2)[0]),
    }


def _describe_harmonics(power: np.ndarray) -> dict[str, np.ndarray]:
    """A room gives each harmonic its own gain, and turns F0 changes into amplitude changes."""
    log_power = np.log(power)
    cepstra = np.fft.irfft(log_power.astype(np.complex64))[:, :400]
    candidates = cepstra[:, slice(*_PERIOD_RANGE)]
    peaks, periods = candidates.max(axis=1), _PERIOD_RANGE[0] + candidates.argmax(axis=1)
    voiced = np.flatnonzero(peaks >= _get_quantiles(peaks, 0.4))
    jump_rate = np.mean(np.abs(np.diff(np.log(periods))) > 0.1)
    ripple = np.abs(_average_rows(cepstra))

    harmonic_bins = np.outer(1024 / periods[voiced], np.arange(1, _HARMONIC_COUNT + 1))
    neighbors = np.rint(harmonic_bins).astype(int) + np.arange(-2, 3)[:, None, None]
    levels = log_power[voiced[:, None], neighbors].max(axis=0)
    curvature = np.diff(levels, 2, axis=1)
    spreads = np.concatenate([_average_rows(np.abs(curvature)), _compute_row_deviation(curvature)])
    return {
        "log_f0": np.log(ANALYSIS_RATE / _get_quantiles(periods[voiced], 0.5)),
        "cepstral_peak": np.append(_log(np.abs(_get_quantiles(peaks, 0.25, 0.5, 0.75))), jump_rate),
        "cepstral_ripple": np.log(
            [_get_quantiles(ripple[2**k : 2 ** (k + 1)], 0.5)[0] + 1e-6 for k in range(3, 9)]
        ),
        "harmonics": np.append(
            _log(_average_groups(spreads, 2)), _average_rows(levels[:, 0] - levels[:, 1])
        ),
    }


def _describe_excitation(spectra: np.ndarray, power: np.ndarray) -> np.ndarray:
    """Measure the sharpness of the glottal pulses in the LPC residual, which rooms smear."""
    correlation = np.fft.irfft(power.mean(axis=0, dtype=np.float64))
    lags = np.arange(_LPC_ORDER)
    predictor = np.linalg.solve(correlation[np.abs(lags[:, None] - lags)], correlation[lags + 1])
    # The factor keeps the envelopes above _POWER_FLOOR.
    spectra = 1e3 * spectra[:, :352]
    residual = spectra * np.fft.rfft(np.append(1, -predictor), 1024)[:352].astype(np.complex64)
    kurtoses = []
    for start, end in ((0, 64), (64, 128), (128, 224), (224, 352), (0, 224)):
        envelope = _get_power(np.fft.ifft(residual[:, start:end]))
        kurtoses.append(_average_columns(envelope**2) / _average_columns(envelope) ** 2)
    skewnesses = []
    for band in (residual[:, :64], residual[:, :224], spectra[:, :32], spectra[:, :224]):
        # NumPy transforms several rows at once only if it need not pad them.
        analytic = np.fft.ifft(np.concatenate([band, np.zeros_like(band)], axis=1))
        envelope = _get_power(analytic)
        third_moments = np.vecdot(envelope, analytic) / analytic.shape[1]
        skewnesses.append(third_moments / _average_columns(envelope) ** 1.5)
    log_kurtoses = np.log(_get_quantiles(np.column_stack(kurtoses), 0.5, 0.85)).T.ravel()
    # The magnitude of the complex skewness measures phase coupling at any polarity.
    return np.concatenate([log_kurtoses, np.abs(np.mean(skewnesses, axis=1))])


@cache
def _get_mean_weights(count: int) -> np.ndarray:
    return np.full(count, 1 / count, np.float32)


@cache
def _get_unit_window(frame_length: int) -> np.ndarray:
    return get_hann_window(frame_length) / np.linalg.norm(get_hann_window(frame_length))
