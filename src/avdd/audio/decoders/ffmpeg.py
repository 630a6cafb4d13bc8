"""Phone, browser and video formats, and streams whose length is known only after decoding."""

import math
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from avdd.audio.base import (
    DeclineReason,
    DecodedAudio,
    TimeRange,
    UnusableAudioError,
    check_size_limit,
)
from avdd.audio.decoders.containers import (
    PLACEHOLDER_SIZE,
    get_file_size,
    inspect_last_page,
    read_bytes,
)

if TYPE_CHECKING:
    from av import AudioFrame, AudioStream
    from av.container import InputContainer

# Naming the containers keeps FFmpeg from following a playlist that is named like audio.
_OPTIONS = {"format_whitelist": "aac,aiff,amr,asf,avi,caf,flac,matroska,mov,mp3,nistsphere,ogg,wav"}
_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_SIZE_TOLERANCE_BYTES = 64


def decode_ffmpeg(file: BinaryIO, time_range: TimeRange) -> DecodedAudio:
    """Return `time_range` of the first audio track of `file` that FFmpeg has a decoder for."""
    import av

    is_mp4 = read_bytes(file, 4, 4) == b"ftyp"
    is_incomplete = _is_container_incomplete(file)
    file.seek(0)
    try:
        container = av.open(file, "r", options=_OPTIONS)
    except av.FFmpegError:
        if is_mp4 or is_incomplete:
            raise UnusableAudioError(
                DeclineReason.TRUNCATED, "its index or header is incomplete"
            ) from None
        raise UnusableAudioError(
            DeclineReason.UNREADABLE, "it is not in a known audio format"
        ) from None
    with container:
        # PyAV's stubs omit that a track without a decoder has no `codec_context`.
        streams = [stream for stream in container.streams.audio if stream.codec_context is not None]
        if not streams:
            cause = "an unsupported or encrypted codec" if container.streams.audio else "no audio"
            raise UnusableAudioError(DeclineReason.UNREADABLE, f"it has {cause}")
        try:
            return _TrackReader(container, streams[0], is_incomplete).read_range(time_range)
        except av.FFmpegError as error:
            raise UnusableAudioError(
                DeclineReason.UNREADABLE, error.strerror or "decoding fails"
            ) from None


def _is_container_incomplete(file: BinaryIO) -> bool:
    """FFmpeg shortens the duration of these containers to what a truncated file has."""
    header = read_bytes(file, 0, 4096)
    if header.startswith(b"OggS"):
        return not inspect_last_page(file).is_complete
    declared_size = 0
    if header.startswith(b"RIFF"):
        declared_size = int.from_bytes(header[4:8], "little")
    elif (offset := header.find(_ASF_FILE_PROPERTIES)) > 0:
        declared_size = int.from_bytes(header[offset + 40 : offset + 48], "little")
    return get_file_size(file) + _SIZE_TOLERANCE_BYTES < declared_size < PLACEHOLDER_SIZE


class _TrackReader:
    """Decodes one track, and records how far the container's packets reach."""

    def __init__(self, container: InputContainer, stream: AudioStream, is_incomplete: bool) -> None:
        self.container, self.stream = container, stream
        self.ends_inside_packet = is_incomplete
        self.last_packet_end = 0.0

    def read_range(self, time_range: TimeRange) -> DecodedAudio:
        blocks: list[np.ndarray] = []
        position = sample_rate = 0
        for frame in self._decode_frames():
            sample_rate, channel_count = frame.sample_rate, len(frame.layout.channels)
            start = time_range.get_start_frame(sample_rate)
            if position + frame.samples > start:
                blocks.append(frame.to_ndarray()[:, max(start - position, 0) :])
            position += frame.samples
            if position >= time_range.end * sample_rate:
                break
            check_size_limit(position - start, sample_rate, channel_count)
        else:
            seconds = position / sample_rate if position else 0.0
            time_range.check_truncation(seconds, seconds + self._get_missing_seconds())
        start, stop = time_range.get_frame_bounds(position, sample_rate)
        frames = np.concatenate(blocks, axis=1)[:, : stop - start].T
        codec = self.stream.codec_context.codec.canonical_name
        return DecodedAudio(frames, sample_rate, re.sub(r"pcm_s(\d+)[lb]e", r"pcm_\1", codec))

    def _decode_frames(self) -> Iterator[AudioFrame]:
        import av

        to_planar_float = av.AudioResampler(format="fltp")
        # An MP3 stream may start inside a frame, and end with a tag that is no audio.
        is_mp3 = self.container.format.name == "mp3"
        has_audio = has_failed = False
        for packet in self.container.demux():
            is_audio = packet.stream is self.stream
            if packet.pts is not None and (is_audio or not self._has_track_duration()):
                end = float((packet.pts + (packet.duration or 0)) * packet.time_base)
                self.last_packet_end = max(self.last_packet_end, end)
            if not is_audio:
                continue
            try:
                frames = self.stream.decode(packet)
            except av.InvalidDataError:
                has_failed |= has_audio or not is_mp3
                continue
            if frames and has_failed and packet.size:
                raise UnusableAudioError(
                    DeclineReason.UNREADABLE, "a packet inside the audio is corrupt"
                )
            for frame in frames:
                has_audio = True
                yield from to_planar_float.resample(frame)
            self.ends_inside_packet |= packet.is_corrupt and not is_mp3
        if has_failed and not has_audio:
            raise UnusableAudioError(DeclineReason.UNREADABLE, "its audio track cannot be decoded")
        self.ends_inside_packet |= has_failed and not is_mp3

    def _has_track_duration(self) -> bool:
        return self.container.format.name.startswith(("mov", "flac", "caf"))

    def _get_missing_seconds(self) -> float:
        """Other formats have no duration in their header, and FFmpeg estimates it."""
        if self.ends_inside_packet:
            return math.inf
        stream, declared_end = self.stream, 0.0
        if self._has_track_duration() and stream.duration and stream.time_base:
            declared_end = float(((stream.start_time or 0) + stream.duration) * stream.time_base)
        elif self.container.format.name.startswith("matroska"):
            declared_end = (self.container.duration or 0) / 1e6
        return max(declared_end - self.last_packet_end, 0.0)
