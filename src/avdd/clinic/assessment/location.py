"""Locating the tasks of a request in its file."""

import math
from collections.abc import Sequence

import numpy as np

from avdd.audio.base import LENGTH_TOLERANCE_SECONDS
from avdd.audio.envelope import FRAME_RATE
from avdd.audio.recording import Recording
from avdd.audio.segmentation import (
    Segment,
    create_missing_task_error,
    find_runs,
    find_vowel_repetitions,
)
from avdd.clinic.assessment.equipment import CleanedAudio
from avdd.clinic.assessment.results import Cause, RecordingRequest, Remark, TaskResult
from avdd.features.praat.pitch import TIME_STEP_SECONDS, PitchTrack, find_contours

VOWEL_SECONDS = 3.0
# Segmentation finds the bounds of a vowel to within this duration.
VOWEL_TOLERANCE_SECONDS = 0.1
_VOWEL_EDGE_FRACTION = 0.1
_MAX_SEGMENT_SECONDS = 60
_MAX_COMFORTABLE_F0_HZ = 350
_MIN_GLIDE_SEMITONES = 6.5
# The range as a fraction of the path, which is a half for a glide up and down.
_MIN_GLIDE_SMOOTHNESS = 0.4
_GLIDE_STEP_FRAMES = 3
# Intonation can span nearly an octave.
_MIN_GLIDE_SEMITONES_IN_SPEECH = 12
_MIN_GLIDE_SECONDS_IN_SPEECH = 1.2
# A shorter gap is a voice break, and leaves no time to breathe in.
_MIN_BREATH_FRAMES = 25
_MIN_PHONATION_SECONDS = 0.5
_PHONATION_RANGE_DB = 45


def locate_tasks(
    request: RecordingRequest, audio_types: Sequence[str], audio: CleanedAudio, extent: Segment
) -> list[TaskResult]:
    """Return a result for each repetition of `audio_types`, or one with the reason for none.

    Args:
        request: Its times, like those of the results, are relative to the file.
        audio_types: The tasks to locate.
        audio: The interval `extent` of the file.
        extent: In seconds.
    """
    start = extent.start if request.start is None else request.start
    end = extent.end if request.end is None else request.end
    if (
        not extent.start <= start < min(end, extent.end)
        or end > extent.end + LENGTH_TOLERANCE_SECONDS
    ):
        message = f"truncated: the file ends at {extent.end:.2f} s, before `start` or `end`"
        return [TaskResult(n, reasons=[Remark(Cause.UNREADABLE, message)]) for n in audio_types]
    interval = Segment(start, min(end, extent.end))
    if request.is_exact and request.audio_type != "max_phonation":
        return [_create_task(name, interval) for name in audio_types]
    relative = interval.shift(-extent.start)
    part = audio.recording if interval == extent else audio.recording.cut(relative)
    pitch = PitchTrack(audio.pitch.times - relative.start, audio.pitch.f0_hz)
    tasks = []
    for audio_type in audio_types:
        segments = _find_task(audio_type, part, pitch, is_declared=request.audio_type == audio_type)
        tasks += [_create_task(audio_type, segment.shift(interval.start)) for segment in segments]
        if not segments:
            error = create_missing_task_error("phrase" if audio_type == "phrase" else "vowel_a")
            tasks.append(TaskResult(audio_type, reasons=[Remark.from_error(error)]))
    return tasks


def _find_task(
    audio_type: str, recording: Recording, pitch: PitchTrack, is_declared: bool
) -> list[Segment]:
    if recording.duration < 0.3:
        return []
    match audio_type:
        case "vowel_a":
            vowels = find_vowel_repetitions(
                recording.envelope, is_declared, lambda segment: _is_glide(pitch, segment)
            )
            return [_select_steady_part(vowel) for vowel in _remove_sung_vowels(pitch, vowels)]
        case "phrase":
            phrase = recording.segments.get("phrase")
            return _remove_glides(recording, pitch, phrase) if phrase else []
        case "max_phonation":
            return _find_phonations(recording, pitch)
        case _:
            phonations = _find_phonations(recording, pitch)
            return [Segment(phonations[0].start, phonations[-1].end)] if phonations else []


def _is_glide(pitch: PitchTrack, vowel: Segment) -> bool:
    """Test for a pitch that moves far, smoothly and throughout; an unsteady voice's wanders."""
    margin = _VOWEL_EDGE_FRACTION * (vowel.end - vowel.start)
    contours = find_contours(pitch, Segment(vowel.start + margin, vowel.end - margin))
    # The steps leave out the jumps between contours, such as a change of register.
    steps = [np.diff(12 * np.log2(contour[::_GLIDE_STEP_FRAMES])) for contour in contours]
    path = np.cumsum(np.concatenate([[0], *steps]))
    is_near_median = np.abs(path - np.median(path)) < 1
    return bool(
        np.ptp(path)
        > max(_MIN_GLIDE_SEMITONES, _MIN_GLIDE_SMOOTHNESS * np.abs(np.diff(path)).sum())
        and is_near_median.mean() < 0.5
    )


def _remove_sung_vowels(pitch: PitchTrack, vowels: list[Segment]) -> list[Segment]:
    """Leave out an /a/ at the top of the range, if another is at a speaking pitch."""
    spoken = [
        vowel
        for vowel in vowels
        if np.mean([0, *(pitch.get_voiced(vowel) > _MAX_COMFORTABLE_F0_HZ)]) < 0.5
    ]
    return spoken or vowels


def _remove_glides(recording: Recording, pitch: PitchTrack, phrase: Segment) -> list[Segment]:
    """Return `phrase` without a glide at either end; nothing if it holds only glides."""

    def is_speech(utterance: Segment) -> bool:
        duration = utterance.end - utterance.start
        return duration < _MIN_GLIDE_SECONDS_IN_SPEECH or not any(
            len(contour) * TIME_STEP_SECONDS > 0.85 * duration
            and np.ptp(12 * np.log2(contour)) > _MIN_GLIDE_SEMITONES_IN_SPEECH
            for contour in find_contours(pitch, utterance)
        )

    runs = find_runs(recording.envelope.is_active, _MIN_BREATH_FRAMES)
    utterances = [Segment(run.start / FRAME_RATE, run.stop / FRAME_RATE) for run in runs]
    utterances = [
        item for item in utterances if item.end > phrase.start and item.start < phrase.end
    ]
    if not (speech := [utterance for utterance in utterances if is_speech(utterance)]):
        return []
    start = phrase.start if speech[0] == utterances[0] else speech[0].start
    return [Segment(start, phrase.end if speech[-1] == utterances[-1] else speech[-1].end)]


def _find_phonations(recording: Recording, pitch: PitchTrack) -> list[Segment]:
    """Return each sound between two breaths that is not much shorter than the longest."""
    level_db = recording.envelope.level_db
    is_sounding = recording.envelope.is_active.copy()
    # A voice that runs out of breath stays voiced far below its first level.
    is_voiced = np.interp(np.arange(len(level_db)) / FRAME_RATE, pitch.times, pitch.f0_hz) > 0
    min_level_db = np.fmax(level_db.max() - _PHONATION_RANGE_DB, recording.noise_db + 6)
    is_sounding |= is_voiced & (level_db > min_level_db)
    phonations = []
    for run in find_runs(is_sounding, _MIN_BREATH_FRAMES):
        # The breath before a voiced sound and the reverberation after it are no phonation.
        indices = np.flatnonzero(is_voiced[run])
        is_trimmed = len(indices) > 0.75 * (run.stop - run.start)
        start, stop = run.start + indices[[0, -1]] if is_trimmed else (run.start, run.stop)
        phonations.append(Segment(start / FRAME_RATE, min(stop / FRAME_RATE, recording.duration)))
    longest = max((end - start for start, end in phonations), default=math.inf)
    return [p for p in phonations if p.end - p.start >= max(_MIN_PHONATION_SECONDS, longest / 4)]


def _select_steady_part(vowel: Segment) -> Segment:
    """Return the middle VOWEL_SECONDS of `vowel`; a shorter one without its onset and offset."""
    duration = vowel.end - vowel.start
    if duration < VOWEL_SECONDS - VOWEL_TOLERANCE_SECONDS:
        margin = round(_VOWEL_EDGE_FRACTION * duration, 2)
        return Segment(vowel.start + margin, vowel.end - margin)
    start = vowel.start + round(max(duration - VOWEL_SECONDS, 0) / 2, 2)
    return Segment(start, min(vowel.end, start + VOWEL_SECONDS))


def _create_task(audio_type: str, segment: Segment) -> TaskResult:
    segment = Segment(float(segment.start), float(segment.end))
    duration = segment.end - segment.start
    if duration <= _MAX_SEGMENT_SECONDS or audio_type == "max_phonation":
        return TaskResult(audio_type, segment)
    message = f"only the first {_MAX_SEGMENT_SECONDS} s of {duration:.0f} s were measured"
    first_part = Segment(segment.start, segment.start + _MAX_SEGMENT_SECONDS)
    return TaskResult(audio_type, first_part, notes=[Remark(Cause.TOO_LONG, message)])
