"""VOICED, from PhysioNet: one /a/ per speaker, in WFDB format."""

import re

from avdd.core.constants import HEALTHY, PATHOLOGICAL
from avdd.core.sources import find_files
from avdd.experiment.corpora.manifest import Corpus, Manifest, build_recordings_table
from avdd.tables.fields import parse_age, parse_gender

_RECORDING_COUNT = 208
# The headers are correct where the -info.txt files of 006 and 054 are not.
_COMMENT = re.compile(r"<age>:(.*)<sex>:(.*)<diagnoses>:([^<]*[^<\s])")


def read_voiced(corpus: Corpus) -> Manifest:
    """Return the manifest of `corpus`, with the metadata of its WFDB headers."""
    rows, problems = {}, []
    for source in find_files(corpus.path):
        name = source.stem.lower()
        if source.suffix != ".hea" or not re.fullmatch(r"voice\d+", name) or name in rows:
            continue
        try:
            metadata = _parse_header_comment(source.read().decode("latin-1"))
        except ValueError as error:
            problems.append(f"{source}: {error}.")
            continue
        identifiers = dict.fromkeys(["recording", "speaker", "visit"], name)
        rows[name] = {**source._asdict(), **identifiers, **metadata, "audio_type": "vowel_a"}
    if not rows and not problems:
        raise corpus.create_missing_error(f"{corpus.path} holds no records named like voice001.hea")
    return Manifest(build_recordings_table(rows.values()), {"vowel_a": _RECORDING_COUNT}, problems)


def _parse_header_comment(header: str) -> dict[str, object]:
    match = _COMMENT.search(header)
    if not match:
        raise ValueError("the header has no comment with <age>, <sex> and <diagnoses>")
    diagnosis = " ".join(match[3].lower().split()).replace("hyperkineti ", "hyperkinetic ")
    return {
        "age": parse_age(match[1].strip()),
        "gender": parse_gender(match[2].strip(), {}),
        "label": HEALTHY if diagnosis == HEALTHY else PATHOLOGICAL,
        "diagnosis": "" if diagnosis == HEALTHY else diagnosis,
    }
