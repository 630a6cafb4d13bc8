"""Running a study in the test's process, on simulated features."""

from dataclasses import replace

import pandas as pd
from support import DEFAULT_CONFIG, create_demographics, write_datasets

from avdd.experiment.config.keys import ExperimentKey
from avdd.experiment.config.registry import STUDIES
from avdd.experiment.studies.base import StudyInputs
from avdd.experiment.studies.runner import run_study_fold
from avdd.experiment.training.cross_validation import train_fold

SETTINGS = DEFAULT_CONFIG.model_copy(update={"balancing": ("none", "smote"), "bootstrap": 200})


def simulate_corpus(rng, speaker_count=300, class_offset=0.25, column_count=60):
    """Return rows, and normal features whose mean is `class_offset` higher for patients."""
    rows = create_demographics(rng, speaker_count)
    offsets = class_offset * (rows.label == "pathological").to_numpy()
    return rows, rng.normal(size=(speaker_count, column_count)) + offsets[:, None]


def create_inputs(directory, *corpora, fold_count=3, **settings):
    """Return the inputs of a study on `corpora`, which are named sim0, sim1 and so on."""
    by_name = {f"sim{index}": corpus for index, corpus in enumerate(corpora)}
    keys = [ExperimentKey(name, "vowel_a", "both") for name in by_name]
    return StudyInputs(
        write_datasets(directory, by_name, fold_count),
        keys,
        SETTINGS.model_copy(update=settings),
        predictions_path=str(directory / "predictions.parquet"),
        fold_paths={
            (key, fold): str(directory / key.dataset / f"fold{fold}.npz")
            for key in keys
            for fold in range(1, fold_count + 1)
        },
    )


def write_predictions(inputs):
    """Cross-validate each system, and return the rows of folds.csv."""
    results = [
        train_fold(
            inputs.loader.load_training_dataset(key, system, inputs.settings),
            system,
            fold,
            inputs.settings,
        )
        for key, fold in inputs.fold_paths
        if key.dataset not in inputs.settings.test_datasets
        for system in inputs.settings.systems
    ]
    pd.concat(result.predictions for result in results).to_parquet(inputs.predictions_path)
    return pd.concat(result.metrics for result in results)


def run_prerequisites(name, inputs):
    """Run the jobs whose outputs the study `name` reads."""
    entry = STUDIES[name]
    if entry.reads == "predictions" or entry.reuses_predictions:
        write_predictions(inputs)
    else:
        inputs.predictions_path = ""
    for (key, fold), path in inputs.fold_paths.items() if entry.has_fold_jobs else ():
        run_study_fold(name, replace(inputs, experiments=[key], notes=[]), fold, path)


def compute_tables(name, inputs):
    run_prerequisites(name, inputs)
    return STUDIES[name].load().summarize(inputs)
