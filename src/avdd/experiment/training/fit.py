"""Training a system on some rows of a dataset under several balancings, and scoring others."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pandas as pd

from avdd.core.errors import InsufficientDataError
from avdd.experiment.config import limits
from avdd.experiment.config.keys import COMBINED_WEIGHTS
from avdd.experiment.config.limits import MAX_EXACT_FIT_ROWS
from avdd.experiment.config.registry import System
from avdd.experiment.config.settings import SystemDefinition, TrainingSettings
from avdd.experiment.datasets.dataset import Dataset, Mask
from avdd.experiment.datasets.partitions import extend_partition, get_speaker_folds
from avdd.experiment.training.audio_estimators import AudioScorer, fit_audio_estimators
from avdd.experiment.training.balancing.base import BalancedRows
from avdd.experiment.training.fusion import fit_fusion_weights
from avdd.experiment.training.primal import PrimalTrainer
from avdd.experiment.training.trainer import GramTrainer, Trainer
from avdd.experiment.training.user_estimators import fit_estimators
from avdd.models.linear import Scaler
from avdd.models.model import Scorer

_FUSION_FOLD_COUNT = 3


@dataclass
class TrainedSystem:
    """A system under one balancing method. The mappings are by audio type."""

    # Shape (len(dataset.rows),): each training row's score, and NaN for the other rows.
    training_scores: np.ndarray
    scorers: dict[str, Scorer] = field(default_factory=dict)
    # An `audio_estimator` has these in place of `scorers`.
    audio_scorers: dict[str, AudioScorer] = field(default_factory=dict)
    balanced_rows: dict[str, BalancedRows] = field(default_factory=dict)
    # They sum to 1.
    fusion_weights: Mapping[str, float] = field(default_factory=dict)


def train_system(
    dataset: Dataset,
    train_mask: Mask,
    system: str,
    settings: TrainingSettings,
    validation_mask: Mask | None = None,
) -> dict[str, TrainedSystem]:
    """Scale, balance and fit, all on the training rows alone.

    Args:
        dataset: The rows, with the feature sets of `system`.
        train_mask: Shape (len(dataset.rows),); true for the training rows.
        system: A name in `SYSTEMS`, or one in `settings.system_definitions` that is trained.
        settings: The balancing methods and their parameters.
        validation_mask: Any rows under it choose an estimator's `search`, in place of inner folds.

    Returns:
        The trained system under each of `settings.get_balancings(system)`.

    Raises:
        InsufficientDataError: If the training rows lack a class.
    """
    trained = _train_audio_types(dataset, train_mask, system, settings, validation_mask)
    if dataset.learns_fusion:
        for name, scores in _score_inner_folds(dataset, train_mask, system, settings).items():
            trained[name].fusion_weights = fit_fusion_weights(dataset, scores)
        return trained
    is_combined = dataset.audio_type == "combined"
    for result in trained.values():
        result.fusion_weights = COMBINED_WEIGHTS if is_combined else {dataset.audio_type: 1.0}
    return trained


def _score_inner_folds(
    dataset: Dataset, train_mask: Mask, system: str, settings: TrainingSettings
) -> dict[str, np.ndarray]:
    """Return, by balancing, the out-of-fold score of each real training row; NaN for the others."""
    rows, folds = dataset.rows[train_mask], np.zeros(len(dataset.rows), int)
    partition = extend_partition({}, rows, _FUSION_FOLD_COUNT, settings.seed)
    folds[rows.index] = get_speaker_folds(rows.speaker, partition)
    scores = {name: np.full(len(folds), np.nan) for name in settings.get_balancings(system)}
    for fold in range(1, _FUSION_FOLD_COUNT + 1):
        test_mask = (folds == fold) & (dataset.rows.copy_index == 0).to_numpy()
        # With very few speakers, the other inner folds decide alone.
        with suppress(InsufficientDataError):
            trained = _train_audio_types(dataset, (folds > 0) & (folds != fold), system, settings)
            for name, values in _score_rows(dataset, test_mask, trained).items():
                scores[name][test_mask] = values[test_mask]
    return scores


def _train_audio_types(
    dataset: Dataset,
    train_mask: Mask,
    system: str,
    settings: TrainingSettings,
    validation_mask: Mask | None = None,
) -> dict[str, TrainedSystem]:
    row_count, definition = len(dataset.rows), settings.get_system(system)
    trained = {
        name: TrainedSystem(np.full(row_count, np.nan)) for name in settings.get_balancings(system)
    }
    for audio_type, rows in dataset.iter_audio_types(train_mask):
        dataset.check_classes(rows)
        if system in settings.audio_systems:
            for name, scorer, balanced, scores in fit_audio_estimators(rows, system, settings):
                result = trained[name]
                result.audio_scorers[audio_type] = scorer
                result.balanced_rows[audio_type] = balanced
                result.training_scores[rows.index] = scores
            continue
        with limits.reserve_memory(limits.estimate_fit_megabytes(len(rows))):
            if isinstance(definition, SystemDefinition):
                x, balance = (
                    dataset.get_feature_matrix(audio_type, rows),
                    partial(_balance_features, definition, settings),
                )
                validation = None
                if validation_mask is not None and validation_mask.any():
                    held_out = dict(dataset.iter_audio_types(validation_mask))[audio_type]
                    if held_out.is_pathological.nunique() == 2:
                        validation = held_out, dataset.get_feature_matrix(audio_type, held_out)
                fits = fit_estimators(definition, rows, x, balance, settings.seed, validation)
                for result, fit in zip(trained.values(), fits, strict=True):
                    result.scorers[audio_type] = fit.scorer
                    result.balanced_rows[audio_type] = fit.balanced_rows
                    result.training_scores[rows.index] = fit.training_scores
                continue
            trainer = create_trainer(dataset, audio_type, rows, definition)
            y, solutions = rows.is_pathological.to_numpy(int), []
            for balancing, result in trained.items():
                balanced = balance_rows(trainer, balancing, y, rows, settings)
                solution = trainer.fit(balanced)
                result.balanced_rows[audio_type] = balanced
                result.training_scores[rows.index] = solution.training_scores
                solutions.append(solution)
            scorers = trainer.create_scorers(solutions)
            for result, scorer in zip(trained.values(), scorers, strict=True):
                result.scorers[audio_type] = scorer
            del trainer
    return trained


def create_trainer(
    dataset: Dataset, audio_type: str, rows: pd.DataFrame, system: System | SystemDefinition
) -> Trainer:
    """Return the trainer of `system` on the features of `rows`, all of `audio_type`."""
    features = dataset.get_feature_matrix(audio_type, rows)
    linear_system, blocks = _get_scaling(system, dataset.get_block_widths(audio_type))
    return select_trainer_class(len(rows))(linear_system, features, blocks)


def create_gram_trainer(
    dataset: Dataset, rows: pd.DataFrame, system: System | SystemDefinition
) -> GramTrainer:
    """Like `create_trainer`, for a caller that needs the Gram matrix and limits `rows`."""
    features = dataset.get_feature_matrix(dataset.audio_type, rows)
    linear_system, blocks = _get_scaling(system, dataset.get_block_widths(dataset.audio_type))
    return GramTrainer(linear_system, features, blocks)


def _get_scaling(system: System | SystemDefinition, blocks: list[int]) -> tuple[System, list[int]]:
    """A user's estimator gets plain z-scores: those of `paper`, with all columns in one block."""
    return (system, blocks) if isinstance(system, System) else (System(()), [sum(blocks)])


def _balance_features(
    definition: SystemDefinition, settings: TrainingSettings, rows: pd.DataFrame, x: np.ndarray
) -> tuple[Scaler, dict[str, BalancedRows]]:
    linear_system, blocks = _get_scaling(definition, [x.shape[1]])
    linear_system = replace(linear_system, clips_to_range=settings.clip_features)
    trainer = select_trainer_class(len(x))(linear_system, x, blocks)
    y = rows.is_pathological.to_numpy(int)
    return trainer.scaler, {
        name: balance_rows(trainer, name, y, rows, settings) for name in settings.balancing
    }


def balance_rows(
    trainer: Trainer,
    balancing: str,
    y: np.ndarray,
    rows: pd.DataFrame,
    settings: TrainingSettings,
) -> BalancedRows:
    """Apply the method `balancing` to the `rows` of `trainer`, whose class indices are `y`."""
    return trainer.balance(
        balancing, y, seed=settings.seed, smote=settings.smote, demographics=rows
    )


def score_cases(
    dataset: Dataset, test_mask: Mask, trained: Mapping[str, TrainedSystem]
) -> dict[str, np.ndarray]:
    """Score the rows of `dataset` under `test_mask` with the result of `train_system`.

    Returns:
        By balancing, shape (len(dataset.cases),); NaN for the cases outside `test_mask`.
    """
    return {
        name: dataset.aggregate_scores(scores, trained[name].fusion_weights)
        for name, scores in _score_rows(dataset, test_mask, trained).items()
    }


def _score_rows(
    dataset: Dataset, test_mask: Mask, trained: Mapping[str, TrainedSystem]
) -> dict[str, np.ndarray]:
    scores = {name: np.full(len(dataset.rows), np.nan) for name in trained}
    for audio_type, rows in dataset.iter_audio_types(test_mask):
        if rows.empty:
            continue
        if audio_scorer := next(iter(trained.values())).audio_scorers.get(audio_type):
            signals = audio_scorer.load_signals(rows)
            for name, result in trained.items():
                scores[name][rows.index] = result.audio_scorers[audio_type](signals)
            continue
        scorers = {name: result.scorers[audio_type] for name, result in trained.items()}
        z = next(iter(scorers.values())).scaler(dataset.get_feature_matrix(audio_type, rows))
        for name, scorer in scorers.items():
            scores[name][rows.index] = scorer.score_scaled(z)
    return scores


def score_fold(
    dataset: Dataset, train_mask: Mask, test_mask: Mask, system: str, settings: TrainingSettings
) -> np.ndarray:
    """Train `system` on the rows under `train_mask`, and score those under `test_mask`.

    Returns:
        Shape (balancings, len(dataset.cases)); NaN outside `test_mask`.
    """
    trained = train_system(dataset, train_mask, system, settings)
    return np.array(list(score_cases(dataset, test_mask, trained).values()))


def select_trainer_class(row_count: int) -> type[GramTrainer | PrimalTrainer]:
    """Return the `Trainer` for `row_count` training rows."""
    return GramTrainer if row_count <= MAX_EXACT_FIT_ROWS else PrimalTrainer
