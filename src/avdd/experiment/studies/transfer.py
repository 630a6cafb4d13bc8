"""Training on some corpora and scoring every case of another: `external` and `cross_corpus`."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from avdd.audio.base import DeclineReason
from avdd.audio.duplicates import group_duplicates
from avdd.core.concurrency import map_in_threads
from avdd.core.errors import InsufficientDataError
from avdd.experiment.config.keys import ExperimentKey
from avdd.experiment.config.settings import TransferSettings
from avdd.experiment.datasets.dataset import Dataset
from avdd.experiment.datasets.inspection import combine_band_rates
from avdd.experiment.evaluation.predictions import read_method_scores
from avdd.experiment.evaluation.probabilities import fit_platt_scaling
from avdd.experiment.studies.base import StudyInputs, merge_scores
from avdd.experiment.training.detectors import train_final_models
from avdd.experiment.training.fit import score_cases, score_fold, train_system
from avdd.experiment.training.validators import get_speech_seconds
from avdd.features.validation import split_validation_features
from avdd.inference.predictor import InputRows
from avdd.models.declining import find_declines
from avdd.models.model import Detector

# By balancing, one out-of-fold score per case. It is empty if there are too few speakers.
type CrossValidatedScores = dict[str, np.ndarray]
# A dataset's name, a hash of its cases, and its band rates.
type _DatasetId = tuple[str, int, tuple[int, ...]]


class Decisions(NamedTuple):
    """A model's results on every case of a corpus, declined or not. Each has shape (cases,)."""

    # Less the model's threshold, so that a positive one is pathological.
    scores: np.ndarray
    probabilities: np.ndarray
    # Why input validation would decline the case; empty if it would not.
    decline_reasons: np.ndarray


@dataclass(frozen=True)
class HeldOutCorpus:
    """A `dataset` on which the models of other corpora are tested. It never reads the labels."""

    dataset: Dataset

    @cached_property
    def inputs(self) -> dict[str, tuple[pd.DataFrame, InputRows]]:
        """By audio type, the rows that belong to a case, and what a model reads of them."""
        dataset, inputs = self.dataset, {}
        for audio_type, rows in dataset.iter_audio_types(dataset.rows.case >= 0):
            if rows.empty:
                continue
            descriptors = np.empty((len(rows), 0))
            if table := dataset.validation_features.get(audio_type):
                descriptors = split_validation_features(table.get_values(rows.recording.tolist()))[
                    0
                ]
            features = dataset.get_feature_matrix(audio_type, rows)
            inputs[audio_type] = rows, InputRows(features, descriptors, get_speech_seconds(rows))
        return inputs

    def classify(self, model: Detector) -> Decisions:
        """Score each case as `avdd predict --no-input-validation` does."""
        row_scores = np.full(len(self.dataset.rows), np.nan)
        reasons = np.full(len(self.dataset.cases), "", object)
        for audio_type, (rows, inputs) in self.inputs.items():
            submodel = model.audio_type_models[audio_type]
            row_scores[rows.index] = submodel.scorer(inputs.features)
            for case, error in zip(
                rows.case, find_declines(submodel, audio_type, *inputs), strict=True
            ):
                if error and not reasons[case]:
                    reasons[case] = error.reason.value
        if model.decline_reason:
            reasons[:] = DeclineReason.MODEL_AT_CHANCE.value
        weights = {name: submodel.weight for name, submodel in model.audio_type_models.items()}
        scores = model.score_mapping(self.dataset.aggregate_scores(row_scores, weights))
        assert model.calibration is not None
        return Decisions(
            scores - model.threshold, model.calibration.compute_probability(scores), reasons
        )


@dataclass
class TransferTrainer[StudySettings: TransferSettings]:
    """Fits `system` at the bandwidth that corpora share, and no dataset more than once."""

    inputs: StudyInputs[StudySettings]
    system: str
    _band_rates: dict[ExperimentKey, pd.Series] = field(default_factory=dict)
    _scores: dict[_DatasetId, CrossValidatedScores] = field(default_factory=dict)
    _models: dict[_DatasetId, dict[str, Detector]] = field(default_factory=dict)

    def load_datasets(
        self, keys: Sequence[ExperimentKey], test_only: Container[str] = ()
    ) -> list[Dataset]:
        """Return the datasets of two or more `keys`, all at the bandwidth of the narrowest.

        The datasets named in `test_only` have no augmented copies.
        """
        inputs, band_rates = self.inputs, self._combine_band_rates(keys)
        datasets = []
        for key in keys:
            partner = next(
                other.dataset
                for other in keys
                if other != key and self._combine_band_rates([key, other]) == band_rates
            )
            feature_sets = inputs.settings.get_system(self.system).feature_sets
            copy_count = inputs.settings.get_copy_count(self.system) * (
                key.dataset not in test_only
            )
            # An audio estimator reads no features, only each row's `band_rate`.
            partner = partner if feature_sets else None
            dataset = inputs.loader.load_dataset(key, feature_sets, partner, copy_count=copy_count)
            tables = (table for tables in dataset.features.values() for table in tables)
            if any(table.spec.options.is_imported for table in tables):
                inputs.notes.append(
                    f"{self.system}: features from a table keep their own bandwidth"
                )
            rows = dataset.rows.assign(band_rate=dataset.rows.audio_type.map(band_rates))
            datasets.append(replace(dataset, rows=rows))
        return datasets

    def cross_validate(self, dataset: Dataset) -> CrossValidatedScores:
        """Return the out-of-fold scores on `dataset`; the run's own, if those are of its rows."""
        if (identifier := _identify(dataset)) not in self._scores:
            self._scores[identifier] = self._read_scores(dataset) or self._compute_scores(dataset)
        return self._scores[identifier]

    def train_models(self, source: Dataset) -> dict[str, Detector]:
        """Return the final models of `source`, by balancing; none if it has too few speakers."""
        if (identifier := _identify(source)) not in self._models:
            predictions = [
                source.cases[["recording"]].assign(balancing=balancing, score=scores)
                for balancing, scores in self.cross_validate(source).items()
            ]
            if not predictions:
                return {}
            self._models[identifier] = train_final_models(
                source, self.system, pd.concat(predictions), self.inputs.settings
            )
        return self._models[identifier]

    def classify(self, training: Dataset, test: Dataset) -> dict[str, Decisions]:
        """Fit to all of `training`, and return the decisions on `test` by balancing."""
        settings = self.inputs.settings
        if self.system not in settings.audio_systems:
            corpus = HeldOutCorpus(test)
            return {n: corpus.classify(model) for n, model in self.train_models(training).items()}
        if not (training_scores := self.cross_validate(training)):
            return {}
        # An audio estimator has its own threshold, and no input validation.
        trained = train_system(training, np.ones(len(training.rows), bool), self.system, settings)
        labels, decisions = training.cases.is_pathological.to_numpy(), {}
        for name, scores in score_cases(test, test.rows.case >= 0, trained).items():
            scaling = fit_platt_scaling(labels, training_scores[name], settings.prevalence)
            reasons = np.full(len(scores), "")
            decisions[name] = Decisions(scores, scaling.compute_probability(scores), reasons)
        return decisions

    def _combine_band_rates(self, keys: Sequence[ExperimentKey]) -> dict[str, int]:
        for key in set(keys) - self._band_rates.keys():
            rows = self.inputs.loader.load_dataset(key).rows
            self._band_rates[key] = rows.groupby("audio_type").band_rate.first()
        rates = pd.concat(self._band_rates[key] for key in keys)
        return {str(name): combine_band_rates(group) for name, group in rates.groupby(level=0)}

    def _read_scores(self, dataset: Dataset) -> CrossValidatedScores:
        key, inputs = ExperimentKey(**dataset.key_columns), self.inputs
        if not inputs.predictions_path or key not in inputs.experiments:
            return {}
        if _identify(inputs.loader.load_dataset(key)) != _identify(dataset):
            return {}
        by_method = read_method_scores(inputs.predictions_path, dataset).items()
        return {name: scores[0] for (system, name), scores in by_method if system == self.system}

    def _compute_scores(self, dataset: Dataset) -> CrossValidatedScores:
        inputs, name = self.inputs, f"{dataset.name} {dataset.audio_type}"

        def score_test_fold(fold: int) -> np.ndarray:
            test_mask = dataset.rows.fold == fold
            return score_fold(dataset, ~test_mask, test_mask, self.system, inputs.settings)

        try:
            folds = map_in_threads(score_test_fold, dataset.folds, inputs.threads, f"Within {name}")
            return dict(
                zip(inputs.settings.get_balancings(self.system), merge_scores(folds), strict=True)
            )
        except InsufficientDataError:
            inputs.notes.append(f"{name} has too few speakers for this study")
            return {}


def _identify(dataset: Dataset) -> _DatasetId:
    band_rates = dataset.rows.groupby("audio_type").band_rate.first()
    return (
        dataset.name,
        hash((dataset.gender, dataset.audio_type, *dataset.cases.digest)),
        tuple(band_rates),
    )


def get_disjoint_speaker_mask(source: pd.DataFrame, target: pd.DataFrame) -> pd.Series:
    """Return shape (len(source),): true where the row's speaker is not known to be in `target`."""
    source_groups, target_groups = np.split(
        group_duplicates([*source.spectral_hash, *target.spectral_hash]), [len(source)]
    )
    duplicated_speakers = source.speaker[np.isin(source_groups, target_groups)]
    has_same_id = source.global_speaker.isin(target.global_speaker)
    return ~(source.speaker.isin(duplicated_speakers) | has_same_id)
