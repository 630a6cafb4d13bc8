import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm
from sklearn import metrics as reference
from support import create_demographics

from avdd.experiment.evaluation.bootstrap import SpeakerBootstrap
from avdd.experiment.evaluation.matching import (
    compute_matching_weights,
    compute_usable_matching_weights,
)
from avdd.experiment.evaluation.metrics import compute_metrics
from avdd.experiment.evaluation.probabilities import (
    compute_calibration_error,
    fit_platt_scaling,
    predict_held_out_probabilities,
)

scored_rows = st.lists(st.tuples(st.booleans(), st.integers(-3, 3), st.integers(1, 3)), min_size=2)


@given(scored_rows.filter(lambda rows: len({row[0] for row in rows}) == 2))
def test_metrics_agree_with_scikit_learn(rows):
    is_pathological, score, weight = (np.array(column) for column in zip(*rows, strict=True))
    metrics, predicted = compute_metrics(is_pathological, score, weight), score > 0
    auc = reference.roc_auc_score(is_pathological, score, sample_weight=weight)
    assert metrics["auc"] == pytest.approx(auc)
    assert metrics["uar"] == pytest.approx(
        reference.balanced_accuracy_score(is_pathological, predicted, sample_weight=weight)
    )
    assert metrics["f1"] == pytest.approx(
        reference.f1_score(is_pathological, predicted, sample_weight=weight)
    )
    cases = pd.DataFrame(
        {"speaker": range(len(is_pathological)), "is_pathological": is_pathological, "fold": 1}
    )
    assert SpeakerBootstrap(cases, 0, 2).compute_auc(score, weight)[0] == pytest.approx(auc)


def test_equal_error_rate_of_two_normals(rng):
    is_pathological = np.arange(40000) % 2 == 0
    assert compute_metrics(is_pathological, rng.normal(2 * is_pathological))[
        "eer"
    ] == pytest.approx(norm.cdf(-1), abs=0.01)


def test_a_label_that_is_only_age_scores_at_chance_once_matched(rng):
    rows = create_demographics(rng, 4000)
    is_pathological = rng.uniform(size=len(rows)) < norm.cdf((rows.age.to_numpy() - 48) / 14)
    score = rows.age.to_numpy() - 48 + rng.normal(0, 5, len(rows))
    assert compute_metrics(is_pathological, score)["uar"] > 0.75
    weights = compute_usable_matching_weights(rows, is_pathological)
    assert compute_metrics(is_pathological, score, weights)["uar"] == pytest.approx(0.5, abs=0.03)


def test_no_matched_figure_without_overlap(rng):
    rows = create_demographics(rng, 400)
    assert compute_usable_matching_weights(rows, rows.age.to_numpy() > 46.2) is None
    assert compute_usable_matching_weights(rows.assign(age=np.nan), rows.index % 2 == 0) is None


def test_matching_cells_are_whole_years_within_a_sex():
    rows = pd.DataFrame({"age": [20.9, 18, 19, 21, 25.9, 26, 20], "gender": list("ffffffm")})
    is_pathological = np.array([1, 0, 0, 1, 0, 0, 1])
    assert compute_matching_weights(rows, is_pathological).tolist() == [1, 0.5, 0.5, 1, 1, 0, 0]


def test_probabilities_hold_at_the_stated_prevalence(rng):
    is_pathological = rng.uniform(size=20000) < 0.7
    score, fold = rng.normal(1.5 * is_pathological), np.arange(20000) % 5
    expected = 0.1 * norm.pdf(1, 1.5) / (0.1 * norm.pdf(1, 1.5) + 0.9 * norm.pdf(1))
    assert fit_platt_scaling(is_pathological, score, 0.1).compute_probability(1.0) == pytest.approx(
        expected, abs=0.01
    )
    assert (
        compute_calibration_error(
            is_pathological, predict_held_out_probabilities(is_pathological, score, fold, 0.1), 0.1
        )
        < 0.01
    )
    assert (
        compute_calibration_error(
            is_pathological, predict_held_out_probabilities(is_pathological, score, fold, 0.7), 0.1
        )
        > 0.3
    )
