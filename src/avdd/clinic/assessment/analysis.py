"""From the files of one visit to their measures. This may run in a worker process."""

import math
import os
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from avdd.audio.base import LENGTH_TOLERANCE_SECONDS, DeclineReason, TimeRange, UnusableAudioError
from avdd.audio.recording import Recording, load_recording
from avdd.audio.segmentation import Segment, create_missing_task_error
from avdd.clinic.assessment.measures import (
    VOWEL_SECONDS,
    LocatedTask,
    check_equipment,
    measure_indices,
    measure_task,
)
from avdd.clinic.assessment.media import encode_playback, render_spectrogram
from avdd.clinic.assessment.results import (
    Cause,
    FileResult,
    RecordingRequest,
    Remark,
    TaskResult,
    VisitResult,
)
from avdd.core.constants import SESSION, SESSION_TASKS
from avdd.features.praat.backend import import_parselmouth

_MAX_SEGMENT_SECONDS = 60
_MAX_SPEAKING_F0_HZ = 380
_VOWEL_EDGE_FRACTION = 0.1


@dataclass
class VisitAnalysis:
    """A result that lacks only its ratings, and the sentences from which to estimate them."""

    result: VisitResult
    phrases: list[tuple[TaskResult, Recording]] = field(default_factory=list)


@dataclass
class _LocatedFile:
    """A file's result, its audio if it is usable, and those of its tasks that are a voice."""

    result: FileResult
    recording: Recording | None = None
    tasks: list[LocatedTask] = field(default_factory=list)


def analyze_visit(requests: Sequence[RecordingRequest], playback: bool = False) -> VisitAnalysis:
    """Measure every task in `requests`; what is unusable gets a reason."""
    files = [_locate_file(group) for group in _group_by_source(requests)]
    for file in files:
        for task in list(file.tasks):
            if not _try_measurement(task):
                file.tasks.remove(task)
    if all(request.audio_type == SESSION for request in requests):
        _reject_unvoiced_single_task(files)
    tasks = [task for file in files for task in file.tasks]
    for file in files:
        vowels = [task for task in file.tasks + tasks if task.result.audio_type == "vowel_a"]
        for task in file.tasks:
            if task.result.audio_type == "phrase":
                with _record_failure(task.result):
                    measure_indices(task, next(iter(vowels), None))
            if playback:
                task.result.playback = encode_playback(task.recording.signal)
        if file.recording:
            file.result.spectrogram = render_spectrogram(file.recording.signal)
    _remove_duplicate_tasks(files)
    phrases = [
        (task.result, task.recording) for task in tasks if task.result.audio_type == "phrase"
    ]
    return VisitAnalysis(VisitResult([file.result for file in files]), phrases)


def check_recording(
    request: RecordingRequest, silence_requests: Sequence[RecordingRequest]
) -> list[Remark]:
    """Return the reasons that `analyze_visit` would give before it measures the voice."""
    file = _locate_file([request])
    return list(dict.fromkeys(remark for task in file.result.tasks for remark in task.reasons))


def decline_visit(requests: Sequence[RecordingRequest], reason: Remark) -> VisitAnalysis:
    """Return an analysis in which every task of `requests` has `reason` and no values."""
    return VisitAnalysis(
        VisitResult([_decline_file(g, reason) for g in _group_by_source(requests)])
    )


def _group_by_source(requests: Sequence[RecordingRequest]) -> list[list[RecordingRequest]]:
    groups: dict[str | bytes, list[RecordingRequest]] = {}
    for request in dict.fromkeys(requests):
        groups.setdefault(os.fspath(request.source), []).append(request)
    return list(groups.values())


def _list_task_types(request: RecordingRequest, group: Sequence[RecordingRequest]) -> list[str]:
    """A task with a request of its own in `group` is not also located in the file's session."""
    listed = {other.audio_type for other in group} if request.audio_type == SESSION else set()
    return [name for name in request.task_types if name not in listed and name in SESSION_TASKS]


def _decline_file(group: Sequence[RecordingRequest], reason: Remark) -> FileResult:
    audio_types = [name for request in group for name in _list_task_types(request, group)]
    return FileResult(group[0].file_name, [TaskResult(n, reasons=[reason]) for n in audio_types])


@contextmanager
def _record_failure(task: TaskResult) -> Generator[None]:
    try:
        yield
    except UnusableAudioError as error:
        task.reasons.append(Remark.from_error(error))
    except import_parselmouth().PraatError as error:
        message = f"Praat failed: {str(error).splitlines()[0].rstrip('.')}"
        task.reasons.append(Remark(Cause.ANALYSIS_FAILED, message))
    except (ArithmeticError, ValueError) as error:  # one degenerate signal must not stop a batch
        message = f"analysis failed: {type(error).__name__}: {error}"
        task.reasons.append(Remark(Cause.ANALYSIS_FAILED, message))


def _try_measurement(task: LocatedTask) -> bool:
    with _record_failure(task.result):
        measure_task(task)
        return True
    return False


def _locate_file(group: Sequence[RecordingRequest]) -> _LocatedFile:
    """Decode the file of the requests `group`, locate its tasks, and check their equipment."""
    try:
        recording, offset = _load_file(group)
        recording.check_quality()
    except UnusableAudioError as error:
        return _LocatedFile(_decline_file(group, Remark.from_error(error)))
    extent = Segment(offset, offset + recording.duration)
    file = _LocatedFile(FileResult(group[0].file_name, [], extent), recording)
    for request in group:
        for result in _locate_tasks(request, _list_task_types(request, group), recording, extent):
            file.result.tasks.append(result)
            if result.segment is None:
                continue
            task = LocatedTask(result, recording.cut(result.segment.shift(-offset)))
            with _record_failure(result):
                task.recording.check_is_voice()
                check_equipment(task)
                file.tasks.append(task)
    return file


def _load_file(group: Sequence[RecordingRequest]) -> tuple[Recording, float]:
    """Return the audio and its start time in the file.

    The whole file is preferred, since its pauses give the SNR. Of one that exceeds the duration
    limit, only the span of the requests is read.
    """
    source, channel = group[0].source, group[0].channel
    try:
        return load_recording(source, channel), 0.0
    except UnusableAudioError as error:
        ends = [request.end for request in group if request.end is not None]
        if error.reason != DeclineReason.TOO_LONG or len(ends) < len(group):
            raise
    span = TimeRange(min(request.start or 0.0 for request in group), max(ends))
    return load_recording(source, channel, span), span.start


def _locate_tasks(
    request: RecordingRequest, audio_types: Sequence[str], recording: Recording, extent: Segment
) -> list[TaskResult]:
    """Return a result with its segment, or with the reason for none, for each of `audio_types`."""
    start = extent.start if request.start is None else request.start
    end = extent.end if request.end is None else request.end
    if start >= extent.end or end > extent.end + LENGTH_TOLERANCE_SECONDS:
        message = f"truncated: the file ends at {extent.end:.2f} s, before `start` or `end`"
        return [TaskResult(n, reasons=[Remark(Cause.UNREADABLE, message)]) for n in audio_types]
    interval = Segment(start, min(end, extent.end))
    if request.is_exact:
        return [_create_task(name, interval) for name in audio_types]
    part = recording if interval == extent else recording.cut(interval.shift(-extent.start))
    segments = part.find_segments(is_vowel_a=request.audio_type == "vowel_a")
    tasks = []
    for audio_type in audio_types:
        if audio_type not in segments:
            reason = Remark.from_error(create_missing_task_error(audio_type))
            tasks.append(TaskResult(audio_type, reasons=[reason]))
            continue
        segment = segments[audio_type].shift(interval.start)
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
    message = f"only the first {_MAX_SEGMENT_SECONDS} s of {duration:.0f} s were measured"
    first_part = Segment(segment.start, segment.start + _MAX_SEGMENT_SECONDS)
    return TaskResult(audio_type, first_part, notes=[Remark(Cause.TOO_LONG, message)])


def _reject_unvoiced_single_task(files: Sequence[_LocatedFile]) -> None:
    """Decline what may be any sound: only a visit with both tasks shows it to be a whisper."""
    if len({task.result.audio_type for file in files for task in file.tasks}) > 1:
        return
    message = (
        f"{DeclineReason.NOT_A_VOICE}: it has no pitch in a speaking range. If it is an aphonic "
        "voice, list it in a table with its audio_type"
    )
    for file in files:
        for task in list(file.tasks):
            result = task.result
            max_f0_hz = _MAX_SPEAKING_F0_HZ if result.audio_type == "phrase" else math.inf
            if not result.values.get("f0_mean_hz", math.nan) <= max_f0_hz:
                result.values, result.notes = {}, []
                result.reasons = [Remark(Cause.NOT_A_VOICE, message)]
                file.tasks.remove(task)


def _remove_duplicate_tasks(files: Sequence[_LocatedFile]) -> None:
    """Where a visit has one file per task, no file lacks the other's task."""
    measured_types = {task.result.audio_type for file in files for task in file.tasks}
    for file in files:
        if file.tasks:
            file.result.tasks = [
                task
                for task in file.result.tasks
                if task.segment or task.audio_type not in measured_types
            ]
