"""The signal type, the time range to decode, and the error for unusable audio."""

import math
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from avdd.core import limits

# Lossy encoders pad and recorders miscount, so a complete file can be shorter than its header says.
LENGTH_TOLERANCE_SECONDS = 0.15


class DeclineReason(StrEnum):
    """Why a recording is excluded or gets no result. Users' tables hold these values."""

    # The file
    MISSING = "missing"
    EMPTY = "empty"
    UNREADABLE = "unreadable"
    TRUNCATED = "truncated"
    TOO_LONG = "too long"
    CHANNELS_DIFFER = "channels differ"
    NO_SUCH_CHANNEL = "no such channel"

    # The signal
    TOO_SHORT = "too short"
    TOO_NARROW = "too narrow"
    SILENT = "silent"
    PURE_TONE = "pure tone"
    NOISE = "noise"
    NOT_A_VOICE = "not a voice"
    TOO_NOISY = "too noisy"
    CLIPPED = "clipped"
    TASK_NOT_FOUND = "task not found"

    # The corpus
    KNOWN_DEFECT = "known defect"
    DUPLICATE = "duplicate"

    # The model
    TOO_NARROW_IN_BANDWIDTH = "too narrow in bandwidth"
    WRONG_TASK = "wrong task"
    RECORDING_CHANNEL = "recording channel"
    OTHER_TEXT = "other text"
    ISOLATED_WORDS = "isolated words"
    GATED = "gated"
    OTHER_SEX = "other sex"
    UNFAMILIAR = "unfamiliar"
    NOT_SPEECH = "not speech"
    NOT_ONE_VISIT = "not one visit"
    MODEL_AT_CHANCE = "model at chance"
    FEATURE_FUNCTION_FAILED = "feature function failed"


class UnusableAudioError(Exception):
    """A recording that cannot be analyzed. It can be pickled, and is formatted only on demand.

    Args:
        reason: What control flow tests.
        template: The cause and the remedy. With `parameters`, it is a format string.
        parameters: The measured values and the limits that `template` names.
    """

    def __init__(self, reason: DeclineReason, template: str, **parameters: object) -> None:
        super().__init__(reason, template)
        self.reason, self.template, self.parameters = reason, template, parameters

    @property
    def detail(self) -> str:
        """The formatted `template`."""
        return self.template.format(**self.parameters) if self.parameters else self.template

    def __str__(self) -> str:
        return f"{self.reason}: {self.detail}"


class AudioSignal(NamedTuple):
    """One channel: float32 `samples` of shape (frames,) with full scale 1, and their rate in Hz."""

    samples: np.ndarray
    sample_rate: int


class DecodedAudio(NamedTuple):
    """A decoder's result: `frames` of shape (frames, channels) with full scale 1."""

    frames: np.ndarray
    sample_rate: int
    # In lower case, such as pcm_16, flac, mp3 or aac.
    codec: str


class TimeRange(NamedTuple):
    """The seconds of a file to decode; NaN stands for its start or its end."""

    start: float = math.nan
    end: float = math.nan

    def get_start_frame(self, sample_rate: int) -> int:
        """Return the index of the first frame at `sample_rate`."""
        return 0 if math.isnan(self.start) else round(self.start * sample_rate)

    def get_frame_bounds(self, frame_count: int, sample_rate: int) -> tuple[int, int]:
        """Return the start and exclusive stop index in a file of `frame_count` frames.

        Raises:
            UnusableAudioError: If the file is empty, or ends before this range does.
        """
        if frame_count <= 0 or sample_rate <= 0:
            raise UnusableAudioError(DeclineReason.EMPTY, "the file has no samples")
        start = self.get_start_frame(sample_rate)
        stop = frame_count if math.isnan(self.end) else round(self.end * sample_rate)
        if start >= frame_count or stop > frame_count + LENGTH_TOLERANCE_SECONDS * sample_rate:
            raise UnusableAudioError(
                DeclineReason.TRUNCATED,
                f"the file ends at {frame_count / sample_rate:.2f} s, before the cut",
            )
        return start, min(stop, frame_count)

    def check_truncation(self, available_seconds: float, declared_seconds: float) -> None:
        """Raise UnusableAudioError if the file's missing tail overlaps this range.

        Args:
            available_seconds: The duration of the audio that the file contains.
            declared_seconds: The duration in its header, or infinity if it ends inside a packet.
        """
        required_seconds = np.fmin(self.end, declared_seconds)
        if available_seconds < required_seconds - LENGTH_TOLERANCE_SECONDS:
            raise UnusableAudioError(
                DeclineReason.TRUNCATED,
                f"the file has {available_seconds:.2f} s of {declared_seconds:.2f} s"
                if math.isfinite(declared_seconds)
                else f"the file ends inside a packet, after {available_seconds:.2f} s",
            )


FULL_RANGE = TimeRange()


def check_size_limit(frame_count: int, sample_rate: int, channel_count: int) -> None:
    """Raise UnusableAudioError if `frame_count` frames exceed the limits of one recording."""
    if frame_count > limits.MAX_RECORDING_SECONDS * sample_rate:
        minutes = limits.MAX_RECORDING_SECONDS // 60
        raise UnusableAudioError(
            DeclineReason.TOO_LONG, f"it exceeds the limit of {minutes} minutes"
        )
    if frame_count * channel_count > limits.MAX_RECORDING_SAMPLES:
        raise UnusableAudioError(
            DeclineReason.TOO_LONG,
            f"it exceeds the limit of {limits.MAX_RECORDING_SAMPLES:,} samples",
        )


def check_channel_index(channel: int, channel_count: int) -> None:
    """Raise UnusableAudioError unless a file of `channel_count` channels has `channel`."""
    if channel >= channel_count:
        raise UnusableAudioError(
            DeclineReason.NO_SUCH_CHANNEL,
            f"it has channels 0 to {channel_count - 1}, not {channel}",
        )


def create_channels_differ_error() -> UnusableAudioError:
    """Return the error for a file in which several channels could be the microphone."""
    return UnusableAudioError(
        DeclineReason.CHANNELS_DIFFER, "say which channel is the microphone (0 is the first)"
    )
