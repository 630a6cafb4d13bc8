"""Adapting a detector to a site, from a small sample of the site's speakers.

Three steps, which docs/predicting.md motivates. The direction in which the site's healthy
speakers differ from the training corpus's is projected out of a linear classifier. The site's
scores are mapped onto the model's scale, so that every threshold and the probability move
together. The input validation is widened to accept the site.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any

import numpy as np

from avdd.core.errors import AvddError
from avdd.models.input_validator import compute_max_speech_seconds
from avdd.models.linear import LinearScorer
from avdd.models.model import AudioTypeModel, Detector, ScoreDistribution, ScoreMapping

MIN_SPEAKER_COUNT = 10
MIN_CLASS_SPEAKER_COUNT = 5
# A fold's model has no out-of-fold scores, so its threshold aims at this specificity.
_FOLD_MODEL_SPECIFICITY = 0.8
# With this many patients, they and the model's own calibration have equal weight.
_PRIOR_PATIENT_COUNT = 10
_SITE_DISTANCE_QUANTILE = 0.9
_MIN_SD = 1e-6
_NORMAL = NormalDist()


@dataclass(frozen=True)
class SiteRecordings:
    """A site's n recordings of one audio type.

    Attributes:
        features: The classifier's input, shape (n, columns).
        descriptors: Channel descriptors, shape (n, descriptor_count).
        speech_seconds: Shape (n,); the duration without pauses.
        case_indices: Shape (n,); the case of each recording, as an index into `SiteSample`.
    """

    features: np.ndarray
    descriptors: np.ndarray
    speech_seconds: np.ndarray
    case_indices: np.ndarray


@dataclass(frozen=True)
class SiteSample:
    """The cases that calibrate a model. `is_pathological` and `speakers` have shape (cases,)."""

    recordings: Mapping[str, SiteRecordings]
    is_pathological: np.ndarray
    speakers: np.ndarray

    def count_speakers(self, is_pathological: bool) -> int:
        """Return the number of distinct speakers in one class."""
        return len(set(self.speakers[self.is_pathological == is_pathological]))


def adapt_to_site(model: Detector, sample: SiteSample) -> Detector:
    """Return a copy of the detector `model` for the site of `sample`, with an updated card.

    `sample` has at least MIN_CLASS_SPEAKER_COUNT healthy speakers. Its patients are used if there
    are at least as many.

    Raises:
        AvddError: If the patients do not score higher than the healthy speakers.
    """
    if sample.count_speakers(True) >= MIN_CLASS_SPEAKER_COUNT:
        _check_class_order(_score_cases(model.audio_type_models, sample), sample.is_pathological)
    widths = [spec.width for spec in model.feature_sets]
    column_weights = np.repeat(1 / np.array(widths), widths)
    submodels = {}
    for audio_type, submodel in model.audio_type_models.items():
        recordings = sample.recordings[audio_type]
        is_healthy = ~sample.is_pathological[recordings.case_indices]
        submodel = _project_out_site(submodel, recordings.features[is_healthy], column_weights)
        submodels[audio_type] = _widen_validation(submodel, recordings, is_healthy)
    scores = _score_cases(submodels, sample)
    # From here on, `model.threshold` is that of a calibrated model, never an estimator's own.
    card = {**model.card, "site_calibration": None}
    if model.uses_estimator_threshold:
        card["threshold"] = "set by the site calibration, in place of the estimator's own"
    model = replace(model, card=card)
    mapping = _fit_score_mapping(model, sample, scores)
    card = {**model.card, "site_calibration": _describe_site(model, sample, mapping(scores))}
    return replace(model, audio_type_models=submodels, score_mapping=mapping, card=card)


def _score_cases(submodels: Mapping[str, AudioTypeModel], sample: SiteSample) -> np.ndarray:
    scores = np.zeros(len(sample.speakers))
    for audio_type, submodel in submodels.items():
        recordings = sample.recordings[audio_type]
        sums = np.bincount(recordings.case_indices, submodel.scorer(recordings.features))
        scores += submodel.weight * sums / np.bincount(recordings.case_indices)
    return scores


def _check_class_order(scores: np.ndarray, is_pathological: np.ndarray) -> None:
    if scores[is_pathological].mean() <= scores[~is_pathological].mean():
        raise AvddError(
            "the model does not score these patients higher than these healthy speakers, so no "
            "threshold can work at this site. Check the labels, or train a model here."
        )


def _project_out_site(
    submodel: AudioTypeModel, healthy_features: np.ndarray, column_weights: np.ndarray
) -> AudioTypeModel:
    scorer = submodel.scorer
    if not isinstance(scorer, LinearScorer) or submodel.healthy_mean is None:
        return submodel
    offset = scorer.scaler(healthy_features).mean(axis=0) - submodel.healthy_mean
    # In this metric, a feature set's total weight does not depend on its width.
    direction = column_weights * offset
    weights = scorer.weights - direction * (scorer.weights @ offset) / (direction @ offset + 1e-12)
    return replace(submodel, scorer=replace(scorer, weights=weights))


def _widen_validation(
    submodel: AudioTypeModel, recordings: SiteRecordings, is_healthy: np.ndarray
) -> AudioTypeModel:
    distances = submodel.scorer.scaler.compute_distance(recordings.features)
    site_distance = float(np.quantile(distances, _SITE_DISTANCE_QUANTILE))
    validator, subspace = submodel.validator, submodel.subspace
    healthy_z = submodel.scorer.scaler(recordings.features[is_healthy])
    if max_seconds := submodel.max_speech_seconds:
        max_seconds = max(max_seconds, compute_max_speech_seconds(recordings.speech_seconds))
    return replace(
        submodel,
        training_distance_p99=max(submodel.training_distance_p99, site_distance),
        validator=validator and validator.adapt_to_site(recordings.descriptors[is_healthy]),
        subspace=subspace and subspace.adapt_to_site(healthy_z),
        max_speech_seconds=max_seconds,
    )


def _fit_score_mapping(model: Detector, sample: SiteSample, scores: np.ndarray) -> ScoreMapping:
    healthy, patients = scores[~sample.is_pathological], scores[sample.is_pathological]
    site_sd = max(float(healthy.std(ddof=1)), _MIN_SD)
    if model.calibration and model.healthy_scores:
        reference, slope = model.healthy_scores, model.calibration.slope
    else:
        margin = _NORMAL.inv_cdf(_FOLD_MODEL_SPECIFICITY)
        reference = ScoreDistribution(model.threshold - margin * site_sd, site_sd)
        slope = 2 * margin / site_sd
    # An SD from about 20 speakers is uncertain, so only half of its log ratio is applied.
    scale = math.sqrt(reference.sd / site_sd)
    mapping = np.array([scale, reference.mean - scale * healthy.mean()])

    if (patient_count := sample.count_speakers(True)) >= MIN_CLASS_SPEAKER_COUNT:
        _check_class_order(scores, sample.is_pathological)
        gap = patients.mean() - healthy.mean()
        # The log likelihood ratio of two normal classes of equal variance, in model scores.
        scale = 2 * gap / (site_sd**2 + patients.var(ddof=1)) / slope
        midpoint = healthy.mean() + gap / 2
        weight = patient_count / (patient_count + _PRIOR_PATIENT_COUNT)
        mapping += weight * (np.array([scale, model.threshold - scale * midpoint]) - mapping)
    return ScoreMapping(*mapping.tolist())


def _describe_site(model: Detector, sample: SiteSample, scores: np.ndarray) -> dict[str, Any]:
    """Estimate each recall at the site, with its 95% CI, from a normal fit to the class."""
    description: dict[str, Any] = {
        "healthy_speakers": sample.count_speakers(False),
        "patients": sample.count_speakers(True),
    }
    for name, is_pathological, sign in (("specificity", False, -1), ("sensitivity", True, 1)):
        description[name] = None
        if (count := sample.count_speakers(is_pathological)) >= MIN_CLASS_SPEAKER_COUNT:
            margins = sign * (scores[sample.is_pathological == is_pathological] - model.threshold)
            z = float(margins.mean() / max(margins.std(ddof=1), _MIN_SD))
            half_width = 1.96 * math.sqrt(1 / count + z**2 / (2 * (count - 1)))
            bounds = {"estimate": z, "low": z - half_width, "high": z + half_width}
            description[name] = {key: round(_NORMAL.cdf(z), 3) for key, z in bounds.items()}
    return description
