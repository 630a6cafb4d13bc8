"""What an assessment reads and what it finds.

Users store these classes as JSON, so a field is never renamed or removed, and a new one needs a
default.
"""

import json
import math
import os
import statistics
from dataclasses import dataclass, field
from enum import StrEnum, auto
from functools import cache
from typing import TYPE_CHECKING, Any, Self

from avdd.audio.base import DeclineReason, UnusableAudioError
from avdd.audio.segmentation import Segment
from avdd.clinic.assessment.definitions import MEASURE_DEFINITIONS, ReferenceInterval
from avdd.core.constants import SESSION, SESSION_TASKS
from avdd.core.errors import AvddError
from avdd.core.io import PathLike

if TYPE_CHECKING:
    from pydantic import TypeAdapter

MIN_ADULT_AGE = 18
FORMAT_VERSION = 1
# Increment it whenever the same audio would get other values.
METHOD_VERSION = 3
# The fields of VisitResult that its JSON omits, in the notation of pydantic's `exclude`.
MEDIA_FIELDS: Any = {
    "files": {"__all__": {"spectrogram": True, "tasks": {"__all__": {"playback"}}}}
}
# A capacity is the best of its repetitions. Every other measure is their mean.
_AGGREGATES = {"max_phonation_seconds": max, "f0_min_hz": min, "f0_max_hz": max}


@dataclass(frozen=True)
class RecordingRequest:
    """A file, or its part from `start` to `end` seconds, that holds `audio_type`.

    Attributes:
        source: A path, or the content of a file.
        audio_type: `session`, `silence`, or a key of TASK_NAMES. A task that has a `start` or an
            `end` is measured exactly there; any other is located first.
        name: The name of the file in the result. The default is the path.
        channel: The microphone's channel, from 0.
        pitch_range: The pitch floor and ceiling in Hz. By default they are estimated.
    """

    source: PathLike | bytes
    audio_type: str = SESSION
    start: float | None = None
    end: float | None = None
    name: str = ""
    channel: int | None = None
    pitch_range: tuple[float, float] | None = None

    @property
    def file_name(self) -> str:
        """`name`, or else the path."""
        return self.name or ("" if isinstance(self.source, bytes) else os.fspath(self.source))

    @property
    def task_types(self) -> tuple[str, ...]:
        """The audio types of the tasks that it holds."""
        return SESSION_TASKS if self.audio_type == SESSION else (self.audio_type,)

    @property
    def is_exact(self) -> bool:
        """Whether the user has given the task's own bounds."""
        return self.audio_type != SESSION and (self.start, self.end) != (None, None)


class Cause(StrEnum):
    """The kind of a Remark, in the order in which to correct them."""

    UNREADABLE = auto()
    SILENT = auto()
    TOO_SHORT = auto()
    TOO_LONG = auto()
    NOT_A_VOICE = auto()
    CLIPPED = auto()
    TOO_NOISY = auto()
    TASK_NOT_FOUND = auto()
    NARROW_BAND = auto()
    DROPOUTS = auto()
    HUM = auto()
    NOISE_SUPPRESSION = auto()
    SHORT_VOWEL = auto()
    SECOND_SPEAKER = auto()
    APERIODIC = auto()
    HIGH_PITCH = auto()
    NO_INDICES = auto()
    NO_SEVERITY = auto()
    ANALYSIS_FAILED = auto()
    OTHER = auto()


# Every other reason is a fault of the file.
_CAUSES = {
    DeclineReason.SILENT: Cause.SILENT,
    DeclineReason.TOO_SHORT: Cause.TOO_SHORT,
    DeclineReason.TOO_LONG: Cause.TOO_LONG,
    DeclineReason.TOO_NARROW: Cause.NARROW_BAND,
    DeclineReason.PURE_TONE: Cause.NOT_A_VOICE,
    DeclineReason.NOISE: Cause.NOT_A_VOICE,
    DeclineReason.NOT_A_VOICE: Cause.NOT_A_VOICE,
    DeclineReason.TASK_NOT_FOUND: Cause.TASK_NOT_FOUND,
}


@dataclass(frozen=True)
class Remark:
    """Why values are missing or limited. Control flow reads `code`; `message` is for clinicians."""

    code: Cause
    message: str

    @classmethod
    def from_error(cls, error: UnusableAudioError) -> Self:
        """Return the remark for a recording that the library refuses."""
        return cls(_CAUSES.get(error.reason, Cause.UNREADABLE), str(error))


@dataclass
class TaskResult:
    """One row of measures.csv.

    Attributes:
        audio_type: A key of TASK_NAMES.
        segment: The interval of the file that was measured; None if the task was not found.
        values: The valid measures by column, and the descriptors of the recording conditions.
        reasons: Why the other measures are missing.
        notes: Limits on the interpretation of the values.
        playback: The segment as MP3, if the Assessor was asked for it.
    """

    audio_type: str
    segment: Segment | None = None
    values: dict[str, float] = field(default_factory=dict)
    reasons: list[Remark] = field(default_factory=list)
    notes: list[Remark] = field(default_factory=list)
    playback: bytes = field(default=b"", repr=False, compare=False)

    def add_values(self, values: dict[str, float]) -> None:
        """Keep the finite entries of `values`."""
        self.values |= {name: float(v) for name, v in values.items() if math.isfinite(v)}


@dataclass
class FileResult:
    """The tasks of one file, and a JPEG spectrogram of its interval `extent` if it is readable."""

    name: str
    tasks: list[TaskResult]
    extent: Segment | None = None
    spectrogram: bytes = field(default=b"", repr=False, compare=False)


@dataclass
class VisitResult:
    """The results of a visit's files, one for each distinct source.

    Attributes:
        method_version: Results of different versions are not comparable.
        is_rated: Whether the severity model was applied.
    """

    files: list[FileResult] = field(default_factory=list)
    method_version: int = METHOD_VERSION
    is_rated: bool = False

    def to_json(self) -> str:
        """Return the stored form, which has no images and no audio."""
        return dump_json(self, MEDIA_FIELDS)

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Return the result that `to_json` stored as `text`."""
        return load_json(cls, text)

    @property
    def tasks(self) -> list[TaskResult]:
        """The tasks of all files."""
        return [task for file in self.files for task in file.tasks]

    @property
    def is_usable(self) -> bool:
        """Whether it has any measure of the voice."""
        return any(self.get_value(*item.key) is not None for item in MEASURE_DEFINITIONS)

    @property
    def is_screen_positive(self) -> bool | None:
        """The decision of `pretrained:screening`; None if there is none."""
        share = self.get_value("phrase", "screen_positive")
        return None if share is None else share >= 0.5

    def has_cause(self, cause: Cause) -> bool:
        """Return whether a value of any task was withheld for `cause`."""
        return any(reason.code == cause for task in self.tasks for reason in task.reasons)

    def get_tasks(self, audio_type: str) -> list[TaskResult]:
        """Return the results for `audio_type`, in the order of the files."""
        return [task for task in self.tasks if task.audio_type == audio_type]

    def get_value(self, audio_type: str, column: str) -> float | None:
        """Return a measure over the repetitions of a task; None if none has it."""
        tasks = self.get_tasks(audio_type)
        values = [task.values[column] for task in tasks if column in task.values]
        return _AGGREGATES.get(column, statistics.fmean)(values) if values else None


@dataclass
class Visit:
    """A result, and what is known of its occasion. Changing the rest needs no new measurement.

    Attributes:
        date: As YYYY-MM-DD, or empty.
        sex: `female`, `male` or empty.
        age: In years.
        text: Identifies the sentences. Those of different texts are not compared.
        annotations: The clinician's own ratings and notes, by heading.
        language: Selects the published cut-offs.
        reference: The clinic's own reference intervals, in place of the built-in ones.
        has_known_order: False if it may be earlier or later than the speaker's other visits.
    """

    result: VisitResult = field(default_factory=VisitResult)
    date: str = ""
    name: str = ""
    sex: str = ""
    age: float | None = None
    text: str = ""
    annotations: dict[str, str] = field(default_factory=dict)
    language: str = "en"
    reference: tuple[ReferenceInterval, ...] = ()
    has_known_order: bool = True

    @property
    def is_child(self) -> bool:
        """Whether the speaker is known to be younger than MIN_ADULT_AGE."""
        return self.age is not None and self.age < MIN_ADULT_AGE

    @property
    def label(self) -> str:
        """Its date and its name; empty if it has neither."""
        return " ".join(dict.fromkeys(filter(None, (self.date, self.name))))


def dump_json(value: object, excluded_fields: Any = None) -> str:
    """Return the dataclass `value` as a JSON object with FORMAT_VERSION."""
    fields = _get_adapter(type(value)).dump_python(value, exclude=excluded_fields)
    return json.dumps({"format_version": FORMAT_VERSION, **fields})


def load_json[Value](value_type: type[Value], text: str | bytes) -> Value:
    """Return the value that `dump_json` stored as `text`.

    Raises:
        AvddError: If a later release wrote it.
        ValueError: If `text` is malformed.
    """
    fields = json.loads(text)
    if (version := fields.pop("format_version", 0)) > FORMAT_VERSION:
        raise AvddError(f"the result has format {version}, from a later release. Upgrade avdd.")
    return _get_adapter(value_type).validate_python(fields)


@cache
def _get_adapter(value_type: type) -> TypeAdapter[Any]:
    # Worker processes serialize nothing, and so need not import pydantic.
    from pydantic import TypeAdapter

    return TypeAdapter(value_type)
