"""Source-filter synthesis: glottal pulses with jitter, shimmer and aspiration noise."""

import io
from dataclasses import dataclass

import numpy as np
import soundfile
from scipy import signal as dsp

SYNTHESIS_RATE = 16_000
_BACKGROUND_RMS = 3e-4
_FORMANTS = {
    "a": (730, 1150, 2500, 3400, 4500),
    "e": (480, 1850, 2500, 3400, 4500),
    "i": (300, 2200, 2950, 3500, 4500),
    "o": (500, 880, 2450, 3350, 4500),
    "u": (330, 850, 2300, 3300, 4500),
}


@dataclass(frozen=True)
class Voice:
    """A synthetic speaker. `jitter`, `shimmer` and `breath` are log-scaled; 0 is healthy."""

    gender: str
    seed: tuple[int, ...]
    jitter: float
    shimmer: float
    breath: float


def synthesize_vowel(
    voice: Voice, rng: np.random.Generator, duration: float | None = None
) -> np.ndarray:
    """Return `duration` seconds of /a/ by `voice`, by default about 1; shape (samples,)."""
    duration = duration or rng.uniform(0.9, 1.3)
    return _apply_gain_and_noise(_synthesize_voiced_segment(voice, "a", duration, (1, 1), rng), rng)


def synthesize_phrase(voice: Voice, rng: np.random.Generator) -> np.ndarray:
    """Return six syllables by `voice`, drawn from `rng`; shape (samples,)."""
    pitch_contour = np.array([1.0, 1.15, 1.08, 1.0, 1.05, 0.95, 0.85])
    frication_filter = dsp.butter(2, 3500, "highpass", fs=SYNTHESIS_RATE, output="sos")
    segments = []
    for index, vowel in enumerate("ueoiae"):
        pitch = (pitch_contour[index], pitch_contour[index + 1])
        segments.append(
            _synthesize_voiced_segment(voice, vowel, rng.uniform(0.16, 0.26), pitch, rng)
        )
        gap_length = int(SYNTHESIS_RATE * rng.uniform(0.03, 0.07))
        segments.append(
            dsp.sosfilt(frication_filter, rng.normal(0, 0.15 * (index % 2), gap_length))
        )
    return _apply_gain_and_noise(np.concatenate(segments), rng)


def synthesize_task(audio_type: str, voice: Voice, rng: np.random.Generator) -> bytes:
    """Return a WAV file of `voice` doing the task `audio_type`, between two pauses."""
    if audio_type == "silence":
        samples = rng.normal(0, _BACKGROUND_RMS, 3 * SYNTHESIS_RATE)
    elif audio_type == "phrase":
        samples = np.concatenate([synthesize_phrase(voice, rng) for _ in range(2)])
    else:
        samples = synthesize_vowel(voice, rng, duration=3.5)
    pause = rng.normal(0, _BACKGROUND_RMS, (2, SYNTHESIS_RATE // 2))
    buffer = io.BytesIO()
    soundfile.write(
        buffer, np.concatenate([pause[0], samples, pause[1]]), SYNTHESIS_RATE, format="WAV"
    )
    return buffer.getvalue()


def _synthesize_voiced_segment(
    voice: Voice,
    vowel: str,
    duration: float,
    glide: tuple[float, float],
    rng: np.random.Generator,
) -> np.ndarray:
    speaker_rng = np.random.default_rng(voice.seed)
    is_female = voice.gender == "female"
    pitch = (205 if is_female else 118) * speaker_rng.lognormal(0, 0.1)
    formant_scale = (1.16 if is_female else 1.0) * speaker_rng.lognormal(0, 0.04, 5)
    open_quotient = speaker_rng.uniform(0.5, 0.7)

    cycle_count = int(duration * pitch)
    periods = rng.lognormal(0, 0.004 * 1.6**voice.jitter, cycle_count) / np.linspace(
        *glide, cycle_count
    )
    cycle_boundaries = np.concatenate([[0], np.cumsum(periods)]) * SYNTHESIS_RATE / pitch
    phase = np.interp(
        np.arange(int(cycle_boundaries[-1])), cycle_boundaries, np.arange(cycle_count + 1)
    )
    amplitudes = rng.lognormal(0, 0.025 * 1.6**voice.shimmer, cycle_count + 1)[phase.astype(int)]
    opening = np.minimum(phase % 1 / open_quotient, 1)
    flow = amplitudes * opening**2 * (1 - opening)
    source = np.gradient(flow)
    source /= source.std()
    source += rng.normal(0, 0.04 * 1.6**voice.breath, len(flow)) * (0.5 + flow / flow.max())

    for formant_hz in _FORMANTS[vowel] * formant_scale:
        radius = np.exp(-np.pi * (70 + formant_hz / 20) / SYNTHESIS_RATE)
        poles = [1, -2 * radius * np.cos(2 * np.pi * formant_hz / SYNTHESIS_RATE), radius**2]
        source = dsp.lfilter([sum(poles)], poles, source)
    return source / source.std() * dsp.windows.tukey(len(source), 0.05 / duration)


def _apply_gain_and_noise(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    gain = rng.uniform(0.25, 0.7) / np.abs(samples).max()
    return samples * gain + rng.normal(0, _BACKGROUND_RMS, len(samples))
