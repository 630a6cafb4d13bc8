"""The `validation` feature set: channel descriptors of a recording and of one simulated copy.

No classifier reads it. Training fits each model's InputValidator to it.
"""

import numpy as np

from avdd.audio.augmentation.channel_simulation import (
    Transform,
    add_noise,
    apply_microphone,
    apply_random_codec,
    apply_room,
    create_generator,
)
from avdd.audio.bandwidth import ANALYSIS_RATE
from avdd.audio.base import AudioSignal
from avdd.audio.preprocessing import STANDARD_PREPROCESSING
from avdd.audio.recording import Recording
from avdd.features.channel_descriptors import DESCRIPTOR_GROUPS, compute_channel_descriptors
from avdd.features.spec import ExtractorOptions


def _apply_room(signal: np.ndarray, sample_rate: int, generator: np.random.Generator) -> np.ndarray:
    # Without the tail, a detector also finds a room in a recording that was cut tightly.
    return apply_room(signal, sample_rate, generator)[: len(signal)]


def _apply_site(signal: np.ndarray, sample_rate: int, generator: np.random.Generator) -> np.ndarray:
    reverberant = _apply_room(signal, sample_rate, generator)
    noisy = add_noise(reverberant, sample_rate, generator, generator.uniform(25, 60))
    return apply_microphone(noisy, sample_rate, generator)


# Each simulated channel, with the fraction of the recordings whose copy goes through it.
_CHANNELS: dict[str, tuple[Transform, float]] = {
    "room": (_apply_room, 0.3),
    "site": (_apply_site, 0.25),
    "noise": (lambda x, rate, random: add_noise(x, rate, random, random.uniform(15, 35)), 0.15),
    "microphone": (apply_microphone, 0.15),
    "codec": (lambda x, rate, random: apply_random_codec(x, rate, random, max_kbps=24), 0.15),
}


class ValidationExtractor:
    """Its columns are the descriptors, those of the copy, and the index of the copy's channel."""

    def __init__(self, options: ExtractorOptions) -> None:
        self.options = options
        names = [f"{group}_{index}" for index, group in enumerate(DESCRIPTOR_GROUPS)]
        self.columns = [*names, *(f"copy_{name}" for name in names), "copy_channel"]

    def __call__(self, signal: np.ndarray) -> np.ndarray:
        """Return the row of a 16 kHz `signal` that has the full bandwidth."""
        return self.extract_recording(Recording(AudioSignal(signal, ANALYSIS_RATE)), ANALYSIS_RATE)

    def extract_recording(self, recording: Recording, band_rate: int) -> np.ndarray:
        """Return the row of `recording`, limited to the bandwidth of `band_rate`."""
        preprocessing = self.options.preprocessing or STANDARD_PREPROCESSING
        # Seeding by the speech gives the same copy whatever the pauses around it.
        speech = recording.get_resampled(band_rate, preprocessing)
        generator = create_generator(speech)
        transforms, fractions = zip(*_CHANNELS.values(), strict=True)
        index = generator.choice(len(_CHANNELS), p=fractions)
        copy = AudioSignal(transforms[index](speech, ANALYSIS_RATE, generator), ANALYSIS_RATE)
        descriptors = [
            compute_channel_descriptors(
                version.get_analysis_samples(band_rate, preprocessing), band_rate
            )
            for version in (recording, Recording(copy))
        ]
        return np.hstack([*descriptors, index], dtype=np.float32, casting="unsafe")


def create_extractor(options: ExtractorOptions) -> ValidationExtractor:
    """Return the extractor of the `validation` feature set."""
    return ValidationExtractor(options)


def split_validation_features(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the descriptors, the copies' descriptors and their channel names, of rows `values`."""
    descriptors, copy_descriptors = np.split(values[:, :-1], 2, axis=1)
    return descriptors, copy_descriptors, np.array(list(_CHANNELS))[values[:, -1].astype(int)]
