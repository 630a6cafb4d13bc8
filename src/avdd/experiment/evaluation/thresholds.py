"""The score thresholds of the operating points."""

import numpy as np

from avdd.experiment.config.settings import OperatingPointTargets
from avdd.experiment.evaluation.metrics import compute_roc

_TOLERANCE = 1e-12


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
