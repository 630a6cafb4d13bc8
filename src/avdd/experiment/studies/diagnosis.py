"""Classification into healthy and diagnosis groups. The module implements `FoldStudy`."""

import textwrap
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from avdd.core.constants import HEALTHY
from avdd.core.errors import InsufficientDataError
from avdd.core.formatting import format_percent
from avdd.experiment.config import limits
from avdd.experiment.config.settings import DiagnosisSettings
from avdd.experiment.datasets.dataset import Dataset
from avdd.experiment.evaluation.bootstrap import SpeakerBootstrap, summarize_replicates
from avdd.experiment.evaluation.metrics import compute_fold_weights
from avdd.experiment.reporting import display
from avdd.experiment.reporting.figures import style
from avdd.experiment.studies import base, taxonomy
from avdd.experiment.studies.base import FoldArrays, Row, Scope, StudyInputs, Tables
from avdd.experiment.training.fit import balance_rows, create_trainer

TITLE = "Diagnosis: classification by type of disorder"
DESCRIPTION = (
    "One-versus-one classifiers vote on every recording. A visit with several diagnoses counts "
    "only if those that have a group all have the same one. Rare groups are excluded, and so are "
    "labels that are not voice disorders or that the taxonomy does not classify."
)
SCOPE = Scope(is_linear_only=True, includes_combined=False, includes_copies=False)


class _Classes(NamedTuple):
    """The classes of a dataset. `names` is empty if it has too few, and `notes` then says why."""

    names: list[str]
    # Shape (len(dataset.rows),): each row's index in `names`, or -1 if it is excluded.
    indices: np.ndarray
    notes: list[str]


def _assign_classes(dataset: Dataset, settings: DiagnosisSettings) -> _Classes:
    if not (dataset.cases.diagnosis[dataset.cases.is_pathological] != "").any():
        return _Classes([], np.empty(0), ["the corpus gives no diagnoses"])
    groups, notes = taxonomy.assign_groups(dataset.cases, settings.diagnosis)
    names = sorted(set(groups) - {""}, key=lambda group: (group != HEALTHY, group))
    if len(set(names) - {HEALTHY}) < 2:
        notes.append("fewer than two diagnosis groups are large enough")
        return _Classes([], np.empty(0), notes)
    return _Classes(names, pd.Index(names).get_indexer(pd.Index(groups)), notes)


def summarize(inputs: StudyInputs[DiagnosisSettings]) -> Tables:
    """Return `diagnosis`, with each group's recall, and `confusion`, with the counts."""
    settings, recall_rows, confusion_rows = inputs.settings, [], []
    for system, dataset, folds in inputs.iter_fold_results(SCOPE):
        classes, y, notes = _assign_classes(dataset, settings)
        inputs.notes += [f"{dataset.name} {dataset.audio_type}: {note}" for note in notes]
        if not classes:
            continue
        bootstrap = SpeakerBootstrap(dataset.cases, settings.seed)
        for balancing, predicted, added_count in zip(
            settings.balancing,
            base.merge_scores(fold["predicted"] for fold in folds),
            np.mean([fold["added_counts"] for fold in folds], axis=0),
            strict=True,
        ):
            keys = base.get_key_columns(dataset, system=system, balancing=balancing)
            rows = _iter_recall_rows(dataset, bootstrap, classes, y, predicted)
            recall_rows += [keys | row | {"rows_added": added_count} for row in rows]
            confusion_rows += [
                keys | {"group": true, "predicted": other, "n": (predicted[y == i] == j).sum()}
                for i, true in enumerate(classes)
                for j, other in enumerate(classes)
            ]
    return {
        "diagnosis": base.create_table(recall_rows),
        "confusion": base.create_table(confusion_rows),
    }


def compute_fold(
    dataset: Dataset, system: str, settings: DiagnosisSettings, fold: int
) -> FoldArrays:
    """Classify the rows of `fold`.

    Returns:
        `predicted`, shape (balancings, rows): class indices, and NaN outside `fold`; and
        `added_counts`, each balancing's synthetic rows. Nothing if there are too few classes.
    """
    classes, y, _ = _assign_classes(dataset, settings)
    if not classes:
        return {}
    train_mask = (y >= 0) & (dataset.rows.fold != fold)
    test_mask = (y >= 0) & (dataset.rows.fold == fold)
    rows, added_counts = dataset.rows[train_mask], []
    predictions = np.full((len(settings.balancing), len(y)), np.nan)
    if len(set(y[train_mask])) < 2:
        raise InsufficientDataError(f"the training rows of fold {fold} have fewer than two groups")
    with limits.reserve_memory(limits.estimate_fit_megabytes(2 * len(rows))):
        trainer = create_trainer(dataset, dataset.audio_type, rows, settings.get_system(system))
        z = trainer.scaler(dataset.get_feature_matrix(dataset.audio_type, dataset.rows[test_mask]))
        for balancing, predicted in zip(settings.balancing, predictions, strict=True):
            balanced = balance_rows(trainer, balancing, y[train_mask], rows, settings)
            votes, margins = np.zeros((2, y.max() + 1, len(z)))
            pairs = list(combinations(np.unique(balanced.y), 2))
            solutions = [trainer.fit(balanced.select_class_pair(*pair)) for pair in pairs]
            for (first, second), scorer in zip(
                pairs, trainer.create_scorers(solutions), strict=True
            ):
                scores = z @ scorer.weights + scorer.intercept
                votes[[first, second]] += [scores <= 0, scores > 0]
                margins[[first, second]] += [-scores, scores]
            # The margins are mapped to under half a vote, so they only break ties.
            predicted[test_mask] = (votes + np.arctan(margins) / 4).argmax(axis=0)
            added_counts.append(balanced.added_count)
    return {"predicted": predictions, "added_counts": np.array(added_counts)}


def _iter_recall_rows(
    dataset: Dataset,
    bootstrap: SpeakerBootstrap,
    classes: list[str],
    y: np.ndarray,
    predicted: np.ndarray,
) -> Iterator[Row]:
    weights = compute_fold_weights(y, dataset.cases.fold.to_numpy())
    recalls = [
        bootstrap.compute_recall(predicted == y, weights * (y == index))
        for index in range(len(classes))
    ]
    for index, (name, recall) in enumerate(zip(classes, recalls, strict=True)):
        yield {
            "group": name,
            "n": int((y == index).sum()),
            **summarize_replicates("recall", recall),
            **summarize_replicates("uar", np.mean(recalls, axis=0)),
            "chance": 1 / len(classes),
        }


def format_findings(tables: Tables) -> Iterator[str]:
    """Yield a paragraph per experiment and system."""
    for rows in base.group_by_experiment(tables["diagnosis"], "system"):
        row = rows.iloc[0]
        finding = (
            f"{display.format_subject(row)}: over {rows.group.nunique()} groups, UAR is "
            f"{display.format_estimate(row, 'uar')}, where chance is {format_percent(row.chance)}."
        )
        if len(other_uars := rows.uar[rows.balancing != row.balancing]):
            bounds = dict.fromkeys(map(format_percent, (other_uars.min(), other_uars.max())))
            finding += f" With other balancing, it is {' to '.join(bounds)}."
        yield finding


def build_display_tables(tables: Tables) -> Iterator[display.Table]:
    """Yield the table of each group's recall."""
    yield display.tabulate_rows(
        "Recall of each group, in percent (95% CI)",
        tables["diagnosis"],
        {
            "Method": display.format_method,
            "Group": lambda row: f"{row.group} ({row.n})",
            "Recall": "recall",
            "UAR": "uar",
            "Chance": "chance",
        },
    )


def plot_results(tables: Tables) -> Figure:
    """Return the confusion matrices of the first two balancing methods."""
    confusion = tables["confusion"]
    confusion = confusion[confusion.balancing.isin(confusion.balancing.unique()[:2])]
    matrices = base.group_by_experiment(confusion, "system", "balancing")
    return style.plot_groups(matrices, _draw_confusion, (4.8, 4.0), display.format_method)


def _draw_confusion(axes: Axes, rows: pd.DataFrame) -> None:
    classes = [textwrap.shorten(name, 28, placeholder="…") for name in rows.group.unique()]
    counts = rows.n.to_numpy().reshape(len(classes), -1)
    percentages = 100 * counts / counts.sum(axis=1, keepdims=True)
    axes.imshow(percentages, cmap="Blues", vmin=0, vmax=100, aspect="auto")
    for (i, j), percentage in np.ndenumerate(percentages):
        color = "white" if percentage > 55 else style.BLACK
        axes.text(j, i, f"{percentage:.0f}", ha="center", va="center", color=color)
    axes.set_xticks(range(len(classes)), classes, rotation=35, ha="right")
    axes.set_yticks(range(len(classes)), classes)
    axes.set(xlabel="Predicted group (% of the true group)", ylabel="True group")
