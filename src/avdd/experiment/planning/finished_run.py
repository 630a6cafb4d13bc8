"""`avdd.load_dataset`: the features and the folds of a finished run, for scikit-learn."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from avdd.core.errors import AvddError, format_suggestion
from avdd.core.io import PathLike
from avdd.experiment.config.keys import GENDERS, Design, ExperimentKey
from avdd.experiment.corpora.manifest import METADATA_COLUMNS
from avdd.experiment.datasets.dataset import SPLIT_FOLDS, Dataset, select_rows
from avdd.experiment.datasets.feature_store import read_features
from avdd.experiment.planning.layout import RESULTS_DIRECTORY, Layout


class LoadedDataset(NamedTuple):
    """The rows that a run trained and tested on, in its order.

    Attributes:
        features: Unscaled, and indexed by recording.
        recordings: With the same index: `path`, `speaker`, `label` and the other metadata, any
            targets, and `fold`, which is 0 for a row that is never tested on.
        cv: The row indices of the training set and of the test set of each fold.
    """

    features: pd.DataFrame
    recordings: pd.DataFrame
    cv: list[tuple[np.ndarray, np.ndarray]]


def load_dataset(
    directory: PathLike,
    dataset: str,
    audio_type: str,
    feature_sets: str | Sequence[str] = ("compare",),
    *,
    gender: str = "both",
    repeat: int = 1,
) -> LoadedDataset:
    """Return the usable, labelled recordings of `dataset` and `audio_type` in a finished run.

    Args:
        directory: The run's working directory, or its `results` directory.
        dataset: A name in the run's `datasets`.
        audio_type: One of its audio types, but not `combined`.
        feature_sets: Names of files in `results/features`, whose columns are concatenated.
        gender: `both`, `male` or `female`.
        repeat: The repeat of the cross-validation, counted from 1.

    Raises:
        AvddError: If the run lacks one of these, or its features are older than its cohort.
    """
    root = Path(directory).expanduser()
    root = root / RESULTS_DIRECTORY if (root / RESULTS_DIRECTORY).is_dir() else root

    def find_file(pattern: str, **wildcards: str) -> Path:
        path = Path(pattern.format(dataset=dataset, audio_type=audio_type, **wildcards))
        path = root / path.relative_to(RESULTS_DIRECTORY)
        if not path.is_file():
            names = sorted(other.stem for other in path.parent.glob("*.parquet"))
            advice = format_suggestion(path.stem, names) if names else "Run the workflow first."
            raise AvddError(f"load_dataset: {path} does not exist. {advice}")
        return path

    if gender not in GENDERS:
        raise AvddError(f"load_dataset: gender '{gender}'. {format_suggestion(gender, GENDERS)}")
    cohort = pd.read_parquet(find_file(Layout.COHORT))
    if repeat != 1 and f"fold_repeat{repeat}" not in cohort:
        raise AvddError(f"load_dataset: the run has no repeat {repeat}.")
    key = ExperimentKey(dataset, audio_type, gender)
    data = Dataset(*key, select_rows([cohort], gender)).select_repeat(repeat)
    names = [feature_sets] if isinstance(feature_sets, str) else feature_sets
    paths = {name: find_file(Layout.FEATURES, feature_set=name, variant="") for name in names}
    index = pd.Index(data.rows.recording)
    folds = np.where(data.rows.case >= 0, data.test_folds, 0)
    is_trained_on = (data.rows.fold == SPLIT_FOLDS["train"]) | (data.design is not Design.FIXED)
    cv = [
        (np.flatnonzero(is_trained_on & (folds != fold)), np.flatnonzero(folds == fold))
        for fold in np.unique(folds[folds > 0])
    ]
    # A cohort has the targets and any `split` between the metadata and `global_speaker`.
    columns = ["path", *cohort.loc[:, METADATA_COLUMNS[0] : "global_speaker"].columns[:-1]]
    recordings = data.rows[columns].assign(fold=folds).set_index(index)
    return LoadedDataset(_read_feature_frame(paths, index), recordings, cv)


def _read_feature_frame(paths: dict[str, Path], recordings: pd.Index) -> pd.DataFrame:
    tables = {name: read_features(path) for name, path in paths.items()}
    for name, table in tables.items():
        if not set(recordings) <= set(table.recordings):
            raise AvddError(f"load_dataset: {paths[name]} is out of date. Run the workflow again.")
    counts = Counter(column for table in tables.values() for column in table.columns)
    columns = [
        f"{name}:{column}" if counts[column] > 1 else column
        for name, table in tables.items()
        for column in table.columns
    ]
    values = np.hstack([table.get_values(recordings.tolist()) for table in tables.values()])
    return pd.DataFrame(values, recordings, columns)
