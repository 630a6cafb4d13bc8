"""The interface of a study, its inputs, and the table helpers that studies share."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol, runtime_checkable
from zipfile import BadZipFile

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.lib.npyio import NpzFile

from avdd.core.constants import EXPERIMENT_COLUMNS
from avdd.core.errors import AvddError
from avdd.core.io import PathLike, atomic_write
from avdd.experiment.config.keys import ExperimentKey
from avdd.experiment.config.registry import System
from avdd.experiment.config.settings import SystemStudySettings, TrainingSettings
from avdd.experiment.datasets.dataset import Dataset
from avdd.experiment.datasets.loader import DatasetLoader
from avdd.experiment.datasets.partitions import extend_partition
from avdd.experiment.reporting.display import Table
from avdd.experiment.reporting.figures.panels import Panel

type Tables = Mapping[str, pd.DataFrame]
type Row = dict[str, object]
type FoldArrays = Mapping[str, np.ndarray]

INNER_FOLD_COUNT = 4
# The only array of a system whose `compute_fold` raised InsufficientDataError.
INSUFFICIENT_DATA = "insufficient_data"


@dataclass(frozen=True)
class Scope:
    """The systems and rows that a study trains on.

    Attributes:
        systems: In place of the configured systems.
        is_linear_only: Whether it skips a user's estimators.
        includes_combined: Whether it covers the audio type `combined`.
        includes_audio_estimators: Whether it trains those; a fit may take hours.
        includes_copies: Whether it trains on the systems' augmented copies.
    """

    systems: Sequence[str] = ()
    is_linear_only: bool = False
    includes_combined: bool = True
    includes_audio_estimators: bool = False
    includes_copies: bool = True


@dataclass
class StudyInputs[StudySettings]:
    """The data and settings of one study.

    Attributes:
        predictions_path: tables/predictions.parquet, for a study that reads predictions.
        fold_paths: The files of a `FoldStudy`'s fold jobs, by experiment and fold.
        model_paths: The fold models, by experiment, system, balancing and fold.
        notes: What the study skipped, and why. They go into the report, so name no speaker.
    """

    loader: DatasetLoader
    experiments: Sequence[ExperimentKey]
    settings: StudySettings
    threads: int = 1
    predictions_path: str = ""
    fold_paths: Mapping[tuple[ExperimentKey, int], str] = field(default_factory=dict)
    model_paths: Mapping[tuple[ExperimentKey, str, str, int], str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def select_systems(self, scope: Scope) -> list[str]:
        """Return the systems that a study of `scope` trains, and add a note for each other one."""
        settings = self.settings
        if scope.systems:
            return list(scope.systems)
        assert isinstance(settings, SystemStudySettings)
        selected = []
        for name in settings.systems:
            system = settings.get_system(name)
            if name in settings.audio_systems and not scope.includes_audio_estimators:
                self.notes.append(f"{name} is skipped: this study trains no audio estimator")
            elif isinstance(system, System) or not (system.predictions or scope.is_linear_only):
                selected.append(name)
            elif system.predictions:
                self.notes.append(f"{name} is skipped: outside predictions cannot be retrained")
            else:
                self.notes.append(f"{name} is skipped: this study needs a built-in classifier")
        return selected

    def select_experiments(self, scope: Scope) -> list[ExperimentKey]:
        """Return the experiments that `scope` covers, and add a note for each other one."""
        selected = []
        for key in self.experiments:
            if scope.includes_combined or key.audio_type != "combined":
                selected.append(key)
            else:
                self.notes.append(
                    f"{key.dataset} combined is skipped: this study takes single audio types"
                )
        return selected

    def iter_fold_results(self, scope: Scope) -> Iterator[FoldResults]:
        """Yield what `compute_fold` returned for each system and experiment of `scope`.

        One for which a fold had too few speakers gets a note instead.
        """
        assert isinstance(self.settings, TrainingSettings)
        datasets = {key: self.loader.load_dataset(key) for key in self.select_experiments(scope)}
        for system in self.select_systems(scope):
            if self.settings.get_copy_count(system) and not scope.includes_copies:
                self.notes.append(f"this study trains {system} without its augmented copies")
            for key, dataset in datasets.items():
                folds = [read_fold_arrays(self.fold_paths[key, k], system) for k in dataset.folds]
                if any(INSUFFICIENT_DATA in arrays for arrays in folds):
                    self.notes.append(
                        f"{key.dataset} {key.audio_type} has too few speakers for this study"
                    )
                else:
                    yield FoldResults(system, dataset, folds)


class FoldResults(NamedTuple):
    """The arrays of `system` for each of `dataset.folds`. The dataset has no features."""

    system: str
    dataset: Dataset
    folds: list[FoldArrays]


@runtime_checkable
class Presentation(Protocol):
    """How a study's module shows its tables, if the one with the study's own name has rows."""

    # `Short name: subject`; the report's navigation shows the part before the colon.
    TITLE: str
    # The method, in a paragraph.
    DESCRIPTION: str

    def format_findings(self, tables: Tables) -> Iterable[str]:
        """Return one paragraph per result, as `subject: finding`."""

    def build_display_tables(self, tables: Tables) -> Iterable[Table]:
        """Return the tables that the report shows."""

    def plot_results(self, tables: Tables) -> Figure:
        """Return the study's figure."""


@runtime_checkable
class Study[StudySettings](Presentation, Protocol):
    """The members of a study's module, which an entry of `STUDIES` names."""

    def summarize(self, inputs: StudyInputs[StudySettings]) -> Tables:
        """Return the table with the study's name, and each of its entry's `extra_tables`."""


@runtime_checkable
class FoldStudy[StudySettings](Study[StudySettings], Protocol):
    """A `Study` whose fits are one job per fold, which a cluster can spread over nodes.

    Its `summarize` reads their results through `StudyInputs.iter_fold_results(SCOPE)`.
    """

    SCOPE: Scope

    def compute_fold(
        self, dataset: Dataset, system: str, settings: StudySettings, fold: int
    ) -> FoldArrays:
        """Return named numeric arrays, or raise InsufficientDataError."""


@runtime_checkable
class StudyWithPanels(Protocol):
    """A `Study` that also has single-panel figures for a manuscript."""

    def iter_panels(self, tables: Tables) -> Iterable[Panel]:
        """Return the panels of `tables`, as read back from their CSV files."""


def write_fold_arrays(arrays_by_system: Mapping[str, FoldArrays], path: PathLike) -> None:
    """Write one fold's arrays to `path`, in NumPy's .npz format."""
    members: dict[str, Any] = {
        f"{system}/{name}": values
        for system, arrays in arrays_by_system.items()
        for name, values in arrays.items()
    }
    with atomic_write(path) as temporary_path, temporary_path.open("wb") as file:
        np.savez(file, allow_pickle=False, **members)


def read_fold_arrays(path: PathLike, system: str) -> FoldArrays:
    """Return the arrays of `system` that `write_fold_arrays` wrote to `path`."""
    try:
        with Path(path).open("rb") as file, NpzFile(file, allow_pickle=False) as archive:
            names = (name for name in archive.files if name.startswith(f"{system}/"))
            return {name.partition("/")[2]: archive[name] for name in names}
    except (BadZipFile, ValueError, EOFError) as error:
        raise AvddError(f"{path} cannot be read ({error}). Delete it and run again.") from None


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


def assign_inner_folds(dataset: Dataset, outer_fold: int, seed: int) -> np.ndarray:
    """Return shape (len(dataset.rows),): each training row's inner fold, and 0 in `outer_fold`."""
    rows = dataset.rows[dataset.rows.fold != outer_fold]
    inner_folds = np.zeros(len(dataset.rows), int)
    inner_folds[rows.index] = rows.speaker.map(extend_partition({}, rows, INNER_FOLD_COUNT, seed))
    return inner_folds


def merge_scores(fold_scores: Iterable[np.ndarray]) -> np.ndarray:
    """Return one array from `fold_scores` of equal shape, each NaN outside its own cases."""
    return np.fmax.reduce(list(fold_scores))
