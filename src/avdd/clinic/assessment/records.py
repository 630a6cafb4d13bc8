"""What an assessment reads and what it finds."""

import math
from dataclasses import dataclass, field

from avdd.audio.base import FULL_RANGE, AudioSignal, TimeRange
from avdd.audio.segmentation import Segment
from avdd.core.constants import SESSION_TASKS

TASK_NAMES = {"vowel_a": "Sustained /a/", "phrase": "Sentences"}


@dataclass(frozen=True)
class RecordingRequest:
    """A file, or the part of it in `time_range`, that holds the tasks in `audio_types`.

    If `is_session` is false, a given `time_range` is the task itself and is measured as it is.
    """

    path: str
    audio_types: tuple[str, ...] = SESSION_TASKS
    time_range: TimeRange = FULL_RANGE
    is_session: bool = True


@dataclass(frozen=True)
class Visit:
    """The recordings of one speaker on one occasion; `date` (ISO 8601) and `name` may be empty."""

    speaker: str
    recordings: tuple[RecordingRequest, ...]
    date: str = ""
    name: str = ""


@dataclass
class TaskResult:
    """One row of measures.csv.

    Attributes:
        audio_type: A key of TASK_NAMES.
        segment: The interval of the file that was measured; None if the task was not found.
        audio: The segment's samples, until every measure has been taken from them.
        values: The valid measures, by column name.
        reasons: Why the other measures are missing.
        notes: Limits on the interpretation of the values.
    """

    audio_type: str
    segment: Segment | None = None
    audio: AudioSignal | None = None
    values: dict[str, float] = field(default_factory=dict)
    reasons: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add_values(self, values: dict[str, float]) -> None:
        """Keep the finite entries of values."""
        self.values |= {name: value for name, value in values.items() if math.isfinite(value)}


@dataclass
class FileResult:
    """The tasks of one file, and a JPEG spectrogram of its interval `extent` if it is readable."""

    path: str
    tasks: list[TaskResult]
    extent: Segment | None = None
    spectrogram: bytes = b""

    def group_remarks(self) -> dict[str, list[str]]:
        """Return each distinct reason and note, with the audio types to which it applies."""
        audio_types: dict[str, list[str]] = {}
        for task in self.tasks:
            for remark in task.reasons + task.notes:
                audio_types.setdefault(remark, []).append(task.audio_type)
        return audio_types


@dataclass
class VisitResult:
    """The results of a visit's files."""

    visit: Visit
    files: list[FileResult]

    @property
    def has_repetitions(self) -> bool:
        """Whether a task was measured more than once."""
        return any(sum(bool(t.values) for t in self.get_tasks(name)) > 1 for name in TASK_NAMES)

    def get_tasks(self, audio_type: str) -> list[TaskResult]:
        """Return the results for audio_type, in the order of the files."""
        return [task for file in self.files for task in file.tasks if task.audio_type == audio_type]

    def release_audio(self) -> None:
        """Drop the tasks' samples, so that memory does not grow with the number of visits."""
        for file in self.files:
            for task in file.tasks:
                task.audio = None

    def release_spectrograms(self) -> None:
        """Drop the images, once the page is written."""
        for file in self.files:
            file.spectrogram = b""

    def get_value(self, audio_type: str, measure: str) -> float | None:
        """Return the mean of a measure over the repetitions of a task; None if none has it."""
        tasks = self.get_tasks(audio_type)
        values = [task.values[measure] for task in tasks if measure in task.values]
        return sum(values) / len(values) if values else None
