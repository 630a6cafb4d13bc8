"""A compact description of a recording's channel, task and voice range, for input validation.

It is computed from the speech alone, and is the same for every system. Stored models hold
weights for these columns, so a change to their values needs a new model format.
"""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

_SAMPLE_RATE = 16_000
# Resamplers attenuate the rest of the band by different amounts.
_USABLE_BAND_FRACTION = 0.88
# Power floor relative to the speech, above the dither of the preprocessing.
_POWER_FLOOR = 1e-5
_MEL_BAND_COUNT = 24
_HARMONIC_COUNT = 12
_PERIOD_RANGE = (_SAMPLE_RATE // 600, _SAMPLE_RATE // 60)
_LPC_ORDER = 18
_HOP_LENGTH = 320
_MAX_SAMPLE_COUNT = 20 * _SAMPLE_RATE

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
    max_hz = _USABLE_BAND_FRACTION * min(band_rate, _SAMPLE_RATE) / 2
    short_power = _get_power(_compute_spectra(signal, 512, max_hz))
    long_spectra = _compute_spectra(signal, 1024, max_hz, max_frame_count=40)
    low_power = _get_power(_compute_spectra(signal, 2048, max_hz, max_frame_count=10)[:, :24])
    low_levels = np.log(low_power).mean(axis=0)
    groups = {
        **_describe_mel_spectrum(short_power),
        **_describe_fine_structure(short_power),
        **_describe_harmonics(_get_power(long_spectra)),
        "excitation": _describe_excitation(long_spectra),
        "low_frequency": np.r_[low_levels[:8], low_levels[8:].reshape(8, 2).mean(axis=1)],
    }
    return np.hstack([groups[name] for name in _GROUP_WIDTHS]).astype(np.float32)


def _compute_spectra(
    signal: np.ndarray, frame_length: int, max_hz: float, max_frame_count: int | None = None
) -> np.ndarray:
    frames = sliding_window_view(signal, frame_length)
    hop_length = max(_HOP_LENGTH, len(frames) // max_frame_count if max_frame_count else 0)
    spectra = np.fft.rfft(frames[::hop_length] * _get_window(frame_length))
    spectra[:, round(max_hz / _SAMPLE_RATE * frame_length) :] = 0
    return spectra


def _get_power(spectra: np.ndarray) -> np.ndarray:
    return spectra.real**2 + spectra.imag**2 + _POWER_FLOOR


def _log(values: np.ndarray) -> np.ndarray:
    return np.log(values + 1e-3)


def _get_quantiles(values: np.ndarray, *fractions: float) -> np.ndarray:
    """Return nearest-rank quantiles along axis 0, at a fraction of np.quantile's overhead."""
    return np.sort(values, axis=0)[[int(fraction * len(values)) for fraction in fractions]]


def _describe_mel_spectrum(power: np.ndarray) -> dict[str, np.ndarray]:
    mel = np.log(power @ _get_mel_filters())
    level = np.log(power[:, 3:].mean(axis=1))
    quiet, loud = np.split(mel[np.argsort(level)], [len(mel) // 3])
    change = np.diff(mel, axis=0).reshape(-1, 6, _MEL_BAND_COUNT // 6).mean(axis=2)
    # Articulation is the change of the smoothed spectral shape within 100 ms.
    shape = mel.reshape(len(mel), 8, -1).mean(axis=2) - mel.mean(axis=1, keepdims=True)
    shape = shape[:-2] + shape[1:-1] + shape[2:]
    distances = np.linalg.norm(shape[5:] - shape[:-5], axis=1)
    return {
        "articulation": _log(_get_quantiles(distances, 0.5)),
        "level_range": _log(np.diff(_get_quantiles(level, 0.25, 0.75))),
        "loud_spectrum": loud.mean(axis=0),
        "quiet_spectrum": quiet.mean(axis=0).reshape(-1, 2).mean(axis=1),
        "spectrum_spread": _log(mel.std(axis=0)).reshape(-1, 2).mean(axis=1),
        # Reverberation slows decays, which skews the level changes.
        "level_change": np.r_[
            _log(np.abs(change).mean(axis=0)),
            (change**2 * change).mean(axis=0) / ((change**2).mean(axis=0) + 1e-3) ** 1.5,
        ],
    }


def _describe_fine_structure(power: np.ndarray) -> dict[str, np.ndarray]:
    """Noise fills the valleys between harmonics, and codecs empty them."""
    bands = power[:, 1:225].reshape(len(power), 14, 16)
    return {
        "flatness": (np.log(bands.mean(axis=2)) - np.log(bands).mean(axis=2)).mean(axis=0),
        "valley": np.log(_get_quantiles(bands.min(axis=2), 0.2)[0]),
    }


def _describe_harmonics(power: np.ndarray) -> dict[str, np.ndarray]:
    """A room gives each harmonic its own gain, and turns F0 changes into amplitude changes."""
    log_power = np.log(power)
    cepstra = np.fft.irfft(log_power)[:, :400]
    candidates = cepstra[:, slice(*_PERIOD_RANGE)]
    peaks, periods = candidates.max(axis=1), _PERIOD_RANGE[0] + candidates.argmax(axis=1)
    voiced = peaks >= _get_quantiles(peaks, 0.4)
    jump_rate = np.mean(np.abs(np.diff(np.log(periods))) > 0.1)
    ripple = np.abs(cepstra.mean(axis=0))

    harmonic_bins = np.outer(1024 / periods[voiced], np.arange(1, _HARMONIC_COUNT + 1))
    neighbors = np.rint(harmonic_bins).astype(int)[:, :, None] + np.arange(-2, 3)
    levels = log_power[np.flatnonzero(voiced)[:, None, None], neighbors].max(axis=2)
    curvature = np.diff(levels, 2, axis=1)
    return {
        "log_f0": np.log(_SAMPLE_RATE / _get_quantiles(periods[voiced], 0.5)),
        "cepstral_peak": np.r_[_log(np.abs(_get_quantiles(peaks, 0.25, 0.5, 0.75))), jump_rate],
        "cepstral_ripple": np.log(
            [_get_quantiles(ripple[2**k : 2 ** (k + 1)], 0.5)[0] + 1e-6 for k in range(3, 9)]
        ),
        "harmonics": np.r_[
            _log(np.abs(curvature).mean(axis=0).reshape(5, 2).mean(axis=1)),
            _log(curvature.std(axis=0).reshape(5, 2).mean(axis=1)),
            np.mean(levels[:, 0] - levels[:, 1]),
        ],
    }


def _describe_excitation(spectra: np.ndarray) -> np.ndarray:
    """Measure the sharpness of the glottal pulses in the LPC residual, which rooms smear."""
    correlation = np.fft.irfft(_get_power(spectra).mean(axis=0, dtype=np.float64))
    lags = np.arange(_LPC_ORDER)
    predictor = np.linalg.solve(correlation[np.abs(lags[:, None] - lags)], correlation[lags + 1])
    residual = spectra * np.fft.rfft(np.r_[1, -predictor], 1024).astype(np.complex64)
    values = []
    for start, end in ((0, 64), (64, 128), (128, 224), (224, 352), (0, 224)):
        analytic = np.fft.ifft(residual[:, start:end])
        envelope = _get_power(analytic * 1e3)
        kurtosis = (envelope**2).mean(axis=1) / envelope.mean(axis=1) ** 2
        values += list(np.log(_get_quantiles(kurtosis, 0.5, 0.85)))
    for band in (residual[:, :64], residual[:, :224], spectra[:, :32], spectra[:, :224]):
        # The magnitude of the complex skewness measures phase coupling at any polarity.
        analytic = np.fft.ifft(band, 2 * band.shape[1]) * 1e3
        envelope = _get_power(analytic)
        skewness = (envelope * analytic).mean(axis=1) / envelope.mean(axis=1) ** 1.5
        values.append(np.abs(skewness.mean()))
    return np.array(values)


@cache
def _get_window(frame_length: int) -> np.ndarray:
    window = np.hanning(frame_length + 1)[:-1]
    return (window / np.linalg.norm(window)).astype(np.float32)


@cache
def _get_mel_filters() -> np.ndarray:
    edges = np.geomspace(700 + 50, 700 + 7000, _MEL_BAND_COUNT + 2) - 700
    hz = np.fft.rfftfreq(512, 1 / _SAMPLE_RATE)
    triangles = np.array([np.interp(hz, band, (0, 1, 0)) for band in sliding_window_view(edges, 3)])
    return (triangles.T / triangles.sum(axis=1)).astype(np.float32)
