"""Recording artifacts, which the audit tests as confounds."""

import numpy as np

from avdd.audio.recording import Recording
from avdd.audio.spectra import (
    compute_power_spectra,
    get_blackman_window,
    split_frames,
)

_NOISE_BAND_EDGES_HZ = (0, 100, 200, 400, 800, 1600, 3200, 8000)
NOISE_SPECTRUM_COLUMNS = tuple(f"noise_{edge}_hz_db" for edge in _NOISE_BAND_EDGES_HZ[:-1])
PAUSE_COLUMNS = ("leading_pause", "trailing_pause", "inner_pauses")
ARTIFACT_COLUMNS = (
    *PAUSE_COLUMNS,
    "noise_floor_db",
    "speech_to_floor_db",
    "cutoff_hz",
    *NOISE_SPECTRUM_COLUMNS,
)
_FRAME_SECONDS = 0.032
_MAX_FRAME_COUNT = 48
# Frames this close to speech still hold its onset or decay.
_SPEECH_MARGIN_SECONDS = 0.04
_POWER_FLOOR = 1e-14
# A low-pass filter is a fall of _CUTOFF_DB within two bands, above _MIN_CUTOFF_HZ.
_CUTOFF_DB = 25
_CUTOFF_BAND_HZ = 250
_MIN_CUTOFF_HZ = 3000


def measure_artifacts(recording: Recording) -> dict[str, float]:
    """Measure the pauses, the background noise and any low-pass filter of `recording`.

    A classifier can exploit what is harmless to a measurement, so `speech_to_floor_db` needs only
    one 32 ms frame of pause, unlike `snr_db`, and `cutoff_hz` also finds a codec's filter.

    Returns:
        One value for each of ARTIFACT_COLUMNS. Pauses are in seconds, and levels in dBFS; the
        noise spectrum is relative to the noise floor. Noise measures are NaN without a pause.
    """
    signal, sample_rate = recording.signal
    intervals = recording.speech_intervals or [(0, len(signal))]
    start, end = intervals[0][0], intervals[-1][1]
    speech = np.concatenate([signal[slice(*interval)] for interval in intervals])
    measures = dict.fromkeys(ARTIFACT_COLUMNS, np.nan) | {
        "leading_pause": start / sample_rate,
        "trailing_pause": (len(signal) - end) / sample_rate,
        "inner_pauses": (end - start - len(speech)) / sample_rate,
    }

    frame_length = round(_FRAME_SECONDS * sample_rate)
    frames = split_frames(signal, frame_length, frame_length)
    frequencies = np.fft.rfftfreq(frame_length, 1 / sample_rate)
    measures["cutoff_hz"] = _find_cutoff(frequencies, _compute_power_spectrum(frames))

    margin = _SPEECH_MARGIN_SECONDS * sample_rate
    frame_starts = np.arange(len(frames)) * frame_length
    is_pause = np.ones(len(frames), bool)
    for first, last in intervals:
        is_pause &= (frame_starts + frame_length < first - margin) | (frame_starts > last + margin)
    if is_pause.any():
        pauses = frames[is_pause]
        powers = pauses.var(axis=1)
        # The louder half holds breaths and weak consonants.
        background = pauses[powers <= np.median(powers)]
        floor_db = float(_to_decibels(background.var(axis=1).mean()))
        band_powers = np.histogram(
            frequencies, _NOISE_BAND_EDGES_HZ, weights=_compute_power_spectrum(background)
        )[0]
        measures |= {
            "noise_floor_db": floor_db,
            "speech_to_floor_db": float(_to_decibels(speech.var())) - floor_db,
        }
        measures |= zip(NOISE_SPECTRUM_COLUMNS, _to_decibels(band_powers) - floor_db, strict=True)
    return {name: float(value) for name, value in measures.items()}


def _to_decibels(power: np.ndarray) -> np.ndarray:
    return 10 * np.log10(np.maximum(power, _POWER_FLOOR))


def _compute_power_spectrum(frames: np.ndarray) -> np.ndarray:
    frames = frames[:: len(frames) // _MAX_FRAME_COUNT + 1]
    window = get_blackman_window(frames.shape[1])
    spectra = compute_power_spectra(frames - frames.mean(axis=1, keepdims=True), window)
    power = spectra.mean(axis=0, dtype=np.float64)
    return 2 * power / (len(window) * np.sum(window**2))


def _find_cutoff(frequencies: np.ndarray, power: np.ndarray) -> float:
    """Return the lowest frequency of a low-pass filter, or the Nyquist frequency without one."""
    bands = (frequencies[:-1] // _CUTOFF_BAND_HZ).astype(int)
    levels = 10 * np.log10(np.bincount(bands, power[:-1]) / np.bincount(bands) + 1e-30)
    highest_above = np.maximum.accumulate(levels[::-1])[::-1]
    falls = levels[:-2] - highest_above[2:]
    cutoffs = (np.flatnonzero(falls > _CUTOFF_DB) + 1) * _CUTOFF_BAND_HZ
    # The top tenth of the band holds the resampler's own filter.
    cutoffs = cutoffs[(cutoffs >= _MIN_CUTOFF_HZ) & (cutoffs < 0.9 * frequencies[-1])]
    return float(min(cutoffs, default=frequencies[-1]))
