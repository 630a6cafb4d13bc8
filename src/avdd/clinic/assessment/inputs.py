"""From audio files or a recordings table to each speaker's visits."""

import math
import os
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import takewhile
from pathlib import Path, PurePath

from avdd.clinic.assessment.definitions import SILENCE, TASK_NAMES
from avdd.clinic.assessment.history import VisitRecord
from avdd.clinic.assessment.ordering import is_event_name
from avdd.clinic.assessment.results import RecordingRequest, Visit
from avdd.core.constants import SESSION, TABLE_SUFFIXES
from avdd.core.errors import AvddError, raise_if_any
from avdd.core.formatting import format_count
from avdd.core.sources import find_recordings
from avdd.features.praat.pitch import check_pitch_range
from avdd.tables import fields
from avdd.tables.recordings import HEADINGS, TableSchema, parse_rows, read_cells
from avdd.tables.rows import DateOrder, RecordingRow, TableOptions
from avdd.tables.speakers import parse_speaker
from avdd.tables.spreadsheet import normalize_text

type _Cells = dict[str, str]

_AUDIO_TYPES = {
    **{name: name for name in (SESSION, SILENCE, *TASK_NAMES)},
    "recording": SESSION,
    **dict.fromkeys(("vowel", "sustained_vowel"), "vowel_a"),
    **dict.fromkeys(("read_text", "free_speech"), "phrase"),
    **dict.fromkeys(("mpt", "maximum_phonation", "maximum_phonation_time"), "max_phonation"),
    "pitch_glide": "glide",
}
_OTHER_VOWEL = re.compile(r"vowel_[eiou](_\w+)?")
_SCHEMA = TableSchema(
    fields=("gender", "age", "date", "visit", "audio_type", "start", "end"),
    required=(),
    number_columns=("pitch_floor", "pitch_ceiling"),
    extra_headings={
        "speaker": [*HEADINGS["speaker"], "record id", "study id"],
        "date": ["date", "visit date", "visitdate", "date of visit", "recording date"],
        "visit": ["visit"],
        "event": ["redcap event name", "event name"],
        "birth_date": ["date of birth", "birth date", "birthdate", "dob"],
    },
    default_audio_type=SESSION,
    has_unique_recordings=False,
    keeps_other_columns=True,
)
_INSTANCE_HEADINGS = ("redcap repeat instance", "repeat instance")
_INSTRUMENT_HEADINGS = ("redcap repeat instrument", "repeat instrument")
# The columns that REDCap and Praat add for their own use.
_TECHNICAL_HEADING = re.compile(r"redcap .*|repeat inst\w+|(.* )?complete|tier")
_VISIT_HEADING = re.compile(
    r"date\b|\b(datum|visit|session|day|week|time ?point|timestamp|event|phase|instance)\b"
)
_DURATION_HEADING = re.compile(r"duration|length|phonation|mpt")
_TIME_OF_DAY = re.compile(r"(?i)(?<![\d:+-])([01]?\d|2[0-3]):([0-5]\d)(?::[\d.]+)? ?([ap]m)?")
_DATE = re.compile(
    r"(?i)\d{4}[./-]\d\d?[./-]\d\d?|\d\d?[./-]\d\d?[./-]\d{2,4}|(19|20)\d\d[01]\d[0-3]\d"
    r"|.*\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\b.*\b(19|20)\d\d\b"
)
_MAX_VISIT_MINUTES = 20


@dataclass(frozen=True)
class VisitOptions:
    """The options of `assess` that describe its recordings; see there."""

    speaker: str = ""
    date: str = ""
    visit: str = ""
    sex: str = ""
    age: float | None = None
    channel: int | None = None
    pitch_range: tuple[float, float] | None = None
    date_order: DateOrder | None = None

    def create_visit(self) -> Visit:
        """Return a visit with these options, or raise AvddError if one is invalid."""
        try:
            if self.speaker:
                parse_speaker(self.speaker)
            if self.pitch_range:
                check_pitch_range(*self.pitch_range)
            if self.sex and not _is_sex(self.sex):
                raise ValueError(f"unknown sex '{self.sex}'. Write female or male")
            return Visit(
                date=fields.parse_date(self.date, self.date_order),
                name=self.visit,
                sex=fields.parse_gender(self.sex, {}),
                age=None if self.age is None else _replace_nan(fields.parse_age(str(self.age))),
            )
        except ValueError as error:
            raise AvddError(f"{self.table_options.format_error(error)}.") from None

    @property
    def table_options(self) -> TableOptions:
        """The options of the table reader. A patient's sex may change between visits."""
        return TableOptions(
            date_order=self.date_order,
            check_demographics=False,
            setting_names={"date_order": "--date-order"},
        )


def read_visits(paths: Sequence[str], options: VisitOptions) -> list[VisitRecord]:
    """Return the visits that `paths` describe, without results.

    Args:
        paths: One recordings table; or audio files and directories of them, each file a speaker
            unless `options` names one.
        options: For a table, its own cells take precedence.

    Raises:
        AvddError: If there is no recording, or the table has invalid rows.
    """
    tables = [path for path in paths if Path(path).suffix.lower() in TABLE_SUFFIXES]
    if tables and len(paths) > 1:
        raise AvddError(f"{tables[0]} is a table. Give either one table or audio files.")
    if tables and (options.speaker or options.date or options.visit):
        raise AvddError(f"{tables[0]} is a table, so give speaker, date and visit as its columns.")
    records = _read_table(Path(tables[0]), options) if tables else _list_files(paths, options)
    if not records:
        raise AvddError(f"found no recordings to assess in: {', '.join(paths)}.")
    return records


def derive_speaker_names[Item: PurePath](paths: Sequence[Item]) -> dict[Item, str]:
    """Name each absolute path by its stem; equal stems get the directory, then the suffix too."""
    # Unlike os.path.commonpath, this accepts paths on different drives.
    levels = zip(*(path.parent.parts for path in paths), strict=False)
    root_length = len(list(takewhile(lambda parts: len(set(parts)) == 1, levels)))
    names = {path: path.stem for path in paths}
    for has_suffix in (False, True):
        counts = Counter(name.casefold() for name in names.values())
        for path in paths:
            if counts[names[path].casefold()] > 1:
                directories = [part.strip("/\\:") for part in path.parent.parts[root_length:]]
                names[path] = "/".join([*directories, path.name if has_suffix else path.stem])
    return names


def _list_files(paths: Iterable[str], options: VisitOptions) -> list[VisitRecord]:
    requests: dict[Path, RecordingRequest] = {}
    for path in paths:
        for member in find_recordings(Path(path)) if Path(path).is_dir() else [path]:
            request = _create_request(member, options)
            requests.setdefault(Path(os.fsdecode(request.source)), request)
    if options.speaker and requests:
        speaker = options.speaker.strip()
        return [VisitRecord(speaker, options.create_visit(), tuple(requests.values()))]
    speakers = derive_speaker_names(list(requests))
    return [
        VisitRecord(speakers[path], options.create_visit(), (request,))
        for path, request in requests.items()
    ]


def _create_request(path: str, options: VisitOptions) -> RecordingRequest:
    absolute_path = os.path.abspath(path)  # noqa: PTH100 (keeps symlinks)
    return RecordingRequest(
        absolute_path, name=path, channel=options.channel, pitch_range=options.pitch_range
    )


def _read_table(path: Path, options: VisitOptions) -> list[VisitRecord]:
    sheet = read_cells(path, _SCHEMA, options.table_options)
    cells = {f"{path}, row {number}": row for number, row in sheet.rows.items()}
    other_cells = {
        location: {heading: text for heading, text in row.items() if text}
        for location, row in zip(cells, sheet.other_cells.values(), strict=True)
    }
    is_redcap = any(
        name.startswith(("redcap", *_INSTANCE_HEADINGS)) for name in sheet.unused_headings
    )
    is_redcap |= any("event" in row for row in cells.values())
    for location, row in cells.items():
        _derive_visit_cells(row, other_cells[location], sheet.unused_headings)
    _discard_sex_codes(path, cells.values())
    if is_redcap:
        cells = _fold_rows_without_audio(cells, other_cells)
    table = parse_rows(cells, str(path), _SCHEMA, options.table_options)
    problems = list(table.problems)
    groups: dict[tuple[str, str, str], list[RecordingRow]] = defaultdict(list)
    requests = {}
    for row in table.rows:
        if _OTHER_VOWEL.fullmatch(row.audio_type):
            continue
        try:
            requests[row.location] = _parse_request(row, options)
        except ValueError as error:
            problems.append(f"{row.location}: {error}.")
        else:
            groups[row.speaker, row.date, row.visit_name.casefold()].append(row)
    birth_dates = [row.get("birth_date", "") for row in cells.values()]
    birth_date_order = options.date_order or fields.infer_date_order(birth_dates) or "day_first"
    records, listed_names = [], defaultdict(list)
    for rows in groups.values():
        first = rows[0]
        times = sorted({_parse_time(cells[row.location].get("date", "")) for row in rows} - {""})
        annotations = [other_cells[row.location] for row in rows]
        problems += _find_merged_visits(rows, times, annotations)
        visit = options.create_visit()
        visit.date, visit.name = first.date, first.visit_name
        visit.sex = next((row.gender for row in rows if row.gender), visit.sex)
        ages = (_get_age(row, cells[row.location], birth_date_order) for row in rows)
        visit.age = next((age for age in ages if age is not None), visit.age)
        visit.annotations = _merge_annotations(annotations)
        visit_requests = tuple(requests[row.location] for row in rows)
        # REDCap lists a record's events in the order of the study's schedule.
        earlier_names = tuple(listed_names[first.speaker]) if is_redcap else ()
        listed_names[first.speaker].append(visit.name)
        records.append(
            VisitRecord(first.speaker, visit, visit_requests, min(times, default=""), earlier_names)
        )
    problems += (f"{path}: {cause}." for cause in _find_partial_labels(records))
    raise_if_any(problems)
    if skipped_count := len(table.rows) - len(requests):
        skipped_rows = format_count(skipped_count, "row")
        print(f"{path}: skipped {skipped_rows} of vowels other than /a/.", file=sys.stderr)
    return records


def _derive_visit_cells(row: _Cells, other_cells: _Cells, other_headings: Sequence[str]) -> None:
    """Fill the cells `visit`, `date` and `audio_type` of `row` from those that stand for them."""
    headings = {normalize_text(heading): heading for heading in other_cells}
    instance = next((headings[name] for name in _INSTANCE_HEADINGS if name in headings), "")
    names = [row.get("event", ""), row.get("visit", "")]
    # An instance of a repeating instrument within an event or a date may be a mere repetition.
    is_repeated_event = headings.keys().isdisjoint(_INSTRUMENT_HEADINGS)
    if instance and (is_repeated_event or not (any(names) or row.get("date"))):
        names.append(f"#{other_cells.pop(instance)}")
    row["visit"] = " ".join(filter(None, names))
    if not row.get("date") and _DATE.match(row["visit"]):
        row["date"] = row["visit"]
    # Praat's `Down to Table` gives each interval's label as `text`.
    if "tier" in other_headings and "text" in headings and not row.get("audio_type"):
        row["audio_type"] = other_cells.pop(headings["text"])


def _is_sex(text: str) -> bool:
    try:
        fields.parse_gender(text, {})
    except ValueError:
        return False
    return True


def _discard_sex_codes(path: Path, rows: Iterable[_Cells]) -> None:
    """Treat a code such as 0 or 1, whose meaning differs between registries, as unknown."""
    codes = set()
    for row in rows:
        if not _is_sex(row.get("gender", "")):
            codes.add(row["gender"])
            row["gender"] = ""
    if codes:
        print(
            f"{path}: the sex '{min(codes)}' is neither female nor male, so such rows are "
            "compared with the reference intervals of both sexes.",
            file=sys.stderr,
        )


def _fold_rows_without_audio(
    cells: Mapping[str, _Cells], other_cells: dict[str, _Cells]
) -> dict[str, _Cells]:
    """Return the rows with a path. REDCap's other rows hold their demographics and scores."""
    recordings = {location: row for location, row in cells.items() if row["path"]}
    locations_by_speaker = defaultdict(list)
    for location, row in recordings.items():
        locations_by_speaker[row["speaker"]].append(location)
    for source_location, source in cells.items():
        for location in () if source["path"] else locations_by_speaker[source["speaker"]]:
            row = recordings[location]
            is_same_event = bool(source.get("event")) and source["event"] == row["event"]
            for name in ("gender", "birth_date", "age", *(["date"] if is_same_event else [])):
                if name in row and not row[name]:
                    row[name] = source.get(name, "")
            if is_same_event:
                other_cells[location] = other_cells[source_location] | other_cells[location]
    return recordings


def _parse_request(row: RecordingRow, options: VisitOptions) -> RecordingRequest:
    if row.audio_type not in _AUDIO_TYPES:
        choices = ", ".join(dict.fromkeys(_AUDIO_TYPES.values()))
        raise ValueError(f"unknown audio_type '{row.audio_type}'. Write one of {choices}")
    floor_hz, ceiling_hz = (row.extra_values.get(n, math.nan) for n in _SCHEMA.number_columns)
    if math.isnan(floor_hz) != math.isnan(ceiling_hz):
        raise ValueError("give both pitch_floor and pitch_ceiling, or neither")
    if not math.isnan(floor_hz):
        check_pitch_range(floor_hz, ceiling_hz)
    return replace(
        _create_request(row.path, options),
        audio_type=_AUDIO_TYPES[row.audio_type],
        start=_replace_nan(row.start),
        end=_replace_nan(row.end),
        pitch_range=options.pitch_range if math.isnan(floor_hz) else (floor_hz, ceiling_hz),
    )


def _replace_nan(value: float) -> float | None:
    return None if math.isnan(value) else value


def _get_age(row: RecordingRow, cells: _Cells, date_order: DateOrder) -> float | None:
    if not (math.isnan(row.age) and row.date):
        return _replace_nan(row.age)
    try:
        birth_date = fields.parse_date(cells.get("birth_date", ""), date_order, row.date)
        return (date.fromisoformat(row.date) - date.fromisoformat(birth_date)).days // 365.25
    except ValueError:
        return None


def _parse_time(text: str) -> str:
    """Return the time of day in `text` as HH:MM. Midnight is a workbook's date without a time."""
    if not (match := _TIME_OF_DAY.search(text)):
        return ""
    hour = int(match[1]) % 12 + 12 * (match[3].lower() == "pm") if match[3] else int(match[1])
    return f"{hour:02}:{match[2]}".replace("00:00", "")


def _find_merged_visits(
    rows: Sequence[RecordingRow], times: Sequence[str], other_cells: Sequence[_Cells]
) -> Iterator[str]:
    """Yield a problem if `rows`, which would be averaged as one visit, may be several."""
    subject = f"{rows[0].location}: the rows of speaker {rows[0].speaker} would be one visit, but"
    is_named = bool(rows[0].visit_name)
    minutes = [60 * int(time[:2]) + int(time[3:]) for time in times]
    if minutes and not is_named and minutes[-1] - minutes[0] > _MAX_VISIT_MINUTES:
        yield (
            f"{subject} their dates have the times {times[0]} and {times[-1]}. Name each row's "
            "visit in a column named visit."
        )
    for heading in dict.fromkeys(heading for cells in other_cells for heading in cells):
        values = list(dict.fromkeys(cells[heading] for cells in other_cells if heading in cells))
        # The rows of a visit that the user has named may differ in their time of day.
        distinct = {_TIME_OF_DAY.sub("", text) if is_named else text for text in values}
        if len({text.casefold() for text in distinct}) > 1 and _holds_occasions(heading, values):
            yield (
                f"{subject} the column '{heading}' has both '{values[0]}' and '{values[1]}'. If "
                "it tells visits apart, name it date or visit. If not, remove it."
            )


def _holds_occasions(heading: str, values: Sequence[str]) -> bool:
    name = normalize_text(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading))
    if _DURATION_HEADING.search(name):
        return False
    return bool(_VISIT_HEADING.search(name)) or all(
        _DATE.match(text) or _TIME_OF_DAY.match(text) or is_event_name(text) for text in values
    )


def _merge_annotations(rows: Sequence[_Cells]) -> dict[str, str]:
    values: dict[str, list[str]] = defaultdict(list)
    for cells in rows:
        for heading, text in cells.items():
            if not _TECHNICAL_HEADING.fullmatch(normalize_text(heading)):
                values[heading].append(text)
    return {heading: "; ".join(dict.fromkeys(texts)) for heading, texts in values.items()}


def _find_partial_labels(records: Sequence[VisitRecord]) -> Iterator[str]:
    labels = defaultdict(list)
    for record in records:
        labels[record.speaker].append((bool(record.date), bool(record.name)))
    for speaker, pairs in labels.items():
        has_date, has_name = zip(*pairs, strict=True)
        if not (all(has_date) or all(has_name)) and len(pairs) > 1:
            label = "date" if any(has_date) else "visit"
            yield f"only some rows of speaker {speaker} have a {label}. Give each of them one"
