"""The interface of a study, its inputs, and the table helpers that studies share."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from avdd.core.concurrency import map_in_threads
from avdd.core.constants import EXPERIMENT_COLUMNS
from avdd.core.errors import InsufficientDataError
from avdd.experiment.config.keys import ExperimentKey
from avdd.experiment.config.registry import System
from avdd.experiment.config.settings import TrainingSettings
from avdd.experiment.datasets.dataset import Dataset
from avdd.experiment.datasets.loader import DatasetLoader
from avdd.experiment.datasets.partitions import extend_partition
from avdd.experiment.reporting.display import Table
from avdd.experiment.reporting.figures.panels import Panel

type Tables = Mapping[str, pd.DataFrame]
type Row = dict[str, object]

INNER_FOLD_COUNT = 4


@dataclass
class StudyInputs[StudySettings]:
    """The data and settings of one study.

    Attributes:
        predictions_path: tables/predictions.parquet, for a study that reads predictions.
        notes: What the study skipped, and why. They go into the report, so name no speaker.
    """

    loader: DatasetLoader
    experiments: Sequence[ExperimentKey]
    settings: StudySettings
    threads: int = 1
    predictions_path: str = ""
    notes: list[str] = field(default_factory=list)

    def select_systems(self, systems: Sequence[str], linear_only: bool = False) -> list[str]:
        """Return those of `systems` that the study can train, and add a note for each other one.

        Outside predictions never can be; with `linear_only`, neither can a user's estimator.
        """
        selected = []
        for name in systems:
            system = self._training_settings.get_system(name)
            if isinstance(system, System) or not (system.predictions or linear_only):
                selected.append(name)
            elif system.predictions:
                self.notes.append(f"{name} is skipped: outside predictions cannot be retrained")
            else:
                self.notes.append(f"{name} is skipped: this study needs a built-in classifier")
        return selected

    @property
    def _training_settings(self) -> TrainingSettings:
        assert isinstance(self.settings, TrainingSettings)
        return self.settings

    def iter_datasets(
        self, system: str, include_combined: bool = True, include_copies: bool = False
    ) -> Iterator[Dataset]:
        """Yield each experiment's dataset with the feature sets of `system`.

        Without `include_copies`, it has one row per recording and no augmented copies.
        """
        settings = self._training_settings
        copy_count = settings.get_copy_count(system)
        if copy_count and not include_copies:
            self.notes.append(f"this study trains {system} without its augmented copies")
        for key in self.experiments:
            if include_combined or key.audio_type != "combined":
                feature_sets = settings.get_system(system).feature_sets
                yield self.loader.load_dataset(
                    key, feature_sets, copy_count=copy_count * include_copies
                )
            else:
                self.notes.append(
                    f"{key.dataset} combined is skipped: this study takes single audio types"
                )

    def map_folds[Result](
        self, dataset: Dataset, function: Callable[[int], Result], label: str
    ) -> dict[int, Result]:
        """Return `function(fold)` by fold, computed in threads under the progress `label`.

        If `function` raises InsufficientDataError, add a note and return an empty dict.
        """
        label = f"{label} {dataset.name}/{dataset.audio_type}"
        try:
            results = map_in_threads(function, dataset.folds, self.threads, label)
            return dict(zip(dataset.folds, results, strict=True))
        except InsufficientDataError:
            self.notes.append(
                f"{dataset.name} {dataset.audio_type} has too few speakers for this study"
            )
            return {}


@runtime_checkable
class Study[StudySettings](Protocol):
    """The members of a study's module, which an entry of `STUDIES` names.

    The last three functions receive the result of `compute_tables`, and are called only if the
    table with the study's own name has rows.
    """

    # `Short name: subject`; the report's navigation shows the part before the colon.
    TITLE: str
    # The method, in a paragraph.
    DESCRIPTION: str

    def compute_tables(self, inputs: StudyInputs[StudySettings]) -> Tables:
        """Return the table with the study's name, and each of its entry's `extra_tables`."""

    def format_findings(self, tables: Tables) -> Iterable[str]:
        """Return one paragraph per result, as `subject: finding`."""

    def build_display_tables(self, tables: Tables) -> Iterable[Table]:
        """Return the tables that the report shows."""

    def plot_results(self, tables: Tables) -> Figure:
        """Return the study's figure."""


@runtime_checkable
class StudyWithPanels(Protocol):
    """A `Study` that also has single-panel figures for a manuscript."""

    def iter_panels(self, tables: Tables) -> Iterable[Panel]:
        """Return the panels of `tables`, as read back from their CSV files."""


def create_table(rows: Iterable[Mapping[str, object]]) -> pd.DataFrame:
    """Return `rows` as a table whose last column is `caveat`."""
    table = pd.DataFrame(list(rows))
    return table[[*table.columns.drop("caveat"), "caveat"]] if len(table) else table


def get_key_columns(dataset: Dataset, **extra_keys: object) -> Row:
    """Return the columns that identify a result on `dataset`, with `extra_keys` and the caveat."""
    return {**dataset.key_columns, **extra_keys, "caveat": dataset.caveat}


def group_by_experiment(table: pd.DataFrame, *extra_columns: str) -> list[pd.DataFrame]:
    """Return the rows of `table` by experiment and `extra_columns`, in order of appearance."""
    return [rows for _, rows in table.groupby([*EXPERIMENT_COLUMNS, *extra_columns], sort=False)]


def select_main_rows(table: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of the models of both sexes, or all rows where there is no such model."""
    if table.empty:
        return table
    is_joint = table.gender == "both"
    return table[is_joint | ~is_joint.groupby([table.dataset, table.audio_type]).transform("any")]


def assign_inner_folds(dataset: Dataset, outer_fold: int, seed: int) -> np.ndarray:
    """Return shape (len(dataset.rows),): each training row's inner fold, and 0 in `outer_fold`."""
    rows = dataset.rows[dataset.rows.fold != outer_fold]
    inner_folds = np.zeros(len(dataset.rows), int)
    inner_folds[rows.index] = rows.speaker.map(extend_partition({}, rows, INNER_FOLD_COUNT, seed))
    return inner_folds


def merge_scores(fold_scores: Iterable[np.ndarray]) -> np.ndarray:
    """Return one array from `fold_scores` of equal shape, each NaN outside its own cases."""
    return np.fmax.reduce(list(fold_scores))
