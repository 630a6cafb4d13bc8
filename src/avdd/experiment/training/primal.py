"""The solver for large corpora, whose time and memory are linear in the rows.

It minimises the objectives of the module `gram` over the column weights, by L-BFGS. The rows'
principal components precondition it, and give the samplers approximate distances.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import optimize, sparse
from sklearn.utils.extmath import randomized_svd

from avdd.experiment.config.registry import System
from avdd.experiment.training.balancing.base import BalancedRows
from avdd.experiment.training.trainer import Solution, Trainer
from avdd.models.linear import LinearScorer, iter_slices

_COMPONENT_COUNT = 256
_COMPONENT_SAMPLE_SIZE = 3000
_TOLERANCE = 1e-4  # on one iteration's relative decrease of the objective

# Maps margins to each one's loss, its derivative, and an estimate of its second derivative.
type Loss = Callable[[np.ndarray], tuple[np.ndarray, ...]]
# A loss, and the most iterations to spend on it.
type Stage = tuple[Loss, int]


@dataclass(frozen=True)
class LowRankProducts:
    """`InnerProducts` that approximate the product of two different rows by that of `scores`."""

    # Shape (n, columns): the scaled rows.
    z: np.ndarray
    # Shape (n, components): the rows' principal component scores, largest variance first.
    scores: np.ndarray
    squared_norms: np.ndarray
    max_svm_rows: int = 1500
    is_exact: bool = False

    @property
    def sort_keys(self) -> np.ndarray:
        """The scores on the first component."""
        return self.scores[:, 0]

    def compute(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return shape (len(rows), len(columns)) for two arrays of distinct row indices."""
        products = self.scores[rows] @ self.scores[columns].T
        shared, *indices = np.intersect1d(rows, columns, assume_unique=True, return_indices=True)
        products[*indices] = self.squared_norms[shared]
        return products

    def compute_exact(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return the products of `rows` (m,) with their own `columns` (m, k), of shape (m, k)."""
        return np.array(
            [self.z[indices] @ self.z[row] for row, indices in zip(rows, columns, strict=True)]
        )


class PrimalTrainer(Trainer):
    """A `Trainer` that keeps the scaled rows in float32, and no matrix of their products."""

    def __init__(self, system: System, x: np.ndarray, blocks: Sequence[int]) -> None:
        super().__init__(system, x, blocks)
        self._z = z = np.empty(x.shape, np.float32)
        self.row_sums, squared_norms = np.empty((2, len(x)))
        for rows in iter_slices(len(x)):
            z[rows] = block = self.scaler(x[rows], self.gain)
            self.row_sums[rows], squared_norms[rows] = block.sum(axis=1), np.vecdot(block, block)
        self._components = _find_principal_components(z)
        scores = z @ self._components
        self._design = np.column_stack([scores, np.ones(len(z), np.float32)])
        self.inner_products = LowRankProducts(z, scores, squared_norms.astype("f"))

    def fit(self, rows: BalancedRows) -> Solution:
        """Fit the system's classifier to `rows` labelled 0 and 1."""
        costs = self.compute_costs(rows, self._compute_squared_norms(rows))
        parameters = np.zeros(len(self.gain) + 1)
        for stage in _STAGES[self.system.learner]:
            parameters = self._minimize(rows, costs, stage, parameters)
        return Solution(parameters[:-1], float(parameters[-1]), self._compute_scores(parameters))

    def create_scorers(self, solutions: Sequence[Solution]) -> list[LinearScorer]:
        """Return the scorer of each of `solutions`."""
        return [
            LinearScorer(self.scaler, s.coefficients * self.gain, s.intercept) for s in solutions
        ]

    def _compute_squared_norms(self, rows: BalancedRows) -> np.ndarray:
        squared_norms = rows.mixing_matrix @ self.inner_products.squared_norms
        synthetic_indices = np.flatnonzero(np.diff(rows.mixing_matrix.indptr) > 1)
        for block in iter_slices(len(synthetic_indices), 128):
            z = rows.mixing_matrix[synthetic_indices[block]].astype("f") @ self._z
            squared_norms[synthetic_indices[block]] = np.vecdot(z, z)
        return squared_norms

    def _compute_scores(self, parameters: np.ndarray) -> np.ndarray:
        return self._z @ parameters[:-1].astype("f") + parameters[-1]

    def _minimize(
        self, rows: BalancedRows, costs: np.ndarray, stage: Stage, start: np.ndarray
    ) -> np.ndarray:
        """Return the column weights and then the intercept, from their values `start`."""
        compute_loss, max_iterations = stage
        mixing_matrix, signs = rows.mixing_matrix, 2.0 * rows.y - 1
        curvatures = compute_loss(signs * (mixing_matrix @ self._compute_scores(start)))[2]
        precondition = self._create_preconditioner(mixing_matrix, costs * curvatures)
        last_row_gradients, loss_gradient = np.zeros(len(self._z)), np.zeros(len(self.gain))
        # L-BFGS takes its tolerance as relative only for values above 1.
        scale = 100 / costs.sum()

        def compute_objective(step: np.ndarray) -> tuple[float, np.ndarray]:
            parameters = start + precondition(step)
            margins = signs * (mixing_matrix @ self._compute_scores(parameters))
            losses, slopes, _ = compute_loss(margins)
            row_gradients = mixing_matrix.T @ (costs * signs * slopes)
            # The SVM's slope changes only near the margin, so this update reads few rows.
            changes = sparse.csr_array((row_gradients - last_row_gradients)[None].astype("f"))
            loss_gradient[:] += (changes @ self._z)[0]
            last_row_gradients[:] = row_gradients
            weights = parameters[:-1]
            gradient = precondition(np.append(weights + loss_gradient, row_gradients.sum()))
            return scale * (weights @ weights / 2 + costs @ losses), scale * gradient

        options: Any = {"maxiter": max_iterations, "ftol": _TOLERANCE}
        result = optimize.minimize(
            compute_objective, np.zeros(len(start)), method="L-BFGS-B", jac=True, options=options
        )
        return start + precondition(result.x)

    def _create_preconditioner(
        self, mixing_matrix: sparse.csr_matrix, curvatures: np.ndarray
    ) -> Callable[[np.ndarray], np.ndarray]:
        """Return the product with an estimate of the Hessian's inverse square root.

        `curvatures` holds each balanced row's second derivative of the loss by its score.
        """
        design = mixing_matrix @ self._design * np.sqrt(curvatures)[:, None]
        hessian = design.T @ design
        # All other directions are scaled as the last component is.
        other_scale = (1 + hessian[-2, -2]) ** -0.5
        eigenvalues, eigenvectors = np.linalg.eigh(hessian + np.eye(len(hessian)))
        root = eigenvectors / np.sqrt(eigenvalues) @ eigenvectors.T

        def precondition(vector: np.ndarray) -> np.ndarray:
            projection = vector[:-1].astype("f") @ self._components
            scaled = root @ np.append(projection, vector[-1])
            correction = self._components @ (scaled[:-1] - other_scale * projection).astype("f")
            return np.append(other_scale * vector[:-1] + correction, scaled[-1])

        return precondition


def _find_principal_components(z: np.ndarray) -> np.ndarray:
    """Return orthonormal columns of shape (z.shape[1], components), from a sample of `z`."""
    sample = z[np.random.default_rng(0).permutation(len(z))[:_COMPONENT_SAMPLE_SIZE]]
    count = min(_COMPONENT_COUNT, *sample.shape)
    return randomized_svd(sample, count, n_oversamples=0, n_iter=1, random_state=0)[2].T


def _compute_hinge_loss(margins: np.ndarray, width: float) -> tuple[np.ndarray, ...]:
    """The `Loss` of an SVM, with a parabola in place of the margins within `width` / 2 of 1."""
    violations = 1 + width / 2 - margins
    slopes = np.clip(violations / width, 0, 1)
    # Rows move during a stage, so the curvature is spread over a wider range.
    curvatures = (np.abs(margins - 1) < 1.5 * width) / (3 * width)
    return slopes * (violations - width / 2 * slopes), -slopes, curvatures


def _compute_squared_loss(margins: np.ndarray) -> tuple[np.ndarray, ...]:
    return (margins - 1) ** 2 / 2, margins - 1, np.ones(len(margins))


# Each stage starts from the result of the one before, and estimates the Hessian there.
_STAGES: dict[str, list[Stage]] = {
    "svm": [
        (partial(_compute_hinge_loss, width=width), max_iterations)
        for width, max_iterations in ((1.5, 4), (0.8, 8), (0.3, 10), (0.12, 100))
    ],
    "ridge": [(_compute_squared_loss, 100)],
}
