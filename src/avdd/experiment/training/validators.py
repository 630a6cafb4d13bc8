"""Fitting an InputValidator to training rows and to simulated copies of them.

Each channel detector is a discriminant between recordings and their own copies. A copy has the
same voice, so the detector learns the channel and not the severity of the disorder.
"""

from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np
import pandas as pd
from scipy import linalg
from sklearn.utils.extmath import randomized_svd

from avdd.audio.artifacts import PAUSE_COLUMNS
from avdd.experiment.datasets.dataset import Dataset
from avdd.features.channel_descriptors import (
    ARTICULATION_INDEX,
    DESCRIPTOR_COUNT,
    DESCRIPTOR_GROUPS,
    MIN_SPEECH_ARTICULATION,
)
from avdd.features.validation import split_validation_features
from avdd.models.input_validator import (
    DISTANCE_DETECTOR,
    SEX_DETECTOR,
    TASK_DETECTOR,
    CopyContrast,
    FeatureSubspace,
    InputValidator,
    compute_log_distance,
)

# The channel detectors and any sex detector together decline at most about this fraction of the
# more affected class.
_DECLINE_RATE = 0.03
_DISTANCE_DECLINE_RATE = 0.005
_SEX_DECLINE_RATE = 0.015
_SUBSPACE_DECLINE_RATE = 0.01
_MAX_COMPONENT_COUNT = 128
# Another text leaves a smaller residual than a severe disorder, but a larger share of the norm.
_SPEECH_NORM_EXPONENT = 0.5
# Lower bounds of thresholds, in robust standard deviations. They decide for small corpora.
_MIN_CHANNEL_THRESHOLD_SD = 2.6
_MIN_DISTANCE_THRESHOLD_SD = 4.0
_NORMAL_90TH_PERCENTILE = 1.28
_ARTICULATION_MARGIN = 0.25
# Spasms and voice breaks raise a vowel's articulation up to this value, at which speech begins.
_MAX_VOWEL_ARTICULATION = 2.1
# Beside channel detectors, a sound with a speaking pitch may be 35% more distant than others.
_PITCH_ALLOWANCE = 0.3
_MIN_DESCRIPTOR_SD = 0.02
_DISCRIMINANT_RIDGE = 0.05
_DISTANCE_RIDGE = 0.2
_COPY_COVARIANCE_WEIGHT = 0.25
_MIN_ROW_COUNT = 10
_MIN_COPY_COUNT = 5
_INNER_FOLD_COUNT = 3
_MAX_SPREAD_ROW_COUNT = 300
# For a corpus without the other sex: a linear discriminant towards female voices, fitted to SVD's
# vowels and phrases, by descriptor group and index within it. It reads F0, the lowest harmonic and
# the formants. The sexes' means are _FEMALE_OFFSET apart.
_FEMALE_WEIGHTS = {
    "log_f0": {0: 1.0},
    "low_frequency": {7: 0.177, 10: -0.146, 12: -0.086, 13: -0.114},
    "loud_spectrum": {1: 0.215, 14: -0.233, 16: 0.115},
    "valley": {2: 0.196},
}
_FEMALE_OFFSET = 2.2


def fit_dataset_validator(
    dataset: Dataset, audio_type: str, rows: pd.DataFrame
) -> InputValidator | None:
    """Return the validator of the training `rows` of `dataset`, all of `audio_type`.

    It is None if `dataset` has no validation features, or too few speakers.
    """
    table = dataset.validation_features.get(audio_type)
    if table is None:
        return None
    values = table.get_values(rows.recording.tolist())
    descriptors, copy_descriptors, copy_channels = split_validation_features(values)
    if rows.copy_index.any():
        # A regression is trained for other channels, so it gets no detectors of them.
        copy_channels[:] = ""
    validator_rows = ValidatorRows(
        descriptors,
        copy_descriptors,
        copy_channels,
        rows.is_pathological.to_numpy(),
        # Indices in row order keep the inner folds independent of the speakers' names.
        pd.factorize(rows.speaker)[0],
    )
    sex = get_single_sex(rows)
    other_descriptors = None
    if sex and (others := dataset.other_sex_rows) is not None:
        others = others[(others.audio_type == audio_type) & others.fold.isin(rows.fold.unique())]
        values = table.get_values(others.recording.tolist())
        other_descriptors = split_validation_features(values)[0]
    return fit_input_validator(validator_rows, sex, other_descriptors)


def get_speech_seconds(rows: pd.DataFrame) -> np.ndarray:
    """Return the duration without pauses of each of a cohort's `rows`."""
    return (rows.duration - rows[list(PAUSE_COLUMNS)].sum(axis=1)).to_numpy(float)


def get_single_sex(rows: pd.DataFrame) -> str | None:
    """Return "female" or "male" if every one of `rows` has that gender, otherwise None."""
    genders = set(rows.gender.unique())
    return genders.pop() if genders in ({"female"}, {"male"}) else None


@dataclass(frozen=True)
class ValidatorRows:
    """Training rows for a validator; the first axis of every array is the recording.

    Attributes:
        descriptors: Channel descriptors, shape (row_count, descriptor_count).
        copy_descriptors: Descriptors of each recording's simulated copy, in the same shape.
        copy_channels: Name of each copy's simulated channel; all "" for no channel detectors.
        is_pathological: The label.
        speakers: Speaker identifiers.
    """

    descriptors: np.ndarray
    copy_descriptors: np.ndarray
    copy_channels: np.ndarray
    is_pathological: np.ndarray
    speakers: np.ndarray


def fit_input_validator(
    rows: ValidatorRows,
    sex: str | None = None,
    other_sex_descriptors: np.ndarray | None = None,
) -> InputValidator | None:
    """Fit the task, channel, sex and distance detectors.

    Args:
        rows: The model's training rows.
        sex: "female" or "male" for a single-sex model, otherwise None.
        other_sex_descriptors: Recordings of the other sex that are not test rows.

    Returns:
        The validator, whose thresholds come from scores of held-out speakers; None if there are
        fewer than _MIN_ROW_COUNT speakers.
    """
    speaker_indices = np.unique(rows.speakers, return_inverse=True)[1]
    if speaker_indices.max() + 1 < _MIN_ROW_COUNT:
        return None
    names, counts = np.unique(rows.copy_channels[rows.copy_channels != ""], return_counts=True)
    channels = names[counts >= _MIN_COPY_COUNT].tolist()
    has_other_sex = (
        other_sex_descriptors is not None and len(other_sex_descriptors) >= _MIN_ROW_COUNT
    )
    detectors = (TASK_DETECTOR, *channels, *([SEX_DETECTOR] if sex else []), DISTANCE_DETECTOR)
    is_speech = np.median(rows.descriptors[:, ARTICULATION_INDEX]) > MIN_SPEECH_ARTICULATION

    offsets = (rows.copy_descriptors - rows.descriptors).astype(np.float32)
    is_copy = {channel: rows.copy_channels == channel for channel in channels}

    def fit_weights(mask: np.ndarray) -> InputValidator:
        space = _DescriptorSpace(rows.descriptors[mask])
        weights = [_get_unit_vector(ARTICULATION_INDEX) * (-1 if is_speech else 1)]
        weights += [space.fit_discriminant(offsets[mask & copies]) for copies in is_copy.values()]
        if sex and has_other_sex:
            weights.append(space.fit_discriminant(other_sex_descriptors - space.mean))
        elif sex:
            weights.append(_get_female_direction() * (-1 if sex == "female" else 1))
        contrast = None
        if channels:
            contrast = space.fit_contrast(offsets[mask], np.isin(detectors[:-1], channels))
        unset = np.zeros(len(detectors))
        return InputValidator(
            detectors, space.mean, np.array(weights), space.whitening, unset, unset, contrast
        )

    scores = np.empty((len(speaker_indices), len(detectors)))
    for fold in range(_INNER_FOLD_COUNT):
        held_out = speaker_indices % _INNER_FOLD_COUNT == fold
        inner = fit_weights(~held_out)
        scores[held_out] = inner.compute_scores(rows.descriptors[held_out])

    validator = fit_weights(np.ones(len(scores), bool))
    thresholds = validator.thresholds.copy()
    thresholds[0] = np.quantile(scores[:, 0], 0.99) + _ARTICULATION_MARGIN
    if not is_speech:
        limit = _MAX_VOWEL_ARTICULATION - validator.mean[ARTICULATION_INDEX]
        thresholds[0] = max(thresholds[0], limit)
    if channels:
        columns = slice(1, 1 + len(channels))
        thresholds[columns] = _compute_joint_thresholds(
            scores[:, columns],
            rows.is_pathological,
            _DECLINE_RATE - (_SEX_DECLINE_RATE if sex else 0),
            _MIN_CHANNEL_THRESHOLD_SD,
        )
    if sex:
        offset = _FEMALE_OFFSET
        if has_other_sex:
            offset = np.median(validator.compute_scores(other_sex_descriptors)[:, -2])
        thresholds[-2] = max(offset / 2, np.quantile(scores[:, -2], 1 - _SEX_DECLINE_RATE))
    thresholds[-1:] = _compute_joint_thresholds(
        scores[:, -1:], rows.is_pathological, _DISTANCE_DECLINE_RATE, _MIN_DISTANCE_THRESHOLD_SD
    )
    healthy_medians = np.median(scores[~rows.is_pathological], axis=0)
    return replace(
        validator,
        thresholds=thresholds,
        healthy_medians=healthy_medians,
        pitch_allowance=_PITCH_ALLOWANCE if channels else 0.0,
    )


def fit_feature_subspace(
    z: np.ndarray, is_pathological: np.ndarray, speaker_indices: np.ndarray, is_speech: bool
) -> FeatureSubspace:
    """Fit the components to two thirds of the speakers, and the threshold to the others.

    Args:
        z: The z-scores of the training rows, copies included, shape (row_count, columns).
        is_pathological: The labels, shape (row_count,).
        speaker_indices: Counted from 0, shape (row_count,).
        is_speech: Whether the task is connected speech.
    """
    held_out = speaker_indices % _INNER_FOLD_COUNT == 0
    # With few speakers or columns, more components would reproduce single rows.
    count = min(_MAX_COMPONENT_COUNT, speaker_indices.max() // 8, z.shape[1] // 4)
    components = np.zeros((z.shape[1], 0), np.float32)
    if count:
        fitted_rows = z[~held_out].astype(np.float32)
        components = randomized_svd(fitted_rows, count, n_iter=2, random_state=0)[2].T
    subspace = FeatureSubspace(components, _SPEECH_NORM_EXPONENT if is_speech else 0.0)
    scores, labels = subspace.compute_scores(z[held_out]), is_pathological[held_out]
    [threshold] = _compute_joint_thresholds(
        scores[:, None],
        labels,
        _SUBSPACE_DECLINE_RATE,
        NormalDist().inv_cdf(1 - _SUBSPACE_DECLINE_RATE),
    )
    return replace(subspace, threshold=float(threshold), median=float(np.median(scores)))


class _DescriptorSpace:
    """Mean, scale and regularized correlation matrix of the familiar descriptors."""

    def __init__(self, descriptors: np.ndarray) -> None:
        self.mean = descriptors.mean(axis=0, dtype=np.float64).astype(np.float32)
        self.centered = descriptors.astype(np.float32, copy=False) - self.mean
        self.scale = np.hypot(self.centered.std(axis=0), _MIN_DESCRIPTOR_SD)
        standardized = self.centered / self.scale
        self.covariance = standardized.T @ standardized / len(descriptors)
        # Few rows leave most directions of the covariance unknown.
        self.shrinkage = 0.1 * DESCRIPTOR_COUNT / len(descriptors)
        self.discriminant_covariance = self._regularize(_DISCRIMINANT_RIDGE)
        factor = linalg.cholesky(self._regularize(_DISTANCE_RIDGE), check_finite=False)
        # It maps centered descriptors to unit covariance.
        self.whitening = linalg.lapack.strtri(factor)[0] / self.scale[:, None]

    def fit_discriminant(self, offsets: np.ndarray) -> np.ndarray:
        """Return weights that detect the mean of `offsets`, scaled to unit score variance."""
        if not len(offsets):
            return np.zeros(DESCRIPTOR_COUNT)
        mean_offset = offsets.mean(axis=0) / self.scale
        deviations = offsets / self.scale - mean_offset
        covariance = self.discriminant_covariance
        spread = deviations.T @ deviations / len(offsets)
        total = covariance + _COPY_COVARIANCE_WEIGHT * spread
        weights = linalg.lapack.sposv(total, mean_offset)[1]
        return weights / np.sqrt(weights @ covariance @ weights + 1e-12) / self.scale

    def fit_contrast(self, offsets: np.ndarray, is_channel: np.ndarray) -> CopyContrast:
        """Return the term for the detectors `is_channel`, of unit spread on the familiar rows."""
        mean_offset = offsets.mean(axis=0)
        whitened = (offsets - mean_offset) @ self.whitening
        variances, directions = linalg.eigh(whitened.T @ whitened / len(offsets), driver="evd")
        # A direction in which channels vary less than voices do is left as it is.
        whitening = self.whitening @ (directions / np.sqrt(np.maximum(variances, 1)))
        sample = self.centered[:: len(self.centered) // _MAX_SPREAD_ROW_COUNT + 1]
        contrasts = compute_log_distance(sample, self.whitening)
        contrasts -= compute_log_distance(sample - mean_offset, whitening)
        spread = _compute_upper_deviations(contrasts)[1]
        return CopyContrast(self.mean + mean_offset, whitening, is_channel / spread)

    def _regularize(self, ridge: float) -> np.ndarray:
        return self.covariance + max(ridge, self.shrinkage) * np.eye(
            DESCRIPTOR_COUNT, dtype=np.float32
        )


def _get_unit_vector(index: int) -> np.ndarray:
    return np.eye(1, DESCRIPTOR_COUNT, index)[0]


def _get_female_direction() -> np.ndarray:
    direction = np.zeros(DESCRIPTOR_COUNT)
    for group, weights in _FEMALE_WEIGHTS.items():
        direction[np.flatnonzero(group == DESCRIPTOR_GROUPS)[list(weights)]] = [*weights.values()]
    return direction


def _compute_upper_deviations(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's median, and a robust standard deviation of its upper half."""
    medians, upper = np.quantile(scores, [0.5, 0.9], axis=0)
    return medians, np.maximum(upper - medians, 1e-6) / _NORMAL_90TH_PERCENTILE


def _compute_joint_thresholds(
    scores: np.ndarray, is_pathological: np.ndarray, decline_rate: float, min_threshold_sd: float
) -> np.ndarray:
    """Return one threshold per column; any is exceeded by at most `decline_rate` of a class."""
    medians, deviations = _compute_upper_deviations(scores)
    largest = ((scores - medians) / deviations).max(axis=1)
    by_class = [largest[is_pathological == label] for label in np.unique(is_pathological)]
    threshold = max(
        min_threshold_sd, *(np.quantile(values, 1 - decline_rate) for values in by_class)
    )
    # An estimate from few rows is too low more often than not.
    return medians + deviations * threshold * (1 + 15 / len(scores))
