"""The assignment of speakers to test folds. A stored assignment never changes."""

import hashlib
import math
import shutil
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from avdd.core.errors import AvddError, raise_if_any
from avdd.core.io import PathLike, format_csv, unescape_formula, write_csv
from avdd.core.sources import FileSource
from avdd.tables.speakers import (
    get_similarity_key,
    normalize_speaker_id,
)
from avdd.tables.spreadsheet import read_spreadsheet

Partition = dict[str, int]

# Format 1 is these two columns; a later format will have a different header.
_HEADINGS = {"speaker": ["speaker"], "fold": ["fold"]}


@dataclass(frozen=True)
class DatasetPartition:
    """Each speaker's fold, and the content of each file in partitions/ that it comes from."""

    folds: Partition
    files: dict[Path, Partition]
    # The folds of repeats 2, 3, ...
    later_repeats: list[Partition] = field(default_factory=list)

    @property
    def folds_by_repeat(self) -> dict[int, Partition]:
        """`folds` and `later_repeats`, counted from 1."""
        return dict(enumerate([self.folds, *self.later_repeats], start=1))


def get_partition_file_name(dataset: str, fold_count: int, seed: int) -> str:
    """Return the file name of the partition of `dataset` with `fold_count` folds and `seed`."""
    return f"{dataset}_{fold_count}folds_seed{seed}.csv"


def read_partition(path: Path, fold_count: int) -> Partition:
    """Return each speaker's fold in the table at `path`, from 1 to `fold_count`.

    Raises:
        AvddError: If a row is invalid, or a speaker is in two folds.
    """
    partition: Partition = {}
    folds_by_id: Partition = {}
    problems = []
    # A stored partition may list #REF! as a speaker.
    source = FileSource(str(path))
    sheet = read_spreadsheet(source, _HEADINGS, list(_HEADINGS), allow_error_values=True)
    for row_number, row in sheet.rows.items():
        speaker, fold = unescape_formula(row["speaker"]), _parse_number(row["fold"])
        if not speaker or fold not in range(1, fold_count + 1):
            problems.append(
                f"{path}, row {row_number}: give a speaker and a fold from 1 to {fold_count}."
            )
        elif folds_by_id.setdefault(normalize_speaker_id(speaker), int(fold)) != int(fold):
            problems.append(f"{path}, row {row_number}: speaker {speaker} is in two folds.")
        else:
            partition[speaker] = int(fold)
    raise_if_any(problems)
    return partition


def _parse_number(text: str) -> float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return math.nan


def match_similar_ids(
    stored: Partition, speakers: pd.Series, path: Path, corpus_name: str, similar_ids: str | None
) -> Partition:
    """Return `stored`, with the folds of those `speakers` that it has under a similar ID.

    Args:
        stored: The partition in the file `path`, where a spreadsheet may have turned 007 into 7.
        speakers: The speaker IDs of the corpus `corpus_name`.
        similar_ids: That corpus's setting of this name.

    Raises:
        AvddError: If there is such a speaker, and `similar_ids` is not set.
    """
    stored_ids = {normalize_speaker_id(speaker) for speaker in stored}
    new_speakers = [
        name for name in speakers.unique() if normalize_speaker_id(name) not in stored_ids
    ]
    if not new_speakers or similar_ids == "different_speakers":
        return stored
    stored_by_key = {get_similarity_key(speaker): speaker for speaker in reversed(stored)}
    matches = {
        speaker: stored_by_key[key]
        for speaker in sorted(new_speakers)
        if (key := get_similarity_key(speaker)) in stored_by_key
    }
    if matches and similar_ids is None:
        speaker, stored_speaker = next(iter(matches.items()))
        raise AvddError(
            f"{path} lists speaker '{stored_speaker}' but not '{speaker}', who may be the same "
            f"person ({len(matches):,} such IDs). Write each ID in one way, or set "
            f"corpora.{corpus_name}.similar_ids to same_speaker or different_speakers."
        )
    return stored | {speaker: stored[match] for speaker, match in matches.items()}


def write_partition(partition: Mapping[str, int], path: PathLike) -> None:
    """Write `partition` to `path` as CSV."""
    write_csv(_build_table(partition), path)


def _build_table(partition: Mapping[str, int]) -> pd.DataFrame:
    return pd.DataFrame(list(partition.items()), columns=list(_HEADINGS))


def save_partitions(partition: DatasetPartition, copy_path: PathLike) -> None:
    """Write the folds of `partition` to `copy_path`, and each of its files that lacks a speaker."""
    for stored_path, folds in partition.files.items():
        _update_partition_file(folds, stored_path)
    write_partition(partition.folds, copy_path)


def _update_partition_file(partition: Mapping[str, int], stored_path: Path) -> None:
    stored = read_partition(stored_path, max(partition.values())) if stored_path.exists() else {}
    if len(stored) < len(partition):
        if stored and stored_path.read_bytes() != format_csv(_build_table(stored)).encode():
            # The user's own columns and notes are not rewritten, so their file is backed up.
            shutil.copy2(stored_path, stored_path.with_suffix(f".{len(stored)}speakers.bak"))
        write_partition(partition, stored_path)


def extend_partition(
    stored: Mapping[str, int], recordings: pd.DataFrame, fold_count: int, seed: int
) -> Partition:
    """Assign each new speaker to the fold with the fewest speakers of the same stratum.

    Args:
        stored: The existing assignment, which is kept.
        recordings: One row per recording, with `speaker`, `label` and `gender`.
        fold_count: The number of folds.
        seed: Determines the order in which new speakers are assigned.

    Returns:
        Each speaker's fold, from 1 to `fold_count`.
    """
    labels, genders = defaultdict(set), defaultdict(set)
    columns = recordings[["speaker", "label", "gender"]].to_numpy()
    for speaker, label, gender in columns:
        labels[speaker].add(label)
        genders[speaker].add(gender)

    def get_strata(speaker: str) -> list[tuple[object, ...]]:
        label = tuple(sorted(labels[speaker]))
        return [(label, max(genders[speaker])), (label,), ()]

    folds_by_id = {normalize_speaker_id(speaker): fold for speaker, fold in stored.items()}
    stratum_sizes: Counter[tuple[object, int]] = Counter()
    new_speakers = []
    for speaker in labels:
        if normalize_speaker_id(speaker) in folds_by_id:
            stratum_sizes.update(
                (stratum, folds_by_id[normalize_speaker_id(speaker)])
                for stratum in get_strata(speaker)
            )
        else:
            new_speakers.append(speaker)
    new_folds = {}
    new_speakers.sort(
        key=lambda name: (get_strata(name), hashlib.sha256(f"{seed}:{name}".encode()).digest())
    )
    for speaker in new_speakers:
        strata = get_strata(speaker)
        fold = min(
            range(1, fold_count + 1),
            key=lambda k: [stratum_sizes[stratum, k] for stratum in strata],
        )
        stratum_sizes.update((stratum, fold) for stratum in strata)
        new_folds[speaker] = fold
    return {**stored, **dict(sorted(new_folds.items(), key=lambda pair: (len(pair[0]), pair[0])))}


def get_speaker_folds(speakers: pd.Series, partition: Mapping[str, int]) -> pd.Series:
    """Return the fold in `partition` of each of `speakers`, with the same index."""
    folds_by_id = {normalize_speaker_id(speaker): fold for speaker, fold in partition.items()}
    return pd.Series(
        [folds_by_id[normalize_speaker_id(s)] for s in speakers.tolist()], speakers.index, int
    )
