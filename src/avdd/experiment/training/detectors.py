"""Trained systems as models with a card: one per fold, and the final one for new recordings."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from avdd.core.constants import LABELS
from avdd.core.fingerprint import hash_values
from avdd.experiment.config.keys import Design
from avdd.experiment.config.redaction import get_versions
from avdd.experiment.config.registry import USER_CORPUS_KINDS
from avdd.experiment.config.settings import FinalModelSettings
from avdd.experiment.datasets.dataset import Dataset, Mask, get_design
from avdd.experiment.evaluation.matching import compute_usable_matching_weights
from avdd.experiment.evaluation.metrics import (
    average_over_folds,
    compute_metrics,
    compute_thresholds,
)
from avdd.experiment.evaluation.probabilities import (
    compute_calibration_error,
    fit_platt_scaling,
    predict_held_out_probabilities,
)
from avdd.experiment.training.fit import TrainedSystem, train_system
from avdd.experiment.training.validators import (
    fit_dataset_validator,
    fit_feature_subspace,
    get_speech_seconds,
)
from avdd.models.input_validator import compute_max_speech_seconds
from avdd.models.model import AudioTypeModel, Detector, PlattScaling, ScoreDistribution
from avdd.models.user_estimator import EstimatorScorer

_DECISION_METRICS = ("uar", "recall_healthy", "recall_pathological")


def export_models(
    dataset: Dataset, train_mask: Mask, system: str, trained: Mapping[str, TrainedSystem]
) -> dict[str, Detector]:
    """Return one model per balancing, with no speaker name and no path in it.

    The arguments are those of `train_system`, and `trained` is its result. An audio
    estimator has no model.
    """
    if any(result.audio_scorers for result in trained.values()):
        return {}
    submodels: dict[str, dict[str, AudioTypeModel]] = {balancing: {} for balancing in trained}
    for audio_type, rows in dataset.iter_audio_types(train_mask):
        scaler = next(iter(trained.values())).scorers[audio_type].scaler
        features = dataset.get_feature_matrix(audio_type, rows)
        distances = scaler.compute_distance(features)
        is_pathological = rows.is_pathological.to_numpy()
        healthy_mean = scaler.compute_mean(features[~is_pathological])
        band_rate, distance_p99 = int(rows.band_rate.iloc[0]), float(np.quantile(distances, 0.99))
        # Copies do not make a threshold hold at another clinic, so they widen no channel detector.
        validator = fit_dataset_validator(dataset, audio_type, rows[rows.copy_index == 0])
        subspace = max_speech_seconds = None
        if validator and rows.copy_index.any():
            subspace = fit_feature_subspace(
                scaler(features),
                is_pathological,
                pd.factorize(rows.speaker)[0],
                validator.expects_speech,
            )
        if validator and validator.expects_speech:
            max_speech_seconds = compute_max_speech_seconds(get_speech_seconds(rows))
        for balancing, result in trained.items():
            submodels[balancing][audio_type] = AudioTypeModel(
                result.scorers[audio_type],
                result.fusion_weights[audio_type],
                band_rate,
                distance_p99,
                validator,
                healthy_mean,
                subspace,
                max_speech_seconds,
            )
    feature_sets = [table.spec for table in dataset.features[audio_type]]
    channel = get_model_channel(dataset)
    card = {**dataset.key_columns, "system": system, **_describe_training(dataset, train_mask)}
    return {
        balancing: Detector(
            by_type,
            feature_sets,
            channel,
            {**card, "balancing": balancing, **_describe_estimator(by_type)},
        )
        for balancing, by_type in submodels.items()
    }


def get_model_channel(dataset: Dataset) -> int | None:
    """Return the microphone's channel if `dataset` is a user's corpus that names one."""
    # A public corpus's channel does not apply to a clinic's stereo files.
    channels = set(dataset.rows.channel.where(dataset.rows.kind.isin(USER_CORPUS_KINDS), -1))
    return int(max(channels)) if len(channels) == 1 and max(channels) >= 0 else None


def _describe_estimator(submodels: Mapping[str, AudioTypeModel]) -> dict[str, Any]:
    description: dict[str, Any] = {}
    for audio_type, submodel in submodels.items():
        if isinstance(scorer := submodel.scorer, EstimatorScorer):
            description["estimator"] = scorer.name
            description["threshold"] = (
                "the estimator's own predict; an operating point or a site calibration replaces it"
            )
            description["keeps_training_rows"] = "unknown: neighbour and kernel methods do"
            if scorer.tuned_parameters:
                description.setdefault("tuned_parameters", {})[audio_type] = scorer.tuned_parameters
    return description


def _describe_training(dataset: Dataset, train_mask: Mask) -> dict[str, Any]:
    rows = dataset.rows[["label", "speaker", "age", "band_rate", "digest"]]
    rows = rows[train_mask & (dataset.rows.copy_index == 0)]
    classes = {}
    for label in LABELS:
        class_rows = rows[rows.label == label]
        ages = class_rows.age.dropna().to_numpy().astype(int)
        classes[label] = {
            "speakers": class_rows.speaker.nunique(),
            "recordings": len(class_rows),
            "ages": [int(ages.min()), int(ages.max())] if len(ages) else None,
            "mean_age": round(float(ages.mean())) if len(ages) else None,
        }
    return {
        "use": "research only; not a medical device",
        "caveat": dataset.caveat,
        "preprocessing": dataset.preprocessing,
        "augmented_copies": int(dataset.rows.copy_index.max()),
        "bandwidth_hz": int(rows.band_rate.max()) // 2,
        "trained_on": classes,
        # It changes with any training recording's samples or label, and with no name.
        "training_data_digest": hash_values(sorted((rows.digest + rows.label).tolist())),
        "keeps_training_rows": False,
        "versions": get_versions(),
    }


def train_final_models(
    dataset: Dataset, system: str, predictions: pd.DataFrame, settings: FinalModelSettings
) -> dict[str, Detector]:
    """Train `system` on all of `dataset`, and calibrate it on the folds' test `predictions`.

    Returns:
        One model for each name in `settings.balancing`.
    """
    train_mask = np.ones(len(dataset.rows), bool)
    trained = train_system(dataset, train_mask, system, settings)
    all_scores = predictions.set_index(["balancing", "recording"]).score
    cases = dataset.cases
    return {
        name: calibrate_model(
            model, cases, all_scores[name].loc[cases.recording].to_numpy(), settings
        )
        for name, model in export_models(dataset, train_mask, system, trained).items()
    }


def calibrate_model(
    model: Detector, cases: pd.DataFrame, scores: np.ndarray, settings: FinalModelSettings
) -> Detector:
    """Return `model` with the calibration and the metrics of the held-out `scores` of `cases`."""
    is_pathological = cases.is_pathological.to_numpy()
    performance = summarize_performance(
        cases, scores, settings.prevalence, model.uses_estimator_threshold
    )
    calibration = fit_platt_scaling(is_pathological, scores, settings.prevalence)
    thresholds = compute_thresholds(is_pathological, scores, settings.operating_points)
    performance["operating_points"] = {
        name: _describe_threshold(is_pathological, scores, threshold, calibration)
        for name, threshold in thresholds.items()
    }
    healthy = scores[~is_pathological]
    return replace(
        model,
        card={**model.card, "seed": settings.seed, **performance},
        calibration=calibration,
        operating_points=thresholds,
        healthy_scores=ScoreDistribution(float(healthy.mean()), float(healthy.std())),
        decline_reason=_get_decline_reason(performance["cross_validated"]["auc"]),
    )


def _describe_threshold(
    is_pathological: np.ndarray, scores: np.ndarray, threshold: float, calibration: PlattScaling
) -> dict[str, float]:
    return {
        "probability": round(float(calibration.compute_probability(threshold)), 4),
        "sensitivity": round(float(np.mean(scores[is_pathological] > threshold)), 4),
        "specificity": round(float(np.mean(scores[~is_pathological] <= threshold)), 4),
    }


def _get_decline_reason(auc: float | None) -> str:
    if auc is None or auc > 0.5:
        return ""
    return (
        f"model at chance: its out-of-fold AUC is {auc:.2f}, not above 0.5; "
        "check the labels, or train on more speakers"
    )


def summarize_performance(
    cases: pd.DataFrame,
    scores: np.ndarray,
    prevalence: float,
    uses_estimator_threshold: bool = False,
) -> dict[str, Any]:
    """Return the card's metrics from out-of-fold `scores` of shape (len(cases),)."""
    is_pathological, folds = cases.is_pathological.to_numpy(), cases.fold.to_numpy()
    weights = compute_usable_matching_weights(cases, is_pathological)
    probabilities = predict_held_out_probabilities(is_pathological, scores, folds, prevalence)

    def compute_mean_metrics(values: np.ndarray) -> dict[str, float]:
        masks = [folds == fold for fold in np.unique(folds)]
        if get_design(cases) is not Design.FOLDS:
            masks = [np.ones(len(cases), bool)]
        table = pd.DataFrame([compute_metrics(is_pathological[m], values[m]) for m in masks])
        return dict(average_over_folds(table.assign(group=0), ["group"]).iloc[0])

    def compute_matched_metrics(values: np.ndarray) -> dict[str, float | None] | None:
        if weights is None:
            return None
        return _round_metrics(compute_metrics(is_pathological, values, weights), ("uar", "auc"))

    margins = scores if uses_estimator_threshold else probabilities - prevalence
    calibration_error = compute_calibration_error(is_pathological, probabilities, prevalence)
    return {
        "cross_validated": _round_metrics(
            compute_mean_metrics(scores), (*_DECISION_METRICS, "auc")
        ),
        "matched": compute_matched_metrics(scores),
        # The same for the decisions of `avdd predict`, at the model's default threshold.
        "calibrated": {
            "prevalence": prevalence,
            "calibration_error": round(calibration_error, 4),
            **_round_metrics(compute_mean_metrics(margins), _DECISION_METRICS),
            "matched": compute_matched_metrics(margins),
        },
    }


def _round_metrics(metrics: Mapping[str, float], names: Sequence[str]) -> dict[str, float | None]:
    return {n: None if math.isnan(metrics[n]) else round(float(metrics[n]), 4) for n in names}
