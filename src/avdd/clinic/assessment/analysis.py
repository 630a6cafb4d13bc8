"""From the files of one visit to their measures. This may run in a worker process."""

import math
import os
from collections.abc import Generator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from avdd.audio.base import DeclineReason, TimeRange, UnusableAudioError
from avdd.audio.quality import MIN_DURATION_SECONDS
from avdd.audio.recording import Recording, load_recording
from avdd.audio.segmentation import Segment
from avdd.clinic.assessment.definitions import SILENCE
from avdd.clinic.assessment.equipment import CleanedAudio, clean_audio
from avdd.clinic.assessment.location import locate_tasks
from avdd.clinic.assessment.measures import (
    LocatedTask,
    check_equipment,
    check_is_voice,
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
from avdd.clinic.assessment.second_speaker import are_different_speakers, find_second_speaker
from avdd.core.constants import SESSION
from avdd.features.praat.backend import import_parselmouth

_MAX_SPEAKING_F0_HZ = 380
_MAX_SUNG_F0_HZ = 1100
# A shorter vowel is worth recording again.
_MIN_ACCEPTED_VOWEL_SECONDS = 2


@dataclass
class VisitAnalysis:
    """A result that lacks only its ratings, and the sentences from which to estimate them."""

    result: VisitResult
    phrases: list[tuple[TaskResult, Recording]] = field(default_factory=list)


@dataclass
class _LocatedFile:
    """A file's result, its audio if it is usable, and those of its tasks that are a voice."""

    result: FileResult
    audio: CleanedAudio | None = None
    tasks: list[LocatedTask] = field(default_factory=list)


def analyze_visit(requests: Sequence[RecordingRequest], playback: bool = False) -> VisitAnalysis:
    """Measure every task in `requests`; what is unusable gets a reason."""
    silence = _load_silence(requests)
    files = [_locate_file(group, silence) for group in _group_by_source(requests)]
    for file in files:
        for task in list(file.tasks):
            if not _try_measurement(task):
                file.tasks.remove(task)
    if all(request.audio_type in (SESSION, SILENCE) for request in requests):
        _reject_unvoiced_single_task(files)
    tasks = [task for file in files for task in file.tasks]
    for file in files:
        vowels = [task for task in file.tasks + tasks if task.result.audio_type == "vowel_a"]
        for task in file.tasks:
            if task.result.audio_type == "phrase":
                with _record_failure(task.result):
                    measure_indices(task, vowels)
            if playback:
                task.result.playback = encode_playback(task.recording.signal)
        if file.audio:
            pitch_tracks = [(task.pitch, task.segment) for task in file.tasks]
            file.result.spectrogram = render_spectrogram(file.audio.recording.signal, pitch_tracks)
    _remove_duplicate_tasks(files)
    phrases = [
        (task.result, task.recording)
        for task in tasks
        if task.result.audio_type == "phrase" and "severity" not in task.invalid_columns
    ]
    return VisitAnalysis(VisitResult([file.result for file in files]), phrases)


def check_recording(
    request: RecordingRequest, silence_requests: Sequence[RecordingRequest]
) -> list[Remark]:
    """Return the reasons that `analyze_visit` would give before it measures, most urgent first."""
    file = _locate_file([request], _load_silence(silence_requests))
    remarks = [remark for task in file.result.tasks for remark in task.reasons]
    vowels = [task for task in file.tasks if task.result.audio_type == "vowel_a"]
    if vowels and max(task.recording.duration for task in vowels) < _MIN_ACCEPTED_VOWEL_SECONDS:
        remarks += [note for note in vowels[0].result.notes if note.code == Cause.SHORT_VOWEL]
    return sorted(dict.fromkeys(remarks), key=lambda remark: list(Cause).index(remark.code))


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
    return [name for name in request.task_types if name not in listed and name != SILENCE]


def _decline_file(group: Sequence[RecordingRequest], reason: Remark) -> FileResult:
    audio_types = [name for request in group for name in _list_task_types(request, group)] or [
        SILENCE
    ]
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


def _load_silence(requests: Sequence[RecordingRequest]) -> Recording | None:
    """Return the loudest of the recordings of silence in `requests` that can be read."""
    recordings = []
    for request in requests:
        if request.audio_type == SILENCE:
            bounds = (
                math.nan if bound is None else bound for bound in (request.start, request.end)
            )
            with suppress(UnusableAudioError):
                recordings.append(
                    load_recording(request.source, request.channel, TimeRange(*bounds))
                )
    audible = [
        recording
        for recording in recordings
        if recording.duration >= MIN_DURATION_SECONDS
        and math.isfinite(recording.envelope.estimate_background_db())
    ]
    return max(audible, key=lambda item: item.envelope.estimate_background_db(), default=None)


def _locate_file(group: Sequence[RecordingRequest], silence: Recording | None) -> _LocatedFile:
    """Decode the file of the requests `group`, locate its tasks, and check their equipment."""
    try:
        recording, offset = _load_file(group)
        extent = Segment(offset, offset + recording.duration)
        if all(request.audio_type == SILENCE for request in group):
            return _LocatedFile(FileResult(group[0].file_name, [], extent))
        audio = clean_audio(recording, silence)
    except UnusableAudioError as error:
        return _LocatedFile(_decline_file(group, Remark.from_error(error)))
    file = _LocatedFile(FileResult(group[0].file_name, [], extent), audio)
    for request in group:
        for result in locate_tasks(request, _list_task_types(request, group), audio, extent):
            file.result.tasks.append(result)
            if result.segment is None:
                continue
            task = LocatedTask(result, request, audio, result.segment.shift(-offset))
            with _record_failure(result):
                check_is_voice(task)
                check_equipment(task)
                file.tasks.append(task)
    _reject_second_speaker(file, audio, offset)
    return file


def _reject_second_speaker(file: _LocatedFile, audio: CleanedAudio, offset: float) -> None:
    """Withhold each located task that may not be the patient's. The user's own bounds stand."""
    located = [task for task in file.tasks if not task.request.is_exact]
    vowels = [task for task in located if task.result.audio_type == "vowel_a"]
    details = {}
    if are_different_speakers(audio, [task.segment for task in vowels]):
        details = dict.fromkeys(vowels, "the repetitions of /a/ do not sound like one person")
    for task in located:
        if task.result.audio_type == "phrase" and (
            part := find_second_speaker(audio, task.segment)
        ):
            start, end = part.shift(offset)
            details[task] = f"the voice from {start:.1f} to {end:.1f} s is unlike the rest"
    for task, detail in details.items():
        message = f"second speaker: {detail}. Give the `start` and `end` of the patient's own"
        task.result.reasons.append(Remark(Cause.SECOND_SPEAKER, message))
        file.tasks.remove(task)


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


def _reject_unvoiced_single_task(files: Sequence[_LocatedFile]) -> None:
    """Decline what may be any sound: only a visit with both tasks shows it to be a whisper."""
    results = [result for file in files for result in file.result.tasks]
    if len({result.audio_type for result in results if result.values}) > 1:
        return
    message = (
        f"{DeclineReason.NOT_A_VOICE}: it has no pitch in a speaking range. If it is an aphonic "
        "voice, list it in a table with its audio_type"
    )
    for file in files:
        for task in list(file.tasks):
            result = task.result
            max_f0_hz = _MAX_SPEAKING_F0_HZ if result.audio_type == "phrase" else _MAX_SUNG_F0_HZ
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
