"""Joining the results of the regression's jobs into the two regression tables."""

from collections.abc import Sequence

import pandas as pd

from avdd.core.constants import EXPERIMENT_COLUMNS
from avdd.core.io import read_csv, write_csv, write_parquet


def collect_regression_tables(
    metric_paths: Sequence[str],
    prediction_paths: Sequence[str],
    metrics_output_path: str,
    predictions_output_path: str,
) -> None:
    """Write regression.csv and regression_predictions.parquet from one file of each per job."""
    metrics = pd.concat(map(read_csv, metric_paths))
    # The job of every system reports the same baselines; they follow the last system's rows.
    keys = [*EXPERIMENT_COLUMNS, "system", "target", "evaluation"]
    write_csv(metrics.drop_duplicates(keys, keep="last"), metrics_output_path)
    write_parquet(pd.concat(map(pd.read_parquet, prediction_paths)), predictions_output_path)
