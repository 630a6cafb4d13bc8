"""The entries of `system_definitions`: estimators, their stored models, and outside predictions."""

import sys
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import (
    ALL_BALANCINGS,
    ROOT,
    build_plan,
    create_dataset,
    create_demographics,
    write_user_module,
)

from avdd.core.errors import AvddError, UntrustedModelError
from avdd.experiment.config.keys import Split
from avdd.experiment.config.loading import resolve_config
from avdd.experiment.config.redaction import format_redacted_config
from avdd.experiment.config.settings import SystemDefinition, SystemStudySettings, TrainingSettings
from avdd.experiment.evaluation.aggregation import summarize_folds
from avdd.experiment.reporting.paper_tables import build_paper_tables
from avdd.experiment.studies.base import Scope, StudyInputs
from avdd.experiment.training.cross_validation import (
    evaluate_outside_split,
    read_outside_scores,
    train_fold,
)
from avdd.models.serialization import load_model, read_model_card, save_model

SPELLED_OUT_PAPER = {
    "estimator": "sklearn.svm.SVC",
    "parameters": {"kernel": "poly", "degree": 1, "C": 1, "gamma": "scale"},
}


def create_settings(balancing=("none",), **definition):
    definition = SystemDefinition(feature_sets=["compare"], **definition)
    return TrainingSettings(balancing=balancing, system_definitions={"mine": definition})


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    rng = np.random.default_rng(0)
    rows = create_demographics(rng, 120)
    features = rng.normal(size=(120, 20)) + 0.5 * (rows.label == "pathological").to_numpy()[:, None]
    return create_dataset(tmp_path_factory.mktemp("own"), rows, features)


@pytest.fixture(scope="module")
def paper_results(dataset):
    settings = TrainingSettings(balancing=["none"])
    return [train_fold(dataset, "paper", fold, settings) for fold in dataset.folds]


@pytest.fixture
def paper_scores(paper_results):
    return pd.concat(result.predictions for result in paper_results)[["recording", "fold", "score"]]


@pytest.mark.parametrize("definition", [SPELLED_OUT_PAPER, {}])
def test_spelled_out_paper_system_gives_its_labels(dataset, definition):
    settings = create_settings(ALL_BALANCINGS.balancing, **definition)
    actual, expected = (train_fold(dataset, name, 1, settings) for name in ("mine", "paper"))
    assert actual.predictions.predicted.tolist() == expected.predictions.predicted.tolist()
    np.testing.assert_allclose(actual.predictions.score, expected.predictions.score, atol=5e-3)


def test_tuned_estimator_scores_at_chance_on_shuffled_labels(tmp_path, rng):
    # Each speaker's visits are near copies, so any split that shares a speaker would score 100%.
    rows = create_demographics(rng, 150, visit_count=3)
    features = np.repeat(rng.normal(size=(150, 10)), 3, axis=0) + rng.normal(0, 0.01, (450, 10))
    dataset = create_dataset(tmp_path, rows, features)
    settings = create_settings(
        ["smote"],
        estimator="sklearn.neighbors.KNeighborsClassifier",
        search={"n_neighbors": [1, 9, 21, 41]},
    )
    metrics = pd.concat(train_fold(dataset, "mine", k, settings).metrics for k in dataset.folds)
    test_rows = metrics[metrics.evaluation == "test"]
    assert abs(test_rows.uar.mean() - 0.5) < 0.1
    assert set(test_rows.note) != {"search chose n_neighbors=1"}


def test_search_finds_the_better_value_without_the_test_rows(dataset):
    settings = create_settings(estimator="sklearn.svm.SVC", search={"C": ["1e-6", "1e0"]})
    model = train_fold(dataset, "mine", 1, settings).models["none"]
    assert model.card["tuned_parameters"] == {"vowel_a": {"C": 1.0}}

    [table] = dataset.features["vowel_a"]
    values = table.values.copy()
    values[np.isin(table.recordings, dataset.rows.recording[dataset.rows.fold == 1])] = 1e3
    altered = replace(dataset, features={"vowel_a": [replace(table, values=values)]})
    other = train_fold(altered, "mine", 1, settings).models["none"]
    scores = [each.classifier().decision_function(table.values) for each in (model, other)]
    np.testing.assert_array_equal(*scores)


def test_parameters_given_as_text_become_values():
    text = {"C": "1e-3", "n": "300", "depth": "None", "weights": {"0": "1.5"}, "penalty": "l2"}
    expected = {"C": 0.001, "n": 300, "depth": None, "weights": {0: 1.5}, "penalty": "l2"}
    assert SystemDefinition(parameters=text).parameters == expected


@pytest.mark.parametrize(
    "estimator",
    [
        "sklearn.ensemble.RandomForestClassifier",
        "sklearn.neighbors.KNeighborsClassifier",
        "sklearn.linear_model.Ridge",
    ],
)
def test_stored_estimator_gives_the_same_scores_without_trust(dataset, tmp_path, estimator):
    settings = create_settings(estimator=estimator)
    result = train_fold(dataset, "mine", 1, settings)
    assert result.metrics.uar[0] > 0.6
    assert result.predictions.equals(train_fold(dataset, "mine", 1, settings).predictions)
    save_model(result.models["none"], tmp_path / "m.model")
    features = dataset.get_feature_matrix("vowel_a", result.predictions)
    scores = load_model(tmp_path / "m.model").classifier().decision_function(features)
    np.testing.assert_allclose(scores, result.predictions.score)
    names = zipfile.ZipFile(tmp_path / "m.model").namelist()
    assert {name.rpartition(".")[2] for name in names} == {"json", "npy", "skops"}


def test_users_class_is_imported_only_when_trusted(dataset, working_directory):
    module = write_user_module(
        working_directory,
        """
        from sklearn.decomposition import PCA
        from sklearn.linear_model import LogisticRegression
        from sklearn.pipeline import make_pipeline

        class Classifier(LogisticRegression):
            pass

        def create():
            return make_pipeline(PCA(), Classifier())
        """,
    )
    settings = create_settings(
        ["class_weight"], estimator=f"{module}:create", search={"pca__n_components": [2, 4]}
    )
    save_model(train_fold(dataset, "mine", 1, settings).models["class_weight"], "m.model")
    del sys.modules[module]
    for trust in ([], [module[:-1]]):
        with pytest.raises(UntrustedModelError, match=f"--trust {module}"):
            load_model("m.model", trust)
    assert read_model_card("m.model")["estimator"] == f"{module}:create"
    assert module not in sys.modules
    assert load_model("m.model", [module]).classifier().predict(np.ones((1, 20))) == "pathological"


def test_estimator_that_cannot_be_loaded_is_not_stored(dataset, working_directory):
    module = write_user_module(
        working_directory,
        """
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import FunctionTransformer
        from sklearn.svm import SVC

        def create():
            return make_pipeline(FunctionTransformer(lambda x: x), SVC())
        """,
    )
    model = train_fold(dataset, "mine", 1, create_settings(estimator=f"{module}:create")).models
    with pytest.raises(AvddError, match="<lambda>"):
        save_model(model["none"], "m.model")


def test_failed_fit_names_the_estimator(dataset):
    settings = create_settings(estimator="sklearn.svm.SVC", parameters={"C": -1})
    with pytest.raises(AvddError, match=r"sklearn.svm.SVC failed to fit: .*'C'"):
        train_fold(dataset, "mine", 1, settings)


@pytest.mark.parametrize(
    ("definition", "expected"),
    [
        ({"estimator": "sklearn.svm.SVCC"}, "no function or class 'SVCC'"),
        ({"estimator": "absent_module:create"}, "no module absent_module"),
        ({"estimator": "sklearn.svm.SVC", "search": {"depth": [1]}}, "'depth'"),
        ({"estimator": "sklearn.neighbors.KNeighborsClassifier"}, "takes no sample_weight"),
        ({"feature_sets": [], "predictions": "absent.csv", "threshold": 0}, "no file absent.csv"),
    ],
)
def test_plan_reports_an_unusable_definition(working_directory, definition, expected):
    definitions = {"mine": {"feature_sets": ["compare"]} | definition}
    config = {"systems": ["mine"], "system_definitions": definitions, "balancing": ["age_weight"]}
    [problem] = build_plan(config).problems
    assert problem.startswith("config: system_definitions.mine")
    assert expected in problem


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({"system_definitions": {"mine": {"predictions": "a.csv"}}}, "needs a `threshold`"),
        ({"system_definitions": {"mine": {"feature_sets": ["compar"]}}}, "mean 'compare'"),
        ({"system_definitions": {"paper": {"feature_sets": ["compare"]}}}, "built-in system"),
        ({"system_definitions": {"mine": {"estimater": "a.b"}}}, "mean 'estimator'"),
        ({"feature_sets": {"mine": {}}}, "either `function` or `table`"),
        ({"feature_sets": {"mine": {"function": "dir/a.py:b"}}}, "must be module:name"),
    ],
)
def test_invalid_definition_is_refused(config, expected):
    with pytest.raises(AvddError, match=expected):
        resolve_config(config, ROOT)


def test_report_shows_no_path_of_a_table():
    config = {
        "feature_sets": {"mine": {"table": "/secret/a.csv"}},
        "system_definitions": {"theirs": {"predictions": "/secret/b.csv", "threshold": 0.25}},
    }
    text = format_redacted_config(resolve_config(config, ROOT))
    assert "threshold: 0.25" in text
    assert "secret" not in text


@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ","}])
def test_own_scores_as_outside_predictions_give_the_same_metrics(
    dataset, paper_results, paper_scores, tmp_path, options
):
    shifted = paper_scores.assign(score=paper_scores.score + 10).rename(columns=str.title)
    shifted[::-1].to_csv(tmp_path / "scores.csv", **options)
    definition = SystemDefinition(predictions=tmp_path / "scores.csv", threshold=10)
    for fold, expected in enumerate(paper_results, 1):
        actual = evaluate_outside_split(dataset, "paper", Split(fold, 1), definition)
        pd.testing.assert_frame_equal(actual.metrics, expected.metrics.head(1))


@given(st.lists(st.floats(-1e300, 1e300), min_size=1, max_size=5))
def test_outside_scores_are_read_exactly(dataset, tmp_path, values):
    table = dataset.rows[["recording", "fold"]].assign(score=np.resize(values, len(dataset.rows)))
    table.to_csv(tmp_path / "scores.csv", index=False)
    definition = SystemDefinition(predictions=tmp_path / "scores.csv", threshold=0)
    np.testing.assert_array_equal(read_outside_scores(dataset, "theirs", definition), table.score)


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (lambda rows: rows[:0], "lacks"),
        (lambda rows: rows.assign(fold=rows.fold % 5 + 1), "has another fold than this run for"),
        (lambda rows: rows.assign(score=np.nan), "no finite number in the column 'score' for"),
        (lambda rows: pd.concat([rows, rows.assign(score=9)]), "differ in 'score', for"),
    ],
)
def test_invalid_outside_predictions_are_named(dataset, paper_scores, tmp_path, edit, expected):
    mask = paper_scores.recording.isin(["r00003", "r00007"])
    pd.concat([paper_scores[~mask], edit(paper_scores[mask])]).to_csv(tmp_path / "scores.csv")
    definition = SystemDefinition(predictions=tmp_path / "scores.csv", threshold=0)
    with pytest.raises(AvddError, match=f"{expected} 2 recordings: r0000[37], r0000[37]"):
        evaluate_outside_split(dataset, "theirs", Split(1, 1), definition)


def test_table_3_keeps_trained_systems_beside_outside_predictions(dataset, paper_results):
    trained = train_fold(dataset, "paper", 1, TrainingSettings(balancing=["smote"])).metrics
    folds = pd.concat([paper_results[0].metrics.head(1).assign(system="theirs"), trained])
    tables = build_paper_tables(folds, summarize_folds(folds), {"sim": "table"})
    assert [len(tables[name].rows) for name in ("table3", "table4")] == [2, 1]


def test_studies_name_the_systems_that_they_skip():
    definitions = {
        "theirs": SystemDefinition(predictions="a.csv", threshold=0),
        "forest": SystemDefinition(feature_sets=["compare"], estimator="a:b"),
        "linear": SystemDefinition(feature_sets=["spectral"]),
    }
    settings = SystemStudySettings(systems=[*definitions, "paper"], system_definitions=definitions)
    inputs = StudyInputs(None, [], settings)
    assert inputs.select_systems(Scope()) == ["forest", "linear", "paper"]
    inputs.notes.clear()
    assert inputs.select_systems(Scope(is_linear_only=True)) == ["linear", "paper"]
    assert [note.partition(":")[0] for note in inputs.notes] == [
        "theirs is skipped",
        "forest is skipped",
    ]
