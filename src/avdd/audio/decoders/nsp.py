"""KayPENTAX NSP. FFmpeg reads only its first data chunk, and each channel can have its own."""

import re
import struct
from typing import BinaryIO

import numpy as np

from avdd.audio.base import (
    DeclineReason,
    DecodedAudio,
    TimeRange,
    UnusableAudioError,
    check_size_limit,
)
from avdd.audio.decoders.containers import get_file_size, iterate_chunks, read_bytes

# SDA_ is channel A, SD_B channel B, SDAB both interleaved, and SD_2 to SD_7 further channels.
_DATA_IDENTIFIERS = (b"SDAB", b"SDA_", b"SD_B", *(b"SD_%d" % index for index in range(2, 8)))
_DATE_SIZE = 20


def decode_nsp(file: BinaryIO, time_range: TimeRange) -> DecodedAudio | None:
    """Return `time_range` of the channels that `file` has, in order; None if it is not NSP."""
    if read_bytes(file, 0, 8) != b"FORMDS16":
        return None
    chunks = {chunk.identifier: chunk for chunk in reversed(list(iterate_chunks(file)))}
    header = chunks.get(b"HEDR") or chunks.get(b"HDR8")
    data_chunks = [chunks[name] for name in _DATA_IDENTIFIERS if name in chunks]
    if not header or not data_chunks:
        raise UnusableAudioError(
            DeclineReason.TRUNCATED, "the NSP file has no header chunk or no data chunk"
        )
    fields = read_bytes(file, header.offset + _DATE_SIZE, header.size - _DATE_SIZE)
    if len(fields) < 12 or fields.startswith(bytes(4)):
        raise UnusableAudioError(DeclineReason.UNREADABLE, "the NSP header has no sample rate")
    sample_rate, declared_count = struct.unpack_from("<II", fields)
    widths = [2 if chunk.identifier == b"SDAB" else 1 for chunk in data_chunks]
    file_size = get_file_size(file)
    frame_count = min(
        min(chunk.size or file_size, file_size - chunk.offset) // (2 * width)
        for chunk, width in zip(data_chunks, widths, strict=True)
    )
    time_range.check_truncation(frame_count / sample_rate, declared_count / sample_rate)
    # The header has each channel's peak, or 0xFFFF for a channel that was not recorded.
    peaks = re.findall(rb"(?s)..", fields[8:])
    is_cut_short = int.from_bytes(read_bytes(file, 8, 4), "little") > file_size + frame_count
    if is_cut_short and sum(widths) < len(peaks) - peaks.count(b"\xff\xff"):
        raise UnusableAudioError(DeclineReason.TRUNCATED, "the file ends before its last channel")
    start, stop = time_range.get_frame_bounds(frame_count, sample_rate)
    check_size_limit(stop - start, sample_rate, sum(widths))
    blocks = [
        np.frombuffer(
            read_bytes(file, chunk.offset + 2 * width * start, 2 * width * (stop - start)), "<i2"
        ).reshape(-1, width)
        for chunk, width in zip(data_chunks, widths, strict=True)
    ]
    return DecodedAudio(np.hstack(blocks) / np.float32(32768), sample_rate, "pcm_16")
