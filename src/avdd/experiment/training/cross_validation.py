"""One fold of one system: its models, its test predictions and its metrics."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from avdd.core.constants import HEALTHY, PATHOLOGICAL
from avdd.core.errors import AvddError
from avdd.experiment.config.keys import Design, Split
from avdd.experiment.config.settings import SystemDefinition, TrainingSettings
from avdd.experiment.datasets.dataset import SPLIT_FOLDS, Dataset
from avdd.experiment.evaluation.metrics import compute_fold_metrics
from avdd.experiment.evaluation.predictions import RATIO_COLUMN
from avdd.experiment.training.balancing.base import BalancedRows
from avdd.experiment.training.designs import fit_fixed_split, score_out_of_fold
from avdd.experiment.training.detectors import export_models
from avdd.experiment.training.fit import TrainedSystem, score_cases, train_system
from avdd.models.model import Detector
from avdd.tables.values import (
    align_rows,
    format_recordings,
    parse_numbers,
    read_value_table,
    select_dataset_rows,
)


class FoldResult(NamedTuple):
    """One model per balancing, and the fold's rows of predictions.parquet and folds.csv."""

    models: dict[str, Detector]
    predictions: pd.DataFrame
    metrics: pd.DataFrame


def train_split(
    dataset: Dataset, system: str, split: Split, settings: TrainingSettings
) -> FoldResult:
    """Return `train_fold` on `split`. Repeat r equals a run whose seed is higher by r - 1."""
    if dataset.design is Design.LEAVE_ONE_SPEAKER_OUT:
        return _train_without_each_speaker(dataset, system, settings)
    if dataset.design is Design.FIXED:
        return _train_fixed_split(dataset, system, settings)
    settings = settings.model_copy(update={"seed": (settings.seed + split.repeat - 1) % 2**32})
    return train_fold(dataset.select_repeat(split.repeat), system, split.fold, settings)


def train_fold(dataset: Dataset, system: str, fold: int, settings: TrainingSettings) -> FoldResult:
    """Train `system` on the rows of `dataset` outside `fold`, and evaluate it on those inside."""
    test_mask = dataset.rows.fold == fold
    trained = train_system(dataset, ~test_mask, system, settings)
    test_scores = score_cases(dataset, test_mask, trained)
    return FoldResult(
        export_models(dataset, ~test_mask, system, trained),
        _build_predictions(dataset, system, fold, test_scores),
        _build_metrics(dataset, system, fold, trained, test_scores),
    )


def _train_without_each_speaker(
    dataset: Dataset, system: str, settings: TrainingSettings
) -> FoldResult:
    """Return every speaker's scores as one pooled fold. The oracle is a fit to all speakers."""
    scores = score_out_of_fold(dataset, dataset.test_folds, system, settings)
    trained = train_system(dataset, dataset.rows.fold > 0, system, settings)
    pooled = _pool_folds(dataset)
    return FoldResult(
        {},
        _build_predictions(pooled, system, 1, scores),
        _build_metrics(pooled, system, 1, trained, scores),
    )


def _pool_folds(dataset: Dataset) -> Dataset:
    return replace(dataset, rows=dataset.rows.assign(fold=1))


def _train_fixed_split(dataset: Dataset, system: str, settings: TrainingSettings) -> FoldResult:
    fit, fold = fit_fixed_split(dataset, system, settings), SPLIT_FOLDS["test"]
    scores = fit.score_test_cases()
    ratios = [fit.compute_log_likelihood_ratios(*item) for item in scores.items()]
    predictions = _build_predictions(dataset, system, fold, scores)
    return FoldResult(
        fit.export_models(),
        predictions.assign(**{RATIO_COLUMN: np.concatenate(ratios)}),
        _build_metrics(dataset, system, fold, fit.trained, scores),
    )


def evaluate_outside_split(
    dataset: Dataset, system: str, split: Split, definition: SystemDefinition
) -> FoldResult:
    """Return the test results of `split` from the predictions of `definition`, under `none`."""
    dataset, fold = dataset.select_repeat(split.repeat), split.fold
    scores = read_outside_scores(dataset, system, definition)
    if dataset.design is Design.LEAVE_ONE_SPEAKER_OUT:
        dataset = _pool_folds(dataset)
    test_mask = (dataset.cases.fold == fold).to_numpy()
    evaluations = {"test": (dataset.cases.is_pathological.to_numpy()[test_mask], scores[test_mask])}
    return FoldResult(
        {},
        _build_predictions(dataset, system, fold, {"none": scores}),
        pd.DataFrame(_build_metric_rows(dataset, system, "none", fold, evaluations)),
    )


def _build_predictions(
    dataset: Dataset, system: str, fold: int, test_scores: Mapping[str, np.ndarray]
) -> pd.DataFrame:
    cases = dataset.cases[dataset.cases.fold == fold]
    folds_by_case = dict(zip(dataset.rows.case, dataset.test_folds, strict=True))
    score = np.concatenate([values[cases.index] for values in test_scores.values()])
    case_columns = ("recording", "speaker", "label")
    return pd.DataFrame(
        {
            **dataset.key_columns,
            "system": system,
            "balancing": np.repeat(list(test_scores), len(cases)),
            "repeat": dataset.repeat,
            "fold": np.tile(cases.index.map(folds_by_case).to_numpy(int), len(test_scores)),
            **{name: np.tile(cases[name].to_numpy(str), len(test_scores)) for name in case_columns},
            "predicted": np.where(score > 0, PATHOLOGICAL, HEALTHY),
            "score": score,
            "caveat": dataset.caveat,
            **({RATIO_COLUMN: np.nan} if dataset.design is Design.FIXED else {}),
        }
    )


def _build_metrics(
    dataset: Dataset,
    system: str,
    fold: int,
    trained: Mapping[str, TrainedSystem],
    test_scores: Mapping[str, np.ndarray],
) -> pd.DataFrame:
    is_pathological = dataset.cases.is_pathological.to_numpy()
    test_mask = (dataset.cases.fold == fold).to_numpy()
    is_trained_on = ~np.isnan(next(iter(trained.values())).training_scores)
    training = dataset.select_cases(is_trained_on)
    rows = []
    for balancing, result in trained.items():
        training_scores = training.aggregate_scores(result.training_scores, result.fusion_weights)
        evaluations = {
            "test": (is_pathological[test_mask], test_scores[balancing][test_mask]),
            "oracle": (training.cases.is_pathological.to_numpy(), training_scores),
        }
        # A synthetic vowel belongs to no visit, so a combined model has no resampled oracle.
        if balanced := result.balanced_rows.get(dataset.audio_type):
            row_scores = result.training_scores[is_trained_on]
            resampled_scores = balanced.mixing_matrix @ row_scores
            evaluations["oracle_resampled"] = (balanced.y == 1, resampled_scores)
        all_balanced = result.balanced_rows.values()
        rows += _build_metric_rows(dataset, system, balancing, fold, evaluations, all_balanced)
    return pd.DataFrame(rows)


def _build_metric_rows(
    dataset: Dataset,
    system: str,
    balancing: str,
    fold: int,
    evaluations: Mapping[str, tuple[np.ndarray, np.ndarray]],
    all_balanced: Collection[BalancedRows] = (),
) -> list[dict[str, object]]:
    """Return a row of folds.csv for the labels and scores of each of `evaluations`."""
    test_count = int((dataset.cases.fold == fold).sum())
    train_count = len(dataset.cases) - test_count
    if dataset.design is Design.LEAVE_ONE_SPEAKER_OUT:
        train_count = round(test_count * (1 - 1 / dataset.cases.speaker.nunique()))
    elif dataset.design is Design.FIXED:
        train_count = len(dataset.select_cases(dataset.rows.fold == SPLIT_FOLDS["train"]).cases)
    return [
        {
            **dataset.key_columns,
            "system": system,
            "balancing": balancing,
            "evaluation": evaluation,
            "repeat": dataset.repeat,
            "fold": fold,
            **compute_fold_metrics(labels, scores),
            "n_train": train_count,
            "n_test": test_count,
            "rows_added": sum(balanced.added_count for balanced in all_balanced),
            "rows_removed": sum(balanced.removed_count for balanced in all_balanced),
            "note": "; ".join(
                dict.fromkeys(balanced.note for balanced in all_balanced if balanced.note)
            ),
            "preprocessing": dataset.preprocessing,
            "caveat": dataset.caveat,
        }
        for evaluation, (labels, scores) in evaluations.items()
    ]


def read_outside_scores(dataset: Dataset, system: str, definition: SystemDefinition) -> np.ndarray:
    """Return shape (len(dataset.cases),): the scores of `definition`, less its threshold.

    Rows of recordings outside `dataset` are ignored.

    Raises:
        AvddError: If a recording has no row, several rows, no number, or another fold.
    """
    path, repeat = Path(str(definition.predictions)), dataset.repeat
    table = read_value_table(path, ["recording", "fold", "score"])
    table = select_dataset_rows(table, dataset.name)
    subject = f"system {system}: {path}, for {dataset.name} {dataset.audio_type}"
    if "gender" in table and "both" in set(table.gender):
        # As in predictions.parquet, the column names the model; otherwise it is the speaker's sex.
        has_own_model = dataset.gender in set(table.gender)
        table = table[table.gender == (dataset.gender if has_own_model else "both")]
    if "repeat" in table:
        table = table[table["repeat"].astype(str).str.removesuffix(".0") == str(repeat)]
        subject += f" in repeat {repeat}"
    elif repeat > 1:
        raise AvddError(f"system {system}: {path} needs a `repeat` column, counted from 1.")
    if "audio_type" in table:
        table = table[table.audio_type != "combined"]
    is_scored = (dataset.rows.case >= 0).to_numpy()
    recordings = dataset.rows.recording[is_scored]
    rows = align_rows(table, recordings.tolist(), f"{subject},")
    folds, scores = parse_numbers(rows[["fold", "score"]], f"{subject},").T
    if len(misplaced := recordings[folds != dataset.test_folds[is_scored]]):
        raise AvddError(
            f"{subject}, has another fold than this run for "
            f"{format_recordings(sorted(misplaced))}. A paired comparison needs the same folds: "
            "results/tables/predictions.parquet lists them after a run of any other system."
        )
    row_scores = np.full(len(dataset.rows), np.nan)
    row_scores[is_scored] = scores - definition.threshold
    return dataset.aggregate_scores(row_scores)
