"""The trained regression of one target. Prediction needs numpy alone."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from avdd.models.linear import LinearScorer

INTERVAL_COVERAGE = 0.9


class Estimate(NamedTuple):
    """A predicted value of a target, and its 90% prediction interval."""

    value: float
    low: float
    high: float


class Bounds(NamedTuple):
    """A range of a target's values."""

    low: float = -math.inf
    high: float = math.inf


class ShortInterval(NamedTuple):
    """The `half_width` of the interval for a recording with less than `max_seconds` of speech."""

    max_seconds: float
    half_width: float


class ErrorScale(NamedTuple):
    """The typical error at the lowest and the highest estimate. It is linear between them."""

    estimates: tuple[float, float]
    errors: tuple[float, float]

    def __call__(self, estimates: np.ndarray) -> np.ndarray:
        """Return the typical error of each of `estimates`."""
        return np.interp(estimates, self.estimates, self.errors)


@dataclass(frozen=True)
class Link:
    """The scale on which a target is linear in the features.

    It is the logit of the position between `asymptotes`, or the identity without them.
    """

    asymptotes: Bounds | None = None

    def apply(self, values: np.ndarray) -> np.ndarray:
        """Return the scores of target `values`, which lie strictly between any `asymptotes`."""
        if self.asymptotes is None:
            return values
        return np.log((values - self.asymptotes.low) / (self.asymptotes.high - values))

    def invert(self, scores: np.ndarray) -> np.ndarray:
        """Return the target values of `scores`, in the same shape."""
        if self.asymptotes is None:
            return scores
        low, high = self.asymptotes
        return low + (high - low) * (1 + np.tanh(scores / 2)) / 2


@dataclass(frozen=True)
class TargetRegressor:
    """The regression of one target.

    Attributes:
        scorer: Predicts the target on the scale of `link`.
        link: Maps scores to values of the target.
        half_width: Of the prediction interval, in units of `error_scale`.
        bounds: The values that the target can take.
        short_interval: Of a model that was also trained on excerpts.
        error_scale: A model of format 2 has none, and its `half_width` is on the scale of `link`.
    """

    scorer: LinearScorer
    link: Link
    half_width: float
    bounds: Bounds
    short_interval: ShortInterval | None = None
    error_scale: ErrorScale | None = None

    def __call__(self, x: np.ndarray, speech_seconds: float = math.inf) -> np.ndarray:
        """Return the fields of `Estimate`, shape (rows, 3), for features `x` (rows, columns).

        `speech_seconds` is the duration of the speech that each row was computed from.
        """
        short = self.short_interval
        half_width = (
            short.half_width if short and speech_seconds < short.max_seconds else self.half_width
        )
        scores, offsets = self.scorer(x)[:, None], np.array([0, -1, 1]) * half_width
        if self.error_scale is None:
            return np.clip(self.link.invert(scores + offsets), *self.bounds)
        values = np.clip(self.link.invert(scores), *self.bounds)
        return np.clip(values + offsets * self.error_scale(values), *self.bounds)
