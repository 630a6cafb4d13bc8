"""Telling avdd's outputs from a user's files and edits in results/, so that no run loses those."""

import itertools
import re
from collections.abc import Iterable
from pathlib import Path

from avdd.core.errors import raise_if_any
from avdd.experiment.provenance.records import (
    FileVersion,
    RecordStore,
    get_signature,
    hash_content,
    list_files,
)

STALE_DIRECTORY = "stale"


def get_output_globs(results_directory: Path, patterns: Iterable[str]) -> list[str]:
    """Return those wildcard `patterns` that are below `results_directory`, as relative globs."""
    globs = (re.sub(r"\{(?:[^{}]|\{[^{}]*\})*\}", "*", pattern) for pattern in patterns)
    prefix = f"{results_directory}/"
    return sorted({glob.removeprefix(prefix) for glob in globs if glob.startswith(prefix)})


def check_ownership(store: RecordStore, outputs: Iterable[str]) -> None:
    """Raise AvddError if one of `outputs` is a file that avdd did not write."""
    raise_if_any(
        [
            f"{output} was not written by avdd, and this run would replace it. Move it, or run "
            "in another directory."
            for output in sorted(outputs)
            if Path(output).is_file() and store.read(output) is None
        ]
    )


def is_edited(store: RecordStore, output: str) -> bool:
    """Return whether the content of a file that avdd wrote for `output` has changed since."""
    files = record.files or {} if (record := store.read(output)) else {}
    return any(Path(path).is_file() and _differs(path, version) for path, version in files.items())


def find_user_files(store: RecordStore, output: str) -> tuple[list[str], list[str]]:
    """Return the files at or below `output` that a user edited, and those that a user added."""
    record = store.read(output)
    if record and not record.files and Path(output).is_file():
        # Its job was interrupted, or the record has no checksum.
        return [], []
    files = record.files or {} if record else {}
    paths = list_files(output)
    return (
        [path for path in paths if path in files and _differs(path, files[path])],
        [path for path in paths if path not in files],
    )


def _differs(path: str, version: FileVersion) -> bool:
    return get_signature(path) != version.signature and hash_content(path) != version.checksum


def move_to_stale_directory(results_directory: Path, path: str) -> Path:
    """Move `path` to the same location below results/stale/, numbered if that one is taken."""
    target = results_directory / STALE_DIRECTORY / Path(path).relative_to(results_directory)
    numbered = (target.with_stem(f"{target.stem}.{number}") for number in itertools.count(2))
    target.parent.mkdir(parents=True, exist_ok=True)
    candidates = itertools.chain([target], numbered)
    return Path(path).move(next(itertools.filterfalse(Path.exists, candidates)))
