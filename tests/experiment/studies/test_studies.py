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
)

from avdd.experiment.config.settings import DiagnosisGrouping
from avdd.experiment.studies import learning_curve, operating_points, sweep, taxonomy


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
    monkeypatch.setattr("avdd.experiment.config.limits.MAX_EXACT_FIT_ROWS", max_exact_rows)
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


def test_learning_curve_recommends_more_speakers_only_while_it_rises(tmp_path, rng, monkeypatch):
    monkeypatch.setattr(learning_curve, "_DRAW_COUNT", 1)
    options = {"fold_count": 2, "balancing": ("class_weight",)}
    rising = compute_tables(
        "learning_curve",
        create_inputs(tmp_path / "a", simulate_corpus(rng, 300, 0.15, 600), **options),
    )
    flat = compute_tables(
        "learning_curve", create_inputs(tmp_path / "b", simulate_corpus(rng, 60, 3), **options)
    )
    assert "Record more speakers" in next(learning_curve.format_findings(rising))
    assert "no significant gain" in next(learning_curve.format_findings(flat))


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
