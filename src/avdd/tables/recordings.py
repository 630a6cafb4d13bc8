"""The recordings table that corpora, site calibration and clinical assessment share."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

from avdd.core.errors import AvddError
from avdd.core.io import PathLike
from avdd.core.sources import FileSource
from avdd.tables import fields
from avdd.tables.numbers import infer_decimal_mark
from avdd.tables.paths import create_path_resolver, get_recording_id
from avdd.tables.rows import RecordingRow, TableOptions
from avdd.tables.speakers import (
    find_speaker_problems,
    normalize_speaker_id,
    parse_speaker,
    unify_speaker_ids,
)
from avdd.tables.spreadsheet import (
    MissingHeaderError,
    MultipleTablesError,
    Sheet,
    format_problem,
    read_spreadsheet,
)

type CellParser = Callable[[str], Any]
# The cells of each row by field, keyed by the row's location in the user's files.
type TextRows = Mapping[str, Mapping[str, str]]
# The locations at which each cause of a problem occurs.
type _Failures = defaultdict[str, list[str]]

HEADINGS = {
    "path": ["path", "file", "filename", "file name", "file path"],
    "speaker": ["speaker", "speaker id", "patient id", "participant id", "subject id"],
    "label": ["label"],
    "gender": ["gender", "sex"],
    "age": ["age", "age (years)", "age (y)"],
    "audio_type": ["audio_type", "audiotype"],
    "diagnosis": ["diagnosis"],
    "date": ["date"],
    "visit": ["visit", "redcap_event_name"],
    "site": ["site"],
    "device": ["device"],
    # Praat writes tmin and tmax.
    "start": ["start", "start (s)", "start time", "tmin"],
    "end": ["end", "end (s)", "end time", "tmax"],
}
_CATEGORY_FIELDS = ("diagnosis", "site", "device")
# A repeated row must agree with its recording's first row in these attributes.
_COMPARED_ATTRIBUTES = (
    *("speaker", "label", "gender", "age", "audio_type", "date", "visit_name", "site", "device"),
)


@dataclass(frozen=True)
class TableSchema:
    """What a command reads from a recordings table.

    Attributes:
        fields: The keys of `HEADINGS` to read.
        required: The fields besides `path` and `speaker` that the header must have. `label` may
            be blank only if it is not required.
        number_columns: Additional columns of numbers, each named as its heading.
        extra_parsers: Other additional columns, each with a parser that raises ValueError.
        extra_headings: The possible headings of a column, in place of its name or its `HEADINGS`.
        default_audio_type: If set, the audio type of a row that has none. Otherwise a blank cell
            is an error, and a table without the column has the type `recording`.
        has_unique_recordings: Whether rows that repeat a recording are merged and must agree,
            and all rows of an audio type need a start or an end if one has it.
        keeps_other_columns: Whether to fill `RecordingRow.other_cells`.
    """

    fields: Collection[str] = tuple(HEADINGS)
    required: Collection[str] = ("label",)
    number_columns: Collection[str] = ()
    extra_parsers: Mapping[str, CellParser] = field(default_factory=dict)
    extra_headings: Mapping[str, Sequence[str]] = field(default_factory=dict)
    default_audio_type: str = ""
    has_unique_recordings: bool = True
    keeps_other_columns: bool = False


@dataclass
class RecordingsTable:
    """The valid rows of a recordings table, and a message for each invalid one.

    Attributes:
        rows: In the order of the file.
        fields: The fields and additional columns that the table has.
        problems: Errors, each with its location. A caller must not continue if there are any.
        notes: Remarks that do not quote the user's files.
        unused_headings: The normalized headings of the columns that were not read.
        unused_sheets: The names of the other sheets that have content.
    """

    rows: list[RecordingRow]
    fields: list[str]
    problems: list[str]
    notes: list[str]
    unused_headings: list[str] = field(default_factory=list)
    unused_sheets: list[str] = field(default_factory=list)


def read_recordings_table(
    path: PathLike, schema: TableSchema | None = None, options: TableOptions | None = None
) -> RecordingsTable:
    """Return the rows of the CSV file or workbook at `path`, with their audio paths resolved.

    Raises:
        AvddError: If the file is unreadable, or its header lacks a required field.
    """
    path, schema, options = Path(path), schema or TableSchema(), options or TableOptions()
    sheet = read_cells(path, schema, options)
    text_rows = {f"{path}, row {row_number}": row for row_number, row in sheet.rows.items()}
    table = parse_rows(text_rows, str(path), schema, options)
    other_cells = dict(zip(text_rows, sheet.other_cells.values(), strict=True))
    for row in table.rows:
        row.other_cells = other_cells[row.location]
    table.unused_headings, table.unused_sheets = sheet.unused_headings, sheet.unused_sheets
    return table


def read_cells(path: Path, schema: TableSchema, options: TableOptions) -> Sheet:
    """Return the table's cells as text, for `parse_rows`, with their audio paths resolved."""
    headings: dict[str, Sequence[str]] = {
        **{name: HEADINGS[name] for name in ("path", "speaker", *schema.fields)},
        **{name: [name] for name in (*schema.number_columns, *schema.extra_parsers)},
        **schema.extra_headings,
        **{name: [heading] for name, heading in options.columns.items()},
    }
    required = list(dict.fromkeys(["path", "speaker", *schema.required, *options.columns]))
    try:
        sheet = read_spreadsheet(
            FileSource(str(path)),
            headings,
            required,
            options.sheet,
            keep_other_columns=schema.keeps_other_columns,
        )
    except MissingHeaderError as error:
        advice = options.format_advice("columns", "to your headings, such as {speaker: Patient}")
        raise AvddError(f"{error} Rename your columns{advice}.") from None
    except MultipleTablesError as error:
        advice = options.format_advice("sheet", "to the name of one")
        raise AvddError(f"{str(error).removesuffix('.')}{advice}.") from None
    resolve_path = create_path_resolver(path.parent)
    for row in sheet.rows.values():
        if row["path"]:
            row["path"] = resolve_path(row["path"])
            row["recording"] = get_recording_id(row["path"], path.parent)
    return sheet


def parse_rows(
    text_rows: TextRows, source_name: str, schema: TableSchema, options: TableOptions
) -> RecordingsTable:
    """Return `text_rows`, each with `recording`, `path` and `speaker`, as typed rows.

    `source_name` is the file or directory that a problem of the whole table names.
    """
    present_fields = [name for name in next(iter(text_rows.values()), {}) if name != "recording"]
    parsers = _create_parsers(text_rows, schema, options)
    failures: _Failures = defaultdict(list)
    rows = []
    for location, cells in text_rows.items():
        row, causes = _parse_row(location, cells, parsers, schema, options)
        for cause in causes:
            failures[cause].append(location)
        if not causes:
            rows.append(row)
    find_blank_times = _find_blank_times if schema.has_unique_recordings else _find_unpaired_times
    for cause, location in find_blank_times(rows):
        failures[cause].append(location)
    for row in rows:
        _add_time_range_to_id(row)
    _unify_letter_case(rows)
    notes = []
    if schema.has_unique_recordings:
        rows = _merge_repeated_rows(rows, failures)
        if not failures and (repeat_count := len(text_rows) - len(rows)):
            notes.append(f"rows that repeat a recording count once ({repeat_count:,} found)")
    notes += unify_speaker_ids(rows, options)
    _assign_visit_ids(rows)
    problems = [format_problem(cause, locations) for cause, locations in failures.items()]
    problems += find_speaker_problems(rows, source_name, options)
    return RecordingsTable(rows, present_fields, problems, notes)


def _create_parsers(
    text_rows: TextRows, schema: TableSchema, options: TableOptions
) -> dict[str, CellParser]:
    def get_cells(*names: str) -> list[str]:
        return [cells[name] for name in names for cells in text_rows.values() if name in cells]

    def parse_label(text: str) -> str:
        is_omitted = not text and "label" not in schema.required
        return "" if is_omitted else fields.parse_label(text, options.values.get("label", {}))

    def parse_audio_type(text: str) -> str:
        user_values = options.values.get("audio_type", {})
        return fields.parse_audio_type(text or schema.default_audio_type, user_values)

    date_order = options.date_order or fields.infer_date_order(get_cells("date"))
    time_decimal_mark = infer_decimal_mark(get_cells("start", "end"))
    parsers: dict[str, CellParser] = {
        "speaker": parse_speaker,
        "label": parse_label,
        "gender": partial(fields.parse_gender, user_values=options.values.get("gender", {})),
        "audio_type": parse_audio_type,
        "age": fields.parse_age,
        "start": partial(fields.parse_seconds, decimal_mark=time_decimal_mark),
        "end": partial(fields.parse_end_seconds, decimal_mark=time_decimal_mark),
        "date": partial(fields.parse_date, date_order=date_order),
        **dict.fromkeys(_CATEGORY_FIELDS, fields.parse_category),
        **schema.extra_parsers,
    }
    for name in schema.number_columns:
        decimal_mark = infer_decimal_mark(get_cells(name))
        parsers[name] = partial(fields.parse_number, column=name, decimal_mark=decimal_mark)
    return {name: cache(parse) for name, parse in parsers.items()}


def _parse_row(
    location: str,
    cells: Mapping[str, str],
    parsers: Mapping[str, CellParser],
    schema: TableSchema,
    options: TableOptions,
) -> tuple[RecordingRow, list[str]]:
    row = RecordingRow(
        location, cells.get("recording", ""), cells["path"], visit_name=cells.get("visit", "")
    )
    row.audio_type = schema.default_audio_type or row.audio_type
    causes = [] if row.path else ["the path is empty"]
    for name, text in cells.items():
        if name not in parsers:
            continue
        try:
            value = parsers[name](text)
        except ValueError as error:
            causes.append(options.format_error(error) if text else f"the {name} is empty")
        else:
            if name in HEADINGS:
                setattr(row, name, value)
            else:
                row.extra_values[name] = value
    # audformat and pandas write a segment that runs to the end of the file with an empty end.
    if math.isnan(row.end) and fields.is_timedelta(cells.get("start", "")):
        row.end = math.inf
    if not causes and row.end <= (0 if math.isnan(row.start) else row.start):
        causes.append("the end is not after the start")
    return row, causes


def _find_blank_times(rows: Sequence[RecordingRow]) -> Iterator[tuple[str, str]]:
    """Yield the cause and the location of each blank time that would select a whole session."""
    for name, whole_file_value in (("start", "0"), ("end", f"'{fields.END_OF_FILE}'")):
        segmented_types = {row.audio_type for row in rows if not math.isnan(getattr(row, name))}
        for row in rows:
            if math.isnan(getattr(row, name)) and row.audio_type in segmented_types:
                cause = (
                    f"the {name} is empty, but other {row.audio_type} rows have one. "
                    f"Fill it in, or write {whole_file_value} for the {name} of the file"
                )
                yield cause, row.location


def _find_unpaired_times(rows: Sequence[RecordingRow]) -> Iterator[tuple[str, str]]:
    cause = f"give both start and end, or neither; the end of the file is '{fields.END_OF_FILE}'"
    for row in rows:
        if math.isnan(row.start) != math.isnan(row.end):
            yield cause, row.location


def _add_time_range_to_id(row: RecordingRow) -> None:
    if row.end == math.inf:
        row.start, row.end = row.start or math.nan, math.nan
    if not (math.isnan(row.start) and math.isnan(row.end)):
        row.recording += f"#{row.start:.10g}-{row.end:.10g}".replace("nan", "")


def _unify_letter_case(rows: Sequence[RecordingRow]) -> None:
    """Replace each category's spellings with the first, so that Polyp and polyp are one group."""
    spellings: dict[tuple[str, str], str] = {}

    @cache
    def unify_cell(field_name: str, text: str) -> str:
        names = filter(None, map(str.strip, text.split(";")))
        return "; ".join(spellings.setdefault((field_name, n.casefold()), n) for n in names)

    for row in rows:
        for name in _CATEGORY_FIELDS:
            setattr(row, name, unify_cell(name, getattr(row, name)))


def _merge_repeated_rows(rows: Sequence[RecordingRow], failures: _Failures) -> list[RecordingRow]:
    """Return each recording's first row, with the diagnoses of all its rows."""

    def get_compared_values(row: RecordingRow) -> dict[str, str]:
        values = {name.removesuffix("_name"): getattr(row, name) for name in _COMPARED_ATTRIBUTES}
        items = (*values.items(), *row.extra_values.items())
        return {name: normalize_speaker_id(str(value)) for name, value in items}

    first_rows: dict[str, RecordingRow] = {}
    for row in rows:
        if (first := first_rows.setdefault(row.recording, row)) is row:
            continue
        first_values, values = get_compared_values(first), get_compared_values(row)
        if difference := " and ".join(n for n in values if values[n] != first_values[n]):
            cause = f"it lists the same recording as {first.location}, with another {difference}"
            failures[cause].append(row.location)
        elif row.diagnosis != first.diagnosis:
            names = {name.strip() for name in f"{first.diagnosis};{row.diagnosis}".split(";")}
            first.diagnosis = "; ".join(sorted(names - {""}))
    return list(first_rows.values())


def _assign_visit_ids(rows: Sequence[RecordingRow]) -> None:
    """Qualify each visit by speaker, and by label where one visit would have two."""
    labels = defaultdict(set)
    for row in rows:
        visit_key = row.visit_name.casefold() or row.date
        row.visit = f"{row.speaker}/{visit_key}" if visit_key else row.speaker
        labels[row.visit].add(row.label)
    for row in rows:
        if len(labels[row.visit]) > 1:
            row.visit += f"/{row.label}"
