"""The scaling and the classifier of any system, as scikit-learn estimators."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from avdd.core.errors import format_suggestion
from avdd.experiment.config.registry import BALANCING_METHODS, SYSTEMS
from avdd.experiment.training.fit import select_trainer_class
from avdd.models.classifier import ScorerClassifier
from avdd.models.linear import Scaler


class FeatureScaler(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """The z-scores that the workflow gives to a user's estimator.

    Args:
        clip_features: Whether values are first clipped to the range of the rows given to `fit`.
    """

    def __init__(self, clip_features: bool = True) -> None:
        self.clip_features = clip_features

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit to features `X` of shape (n, columns)."""
        x = validate_data(self, X, dtype=[np.float64, np.float32], order="C")
        self.scaler_ = Scaler.fit(x, clips_to_range=self.clip_features)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return the float64 z-scores of `X`."""
        check_is_fitted(self)
        return self.scaler_(validate_data(self, X, dtype=[np.float64, np.float32], reset=False))


class VoiceClassifier(ScorerClassifier):
    """Scale, balance and classify rows of features, all fitted on the rows given to `fit`.

    Args:
        system: A name in `SYSTEMS`; it selects the classifier and the clipping of z-scores.
        balancing: A name in `BALANCING_METHODS`.
        blocks: The widths of the concatenated feature sets, which get equal total weight.
        random_state: The seed of the balancing method.
    """

    def __init__(
        self,
        system: str = "paper",
        balancing: str = "none",
        blocks: Sequence[int] | None = None,
        random_state: int = 0,
    ) -> None:
        self.system = system
        self.balancing = balancing
        self.blocks = blocks
        self.random_state = random_state

    def fit(self, X: Any, y: Any, people: pd.DataFrame | None = None) -> Self:
        """Fit to features `X` of shape (n, columns) and two-class labels `y` of shape (n,).

        `people` has n rows with `speaker`, `age` and `gender`; only `age_weight` reads it.
        """
        for name, registry in ((self.system, SYSTEMS), (self.balancing, BALANCING_METHODS)):
            if name not in registry:
                raise ValueError(f"Unknown value '{name}'. {format_suggestion(name, registry)}")
        X, y = validate_data(self, X, y, dtype=[np.float64, np.float32])
        check_classification_targets(y)
        self.classes_, classes = np.unique(y, return_inverse=True)
        if len(self.classes_) != 2:
            class_count = f"{len(self.classes_)} class{'es' * (len(self.classes_) > 1)}"
            raise ValueError(f"Only binary classification is supported. Found {class_count}.")
        trainer_class = select_trainer_class(len(X))
        trainer = trainer_class(SYSTEMS[self.system], X, self.blocks or [X.shape[1]])
        rows = trainer.balance(self.balancing, classes, seed=self.random_state, demographics=people)
        self.rows_added_ = rows.added_count
        [self.scorer_] = trainer.create_scorers([trainer.fit(rows)])
        return self
