"""How well a recording's metadata, or one of its artifacts, alone predicts its label."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.utils.class_weight import compute_sample_weight

from avdd.audio.artifacts import NOISE_SPECTRUM_COLUMNS, PAUSE_COLUMNS

# Each predictor, with its columns in a cohort.
PREDICTORS = {
    "age": ["age"],
    "sex": ["gender"],
    "date": ["date"],
    "site": ["site"],
    "device": ["device"],
    "duration": ["duration"],
    "loudness": ["loudness"],
    "sample_rate": ["rate"],
    "pauses": [*PAUSE_COLUMNS],
    "noise_floor": ["noise_floor_db"],
    "snr": ["speech_to_floor_db"],
    "bandwidth": ["cutoff_hz"],
    "codec": ["codec"],
    "noise_spectrum": [*NOISE_SPECTRUM_COLUMNS],
}
_CATEGORICAL_COLUMNS = ("gender", "site", "device", "codec")
# Below every real value, so that one split separates the missing values.
_MISSING_VALUE = -1e6


def iter_predictors(cases: pd.DataFrame) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each non-constant predictor with its values: (len(cases), columns); NaN if missing."""
    for name, columns in PREDICTORS.items():
        values = np.column_stack([_encode_column(cases[column]) for column in columns])
        # Missingness can predict the label too, so NaN counts as a value.
        if (pd.DataFrame(values).nunique(dropna=False) > 1).any():
            yield name, values


def _encode_column(column: pd.Series) -> np.ndarray:
    if column.name in _CATEGORICAL_COLUMNS:
        return pd.factorize(column.str.casefold(), sort=True)[0].astype(float)
    if column.name == "date":
        column = (pd.to_datetime(column.replace("", None)) - pd.Timestamp(0)).dt.days
    return column.to_numpy(float, na_value=np.nan)


def score_predictor(
    values: np.ndarray, is_pathological: np.ndarray, folds: np.ndarray
) -> np.ndarray:
    """Return out-of-fold scores from one predictor's `values`, of shape (n, columns) or (n,).

    The other arrays have shape (n,). The classifier is gradient boosting, since dates come in
    batches that no linear model fits.
    """
    scores = np.zeros(len(is_pathological))
    features = np.nan_to_num(values, nan=_MISSING_VALUE).reshape(len(values), -1)
    for fold in np.unique(folds):
        train_mask = folds != fold
        classifier = GradientBoostingClassifier(
            n_estimators=25,
            learning_rate=0.4,
            max_depth=3,
            min_samples_leaf=int(np.clip(train_mask.sum() // 10, 2, 10)),
            random_state=0,
        )
        y = is_pathological[train_mask]
        if len(set(y)) > 1:
            with config_context(skip_parameter_validation=True):
                classifier.fit(features[train_mask], y, compute_sample_weight("balanced", y))
            scores[~train_mask] = classifier.decision_function(features[~train_mask])
    return scores
