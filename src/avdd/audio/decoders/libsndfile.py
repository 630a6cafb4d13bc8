"""WAV, FLAC, AIFF, Ogg, SPHERE and the other formats whose exact length libsndfile can find."""

import io
import math
import os
import re
from typing import BinaryIO, cast

import soundfile

from avdd.audio.base import (
    LENGTH_TOLERANCE_SECONDS,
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
    iterate_chunks,
    read_bytes,
)
from avdd.core import limits

_UNKNOWN_FRAME_COUNT = 2**63 - 1
_SIZE_MISMATCH = re.compile(
    r"(?:data|SSND|Data Size|[Rr]iff(?: size)?) *: (\d+) \(should be (\d+)\)"
)
_MAX_MP3_TRAILER_SIZE = 1024
_SKIP_BLOCK_FRAMES = 1 << 20


def decode_libsndfile(file: BinaryIO, time_range: TimeRange) -> DecodedAudio | None:
    """Return `time_range` of `file`; None if libsndfile cannot open it or cannot find its end."""
    if _is_mpeg_stream_without_length(file):
        return None
    file = _repair_wav_data_size(file)
    try:
        reader = _open_reader(file)
    except soundfile.LibsndfileError:
        return None
    with reader:
        is_mp3_in_wav = reader.subtype.startswith("MPEG") and reader.format != "MP3"
        if reader.frames == _UNKNOWN_FRAME_COUNT or is_mp3_in_wav:
            return None
        sample_rate = reader.samplerate
        codec = reader.format if reader.format in ("FLAC", "MP3") else reader.subtype
        time_range.check_truncation(
            reader.frames / sample_rate, _get_declared_seconds(file, reader)
        )
        start, stop = time_range.get_frame_bounds(reader.frames, sample_rate)
        check_size_limit(stop - start, sample_rate, reader.channels)
        try:
            _skip_frames(reader, start)
            frames = reader.read(stop - start, dtype="float32", always_2d=True)
        except soundfile.LibsndfileError:
            # libsndfile rejects a short last packet on a page without the end-of-stream flag.
            if reader.format == "OGG" and not inspect_last_page(file).has_end_flag:
                return None
            raise UnusableAudioError(
                DeclineReason.TRUNCATED, "decoding fails before the end"
            ) from None
    if not len(frames):
        raise UnusableAudioError(DeclineReason.TRUNCATED, "the file has a header and no audio")
    time_range.check_truncation((start + len(frames)) / sample_rate, stop / sample_rate)
    return DecodedAudio(frames, sample_rate, codec.lower())


class _AnonymousFile:
    """A view of `file` without its name, and with a position that other reads do not move."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._size, self._position = file, get_file_size(file), 0

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origin = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._size}[whence]
        # A damaged header can point before the start; an exception cannot cross the C callback.
        self._position = max(origin + offset, 0)
        return self._position

    def read(self, size: int) -> bytes:
        content = (
            read_bytes(self._file, self._position, size) if self._position < self._size else b""
        )
        self._position += len(content)
        return content


def _open_reader(file: BinaryIO) -> soundfile.SoundFile:
    # Given a file name, libsndfile reads any bytes named .au, .snd, .gsm or .vox as samples.
    # A file descriptor is invalid in a Windows DLL that has its own C runtime.
    return soundfile.SoundFile(cast("BinaryIO", _AnonymousFile(file)))


def _skip_frames(reader: soundfile.SoundFile, frame_count: int) -> None:
    if not reader.seekable():  # GSM 6.10 and G.72x
        for position in range(0, frame_count, _SKIP_BLOCK_FRAMES):
            reader.read(min(_SKIP_BLOCK_FRAMES, frame_count - position), dtype="int16")
    elif frame_count:
        reader.seek(frame_count)


def _is_mpeg_stream_without_length(file: BinaryIO) -> bool:
    """Without a Xing header that covers the file, libsndfile stops at an estimated length."""
    tag_header, offset = read_bytes(file, 0, 10), 0
    if tag_header.startswith(b"ID3"):
        offset = 10 + sum(byte << 7 * index for index, byte in enumerate(tag_header[:5:-1]))
    first_frame = read_bytes(file, offset, 64)
    if not first_frame.startswith((b"\xff", b"\0") if offset else b"\xff"):
        return False
    # The flags, the frame count and the byte count follow the identifier.
    xing = re.search(rb"(?s)(?:Xing|Info).{8}(.{4})", first_frame)
    stream_size = get_file_size(file) - offset
    return not xing or int.from_bytes(xing[1]) + _MAX_MP3_TRAILER_SIZE < stream_size


def _repair_wav_data_size(file: BinaryIO) -> BinaryIO:
    """Extend the data chunk to the end of `file` if a recorder left its size 0 or outdated."""
    if not re.match(rb"(?s)RIFF.{4}WAVE", read_bytes(file, 0, 12)):
        return file
    chunks = {chunk.identifier: chunk for chunk in iterate_chunks(file)}
    if b"data" not in chunks or b"fmt " not in chunks:
        return file
    data, file_size = chunks[b"data"], get_file_size(file)
    bytes_per_second = int.from_bytes(read_bytes(file, chunks[b"fmt "].offset + 8, 4), "little")
    trailer_size = file_size - data.offset - data.size
    if trailer_size <= LENGTH_TOLERANCE_SECONDS * bytes_per_second:
        return file
    trailer = read_bytes(file, data.offset + data.size, 4096)
    # A chunk, with or without the pad byte before it, or a tag.
    chunk_header = re.match(rb"(?s)\0?[\w ]{4}(.{4})", trailer)
    has_chunk = chunk_header and 0 < int.from_bytes(chunk_header[1], "little") <= trailer_size
    is_padding = data.size > 0 and not trailer.strip(b"\0")
    if has_chunk or is_padding or trailer.startswith((b"ID3", b"APETAGEX")):
        return file
    if file_size > limits.MAX_MEMBER_BYTES:
        raise UnusableAudioError(
            DeclineReason.TOO_LONG, f"it exceeds {limits.MAX_MEMBER_BYTES / 1e9:g} GB"
        )
    repaired = io.BytesIO(read_bytes(file, 0, file_size))
    for offset, size in ((4, file_size - 8), (data.offset - 4, file_size - data.offset)):
        repaired.seek(offset)
        repaired.write(size.to_bytes(4, "little"))
    return repaired


def _get_declared_seconds(file: BinaryIO, reader: soundfile.SoundFile) -> float:
    """libsndfile shortens `reader.frames` to what a truncated file has, so read the header."""
    seconds = reader.frames / reader.samplerate
    if reader.format == "NIST":
        match = re.search(rb"sample_count -i (\d+)", read_bytes(file, 0, 1024))
        return int(match[1]) / reader.samplerate if match else seconds
    if reader.format == "OGG":
        return seconds if inspect_last_page(file).is_complete else math.inf
    if reader.format in ("WAV", "WAVEX"):
        # The log is not used for these: it has a fixed size, which metadata can fill.
        data = next((chunk for chunk in iterate_chunks(file) if chunk.identifier == b"data"), None)
        if data and read_bytes(file, 0, 4) == b"RIFF":
            return _scale_duration(seconds, data.size, get_file_size(file) - data.offset)
    sizes = _SIZE_MISMATCH.findall(reader.extra_info)
    return _scale_duration(seconds, *map(int, sizes[-1])) if sizes else seconds


def _scale_duration(seconds: float, declared_size: int, actual_size: int) -> float:
    if declared_size >= PLACEHOLDER_SIZE:
        return seconds
    return seconds * declared_size / max(actual_size, 1)
