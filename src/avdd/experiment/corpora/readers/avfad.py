"""AVFAD, from the University of Aveiro: its directories, or its five archives."""

import re
from collections import Counter
from typing import Any

from avdd.core.constants import HEALTHY, PATHOLOGICAL
from avdd.core.errors import AvddError
from avdd.core.sources import AUDIO_SUFFIXES, FileSource, find_files
from avdd.experiment.corpora.manifest import Corpus, Manifest, build_recordings_table
from avdd.tables.fields import infer_date_order, parse_age, parse_date, parse_gender
from avdd.tables.spreadsheet import read_spreadsheet

AVFAD_TASKS = {
    "001": "vowel_i",
    "002": "vowel_a",
    "003": "vowel_u",
    **{f"00{task_number}": "phrase" for task_number in range(4, 10)},
    "010": "read_text",
    "011": "free_speech",
}
_HEADINGS = {
    "speaker": ["File ID"],
    "code": ["CMVD-I Dimension 1 (numeric system)"],
    "gender": ["Sex"],
    "age": ["Age"],
    "date": ["Visit date"],
    "site": ["Visit place"],
    "diagnosis": ["CMVD-I Dimension 1 (word system)"],
}


def read_avfad(corpus: Corpus) -> Manifest:
    """Return the manifest of `corpus`, with the metadata of its workbook."""
    files = find_files(corpus.path)
    workbooks = [file for file in files if re.fullmatch(r"avfad.*\.xlsx", file.name.lower())]
    if not workbooks:
        raise corpus.create_missing_error(
            f"{corpus.path} lacks AVFAD_01_00_00.xlsx, from the README archive"
        )
    speakers = _read_speakers(workbooks[0], corpus)
    rows: dict[str, dict[str, Any]] = {}
    for source in files:
        name = source.stem.upper()
        if source.suffix in AUDIO_SUFFIXES and name[:-3] in speakers and name[-3:] in AVFAD_TASKS:
            audio = {**source._asdict(), "recording": name, "audio_type": AVFAD_TASKS[name[-3:]]}
            rows.setdefault(name, speakers[name[:-3]] | audio)
    if not rows:
        raise corpus.create_missing_error(
            f"{corpus.path} holds no recordings named like AAC002.wav"
        )
    expected = {
        task: count * len(speakers) for task, count in Counter(AVFAD_TASKS.values()).items()
    }
    return Manifest(build_recordings_table(rows.values()), expected)


def _read_speakers(workbook: FileSource, corpus: Corpus) -> dict[str, dict[str, Any]]:
    rows = read_spreadsheet(workbook, _HEADINGS, ["speaker", "code", "gender"], "AVFAD").rows
    order = corpus.settings.date_order or infer_date_order(
        row.get("date", "") for row in rows.values()
    )
    speakers = {}
    for row_number, row in rows.items():
        name = row["speaker"].upper()
        if not name:
            continue
        try:
            if not row["code"][:1].isdigit():
                raise ValueError(f"'{row['code']}' is not a CMVD-I code")
            is_healthy = not row["code"].strip("0.,")
            speakers[name] = {
                "speaker": name,
                "visit": name,
                "label": HEALTHY if is_healthy else PATHOLOGICAL,
                "diagnosis": "" if is_healthy else row.get("diagnosis", ""),
                "gender": parse_gender(row["gender"], {}),
                "age": parse_age(row.get("age", "")),
                "date": parse_date(row.get("date", ""), order),
                "site": row.get("site", ""),
            }
        except ValueError as error:
            cause = corpus.table_options.format_error(error)
            raise AvddError(f"{workbook}, row {row_number}: {cause}.") from None
    return speakers
