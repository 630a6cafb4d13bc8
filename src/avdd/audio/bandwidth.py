"""One bandwidth for all recordings of a corpus, so that it cannot confound the label."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import soxr

from avdd.audio.base import AudioSignal
from avdd.audio.spectra import (
    compute_long_term_spectrum,
)

ANALYSIS_RATE = 16_000
# Common resamplers do not attenuate this fraction of the Nyquist band.
_PASSBAND_FRACTION = 0.85
# A sample rate with at most this fraction of a corpus does not limit the corpus's bandwidth.
MAX_OUTLIER_FRACTION = 0.03
_NARROW_RATES = (8000, 11025, 12000)
# SVD's voices fall by up to 27 dB across 4 kHz; once stored at 8 kHz, nearly all by over 39.
_MIN_STOPBAND_DROP_DB = 32


def resample_for_analysis(signal: AudioSignal, band_rate: int) -> np.ndarray:
    """Return `signal` at ANALYSIS_RATE, low-passed to `band_rate` / 2 Hz; shape (samples,)."""
    samples, rate = signal
    peak = np.abs(samples).max()
    # Floating-point files may exceed full scale; a small overshoot is clipped below.
    if peak > 1.2:
        samples = samples / peak
    for target_rate in (min(band_rate, rate), ANALYSIS_RATE):
        if target_rate != rate:
            samples, rate = soxr.resample(samples, rate, target_rate), target_rate
    # openSMILE takes 16-bit samples, in which 1.0 would overflow.
    return np.clip(samples, -1, 32767 / 32768)


def select_corpus_band_rate(rates: Sequence[tuple[int, int]]) -> int:
    """Return twice the bandwidth in Hz for recordings with these (stored, effective) `rates`."""
    full_band_rate = round(ANALYSIS_RATE / _PASSBAND_FRACTION)
    counts = Counter(
        (min(stored, full_band_rate), min(effective, full_band_rate)) for stored, effective in rates
    )
    common_rates = [
        rate for (_, rate), count in counts.items() if count > MAX_OUTLIER_FRACTION * len(rates)
    ]
    if len(common_rates) == 1:
        return min(common_rates[0], ANALYSIS_RATE)
    return select_shared_band_rate(common_rates or [rate for _, rate in counts] or [full_band_rate])


def select_shared_band_rate(rates: Sequence[int]) -> int:
    """Return twice a bandwidth in Hz that lies inside the passband of each of `rates`."""
    return min(int(round(_PASSBAND_FRACTION * min(rates), -2)), ANALYSIS_RATE)


def estimate_effective_rate(signal: AudioSignal) -> int:
    """Return the original sample rate of `signal` if it was upsampled, else its own, in Hz."""
    frequencies, levels = compute_long_term_spectrum(signal)
    for rate in _NARROW_RATES:
        nyquist_hz = rate / 2
        passband_levels = levels[
            (frequencies > 0.8 * nyquist_hz) & (frequencies < 0.92 * nyquist_hz)
        ]
        stopband_levels = levels[
            (frequencies > 1.1 * nyquist_hz) & (frequencies < ANALYSIS_RATE / 2)
        ]
        if (
            signal.sample_rate >= 1.3 * rate
            and np.sort(passband_levels)[len(passband_levels) // 4] - stopband_levels.max()
            > _MIN_STOPBAND_DROP_DB
        ):
            return rate
    return signal.sample_rate
