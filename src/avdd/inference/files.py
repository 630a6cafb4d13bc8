"""The audio files that a command is given, and running a function on each of them."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from avdd.audio.base import FULL_RANGE, DeclineReason, TimeRange, UnusableAudioError
from avdd.audio.recording import Recording, load_recording
from avdd.core.concurrency import get_core_count, map_in_threads
from avdd.core.constants import TABLE_SUFFIXES
from avdd.core.errors import raise_if_any
from avdd.core.io import PathLike
from avdd.core.sources import find_recordings


def list_paths(paths: PathLike | Iterable[PathLike]) -> list[str]:
    """Return one path or several as a list."""
    return [str(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


def expand_directories(paths: PathLike | Iterable[PathLike]) -> Iterator[tuple[str, str]]:
    """Yield each file of `paths` with the directory argument that it came from, or ""."""
    for path in list_paths(paths):
        if Path(path).is_dir():
            yield from ((file, path) for file in find_recordings(Path(path)) or [path])
        else:
            yield path, ""


class VisitFile(NamedTuple):
    """One recording to score. A combined model joins those of equal `visit`."""

    path: str
    visit: str
    time_range: TimeRange = FULL_RANGE
    # Empty unless a table states it.
    audio_type: str = ""


def is_table(path: str) -> bool:
    """Return whether a command reads the argument `path` as a recordings table."""
    return Path(path).suffix.lower() in TABLE_SUFFIXES and not Path(path).is_dir()


def find_visit_files(recordings: PathLike | Iterable[PathLike]) -> list[VisitFile]:
    """Return the rows of one recordings table, or else the files of `expand_directories`.

    Raises:
        AvddError: If the table is invalid.
    """
    paths = list_paths(recordings)
    if len(paths) != 1 or not is_table(paths[0]):
        return [VisitFile(path, directory) for path, directory in expand_directories(paths)]
    from avdd.tables.recordings import TableSchema, read_recordings_table

    fields = ("audio_type", "date", "visit", "start", "end")
    table = read_recordings_table(paths[0], TableSchema(fields, required=()))
    raise_if_any(table.problems)
    has_types = "audio_type" in table.fields
    return [
        VisitFile(row.path, row.visit, TimeRange(row.start, row.end), row.audio_type * has_types)
        for row in table.rows
    ]


def load_file(path: str, channel: int | None, time_range: TimeRange = FULL_RANGE) -> Recording:
    """Decode an entry of `expand_directories`, or raise UnusableAudioError."""
    if Path(path).is_dir():
        raise UnusableAudioError(DeclineReason.EMPTY, "the directory holds no recordings")
    return load_recording(path, channel, time_range)


def map_recordings[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], label: str = "Scoring"
) -> list[Result | UnusableAudioError]:
    """Return `function(item)`, or the UnusableAudioError that it raised, for each of `items`."""

    def call_function(item: Item) -> Result | UnusableAudioError:
        try:
            return function(item)
        except UnusableAudioError as error:
            # Their frames would keep the audio of every declined file in memory.
            error.__context__ = None
            return error.with_traceback(None)

    # Each core takes one recording, so BLAS's own threads would only compete.
    with threadpool_limits(1):
        return list(map_in_threads(call_function, items, get_core_count(), label))
