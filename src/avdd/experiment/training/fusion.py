"""The weights of a visit's audio types, chosen from out-of-fold scores of the training rows."""

import numpy as np
from scipy.optimize import nnls

from avdd.experiment.datasets.dataset import Dataset

# The weights are averaged with equal ones, which count as this many speakers of the smaller class.
# Weights from few speakers are noise, and a visit may have only the least useful audio type.
_PRIOR_SPEAKER_COUNT = 30
# The share by which correlations shrink to 0. Scores of one voice are nearly collinear.
_CORRELATION_SHRINKAGE = 0.2


def fit_fusion_weights(dataset: Dataset, row_scores: np.ndarray) -> dict[str, float]:
    """Return positive weights that sum to 1, by a non-negative linear discriminant.

    Args:
        dataset: A `combined` dataset.
        row_scores: Shape (len(dataset.rows),); NaN for each row that must not be used.
    """
    names = dataset.audio_types
    weights = np.full(len(names), 1 / len(names))
    rows = dataset.rows.assign(score=row_scores).dropna(subset="score")
    if rows.is_pathological.nunique() == 2:
        scores = rows.pivot_table("score", ["is_pathological", "visit"], "audio_type")
        by_class = scores.reindex(columns=names).groupby("is_pathological")
        differences = np.nan_to_num(np.diff(by_class.mean().to_numpy(), axis=0)[0])
        # Each covariance is over the visits that have both audio types.
        covariance = np.mean([group.cov().fillna(0) for _, group in by_class], axis=0)
        variances = np.diag(covariance.diagonal())
        covariance += _CORRELATION_SHRINKAGE * (variances - covariance)
        discriminant = _solve_non_negative(covariance, differences)
        speaker_count = rows.groupby("is_pathological").speaker.nunique().min()
        share = speaker_count / (speaker_count + _PRIOR_SPEAKER_COUNT)
        if discriminant.any():
            weights += share * (discriminant / discriminant.sum() - weights)
    return dict(zip(names, weights.tolist(), strict=True))


def _solve_non_negative(covariance: np.ndarray, differences: np.ndarray) -> np.ndarray:
    """Return the w >= 0 that minimizes `w @ covariance @ w / 2 - w @ differences`."""
    eigenvalues, eigenvectors = np.linalg.eigh(covariance)
    # Covariances over different visits need not be positive definite.
    roots = np.sqrt(eigenvalues.clip(min=max(1e-3 * eigenvalues.max(), 1e-12)))
    return nnls(roots[:, None] * eigenvectors.T, eigenvectors.T @ differences / roots)[0]
