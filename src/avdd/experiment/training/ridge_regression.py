"""Ridge regression whose design and prediction interval come from its own training rows.

One eigendecomposition gives the exact leave-one-speaker-out predictions under every penalty and
link. Their error selects the design, and their residuals calibrate the conformal interval.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from avdd.models.linear import LinearScorer, Scaler
from avdd.models.regression import INTERVAL_COVERAGE, Bounds, Link, ShortInterval, TargetRegressor

# Relative to the mean squared norm of a row.
_PENALTIES = np.geomspace(0.01, 100, 13)
_Z_LIMIT = 3.0
# The logit's asymptotes lie this fraction of the training range beyond its ends.
_ASYMPTOTE_MARGIN = 0.1
# A recording's augmented copies weigh this much together, beside its own weight of 1.
_TOTAL_COPY_WEIGHT = 0.3
# The penalty on a squared score difference within a pair, relative to that on the squared weights.
_PAIR_PENALTY = 100


@dataclass(frozen=True)
class RegressionRows:
    """Training rows; the first axis of every array is the row.

    Attributes:
        x: Unscaled features, shape (rows, columns).
        y: The target, without NaN.
        speakers: Speaker identifiers, of at least two speakers.
        is_original: False for an augmented copy, which does not calibrate the interval.
        excerpt_seconds: If the copies are excerpts, their mean duration. They then calibrate a
            second interval, for recordings as short as they are.
        pair_indices: Shape (2, pairs): rows that differ only in their channel. A difference
            between their scores is penalized.
    """

    x: np.ndarray
    y: np.ndarray
    speakers: np.ndarray
    is_original: np.ndarray
    excerpt_seconds: float | None = None
    pair_indices: np.ndarray | None = None

    @property
    def weights(self) -> np.ndarray:
        """Each row's weight in the squared error."""
        copies_per_original = max(len(self.y) / self.is_original.sum() - 1, 1)
        return np.where(self.is_original, 1, _TOTAL_COPY_WEIGHT / copies_per_original)


class Design(NamedTuple):
    """The choices of one fit, by name, and their leave-one-speaker-out RMSE."""

    columns: str
    link: str
    penalty: float
    inner_rmse: float


def fit_regressor(
    rows: RegressionRows, column_weightings: Mapping[str, np.ndarray], bounds: Bounds
) -> tuple[TargetRegressor, Design]:
    """Fit every design to `rows`, and return the one with the least leave-one-speaker-out error.

    Args:
        rows: The training rows.
        column_weightings: The candidates, by name: each column's share of the total variance, of
            shape (columns,). A weight of 0 leaves a column out.
        bounds: Predictions and intervals are clipped to these.
    """
    scaler = Scaler.fit(rows.x, _Z_LIMIT)
    candidates = (
        candidate
        for name, weighting in column_weightings.items()
        for candidate in _iter_candidates(rows, scaler, name, weighting, bounds)
    )
    return min(candidates, key=lambda candidate: candidate[1].inner_rmse)


def compute_conformal_quantile(scores: np.ndarray) -> float:
    """Return the bound that a new score stays within with probability INTERVAL_COVERAGE.

    With fewer than nine `scores`, no finite bound has that probability, and it is their maximum.
    """
    rank = math.ceil(round(INTERVAL_COVERAGE * (len(scores) + 1), 9))
    return float(np.sort(scores)[min(rank, len(scores)) - 1])


class RidgePath:
    """Weighted ridge solutions with an unpenalized intercept, for any target and penalty.

    Args:
        z: Scaled features, shape (rows, columns).
        speakers: Speaker identifiers, shape (rows,).
        row_weights: Each row's positive weight in the squared error, shape (rows,).
    """

    def __init__(self, z: np.ndarray, speakers: np.ndarray, row_weights: np.ndarray) -> None:
        self._row_weights, self._row_scales = row_weights, np.sqrt(row_weights)[:, None]
        self._means = np.average(z, axis=0, weights=row_weights)
        self._z = (z - self._means) * self._row_scales
        is_wide = len(z) <= z.shape[1]
        values, vectors = np.linalg.eigh(self._z @ self._z.T if is_wide else self._z.T @ self._z)
        is_nonzero = values > 1e-10 * max(values[-1], 1e-10)
        values, vectors = values[is_nonzero], vectors[:, is_nonzero]
        # The intercept is one more orthonormal direction, which no penalty shrinks.
        self._eigenvalues = np.r_[np.inf, values]
        self._basis = np.hstack(
            [
                self._row_scales / np.sqrt(row_weights.sum()),
                vectors if is_wide else self._z @ vectors / np.sqrt(values),
            ]
        )
        self._speaker_bases = [
            (indices, self._basis[indices]) for indices in _group_rows_by_speaker(speakers)
        ]

    def predict_held_out(self, y: np.ndarray, penalty: float) -> np.ndarray:
        """Predict each row of `y`, shape (rows, targets), from the other speakers' rows."""
        shrinkage, scaled = 1 / (1 + penalty / self._eigenvalues), y * self._row_scales
        residuals = scaled - self._basis @ (shrinkage[:, None] * (self._basis.T @ scaled))
        for indices, basis in self._speaker_bases:
            complement = np.eye(indices.shape[1]) - (basis * shrinkage) @ basis.mT
            residuals[indices] = np.linalg.solve(complement, residuals[indices])
        return y - residuals / self._row_scales

    def solve(self, y: np.ndarray, penalty: float) -> tuple[np.ndarray, float]:
        """Return the weights, shape (columns,), and the intercept for `y` of shape (rows,)."""
        projections = self._basis.T @ (y * self._row_scales[:, 0])
        weights = self._basis @ (projections / (self._eigenvalues + penalty)) @ self._z
        return weights, float(np.average(y, weights=self._row_weights) - self._means @ weights)


def _group_rows_by_speaker(speakers: np.ndarray) -> list[np.ndarray]:
    """Return row indices of shape (speakers, rows per speaker), one array per row count."""
    _, speaker_indices, counts = np.unique(speakers, return_inverse=True, return_counts=True)
    order = np.argsort(speaker_indices, kind="stable")
    sizes = counts[speaker_indices[order]]
    return [order[sizes == size].reshape(-1, size) for size in np.unique(counts)]


def _create_links(y: np.ndarray) -> dict[str, Link]:
    links = {"identity": Link()}
    if margin := _ASYMPTOTE_MARGIN * float(np.ptp(y)):
        links["logit"] = Link(Bounds(float(y.min()) - margin, float(y.max()) + margin))
    return links


def _create_pair_shrinkage(
    z: np.ndarray, pair_indices: np.ndarray | None
) -> Callable[[np.ndarray], np.ndarray]:
    """Return multiplication by (I + _PAIR_PENALTY DᵀD)^(-1/2), for the pairs' differences D in `z`.

    Plain ridge on rows mapped so also penalizes D times the weights, which map back the same way.
    """
    if pair_indices is None:
        return lambda values: values
    differences = z[pair_indices[0]] - z[pair_indices[1]]
    _, singular_values, directions = np.linalg.svd(differences, full_matrices=False)
    removed = 1 - 1 / np.sqrt(1 + _PAIR_PENALTY * singular_values**2)
    return lambda values: values - (values @ directions.T * removed) @ directions


def _iter_candidates(
    rows: RegressionRows, scaler: Scaler, name: str, weighting: np.ndarray, bounds: Bounds
) -> Iterator[tuple[TargetRegressor, Design]]:
    """Yield the fit of each link to the columns of `weighting`, at its best penalty."""
    gain = np.sqrt(weighting / weighting.sum())
    z = scaler(rows.x, gain)[:, gain > 0]
    shrink = _create_pair_shrinkage(z, rows.pair_indices)
    path = RidgePath(shrink(z), rows.speakers, rows.weights)
    links = _create_links(rows.y)
    linked = np.column_stack([link.apply(rows.y) for link in links.values()])
    held_out = np.array([path.predict_held_out(linked, penalty) for penalty in _PENALTIES])
    for index, (link_name, link) in enumerate(links.items()):
        errors = np.clip(link.invert(held_out[..., index]), *bounds) - rows.y
        rmse = np.sqrt(np.average(errors**2, axis=1, weights=rows.weights))
        best = int(rmse.argmin())
        weights = np.zeros(len(gain))
        solution, intercept = path.solve(linked[:, index], _PENALTIES[best])
        weights[gain > 0] = shrink(solution)
        residuals = np.abs(held_out[best, :, index] - linked[:, index])
        half_width = compute_conformal_quantile(residuals[rows.is_original])
        short_interval = None
        if rows.excerpt_seconds:
            short_width = compute_conformal_quantile(residuals[~rows.is_original])
            short_interval = ShortInterval(2 * rows.excerpt_seconds, max(short_width, half_width))
        scorer = LinearScorer(scaler, weights * gain, intercept)
        design = Design(name, link_name, float(_PENALTIES[best]), float(rmse[best]))
        yield TargetRegressor(scorer, link, half_width, bounds, short_interval), design
