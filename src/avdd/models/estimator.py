"""The classifier of any system, as a scikit-learn estimator."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from avdd.core.errors import format_suggestion
from avdd.experiment.config.registry import BALANCING_METHODS, SYSTEMS
from avdd.experiment.training.fit import select_trainer_class
from avdd.models.linear import LinearScorer
from avdd.models.model import Scorer


class VoiceClassifier(ClassifierMixin, BaseEstimator):
    """Scale, balance and classify rows of features, all fitted on the rows given to `fit`.

    Args:
        system: A name in `SYSTEMS`; it selects the classifier and the clipping of z-scores.
        balancing: A name in `BALANCING_METHODS`.
        blocks: The widths of the concatenated feature sets, which get equal total weight.
        random_state: The seed of the balancing method.
    """

    scorer_: Scorer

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
            raise AttributeError(f"the system {self.system} is a user's estimator, with no coef_")
        return self.scorer_

    def decision_function(self, X: Any) -> np.ndarray:
        """Return scores of shape (len(X),), positive for `classes_[1]`."""
        check_is_fitted(self)
        return self.scorer_(validate_data(self, X, dtype=[np.float64, np.float32], reset=False))

    def predict(self, X: Any) -> np.ndarray:
        """Return labels of shape (len(X),)."""
        is_positive = self.decision_function(X) > 0
        return self.classes_[is_positive.astype(int)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
