"""Platt scaling: from scores to probabilities at a stated prevalence."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from avdd.models.model import PlattScaling

_BIN_COUNT = 10
_MIN_SLOPE = 1e-6


def fit_platt_scaling(
    is_pathological: np.ndarray, scores: np.ndarray, prevalence: float
) -> PlattScaling:
    """Fit out-of-fold `scores` to `is_pathological`, both of shape (n,), with balanced classes."""
    if is_pathological.all() or not is_pathological.any():
        return PlattScaling(_MIN_SLOPE, 0.0, prevalence)
    scale = float(scores.std()) or 1.0
    regression = LogisticRegression(class_weight="balanced")
    regression.fit(scores[:, None] / scale, is_pathological)
    slope, offset = float(regression.coef_[0, 0]) / scale, float(regression.intercept_[0])
    if slope < _MIN_SLOPE:
        # A negative slope would invert the decisions of a classifier that is at chance.
        slope, offset = _MIN_SLOPE, 0.0
    return PlattScaling(slope, offset, prevalence)


def predict_held_out_probabilities(
    is_pathological: np.ndarray, scores: np.ndarray, folds: np.ndarray, prevalence: float
) -> np.ndarray:
    """Return each row's probability, shape (n,), from a calibration on the other `folds`."""
    probabilities = np.empty(len(is_pathological))
    for fold in np.unique(folds):
        test_mask = folds == fold
        calibration = fit_platt_scaling(is_pathological[~test_mask], scores[~test_mask], prevalence)
        probabilities[test_mask] = calibration.compute_probability(scores[test_mask])
    return probabilities


def compute_calibration_error(
    is_pathological: np.ndarray, probabilities: np.ndarray, prevalence: float
) -> float:
    """Return the expected calibration error over ten bins, with rows weighted to `prevalence`."""
    weights = np.where(
        is_pathological,
        prevalence / is_pathological.sum(),
        (1 - prevalence) / (~is_pathological).sum(),
    )
    bins = np.minimum((probabilities * _BIN_COUNT).astype(int), _BIN_COUNT - 1)
    return float(np.abs(np.bincount(bins, weights * (probabilities - is_pathological))).sum())
