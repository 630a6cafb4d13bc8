"""From audio files or a recordings table to each speaker's visits."""

import math
import os
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from avdd.audio.base import TimeRange
from avdd.clinic.assessment.records import RecordingRequest, Visit
from avdd.core.constants import SESSION, SESSION_TASKS, TABLE_SUFFIXES
from avdd.core.errors import AvddError, raise_if_any
from avdd.core.sources import FileSource, find_recordings
from avdd.tables import fields
from avdd.tables.paths import create_path_resolver
from avdd.tables.recordings import HEADINGS
from avdd.tables.rows import TableOptions
from avdd.tables.speakers import get_similarity_key, normalize_speaker_id, parse_speaker
from avdd.tables.spreadsheet import read_spreadsheet

type DateOrder = Literal["day_first", "month_first"]

_TABLE_FIELDS = ("path", "speaker", "date", "visit", "audio_type", "start", "end")
_TASKS_BY_AUDIO_TYPE = {
    **dict.fromkeys((SESSION, "recording"), SESSION_TASKS),
    **dict.fromkeys(("vowel_a", "vowel", "sustained_vowel"), ("vowel_a",)),
    **dict.fromkeys(("phrase", "read_text", "free_speech"), ("phrase",)),
}
# Ignoring such a column would average a speaker's visits as repetitions.
_VISIT_HEADING = re.compile(r"(?i)^(?!.*birth).*\b(date|datum|visit|session|day|week|timepoint)\b")
_OTHER_VOWEL = re.compile(r"vowel_[eiou](_\w+)?")


def read_visits(paths: Sequence[str], date_order: DateOrder | None = None) -> list[Visit]:
    """Return the visits that `paths` describe: by speaker, and each speaker's oldest first.

    Args:
        paths: One recordings table; or audio files and directories of them, each file a speaker.
        date_order: How to read a table's dates such as 03/04/2026, if no other date shows it.

    Raises:
        AvddError: If there is no recording, or the table has invalid rows.
    """
    tables = [path for path in paths if Path(path).suffix.lower() in TABLE_SUFFIXES]
    if tables and len(paths) > 1:
        raise AvddError(f"{tables[0]} is a table. Give either one table or audio files.")
    visits = _read_table(Path(tables[0]), date_order) if tables else _list_files(paths)
    if not visits:
        raise AvddError(f"found no recordings to assess in: {', '.join(paths)}.")
    return visits


def _list_files(paths: Iterable[str]) -> list[Visit]:
    files: dict[Path, str] = {}
    for path in paths:
        for member in find_recordings(Path(path)) if Path(path).is_dir() else [path]:
            files.setdefault(Path(os.path.abspath(member)), member)  # noqa: PTH100 (keeps symlinks)
    speakers = _derive_speaker_names(list(files))
    return [Visit(speakers[key], (RecordingRequest(path),)) for key, path in files.items()]


def _derive_speaker_names(paths: Sequence[Path]) -> dict[Path, str]:
    """Name each file by its stem; equal stems get the directory, and then the suffix too."""
    if not paths:
        return {}
    root = os.path.commonpath([path.parent for path in paths])
    names = {path: path.stem for path in paths}
    for has_suffix in (False, True):
        counts = Counter(name.casefold() for name in names.values())
        for path in paths:
            if counts[names[path].casefold()] > 1:
                relative_path = path.relative_to(root)
                names[path] = str(relative_path if has_suffix else relative_path.with_suffix(""))
    return names


def _read_table(path: Path, date_order: DateOrder | None) -> list[Visit]:
    headings = {name: HEADINGS[name] for name in _TABLE_FIELDS}
    sheet = read_spreadsheet(FileSource(str(path)), headings, ["path", "speaker"])
    rows = sheet.rows
    order = date_order or fields.infer_date_order(row.get("date", "") for row in rows.values())
    resolve_path = create_path_resolver(path.parent)
    visits_by_speaker: dict[str, dict[tuple[str, str], Visit]] = defaultdict(dict)
    problems, skipped_count = [], 0
    for row_number, row in rows.items():
        try:
            request = _parse_request(row)
            date = fields.parse_date(row.get("date", ""), order)
        except ValueError as error:
            cause = TableOptions(setting_names={"date_order": "--date-order"}).format_error(error)
            problems.append(f"{path}, row {row_number}: {cause}.")
            continue
        if not request.audio_types:
            skipped_count += 1
            continue
        request = replace(request, path=resolve_path(request.path.replace("\\", "/")))
        visits = visits_by_speaker[normalize_speaker_id(row["speaker"])]
        speaker = next((visit.speaker for visit in visits.values()), row["speaker"])
        name = row.get("visit", "")
        visit = visits.setdefault(key := (date, name.casefold()), Visit(speaker, (), date, name))
        visits[key] = replace(visit, recordings=(*visit.recordings, request))
    histories = [_sort_visits(list(visits.values())) for visits in visits_by_speaker.values()]
    has_visit_column = any("date" in row or "visit" in row for row in rows.values())
    visit_headings = [name for name in sheet.unused_headings if _VISIT_HEADING.search(name)]
    if visit_headings and not has_visit_column:
        problems.append(
            f"{path}: if the column '{visit_headings[0]}' tells visits apart, name it date or "
            "visit. If not, add an empty column named visit."
        )
    raise_if_any([*problems, *(f"{path}: {cause}." for cause in _find_ambiguities(histories))])
    if skipped_count:
        print(f"{path}: skipped {skipped_count} rows of vowels other than /a/.", file=sys.stderr)
    return [
        replace(visit, recordings=_apply_precedence(visit.recordings))
        for visits in histories
        for visit in visits
    ]


def _find_ambiguities(histories: Iterable[Sequence[Visit]]) -> Iterator[str]:
    """Yield what leaves a speaker's identity or the order of their visits in doubt."""
    speakers_by_key: dict[str, str] = {}
    for visits in histories:
        speaker = visits[0].speaker
        if (other := speakers_by_key.setdefault(get_similarity_key(speaker), speaker)) != speaker:
            yield (
                f"the speakers '{other}' and '{speaker}' may be one person. Write the ID in one "
                "way, or make the two clearly different"
            )
        if len({bool(visit.date) for visit in visits}) > 1:
            yield f"only some rows of speaker {speaker} have a date. Give each of them one"


def _parse_request(row: Mapping[str, str]) -> RecordingRequest:
    """Return the request of a table row, with no audio types if it is a vowel other than /a/."""
    if not row["path"]:
        raise ValueError("the path is empty")
    parse_speaker(row["speaker"])
    audio_type = fields.parse_audio_type(row.get("audio_type") or SESSION, {})
    if audio_type not in _TASKS_BY_AUDIO_TYPE and not _OTHER_VOWEL.fullmatch(audio_type):
        raise ValueError(
            f"unknown audio_type '{row['audio_type']}'. Write session, vowel_a or phrase"
        )
    start = fields.parse_seconds(row.get("start", ""))
    is_open_ended = row.get("end", "").lower() == "end"
    end = math.nan if is_open_ended else fields.parse_seconds(row.get("end", ""))
    if math.isnan(start) != (math.isnan(end) and not is_open_ended):
        raise ValueError("give both start and end, or neither; the end of the file is 'end'")
    if end <= start:
        raise ValueError("the end is not after the start")
    audio_types = _TASKS_BY_AUDIO_TYPE.get(audio_type, ())
    return RecordingRequest(row["path"], audio_types, TimeRange(start, end), len(audio_types) > 1)


def _apply_precedence(requests: Sequence[RecordingRequest]) -> tuple[RecordingRequest, ...]:
    """Drop repeated requests, and from a session the tasks that have their own row in its file."""
    requests = list(dict.fromkeys(requests))
    listed = {(r.path, r.audio_types[0]) for r in requests if not r.is_session}
    remaining = []
    for request in requests:
        if request.is_session:
            tasks = tuple(t for t in request.audio_types if (request.path, t) not in listed)
            request = replace(request, audio_types=tasks)
        if request.audio_types:
            remaining.append(request)
    return tuple(remaining)


def _sort_visits(visits: Sequence[Visit]) -> list[Visit]:
    """Sort by date, then by number if the names differ only in one, and else as listed."""
    patterns = {re.sub(r"\d+", "0", visit.name.casefold()) for visit in visits}

    def get_sort_key(visit: Visit) -> tuple[str, list[int]]:
        numbers = re.findall(r"\d+", visit.name) if len(patterns) == 1 else []
        return visit.date, [int(number) for number in numbers if len(numbers) == 1]

    return sorted(visits, key=get_sort_key)
