"""Classification metrics and thresholds. Pathological is positive; an undefined metric is NaN."""

import math

import numpy as np
import pandas as pd

from avdd.experiment.config.settings import OperatingPointTargets

PAPER_METRICS = ["acc", "recall_healthy", "recall_pathological", "f1", "uar"]
ALL_METRICS = [
    "acc", "recall_healthy", "recall_pathological", "precision", "f1", "uar", "auc", "eer",
]  # fmt: skip

_TOLERANCE = 1e-12


def compute_metrics(
    is_pathological: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None
) -> dict[str, float]:
    """Return `ALL_METRICS` from arrays of shape (n,). A score above 0 is pathological."""
    weights = np.ones(len(is_pathological)) if weights is None else weights
    outcomes = 2 * is_pathological.astype(int) + (scores > 0)
    tn, fp, fn, tp = np.bincount(outcomes, weights, minlength=4)
    specificity, sensitivity = _divide_or_nan(tn, tn + fp), _divide_or_nan(tp, tp + fn)
    auc = eer = math.nan
    if tn + fp and tp + fn:
        false_positive_rate, true_positive_rate, _ = compute_roc(is_pathological, scores, weights)
        auc = float(np.trapezoid(true_positive_rate, false_positive_rate))
        eer = float(np.interp(1, false_positive_rate + true_positive_rate, false_positive_rate))
    return {
        "acc": _divide_or_nan(tn + tp, tn + fp + fn + tp),
        "recall_healthy": specificity,
        "recall_pathological": sensitivity,
        "precision": _divide_or_nan(tp, tp + fp),
        "f1": _divide_or_nan(2 * tp, 2 * tp + fp + fn),
        "uar": (specificity + sensitivity) / 2,
        "auc": auc,
        "eer": eer,
    }


def compute_fold_metrics(is_pathological: np.ndarray, scores: np.ndarray) -> dict[str, float]:
    """Return `compute_metrics` of a fold; all NaN if it lacks a class, so no mean uses it."""
    metrics = compute_metrics(is_pathological, scores)
    return dict.fromkeys(metrics, math.nan) if math.isnan(metrics["uar"]) else metrics


def compute_roc(
    is_pathological: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the ROC curve of arrays of shape (n,), which must hold both classes.

    Returns:
        The false positive rates, the true positive rates and their descending thresholds, from
        infinity. A score at or above a threshold is pathological.
    """
    weights = np.ones(len(is_pathological)) if weights is None else weights
    negated_thresholds, ranks = np.unique(-scores, return_inverse=True)
    fp, tp = (
        np.append(0, np.bincount(ranks, weights * (is_pathological == label)).cumsum())
        for label in (False, True)
    )
    return fp / fp[-1], tp / tp[-1], np.append(np.inf, -negated_thresholds)


def compute_placements(
    is_pathological: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """Return the weighted share of the other class that each case is ranked correctly against.

    All arrays have shape (n,). A tie counts half, and either class's weighted mean is the AUC.
    """
    weights = np.ones(len(scores)) if weights is None else weights
    ranks = np.unique(scores, return_inverse=True)[1]
    shares_below = []
    for mask in (~is_pathological, is_pathological):
        totals = np.bincount(ranks, weights * mask)
        shares_below.append(((totals.cumsum() - totals / 2) / (totals.sum() or 1))[ranks])
    return np.where(is_pathological, shares_below[0], 1 - shares_below[1])


def average_over_folds(folds: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Return the mean of `ALL_METRICS` in `folds`, with one row per value of the columns `keys`.

    Only the folds with both classes count, so every mean is over the same folds.
    """
    metrics = folds[ALL_METRICS].where(folds.uar.notna())
    return metrics.groupby([folds[key] for key in keys], sort=False).mean().reset_index()


def compute_fold_weights(classes: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Return weights under which a pooled recall is the mean of the folds' recalls.

    Args:
        classes: Shape (n,); each case's class. Booleans are the two labels, and then a fold that
            lacks one has weight 0, as in `average_over_folds`.
        folds: Shape (n,), or (repeats, n); each case's fold.

    Returns:
        The shape of `folds`.
    """
    if folds.ndim > 1:
        return np.array([compute_fold_weights(classes, repeat) for repeat in folds])
    class_indices, fold_indices = pd.factorize(classes)[0], pd.factorize(folds)[0]
    counts = np.zeros((fold_indices.max() + 1, max(class_indices.max() + 1, 2)))
    np.add.at(counts, (fold_indices, class_indices), 1)
    weights = 1 / counts[fold_indices, class_indices]
    return weights * counts.all(axis=1)[fold_indices] if classes.dtype == bool else weights


def _divide_or_nan(numerator: float, denominator: float) -> float:
    return float(numerator / denominator) if denominator else math.nan


def compute_thresholds(
    is_pathological: np.ndarray, scores: np.ndarray, targets: OperatingPointTargets
) -> dict[str, float]:
    """Return the `screening`, `confirming` and `equal_error` thresholds.

    Args:
        is_pathological: Labels of both classes, shape (n,).
        scores: Held-out scores, shape (n,). A score above a threshold counts as pathological.
        targets: The sensitivity for screening, and the specificity for confirming.
    """
    false_positive_rates, sensitivities, levels = compute_roc(is_pathological, scores)
    midpoints = np.concatenate([levels[1:2], (levels[1:-1] + levels[2:]) / 2, levels[-1:] - 1e-9])
    is_specific = false_positive_rates <= 1 - targets.specificity + _TOLERANCE
    indices = {
        "screening": np.argmax(sensitivities >= targets.sensitivity - _TOLERANCE),
        "confirming": np.flatnonzero(is_specific)[-1],
        "equal_error": np.abs(1 - sensitivities - false_positive_rates).argmin(),
    }
    return {name: float(midpoints[index]) for name, index in indices.items()}
