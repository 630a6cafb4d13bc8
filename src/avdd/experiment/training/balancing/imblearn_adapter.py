"""Everything that relies on how imbalanced-learn's samplers work internally.

A synthetic row interpolates two real rows, and a sampler needs only distances to select them.
So the sampler receives the rows of an identity matrix, and estimators that compute distances
from `TrainingRows`. Its output is then the mixing matrix of the rows that it would have
synthesised from the features, without the work over thousands of columns.

This depends on the samplers' call order and error messages. pyproject.toml therefore caps the
version, and tests/models/test_training.py compares each method with a plain pipeline.
"""

import math
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.svm import SVC

from avdd.experiment.training.balancing.base import BLOCK_ROW_COUNT, TrainingRows
from avdd.models.linear import iter_slices

# The candidates on each side of a query's sort key. A fixed number keeps the search linear.
_CANDIDATE_MARGIN = 4000
_CAUSES_BY_MESSAGE = {
    "No samples will be generated": "the classes are nearly equal",
    "belong to the majority": "no row is near the other class",
    "considered as noise": "every support vector lies among the other class",
}


class SamplerNotApplicableError(Exception):
    """The sampler cannot synthesise rows from this data. The message gives the cause."""


class NeighbourSearch:
    """Replaces `NearestNeighbors` inside a sampler. Its clones share the `TrainingRows`."""

    def __init__(self, rows: TrainingRows, neighbour_count: int) -> None:
        self._rows = rows
        self.n_neighbors = neighbour_count + 1  # a row is its own nearest neighbour

    def __sklearn_clone__(self) -> Self:
        return type(self)(self._rows, self.n_neighbors - 1)

    def fit(self, identity_rows: sparse.csr_matrix) -> None:
        """Take `identity_rows` as the candidates of later queries."""
        self._candidates = identity_rows.indices

    def kneighbors(self, identity_rows: sparse.csr_matrix, return_distance: bool) -> np.ndarray:
        """Return candidate indices of shape (query count, n_neighbors), nearest first."""
        queries, keys = identity_rows.indices, self._rows.inner_products.sort_keys
        candidate_order = keys[self._candidates].argsort(kind="stable")
        sorted_keys = keys[self._candidates[candidate_order]]
        query_order = keys[queries].argsort(kind="stable")
        neighbours = np.empty((len(queries), self.n_neighbors), int)
        margin = _CANDIDATE_MARGIN + self.n_neighbors
        for block in iter_slices(len(queries), BLOCK_ROW_COUNT):
            block_queries = queries[query_order[block]]
            start = sorted_keys.searchsorted(keys[block_queries[0]], "left") - margin
            stop = sorted_keys.searchsorted(keys[block_queries[-1]], "right") + margin
            window = candidate_order[max(start, 0) : stop]
            nearest = self._find_nearest(block_queries, self._candidates[window])
            neighbours[query_order[block]] = window[nearest]
        return neighbours

    def _find_nearest(self, queries: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        products = self._rows.inner_products
        distances = self._rows.compute_squared_distances(queries, candidates)
        # Approximate distances select twice the neighbours, and exact ones then rank those.
        count = (
            self.n_neighbors if products.is_exact else min(2 * self.n_neighbors, len(candidates))
        )
        nearest = np.argpartition(distances, count - 1)[:, :count]
        if products.is_exact:
            distances = np.take_along_axis(distances, nearest, axis=1)
        else:
            rows = candidates[nearest]
            distances = products.squared_norms[rows] - 2 * products.compute_exact(queries, rows)
        order = distances.argsort(kind="stable")[:, : self.n_neighbors]
        return np.take_along_axis(nearest, order, axis=1)

    kneighbors_graph = kneighbors  # imbalanced-learn requires the attribute and never calls it


class SupportVectorSearch:
    """Replaces the RBF SVM whose support vectors SVM-SMOTE interpolates."""

    def __init__(self, rows: TrainingRows) -> None:
        self._rows = rows

    def __sklearn_clone__(self) -> Self:
        return type(self)(self._rows)

    def fit(self, identity_rows: sparse.csr_matrix, y: np.ndarray) -> None:
        """Set `support_` to the indices of the support vectors among `identity_rows`."""
        if hasattr(self, "support_"):  # the sampler fits the same rows once per class
            return
        # A large corpus is split into stratified parts, as the first level of a cascade SVM is.
        part_count = math.ceil(len(y) / self._rows.inner_products.max_svm_rows)
        order = np.lexsort([np.random.default_rng(self._rows.seed).random(len(y)), y])
        parts = [np.sort(order[start::part_count]) for start in range(part_count)]
        self.support_ = np.concatenate(
            [
                part[self._find_support(identity_rows.indices[part], y[part], cost=part_count)]
                for part in parts
                if len(np.unique(y[part])) > 1
            ]
        )

    def _find_support(self, indices: np.ndarray, y: np.ndarray, cost: float) -> np.ndarray:
        kernel = np.empty((len(y), len(y)))
        for block in iter_slices(len(y), BLOCK_ROW_COUNT):
            distances = self._rows.compute_squared_distances(indices[block], indices)
            np.exp(-self._rows.gamma * distances, out=kernel[block])
        return SVC(kernel="precomputed", C=cost).fit(kernel, y).support_

    predict = fit  # imbalanced-learn requires the attribute and never calls it


def run_sampler(sampler: Any, rows: TrainingRows) -> tuple[sparse.csr_matrix, np.ndarray]:
    """Run an imbalanced-learn `sampler`, built on this module's estimators, on n `rows`.

    Returns:
        The mixing matrix of shape (m, n), and the class indices of shape (m,).

    Raises:
        SamplerNotApplicableError: If the sampler rejects the data.
    """
    try:
        mixing_matrix, y = sampler.fit_resample(rows.identity, rows.y)
    except (ValueError, RuntimeError) as error:
        for message, cause in _CAUSES_BY_MESSAGE.items():
            if message in str(error):
                raise SamplerNotApplicableError(cause) from error
        raise
    return sparse.csr_matrix(mixing_matrix), y
