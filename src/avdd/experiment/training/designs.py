"""Training and test scores under leave-one-speaker-out, and under a fixed partition."""

from dataclasses import dataclass, replace

import numpy as np

from avdd.experiment.config.settings import FinalModelSettings, TrainingSettings
from avdd.experiment.datasets.dataset import SPLIT_FOLDS, Dataset
from avdd.experiment.datasets.partitions import extend_partition, get_speaker_folds
from avdd.experiment.evaluation.probabilities import fit_platt_scaling
from avdd.experiment.training.detectors import calibrate_model, export_models
from avdd.experiment.training.fit import TrainedSystem, score_cases, score_fold, train_system
from avdd.models.model import Detector, ScoreMapping

_TUNING_FOLD_COUNT = 5


def score_out_of_fold(
    dataset: Dataset, folds: np.ndarray, system: str, settings: TrainingSettings
) -> dict[str, np.ndarray]:
    """Return, by balancing, each case's score from a model of the other `folds`.

    `folds` has one value per row of `dataset`; a row with the value 0 is not used.
    """
    balancings = settings.get_balancings(system)
    scores = np.full((len(balancings), len(dataset.cases)), np.nan)
    for fold in np.unique(folds[(dataset.rows.case >= 0).to_numpy()]):
        test_mask = folds == fold
        fold_scores = score_fold(dataset, (folds > 0) & ~test_mask, test_mask, system, settings)
        scores = np.where(np.isnan(fold_scores), scores, fold_scores)
    return dict(zip(balancings, scores, strict=True))


@dataclass(frozen=True)
class FixedSplitFit:
    """A system that was trained on the `train` rows of a fixed partition.

    Attributes:
        dataset: Its cases are the test rows.
        thresholds: By balancing, the raw score above which a case is pathological.
        tuning: `dataset` with the cases of the `validation` rows or, if there are none, of the
            `train` rows. Their `fold` is that of an inner partition.
        tuning_scores: By balancing, the held-out scores of those cases, less the threshold.
    """

    dataset: Dataset
    system: str
    trained: dict[str, TrainedSystem]
    thresholds: dict[str, float]
    tuning: Dataset
    tuning_scores: dict[str, np.ndarray]

    @property
    def train_mask(self) -> np.ndarray:
        """Shape (len(dataset.rows),)."""
        return (self.dataset.rows.fold == SPLIT_FOLDS["train"]).to_numpy()

    def score_test_cases(self) -> dict[str, np.ndarray]:
        """Return, by balancing, the scores of `dataset.cases`, less the threshold."""
        scores = score_cases(self.dataset, self.dataset.rows.case >= 0, self.trained)
        return {name: values - self.thresholds[name] for name, values in scores.items()}

    def compute_log_likelihood_ratios(self, balancing: str, scores: np.ndarray) -> np.ndarray:
        """Return `scores` of `score_test_cases`, calibrated on the tuning cases."""
        is_pathological = self.tuning.cases.is_pathological.to_numpy()
        calibration = fit_platt_scaling(is_pathological, self.tuning_scores[balancing], 0.5)
        return calibration.slope * scores + calibration.offset

    def export_models(self) -> dict[str, Detector]:
        """Return, by balancing, the model that gives the scores of `score_test_cases`."""
        models = export_models(self.dataset, self.train_mask, self.system, self.trained)
        return {
            name: replace(model, score_mapping=ScoreMapping(1.0, -self.thresholds[name]))
            for name, model in models.items()
        }

    def export_final_models(self, settings: FinalModelSettings) -> dict[str, Detector]:
        """Return `export_models()`, calibrated on the tuning cases. No test row affects them."""
        return {
            name: calibrate_model(model, self.tuning.cases, self.tuning_scores[name], settings)
            for name, model in self.export_models().items()
        }


def fit_fixed_split(dataset: Dataset, system: str, settings: TrainingSettings) -> FixedSplitFit:
    """Train `system` on the `train` rows. Any `validation` rows choose its search and threshold."""
    rows = dataset.rows
    train_mask = (rows.fold == SPLIT_FOLDS["train"]).to_numpy()
    validation_mask = ((rows.fold == SPLIT_FOLDS["validation"]) & (rows.copy_index == 0)).to_numpy()
    has_validation = bool(validation_mask.any())
    tuning_mask = validation_mask if has_validation else train_mask
    partition = extend_partition({}, rows[tuning_mask], _TUNING_FOLD_COUNT, settings.seed)
    inner_folds = np.zeros(len(rows), int)
    inner_folds[tuning_mask] = get_speaker_folds(rows.speaker[tuning_mask], partition)
    tuning = replace(dataset, rows=rows.assign(fold=inner_folds)).select_cases(tuning_mask)
    trained = train_system(dataset, train_mask, system, settings, validation_mask)
    thresholds = dict.fromkeys(trained, 0.0)
    if has_validation:
        tuning.check_classes(tuning.cases)
        scores = score_cases(tuning, validation_mask, trained)
        is_pathological = tuning.cases.is_pathological.to_numpy()
        for name, values in scores.items():
            thresholds[name] = fit_platt_scaling(is_pathological, values, 0.5).threshold
    else:
        scores = score_out_of_fold(tuning, inner_folds, system, settings)
    for name, result in trained.items():
        result.training_scores -= thresholds[name]
    tuning_scores = {name: values - thresholds[name] for name, values in scores.items()}
    return FixedSplitFit(dataset, system, trained, thresholds, tuning, tuning_scores)
