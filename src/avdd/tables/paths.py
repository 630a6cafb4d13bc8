"""Finding the audio file that a table's cell names, as people copy or type paths."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from avdd.core.sources import AUDIO_SUFFIXES


def create_path_resolver(table_directory: Path) -> Callable[[str], str]:
    """Return a function from a path in a table, with either slash, to the file that it names.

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
        text = text.replace("\\", "/").strip('"')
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


def get_recording_id(path: str, table_directory: Path) -> str:
    """Return `path` relative to `table_directory`, with forward slashes on every platform."""
    # Windows has no relative path to another drive.
    with suppress(ValueError):
        path = os.path.relpath(path, table_directory)
    return unicodedata.normalize("NFC", path.replace(os.sep, "/"))


def _exists(path: Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110 (does not raise on an invalid name)
