import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from avdd.experiment.evaluation.bootstrap import SpeakerBootstrap, adjust_holm, summarize_replicates


def create_cases(speaker_count, visit_counts=1):
    """A third of the speakers are healthy, and the five folds are stratified."""
    speakers = np.repeat(np.arange(speaker_count), visit_counts)
    return pd.DataFrame(
        {"speaker": speakers, "is_pathological": speakers % 3 > 0, "fold": speakers // 3 % 5 + 1}
    )


def get_bounds(replicates):
    return list(summarize_replicates("value", replicates).values())[1:]


def cross_validate_centroids(x, cases):
    """Return whether a nearest-centroid classifier is correct on each case of `x`."""
    y, folds, scores = cases.is_pathological.to_numpy(), cases.fold.to_numpy(), np.zeros(len(x))
    for mask in (folds == fold for fold in np.unique(folds)):
        healthy, pathological = x[~mask & ~y].mean(axis=0), x[~mask & y].mean(axis=0)
        scores[mask] = (x[mask] - (healthy + pathological) / 2) @ (pathological - healthy)
    return (scores > 0) == y


def test_intervals_and_tests_allow_for_training(rng):
    cases = create_cases(200)
    bootstrap, y = SpeakerBootstrap(cases, 0, 500), cases.is_pathological.to_numpy()
    estimates, intervals, p_values = [], [], []
    for _ in range(400):
        feature_sets = rng.normal(size=(2, 200, 30)) + 0.1 * y[:, None]
        first, second = (
            bootstrap.compute_uar(cross_validate_centroids(x, cases)) for x in feature_sets
        )
        estimates.append(first[0])
        intervals.append(get_bounds(first))
        p_values.append(bootstrap.compute_p_value(first - second))
    expected, (low, high) = np.mean(estimates), np.transpose(intervals)
    assert 0.92 <= np.mean((low <= expected) & (expected <= high)) < 0.995
    assert np.mean(np.less(p_values, 0.05)) <= 0.07
    # An interval for the test cases alone falls short on the same results.
    test_case_error = np.sqrt(expected * (1 - expected) * (1 / y.sum() + 1 / (~y).sum())) / 2
    assert np.mean(np.abs(estimates - expected) < 1.96 * test_case_error) < 0.9


def test_a_real_difference_is_significant(rng):
    cases = create_cases(200)
    bootstrap = SpeakerBootstrap(cases, 0)
    better, worse = (bootstrap.compute_uar(rng.uniform(size=200) < p) for p in (0.9, 0.6))
    assert bootstrap.compute_p_value(better - worse) < 0.01
    assert bootstrap.summarize_difference("gain", better - worse)["gain_low"] > 0
    assert bootstrap.compute_p_value(better - better) == 1


def test_unequal_fold_models_widen_the_interval(rng):
    cases = create_cases(600)
    bootstrap = SpeakerBootstrap(cases, 0)
    is_correct = rng.uniform(size=600) < np.where(cases.fold > 3, 0.5, 0.95)
    unequal, equal = (
        np.ptp(get_bounds(bootstrap.compute_uar(values)))
        for values in (is_correct, rng.permutation(is_correct))
    )
    assert unequal > 2 * equal


def test_visits_of_one_speaker_count_once(rng):
    is_correct = rng.uniform(size=90) < 0.7
    single = SpeakerBootstrap(create_cases(90), 0).compute_uar(is_correct)
    repeated = SpeakerBootstrap(create_cases(90, 4), 0).compute_uar(is_correct.repeat(4))
    assert get_bounds(repeated) == pytest.approx(get_bounds(single))


@pytest.mark.parametrize("speaker_count", [60, 30_000])
def test_a_perfect_subgroup_has_the_jeffreys_interval(speaker_count):
    cases = create_cases(speaker_count)
    bootstrap, mask = SpeakerBootstrap(cases, 0, 4000), cases.index < 11
    expected_low = stats.beta.ppf(0.025, 11 / 2 + 0.5, 0.5)
    always, never = (bootstrap.compute_recall(values, mask) for values in (mask, ~mask))
    assert get_bounds(always) == pytest.approx([expected_low, 1], abs=0.03)
    assert get_bounds(never) == pytest.approx([0, 1 - expected_low], abs=0.03)


@given(st.integers(0, 2**32 - 1), st.integers(15, 60), st.integers(1, 3), st.floats(0, 6))
def test_estimates_are_means_over_folds_inside_their_intervals(seed, count, repeat_count, offset):
    rng, cases = np.random.default_rng(seed), create_cases(count)
    y = cases.is_pathological.to_numpy()
    folds = rng.integers(1, 4, (repeat_count, count))
    scores = np.round(rng.normal(size=folds.shape) + offset * (y - 0.5))
    bootstrap = SpeakerBootstrap(cases, 0, 100, folds)
    splits = [
        (y[mask], repeat_scores[mask])
        for repeat_folds, repeat_scores in zip(folds, scores, strict=True)
        for mask in (repeat_folds == fold for fold in range(1, 4))
        if len(set(y[mask])) == 2
    ]
    uar, auc = bootstrap.compute_uar((scores > 0) == y), bootstrap.compute_auc(scores)
    assert uar[0] == pytest.approx(np.mean([balanced_accuracy_score(a, b > 0) for a, b in splits]))
    assert auc[0] == pytest.approx(np.mean([roc_auc_score(*split) for split in splits]))
    for replicates in (uar, auc):
        low, high = get_bounds(replicates)
        assert 0 <= low <= replicates[0] <= high <= 1
        assert high - low > 0.01


def test_holm_adjustment():
    assert adjust_holm(pd.Series([0.04, 0.01, 0.03])).tolist() == pytest.approx([0.06, 0.03, 0.06])


def test_auc_interval_has_twice_the_variance_of_its_test_cases(rng):
    cases = create_cases(600)
    bootstrap = SpeakerBootstrap(cases, 0, 500)
    replicates = np.array([bootstrap.compute_auc(rng.normal(size=600)) for _ in range(40)])
    mann_whitney_variance = (200 + 400 + 1) / (12 * 200 * 400)
    # By chance, about half of the samples have some excess variance between their folds.
    ratio = np.quantile(replicates[:, 1:].var(axis=1), 0.25) / mann_whitney_variance
    assert ratio == pytest.approx(2, abs=0.3)
