"""Reading the test predictions, and the per-recording tables, which name speakers and paths."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np
import pandas as pd

from avdd.core.constants import KEY_COLUMNS, PATHOLOGICAL
from avdd.core.io import atomic_write, format_csv, write_csv
from avdd.experiment.config.keys import ExperimentKey
from avdd.experiment.datasets.dataset import Dataset
from avdd.experiment.datasets.loader import DatasetLoader
from avdd.experiment.evaluation.comparisons import Method
from avdd.experiment.evaluation.probabilities import predict_held_out_probabilities

# The key `gender` is the model's, so the speaker's is renamed.
_CASE_COLUMNS = [
    "recording", "path", "member", "start", "end", "speaker", "visit", "speaker_gender", "age",
    "date", "diagnosis", "site", "device", "duration", "label",
]  # fmt: skip
_RESULT_COLUMNS = ["predicted", "score", "probability", "is_correct", "caveat"]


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


def write_recording_tables(
    loader: DatasetLoader,
    experiments: Sequence[ExperimentKey],
    predictions_path: str,
    prevalence: float,
    output_paths: tuple[str, str],
) -> None:
    """Write recordings.csv and misclassified.csv, one experiment at a time.

    Args:
        loader: The cohorts of `experiments`.
        experiments: In the order of the plan, so that those of one audio type are adjacent.
        predictions_path: tables/predictions.parquet.
        prevalence: The share of patients that the probabilities assume.
        output_paths: The two files, in that order.
    """
    misclassified = []
    with (
        atomic_write(output_paths[0]) as temporary_path,
        temporary_path.open("w", encoding="utf-8", newline="") as file,
    ):
        for task, keys in groupby(experiments, lambda key: (key.dataset, key.audio_type)):
            predictions = read_task_predictions(predictions_path, *task)
            counts = find_misclassified(predictions)
            for table in _iter_tables(loader, list(keys), predictions, prevalence):
                text = format_csv(table)
                file.write(text.partition("\n")[2] if file.tell() else text)
                rows = table[["dataset", "audio_type", *_CASE_COLUMNS, "caveat"]]
                misclassified.append(rows.drop_duplicates("recording").merge(counts))
    table = pd.concat(misclassified).drop_duplicates(["dataset", "audio_type", "recording"])
    write_csv(table[[*table.columns.drop("caveat"), "caveat"]], output_paths[1])


def _iter_tables(
    loader: DatasetLoader,
    keys: Sequence[ExperimentKey],
    predictions: pd.DataFrame,
    prevalence: float,
) -> Iterator[pd.DataFrame]:
    for key in keys:
        cases = loader.load_dataset(key).cases.rename(columns={"gender": "speaker_gender"})
        rows = predictions[predictions.gender == key.gender]
        table = rows.drop(columns="speaker").assign(
            probability=_compute_probabilities(rows, prevalence),
            is_correct=rows.predicted == rows.label,
        )
        table = table.drop(columns="label").merge(cases[_CASE_COLUMNS], on="recording")
        yield table[[*KEY_COLUMNS, "repeat", "fold", *_CASE_COLUMNS, *_RESULT_COLUMNS]]


def _compute_probabilities(rows: pd.DataFrame, prevalence: float) -> np.ndarray:
    is_pathological = (rows.label == PATHOLOGICAL).to_numpy()
    scores, folds, probabilities = rows.score.to_numpy(), rows.fold.to_numpy(), np.empty(len(rows))
    for indices in rows.groupby(["system", "balancing", "repeat"]).indices.values():
        probabilities[indices] = predict_held_out_probabilities(
            is_pathological[indices], scores[indices], folds[indices], prevalence
        )
    return probabilities
