"""Balancing methods that keep the rows, and at most weight them."""

import numpy as np

from avdd.experiment.training.balancing.base import BalancedRows, TrainingRows
from avdd.experiment.training.covariate_weights import compute_usable_matching_weights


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
