"""Deciding which rows of a user's corpus are one person, since folds are split by speaker."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import date
from itertools import pairwise
from typing import Any

from avdd.core.constants import LABELS
from avdd.core.formatting import format_count
from avdd.experiment.corpora.manifest import Corpus, Manifest

# Parsed rows by their location in the user's files.
type LocatedRows = Mapping[str, dict[str, Any]]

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


def format_similar_ids_advice(corpus_name: str) -> str:
    """Return the sentence that names the setting for similar speaker IDs."""
    return (
        f"Write each ID in one way, or set corpora.{corpus_name}.similar_ids to same_speaker "
        "or different_speakers."
    )


def resolve_speakers(corpus: Corpus, rows: LocatedRows, manifest: Manifest) -> None:
    """Give each person in `rows` one speaker ID, and add problems and notes to `manifest`."""
    settings = corpus.settings
    if settings.ids_per_label:
        for row in rows.values():
            row["speaker"] = f"{row['label']}/{row['speaker']}"
    is_merging = settings.similar_ids == "same_speaker"
    groups = _group_ids(rows.values(), get_similarity_key if is_merging else normalize_speaker_id)
    canonical_ids = {name: min(names) for names in groups for name in names}
    for row in rows.values():
        row["speaker"] = canonical_ids[row["speaker"]]
    if merged_count := sum(len(names) > 1 for names in groups):
        difference = "zeros, punctuation, accents or " * is_merging + "letter case"
        manifest.notes.append(
            f"speaker IDs that differ only in {difference} count as one ({merged_count:,} found)"
        )
    if settings.similar_ids is None:
        manifest.problems += _find_similar_ids(corpus, rows)
    rows_by_speaker: dict[str, dict[str, dict[str, Any]]] = defaultdict(dict)
    for location, row in rows.items():
        rows_by_speaker[row["speaker"]][location] = row
    if settings.check_demographics:
        manifest.problems += _find_contradictions(corpus.name, rows_by_speaker)
    if shared_count := sum(map(_has_both_labels, rows_by_speaker.values())):
        manifest.notes.append(
            f"{format_count(shared_count, 'speaker ID')} found under both labels; each counts as "
            "one person. If each label has its own numbering, set `ids_per_label: true`"
        )


def _group_ids(rows: Iterable[dict[str, Any]], get_key: Callable[[str], str]) -> list[list[str]]:
    groups = defaultdict(list)
    for name in sorted({row["speaker"] for row in rows}):
        groups[get_key(name)].append(name)
    return list(groups.values())


def _has_both_labels(rows: LocatedRows) -> bool:
    return {row["label"] for row in rows.values()} >= set(LABELS)


def _find_similar_ids(corpus: Corpus, rows: LocatedRows) -> Iterator[str]:
    groups = [names for names in _group_ids(rows.values(), get_similarity_key) if len(names) > 1]
    if groups:
        examples = [" and ".join(map(repr, names)) for names in groups[:_MAX_EXAMPLE_COUNT]]
        if len(groups) > len(examples):
            examples.append(f"and {len(groups) - len(examples):,} more groups")
        yield (
            f"{corpus.path}: these speaker IDs differ only in leading zeros, punctuation or "
            f"accents, and may be one person: {'; '.join(examples)}. "
            + format_similar_ids_advice(corpus.name)
        )


def _find_contradictions(corpus_name: str, rows_by_speaker: Mapping[str, LocatedRows]) -> list[str]:
    problems = []
    for speaker, rows in rows_by_speaker.items():
        if locations := _find_sex_conflict(rows) or _find_age_conflict(rows):
            first, second = (f"{_describe_row(rows[each])} ({each})" for each in locations)
            problems.append(f"speaker {speaker} is {first}, and {second}.")
    if problems:
        problems[0] += (
            f" Correct the rows, or give each person their own ID. Under corpora.{corpus_name}, "
            "set `ids_per_label: true` if each label has its own numbering, or "
            "`check_demographics: false` if the rows are right."
        )
    return problems


def _describe_row(row: Mapping[str, Any]) -> str:
    age = "" if math.isnan(row.get("age", math.nan)) else f"aged {row['age']:g}"
    return " ".join(filter(None, [row.get("gender"), age, row.get("date") and f"on {row['date']}"]))


def _find_sex_conflict(rows: LocatedRows) -> list[str]:
    locations = {row["gender"]: location for location, row in rows.items() if row.get("gender")}
    return list(locations.values()) if len(locations) > 1 else []


def _find_age_conflict(rows: LocatedRows) -> list[str]:
    """An age may stay as it was at enrolment, but neither falls nor rises faster than time."""
    ages = {
        key: row["age"] for key, row in rows.items() if not math.isnan(row.get("age", math.nan))
    }
    if len(set(ages.values())) < 2:
        return []
    years = {
        key: date.fromisoformat(rows[key]["date"]).toordinal() / 365.25
        for key in ages
        if rows[key].get("date")
    }
    for earlier, later in pairwise(sorted(years, key=lambda key: (years[key], ages[key]))):
        increase, elapsed = ages[later] - ages[earlier], years[later] - years[earlier]
        if not -_AGE_TOLERANCE_YEARS <= increase <= elapsed + _AGE_TOLERANCE_YEARS:
            return [earlier, later]
    youngest, oldest = min(ages, key=ages.__getitem__), max(ages, key=ages.__getitem__)
    is_dated = youngest in years and oldest in years
    if not is_dated and ages[oldest] - ages[youngest] > _MAX_UNDATED_AGE_RANGE:
        return [youngest, oldest]
    return []
