"""A user's corpus: a recordings table, or one directory per label with IDs in the file names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from avdd.core.errors import AvddError, format_suggestion
from avdd.core.sources import is_audio_file, walk_files
from avdd.experiment.corpora.manifest import COLUMNS, Corpus, Manifest, build_recordings_table
from avdd.experiment.corpora.targets import get_target_columns
from avdd.tables.fields import parse_split
from avdd.tables.recordings import (
    HEADINGS,
    RecordingsTable,
    TableSchema,
    parse_rows,
    read_recordings_table,
)

_PATTERN_FIELDS = (
    *("speaker", "gender", "age", "audio_type", "diagnosis", "date", "visit", "site", "device"),
)


def read_table(corpus: Corpus) -> Manifest:
    """Return the manifest of the table at `corpus.path`, with each invalid row as a problem."""
    if corpus.path.is_dir():
        raise AvddError(
            f"corpus {corpus.name}: {corpus.path} is a directory, not a CSV or XLSX file."
        )
    table = read_recordings_table(corpus.path, _create_schema(corpus), corpus.table_options)
    if not table.fields:
        raise AvddError(f"corpus {corpus.name}: {corpus.path} has no rows under its header.")
    manifest = _create_manifest(table, corpus.text_columns)
    if headings := ", ".join(table.unused_headings):
        manifest.hints.append(f"columns not used (`columns` can map them): {headings}")
    if table.unused_sheets:
        manifest.hints.append(f"sheets not read: {', '.join(table.unused_sheets)}")
    return manifest


def _create_schema(corpus: Corpus) -> TableSchema:
    # A recording without a label is still of use for regression.
    required = [] if corpus.targets else ["label"]
    return TableSchema(
        required=required,
        number_columns=get_target_columns(corpus.targets),
        extra_parsers={n: parse_split if n == "split" else str for n in corpus.text_columns},
    )


def _create_manifest(table: RecordingsTable, text_columns: Sequence[str] = ()) -> Manifest:
    attributes = [name for name in COLUMNS if name in HEADINGS or name == "recording"]
    rows = (
        {name: getattr(row, name) for name in attributes} | row.extra_values for row in table.rows
    )
    texts = [name for name in table.fields if name in text_columns]
    targets = [name for name in table.fields if name not in (*HEADINGS, "split", *texts)]
    recordings = build_recordings_table(rows, targets, texts)
    return Manifest(recordings, problems=table.problems, notes=table.notes)


def read_folders(corpus: Corpus) -> Manifest:
    """Return the manifest of `corpus`, with the fields that its pattern finds in file names."""
    root, pattern = corpus.path, _compile_pattern(corpus)
    if not root.is_dir():
        raise AvddError(
            f"corpus {corpus.name}: {root} is a file; `kind: folders` needs a directory."
        )
    rows, problems = {}, []
    skipped_suffixes: Counter[str] = Counter()
    for source in walk_files(root):
        if not is_audio_file(source):
            skipped_suffixes[Path(source.path).suffix.lower()] += 1
            continue
        name = unicodedata.normalize("NFC", Path(source.path).relative_to(root).as_posix())
        label, _, relative_path = name.partition("/")
        if not relative_path:
            problems.append(f"{source} is not inside a label directory, such as healthy/.")
        elif (fields := _match_fields(pattern, relative_path)) is None:
            problems.append(f"{source} does not match the pattern {corpus.settings.pattern}")
        else:
            rows[source.path] = {"recording": name, "path": source.path, "label": label, **fields}
    if not rows and not problems:
        raise corpus.create_missing_error(f"{root} holds no audio files")
    table = parse_rows(rows, str(root), _create_schema(corpus), corpus.table_options)
    manifest = _create_manifest(table)
    manifest.problems += problems
    if counts := [
        f"{count} {suffix}"
        for suffix, count in skipped_suffixes.items()
        if suffix not in ("", ".dat")
    ]:
        manifest.hints.append(f"files of other types are not read: {', '.join(counts)}")
    return manifest


def _match_fields(pattern: re.Pattern[str], relative_path: str) -> dict[str, str] | None:
    """Return the named groups of `pattern`, which may include parent directories."""
    parts = relative_path.split("/")
    for depth in range(1, len(parts) + 1):
        name = "/".join(parts[-depth:])
        if match := pattern.search(name.rpartition(".")[0]) or pattern.search(name):
            return {field: (text or "").strip() for field, text in match.groupdict().items()}
    return None


def _compile_pattern(corpus: Corpus) -> re.Pattern[str]:
    expression, key = corpus.settings.pattern, f"corpora.{corpus.name}.pattern"
    if "(?P<" not in expression:
        expression = re.sub(r"\\\{(\w+)\\\}", r"(?P<\1>[^/]+?)", re.escape(expression))
        expression = "^" + expression.replace(r"\*", "[^/]*") + "$"
    try:
        pattern = re.compile(expression.replace("(?P<sex>", "(?P<gender>"), re.IGNORECASE)
    except re.error as error:
        raise AvddError(f"config: {key} is not a valid pattern: {error}.") from None
    if "speaker" not in pattern.groupindex:
        raise AvddError(
            f"config: {key} must locate the speaker ID in a file name, such as "
            '"{speaker}_*" for anna_2.wav, or "{speaker}" if everyone has one file. '
            "Without it, one speaker could be in both the training and the test set."
        )
    for field in pattern.groupindex.keys() - _PATTERN_FIELDS:
        raise AvddError(
            f"config: {key}: unknown field '{field}'. {format_suggestion(field, _PATTERN_FIELDS)}"
        )
    return pattern
