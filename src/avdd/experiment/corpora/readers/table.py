"""A user's corpus, listed in a CSV file or a workbook."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from pathlib import Path

from avdd.core.errors import AvddError
from avdd.core.sources import AUDIO_SUFFIXES, FileSource
from avdd.experiment.corpora.manifest import Corpus, Manifest
from avdd.experiment.corpora.rows import parse_rows
from avdd.experiment.corpora.targets import get_target_columns
from avdd.tables.spreadsheet import MissingHeaderError, read_spreadsheet

HEADINGS = {
    "path": ["path", "file", "filename", "file name", "file path"],
    "speaker": ["speaker", "speaker id", "patient id", "participant id", "subject id"],
    "label": ["label"],
    "gender": ["gender", "sex"],
    "age": ["age", "age (years)", "age (y)"],
    "audio_type": ["audio_type", "audiotype"],
    "diagnosis": ["diagnosis"],
    "date": ["date"],
    "visit": ["visit"],
    "site": ["site"],
    "device": ["device"],
    "start": ["start", "start (s)", "start time"],
    "end": ["end", "end (s)", "end time"],
}


def read_table(corpus: Corpus) -> Manifest:
    """Return the manifest of the table at `corpus.path`, with each invalid row as a problem."""
    if corpus.path.is_dir():
        raise AvddError(
            f"corpus {corpus.name}: {corpus.path} is a directory, not a CSV or XLSX file."
        )
    mapped_headings: dict[str, list[str]] = {
        name: [heading] for name, heading in corpus.settings.columns.items()
    }
    label_field = [] if corpus.targets else ["label"]
    required = list(dict.fromkeys(["path", "speaker", *label_field, *mapped_headings]))
    headings = HEADINGS | {name: [name] for name in get_target_columns(corpus.targets)}
    source = FileSource(str(corpus.path))
    try:
        rows, unused_headings, unused_sheets = read_spreadsheet(
            source, headings | mapped_headings, required, corpus.settings.sheet
        )
    except MissingHeaderError as error:
        raise AvddError(
            f"{error} Name your headings in corpora.{corpus.name}.columns, "
            "such as {speaker: Patient}."
        ) from None
    if not rows:
        raise AvddError(f"corpus {corpus.name}: {corpus.path} has no rows under its header.")
    table_directory = corpus.path.parent
    resolve_path = create_path_resolver(table_directory)
    for row in rows.values():
        if row["path"]:
            row["path"] = resolve_path(row["path"].replace("\\", "/"))
            row["recording"] = unicodedata.normalize(
                "NFC", os.path.relpath(row["path"], table_directory)
            )
    manifest = parse_rows(corpus, {f"{corpus.path}, row {n}": row for n, row in rows.items()})
    if unused_headings:
        manifest.hints.append(
            f"columns not used (`columns` can map them): {', '.join(unused_headings)}"
        )
    if unused_sheets:
        manifest.hints.append(f"sheets not read: {', '.join(unused_sheets)}")
    return manifest


def create_path_resolver(table_directory: Path) -> Callable[[str], str]:
    """Return a function from a table's path, with forward slashes, to the file that it names.

    It ignores letter case, Unicode normalization and enclosing quotes, and adds an audio suffix
    that a file manager hides, if exactly one file matches.
    """

    def normalize_name(name: str) -> str:
        return unicodedata.normalize("NFC", name).casefold()

    @cache
    def list_entries(parent: Path) -> dict[str, list[Path]]:
        entries: dict[str, list[Path]] = defaultdict(list)
        entries_by_stem: dict[str, list[Path]] = defaultdict(list)
        for entry in parent.iterdir() if os.path.isdir(parent) else []:  # noqa: PTH112
            entries[normalize_name(entry.name)].append(entry)
            if entry.suffix.lower() in AUDIO_SUFFIXES:
                entries_by_stem[normalize_name(entry.stem)].append(entry)
        return entries_by_stem | entries

    def find_path(path: Path) -> Path:
        if _exists(path) or path.parent == path:
            return path
        matches = list_entries(find_path(path.parent)).get(normalize_name(path.name), [])
        return matches[0] if len(matches) == 1 else path

    def resolve_path(text: str) -> str:
        text = text.strip('"')
        if re.match("[A-Za-z]:/|//", text) and not _exists(Path(text)):
            # A Windows path into a copied directory. A file name alone could be another patient's.
            parts = text.split("/")[1:]
            for index in range(len(parts) - 1):
                is_table_directory = parts[index] == table_directory.absolute().name
                path = find_path(table_directory.joinpath(*parts[index + is_table_directory :]))
                if _exists(path):
                    return str(path)
        return str(find_path(table_directory / text))

    return resolve_path


def _exists(path: Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110 (does not raise on an invalid name)
