"""WFDB records: a text header, and the signal files that it names."""

import math
import tempfile
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from avdd.audio.base import (
    FULL_RANGE,
    DeclineReason,
    DecodedAudio,
    TimeRange,
    UnusableAudioError,
    check_channel_index,
    check_size_limit,
    create_channels_differ_error,
)
from avdd.core import limits
from avdd.core.sources import FileSource

if TYPE_CHECKING:
    from wfdb import MultiSegmentHeader, SignalHeader, SingleSegmentHeader

_NULL_FORMAT = "0"
# The sample width of each storage format whose name is not its width.
_FORMAT_BITS = {"61": 16, "80": 8, "160": 16, "212": 12, "310": 10, "311": 10}
_FORMAT_BITS |= {"508": 8, "516": 16, "524": 24}
_NORMALIZED_RANGE = 1.001


def decode_wfdb(source: FileSource, time_range: TimeRange, channel: int | None) -> DecodedAudio:
    """Return `time_range` of the record whose header is `source`.

    Signals may differ in sample rate, so only `channel` is read, if it is given.
    """
    import wfdb

    with _provide_header_path(source) as path:
        try:
            header = wfdb.read_header(path)
        except ValueError, IndexError, TypeError:
            raise UnusableAudioError(DeclineReason.UNREADABLE, "it is not a WFDB header") from None
        if isinstance(header, wfdb.SingleSegmentHeader):
            return _read_segment(source, path, header, time_range, channel)
    return _join_segments(source, header, time_range, channel)


def _select_signals(header: SingleSegmentHeader, channel: int | None) -> list[int]:
    indices = range(len(header.signals))
    if channel is not None and len(indices) > 1:
        check_channel_index(channel, len(indices))
        indices = [channel]
    selected = [index for index in indices if header.signals[index].format != _NULL_FORMAT]
    if not selected:
        raise UnusableAudioError(DeclineReason.EMPTY, "the WFDB record has no such signal")
    if len({header.signals[index].samples_per_frame or 1 for index in selected}) > 1:
        raise create_channels_differ_error()
    return selected


def _read_segment(
    source: FileSource,
    path: Path,
    header: SingleSegmentHeader,
    time_range: TimeRange,
    channel: int | None,
) -> DecodedAudio:
    import wfdb

    indices = _select_signals(header, channel)
    signals = [header.signals[index] for index in indices]
    names = {Path(signal.file_name or "").name for signal in signals}
    signal_files = [file for file in source.find_signal_files() if file.name in names]
    if not all(file.exists() for file in signal_files):
        raise UnusableAudioError(DeclineReason.MISSING, "the header's signal file does not exist")
    # A WFDB frame holds several samples of a signal, and `fs` counts those frames.
    frame_length = signals[0].samples_per_frame or 1
    sample_rate = round(header.fs * frame_length)
    # Aligning a skewed signal leaves its last frames without samples.
    skewed_frame_count = math.ceil(max(signal.skew or 0 for signal in signals) / frame_length)

    def get_sample_bounds(frame_count: int) -> tuple[int, int]:
        sample_count = (frame_count - skewed_frame_count) * frame_length
        start, stop = time_range.get_frame_bounds(sample_count, sample_rate)
        check_size_limit(stop - start, sample_rate, len(signals))
        return start, stop

    first_frame, stop_frame = 0, None
    if header.n_frames:
        start, stop = get_sample_bounds(header.n_frames)
        first_frame, stop_frame = start // frame_length, math.ceil(stop / frame_length)
    elif sum(file.size() for file in signal_files) > limits.MAX_RECORDING_SAMPLES:
        raise UnusableAudioError(
            DeclineReason.TOO_LONG, "the header gives no length for a large signal"
        )
    try:
        record = wfdb.read_record(
            path,
            layout="expanded",
            kind="digital",
            channels=indices,
            start=first_frame,
            stop=stop_frame,
        )
    except LookupError, TypeError:
        raise UnusableAudioError(DeclineReason.UNREADABLE, "the WFDB header is invalid") from None
    except ValueError, EOFError, RuntimeError:
        raise UnusableAudioError(
            DeclineReason.TRUNCATED, "the signal is shorter than its header says"
        ) from None
    values = record.signals.values
    start, stop = get_sample_bounds(header.n_frames or len(values[0]) // frame_length)
    samples = slice(start - first_frame * frame_length, stop - first_frame * frame_length)
    channels = [
        _scale_to_full_scale(digital[samples], signal)
        for digital, signal in zip(values, signals, strict=True)
    ]
    return DecodedAudio(np.column_stack(channels), sample_rate, f"wfdb_{signals[0].format}")


def _join_segments(
    source: FileSource, header: MultiSegmentHeader, time_range: TimeRange, channel: int | None
) -> DecodedAudio:
    """Each segment is a record of its own. A gap between them is an error."""
    segments = [segment for segment in header.segments if segment.n_frames]
    check_size_limit(sum(segment.n_frames for segment in segments), math.ceil(header.fs), 1)
    files = {file.name: file for file in source.find_signal_files()}
    parts = []
    for segment in segments:
        file = files.get(f"{segment.name}.hea")
        if file is None or not file.exists() or file.is_multi_segment_header():
            raise UnusableAudioError(
                DeclineReason.MISSING, f"its segment {segment.name} is a gap, or has no signals"
            )
        parts.append(decode_wfdb(file, FULL_RANGE, channel))
    if len({(part.sample_rate, part.frames.shape[1]) for part in parts}) != 1:
        raise UnusableAudioError(
            DeclineReason.UNREADABLE, "its segments do not hold the same signals"
        )
    frames = np.concatenate([part.frames for part in parts])
    start, stop = time_range.get_frame_bounds(len(frames), parts[0].sample_rate)
    return parts[0]._replace(frames=frames[start:stop])


@contextmanager
def _provide_header_path(source: FileSource) -> Generator[Path]:
    """wfdb needs files on disk, and a lower-case suffix."""
    if not source.member and source.name.endswith(".hea"):
        yield Path(source.path).absolute()
        return
    with tempfile.TemporaryDirectory() as directory:
        header_path = Path(directory, "record.hea")
        header_path.write_bytes(source.read())
        for file in filter(FileSource.exists, source.find_signal_files()):
            Path(directory, file.name).write_bytes(file.read())
        yield header_path


def _scale_to_full_scale(digital: np.ndarray, signal_header: SignalHeader) -> np.ndarray:
    """Return `digital` relative to its ADC's range, or as it is if the header normalizes it."""
    storage_format = signal_header.format or "16"
    bit_count = signal_header.adc_res or _FORMAT_BITS.get(storage_format) or int(storage_format)
    half_range = 2 ** (min(bit_count, 32) - 1)
    adc_zero, baseline = signal_header.adc_zero or 0, signal_header.baseline or 0
    # WFDB reserves the lowest value for a missing sample; in audio it is a clipped one.
    centered = np.ma.filled(digital, adc_zero - half_range).astype(float) - baseline
    full_scale = max(half_range + abs(adc_zero - baseline), np.abs(centered).max())
    gain = signal_header.adc_gain or 0
    is_normalized = signal_header.units == "NU" and full_scale <= _NORMALIZED_RANGE * gain
    return centered / (gain if is_normalized else full_scale)
