"""The workflow's short jobs on datasets: each reads its input files and writes its output."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from avdd.core.io import write_parquet
from avdd.experiment.config.keys import get_base_name
from avdd.experiment.datasets.cohort import add_repeat_folds, select_cohort
from avdd.experiment.datasets.feature_import import DatasetOrigins, import_feature_table
from avdd.experiment.datasets.feature_store import write_features
from avdd.experiment.datasets.partitions import DatasetPartition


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
    table_path: str, cohort_path: str, feature_set: str, origins: DatasetOrigins, output_path: str
) -> None:
    """Write the rows of the usable recordings in the user's table as a features file."""
    cohort, name = pd.read_parquet(cohort_path), get_base_name(feature_set)
    write_features(import_feature_table(Path(table_path), name, cohort, origins), output_path)
