"""Nested cross-validation of the SVM's kernel and C. The module implements `FoldStudy`."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from avdd.core.formatting import format_percent
from avdd.experiment.config import limits
from avdd.experiment.config.settings import TrainingSettings
from avdd.experiment.datasets.dataset import Dataset
from avdd.experiment.evaluation.bootstrap import SpeakerBootstrap, summarize_replicates
from avdd.experiment.evaluation.metrics import compute_metrics
from avdd.experiment.reporting import display
from avdd.experiment.reporting.figures import style
from avdd.experiment.studies import base
from avdd.experiment.studies.base import FoldArrays, Row, Scope, StudyInputs, Tables
from avdd.experiment.training.fit import balance_rows, create_gram_trainer
from avdd.experiment.training.trainer import fit_svm

TITLE = "Sweep: the kernel and C"
DESCRIPTION = (
    "Within each training fold, an inner cross-validation selects the SVM's kernel and C; that "
    "selection is then evaluated on the test fold. Only the nested row is an unbiased estimate of "
    "tuning: the best of the other rows is selected on the test folds."
)
# `paper` is the linear kernel times gamma="scale", as the authors ran it. It is first, to win ties.
COSTS_BY_KERNEL = {
    "paper": (1,),
    "linear": (1e-5, 1e-4, 1e-3, 1e-2, 0.1, 1),
    "rbf": (0.1, 1, 10, 100),
    "polynomial 2": (0.1, 1, 10),
    "polynomial 3": (0.1, 1, 10),
}
CANDIDATES = [(kernel, cost) for kernel, costs in COSTS_BY_KERNEL.items() for cost in costs]
SCOPE = Scope(systems=["paper"], includes_combined=False, includes_copies=False)
_NESTED_LABEL = "nested choice"


def summarize(inputs: StudyInputs[TrainingSettings]) -> Tables:
    """Return `sweep`: one row per candidate, and one for the nested selection."""
    settings, rows = inputs.settings, []
    for system, dataset, folds in inputs.iter_fold_results(SCOPE):
        if len(dataset.rows) - dataset.rows.fold.value_counts().min() > limits.MAX_EXACT_FIT_ROWS:
            inputs.notes.append(
                f"{dataset.name} {dataset.audio_type}: each fit takes a random sample of "
                f"{limits.MAX_EXACT_FIT_ROWS:,} training rows"
            )
        keys = base.get_key_columns(dataset, system=system, balancing=settings.balancing[0])
        rows += [keys | row for row in _iter_candidate_rows(dataset, folds, settings.seed)]
    return {"sweep": base.create_table(rows)}


def compute_fold(
    dataset: Dataset, system: str, settings: TrainingSettings, fold: int
) -> FoldArrays:
    """Cross-validate every candidate outside `fold`, and score the rows inside it.

    Returns:
        `inner_uars`, shape (len(CANDIDATES),), from the training rows alone; and `test_scores`,
        as `score_candidates` returns them.
    """
    inner_folds = base.assign_inner_folds(dataset, fold, settings.seed)
    train_mask = inner_folds > 0
    inner_scores = base.merge_scores(
        score_candidates(dataset, train_mask & (inner_folds != k), inner_folds == k, settings)
        for k in np.unique(inner_folds[train_mask])
    )
    is_pathological = dataset.rows.is_pathological.to_numpy()[train_mask]
    uars = [compute_metrics(is_pathological, scores[train_mask])["uar"] for scores in inner_scores]
    test_scores = score_candidates(dataset, train_mask, ~train_mask, settings)
    return {"inner_uars": np.array(uars), "test_scores": test_scores}


def score_candidates(
    dataset: Dataset, train_mask: np.ndarray, test_mask: np.ndarray, settings: TrainingSettings
) -> np.ndarray:
    """Return scores of shape (len(CANDIDATES), len(dataset.rows)); NaN outside `test_mask`."""
    rows, scores = dataset.rows[train_mask], np.full((len(CANDIDATES), len(test_mask)), np.nan)
    if len(rows) > limits.MAX_EXACT_FIT_ROWS:  # the cost of a nonlinear kernel is quadratic
        rows = rows.sample(limits.MAX_EXACT_FIT_ROWS, random_state=settings.seed)
    dataset.check_classes(rows)
    with limits.reserve_memory(2 * limits.estimate_fit_megabytes(len(rows))):
        trainer = create_gram_trainer(dataset, rows, settings.get_system("paper"))
        y = rows.is_pathological.to_numpy(int)
        balanced = balance_rows(trainer, settings.balancing[0], y, rows, settings)
        weights = np.ones(len(balanced.y)) if balanced.weights is None else balanced.weights
        features = dataset.get_feature_matrix(dataset.audio_type, dataset.rows[test_mask])
        gram = balanced.compute_kernel(trainer.gram)
        test_products = (balanced.mixing_matrix @ trainer.compute_inner_products(features).T).T
        train_norms, test_norms = gram.diagonal(), (trainer.scaler(features) ** 2).sum(axis=1)
        gamma = trainer.compute_gamma(train_norms, balanced.mixing_matrix @ trainer.row_sums)
        for name, costs in COSTS_BY_KERNEL.items():
            train_kernel = _compute_kernel(name, gram, train_norms, train_norms, gamma)
            test_kernel = _compute_kernel(name, test_products, test_norms, train_norms, gamma)
            for cost in costs:
                dual, intercept = fit_svm(train_kernel, balanced.y, cost * weights)
                scores[CANDIDATES.index((name, cost)), test_mask] = test_kernel @ dual + intercept
    return scores


def _compute_kernel(
    name: str, products: np.ndarray, row_norms: np.ndarray, column_norms: np.ndarray, gamma: float
) -> np.ndarray:
    """Return the kernel `name` from inner `products` (m, n) and squared norms (m,) and (n,)."""
    if name == "rbf":
        return np.exp(-gamma * (row_norms[:, None] + column_norms - 2 * products))
    if name.startswith("polynomial"):
        return (gamma * products + 1) ** int(name[-1])
    return products * gamma if name == "paper" else products


def _iter_candidate_rows(dataset: Dataset, folds: Sequence[FoldArrays], seed: int) -> Iterator[Row]:
    bootstrap = SpeakerBootstrap(dataset.cases, seed)
    is_pathological = dataset.cases.is_pathological.to_numpy()
    inner_uars = np.array([fold["inner_uars"] for fold in folds])
    candidate_scores = base.merge_scores(fold["test_scores"] for fold in folds)
    nested_scores = base.merge_scores(
        fold["test_scores"][fold["inner_uars"].argmax()] for fold in folds
    )
    uars = [
        bootstrap.compute_uar((scores > 0) == is_pathological)
        for scores in (*candidate_scores, nested_scores)
    ]
    selection_counts = np.bincount(inner_uars.argmax(axis=1), minlength=len(CANDIDATES))
    for (kernel, cost), uar, inner_uar, selection_count in zip(
        [*CANDIDATES, (_NESTED_LABEL, np.nan)],
        uars,
        [*inner_uars.mean(axis=0), np.nan],
        [*selection_counts, len(folds)],
        strict=True,
    ):
        yield {
            "kernel": kernel,
            "C": cost,
            "inner_uar": inner_uar,
            "times_chosen": selection_count,
            **summarize_replicates("uar", uar),
            **bootstrap.summarize_difference("gain_over_paper", uar - uars[0]),
        }


def format_findings(tables: Tables) -> Iterator[str]:
    """Yield a paragraph per experiment."""
    for rows in base.group_by_experiment(tables["sweep"]):
        paper, nested = rows.iloc[0], rows.iloc[-1]
        literal = rows[(rows.kernel == "linear") & (rows.C == 1)].iloc[0]
        yield (
            f"{display.format_subject(paper)}: the paper's SVM has a UAR of "
            f"{format_percent(paper.uar)}%, and a literal linear kernel with C = 1 has "
            f"{format_percent(literal.uar)}%. Nested tuning has {format_percent(nested.uar)}%, a "
            f"difference of {display.format_estimate(nested, 'gain_over_paper')} points."
        )


def build_display_tables(tables: Tables) -> Iterator[display.Table]:
    """Yield the table of every candidate."""
    yield display.tabulate_rows(
        "Each kernel and C, in percent (95% CI)",
        tables["sweep"],
        {
            "Kernel": lambda row: row.kernel,
            "C": lambda row: "–" if np.isnan(row.C) else f"{row.C:g}",
            "Inner UAR": "inner_uar",
            "Folds that selected it": lambda row: row.times_chosen,
            "Test UAR": "uar",
        },
    )


def plot_results(tables: Tables) -> Figure:
    """Return one panel of test UAR by C and kernel per experiment."""
    return style.plot_groups(base.group_by_experiment(tables["sweep"]), _draw_candidates)


def _draw_candidates(axes: Axes, rows: pd.DataFrame) -> None:
    colors, markers = [style.BLACK, *style.PALETTE], "*" + style.MARKERS
    for kernel, color, marker in zip(COSTS_BY_KERNEL, colors, markers, strict=False):
        x, y = rows.C[rows.kernel == kernel], 100 * rows.uar[rows.kernel == kernel]
        size, zorder = (11, 3) if kernel == "paper" else (4, 2)
        axes.plot(x, y, marker=marker, ms=size, zorder=zorder, c=color, label=kernel)
    axes.axhline(100 * rows.uar.iloc[-1], color=style.BLACK, ls="--", lw=1, label=_NESTED_LABEL)
    style.draw_chance_line(axes)
    axes.set(xscale="log", xlabel="C", ylabel="Test UAR (%)")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid()
