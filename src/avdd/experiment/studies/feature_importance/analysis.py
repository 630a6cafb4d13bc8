"""What a system's decisions depend on. The module implements `Study`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd

from avdd.experiment.config.settings import SystemStudySettings
from avdd.experiment.datasets.dataset import Dataset
from avdd.experiment.evaluation.bootstrap import SpeakerBootstrap, summarize_replicates
from avdd.experiment.studies import base
from avdd.experiment.studies.base import Row, StudyInputs, Tables
from avdd.experiment.studies.feature_importance.groups import describe_columns, get_group_masks
from avdd.experiment.studies.feature_importance.presentation import (
    build_display_tables,
    format_findings,
    iter_panels,
    plot_results,
)
from avdd.experiment.training.fit import score_cases, train_system
from avdd.models.linear import LinearScorer

__all__ = [
    "DESCRIPTION",
    "TITLE",
    "build_display_tables",
    "compute_tables",
    "format_findings",
    "iter_panels",
    "plot_results",
]

TITLE = "Feature importance: families, frequencies and ablation"
DESCRIPTION = (
    "A group's importance is the share of the gap between the classes' mean test scores that is "
    "lost when its features are set to their training mean. The ablation trains the system again "
    "without the group. Features are redundant, so an important group can often be removed at no "
    "cost. Frequency bands hold only the features that belong to one part of the spectrum."
)
_LISTED_WEIGHT_COUNT = 20

type GroupMasks = Mapping[tuple[str, str], np.ndarray]


class FoldImportance(NamedTuple):
    """One fold's test scores, each of shape (len(dataset.rows),) and NaN outside the fold."""

    scores: np.ndarray
    # One row per group: with the group at its training mean, and from a model trained without it.
    masked_scores: np.ndarray
    ablated_scores: np.ndarray
    # Shape (columns,): the weights of the z-scores; None for a user's estimator.
    weights: np.ndarray | None


def compute_tables(inputs: StudyInputs[SystemStudySettings]) -> Tables:
    """Return `feature_importance`, by group, and `feature_weights`, for the first balancing."""
    settings = inputs.settings.model_copy(update={"balancing": inputs.settings.balancing[:1]})
    group_rows, weight_rows = [], []
    for system in inputs.select_systems(settings.systems):
        for dataset in inputs.iter_datasets(system, include_combined=False):
            columns = describe_columns(dataset.features[dataset.audio_type])
            masks = get_group_masks(columns)
            evaluate = partial(evaluate_fold, dataset, system, settings, masks)
            if folds := list(inputs.map_folds(dataset, evaluate, "Feature importance").values()):
                keys = base.get_key_columns(dataset, system=system, balancing=settings.balancing[0])
                rows = _iter_group_rows(dataset, masks, folds, settings.seed)
                group_rows += [keys | row for row in rows]
                weight_rows += [keys | row for row in _iter_weight_rows(columns, folds)]
    return {
        "feature_importance": base.create_table(group_rows),
        "feature_weights": base.create_table(weight_rows),
    }


def evaluate_fold(
    dataset: Dataset, system: str, settings: SystemStudySettings, masks: GroupMasks, fold: int
) -> FoldImportance:
    """Score `fold` with all features, and with each group of `masks` masked and ablated."""
    test_mask, [balancing] = (dataset.rows.fold == fold).to_numpy(), settings.balancing
    trained = train_system(dataset, ~test_mask, system, settings)
    scorer = trained[balancing].scorers[dataset.audio_type]
    z = scorer.scaler(dataset.get_feature_matrix(dataset.audio_type, dataset.rows[test_mask]))
    masked_scores, ablated_scores = np.full((2, len(masks), len(test_mask)), np.nan)
    for masked, ablated, mask in zip(masked_scores, ablated_scores, masks.values(), strict=True):
        masked[test_mask] = scorer.score_scaled(z * ~mask)
        if not mask.all():
            reduced = _select_columns(dataset, ~mask)
            retrained = train_system(reduced, ~test_mask, system, settings)
            ablated[:] = score_cases(reduced, test_mask, retrained)[balancing]
    return FoldImportance(
        score_cases(dataset, test_mask, trained)[balancing],
        masked_scores,
        ablated_scores,
        scorer.weights if isinstance(scorer, LinearScorer) else None,
    )


def _select_columns(dataset: Dataset, mask: np.ndarray) -> Dataset:
    masks = np.split(mask, np.cumsum(dataset.get_block_widths(dataset.audio_type))[:-1])
    tables = [
        table
        if kept.all()
        else replace(
            table, columns=[*compress(table.columns, kept)], values=table.values.compress(kept, 1)
        )
        for table, kept in zip(dataset.features[dataset.audio_type], masks, strict=True)
        if kept.any()
    ]
    return replace(dataset, features={dataset.audio_type: tables})


def _iter_group_rows(
    dataset: Dataset, masks: GroupMasks, folds: Sequence[FoldImportance], seed: int
) -> Iterator[Row]:
    bootstrap = SpeakerBootstrap(dataset.cases, seed)
    is_pathological = dataset.cases.is_pathological.to_numpy()

    def compute_gap(values: np.ndarray) -> float:
        return values[is_pathological].mean() - values[~is_pathological].mean()

    scores = base.merge_scores(fold.scores for fold in folds)
    uar = bootstrap.compute_uar((scores > 0) == is_pathological)
    auc = bootstrap.compute_auc(scores)
    for ((grouping, name), mask), masked, ablated in zip(
        masks.items(),
        base.merge_scores(fold.masked_scores for fold in folds),
        base.merge_scores(fold.ablated_scores for fold in folds),
        strict=True,
    ):
        ablated_uar = bootstrap.compute_uar((ablated > 0) == is_pathological)
        ablated_auc = bootstrap.compute_auc(ablated)
        if mask.all():
            ablated_uar[:] = ablated_auc[:] = np.nan
        yield {
            "grouping": grouping,
            "feature_group": name,
            "feature_count": int(mask.sum()),
            "importance": compute_gap(scores - masked) / (abs(compute_gap(scores)) or np.inf),
            **summarize_replicates("uar", uar),
            **summarize_replicates("uar_without_group", ablated_uar),
            **bootstrap.summarize_difference("uar_change", ablated_uar - uar),
            **bootstrap.summarize_difference("auc_change", ablated_auc - auc),
        }


def _iter_weight_rows(columns: pd.DataFrame, folds: Sequence[FoldImportance]) -> Iterator[Row]:
    if folds[0].weights is None:
        return
    weights = np.mean([fold.weights for fold in folds], axis=0)
    names = ["feature_set", "feature", "family", "frequency_hz"]
    for rank, index in enumerate(np.argsort(-np.abs(weights))[:_LISTED_WEIGHT_COUNT], start=1):
        yield {"rank": rank, **columns.loc[index, names], "weight": weights[index]}
