"""The inputs and parameters of the workflow's jobs, derived from the plan on demand."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from avdd.audio.preprocessing import PREPROCESSING_BY_NAME
from avdd.core.errors import AvddError, exit_on_user_error
from avdd.core.fingerprint import hash_library_versions
from avdd.core.sources import walk_files
from avdd.experiment.config import settings
from avdd.experiment.config.keys import (
    Design,
    ExperimentKey,
    Shard,
    Split,
    TaskKey,
    get_base_name,
    get_validation_feature_set,
)
from avdd.experiment.config.loading import Config
from avdd.experiment.config.registry import BALANCING_METHODS, STUDIES, SYSTEMS
from avdd.experiment.datasets.dataset import get_columns
from avdd.experiment.planning.layout import AUGMENTED_VARIANT, Layout, format_input_name
from avdd.experiment.planning.own_methods import get_code_digest, hash_user_estimators
from avdd.experiment.planning.plan import Plan
from avdd.experiment.planning.regression_plan import RegressionKey, get_regression_systems
from avdd.features.base import hash_front_end
from avdd.features.registry import ENCODER_FEATURE_SETS, FEATURE_SETS, VALIDATION_FEATURE_SET
from avdd.features.spec import ExtractorOptions
from avdd.features.user_function import hash_function_inputs
from avdd.models.pretrained import SEVERITY_TARGETS

_SEVERITY_EXPERIMENT = ExperimentKey("pvqd", "phrase", "both")
SEVERITY_SYSTEM = "encoder_only"


@dataclass(frozen=True)
class JobInputs:
    """Input functions for the rules. Only a job in the DAG triggers `get_plan`."""

    config: Config
    get_plan: Callable[[], Plan]

    @property
    def folds(self) -> range:
        """The fold numbers."""
        return range(1, self.config.fold_count + 1)

    @property
    def test_folds(self) -> range:
        """The `fold` of each job that gives test scores: one job, unless there are k folds."""
        return self.folds if self.config.design is Design.FOLDS else range(1, 2)

    @property
    def fold_model_balancings(self) -> Sequence[str]:
        """The balancings of which a fold stores a model: none of its many for single speakers."""
        return () if self.config.design is Design.LEAVE_ONE_SPEAKER_OUT else self.config.balancing

    @property
    def splits(self) -> dict[str, Split]:
        """Every fold of every repeat, by the value of the `fold` wildcard."""
        repeats = range(1, self.config.repeats + 1)
        splits = (Split(fold, repeat) for repeat in repeats for fold in self.test_folds)
        return {split.wildcard: split for split in splits}

    @property
    def training_code(self) -> list[object]:
        """What a fit runs besides its static imports."""
        methods = [BALANCING_METHODS[name] for name in self.config.balancing]
        return [hash_library_versions("scikit-learn", "imbalanced-learn"), *methods]

    def get_task(self, dataset: str, audio_type: str) -> TaskKey:
        """Return the task, after checking that the plan has it."""
        task = TaskKey(dataset, audio_type)
        with exit_on_user_error():
            self.get_plan().get_recordings(task)
        return task

    def get_source_columns(
        self, dataset: str, audio_type: str, columns: Sequence[str] | None = None
    ) -> dict[str, object]:
        """Return what the corpora of `dataset` say of `audio_type`, even if the run omits that.

        It has their selections, and a key for each corpus and each of `columns`, by default all.
        """
        sources = self.get_plan().corpora[dataset].sources
        corpora = {
            name: self.config.corpora[name] for name in (dataset, *(s.name for s in sources))
        }
        values: dict[str, object] = {
            "selections": [(name, c.selection, c.exclude) for name, c in corpora.items()]
        }
        for source in sources:
            rows = source.manifest.recordings
            rows = rows.loc[rows.audio_type == audio_type, list(columns or rows)]
            values |= {f"{source.name}.{name}": cells for name, cells in get_columns(rows).items()}
        return values

    def select_settings[Stage: settings.Settings](
        self, stage: type[Stage], systems: Sequence[str]
    ) -> Stage:
        """Return the settings of `stage` for `systems` alone, so that no other system reruns it."""
        definitions = self.config.system_definitions
        update = {
            "systems": tuple(systems),
            "system_definitions": {
                name: definitions[name] for name in systems if name in definitions
            },
        }
        return self.config.model_copy(update=update).select(stage)

    def get_published_lists(self, task: TaskKey) -> list[str]:
        """Return the list files that partition `task`; none with speaker partitions."""
        names = self.get_plan().get_published_lists(task)
        directory = Path(self.config.published_lists or Layout.PUBLISHED_LISTS).expanduser()
        return [str(directory / name) for name in names]

    def get_shards(self, task: TaskKey) -> list[Shard]:
        """Return the extraction shards of `task`; none if one job suffices."""
        total = math.ceil(len(self.get_plan().get_recordings(task)) / self.config.shard_size)
        return [Shard(number, total) for number in range(1, total + 1) if total > 1]

    def get_extractor_options(self, feature_set: str) -> ExtractorOptions:
        """Return the configured options of `feature_set`."""
        name, options = get_base_name(feature_set), dict(self.config.get_encoder(feature_set) or {})
        if definition := self.config.feature_sets.get(name):
            options["function"] = definition.get_function()
        preprocessing = self.config.get_feature_settings(feature_set)[0].preprocessing
        # The validators' features are always those of the preprocessed signal.
        preprocessing = "standard" if name == VALIDATION_FEATURE_SET else preprocessing
        return ExtractorOptions(**options, preprocessing=PREPROCESSING_BY_NAME[preprocessing])

    def get_companions(
        self, feature_set: str, is_augmented: bool
    ) -> list[tuple[str, ExtractorOptions]]:
        """Return the other configured feature sets to extract from the audio of `feature_set`.

        An encoder runs in batches, and a user's function may fail, so each keeps its own pass.
        """
        counts = self._get_copy_counts(self.config.systems, validates_input=True)
        shared_names = FEATURE_SETS.keys() - ENCODER_FEATURE_SETS
        names = [name for name in counts if get_base_name(name) in shared_names]
        if feature_set not in names:
            return []
        if is_augmented:
            augmentation = self.get_augmentation(feature_set)
            names = [n for n in names if counts[n] and self.get_augmentation(n) == augmentation]
        # Qualified names that differ only in their augmented copies share their other rows.
        distinct_names: dict[tuple[str, ExtractorOptions], str] = {}
        for name in (feature_set, *names):
            distinct_names.setdefault((get_base_name(name), self.get_extractor_options(name)), name)
        return [(name, options) for (_, options), name in list(distinct_names.items())[1:]]

    def get_extraction_code(self, feature_set: str) -> list[object]:
        """Return the code and libraries that `feature_set` runs besides the static imports."""
        name = get_base_name(feature_set)
        return [hash_front_end(name), FEATURE_SETS.get(name)]

    def hash_user_extractor(self, feature_set: str) -> list[object]:
        """Return the digests of the user's code or local weights behind `feature_set`."""
        options = self.get_extractor_options(feature_set)
        if options.function:
            return [get_code_digest(options.function.name), hash_function_inputs(options.function)]
        directory = Path(options.model or "").expanduser()
        files = walk_files(directory) if options.model and directory.is_dir() else []
        return [file.get_signature() for file in files]

    def get_cohorts(self, keys: Sequence[ExperimentKey]) -> dict[str, str]:
        """Return the cohorts of the experiments `keys`, as named inputs."""
        combined_keys = [key for key in keys if key.audio_type == "combined"]
        # A cohort that `combined` fuses has a second name, which tells the loader so.
        return {
            format_input_name(kind, *task): Layout.COHORT.format(**task._asdict())
            for kind, kind_keys in (("cohort", keys), ("combined", combined_keys))
            for task in self.config.get_tasks(kind_keys)
        }

    def get_features(
        self, keys: Sequence[ExperimentKey], feature_sets: Sequence[str]
    ) -> dict[str, str]:
        """Return the cohorts and the `feature_sets` of the experiments `keys`, as named inputs."""
        return self.get_cohorts(keys) | {
            format_input_name("features", *task, name): _get_features_path(task, name)
            for task, name in product(self.config.get_tasks(keys), feature_sets)
        }

    def get_training_data(
        self, keys: Sequence[ExperimentKey], systems: Sequence[str], validates_input: bool = True
    ) -> dict[str, str]:
        """Return all that `systems`, and optionally their validators, train on, as named inputs."""
        copy_counts = self._get_copy_counts(systems, validates_input)
        return self.get_features(keys, list(copy_counts)) | {
            format_input_name("augmented", *task, name, ""): _get_features_path(
                task, name, AUGMENTED_VARIANT
            )
            for task, name in product(self.config.get_tasks(keys), copy_counts)
            if copy_counts[name] and task.dataset not in self.config.test_datasets
        }

    def get_shared_band_data(
        self, keys: Sequence[ExperimentKey], systems: Sequence[str], validates_input: bool
    ) -> dict[str, str]:
        """Return `get_training_data` at the bandwidth of each pair of datasets."""
        inputs, tasks = self.get_cohorts(keys), self.config.get_tasks(keys)
        copy_counts = self._get_copy_counts(systems, validates_input)
        for task, other, name in product(tasks, tasks, copy_counts):
            if other.audio_type != task.audio_type or other == task:
                continue
            key = (*task, name, other.dataset)
            # A table's features have no bandwidth.
            partner = None if name in self.config.table_feature_sets else other.dataset
            inputs[format_input_name("shared_band", *key)] = _get_features_path(
                task, name, "", partner
            )
            if copy_counts[name] and task.dataset not in self.config.test_datasets:
                inputs[format_input_name("augmented", *key)] = _get_features_path(
                    task, name, AUGMENTED_VARIANT, partner
                )
        return inputs

    def get_augmentation(self, feature_set: str) -> settings.AugmentationSettings:
        """Return the augmentation with as many copies as any system needs of `feature_set`."""
        # A target may name a system that is not configured.
        counts = self._get_copy_counts(
            [*SYSTEMS, *self.config.system_definitions], validates_input=True
        )
        configured = self._get_copy_counts(self.config.systems, validates_input=True)
        copies = configured.get(feature_set) or counts.get(feature_set, 0)
        augmentation = self.config.get_feature_settings(feature_set)[1]
        return augmentation.model_copy(update={"copies": copies})

    def _get_copy_counts(self, systems: Sequence[str], validates_input: bool) -> dict[str, int]:
        counts: dict[str, int] = {}
        for system in systems:
            names = self.config.get_system(system).feature_sets
            copy_counts = dict.fromkeys(names, self.config.get_copy_count(system))
            if validates_input and names:
                # Only a regression's validator is fitted to copies.
                count = self.config.get_copy_count(system) if self.config.targets else 0
                copy_counts[get_validation_feature_set(names)] = count
            counts |= {name: max(counts.get(name, 0), n) for name, n in copy_counts.items()}
        return counts

    def get_all_features(self) -> list[str]:
        """Return every feature file that the fits of the configured systems read."""
        keys = self.get_plan().all_experiments
        inputs = self.get_training_data(keys, self.config.systems)
        return [inputs[name] for name in sorted(inputs.keys() - self.get_cohorts(keys))]

    def get_models(self, keys: Sequence[ExperimentKey], stems: Sequence[str]) -> list[str]:
        """Return the model files named `stems`, for `keys` and every system and balancing."""
        combinations = product(keys, self.config.trained_systems, self.config.balancing, stems)
        return [
            _get_model_path(key, system, balancing, stem)
            for key, system, balancing, stem in combinations
            if stem == "final" or balancing in self.fold_model_balancings
        ]

    def get_fold_models(self) -> list[str]:
        """Return the model files of every fold."""
        return self.get_models(self.get_plan().experiments, [f"fold{k}" for k in self.splits])

    def expand_folds(self, pattern: str) -> list[str]:
        """Return `pattern` for every experiment, system (if it has that wildcard) and fold."""
        paths = (
            pattern.format(**key._asdict(), system=system, fold=fold)
            for key in self.get_plan().experiments
            for system in self.config.systems
            for fold in self.splits
        )
        return list(dict.fromkeys(paths))

    def get_study_experiments(self, study: str) -> list[ExperimentKey]:
        """Return the experiments that `study` covers."""
        if not self.config.supports_study(study):
            _stop(f"the study {study} trains on folds, so it cannot run with `partition: fixed`.")
        plan = self.get_plan()
        if STUDIES[study].reads == "test band features":
            return [*plan.experiments, *plan.test_experiments]
        return plan.experiments if STUDIES[study].reads == "predictions" else plan.main_experiments

    def get_study_settings(self, study: str) -> settings.Settings:
        """Return the settings that `study` declares."""
        stage = getattr(settings, STUDIES[study].settings)
        return self.select_settings(stage, self._get_study_systems(study))

    def hash_study_estimators(self, study: str) -> dict[str, object]:
        """Return `hash_user_estimators` of the systems that `study` trains."""
        return hash_user_estimators(self.config, self._get_study_systems(study))

    def _get_study_systems(self, study: str) -> Sequence[str]:
        """Return the configured systems if `study` trains them, and otherwise none."""
        has_systems = "systems" in getattr(settings, STUDIES[study].settings).model_fields
        return self.config.systems if has_systems else ()

    def get_study_data(self, study: str, keys: Sequence[ExperimentKey]) -> dict[str, str]:
        """Return the cohorts and features of `keys` that `study` reads, as named inputs."""
        entry = STUDIES[study]
        match entry.reads:
            case "paper features":
                return self.get_features(keys, ["compare"])
            case "predictions":
                return self.get_cohorts(keys)
            case "shared band features":
                return self.get_shared_band_data(keys, self.config.systems, entry.validates_input)
            case "test band features":
                return self._get_external_data(keys)
        return self.get_training_data(keys, self.config.systems, entry.validates_input)

    def _get_external_data(self, keys: Sequence[ExperimentKey]) -> dict[str, str]:
        """Return `get_shared_band_data` of each training experiment with each test corpus."""
        inputs, test_datasets = self.get_cohorts(keys), self.config.test_datasets
        for key, name in product(keys, test_datasets):
            if key.dataset not in test_datasets and (test := key._replace(dataset=name)) in keys:
                inputs |= self.get_shared_band_data([key, test], self.config.systems, True)
        return inputs

    def get_study_inputs(self, study: str) -> dict[str, str]:
        """Return the data of `study`, its folds' results and any fold models, as named inputs."""
        entry, keys = STUDIES[study], self.get_study_experiments(study)
        inputs = self.get_study_data(study, keys)
        for key, fold in product(keys, self.folds):
            if entry.has_fold_jobs:
                path = Layout.STUDY_FOLD.format(study=study, fold=fold, **key._asdict())
                inputs[format_input_name("fold", *key, fold)] = path
            if entry.reads_fold_models:
                for system, name in product(
                    self.config.trained_systems, self.fold_model_balancings
                ):
                    path = _get_model_path(key, system, name, f"fold{fold}")
                    inputs[format_input_name("model", *key, system, name, fold)] = path
        return inputs

    def get_regression_key(self, experiment: ExperimentKey, target: str) -> RegressionKey:
        """Return the key of a regression, after checking that the plan has it."""
        if (key := RegressionKey(experiment, target)) not in self.get_plan().regressions:
            _stop(
                f"the regression of {target} on {' '.join(experiment)} is not in this run. "
                "`avdd check` says what is skipped."
            )
        return key

    def get_feature_selection(self, system: str) -> tuple[Sequence[str], int]:
        """Return the feature sets of `system`, and its number of augmented copies."""
        return self.config.get_system(system).feature_sets, self.config.get_copy_count(system)

    def get_regression_settings(self, system: str) -> settings.RegressionSettings:
        """Return the settings of a regression by `system`, with that system's augmentation."""
        update = {"augmentation": self.config.get_augmentation(system)}
        return self.config.model_copy(update=update).select(settings.RegressionSettings)

    def expand_regressions(self, pattern: str) -> list[str]:
        """Return `pattern` for every regression and system."""
        if not self.config.targets:
            _stop("config: regression needs `targets`, such as [cape_v_severity].")
        return [
            pattern.format(**key.experiment._asdict(), system=system, target=key.target)
            for key in self.get_plan().regressions
            for system in get_regression_systems(self.config)
        ]

    def get_severity_data(self) -> dict[str, str]:
        """Return the cohort and the features of the pretrained models."""
        if not {*SEVERITY_TARGETS} <= {*self.config.targets}:
            _stop("`pretrained` needs its settings: add --configfile docs/severity.yaml")
        return self.get_training_data([_SEVERITY_EXPERIMENT], [SEVERITY_SYSTEM])

    def get_severity_models(self) -> list[str]:
        """Return the model file of each target of `pretrained:severity`."""
        return [
            _get_model_path(_SEVERITY_EXPERIMENT, SEVERITY_SYSTEM, target, "final")
            for target in SEVERITY_TARGETS
        ]


def _get_features_path(
    task: TaskKey, feature_set: str, variant: str = "", partner: str | None = None
) -> str:
    pattern = Layout.SHARED_BAND_FEATURES if partner else Layout.FEATURES
    wildcards = {"feature_set": feature_set, "variant": variant, "partner": partner}
    return pattern.format(**task._asdict(), **wildcards)


def _get_model_path(key: ExperimentKey, system: str, method: str, stem: str) -> str:
    return Layout.MODEL.format(**key._asdict(), system=system, method=method, stem=stem)


def _stop(message: str) -> None:
    # Snakemake would report an exception of an input function with its traceback.
    with exit_on_user_error():
        raise AvddError(message)
