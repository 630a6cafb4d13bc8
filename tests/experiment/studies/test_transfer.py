"""The studies `external` and `cross_corpus`."""

from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from study_support import compute_tables, create_inputs, simulate_corpus
from support import build_plan, create_spectral_hashes, write_user_module

import avdd
from avdd.core.errors import AvddError
from avdd.experiment.config.settings import SystemDefinition
from avdd.experiment.reporting.manuscript.tables import build_external_table
from avdd.experiment.studies import cross_corpus, external, transfer
from avdd.experiment.training import detectors

TWO_SYSTEMS = {
    "systems": ("paper", "constant"),
    "system_definitions": {
        "constant": SystemDefinition(
            feature_sets=["compare"], estimator="sklearn.dummy.DummyClassifier"
        )
    },
}


def create_external_inputs(directory, training, test, **settings):
    settings = {"balancing": ("none",), "test_datasets": ("sim1",), **settings}
    return create_inputs(directory, training, test, **settings)


def simulate_declined_corpus(rng):
    """Its classes differ as in training, and half its columns are far outside that range."""
    rows, x = simulate_corpus(rng, 45, 1.5)
    x[:, 30:] = 50 * (-1) ** np.arange(30)
    return rows, x


def edit_cohort(inputs, dataset, **columns):
    path = inputs.loader.cohort_paths[dataset, "vowel_a"]
    pd.read_parquet(path).assign(**columns).to_parquet(path)


def test_cross_corpus_scores_declined_recordings(tmp_path, rng):
    corpora = simulate_corpus(rng, 60, 1.5), simulate_declined_corpus(rng)
    tables = compute_tables("cross_corpus", create_inputs(tmp_path, *corpora, balancing=("none",)))
    row = tables["cross_corpus"].iloc[0]
    assert row.decline_rate_uncalibrated == 1
    assert min(row.uar_uncalibrated, row.sensitivity_uncalibrated) > 0.7
    assert "100% would be declined" in next(cross_corpus.format_findings(tables))


def test_external_scores_declined_recordings(tmp_path, rng):
    corpora = simulate_corpus(rng, 60, 1.5), simulate_declined_corpus(rng)
    tables = compute_tables("external", create_external_inputs(tmp_path, *corpora))
    [row], predictions = tables["external"].itertuples(), tables["external_predictions"]
    assert row.decline_rate == 1
    assert row.uar > 0.7
    assert sorted(predictions.recording) == sorted(corpora[1][0].recording)
    assert set(predictions.decline_reason) == {"unfamiliar"}
    assert avdd.evaluate(predictions).uar[0] == pytest.approx(row.uar)
    assert build_external_table(tables).to_frame().Declined.tolist() == ["100.0", ""]


def test_test_labels_change_no_score(tmp_path, rng):
    training, (rows, x) = simulate_corpus(rng, 60, 0.5), simulate_corpus(rng, 30, 0.5)
    first, second = (
        compute_tables("external", create_external_inputs(tmp_path / name, training, (test, x)))
        for name, test in (("a", rows), ("b", rows.assign(label=rng.permutation(rows.label))))
    )
    assert first["external"].uar[0] != second["external"].uar[0]
    pd.testing.assert_frame_equal(
        *(tables["external_predictions"].drop(columns="label") for tables in (first, second))
    )


def test_external_decides_as_the_final_model_does(tmp_path, rng, monkeypatch):
    training, test = simulate_corpus(rng, 60, 0.3), simulate_corpus(rng, 30, 0.3)
    inputs = create_external_inputs(tmp_path, training, test)
    # At the training corpus's own bandwidth, the folds are not fitted again.
    monkeypatch.delattr(transfer, "score_fold")
    predictions = compute_tables("external", inputs)["external_predictions"].sort_values(
        "recording"
    )
    dataset = inputs.loader.load_dataset(inputs.experiments[0], ["compare"])
    fold_predictions = pd.read_parquet(inputs.predictions_path)
    model = detectors.train_final_models(dataset, "paper", fold_predictions, inputs.settings)[
        "none"
    ]
    scores = model.audio_type_models["vowel_a"].scorer(test[1].astype("f"))
    assert predictions.score.to_numpy() == pytest.approx(scores - model.threshold)
    assert predictions.probability.to_numpy() == pytest.approx(
        model.calibration.compute_probability(scores)
    )


def test_a_narrower_test_corpus_sets_the_bandwidth(tmp_path, rng, monkeypatch):
    inputs = create_external_inputs(tmp_path, simulate_corpus(rng, 30), simulate_corpus(rng, 30))
    edit_cohort(inputs, "sim1", band_rate=8000)
    monkeypatch.setattr(transfer, "score_fold", score_fold := Mock(wraps=transfer.score_fold))
    assert compute_tables("external", inputs)["external"].bandwidth_hz[0] <= 4000
    assert score_fold.call_count == 3


def test_systems_are_tested_against_the_baseline(tmp_path, rng):
    corpora = simulate_corpus(rng, 45, 1), simulate_corpus(rng, 45, 1)
    inputs = create_external_inputs(tmp_path, *corpora, baseline="constant", **TWO_SYSTEMS)
    tables = compute_tables("external", inputs)
    row = tables["external_comparisons"].query("comparison == 'system'").iloc[0]
    assert (row.system, row.against, row.metric, row.significant) == (
        "paper",
        "constant",
        "uar",
        True,
    )
    assert row.difference == pytest.approx(0.5)
    assert "differs from constant's by +50.0" in next(external.format_findings(tables))


def test_a_test_corpus_of_controls_gets_a_specificity(tmp_path, rng):
    rows, x = simulate_corpus(rng, 4, 0)
    test = rows.assign(label="healthy"), x
    tables = compute_tables(
        "external", create_external_inputs(tmp_path, simulate_corpus(rng, 45, 1), test)
    )
    assert tables["external"].specificity[0] == 1
    assert "specificity 100.0" in next(external.format_findings(tables))
    assert external.plot_results(tables).axes


def test_audio_shared_with_training_stops_the_study(tmp_path, rng):
    inputs = create_external_inputs(tmp_path, simulate_corpus(rng, 30), simulate_corpus(rng, 9))
    edit_cohort(inputs, "sim1", spectral_hash=create_spectral_hashes(["sim0r00003", *"abcdefgh"]))
    with pytest.raises(AvddError, match=r"sim1 shares speakers or audio with sim0.*1 speaker"):
        external.summarize(inputs)


@pytest.fixture
def plan_test_corpus(working_directory, rng):
    """Return a function from the test corpus's table and settings to the plan."""
    rows = simulate_corpus(rng, 18)[0].drop(columns="recording")

    def plan(edit_rows, **corpus_settings):
        corpora = {}
        for name, table in (("clinic", rows), ("hospital", edit_rows(rows[:3]))):
            paths = [f"{name}{index}.wav" for index in table.index]
            for path in paths:
                (working_directory / path).touch()
            table.assign(path=paths).to_csv(f"{name}.csv", index=False)
            corpora[name] = {"kind": "table", "path": f"{name}.csv"}
        corpora["hospital"] |= corpus_settings
        datasets = {"datasets": ["clinic"], "test_datasets": ["hospital"], "corpora": corpora}
        return build_plan(datasets | {"genders": ["both"]})

    return plan


def test_a_test_corpus_is_in_no_experiment(plan_test_corpus):
    plan = plan_test_corpus(lambda rows: rows.assign(speaker="h" + rows.speaker))
    assert not plan.problems
    assert [key.dataset for key in plan.experiments] == ["clinic"]
    assert [key.dataset for key in plan.test_experiments] == ["hospital"]
    assert "external" in plan.config.studies


def test_a_speaker_shared_with_training_stops_the_run(plan_test_corpus):
    [problem] = plan_test_corpus(lambda rows: rows).problems
    assert "clinic:s0 and hospital:s0" in problem
    assert not plan_test_corpus(lambda rows: rows, similar_ids="different_speakers").problems


def test_a_selection_of_the_training_corpus_stops_the_run(plan_test_corpus):
    [problem] = plan_test_corpus(lambda rows: rows, path="clinic.csv", exclude=["s0"]).problems
    assert "shares 17 speakers with clinic" in problem


def test_a_test_corpus_of_another_task_stops_the_run(plan_test_corpus):
    [problem] = plan_test_corpus(lambda rows: rows.assign(audio_type="phrase")).problems
    assert "hospital has no labelled recording" in problem


def test_cross_corpus_tests_on_the_other_corpus(tmp_path, rng):
    corpora = simulate_corpus(rng, 45, 1), simulate_corpus(rng, 45, -1)
    tables = compute_tables("cross_corpus", create_inputs(tmp_path, *corpora, balancing=("none",)))
    assert tables["cross_corpus"].uar_within.min() > 0.95
    assert tables["cross_corpus"].auc.max() < 0.05


def test_site_calibration_removes_the_offset_of_a_left_out_corpus(tmp_path, rng, monkeypatch):
    monkeypatch.setattr(cross_corpus, "_DRAW_COUNT", 2)
    corpora = [simulate_corpus(rng, 120, 0.6) for _ in range(3)]
    corpora[2] = corpora[2][0], corpora[2][1] + rng.normal(0.8, 1, 60)
    tables = compute_tables("cross_corpus", create_inputs(tmp_path, *corpora, balancing=("none",)))
    rows = tables["cross_corpus"].set_index(["trained_on", "dataset"])
    assert rows.design.value_counts().to_dict() == {"pair": 6, "leave_one_corpus_out": 3}
    shifted = rows.loc["sim0 + sim1", "sim2"]
    assert shifted.uar < 0.65
    assert shifted.uar_calibrated > 0.8
    assert shifted.decline_rate_calibrated < 0.05
    assert shifted.uar_matched_calibrated == pytest.approx(shifted.uar_calibrated, abs=0.08)
    assert "once calibrated" in next(cross_corpus.format_findings(tables))


def test_cross_corpus_never_scores_a_calibration_speaker(tmp_path, rng):
    rows, x = simulate_corpus(rng, 180, 1, 20)
    rows["speaker"] = rows.speaker[rows.index % 90].to_numpy()
    inputs = create_inputs(tmp_path, (rows, x), balancing=("none",))
    dataset = inputs.loader.load_dataset(inputs.experiments[0], ["compare"])
    model = transfer.TransferTrainer(replace(inputs, predictions_path=""), "paper").train_models(
        dataset
    )["none"]
    corpus = cross_corpus.TargetCorpus(dataset, seed=0)
    speakers, indices = dataset.cases.speaker, corpus.site_samples[0]
    _, scored_mask = corpus.calibrate_model(model, indices)
    assert speakers[indices].nunique() == 20
    assert set(speakers[scored_mask]) == set(speakers) - set(speakers[indices])


def test_cross_corpus_does_not_train_on_the_tested_speakers():
    source, target = (
        pd.DataFrame(
            {
                "speaker": [*names],
                "global_speaker": [*names],
                "spectral_hash": create_spectral_hashes(audio),
            }
        )
        for names, audio in (("aabc", "1234"), ("zb", "19"))
    )
    assert transfer.get_disjoint_speaker_mask(source, target).tolist() == [
        False,
        False,
        False,
        True,
    ]


def test_an_estimators_own_threshold_decides_in_every_table(working_directory, rng):
    source = """
        from sklearn.linear_model import LogisticRegression
        from sklearn.model_selection import FixedThresholdClassifier

        def create():
            return FixedThresholdClassifier(LogisticRegression(C=0.01), threshold=0.999)
    """
    estimator = f"{write_user_module(working_directory, source)}:create"
    definitions = {"strict": SystemDefinition(feature_sets=["compare"], estimator=estimator)}
    corpora = simulate_corpus(rng, 45, 0.5), simulate_corpus(rng, 15, 0.5)
    inputs = create_external_inputs(
        working_directory, *corpora, systems=("strict",), system_definitions=definitions
    )
    row = compute_tables("external", inputs)["external"].iloc[0]
    fold_predictions = pd.read_parquet(inputs.predictions_path)
    dataset = inputs.loader.load_dataset(inputs.experiments[0], ["compare"])
    card = detectors.train_final_models(dataset, "strict", fold_predictions, inputs.settings)[
        "none"
    ].card
    assert row.auc > 0.9
    assert set(fold_predictions.predicted) == {"healthy"}
    assert row.sensitivity == card["calibrated"]["recall_pathological"] == 0
