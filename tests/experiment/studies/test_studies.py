from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from study_support import SETTINGS, compute_tables, create_inputs, simulate_corpus
from support import (
    create_dataset,
    create_demographics,
    create_spectral_hashes,
)

from avdd.experiment.config.settings import DiagnosisGrouping
from avdd.experiment.studies import learning_curve, operating_points, sweep, taxonomy
from avdd.experiment.studies.cross_corpus import analysis as cross_corpus
from avdd.experiment.studies.cross_corpus.training import get_disjoint_speaker_mask
from avdd.experiment.studies.cross_corpus.transfer import TargetCorpus
from avdd.experiment.training.cross_validation import train_fold


def test_thresholds_meet_their_targets_on_test_rows(tmp_path, rng):
    inputs = create_inputs(tmp_path, simulate_corpus(rng, 600), fold_count=5, balancing=("none",))
    points = compute_tables("operating_points", inputs)["operating_points"]
    screening, confirming, equal = (row for _, row in points.head(3).iterrows())
    assert screening.sensitivity == pytest.approx(0.9, abs=0.04)
    assert confirming.specificity == pytest.approx(0.9, abs=0.05)
    assert equal.sensitivity == pytest.approx(equal.specificity, abs=0.08)
    assert operating_points.compute_predictive_values(0.9, 0.8, 0.1)["ppv"] == pytest.approx(1 / 3)


@pytest.mark.parametrize(("max_exact_rows", "expected_fit_count"), [(4500, 20), (100, 10)])
def test_thresholds_and_tuning_ignore_the_test_fold(
    tmp_path, rng, monkeypatch, max_exact_rows, expected_fit_count
):
    monkeypatch.setattr("avdd.core.limits.MAX_EXACT_FIT_ROWS", max_exact_rows)
    score_fold = Mock(wraps=operating_points.score_fold)
    monkeypatch.setattr(operating_points, "score_fold", score_fold)
    rows, x = simulate_corpus(rng, 120)
    first = create_dataset(tmp_path / "a", rows, x)
    x[first.rows.fold == 1] *= -3
    second = create_dataset(tmp_path / "b", rows, x)
    thresholds = []
    for dataset in (first, second):
        folds = [
            operating_points.compute_fold(dataset, "paper", SETTINGS, k) for k in dataset.folds
        ]
        parts = np.concatenate([fold["scores"][fold["outer_folds"] == 1, 0] for fold in folds])
        score_counts = (~np.isnan(parts)).sum(axis=0)
        assert np.array_equal(score_counts, dataset.cases.fold != 1)
        targets = SETTINGS.operating_points
        thresholds.append(operating_points.select_thresholds(dataset, folds, 1, targets))
    assert thresholds[0][1] == thresholds[1][1] and thresholds[0][2] != thresholds[1][2]
    assert score_fold.call_count == 2 * expected_fit_count
    assert np.array_equal(
        *(
            sweep.compute_fold(dataset, "paper", SETTINGS, 1)["inner_uars"]
            for dataset in (first, second)
        )
    )


@pytest.mark.parametrize(
    ("candidate", "options"),
    [
        (("linear", 1), {"kernel": "linear"}),
        (("rbf", 10), {"C": 10}),
        (("polynomial 3", 1), {"kernel": "poly", "coef0": 1}),
    ],
)
def test_sweep_kernels_equal_svc(tmp_path, rng, candidate, options):
    dataset = create_dataset(tmp_path, *simulate_corpus(rng, 60))
    x, train_mask = (
        dataset.get_feature_matrix("vowel_a", dataset.rows),
        (dataset.rows.fold != 1).to_numpy(),
    )
    scores = sweep.score_candidates(dataset, train_mask, ~train_mask, SETTINGS)[
        sweep.CANDIDATES.index(candidate)
    ]
    z = (
        StandardScaler()
        .fit(x[train_mask])
        .transform(x.clip(x[train_mask].min(axis=0), x[train_mask].max(axis=0)))
    )
    reference = SVC(**options).fit(z[train_mask], dataset.rows.is_pathological[train_mask])
    assert scores[~train_mask] == pytest.approx(
        reference.decision_function(z[~train_mask]), abs=1e-2
    )


def test_learning_curve_recommends_more_speakers_only_while_it_rises(tmp_path, rng):
    rising = compute_tables(
        "learning_curve", create_inputs(tmp_path / "a", simulate_corpus(rng, 300, 0.15, 600))
    )
    flat = compute_tables(
        "learning_curve", create_inputs(tmp_path / "b", simulate_corpus(rng, 60, 3))
    )
    assert "Record more speakers" in next(learning_curve.format_findings(rising))
    assert "no significant gain" in next(learning_curve.format_findings(flat))


def test_cross_corpus_tests_on_the_other_corpus(tmp_path, rng):
    inputs = create_inputs(tmp_path, simulate_corpus(rng, 90, 1), simulate_corpus(rng, 90, -1))
    rows = cross_corpus.summarize(inputs)["cross_corpus"]
    assert rows.uar_within.min() > 0.95
    assert rows.auc.max() < 0.05


def test_cross_corpus_leaves_each_corpus_out_and_calibration_removes_a_site_offset(tmp_path, rng):
    corpora = [simulate_corpus(rng, 120, 0.6) for _ in range(3)]
    corpora[2] = corpora[2][0], corpora[2][1] + rng.normal(0.8, 1, 60)
    tables = cross_corpus.summarize(create_inputs(tmp_path, *corpora))
    rows = tables["cross_corpus"].query("balancing == 'none'").set_index(["trained_on", "dataset"])
    assert rows.design.value_counts().to_dict() == {"pair": 6, "leave_one_corpus_out": 3}
    shifted = rows.loc["sim0 + sim1", "sim2"]
    assert shifted.uar < 0.65
    assert shifted.uar_calibrated > 0.8
    assert shifted.decline_rate_calibrated < 0.05
    assert shifted.uar_matched_calibrated == pytest.approx(shifted.uar_calibrated, abs=0.08)
    assert "once calibrated" in next(cross_corpus.format_findings(tables))


def test_cross_corpus_never_scores_a_calibration_speaker(tmp_path, rng):
    rows = create_demographics(rng, 90, visit_count=2)
    x = rng.normal(size=(180, 20)) + (rows.label == "pathological").to_numpy()[:, None]
    corpus = TargetCorpus(create_dataset(tmp_path, rows, x), seed=0)
    model = train_fold(corpus.dataset, "paper", 1, SETTINGS).models["none"]
    speakers, indices = corpus.dataset.cases.speaker, corpus.calibration_draws[0]
    _, scored_mask = corpus.calibrate_model(model, indices)
    assert speakers[indices].nunique() == 20
    assert set(speakers[scored_mask]) == set(speakers) - set(speakers[indices])


def test_cross_corpus_does_not_train_on_the_tested_speakers():
    source = pd.DataFrame(
        {"speaker": list("aabc"), "spectral_hash": create_spectral_hashes("1234")}
    ).eval("global_speaker = speaker")
    target = pd.DataFrame(
        {"speaker": list("zb"), "spectral_hash": create_spectral_hashes("19")}
    ).eval("global_speaker = speaker")
    assert get_disjoint_speaker_mask(source, target).tolist() == [
        False,
        False,
        False,
        True,
    ]


def test_diagnoses_are_grouped_by_the_stated_rules():
    by_name = {
        "Rekurrensparese": "organic neuro muscular",
        "Rekurrensparese; Balbuties": "organic neuro muscular",
        "Rekurrensparese; Laryngitis": "",
        "Sängerstimme": "",
        "Laryngitis": "",
    }
    cases = pd.DataFrame({"diagnosis": list(by_name), "is_pathological": True, "speaker": range(5)})
    settings = DiagnosisGrouping(min_speakers=2)
    assert taxonomy.assign_groups(cases, settings)[0].tolist() == list(by_name.values())
    custom = DiagnosisGrouping(min_speakers=2, groups={"custom": ["sängerstimme", "Laryngitis"]})
    assert taxonomy.assign_groups(cases, custom)[0].tolist() == [
        "",
        "",
        "custom",
        "custom",
        "custom",
    ]


def test_diagnosis_classifies_separable_groups(tmp_path, rng):
    rows = create_demographics(rng, 150)
    class_index = np.arange(150) % 3
    rows["diagnosis"] = np.array(["", "nodules", "laryngitis"])[class_index]
    x = rng.normal(size=(150, 30)) + 2 * rng.normal(size=(3, 30))[class_index]
    tables = compute_tables("diagnosis", create_inputs(tmp_path, (rows, x)))
    assert tables["diagnosis"].uar.min() > 0.95
    assert set(tables["diagnosis"].chance) == {1 / 3}
    assert tables["confusion"].groupby("balancing").n.sum().tolist() == [150, 150]
