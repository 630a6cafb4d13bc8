"""Errors and agreement of numeric predictions, and the baselines that they are compared with."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pandas as pd

from avdd.experiment.config.settings import RegressionSettings
from avdd.experiment.corpora.targets import get_rater_columns
from avdd.experiment.evaluation.bootstrap import get_design_effect, summarize_replicates

# Bland and Altman's limits hold 95% of normally distributed differences.
LIMITS_OF_AGREEMENT_SD = 1.96

RATER_AGREEMENT = "rater_agreement"
# The display name of each `system` of regression.csv that uses no audio.
REFERENCE_NAMES = {
    "baseline_mean": "the training mean",
    "baseline_age_sex": "age and sex alone",
    "baseline_site": "site alone",
    RATER_AGREEMENT: "one rater against the others' mean",
}

# From the training rows, the test rows and the target's column to one prediction per test row.
type Baseline = Callable[[pd.DataFrame, pd.DataFrame, str], np.ndarray]


def summarize_predictions(pairs: pd.DataFrame, settings: RegressionSettings) -> dict[str, float]:
    """Return the metrics of `pairs`, pooled over its rows, each with its 95% CI.

    Args:
        pairs: The columns `speaker`, `observed` and `prediction`. With `prediction_low` and
            `prediction_high` too, the result has `coverage` and `interval_width`.
        settings: The seed and the number of resamples of the speakers.

    Returns:
        `speakers`; `rmse`, `mae`, `pearson_r`, `ccc` (Lin's concordance correlation) and `bias`
        (prediction minus observed), each with `_low` and `_high`. `pearson_r` of a constant is NaN.
    """
    speaker_indices, speakers = pd.factorize(pairs.speaker)
    size = len(speakers)
    # The Bayesian bootstrap of SpeakerBootstrap, which allows for the variation of training.
    rng = np.random.default_rng(settings.seed)
    draws = rng.gamma(1 / get_design_effect(repeat_count=1), size=(settings.bootstrap, size))
    speaker_weights = np.vstack([np.ones(size), draws])
    total_weights = speaker_weights @ np.bincount(speaker_indices)

    def compute_mean(values: np.ndarray) -> np.ndarray:
        return speaker_weights @ np.bincount(speaker_indices, values) / total_weights

    # Centering keeps the variances precise when the mean is far from 0.
    observed, predicted = (pairs[["observed", "prediction"]].to_numpy() - pairs.observed.mean()).T
    observed_mean, predicted_mean = compute_mean(observed), compute_mean(predicted)
    observed_variance = compute_mean(observed**2) - observed_mean**2
    predicted_variance = compute_mean(predicted**2) - predicted_mean**2
    covariance = compute_mean(observed * predicted) - observed_mean * predicted_mean
    squared_error = compute_mean((predicted - observed) ** 2)
    is_constant = np.minimum(observed_variance, predicted_variance) <= 1e-12 * observed.var()
    with np.errstate(invalid="ignore", divide="ignore"):
        correlation = covariance / np.sqrt(observed_variance * predicted_variance)
        replicates = {
            "rmse": np.sqrt(squared_error),
            "mae": compute_mean(np.abs(predicted - observed)),
            "pearson_r": None if is_constant[0] else np.where(is_constant, np.nan, correlation),
            "ccc": 2 * covariance / (squared_error + 2 * covariance),
            "bias": predicted_mean - observed_mean,
        }
    if "prediction_low" in pairs:
        low, high = pairs.prediction_low, pairs.prediction_high
        replicates["coverage"] = compute_mean(pairs.observed.between(low, high).to_numpy())
        replicates["interval_width"] = compute_mean((high - low).to_numpy())
    return {"speakers": size} | {
        column: value
        for name, values in replicates.items()
        for column, value in summarize_replicates(name, values).items()
    }


def pair_ratings(speakers: pd.Series, ratings: np.ndarray) -> pd.DataFrame:
    """Pair each single rating, as `prediction`, with the mean of the other raters, as `observed`.

    Args:
        speakers: The speaker of each recording.
        ratings: Shape (len(speakers), rater_count); NaN where a rater gave no rating.

    Returns:
        One row per rating of a recording that has at least two, for `summarize_predictions`.
    """
    is_rated = ~np.isnan(ratings)
    other_counts = is_rated.sum(axis=1) - 1
    row_indices, rater_indices = np.nonzero(is_rated & (other_counts > 0)[:, None])
    rater_scores = ratings[row_indices, rater_indices]
    other_means = (np.nansum(ratings, axis=1)[row_indices] - rater_scores) / other_counts[
        row_indices
    ]
    return pd.DataFrame(
        {
            "speaker": speakers.to_numpy()[row_indices],
            "observed": other_means,
            "prediction": rater_scores,
        }
    )


class RegressionSplit(NamedTuple):
    """One fit of `evaluation` (`test` or `leave_site_out`), as boolean masks of the rows."""

    evaluation: str
    train_mask: np.ndarray
    test_mask: np.ndarray


def summarize_baselines(
    rows: pd.DataFrame, target: str, splits: Sequence[RegressionSplit], settings: RegressionSettings
) -> Iterator[dict[str, object]]:
    """Yield `system`, `evaluation` and the metrics of each baseline, then of the raters.

    Args:
        rows: A dataset's rows, with `target` and any of its rater columns.
        target: The column to predict.
        splits: Those of the system, ordered by evaluation.
        settings: The seed and size of the bootstrap.
    """
    is_original = (rows.copy_index == 0).to_numpy()

    def predict_split(baseline: Baseline, split: RegressionSplit) -> pd.DataFrame:
        test = rows[split.test_mask]
        prediction = baseline(rows[split.train_mask & is_original], test, target)
        return test[["speaker"]].assign(observed=test[target], prediction=prediction)

    for name, baseline in select_baselines(rows).items():
        for evaluation, group in groupby(splits, lambda split: split.evaluation):
            pairs = pd.concat(predict_split(baseline, split) for split in group)
            metrics = summarize_predictions(pairs, settings)
            yield {"system": name, "evaluation": evaluation, **metrics}
    ratings = rows[is_original].filter(items=get_rater_columns(target)).to_numpy(float)
    if len(pairs := pair_ratings(rows.speaker[is_original], ratings)):
        metrics = summarize_predictions(pairs, settings)
        yield {"system": RATER_AGREEMENT, "evaluation": "test", **metrics}


def predict_mean(train: pd.DataFrame, test: pd.DataFrame, target: str) -> np.ndarray:
    """Return the training mean of `target` for every row of `test`."""
    return np.full(len(test), train[target].mean())


def predict_from_demographics(train: pd.DataFrame, test: pd.DataFrame, target: str) -> np.ndarray:
    """Fit `target` to age and sex by least squares; a missing value is the training mean."""

    def get_covariates(rows: pd.DataFrame) -> pd.DataFrame:
        covariates = {"age": rows.age, "sex": rows.gender.map({"male": 0, "female": 1})}
        return pd.DataFrame(covariates, dtype=float).drop(columns=target, errors="ignore")

    means = get_covariates(train).mean()
    train_x, test_x = ((get_covariates(rows) - means).fillna(0.0) for rows in (train, test))
    mean = train[target].mean()
    return mean + test_x.to_numpy() @ np.linalg.lstsq(train_x, train[target] - mean)[0]


def predict_from_site(train: pd.DataFrame, test: pd.DataFrame, target: str) -> np.ndarray:
    """Return the training mean of `target` at each row's site, or overall for an unseen site."""
    site_means = train.groupby("site")[target].mean()
    return test.site.map(site_means).fillna(train[target].mean()).to_numpy(float)


def select_baselines(rows: pd.DataFrame) -> dict[str, Baseline]:
    """Return the baselines for which `rows` have the metadata, by their name in regression.csv."""
    baselines: dict[str, Baseline] = {"baseline_mean": predict_mean}
    if rows.age.notna().any() or rows.gender.isin(["male", "female"]).any():
        baselines["baseline_age_sex"] = predict_from_demographics
    if rows.site.nunique() > 1:
        baselines["baseline_site"] = predict_from_site
    return baselines
