import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

from avdd.experiment.training.ridge_regression import (
    RegressionRows,
    RidgePath,
    compute_conformal_quantile,
    fit_regressor,
)
from avdd.models.regression import Bounds, Link


def fit_rows(x, y, speakers=None, weightings=None, bounds=None):
    speakers = np.arange(len(y)) if speakers is None else speakers
    weightings = weightings or {"all": np.ones(x.shape[1])}
    rows = RegressionRows(x, y, speakers, np.ones(len(y), bool))
    return fit_regressor(rows, weightings, bounds or Bounds())


@given(st.integers(0, 1000), st.sampled_from([1, 4, 40]), st.sampled_from([0.01, 1, 100]))
def test_held_out_predictions_equal_refitting_without_the_speaker(seed, column_count, penalty):
    rng = np.random.default_rng(seed)
    z, y = rng.normal(2, 1, (14, column_count)), rng.normal(5, 1, 14)
    speakers = rng.permutation([0, 0, 0, 1, 1, 2, 2, 3, 4, 5, 5, 5, 5, 6])
    row_weights = rng.uniform(0.05, 1, 14)
    path = RidgePath(z, row_weights, np.ones(14, bool))

    expected = np.empty(14)
    for speaker in range(7):
        is_own = speakers == speaker
        ridge = Ridge(penalty).fit(z[~is_own], y[~is_own], row_weights[~is_own])
        expected[is_own] = ridge.predict(z[is_own])
    held_out = path.predict_held_out(y[:, None], penalty, speakers)
    assert held_out[:, 0] == pytest.approx(expected, abs=1e-6)
    weights, intercept = path.solve(y, penalty)
    assert z @ weights + intercept == pytest.approx(
        Ridge(penalty).fit(z, y, row_weights).predict(z)
    )


def test_intervals_cover_new_speakers_although_training_speakers_repeat(rng):
    def draw_rows(speaker_count, take_count):
        voices = rng.normal(size=(speaker_count, 300))
        y = 5 * voices[:, :3].sum(axis=1) + rng.normal(0, 4, speaker_count)
        speakers = np.repeat(np.arange(speaker_count), take_count)
        return voices[speakers] + rng.normal(0, 0.05, (len(speakers), 300)), y[speakers], speakers

    coverages = []
    for _ in range(6):
        regressor, *_ = fit_rows(*draw_rows(80, 2))
        x, y, _ = draw_rows(500, 1)
        _, low, high = regressor(x).T
        coverages.append(np.mean((low <= y) & (y <= high)))
    assert 0.87 < np.mean(coverages) < 0.93


def test_the_design_follows_the_training_rows(rng):
    x = rng.normal(size=(150, 60))
    weightings = {"all": np.ones(60), "first": np.arange(60) < 3, "last": np.arange(60) > 30}
    score = x[:, :3].sum(axis=1)

    regressor, design, _ = fit_rows(x, 50 + 50 * np.tanh(score), None, weightings, Bounds(0, 100))
    assert (design.columns, design.link) == ("first", "logit")
    assert not regressor.scorer.weights[3:].any()
    value, low, high = regressor(10 * x).T
    assert ((low >= 0) & (low <= value) & (value <= high) & (high <= 100)).all()
    assert fit_rows(x, score, None, weightings)[1].link == "identity"


def test_excerpts_widen_the_interval_of_short_recordings_only(rng):
    y, is_original = np.tile(rng.normal(size=200), 2), np.arange(400) < 200
    x = (y + rng.normal(0, np.where(is_original, 0.2, 1)))[:, None]
    rows = RegressionRows(x, y, np.tile(np.arange(200), 2), is_original, excerpt_seconds=2)
    regressor, *_ = fit_regressor(rows, {"all": np.ones(1)}, Bounds())

    for mask, speech_seconds in ((is_original, 10), (~is_original, 2)):
        _, low, high = regressor(x[mask], speech_seconds).T
        assert np.mean((low <= y[mask]) & (y[mask] <= high)) == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize("column_count", [3, 40])
def test_a_difference_row_has_no_intercept(rng, column_count):
    z, y, row_weights = rng.normal(2, 1, (12, column_count)), rng.normal(5, 1, 12), rng.random(12)
    has_intercept, groups = np.arange(12) % 2 == 0, np.arange(12) // 4
    design = np.column_stack([z, has_intercept])[4:]
    gram = design.T * row_weights[4:] @ design + np.diag(np.r_[np.ones(column_count), 0])
    solution = np.linalg.solve(gram, design.T @ (row_weights * y)[4:])
    held_out = RidgePath(z, row_weights, has_intercept).predict_held_out(y[:, None], 1, groups)
    assert held_out[:4, 0] == pytest.approx(np.column_stack([z, has_intercept])[:4] @ solution)


def test_pairs_make_the_score_insensitive_to_their_difference(rng):
    y = rng.normal(size=100)
    clean, shift = y[:, None] + rng.normal(size=(100, 20)), 2 * (np.arange(20) < 5)
    x, is_original = np.vstack([clean, clean + shift]), np.arange(200) < 100
    paired = RegressionRows(
        x, np.tile(y, 2), np.arange(200) % 100, is_original, None, np.arange(-100, 100)
    )
    changes = []
    for regressor, *_ in (
        fit_rows(clean, y),
        fit_regressor(paired, {"all": np.ones(20)}, Bounds()),
    ):
        values = regressor(x)[:, 0]
        assert np.corrcoef(values[:100], y)[0, 1] > 0.9
        changes.append(np.abs(values[100:] - values[:100]).mean())
    assert changes[1] < 0.3 * changes[0]


def test_the_interval_allows_for_a_new_sites_offset(rng):
    sites = np.arange(200) % 5
    x = np.column_stack([rng.normal(size=200), np.eye(5)[sites]])
    y = 3 * x[:, 0] + np.array([-2, -1, 0, 1, 2])[sites] + rng.normal(0, 0.3, 200)
    widths = []
    for site_indices in (None, sites):
        rows = RegressionRows(x, y, np.arange(200), np.ones(200, bool), sites=site_indices)
        _, low, high = fit_regressor(rows, {"all": np.ones(6)}, Bounds()).regressor(x).T
        widths.append(np.mean(high - low))
    assert widths[1] > 3 * widths[0]


def test_the_interval_widens_where_the_errors_grow(rng):
    x = rng.uniform(1, 10, (2000, 1))
    y = x[:, 0] * (1 + rng.normal(0, 0.15, 2000))
    _, low, high = fit_rows(x[:500], y[:500]).regressor(x[500:]).T
    is_covered = (low <= y[500:]) & (y[500:] <= high)
    assert is_covered[x[500:, 0] > 7].mean() == pytest.approx(0.9, abs=0.05)
    assert np.mean((high - low)[x[500:, 0] > 7]) > 1.8 * np.mean((high - low)[x[500:, 0] < 4])


def test_high_values_are_not_shrunk_as_far_as_by_least_squares(rng):
    y = rng.normal(size=2000)
    x = (y + rng.normal(0, 0.4, 2000))[:, None]
    slope = np.polyfit(y, fit_rows(x, y).regressor(x)[:, 0], 1)[0]
    assert slope > np.corrcoef(x[:, 0], y)[0, 1] ** 2 + 0.04


def test_constant_features_predict_the_mean_and_a_constant_target_itself(rng):
    y = rng.normal(size=20)
    assert fit_rows(np.ones((20, 3)), y)[0](np.ones((1, 3)))[0, 0] == pytest.approx(
        y.mean(), abs=0.2
    )
    x = rng.normal(size=(20, 3))
    assert fit_rows(x, np.full(20, 7.0))[0](x) == pytest.approx(7)


@pytest.mark.parametrize(("count", "rank"), [(5, 5), (9, 9), (19, 18), (29, 27), (100, 91)])
def test_the_conformal_quantile_has_the_finite_sample_rank(count, rank):
    assert compute_conformal_quantile(np.arange(count, 0, -1.0)) == rank


@given(st.floats(-9.9, 109.9))
def test_a_link_inverts_itself(value):
    link = Link(Bounds(-10, 110))
    assert math.isclose(link.invert(link.apply(np.array(value))), value, abs_tol=1e-9)
