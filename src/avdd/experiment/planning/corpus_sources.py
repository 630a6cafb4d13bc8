"""The corpora on disk behind a dataset: one, or the members of a pool."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from avdd.core.errors import AvddError, raise_if_any
from avdd.core.formatting import format_count, format_list
from avdd.experiment.config.keys import POOL_KIND, Design
from avdd.experiment.config.loading import Config
from avdd.experiment.config.registry import USER_CORPUS_KINDS
from avdd.experiment.config.settings import CorpusSettings
from avdd.experiment.corpora.base import read_corpus
from avdd.experiment.corpora.manifest import Manifest
from avdd.experiment.corpora.selection import (
    check_disjoint_members,
    get_exclusion_mask,
    get_selection_mask,
    resolve_shared_ids,
)
from avdd.experiment.datasets.dataset import SPLIT_FOLDS
from avdd.experiment.datasets.partitions import (
    DatasetPartition,
    extend_partition,
    get_partition_file_name,
    match_similar_ids,
    read_partition,
)
from avdd.experiment.planning.layout import Layout
from avdd.experiment.planning.regression_plan import RESERVED_NAMES


@dataclass(frozen=True)
class CorpusSource:
    """One corpus as its reader gives it, before any selection.

    Attributes:
        name: Its name in `corpora`.
        lineage: `name`, then the names of the corpora that it is a part of, the whole one last.
        settings: Without `select` and `exclude`.
        manifest: Every recording, with the IDs that the corpus gives.
        pool_member: `name` inside a pool, and otherwise empty.
    """

    name: str
    lineage: tuple[str, ...]
    settings: CorpusSettings
    manifest: Manifest
    pool_member: str = ""

    @property
    def id_prefix(self) -> str:
        """What a pool puts before this corpus's speaker, visit and recording IDs."""
        return self.pool_member and f"{self.pool_member}:"


def read_sources(dataset: str, config: Config, layout: Layout) -> list[CorpusSource]:
    """Read the corpus `dataset` of `config`, or each of its members if it is a pool."""
    settings = config.corpora[dataset]
    if settings.kind == POOL_KIND:
        members = (read_sources(name, config, layout)[0] for name in settings.members)
        return [replace(member, pool_member=member.name) for member in members]
    lineage, settings = _find_lineage(dataset, config), settings.remove_selection()
    if settings.kind == "demo":
        settings = settings.model_copy(update={"path": layout.get_synthetic_directory(lineage[-1])})
    text_columns = [name for name in config.tsne.color_by if name not in RESERVED_NAMES]
    text_columns += ["split"] * (config.design is Design.FIXED)
    manifest = read_corpus(dataset, settings, config.targets, text_columns)
    return [CorpusSource(dataset, lineage, settings, manifest)]


def _find_lineage(name: str, config: Config) -> tuple[str, ...]:
    settings = config.corpora[name]
    if not settings.has_selection and not settings.exclude:
        return (name,)
    parents = [
        other_name
        for other_name, other in config.corpora.items()
        if not other.has_selection and _get_reader_settings(other) == _get_reader_settings(settings)
    ]
    parent = min(parents, key=lambda parent: bool(config.corpora[parent].exclude), default=name)
    if parent != name:
        return (name, *_find_lineage(parent, config))
    return (name, settings.kind) if _is_public(settings) else (name,)


def _is_public(settings: CorpusSettings) -> bool:
    """Return whether `settings` describe a corpus whose speaker IDs are the same at any path."""
    return settings.kind not in ("demo", *USER_CORPUS_KINDS)


def _get_reader_settings(settings: CorpusSettings) -> list[tuple[str, object]]:
    path = str(Path(settings.path).expanduser().resolve())
    return list(settings.remove_selection().model_copy(update={"path": path}))


def build_dataset_rows(
    dataset: str, sources: Sequence[CorpusSource], config: Config, notes: list[str]
) -> pd.DataFrame:
    """Return the recordings of `sources` that no `exclude` names, and add counts to `notes`.

    The rows gain `dataset`, `kind`, `channel`, `pool_member` (empty outside a pool), `is_selected`
    and `global_speaker`, which identifies a speaker across selections and pools of one corpus.
    Unselected rows stay, since they decide the bandwidth and the duplicates.
    """
    tables = []
    for source in sources:
        corpus = _get_corpus_id(source, config)
        rows = source.manifest.recordings.assign(
            global_speaker=f"{corpus}:" + source.manifest.recordings.speaker,
            dataset=dataset,
            kind=source.settings.kind,
            channel=_get_channels(source),
            pool_member=source.pool_member,
            is_selected=True,
        )
        if config.design is not Design.FOLDS:
            rows["design"] = str(config.design)
        rows = _apply_selection(rows, source.name, config.corpora[source.name], notes)
        if source.pool_member:
            ids = {key: source.id_prefix + rows[key] for key in ("recording", "speaker", "visit")}
            rows = rows.assign(**ids, site=source.name)
        tables.append(rows)
    if config.corpora[dataset].kind != POOL_KIND:
        return tables[0]
    rows = pd.concat(tables, ignore_index=True)
    check_disjoint_members(rows, dataset)
    rows = resolve_shared_ids(rows, dataset, config.corpora[dataset].similar_ids, notes)
    return _apply_selection(rows, dataset, config.corpora[dataset], notes)


def get_location(settings: CorpusSettings) -> tuple[object, ...]:
    """Return a value that is equal for all entries of `corpora` that read the same files."""
    return settings.kind, Path(settings.path).expanduser().resolve(), settings.sheet


def _get_corpus_id(source: CorpusSource, config: Config) -> str:
    """Return a name that is equal for all entries of `corpora` that read the same speakers."""
    if source.settings.kind not in USER_CORPUS_KINDS:
        return source.settings.kind if _is_public(source.settings) else source.lineage[-1]
    location = get_location(source.settings)
    return min(name for name, other in config.corpora.items() if get_location(other) == location)


def _get_channels(source: CorpusSource) -> pd.Series:
    """Return each recording's microphone channel, or -1 where a user's corpus names none."""
    settings, channel = source.settings, source.settings.channel
    if "channel" not in settings.model_fields_set and settings.kind not in USER_CORPUS_KINDS:
        channel = 0
    channels = source.manifest.recordings.visit.map(source.manifest.channels_by_visit)
    return channels.fillna(-1 if channel is None else channel).astype(int)


def _apply_selection(
    rows: pd.DataFrame, name: str, settings: CorpusSettings, notes: list[str]
) -> pd.DataFrame:
    if not settings.has_selection and not settings.exclude:
        return rows
    is_selected = rows.is_selected & get_selection_mask(rows, settings.selection, name)
    is_excluded = get_exclusion_mask(rows, settings.exclude, name)
    if settings.kind == POOL_KIND:
        # Selections of one corpus each list all its recordings, under their own ID prefix.
        keys = rows[["global_speaker", "path", "member", "start", "end", "segment"]]
        audio_ids = keys.groupby(list(keys), dropna=False).ngroup()
        is_excluded = audio_ids.isin(audio_ids[is_excluded])
    if not is_selected.equals(rows.is_selected):
        notes.append(
            f"{name}: `select` keeps {is_selected.sum():,} of {rows.is_selected.sum():,} "
            f"recordings, from {format_count(rows.speaker[is_selected].nunique(), 'speaker')}"
        )
    if excluded_count := int((is_excluded & is_selected).sum()):
        notes.append(f"{name}: `exclude` removes {format_count(excluded_count, 'recording')}")
    if not (is_selected & ~is_excluded).any():
        raise AvddError(f"config: corpora.{name}: `select` and `exclude` leave no recording.")
    return rows.assign(is_selected=is_selected)[~is_excluded]


def build_fixed_partition(rows: pd.DataFrame, sources: Sequence[CorpusSource]) -> DatasetPartition:
    """Return the partition that the column `split` of `rows`, from `build_dataset_rows`, gives.

    Raises:
        AvddError: If a corpus has no such column, or a selected speaker is in two splits.
    """
    for source in sources:
        if "split" not in source.manifest.recordings:
            raise AvddError(
                f"config: `partition: fixed` needs a table with the column `split`, which the "
                f"corpus {source.name} lacks. Fill it with train, test and optionally validation."
            )
    splits = rows[rows.is_selected].groupby("speaker").split.unique()
    raise_if_any(
        [
            f"corpus {rows.dataset.iloc[0]}: speaker {speaker} is in {format_list(sorted(names))}. "
            "Give all rows of a speaker the same `split`."
            for speaker, names in splits.items()
            if len(names) > 1
        ]
    )
    # The selected rows come last, so their split is the one that stays.
    rows = rows.sort_values("is_selected", kind="stable")
    return DatasetPartition(dict(zip(rows.speaker, rows.split.map(SPLIT_FOLDS), strict=True)), {})


def build_repeated_partition(
    sources: Sequence[CorpusSource], config: Config, layout: Layout
) -> DatasetPartition:
    """Return the folds of `sources` in each repeat: those of `config.seed`, of the next seed..."""
    first, *later = partitions = [
        build_partition(sources, config.fold_count, config.seed + index, layout)
        for index in range(config.repeats)
    ]
    files = {path: folds for repeat in partitions for path, folds in repeat.files.items()}
    return DatasetPartition(first.folds, files, [repeat.folds for repeat in later])


def build_partition(
    sources: Sequence[CorpusSource], fold_count: int, seed: int, layout: Layout
) -> DatasetPartition:
    """Return the folds of `sources`: each corpus's stored partition, extended to all its speakers.

    A speaker is therefore in the same fold in a corpus, in its selections and in its pools, unless
    a selection has a partition file under its own name.
    """
    partition = DatasetPartition({}, {})
    for source in sources:
        rows = source.manifest.recordings
        paths = [
            Path("partitions", get_partition_file_name(name, fold_count, seed))
            for name in source.lineage
        ]
        path = next(filter(Path.exists, paths), paths[-1])
        # A public corpus under its own name starts from the shipped partition.
        is_shipped = source.lineage[-1] == source.settings.kind and not path.exists()
        stored_path = layout.workflow_root / path if is_shipped else path
        stored = read_partition(stored_path, fold_count) if stored_path.exists() else {}
        stored = match_similar_ids(
            stored, rows.speaker, stored_path, source.name, source.settings.similar_ids
        )
        folds = partition.files[path] = extend_partition(stored, rows, fold_count, seed)
        partition.folds.update({source.id_prefix + name: fold for name, fold in folds.items()})
    return partition
