"""Confusion counts, calibration and persistent errors. The module implements `Study`."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from avdd.core.constants import LABELS
from avdd.core.formatting import format_percent
from avdd.experiment.config.keys import Design
from avdd.experiment.config.settings import FinalModelSettings
from avdd.experiment.datasets.dataset import Dataset
from avdd.experiment.evaluation.bootstrap import SpeakerBootstrap, summarize_replicates
from avdd.experiment.evaluation.predictions import (
    RATIO_COLUMN,
    find_misclassified,
    read_method_scores,
    read_task_predictions,
)
from avdd.experiment.evaluation.probabilities import (
    compute_net_benefit,
    compute_prevalence_weights,
    predict_held_out_probabilities,
    summarize_probabilities,
)
from avdd.experiment.reporting import display
from avdd.experiment.reporting.figures import panels, style
from avdd.experiment.reporting.figures.panels import Panel
from avdd.experiment.studies import base
from avdd.experiment.studies.base import Row, StudyInputs, Tables
from avdd.models.model import PlattScaling

TITLE = "Error analysis: confusion counts, calibration and net benefit"
DESCRIPTION = (
    "Counts are pooled over the test folds, and averaged over repeats. Each fold's probabilities "
    "come from a calibration on scores of other rows, at the stated prevalence. Perfect "
    "calibration has a slope of 1 and an intercept of 0. Net benefit is true positives less false "
    "positives, weighted by the odds of the probability from which one would refer. A recording "
    "that every model misclassifies may have a wrong label or a fault: tables/misclassified.csv "
    "lists those, and tables/recordings.csv has every prediction."
)
# By true class, then predicted class.
_OUTCOMES = ["true_negatives", "false_positives", "false_negatives", "true_positives"]
_MIN_CASES_PER_BIN = 40
_BIN_COUNT_RANGE = (2, 10)
_RESAMPLE_COUNT = 1000
_REFERRAL_THRESHOLDS = np.arange(2, 100, 2) / 100


def summarize(inputs: StudyInputs[FinalModelSettings]) -> Tables:
    """Return `error_analysis`, by method; `calibration`, by bin; and `decision_curve`."""
    count_rows, bin_rows, curve_rows, prevalence = [], [], [], inputs.settings.prevalence
    for key in inputs.experiments:
        dataset = inputs.loader.load_dataset(key)
        is_pathological, folds = dataset.cases.is_pathological.to_numpy(), dataset.repeat_folds
        bootstrap = SpeakerBootstrap(dataset.cases, inputs.settings.seed, _RESAMPLE_COUNT, folds)
        persistent_errors = _count_persistent_errors(dataset, inputs.predictions_path)
        method_scores = read_method_scores(inputs.predictions_path, dataset)
        is_fixed = dataset.design is Design.FIXED
        ratios = (
            read_method_scores(inputs.predictions_path, dataset, RATIO_COLUMN) if is_fixed else {}
        )
        for (system, balancing), scores in method_scores.items():
            if is_fixed and np.isnan(ratios[system, balancing]).any():
                inputs.notes.append(f"{system} is skipped: it has no scores to calibrate on")
                continue
            keys = base.get_key_columns(dataset, system=system, balancing=balancing)
            outcomes = np.bincount((2 * is_pathological + (scores > 0)).ravel(), minlength=4)
            probabilities = [
                PlattScaling(1, 0, prevalence).compute_probability(ratios[system, balancing][0])
                if is_fixed
                else predict_held_out_probabilities(is_pathological, *repeat, prevalence)
                for repeat in zip(scores, folds, strict=True)
            ]
            measures = [
                summarize_probabilities(is_pathological, p, prevalence) for p in probabilities
            ]
            count_rows.append(
                {
                    **keys,
                    **dict(zip(_OUTCOMES, outcomes / len(scores), strict=True)),
                    **{name: np.mean([row[name] for row in measures]) for name in measures[0]},
                    "prevalence": prevalence,
                    **persistent_errors,
                }
            )
            bins = _iter_bins(bootstrap, is_pathological, np.array(probabilities), prevalence)
            bin_rows += [keys | row for row in bins]
            curve = _iter_decision_curve(is_pathological, np.array(probabilities), prevalence)
            curve_rows += [keys | row for row in curve]
    return {
        "error_analysis": base.create_table(count_rows),
        "calibration": base.create_table(bin_rows),
        "decision_curve": base.create_table(curve_rows),
    }


def _count_persistent_errors(dataset: Dataset, predictions_path: str) -> Row:
    predictions = read_task_predictions(predictions_path, dataset.name, dataset.audio_type)
    cases = dataset.cases[dataset.cases.recording.isin(find_misclassified(predictions).recording)]
    return {f"always_wrong_{label}": int((cases.label == label).sum()) for label in LABELS}


def _iter_bins(
    bootstrap: SpeakerBootstrap,
    is_pathological: np.ndarray,
    probabilities: np.ndarray,
    prevalence: float,
) -> Iterator[Row]:
    """Yield equally filled bins of `probabilities` (repeats, n), weighted to `prevalence`."""
    weights = compute_prevalence_weights(is_pathological, prevalence)
    bin_count = np.clip(len(is_pathological) // _MIN_CASES_PER_BIN, *_BIN_COUNT_RANGE)
    edges = np.quantile(probabilities, np.arange(1, bin_count) / bin_count)
    bins = np.digitize(probabilities, edges)
    labels = np.broadcast_to(is_pathological, probabilities.shape)
    for mask in (bins == index for index in np.unique(bins)):
        yield {
            "probability": np.average(probabilities, weights=weights * mask),
            **summarize_replicates("observed", bootstrap.compute_recall(labels, weights * mask)),
            "n": mask.sum() / len(mask),
            "prevalence": prevalence,
        }


def _iter_decision_curve(
    is_pathological: np.ndarray, probabilities: np.ndarray, prevalence: float
) -> Iterator[Row]:
    for threshold in _REFERRAL_THRESHOLDS:
        yield {
            "threshold": threshold,
            "net_benefit": compute_net_benefit(
                is_pathological, probabilities, prevalence, threshold
            ),
            "net_benefit_refer_all": prevalence - (1 - prevalence) * threshold / (1 - threshold),
            "prevalence": prevalence,
        }


def format_findings(tables: Tables) -> Iterator[str]:
    """Yield a paragraph per experiment, for the first system and balancing."""
    for rows in base.group_by_experiment(display.select_main_rows(tables["error_analysis"])):
        row = rows.iloc[0]
        tn, fp, fn, tp = row[_OUTCOMES]
        yield (
            f"{display.format_subject(row)}: {fn:,.0f} of {fn + tp:,.0f} pathological recordings "
            f"are false negatives, and {fp:,.0f} of {fp + tn:,.0f} healthy ones are false "
            f"positives. The expected calibration error is {format_percent(row.calibration_error)} "
            f"points, the calibration slope {_format_decimal(row, 'calibration_slope')} and the "
            f"Brier score {_format_decimal(row, 'brier_score')}. "
            f"Misclassified by every model: {row.always_wrong_pathological:,} "
            f"pathological and {row.always_wrong_healthy:,} healthy recordings."
        )


def build_display_tables(tables: Tables) -> Iterator[display.Table]:
    """Yield the table of confusion counts."""
    yield display.tabulate_rows(
        "Confusion counts and calibration; the expected calibration error is in percentage points",
        tables["error_analysis"],
        {
            "Method": display.format_method,
            **{
                name.replace("_", " ").capitalize(): partial(_format_count, column=name)
                for name in _OUTCOMES
            },
            "Calibration error": "calibration_error",
            "Calibration slope": partial(_format_decimal, column="calibration_slope"),
            "Calibration intercept": partial(_format_decimal, column="calibration_intercept"),
            "Brier score": partial(_format_decimal, column="brier_score"),
        },
    )


def _format_decimal(row: object, column: str) -> str:
    return "undefined" if np.isnan(value := getattr(row, column)) else f"{value:z.3f}"


def _format_count(row: object, column: str) -> str:
    return f"{getattr(row, column):,.1f}".removesuffix(".0")


def iter_panels(tables: Tables) -> Iterator[Panel]:
    """Yield, per experiment, a confusion matrix, and the calibration and decision curves."""
    counts, bins, curves = (
        base.group_by_experiment(display.select_main_rows(tables[name]))
        for name in ("error_analysis", "calibration", "decision_curve")
    )
    for count_rows, bin_rows, curve_rows in zip(counts, bins, curves, strict=True):
        yield Panel("confusion", count_rows, partial(_draw_confusion, row=count_rows.iloc[0]), 2.3)
        yield Panel("calibration", bin_rows, partial(_draw_calibration, rows=bin_rows), 2.9)
        yield Panel("decision_curve", curve_rows, partial(_draw_net_benefit, rows=curve_rows), 2.9)


def plot_results(tables: Tables) -> Figure:
    """Return the panels of `iter_panels` in one figure."""
    return panels.combine_panels(
        list(iter_panels(tables)), (3.7, 3.1), "Bars are 95% CIs.", columns=3
    )


def _draw_confusion(axes: Axes, row: pd.Series) -> None:
    counts = row[_OUTCOMES].to_numpy(float).reshape(2, 2)
    percentages = 100 * counts / counts.sum(axis=1, keepdims=True)
    axes.pcolormesh(percentages, cmap="Blues", vmin=0, vmax=100)
    for (i, j), percentage in np.ndenumerate(percentages):
        text = f"{_format_count(row, _OUTCOMES[2 * i + j])}\n({percentage:.0f}%)"
        color = "white" if percentage > 55 else style.BLACK
        axes.text(j + 0.5, i + 0.5, text, ha="center", va="center", color=color)
    axes.set_xticks([0.5, 1.5], LABELS)
    axes.set_yticks([0.5, 1.5], LABELS, rotation=90, va="center")
    method = style.shorten_label(display.format_method(row), 30)
    axes.set(xlabel=f"Predicted class ({method})", ylabel="True class", ylim=(2, 0))


def _draw_calibration(axes: Axes, rows: pd.DataFrame) -> None:
    axes.plot([0, 100], [0, 100], ":", color=style.GREY, label="perfect calibration")
    for (color, marker), curve in zip(
        style.iter_series_styles(), panels.group_first_balancings(rows), strict=False
    ):
        axes.errorbar(
            100 * curve.probability,
            100 * curve.observed,
            style.get_error_bars(curve, "observed"),
            fmt=f"-{marker}",
            color=color,
            ms=3.5,
            lw=1,
            elinewidth=0.6,
            label=style.shorten_label(display.format_method(curve.iloc[0])),
        )
    axes.set_xlabel(f"Predicted probability (%), prevalence {100 * rows.prevalence.iloc[0]:g}%")
    axes.set_ylabel("Observed pathological (%)")
    axes.grid()


def _draw_net_benefit(axes: Axes, rows: pd.DataFrame) -> None:
    curves, prevalence = panels.group_first_balancings(rows), rows.prevalence.iloc[0]
    for (color, _), curve in zip(style.iter_series_styles(), curves, strict=False):
        label = style.shorten_label(display.format_method(curve.iloc[0]))
        axes.plot(100 * curve.threshold, curve.net_benefit, color=color, lw=1.2, label=label)
    x, refer_all = 100 * curves[0].threshold, curves[0].net_benefit_refer_all
    axes.plot(x, refer_all, "--", color=style.GREY, lw=1, label="refer everyone")
    axes.axhline(0, color=style.BLACK, lw=0.8, label="refer no one")
    axes.set(xlabel="Threshold probability (%)", xlim=(0, 100))
    axes.set(
        ylabel=f"Net benefit at {100 * prevalence:g}% prevalence",
        ylim=(-0.2 * prevalence, 1.05 * prevalence),
    )
    axes.grid()
