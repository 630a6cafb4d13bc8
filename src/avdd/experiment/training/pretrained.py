"""Assembling `pretrained:severity` from the workflow's regression models."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from avdd.core.errors import AvddError
from avdd.models.model import Model

# Its excerpts span many channels and texts, so nearly all speech lies within their 99th percentile.
_MAX_DISTANCE_RATIO = 1.05
_UNUSED_LIBRARIES = ("opensmile", "imbalanced-learn", "scikit-learn")
_DESCRIPTION = {
    "name": "pretrained:severity",
    "predicts": "the mean CAPE-V rating of three or four clinicians, from 0 to 100",
    "input": "connected speech; the training speakers read the six English CAPE-V sentences",
    "credit": (
        "Trained on the Perceptual Voice Qualities Database (PVQD) by Patrick R. Walden (2020), "
        "Mendeley Data 9dz247gnyb, CC BY 4.0. It reads features of OpenAI's Whisper, which is "
        "downloaded separately."
    ),
}


def build_severity_model(models: Sequence[Model]) -> Model:
    """Join `models`, one per target, into one whose first target is that of `models[0]`.

    Raises:
        AvddError: If `models` were not trained on the same recordings, and so share no scaler.
    """
    if len({model.card["training_data_digest"] for model in models}) > 1:
        raise AvddError("pretrained: some recordings lack one of the four CAPE-V ratings.")
    first = models[0]
    card: dict[str, Any] = {**_DESCRIPTION, **first.card}
    card["encoder"] = first.feature_sets[0].to_json()["options"]
    card["targets"] = {name: each for m in models for name, each in m.card["targets"].items()}
    card["versions"] = {k: v for k, v in card["versions"].items() if k not in _UNUSED_LIBRARIES}
    regressors = {name: each for model in models for name, each in model.regressors.items()}
    return replace(first, regressors=regressors, card=card, max_distance_ratio=_MAX_DISTANCE_RATIO)
