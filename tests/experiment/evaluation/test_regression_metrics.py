import numpy as np
import pandas as pd
import pytest

from avdd.experiment.config.settings import RegressionSettings
from avdd.experiment.evaluation.regression_metrics import pair_ratings, summarize_predictions

SETTINGS = RegressionSettings(bootstrap=300)


@pytest.fixture
def pairs(rng):
    observed = rng.normal(1e6, 10, 80)
    prediction = observed + rng.normal(3, 6, 80)
    return pd.DataFrame({"speaker": range(80), "observed": observed, "prediction": prediction})


def test_metrics_equal_their_definitions(pairs):
    pairs = pairs.assign(prediction_low=pairs.prediction - 8, prediction_high=pairs.prediction + 2)
    x, y = pairs.observed.to_numpy(), pairs.prediction.to_numpy()
    covariance = np.cov(x, y, ddof=0)[0, 1]
    expected = {
        "rmse": np.sqrt(np.mean((y - x) ** 2)),
        "mae": np.mean(np.abs(y - x)),
        "pearson_r": np.corrcoef(x, y)[0, 1],
        "ccc": 2 * covariance / (x.var() + y.var() + (x.mean() - y.mean()) ** 2),
        "bias": np.mean(y - x),
        "coverage": np.mean((y - x <= 8) & (y - x >= -2)),
    }
    metrics = summarize_predictions(pairs, SETTINGS)
    for name, value in expected.items():
        assert metrics[name] == pytest.approx(value)
        assert metrics[f"{name}_low"] < value < metrics[f"{name}_high"]


def test_repeating_a_speakers_rows_does_not_narrow_the_intervals(pairs):
    repeated = summarize_predictions(pd.concat([pairs] * 4), SETTINGS)
    assert repeated == pytest.approx(summarize_predictions(pairs, SETTINGS))


def test_a_constant_prediction_has_no_correlation(pairs):
    metrics = summarize_predictions(pairs.assign(prediction=1e6), SETTINGS)
    assert np.isnan(metrics["pearson_r"])
    assert metrics["ccc"] == pytest.approx(0, abs=1e-9)


def test_each_rating_is_paired_with_the_other_raters_mean():
    ratings = np.array([[10, 20, 60], [5, np.nan, 7], [np.nan, 9, np.nan]])
    assert pair_ratings(pd.Series(["a", "b", "c"]), ratings).to_numpy().tolist() == [
        ["a", 40, 10],
        ["a", 35, 20],
        ["a", 15, 60],
        ["b", 7, 5],
        ["b", 5, 7],
    ]
