"""Reading one channel of an audio file, or refusing it with the reason."""

import io
from typing import BinaryIO

import numpy as np

from avdd.audio.base import (
    FULL_RANGE,
    AudioSignal,
    DeclineReason,
    DecodedAudio,
    TimeRange,
    UnusableAudioError,
    check_channel_index,
    create_channels_differ_error,
)
from avdd.audio.decoders.containers import get_file_size
from avdd.audio.decoders.ffmpeg import decode_ffmpeg
from avdd.audio.decoders.libsndfile import decode_libsndfile
from avdd.audio.decoders.nsp import decode_nsp
from avdd.audio.decoders.wfdb import decode_wfdb
from avdd.core.errors import AvddError
from avdd.core.sources import FileSource

_UNUSED_CHANNEL_RMS = 1e-4


def load_audio(
    source: FileSource | bytes, channel: int | None = None, time_range: TimeRange = FULL_RANGE
) -> AudioSignal:
    """Decode one channel of `source`. Its content decides the format, except for WFDB.

    Args:
        source: An audio or video file or its content, or a file of a WFDB record.
        channel: The channel's index. With None, all but silent channels must hold one signal.
        time_range: The part to decode.

    Raises:
        UnusableAudioError: If the file is missing, empty, unreadable, truncated or too long.
    """
    return load_audio_with_codec(source, channel, time_range)[0]


def load_audio_with_codec(
    source: FileSource | bytes, channel: int | None = None, time_range: TimeRange = FULL_RANGE
) -> tuple[AudioSignal, str]:
    """Return the result of `load_audio`, and the name of the file's codec."""
    try:
        frames, sample_rate, codec = _decode_source(source, time_range, channel)
    except FileNotFoundError:
        raise UnusableAudioError(DeclineReason.MISSING, "there is no such file") from None
    except (AvddError, OSError, ValueError) as error:
        detail = getattr(error, "strerror", None) or str(error).removesuffix(".")
        raise UnusableAudioError(DeclineReason.UNREADABLE, detail) from None
    if not np.isfinite(frames).all():
        raise UnusableAudioError(DeclineReason.UNREADABLE, "some samples are not numbers (NaN)")
    samples = np.ascontiguousarray(_select_channel(frames, channel), dtype=np.float32)
    return AudioSignal(samples, sample_rate), codec


def _decode_source(
    source: FileSource | bytes, time_range: TimeRange, channel: int | None
) -> DecodedAudio:
    if isinstance(source, bytes):
        return _decode_file(io.BytesIO(source), time_range)
    if source.suffix == ".dat" and source.with_suffix(".hea").exists():
        source = source.with_suffix(".hea")
    # Opening a named pipe, whose size is 0, would block.
    if source.size() == 0:
        return _decode_file(io.BytesIO(), time_range)
    if source.suffix == ".hea":
        return decode_wfdb(source, time_range, channel)
    with source.open() as file:
        return _decode_file(file, time_range)


def _decode_file(file: BinaryIO, time_range: TimeRange) -> DecodedAudio:
    if get_file_size(file) == 0:
        raise UnusableAudioError(DeclineReason.EMPTY, "the file has no bytes")
    return (
        decode_nsp(file, time_range)
        or decode_libsndfile(file, time_range)
        or decode_ffmpeg(file, time_range)
    )


def _select_channel(frames: np.ndarray, channel: int | None) -> np.ndarray:
    """Channels are never mixed: one of them may be a laryngograph."""
    channel_count = frames.shape[1]
    if channel_count == 1:
        return frames[:, 0]
    if channel is None:
        # An audio interface records one microphone as stereo, with the other input silent.
        active_channels = [samples for samples in frames.T if np.std(samples) > _UNUSED_CHANNEL_RMS]
        first_channel, *other_channels = active_channels or [frames[:, 0]]
        # A lossy codec leaves copies of one channel slightly unequal, and so does faint noise.
        tolerance = max(0.03 * np.std(first_channel), 5e-4)
        if any(np.std(other - first_channel) > tolerance for other in other_channels):
            raise create_channels_differ_error()
        return first_channel
    check_channel_index(channel, channel_count)
    return frames[:, channel]
