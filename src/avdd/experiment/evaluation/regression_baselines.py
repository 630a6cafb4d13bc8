"""What a regression is compared with: predictions that use no audio, and single raters."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pandas as pd

from avdd.experiment.config.settings import RegressionSettings
from avdd.experiment.corpora.targets import get_rater_columns
from avdd.experiment.evaluation.regression_metrics import pair_ratings, summarize_predictions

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


class Split(NamedTuple):
    """One fit of `evaluation` (`test` or `leave_site_out`), as boolean masks of the rows."""

    evaluation: str
    train_mask: np.ndarray
    test_mask: np.ndarray


def summarize_baselines(
    rows: pd.DataFrame, target: str, splits: Sequence[Split], settings: RegressionSettings
) -> Iterator[dict[str, object]]:
    """Yield `system`, `evaluation` and the metrics of each baseline, then of the raters.

    Args:
        rows: A dataset's rows, with `target` and any of its rater columns.
        target: The column to predict.
        splits: Those of the system, ordered by evaluation.
        settings: The seed and size of the bootstrap.
    """
    is_original = (rows.copy_index == 0).to_numpy()

    def predict_split(baseline: Baseline, split: Split) -> pd.DataFrame:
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
