"""Training rows scaled once, balanced any number of times, and fitted from their Gram matrix."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg
from sklearn.svm import SVC

from avdd.experiment.config.registry import BALANCING_METHODS, System
from avdd.experiment.training.balancing.base import BalancedRows, InnerProducts, TrainingRows
from avdd.models.linear import LinearScorer, Scaler, iter_slices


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
        self.scaler = Scaler.fit(x, system.z_limit, system.clips_to_range)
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


@dataclass(frozen=True)
class GramProducts:
    """Exact `InnerProducts`, looked up in `gram` of shape (n, n)."""

    gram: np.ndarray
    squared_norms: np.ndarray
    # All equal, so that every row is a candidate neighbour.
    sort_keys: np.ndarray
    max_svm_rows: int
    is_exact: bool = True

    def compute(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return shape (len(rows), len(columns)) for two arrays of distinct row indices."""
        return self.gram[rows].take(columns, axis=1)

    def compute_exact(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return the products of `rows` (m,) with their own `columns` (m, k), of shape (m, k)."""
        return self.gram[rows[:, None], columns]


class GramTrainer(Trainer):
    """The exact `Trainer`. Its time and memory grow with the square of the rows."""

    def __init__(self, system: System, x: np.ndarray, blocks: Sequence[int]) -> None:
        super().__init__(system, x, blocks)
        self.x = x
        z = self.scaler(x, self.gain)
        self.gram = z @ z.T
        self.row_sums = z.sum(axis=1)
        self.inner_products = GramProducts(
            self.gram, self.gram.diagonal(), np.zeros(len(x)), len(x)
        )

    def compute_inner_products(self, x: np.ndarray) -> np.ndarray:
        """Return the (len(x), n) inner products of unscaled rows `x` with the training rows."""
        z = self.scaler(x, self.gain**2)
        return np.hstack(
            [z @ self.scaler(self.x[rows]).T for rows in iter_slices(len(self.x), 1024)]
        )

    def fit(self, rows: BalancedRows) -> Solution:
        """Fit the system's classifier to `rows` labelled 0 and 1."""
        kernel = rows.compute_kernel(self.gram)
        costs = self.compute_costs(rows, kernel.diagonal())
        dual, intercept = _LEARNERS[self.system.learner](kernel, rows.y, costs)
        coefficients = rows.mixing_matrix.T @ dual
        return Solution(coefficients, intercept, self.gram @ coefficients + intercept)

    def create_scorers(self, solutions: Sequence[Solution]) -> list[LinearScorer]:
        """Convert each of `solutions` to column weights, so that models keep no training row."""
        weights = np.zeros((len(solutions), self.x.shape[1]))
        for rows in iter_slices(len(self.x)):
            z = self.scaler(self.x[rows])
            # One product per solution: a joint product's rounding would depend on the others.
            for column_weights, solution in zip(weights, solutions, strict=True):
                column_weights += solution.coefficients[rows] @ z
        return [
            LinearScorer(self.scaler, column_weights * self.gain**2, solution.intercept)
            for column_weights, solution in zip(weights, solutions, strict=True)
        ]


def fit_svm(kernel: np.ndarray, y: np.ndarray, costs: np.ndarray) -> tuple[np.ndarray, float]:
    """Fit an SVM to n rows.

    Args:
        kernel: Shape (n, n).
        y: Shape (n,); 0 or 1.
        costs: Shape (n,); each row's C.

    Returns:
        The dual coefficients of shape (n,), and the intercept.
    """
    # libsvm drops rows of zero weight, and then indexes a precomputed kernel incorrectly.
    indices = np.flatnonzero(costs)
    if len(indices) < len(y):
        kernel = kernel[np.ix_(indices, indices)]
    svm = SVC(kernel="precomputed").fit(kernel, y[indices], sample_weight=costs[indices])
    dual = np.zeros(len(y))
    dual[indices[svm.support_]] = svm.dual_coef_[0]
    return dual, float(svm.intercept_[0])


def fit_ridge(kernel: np.ndarray, y: np.ndarray, costs: np.ndarray) -> tuple[np.ndarray, float]:
    """Like `fit_svm`, by weighted least squares on -1 and +1, with an unpenalised intercept."""
    sqrt_costs = np.sqrt(costs)
    matrix = kernel * sqrt_costs
    matrix *= sqrt_costs[:, None]
    matrix.flat[:: len(y) + 1] += 1
    factor = linalg.cho_factor(matrix.T, lower=True, overwrite_a=True, check_finite=False)
    targets = np.column_stack([2.0 * y - 1, np.ones(len(y))]) * sqrt_costs[:, None]
    label_solution, ones_solution = (
        linalg.cho_solve(factor, targets, check_finite=False).T * sqrt_costs
    )
    intercept = label_solution.sum() / ones_solution.sum()
    return label_solution - intercept * ones_solution, float(intercept)


_LEARNERS = {"svm": fit_svm, "ridge": fit_ridge}
