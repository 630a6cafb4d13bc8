"""From rows of text, read from a table or from file names, to recordings."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, partial
from typing import Any

from avdd.experiment.corpora.manifest import Corpus, Manifest, build_recordings_table
from avdd.experiment.corpora.speakers import (
    LocatedRows,
    normalize_speaker_id,
    parse_speaker,
    resolve_speakers,
)
from avdd.experiment.corpora.targets import get_target_columns, parse_target_value
from avdd.tables import fields
from avdd.tables.spreadsheet import format_problem

type _Parsers = Mapping[str, Callable[[str], Any]]

# The word in the column `end` that stands for the end of the file.
_END_OF_FILE = "end"
_CATEGORY_FIELDS = ("diagnosis", "site", "device")


def parse_rows(corpus: Corpus, rows: Mapping[str, Mapping[str, str]]) -> Manifest:
    """Parse the `rows` of `corpus`, which are keyed by their location, and collect all problems."""
    first_row = next(iter(rows.values()), {})
    target_columns = [name for name in get_target_columns(corpus.targets) if name in first_row]
    parsers = _create_parsers(corpus, (row.get("date", "") for row in rows.values()))
    parsers |= {name: partial(parse_target_value, column=name) for name in target_columns}
    failures: dict[str, list[str]] = defaultdict(list)
    parsed_rows = {}
    for location, row in rows.items():
        parsed, causes = _parse_row(row, parsers)
        for cause in causes:
            failures[cause].append(location)
        if not causes:
            parsed_rows[location] = parsed
    for cause, location in _find_blank_cuts(parsed_rows):
        failures[cause].append(location)
    for row in parsed_rows.values():
        _add_cut_to_recording_id(row)
    _unify_letter_case(parsed_rows)
    recordings = _merge_repeated_rows(parsed_rows, failures)
    problems = [format_problem(*failure) for failure in failures.items()]
    manifest = Manifest(build_recordings_table([]), problems=problems)
    if not problems and (repeat_count := len(rows) - len(recordings)):
        manifest.notes.append(f"rows that repeat a recording count once ({repeat_count:,} found)")
    resolve_speakers(corpus, recordings, manifest)
    _assign_visit_ids(recordings)
    manifest.recordings = build_recordings_table(recordings.values(), target_columns)
    return manifest


def _create_parsers(corpus: Corpus, dates: Iterable[str]) -> dict[str, Callable[[str], Any]]:
    user_values = corpus.settings.values
    date_order = corpus.settings.date_order or fields.infer_date_order(dates)

    def parse_label(text: str) -> str:
        # A recording without a label is still of use for regression.
        return "" if corpus.targets and not text else fields.parse_label(text, user_values.label)

    parsers: dict[str, Callable[[str], Any]] = {
        "speaker": parse_speaker,
        "label": parse_label,
        "gender": partial(fields.parse_gender, user_values=user_values.gender),
        "audio_type": partial(fields.parse_audio_type, user_values=user_values.audio_type),
        "age": fields.parse_age,
        "start": fields.parse_seconds,
        "end": lambda text: (
            math.inf if text.lower() == _END_OF_FILE else fields.parse_seconds(text)
        ),
        "date": partial(fields.parse_date, date_order=date_order),
        **dict.fromkeys(_CATEGORY_FIELDS, fields.parse_category),
    }
    return {name: cache(parse) for name, parse in parsers.items()}


def _parse_row(row: Mapping[str, str], parsers: _Parsers) -> tuple[dict[str, Any], list[str]]:
    defaults = {"audio_type": "recording", "label": "", "start": math.nan, "end": math.nan}
    parsed: dict[str, Any] = {**defaults, **row}
    causes = [] if row["path"] else ["the path is empty"]
    for name, parse in parsers.items():
        try:
            if name in row:
                parsed[name] = parse(row[name])
        except ValueError as error:
            causes.append(str(error) if row[name] else f"the {name} is empty")
    if not causes and parsed["end"] <= (0 if math.isnan(parsed["start"]) else parsed["start"]):
        causes.append("the end is not after the start")
    return parsed, causes


def _find_blank_cuts(rows: LocatedRows) -> Iterator[tuple[str, str]]:
    """Yield the cause and the location of each blank that would select a whole session."""
    for field, whole_file_value in (("start", "0"), ("end", f"'{_END_OF_FILE}'")):
        cut_types = {row["audio_type"] for row in rows.values() if not math.isnan(row[field])}
        for location, row in rows.items():
            if math.isnan(row[field]) and row["audio_type"] in cut_types:
                cause = (
                    f"the {field} is empty, but other {row['audio_type']} rows have one. "
                    f"Fill it in, or write {whole_file_value} for the {field} of the file"
                )
                yield cause, location


def _add_cut_to_recording_id(row: dict[str, Any]) -> None:
    if row["end"] == math.inf:
        row["start"], row["end"] = row["start"] or math.nan, math.nan
    if not (math.isnan(row["start"]) and math.isnan(row["end"])):
        row["recording"] += f"#{row['start']:.10g}-{row['end']:.10g}".replace("nan", "")


def _unify_letter_case(rows: LocatedRows) -> None:
    """Replace each category's spellings with the first, so that Polyp and polyp are one group."""
    spellings: dict[tuple[str, str], str] = {}

    @cache
    def unify_cell(field: str, text: str) -> str:
        names = filter(None, map(str.strip, text.split(";")))
        return "; ".join(spellings.setdefault((field, name.casefold()), name) for name in names)

    for row in rows.values():
        row |= {field: unify_cell(field, row[field]) for field in _CATEGORY_FIELDS if field in row}


def _merge_repeated_rows(rows: LocatedRows, failures: dict[str, list[str]]) -> LocatedRows:
    """Keep each recording's first row, with the diagnoses of all its rows."""
    first_locations: dict[str, str] = {}
    for location, row in rows.items():
        first_location = first_locations.setdefault(row["recording"], location)
        if first_location == location:
            continue
        first = rows[first_location]
        if differing_fields := [
            name
            for name in row
            if name not in ("path", "diagnosis")
            and normalize_speaker_id(str(row[name])) != normalize_speaker_id(str(first[name]))
        ]:
            difference = " and ".join(differing_fields)
            cause = f"it lists the same recording as {first_location}, with another {difference}"
            failures[cause].append(location)
        elif row.get("diagnosis") != first.get("diagnosis"):
            names = {name.strip() for each in (first, row) for name in each["diagnosis"].split(";")}
            first["diagnosis"] = "; ".join(sorted(names - {""}))
    return {location: rows[location] for location in first_locations.values()}


def _assign_visit_ids(rows: LocatedRows) -> None:
    """Qualify each visit by speaker, and by label where one visit would have two."""
    labels = defaultdict(set)
    for row in rows.values():
        visit_key = row.get("visit", "").casefold() or row.get("date")
        row["visit"] = f"{row['speaker']}/{visit_key}" if visit_key else row["speaker"]
        labels[row["visit"]].add(row["label"])
    for row in rows.values():
        if len(labels[row["visit"]]) > 1:
            row["visit"] += f"/{row['label']}"
