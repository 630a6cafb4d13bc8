"""The Saarbrücken Voice Database: nested or flat directories, or the publisher's archives."""

import re
from collections.abc import Iterable
from datetime import date
from typing import Any

from avdd.core.errors import AvddError
from avdd.core.sources import AUDIO_SUFFIXES, FileSource, find_files
from avdd.experiment.corpora.manifest import Corpus, Manifest, build_recordings_table
from avdd.tables.fields import infer_date_order, parse_date, parse_gender, parse_label
from avdd.tables.spreadsheet import MissingHeaderError, read_spreadsheet

_PITCHES = {"n": "", "l": "_low", "h": "_high", "lhl": "_glide"}
SVD_VISIT_COUNT = 2225
SVD_TASKS = {
    "phrase": "phrase",
    "iau": "vowels_iau",
    **{
        f"{vowel}_{pitch}": f"vowel_{vowel}{name}"
        for vowel in "aiu"
        for pitch, name in _PITCHES.items()
    },
}
_HEADINGS = {
    "visit": ["AufnahmeID"],
    "label": ["AufnahmeTyp"],
    "speaker": ["SprecherID"],
    "gender": ["Geschlecht"],
    "date": ["AufnahmeDatum"],
    "birth_date": ["Geburtsdatum"],
    "diagnosis": ["Pathologien"],
}
_STEM = re.compile(rf"(\d+)-({'|'.join(SVD_TASKS)})")


def read_svd(corpus: Corpus) -> Manifest:
    """Return the manifest of `corpus`, with the metadata of its index files."""
    files = find_files(corpus.path)
    audio: dict[tuple[str, str], FileSource] = {}
    for source in files:
        match = _STEM.fullmatch(source.stem.lower())
        if match and source.suffix in AUDIO_SUFFIXES:
            audio.setdefault((match[1], match[2]), source)
    if not audio:
        raise corpus.create_missing_error(f"{corpus.path} holds no recordings named like 1-a_n.nsp")
    index_files = [source for source in files if source.name.lower() == "overview.csv"]
    visits = read_visits(index_files or filter(_is_index_file, files))
    if not visits:
        raise corpus.create_missing_error(
            f"{corpus.path} has no overview.csv, which gives the speakers and labels "
            "(data.zip lacks it; healthy.zip and the pathology archives hold it)"
        )
    rows = [
        {
            **visits[visit],
            **source._asdict(),
            "recording": f"{visit}-{task}",
            "audio_type": SVD_TASKS[task],
            "defect": get_known_defect(int(visit), task),
        }
        for (visit, task), source in audio.items()
        if visit in visits
    ]
    unlisted_count = len(audio) - len(rows)
    notes = [f"{unlisted_count:,} files are skipped: no overview.csv lists their visit"] * bool(
        unlisted_count
    )
    return Manifest(
        build_recordings_table(rows), dict.fromkeys(SVD_TASKS.values(), len(visits)), notes=notes
    )


def _is_index_file(source: FileSource) -> bool:
    """The index also circulates as voice_data.csv, and as a workbook."""
    if source.suffix not in (".csv", ".tsv", ".xlsx"):
        return False
    try:
        read_spreadsheet(source, _HEADINGS, list(_HEADINGS))
    except MissingHeaderError:
        return False
    return True


def read_visits(index_files: Iterable[FileSource]) -> dict[str, dict[str, Any]]:
    """Return the metadata in `index_files` by visit ID, which is the number in a file name."""
    visits: dict[str, dict[str, Any]] = {}
    for source in index_files:
        rows = read_spreadsheet(source, _HEADINGS, list(_HEADINGS)).rows
        date_order = infer_date_order(
            row[key] for row in rows.values() for key in ("date", "birth_date")
        )
        for row_number, row in rows.items():
            # pandas writes 12 as 12.0 in a column that has a blank.
            row |= {key: row[key].removesuffix(".0") for key in ("visit", "speaker")}
            try:
                visit = visits.setdefault(row["visit"], _parse_visit(row, date_order))
            except ValueError as error:
                raise AvddError(f"{source}, row {row_number}: {error}.") from None
            # A visit with several pathologies is listed in the archive of each.
            names = f"{visit['diagnosis']},{row['diagnosis']}".split(",")
            visit["diagnosis"] = "; ".join(
                sorted({part.strip() for name in names for part in name.split(";")} - {""})
            )
    return visits


def _parse_visit(row: dict[str, str], date_order: str | None) -> dict[str, Any]:
    if not row["speaker"]:
        raise ValueError("SprecherID is empty")
    recording_date = parse_date(row["date"], date_order)
    birth_date = parse_date(row["birth_date"], date_order, latest_date=recording_date)
    visit: dict[str, Any] = {
        "visit": row["visit"],
        "speaker": row["speaker"],
        "label": parse_label(row["label"], {}),
        "gender": parse_gender(row["gender"], {}),
        "date": recording_date,
        "diagnosis": "",
    }
    if recording_date and birth_date:
        visit["age"] = (
            date.fromisoformat(recording_date) - date.fromisoformat(birth_date)
        ).days / 365.25
    return visit


def get_known_defect(visit: int, task: str) -> str:
    """Return the documented defect of `task` in `visit`, or an empty string."""
    if visit in (139, 141, 1697) or (visit == 980 and task not in ("a_n", "i_n", "u_n", "i_h")):
        return "voice and laryngograph are swapped"
    if visit == 713 and task in ("i_n", "iau"):
        return "the file is corrupt"
    if visit == 1573 and task not in ("phrase", "iau"):
        return "the vowel is segmented incorrectly"
    return ""
