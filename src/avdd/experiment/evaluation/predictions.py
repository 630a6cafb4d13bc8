"""The test predictions: reading and evaluating them, and the per-recording tables.

Those tables name speakers and paths.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np
import pandas as pd

from avdd.core.constants import KEY_COLUMNS, LABELS, PATHOLOGICAL
from avdd.core.errors import AvddError
from avdd.core.io import atomic_write, format_csv, write_csv
from avdd.experiment.config.keys import Design, ExperimentKey
from avdd.experiment.datasets.dataset import Dataset
from avdd.experiment.datasets.loader import DatasetLoader
from avdd.experiment.evaluation.bootstrap import SpeakerBootstrap
from avdd.experiment.evaluation.comparisons import CaseEvaluator, Method, summarize_metrics
from avdd.experiment.evaluation.probabilities import predict_held_out_probabilities
from avdd.models.model import PlattScaling

# Under a fixed partition, predictions.parquet has each score as calibrated without the test rows.
RATIO_COLUMN = "log_likelihood_ratio"
# The key `gender` is the model's, so the speaker's is renamed.
_CASE_COLUMNS = [
    "recording", "path", "member", "start", "end", "speaker", "visit", "speaker_gender", "age",
    "date", "diagnosis", "site", "device", "duration", "label",
]  # fmt: skip
_RESULT_COLUMNS = ["predicted", "score", "probability", "is_correct", "caveat"]


def evaluate(predictions: pd.DataFrame, *, bootstrap: int = 2000, seed: int = 0) -> pd.DataFrame:
    """Return the metrics of `predictions`, with 95% CIs from resampling speakers.

    Args:
        predictions: One row per recording, as in predictions.parquet. It needs `speaker`, `label`
            (`healthy` or `pathological`) and `score`. The decision is `predicted` or, without that
            column, a score above 0. With `fold`, and any `repeat`, a metric is the mean over the
            folds, and its CI allows for the variation of training. With `age` and
            `speaker_gender`, as in recordings.csv, the matched metrics are given too.
        bootstrap: The number of resamples.
        seed: The seed of the resamples.

    Returns:
        One row per value of those of `dataset`, `audio_type`, `gender`, `system`, `balancing` and
        `test_dataset` that are columns. It has `uar`, `auc`, `uar_matched`, `auc_matched`,
        `sensitivity` and `specificity`, each with `_low` and `_high`; `n`; and `speakers`.

    Raises:
        AvddError: If a column is missing or has an invalid value.
    """
    _check_predictions(predictions)
    keys = [name for name in (*KEY_COLUMNS, "test_dataset") if name in predictions]
    groups = predictions.groupby(keys, sort=False, dropna=False) if keys else [((), predictions)]
    return pd.DataFrame(
        dict(zip(keys, values, strict=True)) | _evaluate_method(rows, bootstrap, seed)
        for values, rows in groups
    )


def _check_predictions(predictions: pd.DataFrame) -> None:
    if missing := [name for name in ("speaker", "label", "score") if name not in predictions]:
        raise AvddError(f"evaluate: the predictions have no column `{missing[0]}`.")
    if predictions.empty:
        raise AvddError("evaluate: the predictions have no rows.")
    for name, column in predictions.filter(["speaker", "fold", "repeat"]).items():
        if column.isna().any():
            raise AvddError(f"evaluate: `{name}` is missing in {column.isna().sum():,} rows.")
    for name, column in predictions.filter(["label", "predicted"]).items():
        for value in column[~column.isin(LABELS)]:
            raise AvddError(f"evaluate: `{name}` has {value!r}; it takes {' or '.join(LABELS)}.")
    if not np.isfinite(pd.to_numeric(predictions.score, "coerce").astype(float)).all():
        raise AvddError("evaluate: every `score` must be a finite number.")


def _evaluate_method(rows: pd.DataFrame, resample_count: int, seed: int) -> dict[str, float]:
    # Sorting aligns the repeats, and makes the resamples independent of the order of the rows.
    identifiers = [name for name in ("speaker", "recording", "label") if name in rows]
    rows = rows.sort_values([*identifiers, "score"])
    repeats = [group for _, group in rows.groupby("repeat")] if "repeat" in rows else [rows]
    if not all(np.array_equal(group[identifiers], repeats[0][identifiers]) for group in repeats):
        raise AvddError("evaluate: every `repeat` of a method must hold the same recordings.")
    first = repeats[0].reset_index(drop=True)
    cases = first.assign(
        is_pathological=first.label == PATHOLOGICAL,
        age=first.get("age", np.nan) if "speaker_gender" in first else np.nan,
        gender=first.speaker_gender.fillna("") if "speaker_gender" in first else "",
    )

    def stack_repeats(column: str) -> np.ndarray:
        return np.array([group[column] for group in repeats])

    if "fold" in rows:
        folds = stack_repeats("fold")
        if (cases.groupby("fold").label.nunique() < 2).all():  # leave-one-speaker-out is pooled
            folds = np.ones(folds.shape, int)
        bootstrap = SpeakerBootstrap(cases, seed, resample_count, folds)
    elif len(repeats) > 1:
        raise AvddError("evaluate: predictions with several values of `repeat` need `fold`.")
    else:
        bootstrap = SpeakerBootstrap.for_fixed_model(cases, seed, resample_count)
    is_flagged = stack_repeats("predicted") == PATHOLOGICAL if "predicted" in rows else None
    replicates = CaseEvaluator(cases, bootstrap).resample(
        stack_repeats("score").astype(float), is_flagged
    )
    return summarize_metrics(replicates) | {"n": len(cases), "speakers": cases.speaker.nunique()}


def read_method_scores(
    path: str, dataset: Dataset, column: str = "score"
) -> dict[Method, np.ndarray]:
    """Return the scores of `dataset` in predictions.parquet at `path`, in the config's order.

    Returns:
        By method, shape (repeats, len(dataset.cases)).
    """
    predictions = pd.read_parquet(
        path,
        columns=["system", "balancing", "repeat", "recording", column],
        filters=[(name, "=", value) for name, value in dataset.key_columns.items()],
    )
    case_indices = pd.Index(dataset.cases.recording).get_indexer(pd.Index(predictions.recording))
    shape = (predictions["repeat"].max(), len(dataset.cases))
    by_method = predictions.assign(case=case_indices).groupby(["system", "balancing"], sort=False)
    scores = {}
    for _, rows in by_method:
        values = scores[rows.system.iloc[0], rows.balancing.iloc[0]] = np.full(shape, np.nan)
        values[rows["repeat"] - 1, rows.case] = rows[column]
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
        dataset = loader.load_dataset(key)
        cases = dataset.cases.rename(columns={"gender": "speaker_gender"})
        rows = predictions[predictions.gender == key.gender]
        table = rows.drop(columns="speaker").assign(
            probability=_compute_probabilities(rows, dataset, prevalence),
            is_correct=rows.predicted == rows.label,
        )
        table = table.drop(columns="label").merge(cases[_CASE_COLUMNS], on="recording")
        yield table[[*KEY_COLUMNS, "repeat", "fold", *_CASE_COLUMNS, *_RESULT_COLUMNS]]


def _compute_probabilities(rows: pd.DataFrame, dataset: Dataset, prevalence: float) -> np.ndarray:
    if dataset.design is Design.FIXED:
        return PlattScaling(1, 0, prevalence).compute_probability(rows[RATIO_COLUMN].to_numpy())
    if dataset.design is Design.LEAVE_ONE_SPEAKER_OUT:
        rows = rows.assign(fold=rows.recording.map(dataset.cases.set_index("recording").fold))
    is_pathological = (rows.label == PATHOLOGICAL).to_numpy()
    scores, folds, probabilities = rows.score.to_numpy(), rows.fold.to_numpy(), np.empty(len(rows))
    for indices in rows.groupby(["system", "balancing", "repeat"]).indices.values():
        probabilities[indices] = predict_held_out_probabilities(
            is_pathological[indices], scores[indices], folds[indices], prevalence
        )
    return probabilities
