"""Telling avdd's outputs from a user's files in results/, so that no run replaces the latter."""

import re
from collections.abc import Iterable
from pathlib import Path

from avdd.core.errors import raise_if_any
from avdd.experiment.provenance.output_records import OutputRecord, RecordStore, hash_content
from avdd.experiment.provenance.staleness import move_to_stale_directory

# Releases without output records left one of these files in results/.
_UNRECORDED_RUN_MARKERS = (".began", ".started")
_MODEL_PATTERN = "models/*/*/*/*/*/*.model"
# What users open, and so may save again with edits.
_EDITABLE_AREAS = ("tables", "figures", "report.html")


def get_output_globs(results_directory: Path, templates: Iterable[str]) -> list[str]:
    """Return the rules' output `templates` as globs relative to `results_directory`."""
    globs = (re.sub(r"\{(?:[^{}]|\{[^{}]*\})*\}", "*", template) for template in templates)
    prefix = f"{results_directory}/"
    return sorted(
        {_MODEL_PATTERN, *(g.removeprefix(prefix) for g in globs if g.startswith(prefix))}
    )


def migrate_unrecorded_outputs(store: RecordStore, globs: Iterable[str]) -> None:
    """Give a record of unknown inputs to each output of a release that kept no records."""
    markers = [store.results_directory / name for name in _UNRECORDED_RUN_MARKERS]
    if not any(map(Path.exists, markers)):
        return
    for glob in globs:
        for path in store.results_directory.glob(glob):
            _, *subdirectories = path.parent.relative_to(store.results_directory).parts or [""]
            wildcards = {"dataset": subdirectories[0]} if subdirectories else {}
            if not store.read(str(path)):
                store.write(str(path), OutputRecord("", wildcards))
    for marker in markers:
        marker.unlink(missing_ok=True)


def protect_user_files(store: RecordStore, outputs: Iterable[str]) -> list[str]:
    """Prepare for rewriting `outputs`: move those that a user edited to stale/, and list them.

    Raises:
        AvddError: If one of them exists and was not written by avdd.
    """
    records = {output: store.read(output) for output in outputs if Path(output).exists()}
    raise_if_any(
        [
            f"{output} was not written by avdd, and this run would replace it. Move it, or run "
            "in another directory."
            for output, record in sorted(records.items())
            if record is None
        ]
    )
    edited_outputs = [
        output
        for output, record in sorted(records.items())
        if record
        and record.version
        and store.get_area(output) in _EDITABLE_AREAS
        and hash_content(Path(output)) != record.version.full
    ]
    for output in edited_outputs:
        move_to_stale_directory(store.results_directory, Path(output))
    return edited_outputs
