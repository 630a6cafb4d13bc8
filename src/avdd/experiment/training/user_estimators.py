"""Creating, tuning and fitting the estimator of an entry of `system_definitions`."""

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from avdd.core.errors import AvddError, InsufficientDataError
from avdd.core.user_code import import_callable
from avdd.experiment.config.registry import BALANCING_METHODS
from avdd.experiment.config.settings import SystemDefinition, TrainingSettings
from avdd.experiment.datasets.partitions import extend_partition, get_speaker_folds
from avdd.experiment.training.balancing.base import BalancedRows
from avdd.models.linear import Scaler
from avdd.models.user_estimator import EstimatorScorer, compute_scores, report_estimator_errors

SEARCH_FOLD_COUNT = 3

type Parameters = Mapping[str, Any]
# Rows of a dataset, and their unscaled features.
type LabelledFeatures = tuple[pd.DataFrame, np.ndarray]
# From n training rows and their unscaled features to their scaler and each balancing's result.
type Balancer = Callable[[pd.DataFrame, np.ndarray], tuple[Scaler, Mapping[str, BalancedRows]]]


class FittedClassifier(NamedTuple):
    """The result of one balancing method. `training_scores` has one value per real row."""

    scorer: EstimatorScorer
    balanced_rows: BalancedRows
    training_scores: np.ndarray


def create_estimator(definition: SystemDefinition, candidate: Parameters, seed: int) -> Any:
    """Return the unfitted estimator of `definition`, with the `search` values in `candidate`.

    A name with `__` goes to `set_params`, any other to the class or function itself. Each
    `random_state` that is left unset becomes `seed`.
    """
    name = str(definition.estimator_name)
    factory = import_callable(name)
    parameters = copy.deepcopy({**definition.parameters, **candidate})
    nested = {key: parameters.pop(key) for key in list(parameters) if "__" in key}
    with report_estimator_errors(name, "take its parameters"):
        estimator = factory(**parameters)
        if nested:
            estimator.set_params(**nested)
        current = estimator.get_params() if hasattr(estimator, "get_params") else {}
        for key, value in current.items():
            if key.rpartition("__")[2] == "random_state" and value is None:
                estimator.set_params(**{key: seed})
    if not hasattr(estimator, "fit"):
        raise AvddError(f"{name} gives a {type(estimator).__name__}, which has no `fit` method.")
    return estimator


def check_definition(definition: SystemDefinition, settings: TrainingSettings) -> None:
    """Raise AvddError if the estimator of `definition` cannot be created or cannot be balanced."""
    for candidate in _get_candidates(definition):
        estimator = create_estimator(definition, candidate, settings.seed)
    for balancing in settings.balancing:
        if balancing != "none" and not BALANCING_METHODS[balancing].resamples:
            _get_weight_argument(estimator, str(definition.estimator_name))


def fit_estimators(
    definition: SystemDefinition,
    rows: pd.DataFrame,
    x: np.ndarray,
    balance: Balancer,
    seed: int,
    validation: LabelledFeatures | None = None,
) -> Iterator[FittedClassifier]:
    """Tune and fit the estimator under each balancing method, on the training rows alone.

    Args:
        definition: The estimator, with its parameters and its search.
        rows: The n training rows.
        x: Their unscaled features, of shape (n, columns).
        balance: Scales and balances any part of them.
        seed: Seeds the inner folds and the estimator.
        validation: Rows that choose among the `search`, in place of inner folds.
    """
    name = str(definition.estimator)
    splits = [((rows, x), validation)] if validation else _iter_inner_splits(name, rows, x, seed)
    best_candidates = _search_parameters(definition, splits, balance, seed)
    scaler, balancings = balance(rows, x)
    z = scaler(x)
    for balancing, balanced in balancings.items():
        candidate = best_candidates.get(balancing) or _get_candidates(definition)[0]
        estimator = fit_estimator(
            create_estimator(definition, candidate, seed),
            name,
            balanced.mixing_matrix @ z,
            balanced,
        )
        if candidate:
            values = ", ".join(f"{key}={value}" for key, value in candidate.items())
            notes = filter(None, [balanced.note, f"search chose {values}"])
            balanced = replace(balanced, note="; ".join(notes))
        scorer = EstimatorScorer(scaler, estimator, name, candidate)
        yield FittedClassifier(scorer, balanced, compute_scores(estimator, z, name))


def _get_candidates(definition: SystemDefinition) -> list[Parameters]:
    return list(ParameterGrid(dict(definition.search)))


def _iter_inner_splits(
    name: str, rows: pd.DataFrame, x: np.ndarray, seed: int
) -> Iterator[tuple[LabelledFeatures, LabelledFeatures]]:
    partition = extend_partition({}, rows, SEARCH_FOLD_COUNT, seed)
    folds = get_speaker_folds(rows.speaker, partition).to_numpy()
    for test_mask in (folds == fold for fold in np.unique(folds)):
        if rows.is_pathological[~test_mask].nunique() < 2:
            raise InsufficientDataError(
                f"`search` for {name} needs at least two training speakers of each class."
            )
        yield (rows[~test_mask], x[~test_mask]), (rows[test_mask], x[test_mask])


def _search_parameters(
    definition: SystemDefinition,
    splits: Iterable[tuple[LabelledFeatures, LabelledFeatures]],
    balance: Balancer,
    seed: int,
) -> dict[str, Parameters]:
    """Return, by balancing, the first candidate with the best UAR on the test parts of `splits`."""
    name, candidates = str(definition.estimator), _get_candidates(definition)
    if len(candidates) == 1:
        return {}
    # By balancing, the correct decisions of each candidate in each class.
    correct_counts: dict[str, np.ndarray] = {}
    class_sizes = np.zeros(2)
    for (train_rows, train_x), (test_rows, test_x) in splits:
        scaler, balancings = balance(train_rows, train_x)
        train_z, test_z, y = (
            scaler(train_x),
            scaler(test_x),
            test_rows.is_pathological.to_numpy(int),
        )
        class_sizes += np.bincount(y, minlength=2)
        for balancing, balanced in balancings.items():
            counts = correct_counts.setdefault(balancing, np.zeros((len(candidates), 2)))
            for index, candidate in enumerate(candidates):
                estimator = create_estimator(definition, candidate, seed)
                fit_estimator(estimator, name, balanced.mixing_matrix @ train_z, balanced)
                is_correct = (compute_scores(estimator, test_z, name) > 0) == y
                counts[index] += np.bincount(y, is_correct, minlength=2)
    return {
        balancing: candidates[int(np.argmax((counts / class_sizes).sum(axis=1)))]
        for balancing, counts in correct_counts.items()
    }


def fit_estimator(estimator: Any, name: str, inputs: object, balanced: BalancedRows) -> Any:
    """Fit the estimator called `name` to `inputs`, one per row of `balanced`, and return it."""
    weights = {}
    if balanced.weights is not None:
        weights[_get_weight_argument(estimator, name)] = balanced.weights.copy()
    with report_estimator_errors(name, "fit"):
        estimator.fit(inputs, balanced.y.copy(), **weights)
    return estimator


def _get_weight_argument(estimator: Any, name: str) -> str:
    if isinstance(estimator, Pipeline):
        step_name, last_step = estimator.steps[-1]
        return f"{step_name}__{_get_weight_argument(last_step, name)}"
    if not has_fit_parameter(estimator, "sample_weight"):
        raise AvddError(
            f"the estimator {name} takes no sample_weight, which class_weight and age_weight "
            "need. Add that argument to its `fit`, or take them out of `balancing`."
        )
    return "sample_weight"
