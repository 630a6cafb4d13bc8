"""The workflow's short jobs on datasets: each reads its input files and writes its output."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from avdd.core.io import write_parquet
from avdd.experiment.datasets.cohort import add_repeat_folds, select_cohort
from avdd.experiment.datasets.feature_store import write_features
from avdd.experiment.datasets.partitions import DatasetPartition
from avdd.experiment.datasets.user_tables import import_feature_table


def write_cohort(
    recordings: pd.DataFrame,
    partition: DatasetPartition,
    inspected_path: str,
    list_paths: Sequence[str],
    max_excluded: float,
    output_path: str,
) -> None:
    """Write the cohort of `recordings`. Any published lists at `list_paths` give its folds."""
    # Each list is at data/lst/{corpus}/{name}.json.
    lists_directory = Path(list_paths[0]).parents[1] if list_paths else None
    inspected = pd.read_parquet(inspected_path)
    cohort = select_cohort(recordings, inspected, partition.folds, lists_directory, max_excluded)
    write_parquet(add_repeat_folds(cohort, partition.later_repeats), output_path)


def write_imported_features(
    table_path: str,
    inspected_path: str,
    feature_set: str,
    dataset: str,
    origins: Sequence[tuple[str, str]],
    output_path: str,
) -> None:
    """Write the rows of the usable recordings in the user's table as a features file."""
    inspected = pd.read_parquet(inspected_path)
    recordings = inspected.recording[inspected.reason == ""].tolist()
    features = import_feature_table(Path(table_path), feature_set, dataset, recordings, origins)
    write_features(features, output_path)
