"""Loading a job's datasets from the files that the DAG gives it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from avdd.core.fingerprint import hash_values
from avdd.experiment.config.keys import (
    COMBINED_WEIGHTS,
    ExperimentKey,
    TaskKey,
    get_tasks,
    get_validation_feature_set,
)
from avdd.experiment.config.settings import TrainingSettings
from avdd.experiment.datasets.dataset import Dataset, append_copy_rows, get_columns, select_rows
from avdd.experiment.datasets.feature_store import FeatureTable, concatenate_tables, read_features

_OTHER_SEX = {"female": "male", "male": "female"}


def hash_cohort_columns(path: str) -> dict[str, str]:
    """Return the hash of each of `get_columns` of the cohort file at `path`."""
    columns = get_columns(pd.read_parquet(path, use_threads=False))
    return {name: hash_values(values) for name, values in columns.items()}


@dataclass(frozen=True)
class DatasetLoader:
    """The paths of a job's cohort and feature files, by key.

    Attributes:
        cohort_paths: By task.
        feature_paths: By task and feature set.
        shared_band_paths: By task, feature set and partner dataset: the task's features at the
            bandwidth that it shares with the partner.
        augmented_paths: The features of the augmented copies, by task, feature set and partner;
            the partner is None for the task's own bandwidth.
        combined_types: The audio types that `combined` fuses.
    """

    cohort_paths: Mapping[TaskKey, str]
    feature_paths: Mapping[tuple[TaskKey, str], str] = field(default_factory=dict)
    shared_band_paths: Mapping[tuple[TaskKey, str, str], str] = field(default_factory=dict)
    augmented_paths: Mapping[tuple[TaskKey, str, str | None], str] = field(default_factory=dict)
    combined_types: Sequence[str] = tuple(COMBINED_WEIGHTS)

    @property
    def paths(self) -> list[str]:
        """Every file that this loader may read."""
        mappings = (
            self.cohort_paths,
            self.feature_paths,
            self.shared_band_paths,
            self.augmented_paths,
        )
        return [path for mapping in mappings for path in mapping.values()]

    def load_cohort(self, task: TaskKey) -> pd.DataFrame:
        """Return the cohort of `task`, excluded recordings included."""
        return pd.read_parquet(self.cohort_paths[task], use_threads=False)

    def load_dataset(
        self,
        key: ExperimentKey,
        feature_sets: Sequence[str] = (),
        partner: str | None = None,
        target: str | None = None,
        copy_count: int = 0,
    ) -> Dataset:
        """Return the dataset of `key` with `feature_sets`, at any `partner`'s shared band.

        It has the rows with a value of the regression `target` or, by default, with a label,
        followed by `copy_count` augmented copies of each.
        """
        tasks = get_tasks([key], self.combined_types)
        cohorts = [self.load_cohort(task) for task in tasks]

        def read_table(task: TaskKey, name: str, has_copies: bool = True) -> FeatureTable:
            table = read_features(self._get_path(task, name, partner))
            if not (copy_count and has_copies):
                return table
            copies = read_features(self.augmented_paths[task, name, partner])
            return concatenate_tables([table, copies])

        def select_gender(gender: str) -> pd.DataFrame:
            rows = select_rows(cohorts, gender, target)
            return append_copy_rows(rows, copy_count) if copy_count else rows

        features = {
            task.audio_type: [read_table(task, name) for name in feature_sets] for task in tasks
        }
        validation_name = get_validation_feature_set(feature_sets)
        validation_features = {
            task.audio_type: read_table(task, validation_name, has_copies=target is not None)
            for task in tasks
            if (task, validation_name) in self.feature_paths
            or (task, validation_name, partner) in self.shared_band_paths
        }
        other_sex = _OTHER_SEX.get(key.gender) if validation_features else None
        other_sex_rows = select_gender(other_sex) if other_sex else None
        return Dataset(
            *key, select_gender(key.gender), features, validation_features, other_sex_rows
        )

    def load_training_dataset(
        self,
        key: ExperimentKey,
        system: str,
        settings: TrainingSettings,
        partner: str | None = None,
        target: str | None = None,
    ) -> Dataset:
        """Return `load_dataset` with the feature sets and the augmented copies of `system`."""
        feature_sets = settings.get_system(system).feature_sets
        return self.load_dataset(
            key, feature_sets, partner, target, settings.get_copy_count(system)
        )

    def _get_path(self, task: TaskKey, name: str, partner: str | None) -> str:
        return (
            self.shared_band_paths[task, name, partner]
            if partner
            else self.feature_paths[task, name]
        )
