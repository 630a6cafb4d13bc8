"""The typed row of a recordings table, and the options that decide how its cells are read."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

type DateOrder = Literal["day_first", "month_first"]


@dataclass(slots=True)
class RecordingRow:
    """One row of a recordings table. A missing text is empty, and a missing number is NaN.

    Attributes:
        location: The file and the row number, for error messages.
        recording: The path relative to the table, followed by any time range.
        path: The audio file, relative to the working directory or absolute.
        speaker: One spelling per person.
        label: `healthy` or `pathological`.
        gender: `male` or `female`.
        age: In years.
        date: As YYYY-MM-DD.
        visit_name: The cell of the column `visit`.
        visit: An ID that is unique across speakers, derived from `visit_name` or `date`.
        start: In seconds. NaN is the start of the file.
        end: In seconds. NaN is the end of the file.
        extra_values: The parsed cells of the caller's additional columns that the table has.
        other_cells: If the schema keeps them, the text of all other columns, by heading as typed.
    """

    location: str
    recording: str = ""
    path: str = ""
    speaker: str = ""
    label: str = ""
    gender: str = ""
    age: float = math.nan
    audio_type: str = "recording"
    diagnosis: str = ""
    date: str = ""
    visit_name: str = ""
    visit: str = ""
    site: str = ""
    device: str = ""
    start: float = math.nan
    end: float = math.nan
    extra_values: dict[str, Any] = field(default_factory=dict)
    other_cells: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class TableOptions:
    """The user's description of their table. docs/corpora.md documents each option.

    `setting_names` maps each option that the user can set to its name in their interface, such as
    `--date-order`. Error messages suggest no other option.
    """

    sheet: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    values: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    date_order: DateOrder | None = None
    similar_ids: Literal["same_speaker", "different_speakers"] | None = None
    ids_per_label: bool = False
    check_demographics: bool = True
    setting_names: Mapping[str, str] = field(default_factory=dict)

    def format_advice(self, option: str, usage: str) -> str:
        """Return `, or set <option> <usage>`; an empty string if the user cannot set `option`."""
        name = self.setting_names.get(option)
        return f", or set {name} {usage}" if name else ""

    def format_error(self, error: ValueError) -> str:
        """Return the message of `error`, with any option that would resolve it."""
        if isinstance(error, AmbiguousCellError):
            return f"{error}{self.format_advice(error.option, error.usage)}"
        return str(error)


class AmbiguousCellError(ValueError):
    """A cell is invalid unless the `option` of `TableOptions` is set as `usage` describes."""

    def __init__(self, message: str, option: str, usage: str) -> None:
        super().__init__(message)
        self.option, self.usage = option, usage
