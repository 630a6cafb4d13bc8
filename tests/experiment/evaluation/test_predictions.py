import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, brier_score_loss, roc_auc_score
from study_support import compute_tables, create_inputs, simulate_corpus
from support import create_demographics

import avdd
from avdd.experiment.evaluation import probabilities


def create_predictions(seed):
    rng = np.random.default_rng(seed)
    rows = create_demographics(rng, 24, visit_count=2)[["recording", "speaker", "label"]]
    return rows.assign(score=rng.normal(size=48) + (rows.label == "pathological"))


def test_evaluate_agrees_with_the_audit(tmp_path, rng):
    rows, x = simulate_corpus(rng, 60)
    inputs = create_inputs(tmp_path, (rows.assign(age=np.nan, gender=""), x), bootstrap=2000)
    expected = compute_tables("audit", inputs)["audit"]
    actual = avdd.evaluate(pd.read_parquet(inputs.predictions_path))
    assert actual.balancing.tolist() == ["none", "smote"]
    for name in ("uar", "auc", "sensitivity", "specificity"):
        assert actual[name].tolist() == pytest.approx(expected[name])
        assert actual[f"{name}_low"].tolist() == pytest.approx(expected[f"{name}_low"], abs=0.04)


@given(st.integers(0, 1000))
def test_evaluate_pools_rows_without_folds_in_any_order(seed):
    rows = create_predictions(seed)
    result = avdd.evaluate(rows, bootstrap=50)
    is_pathological = rows.label == "pathological"
    assert result.uar[0] == pytest.approx(balanced_accuracy_score(is_pathological, rows.score > 0))
    assert result.auc[0] == pytest.approx(roc_auc_score(is_pathological, rows.score))
    assert result.equals(avdd.evaluate(rows.sample(frac=1, random_state=seed), bootstrap=50))


def test_evaluate_follows_the_predicted_column():
    rows = create_predictions(0)
    assert avdd.evaluate(rows.assign(predicted=rows.label)).uar[0] == 1


def test_evaluate_pools_folds_of_one_speaker():
    rows = create_predictions(0)
    assert avdd.evaluate(rows.assign(fold=rows.speaker)).uar[0] == avdd.evaluate(rows).uar[0]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda rows: rows.drop(columns="speaker"), "no column `speaker`"),
        (lambda rows: rows.assign(label=1), "`label` has 1"),
        (lambda rows: rows.assign(score=np.nan), "finite"),
        (lambda rows: rows.assign(repeat=rows.index % 2, fold=1), "the same recordings"),
    ],
)
def test_evaluate_names_what_is_invalid(edit, message):
    with pytest.raises(avdd.AvddError, match=message):
        avdd.evaluate(edit(create_predictions(0)))


def test_platt_scaling_equals_logistic_regression():
    rows = create_predictions(0)
    labels, scores = (rows.label == "pathological").to_numpy(), rows.score.to_numpy()
    scaling = probabilities.fit_platt_scaling(labels, scores, 0.5)
    x = scores[:, None] / scores.std()
    expected = LogisticRegression(class_weight="balanced").fit(x, labels).predict_proba(x)[:, 1]
    assert scaling.compute_probability(scores) == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (2, 0), (1, 1)])
def test_calibration_slope_and_intercept_recover_a_distortion(rng, scale, shift):
    log_odds = rng.normal(0, 1.5, 20_000)
    labels, stated = rng.random(20_000) < expit(log_odds), expit(scale * log_odds + shift)
    measures = probabilities.summarize_probabilities(labels, stated, labels.mean())
    assert measures["calibration_slope"] == pytest.approx(1 / scale, abs=0.04)
    assert measures["calibration_intercept"] == pytest.approx(-shift, abs=0.06)
    assert measures["brier_score"] == pytest.approx(brier_score_loss(labels, stated))


def test_net_benefit_weights_false_positives_by_the_odds():
    labels, stated = np.array([True, True, False, False]), np.array([0.9, 0.1, 0.9, 0.1])
    expected = 0.1 * 0.5 - 0.9 * 0.5 * 0.2 / 0.8
    assert probabilities.compute_net_benefit(labels, stated, 0.1, 0.2) == pytest.approx(expected)
