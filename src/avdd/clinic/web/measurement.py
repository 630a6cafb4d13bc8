"""The calls to the Assessor. They run in child processes, which never open the database."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import soundfile
from threadpoolctl import threadpool_limits

from avdd.audio.base import DeclineReason, UnusableAudioError
from avdd.audio.recording import load_recording
from avdd.clinic.assessment.assessor import Assessor
from avdd.clinic.assessment.results import RecordingRequest, VisitResult
from avdd.features.praat.backend import import_parselmouth

_SAMPLE_RATES_HZ = range(4000, 384_001)


@dataclass(frozen=True)
class ConvertedAudio:
    """One channel of an upload as 24-bit FLAC, with the codes of the problems found in it."""

    flac: bytes
    duration_seconds: float
    sample_rate: int
    codec: str
    problems: tuple[str, ...] = ()


@cache
def _get_assessor(severity: bool, encoder: str | None) -> Assessor:
    return Assessor(severity=severity, encoder=encoder)


def initialize_worker(severity: bool, encoder: str | None) -> None:
    """Load Praat and any model, so that the first call is as quick as later ones."""
    import av  # noqa: F401 (the decoder imports it on first use)

    threadpool_limits(1)
    import_parselmouth()
    _get_assessor(severity, encoder).load_models()


def convert_upload(source: str | bytes, channel: int | None) -> ConvertedAudio:
    """Decode `channel` of `source`, a path or a file's bytes.

    Raises:
        UnusableAudioError: If `source` is not complete audio within the library's limits.
    """
    recording = load_recording(source, channel)
    samples, sample_rate = recording.signal
    if sample_rate not in _SAMPLE_RATES_HZ:
        detail = "its sample rate of {sample_rate} Hz is outside 4 to 384 kHz"
        raise UnusableAudioError(DeclineReason.UNREADABLE, detail, sample_rate=sample_rate)
    # Floating-point audio may exceed full scale, which FLAC would clip.
    scale = max(float(np.abs(samples).max()), 1.0)
    buffer = io.BytesIO()
    soundfile.write(buffer, samples / scale, sample_rate, "PCM_24", format="FLAC")
    return ConvertedAudio(buffer.getvalue(), recording.duration, sample_rate, recording.codec)


def check_upload(
    content: bytes, audio_type: str, silence_path: Path | None, max_seconds: float
) -> ConvertedAudio:
    """Convert the recorder's upload `content`, and check it as a recording of `audio_type`.

    Raises:
        UnusableAudioError: If `content` is not audio, or lasts over `max_seconds`.
    """
    audio = convert_upload(content, channel=0)
    if audio.duration_seconds > max_seconds:
        detail = "it exceeds the limit of {max_seconds} s"
        raise UnusableAudioError(DeclineReason.TOO_LONG, detail, max_seconds=max_seconds)
    request = RecordingRequest(audio.flac, audio_type)
    remarks = _get_assessor(False, None).check_recording(request, silence=silence_path)
    return replace(audio, problems=tuple(dict.fromkeys(str(remark.code) for remark in remarks)))


def assess_visit(
    requests: Sequence[RecordingRequest], severity: bool, encoder: str | None
) -> VisitResult:
    """Return the assessment of one visit's `requests`."""
    return _get_assessor(severity, encoder).assess_visit(requests)
