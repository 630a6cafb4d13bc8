"""What a system's decisions depend on. The module implements `FoldStudy`."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from avdd.core.constants import KEY_COLUMNS
from avdd.core.formatting import format_list, format_percent
from avdd.experiment.config.keys import ExperimentKey
from avdd.experiment.config.settings import SystemStudySettings
from avdd.experiment.datasets.dataset import Dataset
from avdd.experiment.evaluation.bootstrap import SpeakerBootstrap, summarize_replicates
from avdd.experiment.reporting import display
from avdd.experiment.reporting.figures import panels, style
from avdd.experiment.reporting.figures.panels import Panel
from avdd.experiment.studies import base
from avdd.experiment.studies.base import FoldArrays, Row, Scope, StudyInputs, Tables
from avdd.experiment.studies.feature_groups import (
    MAX_SUB_VOICE_HZ,
    SUB_VOICE_BAND,
    describe_columns,
    get_group_masks,
)
from avdd.experiment.training.fit import score_cases, score_fold, train_system
from avdd.models.linear import LinearScorer

TITLE = "Feature importance: families, frequencies and ablation"
DESCRIPTION = (
    "A group's importance is the share of the gap between the classes' mean test scores that is "
    "lost when its features are set to their training mean. The ablation trains the system again "
    "without the group. Features are redundant, so an important group can often be removed at no "
    "cost. Frequency bands hold only the features that belong to one part of the spectrum."
)
SCOPE = Scope(includes_combined=False, includes_copies=False)
_LISTED_WEIGHT_COUNT = 20

type GroupMasks = Mapping[tuple[str, str], np.ndarray]

_QUOTED_WEIGHT_COUNT = 5


def summarize(inputs: StudyInputs[SystemStudySettings]) -> Tables:
    """Return `feature_importance`, by group, and `feature_weights`, for the first balancing."""
    settings, group_rows, weight_rows = inputs.settings, [], []
    for system, dataset, folds in inputs.iter_fold_results(SCOPE):
        key, feature_sets = (
            ExperimentKey(**dataset.key_columns),
            settings.get_system(system).feature_sets,
        )
        features = inputs.loader.load_dataset(key, feature_sets).features
        columns = describe_columns(features[dataset.audio_type])
        keys = base.get_key_columns(dataset, system=system, balancing=settings.balancing[0])
        rows = _iter_group_rows(dataset, get_group_masks(columns), folds, settings.seed)
        group_rows += [keys | row for row in rows]
        weight_rows += [keys | row for row in _iter_weight_rows(columns, folds)]
    return {
        "feature_importance": base.create_table(group_rows),
        "feature_weights": base.create_table(weight_rows),
    }


def compute_fold(
    dataset: Dataset, system: str, settings: SystemStudySettings, fold: int
) -> FoldArrays:
    """Score `fold` with all features, and with each feature group masked and ablated.

    Returns:
        `scores`, shape (rows,), NaN outside `fold`; `masked_scores` and `ablated_scores`, shape
        (groups, rows), with the group at its training mean and from a model trained without it;
        and `weights`, those of the z-scores, which is empty for a user's estimator.
    """
    test_mask, balancing = (dataset.rows.fold == fold).to_numpy(), settings.balancing[0]
    settings = settings.model_copy(update={"balancing": (balancing,)})
    masks = get_group_masks(describe_columns(dataset.features[dataset.audio_type]))
    trained = train_system(dataset, ~test_mask, system, settings)
    scorer = trained[balancing].scorers[dataset.audio_type]
    z = scorer.scaler(dataset.get_feature_matrix(dataset.audio_type, dataset.rows[test_mask]))
    masked_scores, ablated_scores = np.full((2, len(masks), len(test_mask)), np.nan)
    for masked, ablated, mask in zip(masked_scores, ablated_scores, masks.values(), strict=True):
        masked[test_mask] = scorer.score_scaled(z * ~mask)
        if not mask.all():
            reduced = _select_columns(dataset, ~mask)
            ablated[:] = score_fold(reduced, ~test_mask, test_mask, system, settings)[0]
    return {
        "scores": score_cases(dataset, test_mask, trained)[balancing],
        "masked_scores": masked_scores,
        "ablated_scores": ablated_scores,
        "weights": scorer.weights if isinstance(scorer, LinearScorer) else np.empty(0),
    }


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
    dataset: Dataset, masks: GroupMasks, folds: Sequence[FoldArrays], seed: int
) -> Iterator[Row]:
    bootstrap = SpeakerBootstrap(dataset.cases, seed)
    is_pathological = dataset.cases.is_pathological.to_numpy()

    def compute_gap(values: np.ndarray) -> float:
        return values[is_pathological].mean() - values[~is_pathological].mean()

    scores = base.merge_scores(fold["scores"] for fold in folds)
    uar = bootstrap.compute_uar((scores > 0) == is_pathological)
    auc = bootstrap.compute_auc(scores)
    for ((grouping, name), mask), masked, ablated in zip(
        masks.items(),
        base.merge_scores(fold["masked_scores"] for fold in folds),
        base.merge_scores(fold["ablated_scores"] for fold in folds),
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


def _iter_weight_rows(columns: pd.DataFrame, folds: Sequence[FoldArrays]) -> Iterator[Row]:
    if not len(folds[0]["weights"]):
        return
    weights = np.mean([fold["weights"] for fold in folds], axis=0)
    names = ["feature_set", "feature", "family", "frequency_hz"]
    for rank, index in enumerate(np.argsort(-np.abs(weights))[:_LISTED_WEIGHT_COUNT], start=1):
        yield {"rank": rank, **columns.loc[index, names], "weight": weights[index]}


def format_findings(tables: Tables) -> Iterator[str]:
    """Yield a paragraph per experiment and system."""
    for rows in base.group_by_experiment(tables["feature_importance"], "system"):
        first = rows.iloc[0]
        if not first.uar_low > 0.5:
            sentences = ["its UAR is not significantly above chance, so these shares mean little."]
        else:
            sentences = [_describe_leaders(rows), _describe_ablation(rows)]
        for row in display.iter_rows(rows[rows.feature_group == SUB_VOICE_BAND]):
            sentences.append(_describe_sub_voice_band(row, tables["feature_weights"]))
        yield f"{display.format_subject(first)}: {' '.join(sentences)}"


def _describe_leaders(rows: pd.DataFrame) -> str:
    leaders = rows.loc[rows.groupby("grouping").importance.idxmax()]
    phrases = [
        f"the most important {'family' if row.grouping == 'family' else 'frequency band'} is "
        f"{row.feature_group} ({format_percent(row.importance, 0)}%)"
        for row in display.iter_rows(leaders)
    ]
    return f"{', and '.join(phrases)}."


def _describe_ablation(rows: pd.DataFrame) -> str:
    if rows.uar_change.isna().all():
        return "It has one group, which cannot be removed."
    necessary = rows[rows.uar_change_high < 0]
    if necessary.empty:
        return "No single group's removal lowers UAR significantly."
    effects = (
        f"{row.feature_group} ({100 * row.uar_change:+.1f})" for row in display.iter_rows(necessary)
    )
    return f"UAR falls significantly without {format_list(effects)}, in points."


def _describe_sub_voice_band(row: Any, weights: pd.DataFrame) -> str:
    text = (
        f"Energy under {MAX_SUB_VOICE_HZ} Hz lies below the F0 of nearly every voice, so it "
        "reflects the room and the equipment, not the voice. It has an importance of "
        f"{format_percent(row.importance, 0)}%"
    )
    if len(weights):
        own_weights = weights[
            (weights[KEY_COLUMNS] == [getattr(row, name) for name in KEY_COLUMNS]).all(
                axis="columns"
            )
        ]
        if count := (own_weights.frequency_hz[:_QUOTED_WEIGHT_COUNT] < MAX_SUB_VOICE_HZ).sum():
            text += f" and {count} of the {_QUOTED_WEIGHT_COUNT} largest weights"
    return (
        f"{text}; without it, UAR changes by {display.format_estimate(row, 'uar_change')} points."
    )


def build_display_tables(tables: Tables) -> Iterator[display.Table]:
    """Yield the tables of groups and of the largest weights."""
    yield display.tabulate_rows(
        "Importance and ablation of each feature group, in percent (95% CI)",
        tables["feature_importance"],
        {
            "Method": display.format_method,
            "Group": lambda row: row.feature_group,
            "Features": lambda row: f"{row.feature_count:,}",
            "Importance": "importance",
            "UAR without it": "uar_without_group",
            "Change in UAR": "uar_change",
            "Change in AUC": "auc_change",
        },
    )
    yield display.tabulate_rows(
        "The largest weights on z-scores, averaged over the folds; positive is pathological",
        tables["feature_weights"],
        {
            "Method": display.format_method,
            "Feature": lambda row: row.feature,
            "Family": lambda row: row.family,
            "Frequency (Hz)": lambda row: (
                "–" if math.isnan(row.frequency_hz) else f"{row.frequency_hz:,.0f}"
            ),
            "Weight": lambda row: f"{row.weight:+.4f}",
        },
    )


def iter_panels(tables: Tables) -> Iterator[Panel]:
    """Yield the importance and the ablation of each experiment and system."""
    for rows in base.group_by_experiment(tables["feature_importance"], "system"):
        families = rows[rows.grouping == "family"].sort_values("importance", ascending=False)
        rows = pd.concat([families, rows[rows.grouping == "frequency"]])
        height, system = 0.9 + 0.15 * len(rows), rows.system.iloc[0]
        for name, draw in (("importance", _draw_importance), ("ablation", _draw_ablation)):
            yield Panel(f"{name}_{system}", rows, partial(draw, rows=rows), height, system)


def plot_results(tables: Tables) -> Figure:
    """Return the panels of `iter_panels` in one figure."""
    all_panels = list(iter_panels(tables))
    return panels.combine_panels(
        all_panels, (4.6, 1.25 * max(panel.height for panel in all_panels))
    )


def _iter_groupings(rows: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, str, str]]:
    """Yield each grouping's rows, indexed by their position, with a color and a label."""
    for grouping, color, label in (
        ("family", style.BLUE, "feature family"),
        ("frequency", style.ORANGE, "frequency band"),
    ):
        if len(selected := rows.reset_index(drop=True)[(rows.grouping == grouping).to_numpy()]):
            yield selected, color, label


def _draw_importance(axes: Axes, rows: pd.DataFrame) -> None:
    for selected, color, label in _iter_groupings(rows):
        axes.barh(selected.index, 100 * selected.importance, color=color, label=label)
    _label_groups(axes, rows, "Importance (%)")


def _draw_ablation(axes: Axes, rows: pd.DataFrame) -> None:
    for selected, color, label in _iter_groupings(rows):
        x, errors = 100 * selected.uar_change, style.get_error_bars(selected, "uar_change")
        axes.errorbar(x, selected.index, xerr=errors, fmt="o", c=color, ms=3.5, lw=1, label=label)
    _label_groups(axes, rows, "UAR change without it\n(points, 95% CI)")


def _label_groups(axes: Axes, rows: pd.DataFrame, x_label: str) -> None:
    axes.axvline(0, color=style.BLACK, linewidth=0.8)
    axes.set_yticks(
        range(len(rows)), [style.shorten_label(name, 28) for name in rows.feature_group]
    )
    axes.set(xlabel=x_label, ylim=(len(rows) - 0.4, -0.6))
    axes.grid(axis="x")
