"""The visits that an output directory has stored, from which its tables and pages are drawn."""

import hashlib
import ntpath
import os
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path

from avdd.clinic.assessment.ordering import sort_visits
from avdd.clinic.assessment.results import (
    MEDIA_FIELDS,
    FileResult,
    RecordingRequest,
    TaskResult,
    Visit,
    dump_json,
    load_json,
)
from avdd.core.errors import AvddError
from avdd.core.io import atomic_write
from avdd.tables.speakers import normalize_speaker_id

HISTORY_DIRECTORY_NAME = "avdd-history"
# The digest of audio that was measured before digests were stored.
UNKNOWN_DIGEST = "unknown"
_RECORD_MEMBER = "visit.json"
_MAX_STEM_LENGTH = 50
_MAX_STEM_BYTES = 150


@dataclass
class VisitRecord:
    """A speaker's visit, and the audio from which it is measured.

    Attributes:
        requests: Each has an absolute path as its source.
        time: The time of day as HH:MM, or empty.
        earlier_names: See OrderedVisit.
        digests: The SHA-256 of each source that exists.
        stored_date: The day on which it was first stored; the recording is no later.
    """

    speaker: str
    visit: Visit
    requests: tuple[RecordingRequest, ...]
    time: str = ""
    earlier_names: tuple[str, ...] = ()
    digests: dict[str, str] = field(default_factory=dict)
    stored_date: str = field(default_factory=lambda: date.today().isoformat())

    @property
    def date(self) -> str:
        """The date of the visit."""
        return self.visit.date

    @property
    def name(self) -> str:
        """The name of the visit."""
        return self.visit.name

    @property
    def key(self) -> tuple[str, str, str]:
        """What identifies it in a history."""
        return normalize_speaker_id(self.speaker), self.date, self.name.casefold()

    @property
    def paths(self) -> list[str]:
        """The distinct sources of its requests."""
        return list(dict.fromkeys(os.fsdecode(request.source) for request in self.requests))


class History:
    """One zip archive per visit, in `output_directory`: its record as JSON, and its media."""

    def __init__(self, output_directory: Path) -> None:
        self.directory = output_directory / HISTORY_DIRECTORY_NAME

    def read_records(self) -> list[VisitRecord]:
        """Return every stored visit, without its media."""
        records = []
        for path in sorted(self.directory.glob("[!.]*/[!.]*.visit")):
            try:
                with zipfile.ZipFile(path) as archive:
                    records.append(load_json(VisitRecord, archive.read(_RECORD_MEMBER)))
            except AvddError as error:
                raise AvddError(f"{path}: {error}") from None
            except zipfile.BadZipFile, KeyError, ValueError:
                raise AvddError(f"{path} is corrupt. Restore it, or move it away.") from None
            if path.name != (expected_path := self.get_path(records[-1])).name:
                raise AvddError(f"{path} is a copy of {expected_path.name}. Keep one, so named.")
        return records

    def read_with_media(self, record: VisitRecord) -> VisitRecord:
        """Return the stored copy of `record`, with its spectrograms and playback."""
        with zipfile.ZipFile(self.get_path(record)) as archive:
            stored = load_json(VisitRecord, archive.read(_RECORD_MEMBER))
            for member, owner, attribute in _list_media(stored):
                if member in archive.namelist():
                    setattr(owner, attribute, archive.read(member))
        return stored

    def write(self, record: VisitRecord) -> None:
        """Store `record` atomically, in place of any with the same key."""
        with atomic_write(self.get_path(record)) as path, zipfile.ZipFile(path, "w") as archive:
            archive.writestr(_RECORD_MEMBER, dump_json(record, {"visit": {"result": MEDIA_FIELDS}}))
            for member, owner, attribute in _list_media(record):
                if content := getattr(owner, attribute):
                    archive.writestr(member, content)

    def delete(self, record: VisitRecord) -> None:
        """Remove `record`."""
        self.get_path(record).unlink()

    def get_path(self, record: VisitRecord) -> Path:
        """Return the path of the archive of `record`."""
        stem = get_file_stem("_".join(record.key[1:]).removesuffix("_") or "_")
        return self.get_speaker_directory(record.speaker) / f"{stem}.visit"

    def get_speaker_directory(self, speaker: str) -> Path:
        """Return the directory of the archives of `speaker`."""
        return self.directory / get_file_stem(normalize_speaker_id(speaker), is_directory=True)


def get_file_stem(text: str, is_directory: bool = False) -> str:
    """Return `text` as a file name that every system accepts, with a hash if it was altered."""
    stem = re.sub(r"[^\w .,()+-]|^[ .]", "_", text)[:_MAX_STEM_LENGTH]
    stem = stem.encode()[:_MAX_STEM_BYTES].decode(errors="ignore")
    if ntpath.isreserved(stem if is_directory else f"{stem}.html"):
        stem = f"_{stem}"
    if stem != text:
        stem += "-" + hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]
    return stem


def compute_digests(paths: Iterable[str]) -> dict[str, str]:
    """Return the SHA-256 of each of `paths` that is a readable file."""
    digests = {}
    for path in paths:
        if os.path.isfile(path) and os.access(path, os.R_OK):  # noqa: PTH113 (never raises)
            with Path(path).open("rb") as file:
                digests[path] = hashlib.file_digest(file, "sha256").hexdigest()
    return digests


def group_by_speaker(records: Iterable[VisitRecord]) -> dict[str, list[VisitRecord]]:
    """Return each speaker's records oldest first, by normalized ID in order of appearance."""
    groups = defaultdict(list)
    for record in records:
        groups[record.key[0]].append(record)
    return {
        speaker: [record for record in group if not record.visit.label]
        + sort_visits([record for record in group if record.visit.label])
        for speaker, group in groups.items()
    }


def list_visits(records: Sequence[VisitRecord]) -> list[Visit]:
    """Return the visits of one speaker's sorted `records`, each completed from the others."""
    visits = []
    for index, record in enumerate(records):
        visit = replace(record.visit)
        # The nearest earlier visit takes precedence over the later ones.
        for other in (*reversed(records[:index]), *records[index + 1 :]):
            visit.sex = visit.sex or other.visit.sex
            if visit.age is None and other.visit.age is not None:
                visit.age = max(other.visit.age + _count_years(other.date, visit.date), 0)
            if not visit.label and other.date < record.stored_date:
                visit.has_known_order = False
        visits.append(visit)
    return visits


def _count_years(first_date: str, second_date: str) -> int:
    if not (first_date and second_date):
        return 0
    return int((date.fromisoformat(second_date) - date.fromisoformat(first_date)).days / 365.25)


def _list_media(record: VisitRecord) -> Iterator[tuple[str, FileResult | TaskResult, str]]:
    """Yield each archive member's name, and the object and the attribute that hold its content."""
    for file_index, file in enumerate(record.visit.result.files):
        yield f"{file_index}.jpg", file, "spectrogram"
        for task_index, task in enumerate(file.tasks):
            yield f"{file_index}-{task_index}.mp3", task, "playback"
