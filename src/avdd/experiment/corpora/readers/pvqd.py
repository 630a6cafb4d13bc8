"""PVQD, by Walden (2020): one session per participant, with CAPE-V and GRBAS ratings."""

import math
import re
import statistics
from collections.abc import Sequence
from typing import Any

from avdd.core.constants import HEALTHY, PATHOLOGICAL, SESSION
from avdd.core.errors import AvddError
from avdd.core.sources import AUDIO_SUFFIXES, FileSource, find_files
from avdd.experiment.corpora.manifest import Corpus, Manifest, build_recordings_table
from avdd.experiment.corpora.targets import get_rater_columns
from avdd.tables.fields import is_blank, parse_age, parse_gender, parse_number
from avdd.tables.spreadsheet import normalize_text, read_spreadsheet

PVQD_TARGETS = (
    *(f"cape_v_{name}" for name in ("severity", "roughness", "breathiness", "strain")),
    *(f"cape_v_{name}" for name in ("pitch", "loudness")),
    *(f"grbas_{name}" for name in ("grade", "roughness", "breathiness", "asthenia", "strain")),
)
_SESSION_COUNT = 296
_RATER_COUNT = 4
_AUDIO_STEM = re.compile(r"([A-Z]+\d+)[ ._]*E_?NSS")
_DEMOGRAPHICS_HEADINGS = {
    "participant": ["Participant ID"],
    "gender": ["Gender"],
    "age": ["Age"],
    "diagnosis": ["Diagnosis"],
}
# Every rater's first rating precedes any second rating.
_RATING_FIELDS = [
    f"Rater {rater} Time {time}" for time in (1, 2) for rater in range(1, _RATER_COUNT + 1)
]
_RATING_HEADINGS = {name: [name] for name in ("File", "Characteristics", *_RATING_FIELDS)}

# The known defects.
_MISSPELLED_IDS = {"ST1001": "SJ1001", "ST2004": "SJ2004"}
_MICROPHONE_CHANNELS = {"NYU1015": 1}
# Each pair has the same sex, age and diagnosis, so it may be one person and stays in one fold.
_FIRST_VISIT_IDS = {
    "PT099": "PT052", "PT097": "PT032", "PT078": "PT006", "PT120": "PT109", "PT044": "PT042",
    "PT122": "PT013", "PT100": "PT054", "PT034": "PT020", "PT056": "PT031",
    "LA90026": "LA9026", "SJ7001": "SJ4001",
}  # fmt: skip


def read_pvqd(corpus: Corpus) -> Manifest:
    """Return the manifest of `corpus`, with each of PVQD_TARGETS and its rater columns.

    A target is the mean of all ratings, and a rater column is that clinician's first rating.
    A participant without a diagnosis has no label, and is listed only if `corpus` has targets.
    """
    files = find_files(corpus.path)
    participants = _read_participants(_find_workbook(corpus, files, "Demographics.xlsx"))
    ratings = _read_ratings(_find_workbook(corpus, files, "Ratings_both_scales.xlsx"))
    rows: dict[str, dict[str, Any]] = {}
    for source in files:
        match = _AUDIO_STEM.fullmatch(source.stem.upper().strip())
        if source.suffix in AUDIO_SUFFIXES and match and (name := match[1]) in participants:
            audio = {**source._asdict(), "recording": name, "audio_type": SESSION}
            rows.setdefault(name, participants[name] | ratings.get(name, {}) | audio)
    if not rows:
        raise corpus.create_missing_error(
            f"{corpus.path} holds no recordings named like BL01 ENSS.wav"
        )
    listed_rows = [row for row in rows.values() if row["label"] or corpus.targets]
    notes = [
        "`healthy` means no voice complaint, without an examination, and the site predicts the "
        "label: only one site has both classes"
    ]
    if unlabelled_count := sum(not row["label"] for row in rows.values()):
        notes.append(
            f"{unlabelled_count} sessions have ratings but no label, so no detector uses them"
        )
    columns = [
        name
        for target in PVQD_TARGETS
        for name in (target, *get_rater_columns(target)[:_RATER_COUNT])
    ]
    expected_count = _SESSION_COUNT - (len(rows) - len(listed_rows))
    return Manifest(
        build_recordings_table(listed_rows, columns),
        dict.fromkeys((SESSION, "vowel_a", "phrase"), expected_count),
        notes=notes,
        channels_by_visit=_MICROPHONE_CHANNELS,
    )


def _find_workbook(corpus: Corpus, files: Sequence[FileSource], name: str) -> FileSource:
    for source in files:
        if source.name.lower() == name.lower():
            return source
    raise corpus.create_missing_error(
        f"{corpus.path} lacks {name}, from the directory Ratings Spreadsheets"
    )


def _read_participants(workbook: FileSource) -> dict[str, dict[str, Any]]:
    sheet = read_spreadsheet(workbook, _DEMOGRAPHICS_HEADINGS, list(_DEMOGRAPHICS_HEADINGS))
    participants = {}
    for row_number, row in sheet.rows.items():
        # The summary rows have no ID.
        if not (name := row["participant"].upper()):
            continue
        diagnosis = "" if is_blank(row["diagnosis"]) else " ".join(row["diagnosis"].split())
        try:
            participants[name] = {
                "speaker": _FIRST_VISIT_IDS.get(name, name),
                "visit": name,
                "site": name.rstrip("0123456789"),
                "label": {"": "", "N": HEALTHY}.get(diagnosis.upper(), PATHOLOGICAL),
                "diagnosis": "" if diagnosis.upper() in ("N", "Y") else diagnosis,
                "gender": parse_gender(row["gender"], {}),
                "age": parse_age(row["age"]),
            }
        except ValueError as error:
            raise AvddError(f"{workbook}, row {row_number}: {error}.") from None
    return participants


def _read_ratings(workbook: FileSource) -> dict[str, dict[str, float]]:
    ratings: dict[str, dict[str, float]] = {}
    for sheet_name in ("CAPE-V", "GRBAS"):
        sheet = read_spreadsheet(workbook, _RATING_HEADINGS, list(_RATING_HEADINGS), sheet_name)
        for row_number, row in sheet.rows.items():
            target = normalize_text(row["Characteristics"]).replace(" ", "_")
            try:
                values = [parse_number(row[field], field, ".") for field in _RATING_FIELDS]
            except ValueError as error:
                raise AvddError(f"{workbook}, {sheet_name}, row {row_number}: {error}.") from None
            if given_values := [value for value in values if not math.isnan(value)]:
                name = row["File"].upper()
                columns = ratings.setdefault(_MISSPELLED_IDS.get(name, name), {})
                columns[target] = statistics.fmean(given_values)
                columns |= zip(get_rater_columns(target), values[:_RATER_COUNT], strict=False)
    return ratings
