"""A scorer behind scikit-learn's interface."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NoReturn

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from avdd.core.constants import LABELS
from avdd.core.errors import AvddError
from avdd.features.base import load_extractor
from avdd.features.spec import FeatureSetSpec
from avdd.models.linear import LinearScorer
from avdd.models.model import Detector, Scorer


class ScorerClassifier(ClassifierMixin, BaseEstimator):
    """The prediction methods of a classifier. A subclass sets `scorer_` and `classes_`."""

    scorer_: Scorer
    classes_: np.ndarray

    @property
    def coef_(self) -> np.ndarray:
        """Shape (1, columns): a row that needs no clipping scores `x @ coef_[0] + intercept_`."""
        return self.standardized_coef_ / self.scorer_.scaler.scale

    @property
    def intercept_(self) -> np.ndarray:
        """Shape (1,): the constant that belongs to `coef_`."""
        return self._get_linear_scorer().intercept - self.coef_ @ self.scorer_.scaler.mean

    @property
    def standardized_coef_(self) -> np.ndarray:
        """Shape (1, columns): the weights of the z-scores, which are comparable between columns."""
        return self._get_linear_scorer().weights[None]

    def _get_linear_scorer(self) -> LinearScorer:
        check_is_fitted(self, "scorer_")
        if not isinstance(self.scorer_, LinearScorer):
            raise AttributeError("a user's estimator has no coef_")
        return self.scorer_

    def decision_function(self, X: Any) -> np.ndarray:
        """Return scores of shape (len(X),), positive for `classes_[1]`."""
        check_is_fitted(self)
        return self.scorer_(validate_data(self, X, dtype=[np.float64, np.float32], reset=False))

    def predict(self, X: Any) -> np.ndarray:
        """Return labels of shape (len(X),)."""
        is_positive = self.decision_function(X) > 0
        return self.classes_[is_positive.astype(int)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


class FittedClassifier(ScorerClassifier):
    """The classifier of `audio_type` in `detector`. It applies no input validation."""

    def __init__(self, detector: Detector, audio_type: str) -> None:
        self.detector, self.audio_type = detector, audio_type
        self.scorer_ = detector.audio_type_models[audio_type].scorer
        self.classes_ = np.array(LABELS)
        self.n_features_in_ = sum(spec.width for spec in detector.feature_sets)
        # Names are unknown for features from a table, or without a feature set's optional library.
        with suppress(AvddError):
            names = [name for spec in detector.feature_sets for name in _get_column_names(spec)]
            self.feature_names_in_ = np.array(names, dtype=object)

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        card = self.detector.card
        return f"FittedClassifier({card['system']}, {card['balancing']}, {self.audio_type})"

    def fit(self, X: Any, y: Any) -> NoReturn:
        """Raise AvddError. scikit-learn's tools accept only an object that has this method."""
        raise AvddError("a stored model cannot be fitted again. Use avdd.VoiceClassifier.")

    def _has_probability(self) -> bool:
        # A combined model's Platt scaling belongs to the mean score of a visit.
        return bool(self.detector.calibration) and len(self.detector.audio_type_models) == 1

    @available_if(_has_probability)
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return shape (len(X), 2); the second column is the `probability` of `avdd predict`."""
        assert self.detector.calibration
        scores = self.detector.score_mapping(self.decision_function(X))
        probabilities = self.detector.calibration.compute_probability(scores)
        return np.column_stack([1 - probabilities, probabilities])


def _get_column_names(spec: FeatureSetSpec) -> Sequence[str]:
    if function := spec.options.function:
        return function.columns
    return load_extractor(spec.name, spec.options).columns
