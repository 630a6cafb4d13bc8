"""The workflow's training jobs: each loads a dataset, fits or scores it, and writes its outputs."""

import sys
from collections.abc import Iterable, Sequence

import pandas as pd

from avdd.core.io import write_csv, write_parquet
from avdd.experiment.config.keys import Design, ExperimentKey, Split
from avdd.experiment.config.settings import (
    FinalModelSettings,
    RegressionSettings,
    SystemDefinition,
    TrainingSettings,
)
from avdd.experiment.datasets.loader import DatasetLoader
from avdd.experiment.training.cross_validation import evaluate_outside_split, train_split
from avdd.experiment.training.designs import fit_fixed_split
from avdd.experiment.training.detectors import train_final_models
from avdd.experiment.training.regressors import (
    RegressionTrainer,
    build_severity_model,
    run_regression,
)
from avdd.experiment.training.screening import build_screening_model
from avdd.models.model import Model, Regressor
from avdd.models.serialization import load_model, save_model, save_placeholder
from avdd.models.user_estimator import UnstorableEstimatorError


def write_fold(
    loader: DatasetLoader,
    key: ExperimentKey,
    system: str,
    split: Split,
    settings: TrainingSettings,
    *,
    predictions: str,
    metrics: str,
    models: Sequence[str] = (),
) -> None:
    """Train `split`; write to the paths `models` (by balancing), `predictions` and `metrics`."""
    dataset = loader.load_training_dataset(key, system, settings)
    result = train_split(dataset, system, split, settings)
    if reason := _save_models(result.models.values(), models):
        result.metrics["note"] = (result.metrics.note + "; no model").str.removeprefix("; ")
        if split == Split(1):
            print(
                f"{system} has scores but no model for {' '.join(key)}: {reason}", file=sys.stderr
            )
    write_parquet(result.predictions, predictions)
    write_csv(result.metrics, metrics)


def write_outside_fold(
    loader: DatasetLoader,
    key: ExperimentKey,
    system: str,
    split: Split,
    definition: SystemDefinition,
    *,
    predictions: str,
    metrics: str,
) -> None:
    """Write an outside system's scores on `split` to the paths `predictions` and `metrics`."""
    result = evaluate_outside_split(loader.load_dataset(key), system, split, definition)
    write_parquet(result.predictions, predictions)
    write_csv(result.metrics, metrics)


def write_final_models(
    loader: DatasetLoader,
    key: ExperimentKey,
    system: str,
    settings: FinalModelSettings,
    prediction_paths: Sequence[str],
    model_paths: Sequence[str],
) -> None:
    """Train on every row, calibrate on the folds' predictions, and write a model per balancing."""
    dataset = loader.load_training_dataset(key, system, settings)
    if dataset.design is Design.FIXED:
        models = fit_fixed_split(dataset, system, settings).export_final_models(settings)
    else:
        predictions = pd.concat(map(pd.read_parquet, prediction_paths))
        models = train_final_models(dataset, system, predictions, settings)
    _save_models(models.values(), model_paths)


def write_regression(
    loader: DatasetLoader,
    key: tuple[ExperimentKey, str],
    system: str,
    features: tuple[Sequence[str], int],
    settings: RegressionSettings,
    *,
    model: str,
    predictions: str,
    metrics: str,
) -> None:
    """Regress the target of `key`, and write to the paths `model`, `predictions` and `metrics`.

    `features` are the feature sets of `system`, and its number of augmented copies.
    """
    (experiment, target), (feature_sets, copy_count) = key, features
    dataset = loader.load_dataset(experiment, feature_sets, target=target, copy_count=copy_count)
    result = run_regression(dataset, system, target, settings)
    write_parquet(result.predictions, predictions)
    write_csv(result.metrics, metrics)
    save_model(result.model, model)


def write_pretrained_models(
    model_paths: Sequence[str],
    loader: DatasetLoader,
    settings: RegressionSettings,
    *,
    severity: str,
    screening: str,
    screening_predictions: str,
) -> None:
    """Join the regression models of the severity targets, and derive the screening model."""
    models = [load_model(path) for path in model_paths]
    model = build_severity_model([model for model in models if isinstance(model, Regressor)])
    save_model(model, severity)
    key = ExperimentKey(*(model.card[name] for name in ExperimentKey._fields))
    target, augmentation = next(iter(model.regressors)), settings.augmentation
    feature_sets = [spec.name for spec in model.feature_sets]
    dataset = loader.load_dataset(key, feature_sets, target=target, copy_count=augmentation.copies)
    x = dataset.get_feature_matrix(dataset.audio_type, dataset.rows)
    trainer = RegressionTrainer(dataset, target, x, augmentation.excerpt_seconds)
    detector, predictions = build_screening_model(model, trainer)
    save_model(detector, screening)
    write_csv(predictions, screening_predictions)


def _save_models(models: Iterable[Model], paths: Sequence[str]) -> str:
    """Write `models`. Return why one cannot be stored, if so; its path then gets a placeholder."""
    reason = ""
    for model, path in zip(models, paths, strict=True):
        try:
            save_model(model, path)
        except UnstorableEstimatorError as error:
            save_placeholder(path)
            reason = str(error)
    return reason
