"""The changes to a recording that the `robustness` study applies."""

from functools import partial
from typing import NamedTuple

import numpy as np
import soxr

from avdd.audio.augmentation.channel_simulation import (
    Transform,
    add_noise,
    apply_room,
    apply_telephone_band,
    create_generator,
)
from avdd.audio.augmentation.codecs import CodecName, apply_codec
from avdd.audio.bandwidth import ANALYSIS_RATE
from avdd.audio.base import AudioSignal

UNCHANGED = "unchanged"
_PAUSE_SECONDS = (0.3, 1.5)
_PAUSE_NOISE_DB = -45
_MAX_AMPLITUDE = 32767 / 32768


class Condition(NamedTuple):
    """A change to a recording.

    Attributes:
        display_name: Its name in the report.
        transform: Maps samples to samples at the same sample rate.
        sample_rate: The recording is first resampled to this rate, if it is given.
    """

    display_name: str
    transform: Transform
    sample_rate: int | None = None

    def apply(self, signal: AudioSignal, *seeds: int) -> AudioSignal:
        """Return `signal` under this condition, as a 16-bit file without clipping would hold it."""
        generator = create_generator(signal.samples, *seeds)
        rate = self.sample_rate or signal.sample_rate
        samples = signal.samples
        if rate != signal.sample_rate:
            samples = soxr.resample(samples, signal.sample_rate, rate)
        samples = self.transform(samples, rate, generator)
        samples = samples / max(1, np.abs(samples).max() / _MAX_AMPLITUDE)
        return AudioSignal((np.round(samples * 32768) / 32768).astype(np.float32), rate)


def _add_pauses(signal: np.ndarray, sample_rate: int, generator: np.random.Generator) -> np.ndarray:
    amplitude = signal.std() * 10 ** (_PAUSE_NOISE_DB / 20)
    lengths = (generator.uniform(*_PAUSE_SECONDS, 2) * sample_rate).astype(int)
    before, after = (generator.normal(0, amplitude, length) for length in lengths)
    return np.concatenate([before, signal, after])


def _create_gain_condition(gain_db: int) -> Condition:
    name = f"gain of {gain_db:+} dB".replace("-", "−")
    return Condition(name, lambda signal, *_: signal * 10 ** (gain_db / 20))


def _create_codec_condition(name: str, codec: CodecName, kbps: int) -> Condition:
    def transform(signal: np.ndarray, sample_rate: int, _: np.random.Generator) -> np.ndarray:
        return apply_codec(signal, sample_rate, codec, 1000 * kbps)

    return Condition(f"{name} at {kbps} kbit/s", transform, ANALYSIS_RATE)


CONDITIONS = {
    "pauses": Condition("pauses with faint noise", _add_pauses),
    "gain_down": _create_gain_condition(-20),
    "gain_up": _create_gain_condition(6),
    "resampling": Condition("resampled to 22,050 Hz", lambda signal, *_: signal, 22_050),
    "mp3": _create_codec_condition("MP3", "mp3", 32),
    "aac": _create_codec_condition("AAC", "aac", 32),
    "opus": _create_codec_condition("Opus", "opus", 24),
    **{
        f"noise_{snr_db}db": Condition(
            f"noise at {snr_db} dB SNR", partial(add_noise, snr_db=snr_db)
        )
        for snr_db in (30, 20, 10)
    },
    "room": Condition("synthetic room", apply_room),
    "telephone": Condition(
        "telephone bandwidth", lambda signal, rate, _: apply_telephone_band(signal, rate)
    ),
}
