"""`pretrained:screening`: a threshold on the severity estimate, which was trained on no label."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from avdd.experiment.config.settings import FinalModelSettings
from avdd.experiment.evaluation.matching import compute_usable_matching_weights
from avdd.experiment.evaluation.metrics import compute_metrics
from avdd.experiment.evaluation.probabilities import fit_platt_scaling
from avdd.experiment.training.detectors import calibrate_model
from avdd.experiment.training.regressors import RegressionTrainer, iter_splits
from avdd.experiment.training.validators import fit_dataset_validator
from avdd.models.model import Detector, Regressor
from avdd.models.pretrained import SCREENING_MODEL
from avdd.models.regression import TargetRegressor

_CARD_METRICS = ("uar", "recall_healthy", "recall_pathological", "auc")
_DESCRIPTION = {
    "name": SCREENING_MODEL,
    "predicts": "a voice complaint, from a threshold on the estimate of pretrained:severity",
    "balancing": "none",
    "caveat": "no patient who was recorded on a phone has tested it",
}


def build_screening_model(
    severity: Regressor, trainer: RegressionTrainer
) -> tuple[Detector, pd.DataFrame]:
    """Return the detector on the estimate of `severity`, and its nested leave-site-out results.

    Args:
        severity: The model that `trainer` fits to all of its rows.
        trainer: Of a dataset with three or more sites.

    Returns:
        The detector, whose thresholds come from estimates at left-out sites. And one row per
        labelled recording, with the `severity` and the `threshold` that the same procedure gives
        when it runs on the other sites alone.
    """
    rows, settings = trainer.dataset.rows, FinalModelSettings()
    splits = [s for s in iter_splits(trainer.dataset, trainer.target) if s.evaluation != "test"]
    is_labelled = (rows.label != "").to_numpy()
    is_pathological = rows.is_pathological.to_numpy()
    regressors: dict[bytes, TargetRegressor] = {}

    def fit_rows(mask: np.ndarray) -> TargetRegressor:
        if mask.tobytes() not in regressors:
            regressors[mask.tobytes()] = trainer.fit_rows(mask)[0]
        return regressors[mask.tobytes()]

    def score_left_out_sites(mask: np.ndarray, regressor: TargetRegressor) -> pd.Series:
        """Return the estimates within `mask` by row position, on the scale of `regressor`."""
        values = pd.Series(np.nan, range(len(rows)))
        for split in splits:
            if (test_mask := split.test_mask & mask & is_labelled).any():
                inner = fit_rows(split.train_mask & mask)
                values[test_mask] = inner(trainer.x[test_mask])[:, 0]
        ratings, values = rows[trainer.target][mask], values.dropna()
        clipped = values.to_numpy().clip(ratings.min(), ratings.max())
        return pd.Series(regressor.link.apply(clipped), values.index)

    tables = []
    for split in splits:
        regressor, test_mask = fit_rows(split.train_mask), split.test_mask & is_labelled
        scores = score_left_out_sites(split.train_mask, regressor)
        scaling = fit_platt_scaling(is_pathological[scores.index], scores.to_numpy(), 0.5)
        tables.append(
            rows[test_mask].assign(
                severity=regressor(trainer.x[test_mask])[:, 0],
                threshold=float(regressor.link.invert(np.array(scaling.threshold))),
            )
        )
    nested = pd.concat(tables, ignore_index=True)

    final = severity.regressors[trainer.target]
    submodel = replace(
        severity.audio_type_models[severity.audio_type],
        scorer=final.scorer,
        # Without the copies it has channel detectors: a phone moves severity across the threshold.
        validator=fit_dataset_validator(
            trainer.dataset, severity.audio_type, rows[is_labelled & (rows.copy_index == 0)]
        ),
    )
    scores = score_left_out_sites(np.ones(len(rows), bool), final)
    detector = Detector(
        {severity.audio_type: submodel},
        severity.feature_sets,
        severity.channel,
        {},
        estimates_rating=True,
        max_distance_ratio=severity.max_distance_ratio,
    )
    detector = calibrate_model(detector, rows.iloc[scores.index], scores.to_numpy(), settings)
    card = {k: v for k, v in severity.card.items() if k not in ("targets", "interval_coverage")}
    card |= _DESCRIPTION | {
        "severity_threshold": float(final.link.invert(np.array(detector.threshold))),
        "evaluation": "nested leave-site-out",
        "calibrated": _summarize_decisions(nested),
        "operating_points": detector.card["operating_points"],
    }
    columns = ["recording", "site", "label", "severity", "threshold"]
    return replace(detector, card=card), nested[columns]


def _summarize_decisions(cases: pd.DataFrame) -> dict[str, Any]:
    is_pathological = cases.is_pathological.to_numpy()
    margins = (cases.severity - cases.threshold).to_numpy()

    def summarize(weights: np.ndarray | None) -> dict[str, float]:
        metrics = compute_metrics(is_pathological, margins, weights)
        return {name: round(float(metrics[name]), 4) for name in _CARD_METRICS}

    weights = compute_usable_matching_weights(cases, is_pathological)
    return {**summarize(None), "matched": None if weights is None else summarize(weights)}
