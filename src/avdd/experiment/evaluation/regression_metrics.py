"""Errors and agreement of numeric predictions, with intervals that resample speakers."""

import numpy as np
import pandas as pd

from avdd.experiment.config.settings import RegressionSettings
from avdd.experiment.evaluation.bootstrap import get_design_effect, summarize_replicates

# Bland and Altman's limits hold 95% of normally distributed differences.
LIMITS_OF_AGREEMENT_SD = 1.96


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
    own = ratings[row_indices, rater_indices]
    others = (np.nansum(ratings, axis=1)[row_indices] - own) / other_counts[row_indices]
    return pd.DataFrame(
        {"speaker": speakers.to_numpy()[row_indices], "observed": others, "prediction": own}
    )
