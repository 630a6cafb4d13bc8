"""Turning trained systems into models that carry their feature sets and their card."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from avdd.core.constants import LABELS, get_audio_type_weights
from avdd.core.fingerprint import hash_values
from avdd.experiment.config.redaction import get_versions
from avdd.experiment.config.registry import USER_CORPUS_KINDS
from avdd.experiment.datasets.dataset import Dataset, Mask
from avdd.experiment.training.fit import TrainedSystem
from avdd.experiment.training.validator_fitting import fit_feature_subspace
from avdd.experiment.training.validators import fit_dataset_validator, get_speech_seconds
from avdd.models.input_validator import compute_max_speech_seconds
from avdd.models.model import AudioTypeModel, Model
from avdd.models.user_estimator import EstimatorScorer


def export_models(
    dataset: Dataset, train_mask: Mask, system: str, trained: Mapping[str, TrainedSystem]
) -> dict[str, Model]:
    """Return one model per balancing, with no speaker name and no path in it.

    The arguments are those of `train_system`, and `trained` is its result.
    """
    submodels: dict[str, dict[str, AudioTypeModel]] = {balancing: {} for balancing in trained}
    weights = get_audio_type_weights(dataset.audio_type)
    for audio_type, rows in dataset.iter_audio_types(train_mask):
        scaler = next(iter(trained.values())).scorers[audio_type].scaler
        features = dataset.get_feature_matrix(audio_type, rows)
        distances = scaler.compute_distance(features)
        is_pathological = rows.is_pathological.to_numpy()
        healthy_mean = scaler.compute_mean(features[~is_pathological])
        band_rate, distance_p99 = int(rows.band_rate.iloc[0]), float(np.quantile(distances, 0.99))
        validator = fit_dataset_validator(dataset, audio_type, rows)
        subspace = max_speech_seconds = None
        if validator and rows.copy_index.any():
            subspace = fit_feature_subspace(
                scaler(features),
                is_pathological,
                pd.factorize(rows.speaker)[0],
                validator.expects_speech,
            )
        if validator and validator.expects_speech:
            max_speech_seconds = compute_max_speech_seconds(get_speech_seconds(rows))
        for balancing, result in trained.items():
            submodels[balancing][audio_type] = AudioTypeModel(
                result.scorers[audio_type],
                weights[audio_type],
                band_rate,
                distance_p99,
                validator,
                healthy_mean,
                subspace,
                max_speech_seconds,
            )
    feature_sets = [table.spec for table in dataset.features[audio_type]]
    channel = get_model_channel(dataset)
    card = {**dataset.key_columns, "system": system, **_describe_training(dataset, train_mask)}
    return {
        balancing: Model(
            by_type,
            feature_sets,
            channel,
            {**card, "balancing": balancing, **_describe_estimator(by_type)},
        )
        for balancing, by_type in submodels.items()
    }


def get_model_channel(dataset: Dataset) -> int | None:
    """Return the microphone's channel if `dataset` is a user's corpus that names one."""
    # A public corpus's channel does not apply to a clinic's stereo files.
    channels = set(dataset.rows.channel.where(dataset.rows.kind.isin(USER_CORPUS_KINDS), -1))
    return int(max(channels)) if len(channels) == 1 and max(channels) >= 0 else None


def _describe_estimator(submodels: Mapping[str, AudioTypeModel]) -> dict[str, Any]:
    description: dict[str, Any] = {}
    for audio_type, submodel in submodels.items():
        if isinstance(scorer := submodel.scorer, EstimatorScorer):
            description["estimator"] = scorer.name
            description["keeps_training_rows"] = "unknown: neighbour and kernel methods do"
            if scorer.tuned_parameters:
                description.setdefault("tuned_parameters", {})[audio_type] = scorer.tuned_parameters
    return description


def _describe_training(dataset: Dataset, train_mask: Mask) -> dict[str, Any]:
    rows = dataset.rows[["label", "speaker", "age", "band_rate", "digest"]]
    rows = rows[train_mask & (dataset.rows.copy_index == 0)]
    classes = {}
    for label in LABELS:
        class_rows = rows[rows.label == label]
        ages = class_rows.age.dropna().to_numpy().astype(int)
        classes[label] = {
            "speakers": class_rows.speaker.nunique(),
            "recordings": len(class_rows),
            "ages": [int(ages.min()), int(ages.max())] if len(ages) else None,
            "mean_age": round(float(ages.mean())) if len(ages) else None,
        }
    return {
        "use": "research only; not a medical device",
        "caveat": dataset.caveat,
        "preprocessing": dataset.preprocessing,
        "augmented_copies": int(dataset.rows.copy_index.max()),
        "bandwidth_hz": int(rows.band_rate.max()) // 2,
        "trained_on": classes,
        # It changes with any training recording's samples or label, and with no name.
        "training_data_digest": hash_values(sorted((rows.digest + rows.label).tolist())),
        "keeps_training_rows": False,
        "versions": get_versions(),
    }
