"""Reading the test predictions."""

import numpy as np
import pandas as pd

from avdd.experiment.datasets.dataset import Dataset

# A system and a balancing.
type Method = tuple[str, str]


def read_method_scores(path: str, dataset: Dataset) -> dict[Method, np.ndarray]:
    """Return the scores of `dataset` in predictions.parquet at `path`, in the config's order.

    Returns:
        By method, shape (repeats, len(dataset.cases)).
    """
    predictions = pd.read_parquet(
        path,
        columns=["system", "balancing", "repeat", "recording", "score"],
        filters=[(name, "=", value) for name, value in dataset.key_columns.items()],
    )
    case_indices = pd.Index(dataset.cases.recording).get_indexer(predictions.recording)
    shape = (predictions["repeat"].max(), len(dataset.cases))
    by_method = predictions.assign(case=case_indices).groupby(["system", "balancing"], sort=False)
    scores = {}
    for _, rows in by_method:
        values = scores[rows.system.iloc[0], rows.balancing.iloc[0]] = np.full(shape, np.nan)
        values[rows["repeat"] - 1, rows.case] = rows.score
    return scores


def read_task_predictions(path: str, dataset: str, audio_type: str) -> pd.DataFrame:
    """Return the rows of every model of `dataset` and `audio_type` in predictions.parquet."""
    filters = [("dataset", "=", dataset), ("audio_type", "=", audio_type)]
    return pd.read_parquet(path, filters=filters)


def find_misclassified(predictions: pd.DataFrame) -> pd.DataFrame:
    """Return `recording` and `prediction_count` where all of a task's `predictions` are wrong."""
    is_wrong = (predictions.predicted != predictions.label).groupby(predictions.recording)
    return is_wrong.size()[is_wrong.all()].reset_index(name="prediction_count")
