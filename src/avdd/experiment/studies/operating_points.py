"""Screening, confirming and equal-error thresholds. The module implements `FoldStudy`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from scipy.special import ndtri

from avdd.core.formatting import format_percent, get_display_name
from avdd.experiment.config import limits
from avdd.experiment.config.settings import OperatingPointSettings, OperatingPointTargets
from avdd.experiment.datasets.dataset import Dataset
from avdd.experiment.evaluation.bootstrap import SpeakerBootstrap, summarize_replicates
from avdd.experiment.evaluation.metrics import compute_roc, compute_thresholds
from avdd.experiment.evaluation.predictions import read_method_scores
from avdd.experiment.reporting import display
from avdd.experiment.reporting.figures import style
from avdd.experiment.studies import base
from avdd.experiment.studies.base import FoldArrays, Row, Scope, StudyInputs, Tables
from avdd.experiment.training.fit import score_fold

TITLE = "Operating points: decision thresholds"
DESCRIPTION = (
    "The screening threshold targets a sensitivity, and the confirming threshold a specificity. "
    "Each is selected by cross-validation inside the training fold and then evaluated on the test "
    "fold, so it can miss its target, as it would in a clinic. Predictive values hold at the "
    "stated prevalence only."
)
SCOPE = Scope()
_FALSE_POSITIVE_GRID = np.linspace(0, 1, 201)
_DET_TICKS_PERCENT = np.array([1, 5, 20, 50, 80])


def compute_predictive_values(
    sensitivity: float, specificity: float, prevalence: float
) -> dict[str, float]:
    """Return `ppv` and `npv` at `prevalence`; NaN if no case gets that decision."""
    true_positive, true_negative = sensitivity * prevalence, specificity * (1 - prevalence)
    with np.errstate(invalid="ignore"):
        return {
            "ppv": np.divide(true_positive, true_positive + (1 - specificity) * (1 - prevalence)),
            "npv": np.divide(true_negative, true_negative + (1 - sensitivity) * prevalence),
        }


def summarize(inputs: StudyInputs[OperatingPointSettings]) -> Tables:
    """Return `operating_points`, with a row per threshold, and `roc`, with the pooled curves."""
    settings, point_rows, roc_rows = inputs.settings, [], []
    for system, dataset, folds in inputs.iter_fold_results(SCOPE):
        test_scores = read_method_scores(inputs.predictions_path, dataset)
        bootstrap = SpeakerBootstrap(dataset.cases, settings.seed)
        for index, balancing in enumerate(settings.balancing):
            keys = base.get_key_columns(dataset, system=system, balancing=balancing)
            scores = test_scores[system, balancing][0]
            thresholds = select_thresholds(dataset, folds, index, settings.operating_points)
            rows = _iter_point_rows(dataset, bootstrap, scores, thresholds, settings.prevalence)
            point_rows += [keys | row for row in rows]
            roc = compute_roc(dataset.cases.is_pathological.to_numpy(), scores)
            sensitivity = np.interp(_FALSE_POSITIVE_GRID, *roc[:2])
            curve = zip(_FALSE_POSITIVE_GRID.round(3), sensitivity, strict=True)
            roc_rows += [keys | {"false_alarm_rate": x, "sensitivity": y} for x, y in curve]
    return {"operating_points": base.create_table(point_rows), "roc": base.create_table(roc_rows)}


def compute_fold(
    dataset: Dataset, system: str, settings: OperatingPointSettings, fold: int
) -> FoldArrays:
    """Train the inner models that are the share of `fold`, and score their held-out cases.

    Returns:
        `scores`, shape (parts, balancings, cases), NaN outside one inner fold; and `outer_folds`,
        shape (parts,): the fold whose thresholds each part serves, and was not trained on.
    """
    outer_folds, parts = [], []
    for train_mask, test_masks in _iter_inner_splits(dataset, fold, settings.seed):
        held_out_mask = np.any(list(test_masks.values()), axis=0)
        scores = score_fold(dataset, train_mask, held_out_mask, system, settings)
        for outer_fold, test_mask in test_masks.items():
            outer_folds.append(outer_fold)
            parts.append(scores + dataset.aggregate_scores(np.where(test_mask, 0, np.nan)))
    return {"outer_folds": np.array(outer_folds), "scores": np.array(parts)}


def _iter_inner_splits(
    dataset: Dataset, fold: int, seed: int
) -> Iterator[tuple[np.ndarray, dict[int, np.ndarray]]]:
    """Yield each inner model's training mask, and its test mask for each outer fold it serves."""
    folds, outer_folds = dataset.folds, dataset.rows.fold.to_numpy()
    if (
        len(dataset.rows) > limits.MAX_EXACT_FIT_ROWS
        and len(folds) == base.INNER_FOLD_COUNT + 1
        and dataset.rows.groupby("speaker").fold.nunique().max() == 1
    ):
        # With the other outer folds as inner folds, a model without two folds serves them both.
        for offset in range(1, len(folds) // 2 + 1):
            partner = folds[(folds.index(fold) + offset) % len(folds)]
            test_masks = {fold: outer_folds == partner, partner: outer_folds == fold}
            yield ~np.isin(outer_folds, [fold, partner]), test_masks
        return
    inner_folds = base.assign_inner_folds(dataset, fold, seed)
    for inner_fold in np.unique(inner_folds[inner_folds > 0]):
        yield (inner_folds > 0) & (inner_folds != inner_fold), {fold: inner_folds == inner_fold}


def select_thresholds(
    dataset: Dataset,
    folds: Sequence[FoldArrays],
    balancing_index: int,
    targets: OperatingPointTargets,
) -> dict[int, dict[str, float]]:
    """Return each outer fold's thresholds, from the inner scores of its training cases."""
    is_pathological, thresholds = dataset.cases.is_pathological.to_numpy(), {}
    outer_folds = np.concatenate([arrays["outer_folds"] for arrays in folds])
    inner_scores = np.concatenate([arrays["scores"][:, balancing_index] for arrays in folds])
    for fold in dataset.folds:
        scores = base.merge_scores(inner_scores[outer_folds == fold])
        # Published lists can split a visit's speaker over folds; only scored cases count.
        is_scored = (dataset.cases.fold != fold).to_numpy() & ~np.isnan(scores)
        thresholds[fold] = compute_thresholds(
            is_pathological[is_scored], scores[is_scored], targets
        )
    return thresholds


def _iter_point_rows(
    dataset: Dataset,
    bootstrap: SpeakerBootstrap,
    scores: np.ndarray,
    fold_thresholds: Mapping[int, Mapping[str, float]],
    prevalence: float,
) -> Iterator[Row]:
    for point in next(iter(fold_thresholds.values())):
        thresholds = {fold: by_point[point] for fold, by_point in fold_thresholds.items()}
        is_correct = (scores > dataset.cases.fold.map(thresholds)) == dataset.cases.is_pathological
        specificity, sensitivity = bootstrap.compute_class_recalls(is_correct.to_numpy())
        yield {
            "point": point,
            "threshold": np.mean(list(thresholds.values())),
            **summarize_replicates("sensitivity", sensitivity),
            **summarize_replicates("specificity", specificity),
            "prevalence": prevalence,
            **compute_predictive_values(sensitivity[0], specificity[0], prevalence),
        }


def format_findings(tables: Tables) -> Iterator[str]:
    """Yield a paragraph per experiment, for the first system and balancing."""
    for rows in base.group_by_experiment(tables["operating_points"]):
        screening, confirming = rows.iloc[0], rows.iloc[1]
        yield (
            f"{display.format_subject(screening)}: the screening threshold has a sensitivity of "
            f"{format_percent(screening.sensitivity, 0)}% and a specificity of "
            f"{format_percent(screening.specificity, 0)}%; at a prevalence of "
            f"{100 * screening.prevalence:g}%, its positive predictive value is "
            f"{format_percent(screening.ppv, 0)}%. The confirming threshold has a specificity of "
            f"{format_percent(confirming.specificity, 0)}% and a sensitivity of "
            f"{format_percent(confirming.sensitivity, 0)}%."
        )


def build_display_tables(tables: Tables) -> Iterator[display.Table]:
    """Yield the table of every threshold."""
    points = tables["operating_points"]
    yield display.tabulate_rows(
        "Each threshold on the test folds, in percent (95% CI), "
        f"at a prevalence of {100 * points.prevalence[0]:g}%",
        points,
        {
            "Method": display.format_method,
            "Operating point": lambda row: get_display_name(row.point),
            "Sensitivity": "sensitivity",
            "Specificity": "specificity",
            "Positive predictive value": "ppv",
            "Negative predictive value": "npv",
        },
    )


def plot_results(tables: Tables) -> Figure:
    """Return an ROC and a DET panel per experiment, for the first balancing."""
    curves, points = (
        base.group_by_experiment(table[table.balancing == table.balancing[0]])
        for table in (tables["roc"], tables["operating_points"])
    )
    figure, panels = style.create_panels(2 * len(curves), (4.2, 3.1))
    for index, (curve_rows, point_rows) in enumerate(zip(curves, points, strict=True)):
        roc, det = panels[2 * index : 2 * index + 2]
        by_system = curve_rows.groupby("system", sort=False)
        for color, (_, rows) in zip(style.PALETTE, by_system, strict=False):
            x, y = rows.false_alarm_rate, rows.sensitivity
            roc.plot(100 * x, 100 * y, color=color, label=display.format_method(rows.iloc[0]))
            det.plot(_compute_probit(x), _compute_probit(1 - y), color=color)
        by_point = point_rows.groupby("point", sort=False)
        for marker, (point, rows) in zip(style.MARKERS, by_point, strict=False):
            options: Any = {"marker": marker, "ls": "", "mfc": "white", "mec": style.BLACK, "ms": 5}
            x, y = 1 - rows.specificity, rows.sensitivity
            roc.plot(100 * x, 100 * y, label=get_display_name(str(point)), **options)
            det.plot(_compute_probit(x), _compute_probit(1 - y), **options)
        roc.plot([0, 100], [0, 100], ":", color=style.GREY, label="chance")
        roc.set(xlabel="False positive rate (%)", ylabel="Sensitivity (%)")
        det.set(xlabel="False positive rate (%)", ylabel="False negative rate (%)")
        det.set(xlim=_compute_probit([0.005, 0.93]), ylim=_compute_probit([0.005, 0.93]))
        for axis in (det.xaxis, det.yaxis):
            ticks = _compute_probit(_DET_TICKS_PERCENT / 100)
            axis.set_ticks(ticks, _DET_TICKS_PERCENT.astype(str))
        for axes, name in ((roc, "ROC"), (det, "DET")):
            axes.grid()
            style.set_panel_title(axes, curve_rows, name)
    style.add_legend(figure, 5)
    return figure


def _compute_probit(rates: ArrayLike) -> np.ndarray:
    return ndtri(np.clip(rates, 1e-3, 1 - 1e-3))
