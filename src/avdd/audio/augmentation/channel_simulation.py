"""Synthetic recording channels: rooms, background noise, microphones and telephone bandwidth.

Each transform takes samples of shape (sample_count,) and returns float32 samples at the same
sample rate. All randomness comes from the `generator` argument.
"""

import hashlib
from collections.abc import Callable

import numpy as np
import soxr
from scipy import fft

from avdd.audio.augmentation.codecs import apply_codec
from avdd.audio.bandwidth import ANALYSIS_RATE, resample_for_analysis
from avdd.audio.base import AudioSignal

type Transform = Callable[[np.ndarray, int, np.random.Generator], np.ndarray]

_REVERBERATION_SECONDS = (0.15, 0.7)
_DIRECT_TO_REVERBERANT_DB = (-3.0, 12.0)
_REFLECTION_COUNT = 8
_EQUALIZER_FREQUENCIES_HZ = np.geomspace(60, 8000, 8)
_TELEPHONE_BAND_HZ = (300, 3400)
_TELEPHONE_RATE = 8000


def create_generator(signal: np.ndarray, *seeds: int) -> np.random.Generator:
    """Return a generator that depends only on the samples of `signal` and on `seeds`."""
    digest = hashlib.sha256(np.ascontiguousarray(signal).data).digest()
    return np.random.default_rng([int.from_bytes(digest[:8]), *seeds])


def synthesize_impulse_response(sample_rate: int, generator: np.random.Generator) -> np.ndarray:
    """Draw a room: the direct sound, early reflections, and a tail whose treble decays first."""
    reverberation_seconds = generator.uniform(*_REVERBERATION_SECONDS)
    time = np.arange(round(reverberation_seconds * sample_rate)) / sample_rate
    noise = generator.standard_normal(len(time))
    crossover_hz = generator.uniform(1000, 4000)
    bass = apply_filter(noise, sample_rate, lambda hz: 1 / (1 + (hz / crossover_hz) ** 2))
    # A decay of 60 dB is a factor of exp(-6.9) in amplitude.
    decay = np.exp(-6.9 * time / reverberation_seconds)
    response = bass * decay + (noise - bass) * decay ** generator.uniform(1, 2)
    response[time < generator.uniform(0.002, 0.01)] = 0
    delays = (generator.uniform(0.001, 0.03, _REFLECTION_COUNT) * sample_rate).astype(int)
    response[delays] += generator.normal(0, 0.25 * np.linalg.norm(response), _REFLECTION_COUNT)
    response /= np.linalg.norm(response)
    response[0] = 10 ** (generator.uniform(*_DIRECT_TO_REVERBERANT_DB) / 20)
    return response / np.linalg.norm(response)


def apply_impulse_response(signal: np.ndarray, impulse_response: np.ndarray) -> np.ndarray:
    """Convolve `signal` with `impulse_response`, keeping the reverberant tail."""
    length = len(signal) + len(impulse_response) - 1
    size = fft.next_fast_len(length, real=True)
    spectrum = fft.rfft(signal, size) * fft.rfft(impulse_response.astype(np.float32), size)
    return fft.irfft(spectrum, size)[:length].astype(np.float32)


def apply_room(signal: np.ndarray, sample_rate: int, generator: np.random.Generator) -> np.ndarray:
    """Play `signal` in a random synthetic room; the result includes the reverberant tail."""
    return apply_impulse_response(signal, synthesize_impulse_response(sample_rate, generator))


def apply_filter(
    signal: np.ndarray, sample_rate: int, get_response: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """Filter `signal`; `get_response` maps frequencies in Hz to real or complex gains."""
    size = fft.next_fast_len(len(signal) + sample_rate // 20, real=True)
    spectrum = fft.rfft(signal, size) * get_response(fft.rfftfreq(size, 1 / sample_rate))
    return fft.irfft(spectrum, size)[: len(signal)].astype(np.float32)


def add_noise(
    signal: np.ndarray, sample_rate: int, generator: np.random.Generator, snr_db: float
) -> np.ndarray:
    """Add noise of a random color, from white to brown, `snr_db` below the signal's RMS."""
    exponent, corner_hz = generator.uniform(0, 1), generator.uniform(20, 200)
    white = generator.standard_normal(len(signal), np.float32)
    noise = apply_filter(white, sample_rate, lambda hz: (1 + hz / corner_hz) ** -exponent)
    return signal + noise * np.float32(signal.std() / noise.std() * 10 ** (-snr_db / 20))


def apply_microphone(
    signal: np.ndarray, sample_rate: int, generator: np.random.Generator, ripple_db: float = 4.0
) -> np.ndarray:
    """Apply a random high-pass (20 to 250 Hz) and an equalizer with gains of SD `ripple_db`."""
    cutoff_hz, section_count = generator.uniform(20, 250), generator.integers(1, 3)
    gains_db = generator.normal(0, ripple_db, len(_EQUALIZER_FREQUENCIES_HZ))

    def get_response(hz: np.ndarray) -> np.ndarray:
        s = 1j * hz / cutoff_hz
        butterworth = s**2 / (s**2 + np.sqrt(2) * s + 1)
        equalizer_db = np.interp(np.log(hz + 1), np.log(_EQUALIZER_FREQUENCIES_HZ), gains_db)
        return butterworth**section_count * 10 ** (equalizer_db / 20)

    return apply_filter(signal, sample_rate, get_response)


def apply_random_codec(
    signal: np.ndarray, sample_rate: int, generator: np.random.Generator, max_kbps: int = 64
) -> np.ndarray:
    """Apply MP3 or AAC at 16 to `max_kbps` kbit/s. Opus is reserved for evaluation."""
    bit_rate = 8000 * int(generator.integers(2, max_kbps // 8 + 1))
    return apply_codec(signal, sample_rate, "mp3" if generator.random() < 0.5 else "aac", bit_rate)


def apply_telephone_band(signal: np.ndarray, sample_rate: int) -> np.ndarray:
    """Limit `signal` to 300 to 3,400 Hz, through a sample rate of 8 kHz."""
    low_hz, high_hz = _TELEPHONE_BAND_HZ
    filtered = apply_filter(
        signal,
        sample_rate,
        lambda hz: (
            (hz / low_hz) ** 4 / np.sqrt((1 + (hz / low_hz) ** 8) * (1 + (hz / high_hz) ** 32))
        ),
    )
    narrow = soxr.resample(filtered, sample_rate, _TELEPHONE_RATE)
    return soxr.resample(narrow, _TELEPHONE_RATE, sample_rate)


def apply_acoustic_path(
    signal: np.ndarray,
    sample_rate: int,
    generator: np.random.Generator,
    room_probability: float,
    snr_range_db: tuple[float, float],
) -> np.ndarray:
    """Apply a room with `room_probability`, then noise within `snr_range_db`, and a microphone."""
    if generator.random() < room_probability:
        signal = apply_room(signal, sample_rate, generator)
    signal = add_noise(signal, sample_rate, generator, generator.uniform(*snr_range_db))
    return apply_microphone(signal, sample_rate, generator)


def apply_random_channel(
    signal: np.ndarray, sample_rate: int, generator: np.random.Generator
) -> np.ndarray:
    """Simulate an unknown site: mostly a room, then noise, a microphone and often a codec."""
    signal = apply_acoustic_path(signal, sample_rate, generator, 0.85, (20, 50))
    if generator.random() < 0.6:
        signal = apply_random_codec(signal, sample_rate, generator)
    return signal


def simulate_copy(
    signal: AudioSignal, seed: int, copy_index: int, channel: Transform = apply_random_channel
) -> AudioSignal:
    """Return a 16 kHz copy of `signal` through `channel`, at the original's level.

    The copy depends only on the samples of `signal`, on `seed` and on `copy_index`.
    """
    samples = resample_for_analysis(signal, ANALYSIS_RATE)
    generator = create_generator(signal.samples, seed, copy_index)
    copy = channel(samples, ANALYSIS_RATE, generator)
    return AudioSignal(
        copy * min(samples.std() / copy.std(), 1 / np.abs(copy).max()), ANALYSIS_RATE
    )
