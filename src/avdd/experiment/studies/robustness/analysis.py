"""Decisions under changed recording conditions. The module implements `Study`."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from avdd.core.constants import LABELS
from avdd.experiment.config.keys import ExperimentKey
from avdd.experiment.config.settings import RobustnessSettings
from avdd.experiment.datasets.dataset import Dataset
from avdd.experiment.evaluation.bootstrap import SpeakerBootstrap, summarize_replicates
from avdd.experiment.studies import base
from avdd.experiment.studies.audit.subgroups import iter_subgroups
from avdd.experiment.studies.base import Row, StudyInputs, Tables
from avdd.experiment.studies.robustness.conditions import CONDITIONS, UNCHANGED
from avdd.experiment.studies.robustness.decisions import FoldModels, compute_credit
from avdd.experiment.studies.robustness.presentation import (
    build_display_tables,
    format_findings,
    plot_results,
)
from avdd.experiment.training.export import export_models
from avdd.experiment.training.fit import train_system
from avdd.inference.scoring import NO_DECISION
from avdd.models.model import Model

__all__ = [
    "DESCRIPTION",
    "TITLE",
    "build_display_tables",
    "compute_tables",
    "format_findings",
    "plot_results",
]

TITLE = "Robustness: the same voices under other recording conditions"
DESCRIPTION = (
    "Each fold's model scores its test speakers as avdd predict would, input validation included, "
    "after one change to their recordings. A decline counts as half an error, so a model that "
    "declines everything has a UAR of 50%. The flip rate is the share of recordings whose decision "
    "becomes the opposite one."
)
_SEVERITY_COLUMN = "cape_v_severity"
_SEVERITY_BANDS = {"0 to 24": 25, "25 to 49": 50, "50 to 74": 75, "75 to 100": np.inf}


def compute_tables(inputs: StudyInputs[RobustnessSettings]) -> Tables:
    """Return `robustness`, by condition, and `declines`, by group of unchanged recordings."""
    settings = inputs.settings
    condition_rows: list[Row] = []
    decline_rows: list[Row] = []
    for key in inputs.experiments:
        if key.audio_type == "combined":
            inputs.notes.append(f"{key.dataset} combined is skipped: see its two audio types")
            continue
        if not (models := _train_fold_models(key, inputs)).models:
            continue
        dataset = inputs.loader.load_dataset(key)
        sample = _sample_speakers(dataset.cases, settings.robustness.max_speakers, settings.seed)
        if len(sample) < len(dataset.cases):
            inputs.notes.append(
                f"{key.dataset} {key.audio_type}: the conditions are applied to a random "
                f"{sample.speaker.nunique():,} speakers (`robustness.max_speakers`)"
            )
        context = settings.seed, inputs.threads
        unchanged = models.predict_cases(dataset.cases, {UNCHANGED: None}, *context)
        changed = models.predict_cases(sample, CONDITIONS, *context)
        predictions = pd.concat([unchanged[unchanged.case.isin(sample.index)], changed])
        condition_rows += _summarize_conditions(dataset, sample, predictions, settings.seed)
        decline_rows += _summarize_declines(dataset, unchanged)
    return {
        "robustness": base.create_table(condition_rows),
        "declines": base.create_table(decline_rows),
    }


def _train_fold_models(key: ExperimentKey, inputs: StudyInputs[RobustnessSettings]) -> FoldModels:
    settings = inputs.settings
    models: dict[int, dict[tuple[str, str], Model]] = {}
    for system in inputs.select_systems(settings.systems):
        dataset = inputs.loader.load_training_dataset(key, system, settings)
        if any(table.spec.options.is_imported for table in dataset.features[key.audio_type]):
            inputs.notes.append(f"{system} is skipped: its features come from a table")
            continue

        def train(fold: int, dataset: Dataset = dataset, system: str = system) -> dict[str, Model]:
            train_mask = dataset.rows.fold != fold
            trained = train_system(dataset, train_mask, system, settings)
            return export_models(dataset, train_mask, system, trained)

        for fold, by_balancing in inputs.map_folds(dataset, train, "Training").items():
            by_method = {(system, name): model for name, model in by_balancing.items()}
            models.setdefault(fold, {}).update(by_method)
    return FoldModels(models, settings.encoder.model)


def _sample_speakers(cases: pd.DataFrame, max_count: int, seed: int) -> pd.DataFrame:
    """Return the cases of at most `max_count` speakers, as many of each class as possible."""
    speakers = cases.drop_duplicates("speaker").sample(frac=1, random_state=seed)
    ranks = speakers.groupby("is_pathological").cumcount().sort_values(kind="stable")
    return cases[cases.speaker.isin(speakers.speaker[ranks.index[:max_count]])]


def _summarize_conditions(
    dataset: Dataset, cases: pd.DataFrame, predictions: pd.DataFrame, seed: int
) -> Iterator[Row]:
    bootstrap, is_pathological = SpeakerBootstrap(cases, seed), cases.is_pathological.to_numpy()
    for (system, balancing), rows in predictions.groupby(["system", "balancing"], sort=False):
        by_condition = rows.pivot(index="case", columns="condition", values="decision")
        original = by_condition.loc[cases.index, UNCHANGED].to_numpy()
        for condition in rows.condition.unique():
            decisions = by_condition.loc[cases.index, condition].to_numpy()
            is_declined = decisions == NO_DECISION
            is_flipped = (decisions != original) & ~is_declined & (original != NO_DECISION)
            credit = compute_credit(decisions, is_pathological)
            yield {
                **base.get_key_columns(dataset, system=system, balancing=balancing),
                "condition": condition,
                **summarize_replicates("uar", bootstrap.compute_uar(credit)),
                "flip_rate": is_flipped.mean(),
                "decline_rate": is_declined.mean(),
                "false_positive_rate": np.mean(credit[~is_pathological] == 0),
                "false_negative_rate": np.mean(credit[is_pathological] == 0),
                "n": len(cases),
            }


def _summarize_declines(dataset: Dataset, predictions: pd.DataFrame) -> Iterator[Row]:
    groups = list(_iter_groups(dataset.cases))
    for (system, balancing), rows in predictions.groupby(["system", "balancing"], sort=False):
        reasons = rows.set_index("case").reason
        for factor, group, cases in groups:
            declined = reasons[cases.index][lambda reason: reason != ""]
            yield {
                **base.get_key_columns(dataset, system=system, balancing=balancing),
                "factor": factor,
                "group": group,
                "n": len(cases),
                "decline_rate": len(declined) / len(cases),
                "main_reason": next(iter(declined.mode()), ""),
            }


def _iter_groups(cases: pd.DataFrame) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """Yield each class, diagnosis and severity band as (factor, group, its cases)."""
    for label in LABELS:
        yield "class", label, cases[cases.label == label]
    for factor, group, mask in iter_subgroups(cases):
        if factor == "diagnosis" and mask.any():
            yield factor, group, cases[mask]
    if _SEVERITY_COLUMN in cases:
        edges = [0, *_SEVERITY_BANDS.values()]
        bands = pd.cut(cases[_SEVERITY_COLUMN], edges, right=False, labels=list(_SEVERITY_BANDS))
        for band, rows in cases.groupby(bands):
            yield "CAPE-V severity", str(band), rows
