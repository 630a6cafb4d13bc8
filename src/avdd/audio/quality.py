"""Checks of a signal that need no model: its level, its duration, and whether it is a voice.

No check requires periodicity, because a whisper or a very rough voice is a patient's.
"""

import numpy as np
import soxr

from avdd.audio.bandwidth import ANALYSIS_RATE, estimate_effective_rate
from avdd.audio.base import AudioSignal, DeclineReason, UnusableAudioError
from avdd.audio.spectra import (
    compute_long_term_spectrum,
    compute_power_spectra,
    get_blackman_window,
    split_frames,
)

# ComParE functionals are unreliable at 0.1 s; SVD's shortest recording has 0.39 s.
MIN_DURATION_SECONDS = 0.3
SILENCE_DB = -60.0
MIN_SAMPLE_RATE = 4000
_FRAME_SECONDS = 0.02
# The number of frames that must exceed SILENCE_DB, so that a click does not pass.
_MIN_ACTIVE_FRAMES = 5
_CLIPPING_LEVEL = 0.999
# A lossy decoder overshoots full scale by less. Above it, a floating-point file has its own scale.
_MAX_OVERSHOOT = 2.0
_ADVICE = "check that this is the right file, and record again close to the microphone"
_MAX_TONE_PROMINENCE_DB = 26
_TONE_WIDTH_HZ = 70
_MIN_LONG_TERM_RIPPLE_DB = 1.3
_MAX_STEADY_RANGE_DB = 6
_MIN_SPEECH_SECONDS = 0.24
_MIN_SHORT_TERM_RIPPLE_DB = 1.8
# Frequency range, its lowest share of the energy in dB, and the description of a violation.
_BAND_LIMITS = (
    ((70, 600), -22, "it is too high-pitched"),
    ((200, 4000), -15, "it is mostly rumble or hiss"),
)


def check_quality(signal: AudioSignal) -> None:
    """Raise UnusableAudioError if `signal` is silent, too short or below MIN_SAMPLE_RATE."""
    if signal.sample_rate < MIN_SAMPLE_RATE:
        raise UnusableAudioError(
            DeclineReason.TOO_NARROW, f"its sample rate is {signal.sample_rate} Hz"
        )
    duration = len(signal.samples) / signal.sample_rate
    if duration < MIN_DURATION_SECONDS:
        raise UnusableAudioError(
            DeclineReason.TOO_SHORT,
            "{seconds:.2f} s; the minimum is {min_seconds} s",
            seconds=duration,
            min_seconds=MIN_DURATION_SECONDS,
        )
    if np.sort(_compute_frame_levels(signal))[-_MIN_ACTIVE_FRAMES] < SILENCE_DB:
        raise UnusableAudioError(DeclineReason.SILENT, f"its level is below {SILENCE_DB:.0f} dBFS")


def _compute_frame_levels(signal: AudioSignal) -> np.ndarray:
    """Return the level of each 20 ms of `signal` in dBFS, without DC offset; shape (frames,)."""
    frame_length = round(_FRAME_SECONDS * signal.sample_rate)
    frames = split_frames(signal.samples, frame_length, frame_length)
    return 10 * np.log10(frames.var(axis=1) + 1e-20)


def compute_loudness(signal: AudioSignal) -> float:
    """Return the RMS level of `signal` in dBFS, without DC offset."""
    return float(10 * np.log10(signal.samples.var() + 1e-20))


def compute_clipped_percent(samples: np.ndarray) -> float:
    """Return the percentage of `samples` at their peak, which a later gain does not change."""
    magnitudes = np.abs(samples)
    peak = float(magnitudes.max())
    ceiling = peak if peak > _MAX_OVERSHOOT else min(peak, 1)
    return 100 * float(np.mean(magnitudes > _CLIPPING_LEVEL * ceiling))


def check_is_voice(preprocessed: AudioSignal) -> None:
    """Raise UnusableAudioError for tones, noise, clicks, rumble and very high-pitched sounds."""
    speech, sample_rate = preprocessed
    if len(speech) < _MIN_SPEECH_SECONDS * sample_rate:
        detail = f"it has less than {_MIN_SPEECH_SECONDS} s of sustained sound; {_ADVICE}"
        raise UnusableAudioError(DeclineReason.NOT_A_VOICE, detail)
    check_not_tone_or_noise(preprocessed)
    speech = soxr.resample(speech, sample_rate, ANALYSIS_RATE)
    if (
        _compute_short_term_ripple(speech, min(3400, 0.43 * sample_rate))
        < _MIN_SHORT_TERM_RIPPLE_DB
    ):
        raise UnusableAudioError(
            DeclineReason.NOT_A_VOICE, f"it is noise without formants; {_ADVICE}"
        )
    # An FFT of the speech's own length, which is arbitrary, takes 20 times as long.
    fft_size = 1 << (len(speech) - 1).bit_length()
    power = np.abs(np.fft.rfft(speech, fft_size, norm="forward")) ** 2
    frequencies = np.fft.rfftfreq(fft_size, 1 / ANALYSIS_RATE)
    for (low_hz, high_hz), min_share_db, description in _BAND_LIMITS:
        band_power = power[(frequencies > low_hz) & (frequencies < high_hz)].sum()
        if band_power < power.sum() * 10 ** (min_share_db / 10):
            raise UnusableAudioError(DeclineReason.NOT_A_VOICE, f"{description}; {_ADVICE}")


def check_not_tone_or_noise(audio: AudioSignal) -> None:
    """Raise UnusableAudioError if `audio` is a pure tone, or steady noise of a smooth spectrum."""
    if _compute_tone_prominence(audio) > _MAX_TONE_PROMINENCE_DB:
        raise UnusableAudioError(
            DeclineReason.PURE_TONE, f"it has one frequency and no harmonics; {_ADVICE}"
        )
    if (
        _compute_spectral_ripple(audio) < _MIN_LONG_TERM_RIPPLE_DB
        and _compute_level_range(audio) < _MAX_STEADY_RANGE_DB
    ):
        raise UnusableAudioError(
            DeclineReason.NOISE, f"it is steady and has no formants; {_ADVICE}"
        )


def _compute_tone_prominence(audio: AudioSignal) -> float:
    """Return the level of the strongest frequency above that of every other, in dB."""
    frequencies, levels = compute_long_term_spectrum(audio, 0.064)
    peak_hz = frequencies[levels.argmax()]
    others = (np.abs(frequencies - peak_hz) > _TONE_WIDTH_HZ) & (frequencies > 40)
    return 0.0 if peak_hz < 40 else float(levels.max() - levels[others].max())


def _compute_spectral_ripple(audio: AudioSignal) -> float:
    """Return the deviation of the long-term spectrum from a smooth slope, in dB."""
    frequencies, levels = compute_long_term_spectrum(audio, 0.008)
    max_hz = min(6000, 0.42 * estimate_effective_rate(audio))
    return float(_compute_ripples(frequencies, levels[:, None], max_hz)[0])


def _compute_short_term_ripple(signal: np.ndarray, max_hz: float) -> float:
    """Return the median spectral ripple of the louder half of all 100 ms blocks."""
    block_length, frame_length = ANALYSIS_RATE // 10, 128
    blocks = split_frames(signal, block_length, block_length)
    variances = blocks.var(axis=1)
    frames = split_frames(
        blocks[variances >= np.median(variances)], frame_length, frame_length // 2
    )
    power = compute_power_spectra(frames, get_blackman_window(frame_length)).mean(axis=1)
    frequencies = np.fft.rfftfreq(frame_length, 1 / ANALYSIS_RATE)
    return float(np.median(_compute_ripples(frequencies, 10 * np.log10(power.T + 1e-20), max_hz)))


def _compute_ripples(frequencies: np.ndarray, levels: np.ndarray, max_hz: float) -> np.ndarray:
    """Return the residual SD of each column of `levels` around a parabola in log frequency."""
    band = (frequencies >= 250) & (frequencies <= max_hz)
    design = np.vander(np.log(frequencies[band]), 3)
    return np.std(levels[band] - design @ np.linalg.lstsq(design, levels[band])[0], axis=0)


def _compute_level_range(audio: AudioSignal) -> float:
    """Connected speech can average to a smooth spectrum, but its level varies."""
    levels = _compute_frame_levels(audio)
    low, high = np.quantile(levels[levels > levels.max() - 25], [0.25, 0.75])
    return float(high - low)
