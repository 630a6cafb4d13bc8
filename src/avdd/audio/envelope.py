"""The level of a recording in six broad bands over time, and the SNR that follows from it."""

import math
from dataclasses import dataclass

import numpy as np
import soxr
from numpy.lib.stride_tricks import sliding_window_view

from avdd.audio.base import AudioSignal
from avdd.audio.spectra import (
    compute_power_spectra,
    split_frames,
)

FRAME_RATE = 100
_SAMPLE_RATE = 8000
_FRAME_SAMPLES = 512
# Each band is wide enough to hold a harmonic of most voices, so vibrato moves little energy.
_BAND_EDGES_HZ = np.array([70, 500, 900, 1600, 2300, 3000, 3800])
_BAND_RANGE_DB = 35.0
_ACTIVE_RANGE_DB = 32.0
_DIGITAL_SILENCE_DB = -110.0
_PAUSE_FRAMES = 25
_MAX_PAUSE_DEVIATION_DB = 2.5


@dataclass(frozen=True)
class SpectralEnvelope:
    """Levels in dB of full scale, at FRAME_RATE frames per second.

    Attributes:
        band_db: The level of each band, shape (frame_count, 6).
        level_db: The level from 70 to 3,800 Hz, shape (frame_count,).
        is_active: Whether a frame stands out from the pauses, shape (frame_count,).
    """

    band_db: np.ndarray
    level_db: np.ndarray
    is_active: np.ndarray

    def estimate_speech_db(self, start: float, end: float) -> float:
        """Return the mean level of the active frames from `start` to `end` seconds, or NaN."""
        interval = slice(round(start * FRAME_RATE), round(end * FRAME_RATE))
        levels_db = self.level_db[interval][self.is_active[interval]]
        return float(10 * np.log10(np.mean(10 ** (levels_db / 10)))) if len(levels_db) else math.nan

    def estimate_noise_db(self) -> float:
        """Return the level in the pauses of at least 0.25 s; NaN if all are digital silence."""
        if len(self.level_db) < _PAUSE_FRAMES:
            return math.nan
        is_background = ~self.is_active & (self.level_db > _DIGITAL_SILENCE_DB)
        windows_db = sliding_window_view(self.level_db, _PAUSE_FRAMES)
        is_pause = sliding_window_view(is_background, _PAUSE_FRAMES).all(axis=1)
        is_pause &= windows_db.std(axis=1) < _MAX_PAUSE_DEVIATION_DB
        if not is_pause.any():
            return math.nan
        return float(np.percentile(windows_db[is_pause].mean(axis=1), 25))

    def estimate_background_db(self) -> float:
        """Return the median level of a recording without speech; NaN for digital silence."""
        level_db = float(np.median(self.level_db))
        return level_db if level_db > _DIGITAL_SILENCE_DB else math.nan


def compute_spectral_envelope(signal: AudioSignal) -> SpectralEnvelope:
    """Return the band levels and the active frames of `signal`."""
    samples, sample_rate = signal
    resampled = soxr.resample(samples - samples.mean(), sample_rate, _SAMPLE_RATE)
    padded = np.pad(resampled, _FRAME_SAMPLES // 2, mode="reflect")
    frames = split_frames(padded, _FRAME_SAMPLES, _SAMPLE_RATE // FRAME_RATE)
    window = np.hanning(_FRAME_SAMPLES).astype(np.float32)
    window /= np.sqrt(np.sum(window**2) * _FRAME_SAMPLES / 2)
    power = compute_power_spectra(frames, window)
    edges = np.round(_BAND_EDGES_HZ * _FRAME_SAMPLES / _SAMPLE_RATE).astype(int)
    band_power = np.add.reduceat(power, edges, axis=1)[:, :-1].astype(float) + 1e-20
    level_db = 10 * np.log10(band_power.sum(axis=1))
    band_db = np.maximum(10 * np.log10(band_power), level_db[:, None] - _BAND_RANGE_DB)
    # The level that the loudest 0.25 s exceed is independent of the pauses, and of a click.
    peak_db = np.sort(level_db)[-25:][0]
    floor_db = np.percentile(level_db, 5)
    threshold_db = max(
        peak_db - _ACTIVE_RANGE_DB, min(floor_db + 6, peak_db - 12), _DIGITAL_SILENCE_DB
    )
    return SpectralEnvelope(band_db, level_db, level_db > threshold_db)
