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
# Age and sex as one predictor: the baseline that audio must improve on.
DEMOGRAPHICS = "age_and_sex"
# A confound within this UAR of the model rivals it, even if the gap is significant.
_EQUIVALENCE_MARGIN = 0.03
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


def encode_demographics(cases: pd.DataFrame) -> np.ndarray:
    """Return each case's age and sex, shape (len(cases), 2), coded alike in every corpus."""
    sex = cases.gender.map({"female": 0, "male": 1})
    return np.column_stack([cases.age.to_numpy(float), sex.to_numpy(float)])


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
    for test_mask in (folds == fold for fold in np.unique(folds)):
        training = values[~test_mask], is_pathological[~test_mask]
        scores[test_mask] = predict_from_confound(*training, values[test_mask])
    return scores


def predict_from_confound(
    training_values: np.ndarray, is_pathological: np.ndarray, test_values: np.ndarray
) -> np.ndarray:
    """Return the scores of `test_values`; all 0 if `is_pathological` holds one class."""
    if len(set(is_pathological)) < 2:
        return np.zeros(len(test_values))
    training_x, test_x = (
        np.nan_to_num(values, nan=_MISSING_VALUE).reshape(len(values), -1)
        for values in (training_values, test_values)
    )
    classifier = GradientBoostingClassifier(
        n_estimators=25,
        learning_rate=0.4,
        max_depth=3,
        min_samples_leaf=int(np.clip(len(training_x) // 10, 2, 10)),
        random_state=0,
    )
    weights = compute_sample_weight("balanced", is_pathological)
    with config_context(skip_parameter_validation=True):
        return classifier.fit(training_x, is_pathological, weights).decision_function(test_x)


def select_rivals(confounds: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of confounds.csv that rival the model, the strongest first.

    A rival's UAR is above chance, and within _EQUIVALENCE_MARGIN of the model's or higher. One that
    is significantly above chance is also a rival if it is not significantly below the model.
    """
    is_close = (confounds.lead_over_model > -_EQUIVALENCE_MARGIN) & (confounds.uar > 0.5)
    is_undecided = (confounds.uar_low > 0.5) & (confounds.lead_over_model_high >= 0)
    return confounds[is_close | is_undecided].sort_values("uar", ascending=False)
