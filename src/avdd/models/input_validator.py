"""Fitted detectors for recordings that are unlike a model's training rows, as plain arrays."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from avdd.features.channel_descriptors import (
    ARTICULATION_INDEX,
    CEPSTRAL_PEAK_INDEX,
    LOG_F0_INDEX,
    MIN_SPEECH_ARTICULATION,
)

TASK_DETECTOR = "task"
SEX_DETECTOR = "sex"
DISTANCE_DETECTOR = "distance"
# A site's threshold is at least this many of its standard deviations above its median score.
_SITE_MARGIN_SD = 3.0
_MIN_VOICE_LOG_CEPSTRAL_PEAK = -1.85
_MAX_VOICE_F0_HZ = 380


def has_speaking_pitch(descriptors: np.ndarray) -> np.ndarray:
    """Return whether each row of `descriptors` is periodic, at the F0 of a speaking voice."""
    is_periodic = descriptors[..., CEPSTRAL_PEAK_INDEX] > _MIN_VOICE_LOG_CEPSTRAL_PEAK
    return is_periodic & (descriptors[..., LOG_F0_INDEX] < math.log(_MAX_VOICE_F0_HZ))


def compute_site_thresholds(
    site_scores: np.ndarray, thresholds: np.ndarray | float, healthy_medians: np.ndarray | float
) -> np.ndarray:
    """Raise `thresholds` above `site_scores`, whose first axis is a site's healthy speakers."""
    site_margins = _SITE_MARGIN_SD * site_scores.std(axis=0, ddof=1)
    margins = np.maximum(thresholds - healthy_medians, site_margins)
    return np.maximum(thresholds, np.median(site_scores, axis=0) + margins)


def compute_max_speech_seconds(speech_seconds: np.ndarray) -> float:
    """Return the speech duration above which a text is not that of these recordings."""
    median, longest = np.quantile(speech_seconds, [0.5, 0.99])
    return float(max(2.5 * median, 1.5 * longest))


@dataclass(frozen=True)
class CopyContrast:
    """The term that the channel detectors share: whether a recording resembles the copies.

    It is the log ratio of the Mahalanobis distances from the training rows and from their copies.
    A severe disorder increases both distances, and another channel mainly the first.

    Attributes:
        mean: Mean of the copies' descriptors, shape (descriptor_count,).
        whitening: Maps centered copies to unit covariance, shape (descriptor_count,) * 2.
        weights: The term's weight in each linear detector, shape (linear_detector_count,).
    """

    mean: np.ndarray
    whitening: np.ndarray
    weights: np.ndarray


def compute_log_distance(centered: np.ndarray, whitening: np.ndarray) -> np.ndarray:
    """Return the log RMS of each row of `centered @ whitening`, shape (len(centered),)."""
    whitened = centered.astype(whitening.dtype, copy=False) @ whitening
    return np.log(np.einsum("ij,ij->i", whitened, whitened) / len(whitening) + 1e-12) / 2


@dataclass(frozen=True)
class InputValidator:
    """Linear detectors and one Mahalanobis distance on a recording's channel descriptors.

    Attributes:
        detectors: Names of the linear detectors, followed by DISTANCE_DETECTOR.
        mean: Mean of the training descriptors, shape (descriptor_count,).
        weights: One row per linear detector, shape (len(detectors) - 1, descriptor_count).
        whitening: Maps centered descriptors to unit covariance, shape (descriptor_count,) * 2.
        thresholds: A score above its threshold declines the recording, shape (len(detectors),).
        healthy_medians: Median scores of the healthy training rows, shape (len(detectors),).
        contrast: The nonlinear term of the channel detectors, if they have one.
        pitch_allowance: It is subtracted from the distance score of a sound with a speaking pitch.
    """

    detectors: tuple[str, ...]
    mean: np.ndarray
    weights: np.ndarray
    whitening: np.ndarray
    thresholds: np.ndarray
    healthy_medians: np.ndarray
    contrast: CopyContrast | None = None
    pitch_allowance: float = 0.0

    @property
    def expects_speech(self) -> bool:
        """Whether the training rows are connected speech, and not sustained vowels."""
        return bool(self.mean[ARTICULATION_INDEX] > MIN_SPEECH_ARTICULATION)

    def compute_scores(self, descriptors: np.ndarray) -> np.ndarray:
        """Map `descriptors` (row_count, descriptor_count) to scores (row_count, len(detectors))."""
        centered = descriptors - self.mean
        scores = centered @ self.weights.T
        distances = compute_log_distance(centered, self.whitening)
        if contrast := self.contrast:
            copy_distances = compute_log_distance(descriptors - contrast.mean, contrast.whitening)
            scores += np.outer(distances - copy_distances, contrast.weights)
        allowances = self.pitch_allowance * has_speaking_pitch(descriptors)
        return np.column_stack([scores, distances - allowances])

    def find_violations(self, descriptors: np.ndarray) -> list[dict[str, float]]:
        """Return the detectors whose thresholds each row of `descriptors` exceeds.

        Each has its score, on a scale where the healthy median is 0 and the threshold is 1.
        """
        scores = self.compute_scores(descriptors)
        margins = np.maximum(self.thresholds - self.healthy_medians, 1e-9)
        violations: list[dict[str, float]] = [{} for _ in descriptors]
        for row, column in np.argwhere(scores > self.thresholds):
            severity = (scores[row, column] - self.healthy_medians[column]) / margins[column]
            violations[row][self.detectors[column]] = float(severity)
        return violations

    def adapt_to_site(self, healthy_descriptors: np.ndarray) -> Self:
        """Return a validator that also accepts the channel of a site.

        Args:
            healthy_descriptors: The site's healthy speakers, shape (row_count, descriptor_count).

        Returns:
            A copy with raised thresholds. The margin above the site's median is at least that of
            the training corpus, which leaves room for patients. The sex is unchanged, and the
            task's threshold stays on its side of the boundary between vowels and speech.
        """
        scores = replace(self, pitch_allowance=0).compute_scores(healthy_descriptors)
        raised = compute_site_thresholds(scores, self.thresholds, self.healthy_medians)
        task = self.detectors.index(TASK_DETECTOR)
        distance_to_boundary = MIN_SPEECH_ARTICULATION - self.mean[ARTICULATION_INDEX]
        boundary = self.weights[task, ARTICULATION_INDEX] * distance_to_boundary
        raised[task] = max(self.thresholds[task], min(raised[task], boundary))
        is_fixed = np.array(self.detectors) == SEX_DETECTOR
        return replace(self, thresholds=np.where(is_fixed, self.thresholds, raised))


@dataclass(frozen=True)
class FeatureSubspace:
    """A limit on the part of a recording's z-scores that the principal components do not explain.

    It declines other texts and sounds in a model that was trained on augmented copies. Disorders
    and channels move a recording mostly within the subspace, and those out of it.

    Attributes:
        components: Orthonormal columns, shape (columns, component_count).
        norm_exponent: The residual is divided by this power of the whole vector's squared norm.
        threshold: A higher score declines the recording.
        median: The median score of held-out training rows.
    """

    components: np.ndarray
    norm_exponent: float
    threshold: float = 0.0
    median: float = 0.0

    def compute_scores(self, z: np.ndarray) -> np.ndarray:
        """Map z-scores of shape (row_count, columns) to scores of shape (row_count,)."""
        z = z.astype(np.float32, copy=False)
        total = np.einsum("ij,ij->i", z, z)
        residual = np.maximum(total - np.sum((z @ self.components) ** 2, axis=1), 1e-6)
        return np.log(residual) - self.norm_exponent * np.log(total + 1e-6)

    def adapt_to_site(self, healthy_z: np.ndarray) -> Self:
        """Return a copy that also accepts the site whose healthy speakers have `healthy_z`."""
        scores = self.compute_scores(healthy_z)
        threshold = compute_site_thresholds(scores, self.threshold, self.median)
        return replace(self, threshold=float(threshold))
