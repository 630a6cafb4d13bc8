"""Cross-validating the regression of one target, and training its final model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from avdd.audio.augmentation.excerpts import get_clean_copy_index
from avdd.core.errors import AvddError, InsufficientDataError
from avdd.core.fingerprint import hash_values
from avdd.core.formatting import format_count
from avdd.experiment.config import limits
from avdd.experiment.config.redaction import get_versions
from avdd.experiment.config.settings import RegressionSettings
from avdd.experiment.corpora.targets import get_scale_range
from avdd.experiment.datasets.dataset import Dataset
from avdd.experiment.evaluation.regression_metrics import (
    RegressionSplit,
    summarize_baselines,
    summarize_predictions,
)
from avdd.experiment.training.detectors import get_model_channel
from avdd.experiment.training.ridge_regression import RegressionFit, RegressionRows, fit_regressor
from avdd.experiment.training.validators import fit_dataset_validator
from avdd.models.model import AudioTypeModel, Regressor
from avdd.models.regression import INTERVAL_COVERAGE, Bounds

_PREDICTION_COLUMNS = ["prediction", "prediction_low", "prediction_high"]
_CARD_METRICS = ("rmse", "mae", "pearson_r", "ccc", "coverage", "interval_width")

# Its excerpts span many channels and texts, so nearly all speech lies within their 99th percentile.
_MAX_DISTANCE_RATIO = 1.15
_UNUSED_LIBRARIES = ("opensmile", "imbalanced-learn", "scikit-learn")
_DESCRIPTION = {
    "name": "pretrained:severity",
    "predicts": "the mean CAPE-V rating of three or four clinicians, from 0 to 100",
    "input": "connected speech; the training speakers read the six English CAPE-V sentences",
    "credit": (
        "Trained on the Perceptual Voice Qualities Database (PVQD) by Patrick R. Walden (2020), "
        "Mendeley Data 9dz247gnyb, CC BY 4.0. It reads features of OpenAI's Whisper, which is "
        "downloaded separately."
    ),
}


class RegressionResult(NamedTuple):
    """The rows of regression_predictions.parquet and regression.csv, and the final model."""

    predictions: pd.DataFrame
    metrics: pd.DataFrame
    model: Regressor


def run_regression(
    dataset: Dataset, system: str, target: str, settings: RegressionSettings
) -> RegressionResult:
    """Evaluate and train the regression of `target` on the features of `dataset`.

    Args:
        dataset: Of one audio type, with a value of `target` in every row.
        system: The name of the system whose feature sets `dataset` holds.
        target: The column to predict.
        settings: The seed and size of the bootstrap, and the augmentation of `dataset`.

    Raises:
        InsufficientDataError: If a fold leaves too few speakers to train on.
    """
    splits = list(iter_splits(dataset, target))
    x = dataset.get_feature_matrix(dataset.audio_type, dataset.rows)
    trainer = RegressionTrainer(dataset, target, x, settings.augmentation.excerpt_seconds)
    with limits.reserve_memory(limits.estimate_regression_megabytes(*x.shape)):
        predictions = pd.concat(map(trainer.predict_split, splits), ignore_index=True)
        final_fit = trainer.fit_rows(np.ones(len(x), bool))
    summaries: list[dict[str, Any]] = [
        {"system": system, "evaluation": evaluation, **summarize_predictions(rows, settings)}
        for evaluation, rows in predictions.groupby("evaluation", sort=False)
    ]
    model = trainer.export_model(final_fit, system, summaries)
    summaries += summarize_baselines(dataset.rows, target, splits, settings)
    metrics = pd.DataFrame([dataset.key_columns | summary for summary in summaries])
    metrics.insert(len(dataset.key_columns) + 1, "target", target)
    keys = {**dataset.key_columns, "system": system, "target": target}
    predictions = predictions.assign(**keys)[[*keys, *predictions.columns]]
    return RegressionResult(
        predictions.assign(caveat=dataset.caveat), metrics.assign(caveat=dataset.caveat), model
    )


def iter_splits(dataset: Dataset, target: str) -> Iterator[RegressionSplit]:
    """Yield the speaker folds of `dataset`, then one split per site that others can predict."""
    rows = dataset.rows
    is_original = (rows.copy_index == 0).to_numpy()
    for fold in dataset.folds:
        is_test = (rows.fold == fold).to_numpy()
        if (
            speaker_count := rows.speaker[~is_test].nunique()
        ) < limits.MIN_REGRESSION_SPEAKERS // 2:
            raise InsufficientDataError(
                f"{dataset.name} {dataset.audio_type}, gender '{dataset.gender}': outside fold "
                f"{fold}, only {format_count(speaker_count, 'speaker')} can train on {target}. "
                "Add speakers, spread them in the partition file, or take that gender out of "
                "`genders`."
            )
        yield RegressionSplit("test", ~is_test, is_test & is_original)
    for site in sorted(set(rows.site) - {""}):
        is_test = (rows.site == site).to_numpy()
        # A speaker may have been recorded at two sites, and a row without a site at any.
        is_train = (~rows.speaker.isin(rows.speaker[is_test]) & (rows.site != "")).to_numpy()
        if rows.speaker[is_train].nunique() >= limits.MIN_REGRESSION_SPEAKERS // 2:
            yield RegressionSplit("leave_site_out", is_train, is_test & is_original)


@dataclass(frozen=True)
class RegressionTrainer:
    """Fits `target` to any subset of the rows of `dataset`, whose feature matrix is `x`."""

    dataset: Dataset
    target: str
    x: np.ndarray
    excerpt_seconds: float | None

    def fit_rows(self, mask: np.ndarray) -> RegressionFit:
        """Fit the rows in `mask`, which holds all or none of a recording's copies."""
        rows = self.dataset.rows[mask]
        y = rows[self.target].to_numpy(float)
        speakers = pd.factorize(rows.speaker)[0]
        is_original = (rows.copy_index == 0).to_numpy()
        excerpt_seconds = None if is_original.all() else self.excerpt_seconds
        clean_indices = np.full(len(rows), -1)
        for copy_index in range(1, rows.copy_index.max() + 1) if excerpt_seconds else ():
            is_clean = (rows.copy_index == get_clean_copy_index(copy_index)).to_numpy()
            if copy_index != get_clean_copy_index(copy_index) and is_clean.any():
                # The recordings have the same order within each copy.
                clean_indices[rows.copy_index == copy_index] = np.flatnonzero(is_clean)
        # A speaker of two sites is left out with the first.
        sites = pd.factorize(rows.groupby("speaker").site.transform("first"))[0]
        training_rows = RegressionRows(
            self.x[mask], y, speakers, is_original, excerpt_seconds, clean_indices, sites
        )
        bounds = Bounds(*get_scale_range(self.target, y))
        return fit_regressor(training_rows, self._get_column_weightings(), bounds)

    def predict_split(self, split: RegressionSplit) -> pd.DataFrame:
        rows = self.dataset.rows[split.test_mask]
        table = rows[["recording", "speaker", "label", "site", "fold"]].copy()
        table.insert(0, "evaluation", split.evaluation)
        table["observed"] = rows[self.target]
        regressor = self.fit_rows(split.train_mask).regressor
        table[_PREDICTION_COLUMNS] = regressor(self.x[split.test_mask])
        return table

    def export_model(
        self,
        fit: RegressionFit,
        system: str,
        summaries: list[dict[str, Any]],
    ) -> Regressor:
        """Return the model of `fit`. It holds no speaker, site or path."""
        regressor, design = fit.regressor, fit.design
        dataset, rows, cases = self.dataset, self.dataset.rows, self.dataset.cases
        values, ages = cases[self.target], cases.age.dropna()
        target_card = {
            "range": [_round_value(values.min()), _round_value(values.max())],
            "design": {name: _round_value(value) for name, value in design._asdict().items()},
            **{
                summary["evaluation"]: {name: _round_value(summary[name]) for name in _CARD_METRICS}
                for summary in summaries
            },
        }
        card = {
            **dataset.key_columns,
            "system": system,
            "use": "research only; not a medical device",
            "caveat": dataset.caveat,
            "preprocessing": dataset.preprocessing,
            "bandwidth_hz": int(rows.band_rate.iloc[0]) // 2,
            "trained_on": {
                "speakers": cases.speaker.nunique(),
                "recordings": len(cases),
                "augmented_copies": len(rows) - len(cases),
                "sites": len(set(cases.site) - {""}),
                "ages": [int(ages.min()), int(ages.max())] if len(ages) else None,
            },
            "training_data_digest": hash_values(sorted(cases.digest.tolist())),
            "interval_coverage": INTERVAL_COVERAGE,
            "targets": {self.target: target_card},
            "keeps_training_rows": False,
            "versions": get_versions(),
        }
        # A validator limits its declines in each class: here, in each half of the target's range.
        halves = rows.assign(is_pathological=rows[self.target] > values.median())
        submodel = AudioTypeModel(
            regressor.scorer,
            1.0,
            int(rows.band_rate.iloc[0]),
            float(np.quantile(regressor.scorer.scaler.compute_distance(self.x), 0.99)),
            fit_dataset_validator(dataset, dataset.audio_type, halves),
        )
        return Regressor(
            {dataset.audio_type: submodel},
            [table.spec for table in dataset.features[dataset.audio_type]],
            get_model_channel(dataset),
            card,
            regressors={self.target: regressor},
        )

    def _get_column_weightings(self) -> dict[str, np.ndarray]:
        """Give each feature set the same variance, with and without the encoder's deviations."""
        tables = self.dataset.features[self.dataset.audio_type]
        selections = {"all": [np.ones(len(table.columns), bool) for table in tables]}
        if any(table.spec.name == "encoder" for table in tables):
            selections["without encoder deviations"] = [
                ~np.strings.endswith(table.columns, "_std") | (table.spec.name != "encoder")
                for table in tables
            ]
        return {
            name: np.concatenate([mask / mask.sum() for mask in masks])
            for name, masks in selections.items()
        }


def _round_value(value: float | str) -> float | str | None:
    if isinstance(value, str):
        return value
    return None if np.isnan(value) else float(f"{value:.4g}")


def build_severity_model(models: Sequence[Regressor]) -> Regressor:
    """Join `models`, one per target, into one whose first target is that of `models[0]`.

    Raises:
        AvddError: If `models` were not trained on the same recordings, and so share no scaler.
    """
    if len({model.card["training_data_digest"] for model in models}) > 1:
        raise AvddError("pretrained: some recordings lack one of the four CAPE-V ratings.")
    first = models[0]
    card: dict[str, Any] = {**_DESCRIPTION, **first.card}
    card["encoder"] = first.feature_sets[0].to_json()["options"]
    card["targets"] = {name: value for m in models for name, value in m.card["targets"].items()}
    card["versions"] = {k: v for k, v in card["versions"].items() if k not in _UNUSED_LIBRARIES}
    regressors = {name: value for model in models for name, value in model.regressors.items()}
    return replace(
        first,
        regressors=regressors,
        card=card,
        max_distance_ratio=_MAX_DISTANCE_RATIO,
        needs_sentences=True,
    )
