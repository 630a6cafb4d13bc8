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
from avdd.models.model import Detector, Regressor
from avdd.models.pretrained import SCREENING_MODEL

# Among the training controls. Another room or phone lowers it by several points.
_SPECIFICITY = 0.9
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
        The detector, whose thresholds come from the estimates of left-out speakers. And one row
        per labelled recording, with the `severity` and the `threshold` that the same procedure
        gives when it runs on the other sites alone.
    """
    rows, tables = trainer.dataset.rows, []
    is_case = ((rows.label != "") & (rows.copy_index == 0)).to_numpy()
    is_control = is_case & ~rows.is_pathological.to_numpy()
    for split in iter_splits(trainer.dataset, trainer.target):
        if split.evaluation != "test" and (test_mask := split.test_mask & is_case).any():
            regressor, _, scores = trainer.fit_rows(split.train_mask)
            threshold = _compute_threshold(scores[is_control[split.train_mask]])
            tables.append(
                rows[test_mask].assign(
                    severity=regressor(trainer.x[test_mask])[:, 0],
                    threshold=float(regressor.link.invert(np.array(threshold))),
                )
            )
    nested = pd.concat(tables, ignore_index=True)

    final, _, scores = trainer.fit_rows(np.ones(len(rows), bool))
    detector = Detector(
        severity.audio_type_models,
        severity.feature_sets,
        severity.channel,
        {},
        estimates_rating=True,
        max_distance_ratio=severity.max_distance_ratio,
        needs_sentences=severity.needs_sentences,
    )
    detector = _calibrate_at_threshold(
        detector, rows[is_case], scores[is_case], _compute_threshold(scores[is_control])
    )
    card = {k: v for k, v in severity.card.items() if k not in ("targets", "interval_coverage")}
    card |= _DESCRIPTION | {
        "severity_threshold": float(final.link.invert(np.array(detector.threshold))),
        "evaluation": "nested leave-site-out",
        "calibrated": {
            "prevalence": round(detector.card["calibrated"]["prevalence"], 4),
            **_summarize_decisions(nested),
        },
        "operating_points": detector.card["operating_points"],
    }
    columns = ["recording", "site", "label", "severity", "threshold"]
    return replace(detector, card=card), nested[columns]


def _compute_threshold(control_scores: np.ndarray) -> float:
    return float(np.quantile(control_scores, _SPECIFICITY, method="weibull"))


def _calibrate_at_threshold(
    detector: Detector, cases: pd.DataFrame, scores: np.ndarray, threshold: float
) -> Detector:
    """Calibrate for the prevalence at which the probability at `threshold` is one half."""
    scaling = fit_platt_scaling(cases.is_pathological.to_numpy(), scores, 0.5)
    settings = FinalModelSettings(prevalence=1 - float(scaling.compute_probability(threshold)))
    return replace(calibrate_model(detector, cases, scores, settings), default_threshold=threshold)


def _summarize_decisions(cases: pd.DataFrame) -> dict[str, Any]:
    is_pathological = cases.is_pathological.to_numpy()
    margins = (cases.severity - cases.threshold).to_numpy()

    def summarize(weights: np.ndarray | None) -> dict[str, float]:
        metrics = compute_metrics(is_pathological, margins, weights)
        return {name: round(float(metrics[name]), 4) for name in _CARD_METRICS}

    weights = compute_usable_matching_weights(cases, is_pathological)
    return {**summarize(None), "matched": None if weights is None else summarize(weights)}
