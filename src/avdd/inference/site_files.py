"""The labeled recordings that `calibrate` is given: a table, or files and directories."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from avdd.audio.base import FULL_RANGE, TimeRange
from avdd.core.constants import PATHOLOGICAL, SESSION, SESSION_TASKS
from avdd.core.errors import AvddError, raise_if_any
from avdd.core.io import PathLike
from avdd.core.sources import walk_files
from avdd.inference.files import expand_directories, is_table, list_paths
from avdd.tables.fields import parse_label
from avdd.tables.recordings import read_recordings_table

# In a longer directory name, a shorter word such as `p` or `path` is not read as a label.
_MIN_LABEL_WORD_LENGTH = 5


class SiteFile(NamedTuple):
    """One recording of a site's speaker."""

    path: str
    # A combined model joins the files of one visit.
    visit: str
    speaker: str
    is_pathological: bool
    time_range: TimeRange = FULL_RANGE
    # The task to cut from a session, or "" for the whole recording.
    session_task: str = ""


def find_site_files(
    recordings: PathLike | Iterable[PathLike], audio_types: Sequence[str]
) -> list[SiteFile]:
    """Return the files of `recordings`; of a table, those of `audio_types` if it has any.

    Raises:
        AvddError: If the label of a file is ambiguous.
    """
    arguments = list_paths(recordings)
    tables = [path for path in arguments if is_table(path)]
    if not tables:
        return _label_files(arguments)
    if len(arguments) > 1:
        raise AvddError(
            f"{tables[0]} is a table, so it must be the only recordings argument. "
            "List every recording in it."
        )
    return _read_table(tables[0], audio_types)


def _read_table(path: str, audio_types: Sequence[str]) -> list[SiteFile]:
    if not Path(path).is_file():
        raise AvddError(f"There is no table at {path}.")
    table = read_recordings_table(path)
    raise_if_any(table.problems)
    tasks = [
        (row, audio_type)
        for row in table.rows
        for audio_type in (SESSION_TASKS if row.audio_type == SESSION else [row.audio_type])
    ]
    return [
        SiteFile(
            row.path,
            row.visit,
            row.speaker,
            row.label == PATHOLOGICAL,
            TimeRange(row.start, row.end),
            audio_type if row.audio_type == SESSION else "",
        )
        for row, audio_type in [task for task in tasks if task[1] in audio_types] or tasks
    ]


def _label_files(arguments: Sequence[str]) -> list[SiteFile]:
    """A file is healthy unless a directory, from the arguments' common one down, has a label."""
    directories = [_get_parts(path)[: None if Path(path).is_dir() else -1] for path in arguments]
    levels = zip(*directories, strict=False)
    common_depth = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    files = [
        (path, directory, _find_label(path, _get_parts(path)[max(common_depth - 1, 0) : -1]))
        for path, directory in expand_directories(arguments)
    ]
    has_patients = any(label == PATHOLOGICAL for _, _, label in files)
    labeled_directories = {directory for _, directory, label in files if label and directory}
    for path, directory, label in files:
        if not label and (has_patients or directory in labeled_directories):
            raise AvddError(
                f"{path} is in neither healthy/ nor pathological/, but other recordings are, so "
                "its label is unknown. Move it, or give a table with path, speaker and label."
            )
    _check_unused_tables(arguments, {path for path, _, label in files if label != PATHOLOGICAL})
    return [
        SiteFile(path, f"{directory}:{label}", path, label == PATHOLOGICAL)
        for path, directory, label in files
    ]


def _get_parts(path: str) -> tuple[str, ...]:
    # Unlike `resolve`, this keeps the names of symbolic links.
    return Path(os.path.abspath(path)).parts  # noqa: PTH100


def _find_label(path: str, directory_names: Sequence[str]) -> str:
    """Return the innermost of `directory_names` that is a label, or else a label within one."""
    if labels := _parse_labels(directory_names):
        return labels[-1]
    words = re.findall(rf"[^\W\d_]{{{_MIN_LABEL_WORD_LENGTH},}}", " ".join(directory_names))
    if len(word_labels := set(_parse_labels(words))) > 1:
        raise AvddError(
            f"the directories of {path} name both labels. Rename them healthy/ and pathological/, "
            "or give a table with path, speaker and label."
        )
    return next(iter(word_labels), "")


def _parse_labels(texts: Iterable[str]) -> list[str]:
    labels = []
    for text in texts:
        with suppress(ValueError):
            labels.append(parse_label(text, {}))
    return labels


def _check_unused_tables(arguments: Sequence[str], healthy_paths: set[str]) -> None:
    """Raise AvddError if a table in a directory of `arguments` lists a path as a patient's."""
    healthy = set(map(_get_parts, healthy_paths))
    sources = (file for path in arguments if Path(path).is_dir() for file in walk_files(Path(path)))
    for table_path in (source.path for source in sources if is_table(source.path)):
        try:
            rows = read_recordings_table(table_path).rows
        except AvddError:
            continue
        if any(row.label == PATHOLOGICAL and _get_parts(row.path) in healthy for row in rows):
            raise AvddError(
                f"{table_path} lists patients among these recordings. Give that table alone."
            )
