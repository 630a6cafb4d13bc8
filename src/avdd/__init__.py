"""Automatic voice disorder detection and clinical voice assessment."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from avdd.core.errors import AvddError

if TYPE_CHECKING:
    from avdd.clinic.assessment.runner import assess
    from avdd.experiment.evaluation.predictions import evaluate
    from avdd.experiment.planning.finished_run import load_dataset
    from avdd.experiment.training.estimator import FeatureScaler, VoiceClassifier
    from avdd.inference.extraction import extract_features
    from avdd.inference.prediction import predict
    from avdd.inference.site_calibration import calibrate
    from avdd.models.serialization import load_model

__version__ = "0.1.0"

# Imported on first use, so that `avdd --help` and the Snakefile load no heavy library.
_MODULE_NAMES = {
    "FeatureScaler": "avdd.experiment.training.estimator",
    "VoiceClassifier": "avdd.experiment.training.estimator",
    "assess": "avdd.clinic.assessment.runner",
    "calibrate": "avdd.inference.site_calibration",
    "extract_features": "avdd.inference.extraction",
    "evaluate": "avdd.experiment.evaluation.predictions",
    "load_dataset": "avdd.experiment.planning.finished_run",
    "load_model": "avdd.models.serialization",
    "predict": "avdd.inference.prediction",
}

__all__ = [
    "AvddError",
    "FeatureScaler",
    "VoiceClassifier",
    "assess",
    "calibrate",
    "evaluate",
    "extract_features",
    "load_dataset",
    "load_model",
    "predict",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULE_NAMES:
        raise AttributeError(f"module 'avdd' has no attribute {name!r}")
    return getattr(import_module(_MODULE_NAMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
