"""A user's scikit-learn estimator as a scorer, and its storage without pickle."""

import importlib
import io
import re
import threading
import zipfile
from collections.abc import Collection, Generator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from avdd.core.errors import AvddError
from avdd.core.installation import require_full_package
from avdd.core.user_code import check_trust, format_user_error, get_module_name, import_user_module
from avdd.models.linear import Scaler

# A model may use the classes that these modules of scikit-learn define. None reads or writes a
# file, or calls code that a file could name. Trusting `sklearn` would admit all that it imports.
_TRUSTED_CLASS_MODULES = re.compile(
    r"sklearn\.(_loss|calibration|cluster|compose|covariance|cross_decomposition|decomposition"
    r"|discriminant_analysis|dummy|ensemble|feature_selection|frozen|gaussian_process|impute"
    r"|isotonic|kernel_approximation|kernel_ridge|linear_model|manifold|metrics|mixture"
    r"|model_selection|multiclass|naive_bayes|neighbors|neural_network|pipeline|preprocessing"
    r"|random_projection|semi_supervised|svm|tree|utils\._bunch|utils\._metadata_requests)"
    r"(\.(?!tests\b)\w+)*"
)
# Estimators hold the functions of these as parameters, such as `score_func` and `scoring`.
_TRUSTED_FUNCTION_MODULES = ("sklearn.cluster.", "sklearn.feature_selection.", "sklearn.metrics.")
# What scikit-learn's estimators hold of other libraries.
_TRUSTED_TYPES = (
    *("numpy.dtype", "numpy.mean"),
    *("scipy.interpolate._bsplines.BSpline", "scipy.interpolate._bsplines._BSpline"),
)
# The largest magnitude of a score whose sign was changed to that of the estimator's `predict`.
_OVERRULED_SCORE = 1e-9

_import_lock = threading.Lock()


class UnstorableEstimatorError(AvddError):
    """An estimator cannot be stored without pickle."""


@dataclass(frozen=True)
class EstimatorScorer:
    """An estimator that was fitted to z-scores, with 1 for pathological and 0 for healthy.

    Attributes:
        scaler: Fitted to the training rows.
        estimator: The fitted estimator.
        name: The config's `estimator`.
        tuned_parameters: The values that `search` chose.
        follows_predict: As in `compute_scores`; False for a model of format 2.
    """

    scaler: Scaler
    estimator: Any
    name: str
    tuned_parameters: Mapping[str, Any]
    follows_predict: bool = True

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """Return scores of shape (rows,) for unscaled features `x` of shape (rows, columns)."""
        return self.score_scaled(self.scaler(x))

    def score_scaled(self, z: np.ndarray) -> np.ndarray:
        """Return scores of shape (rows,) for the output `z` of `scaler`."""
        return compute_scores(self.estimator, z, self.name, self.follows_predict)


def compute_scores(
    estimator: Any, z: np.ndarray, name: str, follows_predict: bool = True
) -> np.ndarray:
    """Return shape (len(z),), positive for pathological, from the estimator called `name`.

    With `follows_predict`, a score is positive exactly where the estimator's `predict` gives 1,
    whatever threshold that applies.
    """
    if not len(z):
        return np.empty(0)
    with report_estimator_errors(name, "score"):
        scores = _compute_threshold_margins(estimator, z) if follows_predict else None
        if scores is None:
            scores = _compute_default_scores(estimator, z)
        is_finite = np.isfinite(scores).all()
        if follows_predict and hasattr(estimator, "predict"):
            is_positive = _call_method(estimator, "predict", z) > 0.5
            # This is increasing in the score, so the ranking stays as it is.
            overruled = np.where(is_positive, 1, -1) * _OVERRULED_SCORE / (1 + np.abs(scores))
            scores = np.where(is_positive == (scores > 0), scores, overruled)
    if not is_finite:
        raise AvddError(f"the estimator {name} gave a score that is not a finite number.")
    return scores


def _call_method(estimator: Any, method: str, z: np.ndarray) -> np.ndarray:
    # `z` serves several estimators, and one with copy=False would overwrite it.
    values = np.asarray(getattr(estimator, method)(z.copy()), float)
    return values[:, 1] if method == "predict_proba" else values.reshape(len(z))


def _compute_default_scores(estimator: Any, z: np.ndarray) -> np.ndarray:
    if hasattr(estimator, "decision_function"):
        return _call_method(estimator, "decision_function", z)
    method = "predict_proba" if hasattr(estimator, "predict_proba") else "predict"
    return _call_method(estimator, method, z) - 0.5


def _compute_threshold_margins(estimator: Any, z: np.ndarray) -> np.ndarray | None:
    """Return the distances from the threshold, if `estimator` ends in a threshold classifier."""
    from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
    from sklearn.pipeline import Pipeline

    last = estimator
    while isinstance(last, Pipeline) or hasattr(last, "best_estimator_"):
        last = last[-1] if isinstance(last, Pipeline) else last.best_estimator_
    if not isinstance(last, FixedThresholdClassifier | TunedThresholdClassifierCV):
        return None
    is_probability = last.response_method != "decision_function" and hasattr(last, "predict_proba")
    scores = _call_method(estimator, "predict_proba" if is_probability else "decision_function", z)
    threshold = (
        last.threshold if isinstance(last, FixedThresholdClassifier) else last.best_threshold_
    )
    midpoint = 0.5 if is_probability else 0.0
    offset = 0.0 if threshold == "auto" else float(threshold) - midpoint
    # With pos_label=0, the threshold applies to the response for healthy.
    return scores - midpoint - (-offset if getattr(last, "pos_label", 1) == 0 else offset)


@contextmanager
def report_estimator_errors(
    name: str, action: str, error_class: type[AvddError] = AvddError
) -> Generator[None]:
    """Turn any exception in the block into an AvddError that names the estimator and `action`."""
    try:
        yield
    except (Exception, SystemExit) as error:
        cause = format_user_error(error)
        raise error_class(f"the estimator {name} failed to {action}: {cause}") from None


def _import_skops() -> Any:
    require_full_package("a model with a scikit-learn estimator", "skops")
    # It takes seconds and imports most of scikit-learn, which two threads must not do at once.
    with _import_lock:
        import skops.io
    return skops.io


def dump_estimator(scorer: EstimatorScorer) -> bytes:
    """Return the estimator of `scorer` in the skops format, or raise AvddError."""
    skops = _import_skops()
    with report_estimator_errors(scorer.name, "be stored without pickle", UnstorableEstimatorError):
        content = skops.dumps(scorer.estimator)
        # A lambda or a local class is written by name, and could never be loaded.
        for type_name in skops.get_untrusted_types(data=content):
            module_name, _, attribute = type_name.rpartition(".")
            if not hasattr(import_user_module(module_name), attribute):
                raise ValueError(f"it holds {attribute}; define that at a module's top level")
    return content


def find_required_modules(content: bytes) -> set[str]:
    """Return the modules whose code the estimator in `content` needs, without loading it."""
    skops = _import_skops()
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > len(content):
            raise ValueError("its estimator is compressed")
    type_names = skops.get_untrusted_types(data=content)
    return {get_module_name(name) for name in type_names if not _is_trusted(name)}


def _is_trusted(type_name: str) -> bool:
    module_name, _, attribute = type_name.rpartition(".")
    if not _TRUSTED_CLASS_MODULES.fullmatch(module_name):
        return type_name in _TRUSTED_TYPES
    try:
        target = getattr(importlib.import_module(module_name), attribute)
    except ImportError, AttributeError:
        return False
    is_defined_there = getattr(target, "__module__", None) == module_name
    return is_defined_there and (
        isinstance(target, type) or module_name.startswith(_TRUSTED_FUNCTION_MODULES)
    )


def load_estimator(content: bytes, trust: Collection[str], model_path: object) -> Any:
    """Return the estimator in `content`, if `trust` has each module that it needs."""
    skops = _import_skops()
    modules = find_required_modules(content)
    check_trust(modules, trust, model_path)
    for module_name in modules:
        import_user_module(module_name)
    return skops.loads(content, trusted=skops.get_untrusted_types(data=content))
