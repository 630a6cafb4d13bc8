"""The `.model` file: a zip of plain arrays and one JSON header.

A user's estimator is a skops archive inside it. Opening a model runs no code that the file names,
unless the caller trusts that code's module.

Every key in this module is part of the stored format, whatever the attributes are called.
Format 2 adds the preprocessing, the input validator, the operating points, `decline_reason`,
a regression model's `regressors`, and what site calibration reads and writes.
"""

import json
import zipfile
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from avdd.core.errors import AvddError
from avdd.core.io import PathLike, atomic_write
from avdd.core.user_code import check_trust, get_module_name
from avdd.features.channel_descriptors import DESCRIPTOR_COUNT
from avdd.features.registry import FEATURE_SETS
from avdd.features.spec import FeatureSetSpec
from avdd.models.feature_subspace import FeatureSubspace
from avdd.models.input_validator import CopyContrast, InputValidator
from avdd.models.linear import LinearScorer, Scaler
from avdd.models.model import (
    MODEL_FORMAT,
    AudioTypeModel,
    Calibration,
    Model,
    ScoreDistribution,
    ScoreMapping,
    Scorer,
)
from avdd.models.pretrained import resolve_model_path
from avdd.models.regression import TargetRegressor
from avdd.models.user_estimator import (
    EstimatorScorer,
    dump_estimator,
    find_required_modules,
    load_estimator,
)

_MAX_UNPACKED_BYTES = 200_000_000
_ESTIMATOR_MEMBER = "estimator.skops"
_CORRUPTION_ERRORS = (
    *(ValueError, KeyError, TypeError, AttributeError, EOFError, OSError, RuntimeError),
    *(zipfile.BadZipFile, zlib.error),
)


def save_model(model: Model, path: PathLike) -> None:
    """Write `model` to `path` atomically. Equal linear models give identical bytes."""
    with atomic_write(path) as temporary_path, zipfile.ZipFile(temporary_path, "w") as archive:
        # A bare ZipInfo has a fixed timestamp.
        archive.writestr(zipfile.ZipInfo("model.json"), json.dumps(_build_header(model), indent=1))
        for audio_type, audio_type_model in model.audio_type_models.items():
            arrays = _get_arrays(audio_type_model) | {
                f"regressors/{target}": regressor.scorer.weights
                for target, regressor in model.regressors.items()
            }
            for key, values in arrays.items():
                with archive.open(zipfile.ZipInfo(f"{audio_type}/{key}.npy"), "w") as member:
                    np.save(member, values, allow_pickle=False)
            if isinstance(scorer := audio_type_model.scorer, EstimatorScorer):
                member_info = zipfile.ZipInfo(f"{audio_type}/{_ESTIMATOR_MEMBER}")
                archive.writestr(member_info, dump_estimator(scorer))


def _build_header(model: Model) -> dict[str, Any]:
    calibration = model.calibration and {
        "slope": model.calibration.slope,
        "offset": model.calibration.offset,
        "prevalence": model.calibration.prevalence,
    }
    return {
        "format": model.format_version,
        "card": model.card,
        "front_end": [spec.to_json() for spec in model.feature_sets],
        "channel": model.channel,
        "calibration": calibration,
        "operating_points": model.operating_points,
        "decline_reason": model.decline_reason,
        "healthy_scores": model.healthy_scores,
        "score_mapping": model.score_mapping,
        "regressors": {target: each.to_json() for target, each in model.regressors.items()},
        "max_distance_ratio": model.max_distance_ratio,
        "parts": {
            audio_type: {
                "scorer": _describe_scorer(audio_type_model.scorer),
                "share": audio_type_model.weight,
                "band_rate": audio_type_model.band_rate,
                "usual_distance": audio_type_model.training_distance_p99,
                "detectors": audio_type_model.validator and audio_type_model.validator.detectors,
                "pitch_allowance": getattr(audio_type_model.validator, "pitch_allowance", 0.0),
                "subspace": _describe_subspace(audio_type_model.subspace),
                "max_speech_seconds": audio_type_model.max_speech_seconds,
            }
            for audio_type, audio_type_model in model.audio_type_models.items()
        },
    }


def _describe_scorer(scorer: Scorer) -> dict[str, Any]:
    if isinstance(scorer, LinearScorer):
        return {"intercept": scorer.intercept}
    return {"estimator": scorer.name, "tuned_parameters": scorer.tuned_parameters}


def _describe_subspace(subspace: FeatureSubspace | None) -> dict[str, float] | None:
    if subspace is None:
        return None
    return {
        "components": subspace.components.shape[1],
        "norm_exponent": subspace.norm_exponent,
        "threshold": subspace.threshold,
        "median": subspace.median,
    }


def _get_arrays(submodel: AudioTypeModel) -> dict[str, np.ndarray]:
    scorer, validator = submodel.scorer, submodel.validator
    arrays = {
        "mean": scorer.scaler.mean,
        "scale": scorer.scaler.scale,
        "low": scorer.scaler.low,
        "high": scorer.scaler.high,
    }
    if isinstance(scorer, LinearScorer):
        arrays["weights"] = scorer.weights
    if submodel.healthy_mean is not None:
        arrays["healthy_mean"] = submodel.healthy_mean
    if submodel.subspace:
        arrays["subspace"] = submodel.subspace.components
    if validator:
        arrays |= {
            "validator/mean": validator.mean,
            "validator/weights": validator.weights,
            "validator/whitening": validator.whitening,
            "validator/thresholds": validator.thresholds,
            "validator/healthy_medians": validator.healthy_medians,
        }
    if contrast := validator and validator.contrast:
        arrays |= {
            "contrast/mean": contrast.mean,
            "contrast/whitening": contrast.whitening,
            "contrast/weights": contrast.weights,
        }
    return arrays


def load_model(path: PathLike, trust: str | Collection[str] = ()) -> Model:
    """Return the model at `path`, written by any release of avdd up to this one.

    Args:
        path: A `.model` file, or the name of a shipped model: `pretrained:severity`.
        trust: The modules or packages whose functions and classes the model may use.

    Raises:
        AvddError: If the file is missing, corrupt or of a newer format, or needs a module that is
            not in `trust`.
    """
    trusted = [trust] if isinstance(trust, str) else trust
    with _open_model(path) as (header, archive):
        check_trust(_find_model_modules(header, archive), trusted, path)
        return _read_model(header, archive, trusted)


def read_model_card(path: PathLike) -> dict[str, Any]:
    """Return the card of the model at `path`, which needs no trust."""
    with _open_model(path) as (header, _):
        return header["card"]


@contextmanager
def _open_model(path: PathLike) -> Iterator[tuple[dict[str, Any], zipfile.ZipFile]]:
    if not (path := resolve_model_path(path)).is_file():
        raise AvddError(f"There is no model file at {path}.")
    try:
        with zipfile.ZipFile(path) as archive:
            max_bytes = max(_MAX_UNPACKED_BYTES, Path(path).stat().st_size)
            if sum(member.file_size for member in archive.infolist()) > max_bytes:
                raise AvddError(f"{path} is far too large to be an avdd model.")
            header = json.loads(archive.read("model.json"))
            if header["format"] > MODEL_FORMAT:
                raise AvddError(
                    f"{path} has model format {header['format']}, from a newer avdd; "
                    f"this one reads up to format {MODEL_FORMAT}. Upgrade avdd."
                )
            yield header, archive
    except _CORRUPTION_ERRORS as error:
        raise AvddError(f"{path} is damaged, or is not an avdd model ({error}).") from None


def _find_model_modules(header: Mapping[str, Any], archive: zipfile.ZipFile) -> Iterator[str]:
    for stored in header["front_end"]:
        if function := FeatureSetSpec.from_json(stored).options.function:
            yield get_module_name(function.name)
    for name in archive.namelist():
        if name.endswith(_ESTIMATOR_MEMBER):
            yield from find_required_modules(archive.read(name))


def _read_model(
    header: Mapping[str, Any], archive: zipfile.ZipFile, trusted: Collection[str]
) -> Model:
    feature_sets = [FeatureSetSpec.from_json(stored) for stored in header["front_end"]]
    for spec in feature_sets:
        if not (spec.name in FEATURE_SETS or spec.options.function or spec.options.is_imported):
            raise AvddError(
                f"{archive.filename} needs the feature set '{spec.name}'. Upgrade avdd."
            )
    width = sum(spec.width for spec in feature_sets)

    is_format_1 = header["format"] == 1
    audio_type_models = {}
    for audio_type, stored in header["parts"].items():
        mean_name = f"{audio_type}/healthy_mean.npy"
        audio_type_models[audio_type] = AudioTypeModel(
            _read_scorer(archive, audio_type, stored["scorer"], width, trusted),
            stored["share"],
            stored["band_rate"],
            stored["usual_distance"],
            None if is_format_1 else _read_validator(archive, audio_type, stored),
            _read_array(archive, mean_name, (width,)) if mean_name in archive.namelist() else None,
            _read_subspace(archive, audio_type, stored.get("subspace"), width),
            stored.get("max_speech_seconds"),
        )
    regressors = {
        target: TargetRegressor.from_json(
            stored,
            submodel.scorer.scaler,
            _read_array(archive, f"{audio_type}/regressors/{target}.npy", (width,)),
        )
        for audio_type, submodel in audio_type_models.items()
        for target, stored in header.get("regressors", {}).items()
    }
    stored = header["calibration"]
    calibration = stored and Calibration(stored["slope"], stored["offset"], stored["prevalence"])
    return Model(
        audio_type_models,
        feature_sets,
        header["channel"],
        header["card"],
        calibration,
        {} if is_format_1 else header["operating_points"],
        "" if is_format_1 else header["decline_reason"],
        header["format"],
        regressors,
        header.get("max_distance_ratio"),
        ScoreDistribution(*header["healthy_scores"]) if header.get("healthy_scores") else None,
        ScoreMapping(*header.get("score_mapping", ())),
    )


def _read_scorer(
    archive: zipfile.ZipFile,
    audio_type: str,
    stored: Mapping[str, Any],
    width: int,
    trusted: Collection[str],
) -> Scorer:
    def read_vector(key: str) -> np.ndarray:
        return _read_array(archive, f"{audio_type}/{key}.npy", (width,))

    scaler = Scaler(*map(read_vector, ("mean", "scale", "low", "high")))
    if "estimator" not in stored:
        return LinearScorer(scaler, read_vector("weights"), float(stored["intercept"]))
    content = archive.read(f"{audio_type}/{_ESTIMATOR_MEMBER}")
    estimator = load_estimator(content, trusted, archive.filename)
    return EstimatorScorer(scaler, estimator, stored["estimator"], stored["tuned_parameters"])


def _read_validator(
    archive: zipfile.ZipFile, audio_type: str, stored: Mapping[str, Any]
) -> InputValidator | None:
    if (detectors := stored["detectors"]) is None:
        return None
    width, count = DESCRIPTOR_COUNT, len(detectors)

    def read(key: str, *shape: int) -> np.ndarray:
        return _read_array(archive, f"{audio_type}/{key}.npy", shape)

    contrast = None
    if f"{audio_type}/contrast/mean.npy" in archive.namelist():
        contrast = CopyContrast(
            read("contrast/mean", width),
            read("contrast/whitening", width, width),
            read("contrast/weights", count - 1),
        )
    return InputValidator(
        tuple(detectors),
        read("validator/mean", width),
        read("validator/weights", count - 1, width),
        read("validator/whitening", width, width),
        read("validator/thresholds", count),
        read("validator/healthy_medians", count),
        contrast,
        stored.get("pitch_allowance", 0.0),
    )


def _read_subspace(
    archive: zipfile.ZipFile, audio_type: str, stored: Mapping[str, Any] | None, width: int
) -> FeatureSubspace | None:
    if stored is None:
        return None
    components = _read_array(archive, f"{audio_type}/subspace.npy", (width, stored["components"]))
    return FeatureSubspace(
        components, stored["norm_exponent"], stored["threshold"], stored["median"]
    )


def _read_array(archive: zipfile.ZipFile, name: str, shape: tuple[int, ...]) -> np.ndarray:
    with archive.open(name) as member:
        values = np.lib.format.read_array(member, allow_pickle=False)
        member.read()  # zipfile verifies the checksum at the member's end
    if values.shape != shape or not np.isfinite(values).all():
        raise ValueError(f"{name} does not hold finite numbers of shape {shape}")
    return values
