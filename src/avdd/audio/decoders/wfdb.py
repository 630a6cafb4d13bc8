"""WFDB records: a text header, and the signal files that it names."""

import tempfile
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from avdd.audio.base import (
    DeclineReason,
    DecodedAudio,
    TimeRange,
    UnusableAudioError,
    check_size_limit,
)
from avdd.core import limits
from avdd.core.sources import FileSource

# The sample width of each storage format whose name is not its width.
_FORMAT_BITS = {"61": 16, "80": 8, "160": 16, "212": 12, "310": 10, "311": 10}
_FORMAT_BITS |= {"508": 8, "516": 16, "524": 24}
_NORMALIZED_RANGE = 1.001


def decode_wfdb(source: FileSource, time_range: TimeRange) -> DecodedAudio:
    """Return `time_range` of the record whose header is `source`."""
    import wfdb

    signal_files = source.find_signal_files()
    with _provide_header_path(source, signal_files) as path:
        try:
            header = wfdb.read_header(path)
        except ValueError, IndexError, TypeError:
            raise UnusableAudioError(DeclineReason.UNREADABLE, "it is not a WFDB header") from None
        if not isinstance(header, wfdb.SingleSegmentHeader) or not header.signals:
            raise UnusableAudioError(
                DeclineReason.UNREADABLE, "it is not a single-segment WFDB record"
            )
        for signal_file in signal_files:
            if not signal_file.exists():
                raise UnusableAudioError(
                    DeclineReason.MISSING, "the header's signal file does not exist"
                )
        sample_rate, channel_count = round(header.fs), len(header.signals)
        bounds = {}
        if header.n_frames:
            start, stop = time_range.get_frame_bounds(header.n_frames, sample_rate)
            check_size_limit(stop - start, sample_rate, channel_count)
            bounds = {"start": start, "stop": stop}
        elif sum(file.size() for file in signal_files) > limits.MAX_RECORDING_SAMPLES:
            raise UnusableAudioError(
                DeclineReason.TOO_LONG, "the header gives no length for a large signal"
            )
        try:
            record = wfdb.read_record(path, layout="uniform", kind="digital", **bounds)
        except LookupError, TypeError:
            raise UnusableAudioError(
                DeclineReason.UNREADABLE, "the WFDB header is invalid"
            ) from None
        except ValueError, EOFError, RuntimeError:
            raise UnusableAudioError(
                DeclineReason.TRUNCATED, "the signal is shorter than its header says"
            ) from None
    values = record.signals.values
    if not bounds:
        values = values[slice(*time_range.get_frame_bounds(len(values), sample_rate))]
        check_size_limit(len(values), sample_rate, channel_count)
    channels = map(_scale_to_full_scale, values.T, header.signals, strict=True)
    codec = f"wfdb_{header.signals[0].format}"
    return DecodedAudio(np.column_stack(list(channels)), sample_rate, codec)


@contextmanager
def _provide_header_path(source: FileSource, signal_files: list[FileSource]) -> Generator[Path]:
    """wfdb needs files on disk, and a lower-case suffix."""
    if not source.member and source.name.endswith(".hea"):
        yield Path(source.path).absolute()
        return
    with tempfile.TemporaryDirectory() as directory:
        header_path = Path(directory, "record.hea")
        header_path.write_bytes(source.read())
        for file in filter(FileSource.exists, signal_files):
            Path(directory, file.name).write_bytes(file.read())
        yield header_path


def _scale_to_full_scale(digital: np.ma.MaskedArray, signal_header: Any) -> np.ndarray:
    """Return `digital` relative to its ADC's range, or as it is if the header normalizes it."""
    bit_count = signal_header.adc_res or _FORMAT_BITS.get(signal_header.format)
    half_range = 2 ** (min(bit_count or int(signal_header.format), 32) - 1)
    adc_zero, baseline = signal_header.adc_zero or 0, signal_header.baseline or 0
    # WFDB reserves the lowest value for a missing sample; in audio it is a clipped one.
    centered = np.ma.filled(digital, adc_zero - half_range).astype(float) - baseline
    full_scale = max(half_range + abs(adc_zero - baseline), np.abs(centered).max())
    gain = signal_header.adc_gain or 0
    is_normalized = signal_header.units == "NU" and full_scale <= _NORMALIZED_RANGE * gain
    return centered / (gain if is_normalized else full_scale)
