"""Ridge regression whose design and prediction interval come from its own training rows.

One eigendecomposition gives the exact predictions for left-out speakers or sites, under every
penalty and link. Their error selects the design, and their residuals calibrate the interval.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from avdd.models.linear import LinearScorer, Scaler
from avdd.models.regression import (
    INTERVAL_COVERAGE,
    Bounds,
    ErrorScale,
    Link,
    ShortInterval,
    TargetRegressor,
)

# Relative to the mean squared norm of a row.
_PENALTIES = np.geomspace(0.01, 100, 13)
_Z_LIMIT = 3.0
# The logit's asymptotes lie this fraction of the training range beyond its ends.
_ASYMPTOTE_MARGIN = 0.1
# Beside a recording's own weight of 1: that of all its copies, and that of all its pairs.
_TOTAL_COPY_WEIGHT = 0.3
_TOTAL_PAIR_WEIGHT = 1.0
# Ridge shrinks extreme values towards the mean. Scores are stretched back by at most this factor,
# which costs about 2% of the explained variance.
MAX_STRETCH = 1.15
_MIN_SITE_COUNT = 3
# The typical error at any estimate is at least this fraction of the mean error.
_MIN_RELATIVE_ERROR = 0.3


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
        clean_indices: For a copy that differs from another only in its channel, the index of that
            other, and otherwise -1. It is fitted to the other's score, and not to `y`.
        sites: Site identifiers. With three or more, the interval is one for a new site.
    """

    x: np.ndarray
    y: np.ndarray
    speakers: np.ndarray
    is_original: np.ndarray
    excerpt_seconds: float | None = None
    clean_indices: np.ndarray | None = None
    sites: np.ndarray | None = None

    @property
    def is_paired(self) -> np.ndarray:
        """Whether each row has an entry in `clean_indices`."""
        if self.clean_indices is None:
            return np.zeros(len(self.y), bool)
        return self.clean_indices >= 0

    @property
    def weights(self) -> np.ndarray:
        """Each row's weight in the squared error."""
        weights = np.ones(len(self.y))
        for mask, total in (
            (~self.is_original & ~self.is_paired, _TOTAL_COPY_WEIGHT),
            (self.is_paired, _TOTAL_PAIR_WEIGHT),
        ):
            weights[mask] = total / max(mask.sum() / self.is_original.sum(), 1)
        return weights

    def add_clean_values(self, values: np.ndarray, factor: int) -> np.ndarray:
        """Add `factor` times its clean copy's row to each paired row of `values`, in place."""
        if self.clean_indices is not None:
            values[self.is_paired] += factor * values[self.clean_indices[self.is_paired]]
        return values


class Design(NamedTuple):
    """The choices of one fit, by name, and their leave-one-speaker-out RMSE."""

    columns: str
    link: str
    penalty: float
    inner_rmse: float


class RegressionFit(NamedTuple):
    """A fitted `regressor`, and each training row's score when its speaker is left out."""

    regressor: TargetRegressor
    design: Design
    held_out_scores: np.ndarray


def fit_regressor(
    rows: RegressionRows, column_weightings: Mapping[str, np.ndarray], bounds: Bounds
) -> RegressionFit:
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
    return min(candidates, key=lambda candidate: candidate.design.inner_rmse)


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
        row_weights: Each row's positive weight in the squared error, shape (rows,).
        has_intercept: Shape (rows,); False for a row that is the difference of two.
    """

    def __init__(self, z: np.ndarray, row_weights: np.ndarray, has_intercept: np.ndarray) -> None:
        self._mean_weights = row_weights * has_intercept / row_weights[has_intercept].sum()
        self._row_scales = np.sqrt(row_weights)[:, None]
        self._means = self._mean_weights @ z
        self._z = (z - np.outer(has_intercept, self._means)) * self._row_scales
        is_wide = len(z) <= z.shape[1]
        values, vectors = np.linalg.eigh(self._z @ self._z.T if is_wide else self._z.T @ self._z)
        is_nonzero = values > 1e-10 * max(values[-1], 1e-10)
        values, vectors = values[is_nonzero], vectors[:, is_nonzero]
        # The intercept is one more orthonormal direction, which no penalty shrinks.
        self._eigenvalues = np.r_[np.inf, values]
        self._basis = np.column_stack(
            [
                np.sqrt(self._mean_weights),
                vectors if is_wide else self._z @ vectors / np.sqrt(values),
            ]
        )

    def predict_held_out(self, y: np.ndarray, penalty: float, groups: np.ndarray) -> np.ndarray:
        """Predict each row of `y`, shape (rows, targets), from the rows of the other `groups`."""
        shrinkage, scaled = 1 / (1 + penalty / self._eigenvalues), y * self._row_scales
        residuals = scaled - self._basis @ (shrinkage[:, None] * (self._basis.T @ scaled))
        for indices in _group_rows(groups):
            basis = self._basis[indices]
            complement = np.eye(indices.shape[1]) - (basis * shrinkage) @ basis.mT
            residuals[indices] = np.linalg.solve(complement, residuals[indices])
        return y - residuals / self._row_scales

    def solve(self, y: np.ndarray, penalty: float) -> tuple[np.ndarray, float]:
        """Return the weights, shape (columns,), and the intercept for `y` of shape (rows,)."""
        projections = self._basis.T @ (y * self._row_scales[:, 0])
        weights = self._basis @ (projections / (self._eigenvalues + penalty)) @ self._z
        return weights, float(self._mean_weights @ y - self._means @ weights)


def _group_rows(groups: np.ndarray) -> list[np.ndarray]:
    """Return row indices of shape (groups, rows per group), one array per row count."""
    _, group_indices, counts = np.unique(groups, return_inverse=True, return_counts=True)
    order = np.argsort(group_indices, kind="stable")
    sizes = counts[group_indices[order]]
    return [order[sizes == size].reshape(-1, size) for size in np.unique(counts)]


def _create_links(y: np.ndarray) -> dict[str, Link]:
    links = {"identity": Link()}
    if margin := _ASYMPTOTE_MARGIN * float(np.ptp(y)):
        links["logit"] = Link(Bounds(float(y.min()) - margin, float(y.max()) + margin))
    return links


def _iter_candidates(
    rows: RegressionRows, scaler: Scaler, name: str, weighting: np.ndarray, bounds: Bounds
) -> Iterator[RegressionFit]:
    """Yield the fit of each link to the columns of `weighting`, at its best penalty."""
    gain = np.sqrt(weighting / weighting.sum())
    z = rows.add_clean_values(scaler(rows.x, gain)[:, gain > 0], -1)
    path = RidgePath(z, rows.weights, ~rows.is_paired)
    links = _create_links(rows.y)
    linked = np.column_stack([link.apply(rows.y) for link in links.values()])
    targets = rows.add_clean_values(linked.copy(), -1)

    def predict_held_out(penalty: float, groups: np.ndarray) -> np.ndarray:
        return rows.add_clean_values(path.predict_held_out(targets, penalty, groups), 1)

    held_out = np.array([predict_held_out(penalty, rows.speakers) for penalty in _PENALTIES])
    for index, (link_name, link) in enumerate(links.items()):
        errors = np.clip(link.invert(held_out[..., index]), *bounds) - rows.y
        rmse = np.sqrt(np.average(errors**2, axis=1, weights=rows.weights * ~rows.is_paired))
        penalty, scores = float(_PENALTIES[rmse.argmin()]), held_out[rmse.argmin(), :, index]
        stretch, offset = _fit_stretch(scores[rows.is_original], linked[rows.is_original, index])
        interval_scores = [scores]
        if rows.sites is not None and len(np.unique(rows.sites)) >= _MIN_SITE_COUNT:
            interval_scores.append(predict_held_out(penalty, rows.sites)[:, index])
        estimates = np.clip(link.invert(stretch * np.array(interval_scores) + offset), *bounds)
        half_width, short_interval, error_scale = _calibrate_interval(rows, estimates)
        weights = np.zeros(len(gain))
        weights[gain > 0], intercept = path.solve(targets[:, index], penalty)
        scorer = LinearScorer(scaler, stretch * weights * gain, stretch * intercept + offset)
        yield RegressionFit(
            TargetRegressor(scorer, link, half_width, bounds, short_interval, error_scale),
            Design(name, link_name, penalty, float(rmse.min())),
            stretch * scores + offset,
        )


def _calibrate_interval(
    rows: RegressionRows, estimates: np.ndarray
) -> tuple[float, ShortInterval | None, ErrorScale]:
    """Return the interval that covers `rows.y` around each row of the held-out `estimates`."""
    errors = np.abs(estimates - rows.y)
    values, original_errors = (array[-1, rows.is_original] for array in (estimates, errors))
    ends = np.array([values.min(), values.max()])
    slope = np.cov(values, original_errors)[0, 1] / max(values.var(ddof=1), 1e-12)
    end_errors = original_errors.mean() + slope * (ends - values.mean())
    end_errors = end_errors.clip(max(_MIN_RELATIVE_ERROR * original_errors.mean(), 1e-12))
    error_scale = ErrorScale(tuple(ends.tolist()), tuple(end_errors.tolist()))
    ratios = errors / error_scale(estimates)
    half_width = max(map(compute_conformal_quantile, ratios[:, rows.is_original]))
    if not rows.excerpt_seconds:
        return half_width, None, error_scale
    short_width = max(half_width, *map(compute_conformal_quantile, ratios[:, ~rows.is_original]))
    return half_width, ShortInterval(2 * rows.excerpt_seconds, short_width), error_scale


def _fit_stretch(scores: np.ndarray, targets: np.ndarray) -> tuple[float, float]:
    """Return the factor and the offset that bring the SD of `scores` towards that of `targets`."""
    stretch = float(np.clip(targets.std() / max(scores.std(), 1e-12), 1, MAX_STRETCH))
    return stretch, (1 - stretch) * float(targets.mean())
