"""A model's performance on another corpus, before and after site calibration."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from avdd.experiment.datasets.dataset import Dataset
from avdd.experiment.evaluation.bootstrap import SpeakerBootstrap, summarize_replicates
from avdd.experiment.evaluation.matching import compute_usable_matching_weights
from avdd.experiment.evaluation.metrics import compute_metrics
from avdd.experiment.training.validators import get_speech_seconds
from avdd.features.validation import split_validation_features
from avdd.inference.site_adaptation import (
    MIN_SPEAKER_COUNT,
    SiteRecordings,
    SiteSample,
    adapt_to_site,
)
from avdd.models.declining import find_declines
from avdd.models.model import Detector

CALIBRATION_SPEAKER_COUNT = 20
DRAW_COUNT = 20
_MIN_SCORED_HEALTHY_SPEAKERS = 10


@dataclass(frozen=True)
class TargetCorpus:
    """The cases of a `dataset` of one audio type, on which other corpora's models are tested."""

    dataset: Dataset
    seed: int

    @cached_property
    def is_pathological(self) -> np.ndarray:
        """The label of each case."""
        return self.dataset.cases.is_pathological.to_numpy()

    @cached_property
    def bootstrap(self) -> SpeakerBootstrap:
        """The resamples of its speakers."""
        return SpeakerBootstrap(self.dataset.cases, self.seed)

    @cached_property
    def calibration_draws(self) -> list[np.ndarray]:
        """The case indices of each calibration sample: one case of each of 10 to 20 controls."""
        cases, rng = self.dataset.cases, np.random.default_rng(self.seed)
        controls = cases[~cases.speaker.isin(cases.speaker[cases.is_pathological])]
        indices = controls.drop_duplicates("speaker").index.to_numpy()
        count = min(CALIBRATION_SPEAKER_COUNT, len(indices) - _MIN_SCORED_HEALTHY_SPEAKERS)
        if count < MIN_SPEAKER_COUNT:
            return []
        return [rng.choice(indices, count, replace=False) for _ in range(DRAW_COUNT)]

    @cached_property
    def _features(self) -> np.ndarray:
        return self.dataset.get_feature_matrix(self.dataset.audio_type, self.dataset.cases)

    @cached_property
    def _descriptors(self) -> np.ndarray:
        if (table := self.dataset.validation_features.get(self.dataset.audio_type)) is None:
            return np.empty((len(self.dataset.cases), 0))
        return split_validation_features(table.get_values(self.dataset.cases.recording.tolist()))[0]

    @cached_property
    def _speech_seconds(self) -> np.ndarray:
        return get_speech_seconds(self.dataset.cases)

    def evaluate_model(self, model: Detector) -> dict[str, float]:
        """Return the metric columns of cross_corpus.csv for `model`."""
        labels, every_case = self.is_pathological, np.ones(len(self.is_pathological), bool)
        scores = model.audio_type_models[self.dataset.audio_type].scorer(self._features)
        metrics = compute_metrics(labels, scores)
        uar = self.bootstrap.compute_uar((scores > 0) == labels, np.ones(len(labels)))
        calibrated = [self.calibrate_model(model, indices) for indices in self.calibration_draws]
        return {
            **summarize_replicates("uar", uar),
            **{name: metrics[name] for name in ("auc", "recall_healthy", "recall_pathological")},
            **self._summarize_decisions("uncalibrated", [(model, every_case)]),
            **self._summarize_decisions("calibrated", calibrated),
            "calibration_speakers": max(map(len, self.calibration_draws), default=0),
        }

    def calibrate_model(self, model: Detector, indices: np.ndarray) -> tuple[Detector, np.ndarray]:
        """Return `model` calibrated on the cases `indices`, and the mask of the other speakers."""
        order, speakers = np.arange(len(indices)), self.dataset.cases.speaker
        recordings = SiteRecordings(
            self._features[indices],
            self._descriptors[indices],
            self._speech_seconds[indices],
            order,
        )
        sample = SiteSample(
            {self.dataset.audio_type: recordings}, np.zeros(len(order), bool), order
        )
        return adapt_to_site(model, sample), ~speakers.isin(speakers[indices]).to_numpy()

    def _summarize_decisions(
        self, stage: str, draws: list[tuple[Detector, np.ndarray]]
    ) -> dict[str, float]:
        """Average over `draws`, each a model and the mask of the cases that it decides on."""
        rows = []
        credit_sums, counts = np.zeros((2, len(self.is_pathological)))
        for model, mask in draws:
            submodel, labels = (
                model.audio_type_models[self.dataset.audio_type],
                self.is_pathological[mask],
            )
            features = self._features[mask]
            margins = model.score_mapping(submodel.scorer(features)) - model.threshold
            errors = find_declines(
                submodel,
                self.dataset.audio_type,
                features,
                self._descriptors[mask],
                self._speech_seconds[mask],
            )
            is_declined = np.array([error is not None for error in errors])
            is_declined |= bool(model.decline_reason)
            credit = np.where(is_declined, 0.5, (margins > 0) == labels)
            credit_sums[mask] += credit
            counts[mask] += 1
            row = {
                "auc": compute_metrics(labels, margins)["auc"],
                "specificity": credit[~labels].mean(),
                "sensitivity": credit[labels].mean(),
                "decline_rate": is_declined.mean(),
            }
            weights = compute_usable_matching_weights(self.dataset.cases[mask], labels)
            if weights is not None:
                # Matching gives both classes the same total weight.
                row["uar_matched"] = np.average(credit, weights=weights)
                row["auc_matched"] = compute_metrics(labels, margins, weights)["auc"]
            rows.append(row)
        names = ["auc", "specificity", "sensitivity", "decline_rate", "uar_matched", "auc_matched"]
        means = pd.DataFrame(rows, columns=names, dtype=float).mean().add_suffix(f"_{stage}")
        mean_credit = credit_sums / np.maximum(counts, 1)
        uar = self.bootstrap.compute_uar(mean_credit, counts) if draws else None
        return {**summarize_replicates(f"uar_{stage}", uar), **dict(means)}
