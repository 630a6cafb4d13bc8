"""Augmented copies that are short excerpts, so that a model does not rely on one fixed text."""

import numpy as np

from avdd.audio.augmentation.channel_simulation import create_generator, simulate_copy
from avdd.audio.augmentation.codecs import apply_codec
from avdd.audio.bandwidth import ANALYSIS_RATE, resample_for_analysis
from avdd.audio.base import AudioSignal
from avdd.audio.preprocessing import find_speech_intervals
from avdd.audio.recording import Recording

# One excerpt, in the recording's own channel and then through AAC alone.
CLEAN_COPY_INDEX, CODEC_COPY_INDEX = 3, 6
_DURATION_FACTORS = (0.5, 1.5)
_AAC_BIT_RATES = (24_000, 32_000, 40_000, 48_000)
_AAC_DELAY_SAMPLES = 1024


def simulate_excerpt(
    signal: AudioSignal, seed: int, copy_index: int, mean_seconds: float
) -> AudioSignal:
    """Return a random excerpt of `signal`, through `simulate_copy` except for every third copy.

    Copy CODEC_COPY_INDEX is the excerpt of CLEAN_COPY_INDEX after AAC.

    Args:
        signal: The decoded recording.
        seed: With the samples of `signal` and `copy_index`, it determines the excerpt.
        copy_index: Counted from 1.
        mean_seconds: The excerpt has 0.5 to 1.5 times this much speech, with the pauses inside
            it, or all the speech of a shorter recording.
    """
    samples, rate = signal
    is_encoded = copy_index == CODEC_COPY_INDEX
    generator = create_generator(samples, seed, CLEAN_COPY_INDEX if is_encoded else copy_index)
    intervals = find_speech_intervals(samples, rate) or [(0, len(samples))]
    speech_indices = np.concatenate([np.arange(*interval) for interval in intervals])
    length = round(generator.uniform(*_DURATION_FACTORS) * mean_seconds * rate)
    offset = generator.integers(max(len(speech_indices) - length, 0) + 1)
    selected = speech_indices[offset : offset + length]
    start, end = int(selected[0]), int(selected[-1]) + 1
    if is_encoded:
        # All of it is encoded, since the encoder's rate control treats a file's start differently.
        resampled = resample_for_analysis(signal, ANALYSIS_RATE)
        encoded = apply_codec(
            resampled, ANALYSIS_RATE, "aac", int(generator.choice(_AAC_BIT_RATES))
        )
        start, end = (_AAC_DELAY_SAMPLES + index * ANALYSIS_RATE // rate for index in (start, end))
        return AudioSignal(encoded[start:end], ANALYSIS_RATE)
    excerpt = AudioSignal(samples[start:end], rate)
    return simulate_copy(excerpt, seed, copy_index) if copy_index % CLEAN_COPY_INDEX else excerpt


def simulate_recording(
    recording: Recording, seed: int, copy_index: int, excerpt_seconds: float | None
) -> Recording:
    """Return copy `copy_index` of `recording`: an excerpt or, without `excerpt_seconds`, all."""
    if excerpt_seconds:
        return Recording(simulate_excerpt(recording.signal, seed, copy_index, excerpt_seconds))
    return Recording(simulate_copy(recording.signal, seed, copy_index))
