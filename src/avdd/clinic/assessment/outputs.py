"""An assessment's output directory: its history, tables and pages, all of which name patients."""

import shutil
import tempfile
from collections.abc import Generator, Iterable, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from avdd.clinic.assessment.history import (
    HISTORY_DIRECTORY_NAME,
    History,
    VisitRecord,
    get_file_stem,
    group_by_speaker,
    list_visits,
)
from avdd.clinic.assessment.page import render_page
from avdd.clinic.assessment.tables import (
    CHANGE_HEADERS,
    MEASURE_HEADERS,
    build_changes_table,
    build_measures_table,
    import_measures_table,
)
from avdd.clinic.assessment.updates import Update
from avdd.core.errors import AvddError
from avdd.core.gitignore import extend_gitignore
from avdd.core.io import format_csv, write_text
from avdd.core.locking import hold_lock
from avdd.core.outputs import check_csv_output

MEASURES_FILE_NAME = "measures.csv"
CHANGES_FILE_NAME = "changes.csv"
_LOCK_FILE_NAME = ".avdd-assess.lock"
# In the head of page.html.
_PAGE_MARKER = b'<meta name="generator" content="avdd assess">'
# Such a page may be the only record of visits that a later run had dropped from measures.csv.
_EARLIER_PAGE_NAME = "earlier page.html"
_IGNORE_PATTERNS = (
    *("/*.html", f"/{MEASURES_FILE_NAME}", f"/{CHANGES_FILE_NAME}"),
    *(f"/{HISTORY_DIRECTORY_NAME}/", "/.avdd-*"),
)


def get_page_name(speaker: str) -> str:
    """Return the file name of the page of `speaker`."""
    return f"{get_file_stem(speaker)}.html"


class OutputDirectory:
    """The locked directory at `path`; `open_output_directory` creates it.

    Attributes:
        records: The stored visits by key, without their media.
    """

    def __init__(self, path: Path) -> None:
        self.path, self._history = path, History(path)
        if not self._history.directory.exists():
            self._create_history()
        self.records = {record.key: record for record in self._history.read_records()}

    def check_pages(self, speakers: Iterable[str]) -> None:
        """Raise AvddError if the page of one of `speakers` would replace a user's file."""
        for path in (self.path / get_page_name(speaker) for speaker in speakers):
            if path.exists() and not _is_page(path):
                raise AvddError(
                    f"{path} exists and is not an earlier output of this command, so it is left "
                    "unchanged. Name another output directory."
                )

    def store(self, update: Update) -> None:
        """Write the record of `update`, and release its media from memory."""
        record, replaced = update.record, update.replaced
        if replaced and update.keeps_result:
            record.visit.result = self._history.read_with_media(replaced).visit.result
        self._history.write(record)
        if replaced and replaced.key != record.key:
            self._history.delete(self.records.pop(replaced.key))
        for file in record.visit.result.files:
            file.spectrogram = b""
            for task in file.tasks:
                task.playback = b""
        self.records[record.key] = record

    def remove(self, records: Sequence[VisitRecord]) -> None:
        """Delete one speaker's `records`, and with the last of them every file of the speaker."""
        speaker_directory = self._history.get_speaker_directory(records[0].speaker)
        for record in records:
            self._history.delete(self.records.pop(record.key))
        if not any(speaker_directory.glob("*.visit")):
            shutil.rmtree(speaker_directory)
            if _is_page(page_path := self.path / get_page_name(records[0].speaker)):
                page_path.unlink()

    def write_reports(self, changed_speakers: Iterable[str]) -> None:
        """Write both tables, the pages of `changed_speakers`, and any page that is missing."""
        groups = sorted(group_by_speaker(self.records.values()).items())
        changed_speakers = set(changed_speakers)
        for _, records in groups:
            speaker = records[0].speaker
            page_path = self.path / get_page_name(speaker)
            if speaker in changed_speakers or not page_path.exists():
                visits = list_visits([self._history.read_with_media(r) for r in records])
                _write_report(render_page(speaker, visits), page_path)
        histories = [(records[0].speaker, list_visits(records)) for _, records in groups]
        measures = build_measures_table((name, v) for name, visits in histories for v in visits)
        _write_report(format_csv(measures), self.path / MEASURES_FILE_NAME)
        _write_report(format_csv(build_changes_table(histories)), self.path / CHANGES_FILE_NAME)

    def _create_history(self) -> None:
        """Create the history atomically, with the rows of any earlier measures.csv."""
        table_path = self.path / MEASURES_FILE_NAME
        has_rows = table_path.exists() and table_path.stat().st_size
        with tempfile.TemporaryDirectory(prefix=".avdd-", dir=self.path) as temporary_directory:
            history = History(Path(temporary_directory))
            history.directory.mkdir()
            for record in import_measures_table(table_path) if has_rows else []:
                history.write(record)
                if _is_page(page_path := self.path / get_page_name(record.speaker)):
                    shutil.copy(page_path, history.get_path(record).with_name(_EARLIER_PAGE_NAME))
            history.directory.rename(self._history.directory)


@contextmanager
def open_output_directory(path: Path) -> Generator[OutputDirectory]:
    """Create the directory `path`, make git ignore the outputs in it, and lock it.

    Raises:
        AvddError: If it cannot be created, if another run is using it, or if a table would
            replace a file that avdd did not write.
    """
    lock = ExitStack()
    try:
        check_csv_output(path / MEASURES_FILE_NAME, MEASURE_HEADERS)
        check_csv_output(path / CHANGES_FILE_NAME, CHANGE_HEADERS)
        path.mkdir(parents=True, exist_ok=True)
        extend_gitignore(path, _IGNORE_PATTERNS)
        lock.enter_context(hold_lock(path / _LOCK_FILE_NAME, is_blocking=False))
    except TimeoutError:
        raise AvddError(f"another assessment is writing to {path}. Run again after it.") from None
    except OSError as error:
        raise AvddError(f"{path} cannot be the output directory: {error.strerror}.") from None
    with lock:
        yield OutputDirectory(path)


def _is_page(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return _PAGE_MARKER in file.read(1000)


def _write_report(text: str, path: Path) -> None:
    try:
        write_text(text, path)
    except PermissionError:
        # Windows cannot replace a file that Excel has open.
        raise AvddError(
            f"{path} cannot be replaced. If it is open in another program, close it and run "
            "again: the results are stored, and are not measured twice."
        ) from None
