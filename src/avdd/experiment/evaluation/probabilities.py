"""Platt scaling, from scores to probabilities at a stated prevalence, and how good those are."""

from typing import Any

import numpy as np
from scipy import optimize, special

from avdd.models.model import PlattScaling

_BIN_COUNT = 10
_MIN_SLOPE = 1e-6
_MIN_LOG_ODDS_SD = 1e-3


def fit_platt_scaling(
    is_pathological: np.ndarray, scores: np.ndarray, prevalence: float
) -> PlattScaling:
    """Fit out-of-fold `scores` to `is_pathological`, both of shape (n,), with balanced classes."""
    if is_pathological.all() or not is_pathological.any():
        return PlattScaling(_MIN_SLOPE, 0.0, prevalence)
    scale = float(scores.std()) or 1.0
    # scikit-learn's LogisticRegression(class_weight="balanced"), without its cost per call.
    weights = compute_prevalence_weights(is_pathological, 0.5)
    design = np.column_stack([scores / scale, np.ones(len(scores))])
    penalties = np.array([1 / len(scores), 0])
    slope, offset = _fit_logistic(design, is_pathological, weights, penalties, tolerance=1e-4)
    slope /= scale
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
    weights = compute_prevalence_weights(is_pathological, prevalence)
    bins = np.minimum((probabilities * _BIN_COUNT).astype(int), _BIN_COUNT - 1)
    return float(np.abs(np.bincount(bins, weights * (probabilities - is_pathological))).sum())


def compute_prevalence_weights(is_pathological: np.ndarray, prevalence: float) -> np.ndarray:
    """Return weights that sum to 1, of which the pathological cases have `prevalence`."""
    return np.where(
        is_pathological,
        prevalence / is_pathological.sum(),
        (1 - prevalence) / (~is_pathological).sum(),
    )


def summarize_probabilities(
    is_pathological: np.ndarray, probabilities: np.ndarray, prevalence: float
) -> dict[str, float]:
    """Return measures of `probabilities`, shape (n,), with the rows weighted to `prevalence`.

    Returns:
        `calibration_error` and `brier_score`; `calibration_slope`, that of a logistic regression
        on the log odds, which is NaN if those separate the classes or are constant; and
        `calibration_intercept`, the shift of the log odds that makes the mean probability right.
    """
    weights = compute_prevalence_weights(is_pathological, prevalence)
    log_odds = special.logit(probabilities.clip(1e-12, 1 - 1e-12))
    healthy, pathological = log_odds[~is_pathological], log_odds[is_pathological]
    slope = np.nan
    overlaps = healthy.max() > pathological.min() and pathological.max() > healthy.min()
    if overlaps and log_odds.std() > _MIN_LOG_ODDS_SD:
        design = np.column_stack([log_odds, np.ones(len(weights))])
        slope, _ = _fit_logistic(design, is_pathological, weights, np.zeros(2), tolerance=1e-8)
    intercept = optimize.brentq(
        lambda x: weights @ special.expit(log_odds + x) - prevalence, -50, 50
    )
    return {
        "calibration_error": compute_calibration_error(is_pathological, probabilities, prevalence),
        "calibration_slope": slope,
        "calibration_intercept": intercept,
        "brier_score": float(weights @ (probabilities - is_pathological) ** 2),
    }


def compute_net_benefit(
    is_pathological: np.ndarray, probabilities: np.ndarray, prevalence: float, threshold: float
) -> float:
    """Return the net benefit (Vickers and Elkin 2006) of referring from `threshold` upwards.

    It is the share of true positives, less that of false positives times the odds of `threshold`.
    `probabilities` has shape (n,) or (repeats, n).
    """
    gains = np.where(is_pathological, 1, -threshold / (1 - threshold))
    weights = compute_prevalence_weights(is_pathological, prevalence)
    return float(np.mean((probabilities >= threshold) @ (weights * gains)))


def _fit_logistic(
    design: np.ndarray, y: np.ndarray, weights: np.ndarray, penalties: np.ndarray, tolerance: float
) -> list[float]:
    """Return the coefficients of the columns of `design`, with the L2 `penalties` on each."""

    def compute_loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds = design @ coefficients
        loss = (
            weights @ (np.logaddexp(0, log_odds) - y * log_odds) + penalties @ coefficients**2 / 2
        )
        return loss, (weights * (special.expit(log_odds) - y)) @ design + penalties * coefficients

    options: Any = {
        "maxiter": 100,
        "maxls": 50,
        "gtol": tolerance,
        "ftol": 64 * np.finfo(float).eps,
    }
    start = np.zeros(design.shape[1])
    return optimize.minimize(
        compute_loss, start, method="L-BFGS-B", jac=True, options=options
    ).x.tolist()
