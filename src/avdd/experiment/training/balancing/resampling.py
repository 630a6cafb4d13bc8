"""Balancing methods that add or remove rows, with imbalanced-learn's samplers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from imblearn.over_sampling import ADASYN, SMOTE, SVMSMOTE, BorderlineSMOTE
from imblearn.under_sampling import RandomUnderSampler

from avdd.experiment.training.balancing.base import BalancedRows, TrainingRows, keep_rows
from avdd.experiment.training.balancing.imblearn_adapter import (
    NeighbourSearch,
    SamplerNotApplicableError,
    SupportVectorSearch,
    run_sampler,
)

_DANGER_NEIGHBOUR_COUNT = 10  # imbalanced-learn's default m_neighbors


def apply_smote(rows: TrainingRows, target_sizes: Mapping[int, int] | None = None) -> BalancedRows:
    """Over-sample `rows` to `target_sizes` by class index; by default, to the largest class."""
    return _oversample(rows, SMOTE(sampling_strategy=target_sizes or "auto"))


def apply_borderline_smote(rows: TrainingRows) -> BalancedRows:
    """Over-sample the `rows` whose neighbours mostly belong to another class."""
    return _oversample(rows, BorderlineSMOTE(m_neighbors=_create_danger_search(rows)))


def apply_svm_smote(rows: TrainingRows) -> BalancedRows:
    """Over-sample the `rows` that are support vectors of an RBF SVM."""
    danger_search, svm = _create_danger_search(rows), SupportVectorSearch(rows)
    return _oversample(rows, SVMSMOTE(m_neighbors=danger_search, svm_estimator=svm))


def apply_adasyn(rows: TrainingRows) -> BalancedRows:
    """Over-sample each of `rows` in proportion to its neighbours of another class."""
    return _oversample(rows, ADASYN(), neighbour_parameter="n_neighbors")


def apply_smote_and_undersampling(rows: TrainingRows) -> BalancedRows:
    """Close `smote.over` of the gap between the classes, then under-sample to `smote.under`."""
    class_sizes = rows.class_sizes
    largest_size = max(class_sizes.values())
    target_sizes = {
        label: size + round(rows.smote.over * (largest_size - size))
        for label, size in class_sizes.items()
    }
    oversampled = (
        keep_rows(rows) if target_sizes == class_sizes else apply_smote(rows, target_sizes)
    )
    oversampled_sizes = {label: int((oversampled.y == label).sum()) for label in class_sizes}
    max_size = round(min(oversampled_sizes.values()) / rows.smote.under)
    sampler = RandomUnderSampler(
        sampling_strategy={label: min(size, max_size) for label, size in oversampled_sizes.items()},
        random_state=rows.seed,
    )
    sampler.fit_resample(oversampled.mixing_matrix, oversampled.y)
    indices = np.sort(sampler.sample_indices_)
    real_count = int((indices < len(rows.y)).sum())
    return BalancedRows(
        oversampled.mixing_matrix[indices],
        oversampled.y[indices],
        added_count=len(indices) - real_count,
        removed_count=len(rows.y) - real_count,
        note=oversampled.note,
    )


def _oversample(
    rows: TrainingRows, sampler: Any, neighbour_parameter: str = "k_neighbors"
) -> BalancedRows:
    """Run `sampler`. If it is not applicable, return the real rows with the cause as the note."""
    sizes = rows.class_sizes.values()
    if min(sizes) == max(sizes):
        return keep_rows(rows, "none added: the classes are already equal")
    neighbour_count = min(rows.smote.neighbours, min(sizes) - 1)
    if neighbour_count < 1:
        return keep_rows(rows, "none added: the smaller class has one row")
    search = NeighbourSearch(rows, neighbour_count)
    sampler.set_params(random_state=rows.seed, **{neighbour_parameter: search})
    try:
        mixing_matrix, y = run_sampler(sampler, rows)
    except SamplerNotApplicableError as error:
        return keep_rows(rows, f"none added: {error}")
    if len(y) == len(rows.y):
        return keep_rows(rows, "none added: no row is near the other class")
    note = f"{neighbour_count} neighbours only" if neighbour_count < rows.smote.neighbours else ""
    return BalancedRows(mixing_matrix, y, added_count=len(y) - len(rows.y), note=note)


def _create_danger_search(rows: TrainingRows) -> NeighbourSearch:
    return NeighbourSearch(rows, min(_DANGER_NEIGHBOUR_COUNT, len(rows.y) - 1))
