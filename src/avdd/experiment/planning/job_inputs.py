"""The inputs and parameters of the workflow's jobs, derived from the plan on demand."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from avdd.audio.preprocessing import PREPROCESSING_BY_NAME
from avdd.core.fingerprint import hash_library_versions
from avdd.core.sources import walk_files
from avdd.experiment.config import settings
from avdd.experiment.config.keys import ExperimentKey, Shard, Split, TaskKey, get_tasks
from avdd.experiment.config.loading import Config
from avdd.experiment.config.registry import BALANCING_METHODS, STUDIES, SYSTEMS
from avdd.experiment.datasets.loader import DatasetLoader
from avdd.experiment.planning.layout import AUGMENTED_SUFFIX, Layout
from avdd.experiment.planning.own_methods import get_code_digest, get_estimator_digests
from avdd.experiment.planning.plan import Plan
from avdd.features.base import hash_front_end
from avdd.features.registry import FEATURE_SETS, VALIDATION_FEATURE_SET
from avdd.features.spec import ExtractorOptions
from avdd.features.user_function import hash_function_inputs


@dataclass(frozen=True)
class JobInputs:
    """Input functions for the rules. Only a job in the DAG triggers `get_plan`."""

    config: Config
    layout: Layout
    get_plan: Callable[[], Plan]

    @property
    def folds(self) -> range:
        """The fold numbers."""
        return range(1, self.config.folds + 1)

    @property
    def splits(self) -> dict[str, Split]:
        """Every fold of every repeat, by the value of the `fold` wildcard."""
        repeats = range(1, self.config.repeats + 1)
        splits = (Split(fold, repeat) for repeat in repeats for fold in self.folds)
        return {split.wildcard: split for split in splits}

    @property
    def lists_directory(self) -> Path:
        """Where the published lists are, or will be downloaded to."""
        default = self.layout.results_directory / "published_lists"
        return Path(self.config.published_lists or default).expanduser()

    @property
    def training_dependencies(self) -> list[object]:
        """What a fit depends on besides its settings and its static imports."""
        methods = [BALANCING_METHODS[name] for name in self.config.balancing]
        return [hash_library_versions("scikit-learn", "imbalanced-learn"), *methods]

    def get_system_dependencies(self, systems: Sequence[str]) -> list[object]:
        """Return `training_dependencies`, and the digests of the user's code in `systems`."""
        return [*self.training_dependencies, *get_estimator_digests(self.config, systems)]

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
        return [str(self.lists_directory / name) for name in names]

    def get_shards(self, task: TaskKey) -> list[Shard]:
        """Return the extraction shards of `task`; none if one job suffices."""
        total = math.ceil(len(self.get_plan().get_recordings(task)) / self.config.shard_size)
        return [Shard(number, total) for number in range(1, total + 1) if total > 1]

    def get_extractor_options(self, feature_set: str) -> ExtractorOptions:
        """Return the configured options of `feature_set`."""
        options = dict(self.config.get_encoder(feature_set) or {})
        if (definition := self.config.feature_sets.get(feature_set)) and definition.function:
            options["function"] = definition.get_function()
        preprocessing = PREPROCESSING_BY_NAME[self.config.preprocessing]
        return ExtractorOptions(**options, preprocessing=preprocessing)

    def get_extraction_dependencies(self, feature_set: str) -> list[object]:
        """Return the code, libraries and local weights that `feature_set` depends on."""
        options = self.get_extractor_options(feature_set)
        if options.function:
            return [
                hash_front_end(feature_set),
                get_code_digest(options.function.name),
                hash_function_inputs(options.function),
            ]
        model = options.model
        is_local = model and Path(model).expanduser().is_dir()
        files = walk_files(Path(str(model)).expanduser()) if is_local else []
        signatures = [file.get_signature() for file in files]
        return [FEATURE_SETS[feature_set], hash_front_end(feature_set), *signatures]

    def create_loader(
        self, keys: Sequence[ExperimentKey], feature_sets: Sequence[str] = ()
    ) -> DatasetLoader:
        """Return a loader of the cohorts and the `feature_sets` of the experiments `keys`."""
        tasks = get_tasks(keys)
        return DatasetLoader(
            {task: self.layout.get_cohort_path(task) for task in tasks},
            {
                (task, name): self.layout.get_features_path(task, name)
                for task in tasks
                for name in feature_sets
            },
        )

    def create_training_loader(
        self, keys: Sequence[ExperimentKey], systems: Sequence[str], validates_input: bool = True
    ) -> DatasetLoader:
        """Return a loader of all that `systems`, and optionally their validators, train on."""
        copy_counts = self._get_copy_counts(systems, validates_input)
        loader = self.create_loader(keys, list(copy_counts))
        augmented_paths: dict[tuple[TaskKey, str, str | None], str] = {
            (task, name, None): self.layout.get_features_path(task, name + AUGMENTED_SUFFIX)
            for task, name in loader.feature_paths
            if copy_counts[name]
        }
        return replace(loader, augmented_paths=augmented_paths)

    def get_augmentation(self, feature_set: str) -> settings.AugmentationSettings:
        """Return the augmentation with as many copies as any system needs of `feature_set`."""
        # A target may name a system that is not configured.
        counts = self._get_copy_counts([*SYSTEMS, *self.config.systems], validates_input=True)
        configured = self._get_copy_counts(self.config.systems, validates_input=True)
        copies = configured.get(feature_set) or counts.get(feature_set, 0)
        return self.config.augmentation.model_copy(update={"copies": copies})

    def _get_copy_counts(self, systems: Sequence[str], validates_input: bool) -> dict[str, int]:
        counts: dict[str, int] = {}
        for system in systems:
            names = self.config.get_system(system).feature_sets
            for name in (*names, VALIDATION_FEATURE_SET) if validates_input and names else names:
                counts[name] = max(counts.get(name, 0), self.config.get_copy_count(system))
        return counts

    def get_all_features(self) -> list[str]:
        """Return the feature files of the configured systems."""
        keys = self.get_plan().all_experiments
        loader = self.create_training_loader(keys, self.config.systems, validates_input=False)
        return [*loader.feature_paths.values(), *loader.augmented_paths.values()]

    def get_models(self, keys: Sequence[ExperimentKey], stems: Sequence[str]) -> list[str]:
        """Return the model files named `stems`, for `keys` and every system and balancing."""
        return [
            self.layout.get_model_path(key, system, balancing, stem)
            for key in keys
            for system in self.config.trained_systems
            for balancing in self.config.balancing
            for stem in stems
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
        plan = self.get_plan()
        return plan.experiments if STUDIES[study].reads == "predictions" else plan.main_experiments

    def get_study_settings(self, study: str) -> settings.Settings:
        """Return the settings that `study` declares."""
        stage = getattr(settings, STUDIES[study].settings)
        return self.select_settings(stage, self._get_study_systems(study))

    def get_study_dependencies(self, study: str) -> list[object]:
        """Return the code and libraries that `study` depends on, besides its static imports."""
        return [STUDIES[study], *self.get_system_dependencies(self._get_study_systems(study))]

    def _get_study_systems(self, study: str) -> Sequence[str]:
        """Return the configured systems if `study` trains them, and otherwise none."""
        has_systems = "systems" in getattr(settings, STUDIES[study].settings).model_fields
        return self.config.systems if has_systems else ()

    def get_study_fold_paths(self, study: str) -> dict[tuple[ExperimentKey, int], str]:
        """Return the outputs of the fold jobs of `study`, by experiment and fold."""
        keys = self.get_study_experiments(study) if STUDIES[study].has_fold_jobs else []
        directory = f"{self.layout.results_directory}/studies/{study}"
        return {
            (key, fold): f"{directory}/{'/'.join(key)}/fold{fold}.npz"
            for key in keys
            for fold in self.folds
        }

    def get_study_model_paths(self, study: str) -> dict[tuple[ExperimentKey, str, str, int], str]:
        """Return the fold models that `study` reads, by experiment, system, balancing and fold."""
        keys = self.get_study_experiments(study) if STUDIES[study].reads_fold_models else []
        return {
            (key, system, name, fold): self.layout.get_model_path(key, system, name, f"fold{fold}")
            for key, system, name, fold in product(
                keys, self.config.trained_systems, self.config.balancing, self.folds
            )
        }

    def create_study_loader(self, study: str, key: ExperimentKey | None = None) -> DatasetLoader:
        """Return a loader of the data that `study` reads: all of it, or that of `key`."""
        keys = [key] if key else self.get_study_experiments(study)
        entry = STUDIES[study]
        match entry.reads:
            case "paper features":
                return self.create_loader(keys, ["compare"])
            case "predictions":
                return self.create_loader(keys)
        loader = self.create_training_loader(keys, self.config.systems, entry.validates_input)
        return loader if entry.reads == "features" else self._convert_to_shared_band(loader)

    def _convert_to_shared_band(self, loader: DatasetLoader) -> DatasetLoader:
        """Return a loader of the files of `loader` at the bandwidth of each pair of datasets."""
        shared_band_paths = {}
        augmented_paths: dict[tuple[TaskKey, str, str | None], str] = {}
        for ((task, name), own_path), other in product(
            loader.feature_paths.items(), loader.cohort_paths
        ):
            if other.audio_type != task.audio_type or other == task:
                continue
            key = task, name, other.dataset
            is_table = name in self.config.table_feature_sets
            shared_band_paths[key] = (
                own_path if is_table else self.layout.get_shared_band_path(*key)
            )
            if (task, name, None) in loader.augmented_paths:
                augmented_paths[key] = self.layout.get_shared_band_path(
                    task, name + AUGMENTED_SUFFIX, other.dataset
                )
        return DatasetLoader(loader.cohort_paths, {}, shared_band_paths, augmented_paths)
