"""What a config asks for, determined before any job runs."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import product
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from avdd.audio.artifacts import ARTIFACT_COLUMNS
from avdd.core.constants import LABELS, SESSION
from avdd.core.errors import AvddError, MissingCorpusError, format_suggestion
from avdd.core.formatting import format_count
from avdd.experiment.config import limits
from avdd.experiment.config.keys import (
    Coverage,
    Design,
    ExperimentKey,
    TaskKey,
    get_components,
    has_fixed_weights,
)
from avdd.experiment.config.loading import Config
from avdd.experiment.config.registry import USER_CORPUS_KINDS
from avdd.experiment.corpora.manifest import NUMERIC_COLUMNS
from avdd.experiment.corpora.readers.svd import SVD_TASKS, SVD_VISIT_COUNT
from avdd.experiment.corpora.selection import check_held_out
from avdd.experiment.datasets.feature_import import DatasetOrigins
from avdd.experiment.datasets.published import PUBLISHED_FOLD_COUNT, get_published_list_paths
from avdd.experiment.planning.corpus_plan import CorpusPlan
from avdd.experiment.planning.corpus_sources import (
    CorpusSource,
    build_dataset_rows,
    build_fixed_partition,
    build_repeated_partition,
    get_location,
    read_sources,
)
from avdd.experiment.planning.layout import Layout
from avdd.experiment.planning.own_methods import find_own_method_problems, iter_audio_system_notes
from avdd.experiment.planning.regression_plan import (
    RegressionKey,
    find_target_problems,
    select_regressions,
)
from avdd.tables.values import format_recordings, read_value_table

_MEASURED_COLUMNS = ("duration", "loudness", "rate", "codec", *ARTIFACT_COLUMNS)
_DEFAULT_AUDIO_TYPES = ("vowel_a", "phrase")
_MIN_TRAINING_SPEAKERS = 2
_STANDARD_AUDIO_TYPES = ("combined", "recording", "read_text", "free_speech", *SVD_TASKS.values())


class SkipReason(Enum):
    """Why a requested or available experiment does not run."""

    NOT_REQUESTED = auto()
    MISSING_AUDIO_TYPE = auto()
    MISSING_SEX = auto()
    TOO_FEW_SPEAKERS = auto()


class Skip(NamedTuple):
    """An experiment that does not run; `subject` and `cause` are for display."""

    reason: SkipReason
    subject: str
    cause: str

    def __str__(self) -> str:
        return f"{self.subject} is skipped: {self.cause}"


@dataclass
class Plan:
    """The corpora and experiments of a run, with everything that prevents it."""

    config: Config
    layout: Layout
    corpora: dict[str, CorpusPlan] = field(default_factory=dict)
    experiments: list[ExperimentKey] = field(default_factory=list)
    # The counterpart of each of `experiments` in each of `test_datasets` that has its rows.
    test_experiments: list[ExperimentKey] = field(default_factory=list)
    regressions: list[RegressionKey] = field(default_factory=list)
    skips: list[Skip] = field(default_factory=list)
    # Notes go into the report, so they name no speaker and no path.
    notes: list[str] = field(default_factory=list)
    # Hints may quote the user's table, so they go to the terminal only.
    hints: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    missing_corpora: list[str] = field(default_factory=list)

    @property
    def all_experiments(self) -> list[ExperimentKey]:
        """The experiments of detection, and then those of the regressions and the test corpora."""
        keys = (
            *self.experiments,
            *(key.experiment for key in self.regressions),
            *self.test_experiments,
        )
        return list(dict.fromkeys(keys))

    @property
    def tasks(self) -> list[TaskKey]:
        """Each dataset and audio type whose recordings are in use."""
        return self.config.get_tasks(self.all_experiments)

    @property
    def main_experiments(self) -> list[ExperimentKey]:
        """For each dataset and audio type, the model of both sexes, or else the first gender's."""
        selected: dict[tuple[str, str], ExperimentKey] = {}
        for key in self.experiments:
            if key.gender == "both" or (key.dataset, key.audio_type) not in selected:
                selected[key.dataset, key.audio_type] = key
        return list(selected.values())

    @property
    def single_type_experiments(self) -> list[ExperimentKey]:
        """The main experiments, with `combined` replaced by its audio types."""
        keys = (
            ExperimentKey(*task, key.gender)
            for key in self.main_experiments
            for task in self.config.get_tasks([key])
        )
        return list(dict.fromkeys(keys))

    @property
    def coverage(self) -> dict[TaskKey, Coverage]:
        """How much of the corpora behind each task is on disk."""
        coverage = {}
        for task in self.tasks:
            listed_count = present_count = 0
            # Selections of one corpus each list all its recordings.
            sources = {get_location(s.settings): s for s in self.corpora[task.dataset].sources}
            for source in sources.values():
                count = int((source.manifest.recordings.audio_type == task.audio_type).sum())
                # A partial download of SVD has only that part's metadata.
                minimum = SVD_VISIT_COUNT if source.settings.kind == "svd" else count
                listed_count += max(
                    source.manifest.expected.get(task.audio_type, 0), count, minimum
                )
                present_count += count
            coverage[task] = Coverage(listed_count, present_count)
        return coverage

    def get_recordings(self, task: TaskKey) -> pd.DataFrame:
        """Return the manifest's rows of `task`, or raise AvddError if the run lacks it."""
        try:
            return self.corpora[task.dataset].recordings[task.audio_type]
        except KeyError:
            raise AvddError(
                f"{' '.join(task)} is not in this run. Check `datasets` and `audio_types`."
            ) from None

    def get_listing(self, task: TaskKey) -> pd.DataFrame:
        """Return the audio columns and file signatures of `task`."""
        self.get_recordings(task)
        return self.corpora[task.dataset].listings[task.audio_type]

    def get_origins(self, task: TaskKey) -> DatasetOrigins:
        """Return what it takes to find the recordings of `task` in a user's table of features."""
        sources = self.corpora[task.dataset].sources
        paths = defaultdict(set)
        for source in (source for corpus in self.corpora.values() for source in corpus.sources):
            rows = source.manifest.recordings
            for recording, path in zip(rows.recording, rows.path, strict=True):
                paths[recording].add(os.path.abspath(path))  # noqa: PTH100 (no file system access)
        return DatasetOrigins(
            task.dataset,
            [(name, source.id_prefix) for source in sources for name in source.lineage],
            [
                source.id_prefix + recording
                for source in sources
                for recording in source.manifest.recordings.recording
                if len(paths[recording]) > 1
            ],
            list(self.get_recordings(task).select_dtypes(float).columns.drop(NUMERIC_COLUMNS)),
        )

    def get_published_lists(self, task: TaskKey) -> list[str]:
        """Return the paths below data/lst of the lists that partition `task`, if any do."""
        if self.config.partition != "published" or task.dataset in self.config.test_datasets:
            return []
        kind = self.config.corpora[task.dataset].kind
        return list(get_published_list_paths(kind, task.audio_type).values())


def get_feature_sets(config: Config) -> list[str]:
    """Return the distinct feature sets of the systems in `config`."""
    names = (name for system in config.systems for name in config.get_system(system).feature_sets)
    return list(dict.fromkeys(names))


def create_plan(config: Config, layout: Layout) -> Plan:
    """Read the corpora of `config`, and return their plan with any `problems` listed in it."""
    plan = Plan(config, layout)
    known_audio_types = set(_STANDARD_AUDIO_TYPES)
    if "combined" not in config.audio_types and not has_fixed_weights(config.combined_audio_types):
        plan.notes.append("`combined_audio_types` has no effect until `audio_types` has combined")
    if config.design is Design.FIXED:
        plan.notes.append("a fixed partition has no folds, so no study that retrains can run")
    for name in config.absent_corpora:
        plan.notes.append(f"{name} is skipped: it is optional, and is not on disk")
    for name in (*config.datasets, *config.test_datasets):
        try:
            sources = read_sources(name, config, layout)
            for source in sources:
                manifest = source.manifest
                known_audio_types.update(manifest.recordings.audio_type.unique())
                plan.problems += manifest.problems
                plan.notes += [f"{source.name}: {note}" for note in manifest.notes]
                plan.hints += [f"{source.name}: {hint}" for hint in manifest.hints]
            add_corpus = _add_test_corpus if name in config.test_datasets else _add_corpus
            add_corpus(plan, name, sources)
        except AvddError as error:
            plan.problems.append(str(error))
            if isinstance(error, MissingCorpusError):
                plan.missing_corpora.append(name)
    plan.notes += iter_audio_system_notes(config)
    # A corpus may be read for itself and again for a pool.
    plan.notes = list(dict.fromkeys([*plan.notes, *map(str, plan.skips)]))
    plan.problems = list(dict.fromkeys(plan.problems))
    if not plan.problems:
        plan.problems += _find_config_problems(plan, known_audio_types)
    return plan


def _add_corpus(plan: Plan, name: str, sources: Sequence[CorpusSource]) -> None:
    config = plan.config
    rows = build_dataset_rows(name, sources, config, plan.notes)
    rows_by_type = {
        str(audio_type): group
        for audio_type, group in rows.groupby("audio_type")
        if group.is_selected.any()
    }
    requested_types = _select_audio_types(plan, name, sources, list(rows_by_type))
    used_rows = {
        component: rows_by_type[component]
        for audio_type in requested_types
        for component in get_components(audio_type, config.combined_audio_types)
        if component in rows_by_type
    }
    if config.design is Design.FIXED:
        partition = build_fixed_partition(rows, sources)
    else:
        partition = build_repeated_partition(sources, config, plan.layout)
    plan.corpora[name] = CorpusPlan(sources, used_rows, partition)

    for audio_type in used_rows:
        plan.notes += _describe_coverage(plan, TaskKey(name, audio_type))
    keys, skips = _select_experiments(plan, name, requested_types)
    recordings = plan.corpora[name].recordings
    regressions = select_regressions(name, recordings, requested_types, config, plan.notes)
    plan.experiments += keys
    plan.regressions += regressions
    if config.targets and not (rows.label != "").any():
        plan.notes.append(f"{name} has no labels, so no detector is trained on it")
        return
    plan.skips += skips
    undersized = [skip for skip in skips if skip.reason is SkipReason.TOO_FEW_SPEAKERS]
    has_problems = any(source.manifest.problems for source in sources)
    if undersized and not (keys or regressions or has_problems):
        advice = "Add speakers" + ", or lower `folds`" * (config.design is Design.FOLDS)
        raise AvddError(
            f"too few speakers in {undersized[-1].subject}: {undersized[-1].cause}. {advice}."
        )


def _add_test_corpus(plan: Plan, name: str, sources: Sequence[CorpusSource]) -> None:
    config = plan.config
    rows = build_dataset_rows(name, sources, config, plan.notes)
    labelled = rows[rows.is_selected & (rows.label != "")]
    keys = []
    for key in plan.experiments:
        own_rows = labelled[(labelled.gender == key.gender) | (key.gender == "both")]
        components = config.get_tasks([key])
        visits = (own_rows.visit[own_rows.audio_type == task.audio_type] for task in components)
        if set.intersection(*map(set, visits)):
            keys.append(key._replace(dataset=name))
    if not keys:
        if plan.problems:
            return
        trained_types = ", ".join(dict.fromkeys(key.audio_type for key in plan.experiments))
        raise AvddError(
            f"config: test_datasets: {name} has no labelled recording of an audio type and gender "
            f"that a detector is trained on ({trained_types or 'none'}). Its types are "
            f"{', '.join(rows.audio_type.unique())}."
        )
    used_rows = {
        task.audio_type: rows[rows.audio_type == task.audio_type] for task in config.get_tasks(keys)
    }
    partition = build_repeated_partition(sources, config, plan.layout)
    plan.corpora[name] = CorpusPlan(sources, used_rows, partition)
    plan.test_experiments += dict.fromkeys(keys)
    test_rows = pd.concat(plan.corpora[name].recordings.values())
    for dataset in dict.fromkeys(key.dataset for key in plan.experiments):
        training_rows = pd.concat(plan.corpora[dataset].recordings.values())
        check_held_out(training_rows, test_rows, config.corpora[name].similar_ids)


def _select_audio_types(
    plan: Plan, name: str, sources: Sequence[CorpusSource], present_types: list[str]
) -> list[str]:
    requested = plan.config.audio_types
    if all(source.settings.kind not in USER_CORPUS_KINDS for source in sources):
        return list(requested)
    if requested == _DEFAULT_AUDIO_TYPES and not {*requested} & {*present_types}:
        return present_types
    if "recording" in present_types:
        return list(dict.fromkeys([*requested, "recording"]))
    used_types = {
        component
        for name in requested
        for component in get_components(name, plan.config.combined_audio_types)
    }
    used_types.add(SESSION)
    if unused := [audio_type for audio_type in present_types if audio_type not in used_types]:
        subject = f"{name} {', '.join(unused)}"
        plan.skips.append(Skip(SkipReason.NOT_REQUESTED, subject, "it is not in `audio_types`"))
    return list(requested)


def _select_experiments(
    plan: Plan, name: str, audio_types: list[str]
) -> tuple[list[ExperimentKey], list[Skip]]:
    rows_by_type = plan.corpora[name].recordings
    keys, skips = [], []
    for audio_type in audio_types:
        components = get_components(audio_type, plan.config.combined_audio_types)
        if missing := [component for component in components if component not in rows_by_type]:
            cause = f"the corpus has no {missing[0]}"
            skips.append(Skip(SkipReason.MISSING_AUDIO_TYPE, f"{name} {audio_type}", cause))
            continue
        tables = [rows_by_type[component] for component in components]
        visits = [set(table.visit.tolist()) for table in tables]
        complete_visits = set.intersection(*visits)
        has_fixed = has_fixed_weights(components)
        if incomplete_count := len(set.union(*visits) - complete_visits):
            use = "used for training only" if has_fixed else "scored on those that they have"
            plan.notes.append(
                f"{name} combined: {incomplete_count:,} visits lack an audio type, and are {use}"
            )
        # Each audio type has its own classifier, so the rarest must have enough speakers.
        rows = (
            tables[0][tables[0].visit.isin(complete_visits)] if has_fixed else min(tables, key=len)
        )
        for gender in plan.config.genders:
            key = ExperimentKey(name, audio_type, gender)
            if skip := _check_speaker_counts(key, rows, plan.config):
                skips.append(skip)
            else:
                keys.append(key)
    return keys, skips


def _check_speaker_counts(key: ExperimentKey, rows: pd.DataFrame, config: Config) -> Skip | None:
    if key.gender != "both":
        if not (rows.gender != "").any():
            return Skip(SkipReason.MISSING_SEX, " ".join(key), "the corpus gives no sexes")
        rows = rows[rows.gender == key.gender]
    # Each part of the rows, with the number of speakers that it needs of each class.
    parts = {f"{config.fold_count} folds need": (rows, config.fold_count)}
    if config.design is Design.LEAVE_ONE_SPEAKER_OUT:
        parts = {"leave-one-speaker-out needs": (rows, _MIN_TRAINING_SPEAKERS)}
    elif config.design is Design.FIXED:
        parts = {
            f"its {split} split needs": (
                rows[rows.split == split],
                1 if split == "test" else _MIN_TRAINING_SPEAKERS,
            )
            for split in dict.fromkeys(["train", "test", *rows.split.unique()])
        }
    for (requirement, (part, min_count)), label in product(parts.items(), LABELS):
        if (speaker_count := part.speaker[part.label == label].nunique()) < min_count:
            speakers = format_count(speaker_count, f"{label} speaker")
            cause = f"it has {speakers}, and {requirement} {min_count}"
            return Skip(SkipReason.TOO_FEW_SPEAKERS, " ".join(key), cause)
    return None


def _describe_coverage(plan: Plan, task: TaskKey) -> Iterator[str]:
    for source in plan.corpora[task.dataset].sources:
        present_count = (source.manifest.recordings.audio_type == task.audio_type).sum()
        expected_count = source.manifest.expected.get(task.audio_type, 0)
        if not present_count:
            yield f"{' '.join(task)} lacks {source.name}, which has no such recordings"
        elif expected_count > present_count:
            yield (
                f"{source.name} {task.audio_type}: {present_count:,} of the {expected_count:,} "
                f"recordings that its metadata lists are on disk; "
                f"{expected_count - present_count:,} are missing"
            )
    if plan.config.partition == "published" and not plan.get_published_lists(task):
        yield f"{' '.join(task)} has no published lists, so it is split by speaker"


def _find_ambiguous_predictions(plan: Plan) -> Iterator[str]:
    """Yield a problem for each table of outside predictions whose rows would serve two corpora."""
    config = plan.config
    if not (systems := [name for name in config.outside_systems if name in config.systems]):
        return
    paths = defaultdict(set)
    for task in config.get_tasks(plan.experiments):
        for recording, path in plan.get_recordings(task)[["recording", "path"]].to_numpy():
            paths[recording].add(os.path.abspath(path))  # noqa: PTH100 (no file system access)
    ambiguous = sorted(recording for recording in paths if len(paths[recording]) > 1)
    for name in systems:
        path = Path(str(config.system_definitions[name].predictions))
        try:
            if ambiguous and "dataset" not in read_value_table(path, ["recording"]):
                yield (
                    f"system {name}: {path} needs a `dataset` column that names each row's corpus: "
                    f"two corpora have other audio under the ID of {format_recordings(ambiguous)}."
                )
        except AvddError as error:
            yield str(error)


def _find_config_problems(plan: Plan, known_audio_types: set[str]) -> Iterator[str]:
    config = plan.config
    requested_types = {
        "audio_types": config.audio_types,
        "combined_audio_types": config.combined_audio_types,
    }
    if unknown_types := [
        (key, name)
        for key, names in requested_types.items()
        for name in names
        if name not in known_audio_types
    ]:
        for key, name in unknown_types:
            suggestion = format_suggestion(name, sorted(known_audio_types))
            yield f"config: {key}: unknown value '{name}'. {suggestion}"
    elif config.targets:
        yield from find_target_problems(config, plan.regressions, plan.notes)
    elif not plan.experiments:
        yield f"nothing can run: {'; '.join(map(str, plan.skips))}."
    columns = {*_MEASURED_COLUMNS}.union(
        *(plan.get_recordings(task).columns for task in plan.tasks)
    )
    for name in config.tsne.color_by:
        if plan.experiments and name not in columns:
            yield f"config: tsne.color_by: no corpus has the column '{name}'."
    lists = [name for task in plan.tasks for name in plan.get_published_lists(task)]
    if lists and config.fold_count != PUBLISHED_FOLD_COUNT:
        yield f"config: the published lists have {PUBLISHED_FOLD_COUNT} folds; set `folds` to that."
    if lists and config.published_lists:
        directory = Path(config.published_lists).expanduser()
        if missing := [name for name in lists if not (directory / name).is_file()]:
            yield f"config: published_lists: {directory} lacks {missing[0]}. Point it at data/lst."
    for task in (task for task in plan.tasks if task.dataset in config.datasets):
        rows = plan.get_recordings(task)
        genders = [key.gender for key in plan.all_experiments if key.dataset == task.dataset]
        size = len(rows) if "both" in genders else max((rows.gender == g).sum() for g in genders)
        size *= 1 + config.max_copy_count
        if size > limits.MAX_FIT_ROWS:
            copies = " with their augmented copies" * bool(config.max_copy_count)
            yield (
                f"{' '.join(task)} has {size:,} recordings{copies}, and one fit "
                f"takes at most {limits.MAX_FIT_ROWS:,}. Keep fewer per speaker, or split them "
                "into audio types."
            )
    own_method_problems = list(find_own_method_problems(config, get_feature_sets(config)))
    yield from own_method_problems or _find_ambiguous_predictions(plan)
    for encoder in filter(None, map(config.get_encoder, get_feature_sets(config))):
        from avdd.features.encoder import require_encoder_libraries

        try:
            require_encoder_libraries(encoder.model)
        except AvddError as error:
            yield str(error)
