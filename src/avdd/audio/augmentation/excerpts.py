"""Augmented copies that are short excerpts, so that a model does not rely on one fixed text."""

import numpy as np

from avdd.audio.augmentation.channel_simulation import (
    apply_random_channel,
    create_generator,
    simulate_copy,
)
from avdd.audio.augmentation.voice_processing import apply_random_phone
from avdd.audio.base import AudioSignal
from avdd.audio.preprocessing import find_speech_intervals
from avdd.audio.recording import Recording

# Each three consecutive copies are one excerpt, through these channels. None is its own channel.
_CHANNELS = (apply_random_channel, None, apply_random_phone)
_DURATION_FACTORS = (0.5, 1.5)


def get_clean_copy_index(copy_index: int) -> int:
    """Return the copy that is the excerpt of copy `copy_index`, in the recording's own channel."""
    return copy_index - (copy_index - 1) % len(_CHANNELS) + _CHANNELS.index(None)


def simulate_excerpt(
    signal: AudioSignal, seed: int, copy_index: int, mean_seconds: float
) -> AudioSignal:
    """Return a random excerpt of `signal`, through the channel of `copy_index`.

    Args:
        signal: The decoded recording.
        seed: With the samples of `signal` and `copy_index`, it determines the excerpt.
        copy_index: Counted from 1.
        mean_seconds: The excerpt has 0.5 to 1.5 times this much speech, with the pauses inside
            it, or all the speech of a shorter recording.
    """
    samples, rate = signal
    generator = create_generator(samples, seed, get_clean_copy_index(copy_index))
    intervals = find_speech_intervals(samples, rate) or [(0, len(samples))]
    speech_indices = np.concatenate([np.arange(*interval) for interval in intervals])
    length = round(generator.uniform(*_DURATION_FACTORS) * mean_seconds * rate)
    offset = generator.integers(max(len(speech_indices) - length, 0) + 1)
    selected = speech_indices[offset : offset + length]
    excerpt = AudioSignal(samples[selected[0] : selected[-1] + 1], rate)
    channel = _CHANNELS[(copy_index - 1) % len(_CHANNELS)]
    return simulate_copy(excerpt, seed, copy_index, channel) if channel else excerpt


def simulate_recording(
    recording: Recording, seed: int, copy_index: int, excerpt_seconds: float | None
) -> Recording:
    """Return copy `copy_index` of `recording`: an excerpt or, without `excerpt_seconds`, all."""
    if excerpt_seconds:
        return Recording(simulate_excerpt(recording.signal, seed, copy_index, excerpt_seconds))
    return Recording(simulate_copy(recording.signal, seed, copy_index))
