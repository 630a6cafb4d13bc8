"""Leave-one-speaker-out, fixed partitions, and `load_dataset`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from support import ROOT, build_plan, create_demographics, get_clinic_config, inspect_without_audio

import avdd
from avdd.audio.artifacts import ARTIFACT_COLUMNS
from avdd.core.io import write_parquet
from avdd.experiment.config.keys import ExperimentKey, Split, TaskKey
from avdd.experiment.config.loading import resolve_config
from avdd.experiment.datasets.cohort import build_cohort
from avdd.experiment.datasets.feature_store import FeatureTable, write_features
from avdd.experiment.datasets.loader import DatasetLoader
from avdd.experiment.evaluation.bootstrap import SpeakerBootstrap
from avdd.experiment.evaluation.metrics import compute_metrics
from avdd.experiment.training.cross_validation import train_split
from avdd.experiment.training.designs import fit_fixed_split
from avdd.features.spec import ExtractorOptions, FeatureSetSpec

TASK = TaskKey("clinic", "recording")
FIXED, LEAVE_ONE_OUT = {"partition": "fixed"}, {"folds": "leave_one_speaker_out"}
TREE = {"feature_sets": ["compare"], "estimator": "sklearn.tree.DecisionTreeClassifier"}


@pytest.fixture
def table(working_directory, rng):
    """Two recordings of each of 24 speakers; each split has both classes."""
    rows = create_demographics(rng, 24, 2)
    return rows.assign(path=rows.recording, split=np.repeat(["train", "Dev", "test"], [24, 12, 12]))


@pytest.fixture
def features(table, rng):
    return (
        rng.normal(size=(len(table), 8)) + 0.7 * (table.label == "pathological").to_numpy()[:, None]
    )


def create_plan(table, overrides):
    table.to_csv("clinic.csv", index=False)
    return build_plan(
        get_clinic_config() | {"genders": ["both"], "balancing": ["none"]} | overrides
    )


def store_dataset(table, features, overrides):
    """Write the cohort and the features as a run would, and return the dataset and the config."""
    plan = create_plan(table, overrides)
    assert not plan.problems
    corpus = plan.corpora["clinic"]
    inspected = inspect_without_audio(plan.get_listing(TASK)).assign(
        band_rate=16000, duration=1.0, **dict.fromkeys(ARTIFACT_COLUMNS, 0.0)
    )
    cohort = build_cohort(corpus.all_recordings["recording"], inspected, corpus.partition.folds)
    cohort_path = "results/cohorts/clinic/recording.parquet"
    features_path = "results/features/clinic/recording/compare.parquet"
    write_parquet(cohort, cohort_path)
    columns = [f"c{index}" for index in range(features.shape[1])]
    spec = FeatureSetSpec("compare", ExtractorOptions(), len(columns))
    write_features(
        FeatureTable(list(table.path), columns, features.astype("f"), spec), features_path
    )
    loader = DatasetLoader({TASK: cohort_path}, {(TASK, "compare"): features_path})
    return loader.load_dataset(ExperimentKey(*TASK, "both"), ["compare"]), plan.config


def load_stored_dataset():
    return avdd.load_dataset(Path(), *TASK)


@pytest.mark.parametrize("clip_features", [True, False])
@pytest.mark.parametrize("system", ["paper", "tree"])
def test_cross_validate_gives_the_workflows_fold_metrics(table, features, system, clip_features):
    overrides = {"system_definitions": {"tree": TREE}, "clip_features": clip_features, "folds": 3}
    dataset, config = store_dataset(table, features, overrides)
    metrics = pd.concat(train_split(dataset, system, Split(k), config).metrics for k in (1, 2, 3))
    classifiers = {
        "paper": SVC(kernel="poly", degree=1),
        "tree": DecisionTreeClassifier(random_state=0),
    }
    pipeline = make_pipeline(avdd.FeatureScaler(clip_features), classifiers[system])
    data, scoring = load_stored_dataset(), {"uar": "balanced_accuracy", "auc": "roc_auc"}
    actual = cross_validate(
        pipeline, data.features, data.recordings.label, cv=data.cv, scoring=scoring
    )
    for name in scoring:
        expected = metrics.query("evaluation == 'test'")[name].tolist()
        assert actual[f"test_{name}"].tolist() == pytest.approx(expected)


def test_load_dataset_names_what_the_run_has(table, features):
    store_dataset(table, features, {})
    with pytest.raises(avdd.AvddError, match="Did you mean 'compare'"):
        avdd.load_dataset("results", *TASK, "compar")


def test_leave_one_speaker_out_scores_the_pooled_rows(table, features):
    dataset, config = store_dataset(table, features, LEAVE_ONE_OUT)
    result, data = train_split(dataset, "paper", Split(1), config), load_stored_dataset()
    expected = cross_val_predict(
        avdd.VoiceClassifier(),
        data.features,
        data.recordings.label,
        groups=data.recordings.speaker,
        cv=LeaveOneGroupOut(),
        method="decision_function",
    )
    np.testing.assert_allclose(result.predictions.score, expected, atol=1e-6)
    assert result.predictions.fold.tolist() == data.recordings.fold.tolist()
    assert len(data.cv) == 24
    is_pathological = dataset.cases.is_pathological.to_numpy()
    pooled = compute_metrics(is_pathological, expected)
    [row] = result.metrics.query("evaluation == 'test'").itertuples()
    assert (row.uar, row.auc, row.n_train, row.n_test) == (pooled["uar"], pooled["auc"], 46, 48)
    assert SpeakerBootstrap(dataset.cases, 0, 100).compute_auc(expected)[0] == pytest.approx(
        row.auc
    )


def test_a_fixed_partition_trains_on_train_and_tests_on_test(table, features):
    table["split"] = table.split.replace("Dev", "training")
    dataset, config = store_dataset(table, features, FIXED)
    result = train_split(dataset, "paper", Split(1), config)
    is_test = (table.split == "test").to_numpy()
    classifier = avdd.VoiceClassifier().fit(features[~is_test], table.label[~is_test])
    assert result.predictions.recording.tolist() == table.path[is_test].tolist()
    expected = classifier.decision_function(features[is_test])
    np.testing.assert_allclose(result.predictions.score, expected, atol=1e-4)
    assert result.metrics[["n_train", "n_test"]].drop_duplicates().to_numpy().tolist() == [[36, 12]]
    [(train, test)] = load_stored_dataset().cv
    assert (len(train), len(test)) == (36, 12)


def test_validation_rows_choose_the_threshold(table, features):
    # An offset that only the validation and test rows have moves every score.
    features[table.split != "train"] += 1
    dataset, config = store_dataset(table, features, FIXED | {"clip_features": False})
    fit = fit_fixed_split(dataset, "paper", config)
    scores, model = fit.score_test_cases()["none"], fit.export_final_models(config)["none"]
    assert fit.thresholds["none"] > 1
    assert set(scores > 0) == {True, False}
    raw_scores = model.audio_type_models["recording"].scorer(features[table.split == "test"])
    np.testing.assert_allclose(model.score_mapping(raw_scores) - model.threshold, scores, atol=1e-2)


@pytest.mark.parametrize(("is_inverted", "expected"), [(False, "0.0"), (True, "1000.0")])
def test_validation_rows_choose_the_search(table, features, is_inverted, expected):
    features[:, 0] = table.label == "pathological"
    if is_inverted:
        features[table.split == "Dev"] = 1 - features[table.split == "Dev"]
    # A pruning of 1000 leaves a constant, which beats a tree that is always wrong.
    tree = TREE | {"search": {"ccp_alpha": [1000.0, 0.0]}}
    dataset, config = store_dataset(table, features, FIXED | {"system_definitions": {"tree": tree}})
    metrics = train_split(dataset, "tree", Split(1), config).metrics
    assert set(metrics.note) == {f"search chose ccp_alpha={expected}"}


@pytest.mark.parametrize("validation_split", ["validation", "train"])
def test_test_labels_change_no_score_and_no_model(table, features, validation_split):
    table["split"] = table.split.replace("Dev", validation_split)
    results = []
    for labels in (
        table.label,
        table.label.where(table.split != "test", table.label.to_numpy()[::-1]),
    ):
        dataset, config = store_dataset(table.assign(label=labels), features, FIXED)
        predictions = train_split(dataset, "paper", Split(1), config).predictions
        model = fit_fixed_split(dataset, "paper", config).export_final_models(config)["none"]
        results.append(
            (
                predictions.label.tolist(),
                *predictions[["score", "log_likelihood_ratio"]].sum(),
                model.calibration,
                model.card,
            )
        )
    assert results[0][0] != results[1][0]
    assert results[0][1:] == results[1][1:]


@pytest.mark.parametrize(
    ("splits", "expected"),
    [
        (["train"] * 35 + ["test"] * 13, "speaker s17 is in test and train"),
        (["train"] * 48, "it has 0 healthy speakers, and its test split needs 1"),
        (["tset"] * 2 + ["train"] * 22 + ["test"] * 24, "row 2 (and 1 more): unknown split 'tset'"),
        (None, "needs a table with the column `split`"),
    ],
)
def test_an_invalid_split_column_is_refused(table, splits, expected):
    table = table.assign(split=splits) if splits else table.drop(columns="split")
    [problem] = create_plan(table, FIXED).problems
    assert expected in problem


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({"folds": "leave_one_out"}, "Did you mean 'leave_one_speaker_out'"),
        (LEAVE_ONE_OUT | {"repeats": 2}, "`repeats` must be 1"),
        (LEAVE_ONE_OUT | FIXED, "needs `partition: speaker`"),
        (FIXED | {"targets": ["vhi"]}, "needs a number of folds"),
    ],
)
def test_incompatible_settings_are_refused(overrides, expected):
    with pytest.raises(avdd.AvddError, match=expected):
        resolve_config(overrides, ROOT)
