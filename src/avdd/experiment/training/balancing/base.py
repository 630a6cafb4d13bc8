"""The protocol of balancing methods, and the methods that only weight the rows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import pandas as pd
from scipy import sparse

from avdd.experiment.config.settings import SmoteSettings
from avdd.experiment.evaluation.matching import compute_usable_matching_weights
from avdd.models.linear import iter_slices

BLOCK_ROW_COUNT = 256  # bounds the temporary matrices of distances and kernels


class InnerProducts(Protocol):
    """The inner products of n scaled rows, exact or approximate."""

    @property
    def is_exact(self) -> bool:
        """Whether `compute` is exact."""
        ...

    @property
    def squared_norms(self) -> np.ndarray:
        """Shape (n,)."""
        ...

    @property
    def sort_keys(self) -> np.ndarray:
        """Shape (n,); a row's neighbours are sought among the rows with similar keys."""
        ...

    @property
    def max_svm_rows(self) -> int:
        """The most rows whose products a sampler may hold at once."""
        ...

    def compute(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return a new array of shape (len(rows), len(columns)) for distinct row indices."""
        ...

    def compute_exact(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return the products of `rows` (m,) with their own `columns` (m, k), of shape (m, k)."""
        ...


@dataclass(frozen=True)
class TrainingRows:
    """The input of a balancing method: n real rows, given by their inner products."""

    inner_products: InnerProducts
    # Shape (n,): class indices.
    y: np.ndarray
    # The RBF gamma="scale" of the rows, for SVM-SMOTE's inner classifier.
    gamma: float
    seed: int = 0
    smote: SmoteSettings = field(default_factory=SmoteSettings)
    # n rows with `speaker`, `age` and `gender` columns.
    demographics: pd.DataFrame | None = None

    @property
    def identity(self) -> sparse.csr_matrix:
        """The mixing matrix that keeps every row, of shape (n, n)."""
        return sparse.identity(len(self.y), format="csr")

    @property
    def class_sizes(self) -> dict[int, int]:
        """The row count of each class index."""
        classes, counts = np.unique(self.y, return_counts=True)
        return dict(zip(classes.tolist(), counts.tolist(), strict=True))

    def compute_squared_distances(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return shape (len(rows), len(columns)) for two arrays of row indices."""
        squared_norms = self.inner_products.squared_norms
        distances = self.inner_products.compute(rows, columns)
        distances *= -2
        distances += squared_norms[rows, None]
        distances += squared_norms[columns]
        return distances


@dataclass(frozen=True)
class BalancedRows:
    """The m rows to fit, as linear combinations of the n real rows. Synthetic rows come last."""

    # Shape (m, n); each row sums to 1.
    mixing_matrix: sparse.csr_matrix
    # Shape (m,): class indices.
    y: np.ndarray
    # Shape (m,): sample weights, or None for equal weights.
    weights: np.ndarray | None = None
    added_count: int = 0
    removed_count: int = 0
    # Why the method deviated from its settings, for the tables.
    note: str = ""

    def select_class_pair(self, negative: int, positive: int) -> BalancedRows:
        """Return the rows of the classes `negative` and `positive`, relabelled 0 and 1."""
        pair_mask = np.isin(self.y, [negative, positive])
        return BalancedRows(
            self.mixing_matrix[pair_mask],
            (self.y[pair_mask] == positive).astype(int),
            None if self.weights is None else self.weights[pair_mask],
            self.added_count,
            self.removed_count + int((~pair_mask).sum()),
        )

    def compute_kernel(self, gram: np.ndarray) -> np.ndarray:
        """Return the (m, m) linear kernel, from the real rows' `gram` of shape (n, n)."""
        if not self.added_count and not self.removed_count:
            return gram
        kernel = np.empty((len(self.y), len(self.y)))
        copied_count = 0 if self.removed_count else len(gram)
        kernel[:copied_count, :copied_count] = gram[:copied_count, :copied_count]
        mixed_rows, lower_block = self.mixing_matrix[copied_count:], kernel[copied_count:]
        for rows in iter_slices(mixed_rows.shape[0], BLOCK_ROW_COUNT):
            lower_block[rows] = (self.mixing_matrix @ (mixed_rows[rows] @ gram).T).T
            kernel[:copied_count, copied_count:][:, rows] = lower_block[rows, :copied_count].T
        return kernel


type BalancingMethod = Callable[[TrainingRows], BalancedRows]


def keep_rows(rows: TrainingRows, note: str = "") -> BalancedRows:
    """Return `rows` unchanged, with `note`."""
    return BalancedRows(rows.identity, rows.y, note=note)


def apply_class_weights(rows: TrainingRows, note: str = "") -> BalancedRows:
    """Weight `rows` so that every class has the same total weight."""
    _, class_indices, class_sizes = np.unique(rows.y, return_inverse=True, return_counts=True)
    weights = len(rows.y) / len(class_sizes) / class_sizes[class_indices]
    return BalancedRows(rows.identity, rows.y, weights, note=note)


def apply_age_weights(rows: TrainingRows) -> BalancedRows:
    """Weight `rows` so that every class has the same distribution of age and sex."""
    weights = None
    if rows.demographics is not None:
        weights = compute_usable_matching_weights(rows.demographics, rows.y)
    if weights is None:
        return apply_class_weights(rows, "class weights used: too few of the classes' ages overlap")
    note = ""
    if unmatched_count := int((weights == 0).sum()):
        note = f"{unmatched_count} rows weigh nothing: no age, or no match in the other class"
    return BalancedRows(rows.identity, rows.y, weights / weights.mean(), note=note)
