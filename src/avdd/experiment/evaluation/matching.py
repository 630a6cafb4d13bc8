"""Row weights that match the classes on age and sex."""

import numpy as np
import pandas as pd

# The age bands are: up to 20, 21 to 25, ..., 66 to 70, and over 70.
_AGE_BAND_STARTS = np.arange(21, 72, 5)
# Below either limit, a matched metric would depend on too few speakers.
MIN_EFFECTIVE_SPEAKERS = 10
MIN_OVERLAP = 0.1


def compute_matching_weights(demographics: pd.DataFrame, classes: np.ndarray) -> np.ndarray:
    """Return weights under which all classes have the same distribution of age band and sex.

    Args:
        demographics: n rows with `age` and `gender` columns.
        classes: Shape (n,); each row's class.

    Returns:
        Shape (n,): the size of the smallest class in the row's stratum, divided by the size of
        its own class there. A row without an age has weight 0.
    """
    age = demographics.age.to_numpy(float)
    has_age = ~np.isnan(age)
    band_count = len(_AGE_BAND_STARTS) + 1
    strata = pd.factorize(demographics.gender)[0] * band_count + np.digitize(age, _AGE_BAND_STARTS)
    labels, class_indices = np.unique(classes, return_inverse=True)
    counts = np.zeros((strata.max() + 1, len(labels)))
    np.add.at(counts, (strata[has_age], class_indices[has_age]), 1)
    return has_age * counts.min(axis=1)[strata] / np.maximum(counts[strata, class_indices], 1)


def count_effective_speakers(demographics: pd.DataFrame, weights: np.ndarray) -> float:
    """Return Kish's effective sample size of `weights`, summed by `demographics.speaker`."""
    totals = np.bincount(pd.factorize(demographics.speaker)[0], weights)
    return float(totals.sum() ** 2 / (totals**2).sum()) if totals.any() else 0.0


def compute_usable_matching_weights(
    demographics: pd.DataFrame, classes: np.ndarray
) -> np.ndarray | None:
    """Return `compute_matching_weights`, or None below MIN_OVERLAP or MIN_EFFECTIVE_SPEAKERS."""
    weights = compute_matching_weights(demographics, classes)
    class_masks = [classes == label for label in np.unique(classes)]
    overlap = weights[class_masks[0]].sum() / min(mask.sum() for mask in class_masks)
    speaker_count = min(count_effective_speakers(demographics, weights * m) for m in class_masks)
    is_usable = overlap >= MIN_OVERLAP and speaker_count >= MIN_EFFECTIVE_SPEAKERS
    return weights if len(class_masks) > 1 and is_usable else None
