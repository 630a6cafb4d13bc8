"""The model for new recordings: trained on every speaker, calibrated on out-of-fold scores."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from avdd.experiment.config.settings import FinalModelSettings
from avdd.experiment.datasets.dataset import Dataset
from avdd.experiment.evaluation.metrics import average_over_folds, compute_metrics
from avdd.experiment.evaluation.thresholds import compute_thresholds
from avdd.experiment.training.calibration import (
    compute_calibration_error,
    fit_calibration,
    predict_held_out_probabilities,
)
from avdd.experiment.training.covariate_weights import compute_usable_matching_weights
from avdd.experiment.training.export import export_models
from avdd.experiment.training.fit import train_system
from avdd.models.model import Calibration, Model, ScoreDistribution

_DECISION_METRICS = ("uar", "recall_healthy", "recall_pathological")


def train_final_models(
    dataset: Dataset, system: str, predictions: pd.DataFrame, settings: FinalModelSettings
) -> dict[str, Model]:
    """Train `system` on all of `dataset`, and calibrate it on the folds' test `predictions`.

    Returns:
        One model for each name in `settings.balancing`.
    """
    train_mask = np.ones(len(dataset.rows), bool)
    trained = train_system(dataset, train_mask, system, settings)
    all_scores = predictions.set_index(["balancing", "recording"]).score
    is_pathological = dataset.cases.is_pathological.to_numpy()
    models = {}
    for balancing, model in export_models(dataset, train_mask, system, trained).items():
        scores = all_scores[balancing].loc[dataset.cases.recording].to_numpy()
        performance = summarize_performance(dataset.cases, scores, settings.prevalence)
        calibration = fit_calibration(is_pathological, scores, settings.prevalence)
        thresholds = compute_thresholds(is_pathological, scores, settings.operating_points)
        performance["operating_points"] = {
            name: _describe_threshold(is_pathological, scores, threshold, calibration)
            for name, threshold in thresholds.items()
        }
        healthy = scores[~is_pathological]
        models[balancing] = replace(
            model,
            card={**model.card, "seed": settings.seed, **performance},
            calibration=calibration,
            operating_points=thresholds,
            healthy_scores=ScoreDistribution(float(healthy.mean()), float(healthy.std())),
            decline_reason=_get_decline_reason(performance["cross_validated"]["auc"]),
        )
    return models


def _describe_threshold(
    is_pathological: np.ndarray, scores: np.ndarray, threshold: float, calibration: Calibration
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
    cases: pd.DataFrame, scores: np.ndarray, prevalence: float
) -> dict[str, Any]:
    """Return the card's metrics from out-of-fold `scores` of shape (len(cases),)."""
    is_pathological, folds = cases.is_pathological.to_numpy(), cases.fold.to_numpy()
    weights = compute_usable_matching_weights(cases, is_pathological)
    probabilities = predict_held_out_probabilities(is_pathological, scores, folds, prevalence)

    def compute_mean_metrics(values: np.ndarray) -> dict[str, float]:
        masks = [folds == fold for fold in np.unique(folds)]
        table = pd.DataFrame([compute_metrics(is_pathological[m], values[m]) for m in masks])
        return dict(average_over_folds(table.assign(group=0), ["group"]).iloc[0])

    def compute_matched_metrics(values: np.ndarray) -> dict[str, float | None] | None:
        if weights is None:
            return None
        return _round_metrics(compute_metrics(is_pathological, values, weights), ("uar", "auc"))

    calibration_error = compute_calibration_error(is_pathological, probabilities, prevalence)
    return {
        "cross_validated": _round_metrics(
            compute_mean_metrics(scores), (*_DECISION_METRICS, "auc")
        ),
        "matched": compute_matched_metrics(scores),
        # The same for the decisions of `predict`, whose threshold the calibration sets.
        "calibrated": {
            "prevalence": prevalence,
            "calibration_error": round(calibration_error, 4),
            **_round_metrics(compute_mean_metrics(probabilities - prevalence), _DECISION_METRICS),
            "matched": compute_matched_metrics(probabilities - prevalence),
        },
    }


def _round_metrics(metrics: Mapping[str, float], names: Sequence[str]) -> dict[str, float | None]:
    return {n: None if math.isnan(metrics[n]) else round(float(metrics[n]), 4) for n in names}
