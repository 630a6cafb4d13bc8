"""Predictions as text for the terminal."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from tabulate import tabulate

from avdd.core.constants import EXPERIMENT_COLUMNS, KEY_COLUMNS
from avdd.core.formatting import (
    format_count,
    format_percent,
    format_scaled,
    format_title,
    get_display_name,
)
from avdd.models.model import Detector, Regressor

_DISCLAIMER = "A research tool, not a diagnosis."


def format_predictions(
    predictions: pd.DataFrame, model: Detector | Regressor, operating_point: str | None = None
) -> str:
    """Return the table `predictions` from `predict`, followed by `describe_model`."""
    if isinstance(model, Regressor):
        return f"{_format_estimates(predictions, model)}\n\n{describe_model(model)}"
    rows = [
        (file, decision, "" if pd.isna(value) else f"{format_percent(value, 0)}%", reason)
        for file, decision, value, reason in predictions.to_numpy()
    ]
    headings = ["file", "decision", "probability of pathological", "reason"]
    table = tabulate(rows, headings, disable_numparse=True)
    return f"{table}\n\n{describe_model(model, operating_point)}"


def format_decision_counts(predictions: pd.DataFrame) -> str:
    """Return the number of rows of `predictions` with each decision."""
    if "prediction" in predictions:
        declined_count = predictions.prediction.isna().sum()
        return f"{len(predictions) - declined_count} predicted, {declined_count} declined"
    counts = predictions.decision.value_counts()
    return ", ".join(f"{count} {decision}" for decision, count in counts.items())


def describe_model(model: Detector | Regressor, operating_point: str | None = None) -> str:
    """Return a few lines on the training data of `model`, and its `operating_point`."""
    if isinstance(model, Regressor):
        return _describe_regression(model)
    card = model.card
    title = format_title(*(card[key] for key in KEY_COLUMNS))
    lines = [f"Model: {title}" + (f" ({card['caveat']})." if card["caveat"] else ".")]
    if model.calibration is None:
        lines.append("A fold's model gives no probability; final.model beside it does.")
    elif operating_point:
        point = card["operating_points"][operating_point]
        lines.append(
            f"Operating point {operating_point}: on the out-of-fold scores that set it, the "
            f"sensitivity is {format_percent(point['sensitivity'])}% and the specificity "
            f"{format_percent(point['specificity'])}%."
        )
        lines.append(
            f"Probabilities assume a prevalence of {100 * model.calibration.prevalence:.3g}%; "
            f"above {format_percent(point['probability'], 0)}% they are classified as "
            "pathological."
        )
    else:
        metrics, prevalence = card["calibrated"], model.calibration.prevalence
        lines.append(f"Cross-validated UAR of these decisions: {format_percent(metrics['uar'])}%.")
        if metrics["matched"]:
            lines[-1] += f" Age- and sex-matched: {format_percent(metrics['matched']['uar'])}%."
        rule = "a higher probability is classified as pathological"
        if model.uses_estimator_threshold:
            rule = "the estimator's own `predict` decides"
        elif model.default_threshold is not None:
            limit = float(model.calibration.compute_probability(model.threshold))
            rule = f"above {format_percent(limit, 0)}% they are classified as pathological"
        lines.append(f"Probabilities assume a prevalence of {100 * prevalence:.3g}%; {rule}.")
    if site := card.get("site_calibration"):
        lines.append(_describe_site_calibration(site))
    elif card.get("augmented_copies"):
        lines.append("In another room, site or language, run `avdd calibrate` first.")
    if credit := card.get("credit"):
        lines.append(credit)
    return "\n".join([*lines, _DISCLAIMER])


def _describe_site_calibration(site: Mapping[str, Any]) -> str:
    recalls = [
        f"{name} {format_percent(recall['estimate'], 0)}% (95% CI "
        f"{format_percent(recall['low'], 0)} to {format_percent(recall['high'], 0)})"
        if (recall := site[name])
        else f"{name} unknown"
        for name in ("specificity", "sensitivity")
    ]
    return (
        f"Calibrated for a site on {site['healthy_speakers']} healthy speakers and "
        f"{format_count(site['patients'], 'patient')}. Expected there, at the default threshold: "
        f"{', '.join(recalls)}. Other figures are the training corpus's."
    )


def _format_estimates(predictions: pd.DataFrame, model: Regressor) -> str:
    target = next(iter(model.regressors))
    rmse = model.card["targets"][target]["test"]["rmse"]
    rows = []
    for file, *values, reason in predictions.to_numpy():
        value, low, high = (format_scaled(number, rmse, digits=1) for number in values)
        cells = ("", "") if pd.isna(values[0]) else (value, f"{low} to {high}")
        rows.append((file, *cells, reason))
    headings = ["file", get_display_name(target), "90% interval", "reason"]
    return tabulate(rows, headings, disable_numparse=True)


def _describe_regression(model: Regressor) -> str:
    card, target = model.card, next(iter(model.regressors))
    title = format_title(*(card[key] for key in EXPERIMENT_COLUMNS), card["system"], target)
    metrics = card["targets"][target]
    error = f"Cross-validated RMSE: {metrics['test']['rmse']:.3g}"
    if "leave_site_out" in metrics:
        error += f"; at a site left out of training: {metrics['leave_site_out']['rmse']:.3g}"
    lines = [f"Model: {title}" + (f" ({card['caveat']})." if card["caveat"] else "."), f"{error}."]
    return "\n".join([*lines, *filter(None, [card.get("credit")]), _DISCLAIMER])
