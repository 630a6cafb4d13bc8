"""Deciding which rows of a recordings table are one person, since folds are split by speaker."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date
from itertools import pairwise

from avdd.core.constants import LABELS
from avdd.core.formatting import format_count
from avdd.tables.rows import RecordingRow, TableOptions

_MISSING_VALUE = re.compile(r"(?i:n/a|unknown|none|null)|<?NA>?|NaN|nan|[\W_]+")
_AGE_TOLERANCE_YEARS = 2
_MAX_UNDATED_AGE_RANGE = 15
_MAX_EXAMPLE_COUNT = 5


def parse_speaker(text: str) -> str:
    """Return `text`, or raise ValueError if it cannot identify a person."""
    if not text:
        raise ValueError("the speaker is empty")
    if _MISSING_VALUE.fullmatch(text):
        raise ValueError(f"'{text}' names no speaker")
    if re.fullmatch(r"\d([.,]\d+)?E\+\d+", text, re.IGNORECASE):
        raise ValueError(
            f"a spreadsheet has rounded the speaker ID to '{text}'. Restore it, formatted as text"
        )
    return text


def normalize_speaker_id(name: str) -> str:
    """Return `name` without the differences, in case and spacing, that never mean two people."""
    return " ".join(name.casefold().split())


def get_similarity_key(name: str) -> str:
    """Return `name` without leading zeros, punctuation, spaces, accents and letter case."""
    text = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name.casefold()))
    text = re.sub(r"(?<=\d)[.,]0$", "", text)
    # 1,234 is 1234, but 1-23 is not 12-3.
    text = re.sub(r"(?<=\d)[\W_](?=\d{3}(?!\d))", "", text)
    text = re.sub(r"\d+", lambda number: f"{number[0].lstrip('0')}\0", text)
    return "".join(c for c in text if c == "\0" or unicodedata.category(c)[0] in "LMN")


def unify_speaker_ids(rows: Sequence[RecordingRow], options: TableOptions) -> list[str]:
    """Give each person in `rows` one speaker ID, and return notes that quote no ID."""
    if options.ids_per_label:
        for row in rows:
            row.speaker = f"{row.label}/{row.speaker}"
    is_merging = options.similar_ids == "same_speaker"
    groups = _group_ids(rows, get_similarity_key if is_merging else normalize_speaker_id)
    canonical_ids = {name: min(names) for names in groups for name in names}
    labels = defaultdict(set)
    for row in rows:
        row.speaker = canonical_ids[row.speaker]
        labels[row.speaker].add(row.label)
    notes = []
    if merged_count := sum(len(names) > 1 for names in groups):
        difference = "zeros, punctuation, accents or " * is_merging + "letter case"
        notes.append(
            f"speaker IDs that differ only in {difference} count as one ({merged_count:,} found)"
        )
    if shared_count := sum(speaker_labels >= set(LABELS) for speaker_labels in labels.values()):
        advice = ". If each label has its own numbering, set `ids_per_label: true`"
        notes.append(
            f"{format_count(shared_count, 'speaker ID')} found under both labels; each counts as "
            f"one person{advice * ('ids_per_label' in options.setting_names)}"
        )
    return notes


def find_speaker_problems(
    rows: Sequence[RecordingRow], source_name: str, options: TableOptions
) -> Iterator[str]:
    """Yield a message for IDs that may be one person, and for each ID that may be two people."""
    if options.similar_ids is None:
        yield from _find_similar_ids(rows, source_name, options)
    if options.check_demographics:
        yield from _find_contradictions(rows, options)


def _group_ids(rows: Iterable[RecordingRow], get_key: Callable[[str], str]) -> list[list[str]]:
    groups = defaultdict(list)
    for name in sorted({row.speaker for row in rows}):
        groups[get_key(name)].append(name)
    return list(groups.values())


def _find_similar_ids(
    rows: Iterable[RecordingRow], source_name: str, options: TableOptions
) -> Iterator[str]:
    if groups := [names for names in _group_ids(rows, get_similarity_key) if len(names) > 1]:
        examples = [" and ".join(map(repr, names)) for names in groups[:_MAX_EXAMPLE_COUNT]]
        if len(groups) > len(examples):
            examples.append(f"and {len(groups) - len(examples):,} more groups")
        advice = options.format_advice("similar_ids", "to same_speaker or different_speakers")
        yield (
            f"{source_name}: these speaker IDs differ only in leading zeros, punctuation or "
            f"accents, and may be one person: {'; '.join(examples)}. Write each ID in one way"
            f"{advice or ', or make them clearly different'}."
        )


def _find_contradictions(rows: Iterable[RecordingRow], options: TableOptions) -> Iterator[str]:
    rows_by_speaker = defaultdict(list)
    for row in rows:
        rows_by_speaker[row.speaker].append(row)
    advice = (
        " Correct the rows, or give each person their own ID"
        + options.format_advice("ids_per_label", "to true if each label has its own numbering")
        + options.format_advice("check_demographics", "to false if the rows are right")
        + "."
    )
    for speaker, speaker_rows in rows_by_speaker.items():
        if conflict := _find_sex_conflict(speaker_rows) or _find_age_conflict(speaker_rows):
            first, second = map(_describe_row, conflict)
            yield f"speaker {speaker} is {first}, and {second}.{advice}"
            advice = ""


def _describe_row(row: RecordingRow) -> str:
    age = "" if math.isnan(row.age) else f"aged {row.age:g}"
    parts = [row.gender, age, row.date and f"on {row.date}", f"({row.location})"]
    return " ".join(filter(None, parts))


def _find_sex_conflict(rows: Iterable[RecordingRow]) -> list[RecordingRow]:
    rows_by_gender = {row.gender: row for row in rows if row.gender}
    return list(rows_by_gender.values()) if len(rows_by_gender) > 1 else []


def _find_age_conflict(rows: Iterable[RecordingRow]) -> list[RecordingRow]:
    """An age may stay as it was at enrolment, but neither falls nor rises faster than time."""
    by_age = sorted((row for row in rows if not math.isnan(row.age)), key=lambda row: row.age)
    if not by_age or by_age[0].age == by_age[-1].age:
        return []
    by_date = sorted((row for row in by_age if row.date), key=lambda row: row.date)
    for earlier, later in pairwise(by_date):
        elapsed = date.fromisoformat(later.date) - date.fromisoformat(earlier.date)
        max_increase = elapsed.days / 365.25 + _AGE_TOLERANCE_YEARS
        if not -_AGE_TOLERANCE_YEARS <= later.age - earlier.age <= max_increase:
            return [earlier, later]
    youngest, oldest = by_age[0], by_age[-1]
    if not (youngest.date and oldest.date) and oldest.age - youngest.age > _MAX_UNDATED_AGE_RANGE:
        return [youngest, oldest]
    return []
