"""A trained classifier as plain arrays. Scoring needs numpy alone, so it starts quickly."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

_BLOCK_ROW_COUNT = 32  # keeps temporaries in the processor's cache
_MAX_DISTANCE_Z = 5.0


def iter_slices(count: int, size: int = _BLOCK_ROW_COUNT) -> Iterator[slice]:
    """Yield consecutive slices of `size` indices that cover `range(count)`."""
    return (slice(start, start + size) for start in range(0, count, size))


@dataclass(frozen=True)
class Scaler:
    """Z-scores with the statistics of the training rows. Each field has shape (columns,).

    Values are first clipped to `low` and `high`: a column that was nearly constant in training
    would otherwise dominate the score.
    """

    mean: np.ndarray
    scale: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def fit(cls, x: np.ndarray, limit: float | None = None, clips_to_range: bool = True) -> Scaler:
        """Fit to `x` of shape (rows, columns), clipping to its range and to `limit` z-scores."""
        low, high, mean = x.min(axis=0), x.max(axis=0), x.mean(axis=0, dtype=float)
        deviations = (x[rows] - mean for rows in iter_slices(len(x)))
        std = np.sqrt(sum(np.einsum("ij,ij->j", block, block) for block in deviations) / len(x))
        scale = np.where(low < high, std, 1.0)
        if not clips_to_range:
            high = np.full_like(high, np.finfo(np.float32).max)
            low = -high
        if limit is not None:
            low, high = np.clip([low, high], mean - limit * std, mean + limit * std)
        return cls(mean, scale, low, high)

    def __call__(self, x: np.ndarray, gain: np.ndarray | float = 1.0) -> np.ndarray:
        """Return the float64 z-scores of `x`, each column multiplied by its `gain`."""
        z, factor = np.empty(x.shape), gain / self.scale
        for rows in iter_slices(len(x)):
            block = z[rows]
            np.subtract(np.minimum(np.maximum(x[rows], self.low), self.high), self.mean, out=block)
            block *= factor
        return z

    def compute_mean(self, x: np.ndarray) -> np.ndarray:
        """Return the mean z-scores of the rows of `x`, of shape (columns,)."""
        low, high = self.low.astype(x.dtype), self.high.astype(x.dtype)
        sums = (x[rows].clip(low, high).sum(axis=0, dtype=float) for rows in iter_slices(len(x)))
        return (sum(sums) / len(x) - self.mean) / self.scale

    def compute_distance(self, x: np.ndarray) -> np.ndarray:
        """Return each row's RMS z-score, of shape (len(x),): about 1 for the training rows."""
        mean, factor = self.mean.astype(x.dtype), (1 / self.scale).clip(max=1e18).astype(x.dtype)
        squared_norms = []
        for rows in iter_slices(len(x)):
            z = np.minimum(np.abs(x[rows] - mean) * factor, _MAX_DISTANCE_Z)
            squared_norms.append(np.einsum("ij,ij->i", z, z))
        return np.sqrt(np.concatenate(squared_norms) / x.shape[1])


@dataclass(frozen=True)
class LinearScorer:
    """One weight per column. It keeps no training row."""

    scaler: Scaler
    weights: np.ndarray
    intercept: float

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """Return scores of shape (rows,) for unscaled features `x` of shape (rows, columns)."""
        return self.score_scaled(self.scaler(x))

    def score_scaled(self, z: np.ndarray) -> np.ndarray:
        """Return scores of shape (rows,) for the output `z` of `scaler`."""
        return z @ self.weights + self.intercept
