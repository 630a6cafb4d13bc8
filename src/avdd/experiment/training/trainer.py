"""What the two solvers share: training rows scaled once, and balanced any number of times."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from avdd.experiment.config.registry import BALANCING_METHODS, System
from avdd.experiment.training.balancing.base import BalancedRows, InnerProducts, TrainingRows
from avdd.models.linear import LinearScorer, Scaler


@dataclass(frozen=True)
class Solution:
    """A fitted classifier, which the trainer's `create_scorers` makes usable."""

    # One per real training row from `GramTrainer`, and one per column from `PrimalTrainer`.
    coefficients: np.ndarray
    intercept: float
    # Shape (n,): the score of each real training row.
    training_scores: np.ndarray


class Trainer(ABC):
    """Fits any number of classifiers to n training rows, scaled once.

    Args:
        system: The classifier and the clipping of z-scores.
        x: Unscaled features of shape (n, columns).
        blocks: The widths of the feature sets in `x`, which sum to `columns`.
    """

    # Of the scaled rows. `row_sums` has shape (n,).
    inner_products: InnerProducts
    row_sums: np.ndarray

    def __init__(self, system: System, x: np.ndarray, blocks: Sequence[int]) -> None:
        self.system = system
        self.scaler = Scaler.fit(x, system.z_limit)
        # A block's total variance does not depend on its width. A system's `block_weights` apply
        # only if `x` has all its feature sets.
        has_weights = len(system.block_weights) == len(blocks)
        weights = np.array(system.block_weights if has_weights else [1] * len(blocks))
        self.gain = np.repeat(np.sqrt(x.shape[1] * weights / weights.sum() / blocks), blocks)

    def compute_gamma(self, squared_norms: np.ndarray, sums: np.ndarray) -> float:
        """Return scikit-learn's gamma="scale", from each row's squared norm and its sum."""
        variance = squared_norms.mean() - sums.mean() ** 2 / len(self.gain)
        return 1 / variance if variance > 0 else 1.0

    def compute_costs(self, rows: BalancedRows, squared_norms: np.ndarray) -> np.ndarray:
        """Return the loss's factor for each of `rows`; both arrays have shape (len(rows.y),)."""
        weights = np.ones(len(rows.y)) if rows.weights is None else rows.weights
        # Scaling the kernel by gamma is the same as scaling C by it, and copies no matrix.
        gamma = self.compute_gamma(squared_norms, rows.mixing_matrix @ self.row_sums)
        return self.system.strength * gamma * weights

    def balance(self, method: str, y: np.ndarray, **context: Any) -> BalancedRows:
        """Apply `method` to class indices `y`; `context` holds other fields of `TrainingRows`."""
        gamma = self.compute_gamma(self.inner_products.squared_norms, self.row_sums)
        rows = TrainingRows(self.inner_products, y, gamma, **context)
        return BALANCING_METHODS[method].load()(rows)

    @abstractmethod
    def fit(self, rows: BalancedRows) -> Solution:
        """Fit the system's classifier to `rows` labelled 0 and 1."""

    @abstractmethod
    def create_scorers(self, solutions: Sequence[Solution]) -> list[LinearScorer]:
        """Convert each of `solutions` to column weights, so that models keep no training row."""
