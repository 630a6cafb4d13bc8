"""Training a final model on the speakers of some corpora who are not in a test corpus."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from avdd.audio.duplicates import group_duplicates
from avdd.core.concurrency import map_in_threads
from avdd.core.errors import InsufficientDataError
from avdd.experiment.config.settings import CrossCorpusSettings
from avdd.experiment.datasets.dataset import Dataset
from avdd.experiment.datasets.feature_store import FeatureTable, concatenate_tables
from avdd.experiment.studies import base
from avdd.experiment.studies.base import StudyInputs
from avdd.experiment.training.detectors import train_final_models
from avdd.experiment.training.fit import score_fold
from avdd.models.model import Detector

# By balancing, one out-of-fold score per case. It is empty if there are too few speakers.
type CrossValidatedScores = dict[str, np.ndarray]


def get_disjoint_speaker_mask(source: pd.DataFrame, target: pd.DataFrame) -> pd.Series:
    """Return shape (len(source),): true where the row's speaker is not known to be in `target`."""
    source_groups, target_groups = np.split(
        group_duplicates([*source.spectral_hash, *target.spectral_hash]), [len(source)]
    )
    duplicated_speakers = source.speaker[np.isin(source_groups, target_groups)]
    has_same_id = source.global_speaker.isin(target.global_speaker)
    return ~(source.speaker.isin(duplicated_speakers) | has_same_id)


def merge_sources(sources: Sequence[Dataset], target: Dataset) -> Dataset:
    """Return one dataset of the rows of `sources` whose speakers are not in `target`.

    All have one audio type and one bandwidth. A speaker of several `sources` is taken from the
    first, and so stays in one fold.
    """

    def merge_tables(tables: Sequence[FeatureTable]) -> FeatureTable:
        return concatenate_tables(
            [
                replace(table, recordings=[f"{source.name}:{name}" for name in table.recordings])
                for source, table in zip(sources, tables, strict=True)
            ]
        )

    parts, excluded_cases = [], target.cases
    for source in sources:
        speakers = source.cases.speaker[get_disjoint_speaker_mask(source.cases, excluded_cases)]
        rows, prefix = source.rows[source.rows.speaker.isin(speakers)], f"{source.name}:"
        parts.append(rows.assign(recording=prefix + rows.recording, speaker=prefix + rows.speaker))
        excluded_cases = pd.concat([excluded_cases, source.cases])
    rows = pd.concat(parts, ignore_index=True)
    is_case = rows.case >= 0
    audio_type = target.audio_type
    by_feature_set = zip(*(source.features[audio_type] for source in sources), strict=True)
    return Dataset(
        " + ".join(source.name for source in sources),
        audio_type,
        target.gender,
        rows.assign(case=(is_case.cumsum() - 1).where(is_case, -1)),
        {audio_type: [merge_tables(tables) for tables in by_feature_set]},
        {
            name: merge_tables([source.validation_features[name] for source in sources])
            for name in target.validation_features
        },
    )


def cross_validate(
    dataset: Dataset, system: str, inputs: StudyInputs[CrossCorpusSettings]
) -> CrossValidatedScores:
    """Return the out-of-fold scores of `system` on `dataset`."""

    def score_test_fold(fold: int) -> np.ndarray:
        test_mask = dataset.rows.fold == fold
        return score_fold(dataset, ~test_mask, test_mask, system, inputs.settings)

    label = f"Within corpus {dataset.name}/{dataset.audio_type}"
    try:
        scores = base.merge_scores(
            map_in_threads(score_test_fold, dataset.folds, inputs.threads, label)
        )
    except InsufficientDataError:
        inputs.notes.append(
            f"{dataset.name} {dataset.audio_type} has too few speakers for this study"
        )
        return {}
    return dict(zip(inputs.settings.balancing, scores, strict=True))


def train_source_models(
    source: Dataset, system: str, scores: CrossValidatedScores, settings: CrossCorpusSettings
) -> dict[str, Detector]:
    """Return the final models of `source`, by balancing, calibrated on its own `scores`."""
    predictions = pd.concat(
        source.cases[["recording"]].assign(balancing=balancing, score=values)
        for balancing, values in scores.items()
    )
    return train_final_models(source, system, predictions, settings)
