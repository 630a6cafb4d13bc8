"""A pool's test results within each of its members. The module implements `Study`."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from avdd.core.constants import EXPERIMENT_COLUMNS, LABELS
from avdd.core.formatting import get_display_name
from avdd.experiment.config.settings import AuditSettings
from avdd.experiment.datasets.dataset import Dataset
from avdd.experiment.evaluation.bootstrap import SpeakerBootstrap, summarize_replicates
from avdd.experiment.evaluation.metrics import compute_metrics
from avdd.experiment.reporting import display
from avdd.experiment.reporting.figures import style
from avdd.experiment.studies import base
from avdd.experiment.studies.base import Row, StudyInputs, Tables

TITLE = "Pools: results within each member"
DESCRIPTION = (
    "The pool's models are scored on each member's test recordings alone, over all folds. A pooled "
    "result can hide a member on which the model fails. It can also exceed every member's: where "
    "the members differ in their share of patients, recognising the corpus predicts the label."
)
_RECALLS = {
    "recall_healthy": ("specificity", style.BLUE, "o", -0.12),
    "recall_pathological": ("sensitivity", style.ORANGE, "s", 0.12),
}


def summarize(inputs: StudyInputs[AuditSettings]) -> Tables:
    """Return `members`: one row per experiment on a pool, system, balancing and member."""
    predictions = pd.read_parquet(inputs.predictions_path).groupby(EXPERIMENT_COLUMNS)
    rows: list[Row] = []
    for key in inputs.experiments:
        dataset = inputs.loader.load_dataset(key)
        if (dataset.cases.pool_member != "").any():
            rows += _iter_member_rows(dataset, predictions.get_group(key), inputs.settings)
    if not rows:
        inputs.notes.append("it needs a dataset with `kind: pool`")
    return {"members": base.create_table(rows)}


def _iter_member_rows(
    dataset: Dataset, predictions: pd.DataFrame, settings: AuditSettings
) -> Iterator[Row]:
    members = []
    for member, cases in dataset.cases.groupby("pool_member"):
        folds = dataset.repeat_folds[:, cases.index]
        bootstrap = SpeakerBootstrap(cases, settings.seed, settings.bootstrap, folds)
        members.append((member, cases, bootstrap))
    for (system, balancing), rows in predictions.groupby(["system", "balancing"], sort=False):
        all_scores = rows.pivot(index="recording", columns="repeat", values="score")
        for member, cases, bootstrap in members:
            # Shape (repeats, len(cases)).
            scores = all_scores.loc[cases.recording].to_numpy().T
            is_pathological = cases.is_pathological.to_numpy()
            is_correct, weights = (scores > 0) == is_pathological, np.ones(scores.shape)
            row = base.get_key_columns(dataset, system=system, balancing=balancing, member=member)
            row |= summarize_replicates("uar", bootstrap.compute_uar(is_correct, weights))
            recalls = bootstrap.compute_class_recalls(is_correct, weights)
            for name, replicates in zip(_RECALLS, recalls, strict=True):
                row |= summarize_replicates(name, replicates)
            row["auc"] = np.mean(
                [compute_metrics(is_pathological, repeat)["auc"] for repeat in scores]
            )
            yield row | {f"n_{label}": int((cases.label == label).sum()) for label in LABELS}


def format_findings(tables: Tables) -> Iterator[str]:
    """Yield a paragraph per pool, audio type and system, for the first balancing."""
    for rows in base.group_by_experiment(display.select_main_rows(tables["members"]), "system"):
        results = (
            f"in {get_display_name(row.member)}, UAR is {display.format_estimate(row, 'uar')}, "
            f"specificity {display.format_estimate(row, 'recall_healthy')} and "
            f"sensitivity {display.format_estimate(row, 'recall_pathological')}"
            for row in display.iter_rows(rows[rows.balancing == rows.balancing.iloc[0]])
        )
        yield f"{display.format_subject(rows.iloc[0])}: {'; '.join(results)}."


def build_display_tables(tables: Tables) -> Iterator[display.Table]:
    """Yield the table of every member."""
    yield display.tabulate_rows(
        "Each member's test recordings, in percent (95% CI)",
        tables["members"],
        {
            "Method": display.format_method,
            "Member": lambda row: get_display_name(row.member),
            "Healthy / pathological": lambda row: f"{row.n_healthy:,} / {row.n_pathological:,}",
            "UAR": "uar",
            "Specificity": "recall_healthy",
            "Sensitivity": "recall_pathological",
            "AUC": "auc",
        },
    )


def plot_results(tables: Tables) -> Figure:
    """Return a panel per experiment and system, with each member's specificity and sensitivity."""
    groups = base.group_by_experiment(display.select_main_rows(tables["members"]), "system")
    size = (4.8, 1.2 + 0.3 * max(map(len, groups)))
    return style.plot_groups(groups, _draw_recalls, size, lambda row: f"{row.system} system")


def _draw_recalls(axes: Axes, rows: pd.DataFrame) -> None:
    rows = rows.sort_values("member", kind="stable")
    positions = np.arange(len(rows))
    for name, (label, color, marker, offset) in _RECALLS.items():
        errors = style.get_error_bars(rows, name)
        axes.errorbar(
            100 * rows[name],
            positions + offset,
            xerr=errors,
            fmt=marker,
            color=color,
            label=label,
        )
    labels = rows.member.map(get_display_name) + ", " + rows.balancing.map(get_display_name)
    axes.set_yticks(positions, labels)
    axes.set(xlim=(-2, 102), ylim=(len(rows) - 0.5, -0.5), xlabel="Recall (%), with its 95% CI")
    axes.grid(axis="x")
