"""From the files of one visit to their measures. This runs in worker processes."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from avdd.audio.base import (
    LENGTH_TOLERANCE_SECONDS,
    AudioSignal,
    DeclineReason,
    TimeRange,
    UnusableAudioError,
)
from avdd.audio.decode import load_audio
from avdd.audio.quality import check_quality
from avdd.audio.recording import Recording
from avdd.audio.segmentation import Segment, create_missing_task_error
from avdd.clinic.assessment.measures import VOWEL_SECONDS, measure_indices, measure_task
from avdd.clinic.assessment.records import (
    TASK_NAMES,
    FileResult,
    RecordingRequest,
    TaskResult,
    Visit,
    VisitResult,
)
from avdd.clinic.assessment.spectrogram import render_spectrogram
from avdd.core.sources import FileSource
from avdd.features.praat.backend import import_parselmouth

_MAX_SEGMENT_SECONDS = 60
_MAX_SPEAKING_F0_HZ = 380
_VOWEL_EDGE_FRACTION = 0.1


def analyze_visit(visit: Visit, channel: int | None) -> VisitResult:
    """Measure every task of visit on the given channel; what is unusable gets a reason."""
    requests_by_path: dict[str, list[RecordingRequest]] = {}
    for request in visit.recordings:
        requests_by_path.setdefault(request.path, []).append(request)
    files = [_analyze_file(path, requests, channel) for path, requests in requests_by_path.items()]
    result = VisitResult(visit, files)
    if all(request.is_session for request in visit.recordings):
        _decline_lone_pitchless_tasks(result)
    vowels = [task for task in result.get_tasks("vowel_a") if task.audio]
    for file in files:
        own_vowels = [task for task in file.tasks if task.audio_type == "vowel_a" and task.audio]
        for task in file.tasks:
            if task.audio_type == "phrase" and task.audio:
                with _record_failure(task):
                    measure_indices(task, next(iter(own_vowels + vowels), None))
    _drop_tasks_found_elsewhere(result)
    return result


def decline_visit(visit: Visit, reason: str) -> VisitResult:
    """Return a result in which every task of `visit` has `reason` and no values."""
    return VisitResult(visit, [_decline_file(r.path, [r], reason) for r in visit.recordings])


def _decline_file(path: str, requests: Sequence[RecordingRequest], reason: str) -> FileResult:
    audio_types = [name for request in requests for name in request.audio_types]
    return FileResult(path, [TaskResult(name, reasons=[reason]) for name in audio_types])


@contextmanager
def _record_failure(task: TaskResult) -> Iterator[None]:
    try:
        yield
    except UnusableAudioError as error:
        task.reasons.append(str(error))
    except import_parselmouth().PraatError as error:
        task.reasons.append(f"Praat failed: {str(error).splitlines()[0].rstrip('.')}")
    except (ArithmeticError, ValueError) as error:  # one degenerate signal must not stop a batch
        task.reasons.append(f"analysis failed: {type(error).__name__}: {error}")


def _analyze_file(
    path: str, requests: Sequence[RecordingRequest], channel: int | None
) -> FileResult:
    try:
        audio, offset = _load_file(path, requests, channel)
        check_quality(audio)
    except UnusableAudioError as error:
        return _decline_file(path, requests, str(error))
    extent = Segment(offset, offset + len(audio.samples) / audio.sample_rate)
    recording = Recording(audio)
    tasks = [task for request in requests for task in _locate_tasks(request, audio, extent)]
    for task in tasks:
        if task.segment is None:
            continue
        relative = task.segment.shift(-offset)
        segment_audio = relative.extract_signal(audio)
        with _record_failure(task):
            Recording(segment_audio).check_is_voice()
            task.add_values({"snr_db": recording.cut(relative).snr_db})
            measure_task(task, segment_audio)
            task.audio = segment_audio
    return FileResult(path, tasks, extent, render_spectrogram(audio))


def _load_file(
    path: str, requests: Sequence[RecordingRequest], channel: int | None
) -> tuple[AudioSignal, float]:
    """Return the audio and its start time in the file.

    The whole file is preferred, since its pauses give the SNR. Of one that exceeds the duration
    limit, only the span of the requests is read.
    """
    try:
        return load_audio(FileSource(path), channel), 0.0
    except UnusableAudioError as error:
        bounds = [bound for request in requests for bound in request.time_range]
        if error.reason != "too long" or any(map(math.isnan, bounds)):
            raise
    span = TimeRange(min(bounds), max(bounds))
    return load_audio(FileSource(path), channel, span), span.start


def _locate_tasks(
    request: RecordingRequest, audio: AudioSignal, extent: Segment
) -> list[TaskResult]:
    """Return a result with its segment, or with the reason for none, for each requested task."""
    start, end = request.time_range
    is_cut = not (math.isnan(start) and math.isnan(end))
    if start >= extent.end or end > extent.end + LENGTH_TOLERANCE_SECONDS:
        reason = f"truncated: the file ends at {extent.end:.2f} s, before `start` or `end`"
        return [TaskResult(name, reasons=[reason]) for name in request.audio_types]
    interval = Segment(
        extent.start if math.isnan(start) else start,
        extent.end if math.isnan(end) else min(end, extent.end),
    )
    if is_cut and not request.is_session:
        return [_create_task(request.audio_types[0], interval)]
    is_vowel_a = request.audio_types == ("vowel_a",) and not request.is_session
    detected = Recording(audio).cut(interval.shift(-extent.start)).find_segments(is_vowel_a)
    tasks = []
    for audio_type in request.audio_types:
        if audio_type not in detected:
            tasks.append(
                TaskResult(audio_type, reasons=[str(create_missing_task_error(audio_type))])
            )
            continue
        segment = detected[audio_type].shift(interval.start)
        if audio_type == "vowel_a":
            segment = _select_steady_part(segment)
        tasks.append(_create_task(audio_type, segment))
    return tasks


def _select_steady_part(vowel: Segment) -> Segment:
    """Return the middle of `vowel` without its onset and offset, at most VOWEL_SECONDS long."""
    duration = vowel.end - vowel.start
    margin = round(max(_VOWEL_EDGE_FRACTION * duration, (duration - VOWEL_SECONDS) / 2), 2)
    start = vowel.start + margin
    return Segment(start, min(vowel.end - margin, start + VOWEL_SECONDS))


def _create_task(audio_type: str, segment: Segment) -> TaskResult:
    duration = segment.end - segment.start
    if duration <= _MAX_SEGMENT_SECONDS:
        return TaskResult(audio_type, segment)
    note = f"only the first {_MAX_SEGMENT_SECONDS} s of {duration:.0f} s were measured"
    first_part = Segment(segment.start, segment.start + _MAX_SEGMENT_SECONDS)
    return TaskResult(audio_type, first_part, notes=[note])


def _decline_lone_pitchless_tasks(result: VisitResult) -> None:
    """Decline what may be any sound: only a visit with both tasks shows it to be a whisper."""
    tasks = [task for file in result.files for task in file.tasks if task.audio]
    if len({task.audio_type for task in tasks}) > 1:
        return
    for task in tasks:
        f0_hz = task.values.get("f0_mean_hz")
        if f0_hz is None or (task.audio_type == "phrase" and f0_hz > _MAX_SPEAKING_F0_HZ):
            task.audio, task.values, task.notes = None, {}, []
            task.reasons = [
                f"{DeclineReason.NOT_A_VOICE}: it has no pitch in a speaking range. "
                "If it is an aphonic voice, list it in a table with its audio_type"
            ]


def _drop_tasks_found_elsewhere(result: VisitResult) -> None:
    """Where a visit has one file per task, no file lacks the other's task."""
    found = {name for name in TASK_NAMES if any(task.audio for task in result.get_tasks(name))}
    for file in result.files:
        if any(task.audio for task in file.tasks):
            file.tasks = [
                task for task in file.tasks if task.segment or task.audio_type not in found
            ]
