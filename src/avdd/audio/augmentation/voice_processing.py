"""What phones and browsers do to a voice: noise suppression, gain control and clipping."""

import numpy as np
from scipy import ndimage
from scipy import signal as dsp

from avdd.audio.augmentation.channel_simulation import (
    apply_acoustic_path,
    apply_filter,
    apply_random_codec,
)

_FRAME_LENGTHS = (256, 512)
_NOISE_QUANTILES = (0.05, 0.3)
_MAX_ATTENUATION_DB = (8, 30)
_GAIN_WINDOW_SECONDS = (0.05, 0.6)
_MAX_GAIN_DB = 15


def suppress_noise(
    signal: np.ndarray, sample_rate: int, generator: np.random.Generator
) -> np.ndarray:
    """Apply a Wiener filter of random strength, which takes each bin's quiet frames for noise."""
    length = int(generator.choice(_FRAME_LENGTHS))
    transform = dsp.ShortTimeFFT(np.sqrt(np.hanning(length + 1)[:-1]), length // 2, sample_rate)
    spectra = transform.stft(signal)
    power = np.abs(spectra) ** 2 + 1e-20
    quantile = generator.uniform(*_NOISE_QUANTILES)
    # The power of noise in one bin has an exponential distribution.
    noise_power = np.quantile(power, quantile, axis=1, keepdims=True) / -np.log1p(-quantile)
    smoothed = ndimage.uniform_filter(power, generator.integers(1, 4, 2).tolist()).clip(1e-20)
    min_gain = 10 ** (-generator.uniform(*_MAX_ATTENUATION_DB) / 20)
    gains = np.maximum(1 - generator.uniform(0.7, 2) * noise_power / smoothed, min_gain)
    return transform.istft(spectra * gains, k1=len(signal)).astype(np.float32)


def control_gain(
    signal: np.ndarray, sample_rate: int, generator: np.random.Generator
) -> np.ndarray:
    """Compress the level of `signal` over time, by a random ratio and speed."""
    window_length = round(generator.uniform(*_GAIN_WINDOW_SECONDS) * sample_rate)
    power = ndimage.uniform_filter1d(signal.astype(float) ** 2, window_length).clip(1e-20)
    gains = (power.max() / power) ** (generator.uniform(0.2, 0.7) / 2)
    return (signal * np.minimum(gains, 10 ** (_MAX_GAIN_DB / 20))).astype(np.float32)


def apply_random_phone(
    signal: np.ndarray, sample_rate: int, generator: np.random.Generator
) -> np.ndarray:
    """Simulate a phone at home: a room, noise and a microphone, and then its voice processing."""
    signal = apply_acoustic_path(signal, sample_rate, generator, 0.7, (15, 45))
    if generator.random() < 0.3:
        cutoff_hz = generator.uniform(5500, 7800)
        signal = apply_filter(signal, sample_rate, lambda hz: 1 / (1 + (hz / cutoff_hz) ** 32))
    if generator.random() < 0.75:
        signal = suppress_noise(signal, sample_rate, generator)
    if generator.random() < 0.4:
        signal = control_gain(signal, sample_rate, generator)
    if generator.random() < 0.1:
        limit = np.quantile(np.abs(signal), generator.uniform(0.98, 0.999))
        signal = signal.clip(-limit, limit)
    if generator.random() < 0.4:
        signal = apply_random_codec(signal, sample_rate, generator)
    return signal
