"""The numeric columns of a recordings table that hold regression targets and single ratings."""

import math
from collections.abc import Iterable

import numpy as np

MAX_RATER_COUNT = 20
# The highest rating of each scale, by the prefix of a target's name.
_SCALE_MAXIMA = {"cape_v_": 100.0, "grbas_": 3.0}


def get_rater_columns(target: str) -> list[str]:
    """Return the names of the columns that may hold each rater's own value of `target`."""
    return [f"{target}_rater{number}" for number in range(1, MAX_RATER_COUNT + 1)]


def get_target_columns(targets: Iterable[str]) -> list[str]:
    """Return each of `targets`, followed by its rater columns."""
    return [name for target in targets for name in (target, *get_rater_columns(target))]


def get_scale_range(target: str, values: np.ndarray) -> tuple[float, float]:
    """Return the lowest and highest value that `target` can take, given its training `values`.

    It is non-negative if they all are, and has a finite maximum only on a known rating scale.
    """
    maxima = (top for prefix, top in _SCALE_MAXIMA.items() if target.startswith(prefix))
    maximum = next((top for top in maxima if values.max() <= top), math.inf)
    return 0.0 if values.min() >= 0 else -math.inf, maximum
