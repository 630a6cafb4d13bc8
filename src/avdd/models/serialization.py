"""The `.model` file: a zip of plain arrays and one JSON header.

A user's estimator is a skops archive inside it. Opening a model runs no code that the file names,
unless the caller trusts that code's module.
"""

import io
import json
import math
import zipfile
import zlib
from collections.abc import Collection, Generator, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from pydantic import ValidationError

from avdd.core.errors import AvddError
from avdd.core.io import PathLike, atomic_write
from avdd.core.user_code import check_trust, get_module_name
from avdd.features.channel_descriptors import DESCRIPTOR_COUNT
from avdd.features.registry import FEATURE_SETS
from avdd.features.spec import FeatureSetSpec
from avdd.models.header import (
    MODEL_FORMAT,
    EstimatorScorerHeader,
    LinearScorerHeader,
    ModelHeader,
    PartHeader,
    PlattScalingHeader,
    SubspaceHeader,
    TargetHeader,
)
from avdd.models.input_validator import CopyContrast, FeatureSubspace, InputValidator
from avdd.models.linear import LinearScorer, Scaler
from avdd.models.model import (
    AudioTypeModel,
    Detector,
    Model,
    PlattScaling,
    Regressor,
    ScoreDistribution,
    ScoreMapping,
    Scorer,
)
from avdd.models.pretrained import resolve_model_path
from avdd.models.regression import Bounds, ErrorScale, Link, ShortInterval, TargetRegressor
from avdd.models.user_estimator import (
    EstimatorScorer,
    dump_estimator,
    find_required_modules,
    load_estimator,
)

_MAX_UNPACKED_BYTES = 200_000_000
_ESTIMATOR_MEMBER = "estimator.skops"
_CORRUPTION_ERRORS = (
    *(ValueError, LookupError, TypeError, AttributeError, EOFError, OSError, RuntimeError),
    *(OverflowError, MemoryError, TokenError, zipfile.BadZipFile, zlib.error),
)


def save_model(model: Model, path: PathLike) -> None:
    """Write `model` to `path` atomically. Equal linear models give identical bytes."""
    header = json.dumps(_build_header(model).model_dump(exclude_unset=True), indent=1)
    regressors = model.regressors if isinstance(model, Regressor) else {}
    with atomic_write(path) as temporary_path, zipfile.ZipFile(temporary_path, "w") as archive:
        # A bare ZipInfo has a fixed timestamp.
        archive.writestr(zipfile.ZipInfo("model.json"), header)
        for audio_type, submodel in model.audio_type_models.items():
            arrays = _get_arrays(submodel) | {
                f"regressors/{target}": regressor.scorer.weights
                for target, regressor in regressors.items()
            }
            for key, values in arrays.items():
                with archive.open(zipfile.ZipInfo(f"{audio_type}/{key}.npy"), "w") as member:
                    np.save(member, values, allow_pickle=False)
            if isinstance(scorer := submodel.scorer, EstimatorScorer):
                member_info = zipfile.ZipInfo(f"{audio_type}/{_ESTIMATOR_MEMBER}")
                archive.writestr(member_info, dump_estimator(scorer))


def save_placeholder(path: PathLike) -> None:
    """Write the file that stands for a model whose estimator cannot be stored."""
    with atomic_write(path) as temporary_path, zipfile.ZipFile(temporary_path, "w") as archive:
        header = {"format": MODEL_FORMAT, "kind": "placeholder"}
        archive.writestr(zipfile.ZipInfo("model.json"), json.dumps(header))


def _build_header(model: Model) -> ModelHeader:
    fields: dict[str, Any] = {
        "format": MODEL_FORMAT,
        "card": model.card,
        "front_end": [spec.to_json() for spec in model.feature_sets],
        "channel": model.channel,
        "parts": {name: _build_part_header(part) for name, part in model.audio_type_models.items()},
        "analyzes_speech": model.analyzes_speech,
        "max_distance_ratio": model.max_distance_ratio,
        "needs_sentences": model.needs_sentences,
    }
    if isinstance(model, Regressor):
        return ModelHeader(
            **fields,
            kind="regressor",
            regressors={name: _build_target_header(r) for name, r in model.regressors.items()},
        )
    assert isinstance(model, Detector)
    return ModelHeader(
        **fields,
        kind="detector",
        estimates_rating=model.estimates_rating,
        calibration=PlattScalingHeader(**asdict(model.calibration)) if model.calibration else None,
        operating_points=dict(model.operating_points),
        decline_reason=model.decline_reason,
        healthy_scores=model.healthy_scores,
        score_mapping=model.score_mapping,
        default_threshold=model.default_threshold,
    )


def _build_part_header(submodel: AudioTypeModel) -> PartHeader:
    scorer, validator, subspace = submodel.scorer, submodel.validator, submodel.subspace
    return PartHeader(
        scorer=LinearScorerHeader(intercept=scorer.intercept)
        if isinstance(scorer, LinearScorer)
        else EstimatorScorerHeader(
            estimator=scorer.name,
            tuned_parameters=dict(scorer.tuned_parameters),
            follows_predict=scorer.follows_predict,
        ),
        share=submodel.weight,
        band_rate=submodel.band_rate,
        usual_distance=submodel.training_distance_p99,
        detectors=validator.detectors if validator else None,
        pitch_allowance=validator.pitch_allowance if validator else 0.0,
        subspace=SubspaceHeader(
            components=subspace.components.shape[1],
            norm_exponent=subspace.norm_exponent,
            threshold=subspace.threshold,
            median=subspace.median,
        )
        if subspace
        else None,
        max_speech_seconds=submodel.max_speech_seconds,
    )


def _build_target_header(regressor: TargetRegressor) -> TargetHeader:
    low, high = (bound if math.isfinite(bound) else None for bound in regressor.bounds)
    return TargetHeader(
        intercept=regressor.scorer.intercept,
        asymptotes=regressor.link.asymptotes,
        half_width=regressor.half_width,
        short_interval=regressor.short_interval,
        error_scale=regressor.error_scale,
        bounds=(low, high),
    )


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


def load_model(path: PathLike, trust: str | Collection[str] = ()) -> Detector | Regressor:
    """Return the model at `path`, written by any release of avdd up to this one.

    Args:
        path: A `.model` file, or the name of a shipped model, such as `pretrained:severity`.
        trust: The modules or packages whose functions and classes the model may use.

    Raises:
        AvddError: If the file is missing, corrupt or of a newer format, or needs a module that is
            not in `trust`.
    """
    trusted = [trust] if isinstance(trust, str) else trust
    with _open_model(path) as (header, archive):
        check_trust(_find_model_modules(header, archive), trusted, path)
        return _read_model(header, archive, trusted)


def load_detector(path: PathLike, trust: str | Collection[str] = ()) -> Detector:
    """Like `load_model`, and raise AvddError for a regression model."""
    if not isinstance(model := load_model(path, trust), Detector):
        raise AvddError(f"{path} is a regression model, not a detector.")
    return model


def read_model_card(path: PathLike) -> dict[str, Any]:
    """Return the card of the model at `path`, which needs no trust."""
    with _open_model(path) as (header, _):
        return header.card


@contextmanager
def _open_model(path: PathLike) -> Generator[tuple[ModelHeader, zipfile.ZipFile]]:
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
            if header.get("kind") == "placeholder":
                raise AvddError(
                    f"{path} holds no model: its estimator cannot be stored without pickle."
                )
            yield ModelHeader.from_stored(header), archive
    except ValidationError as error:
        problem = error.errors()[0]
        cause = f"{'.'.join(map(str, problem['loc'])) or 'header'}: {problem['msg']}"
        raise AvddError(f"{path} is damaged, or is not an avdd model ({cause}).") from None
    except _CORRUPTION_ERRORS as error:
        raise AvddError(f"{path} is damaged, or is not an avdd model ({error}).") from None


def _find_model_modules(header: ModelHeader, archive: zipfile.ZipFile) -> Iterator[str]:
    for stored in header.front_end:
        if function := FeatureSetSpec.from_json(stored).options.function:
            yield get_module_name(function.name)
    for name in archive.namelist():
        if name.endswith(_ESTIMATOR_MEMBER):
            yield from find_required_modules(archive.read(name))


def _read_model(
    header: ModelHeader, archive: zipfile.ZipFile, trusted: Collection[str]
) -> Detector | Regressor:
    feature_sets = [FeatureSetSpec.from_json(stored) for stored in header.front_end]
    for spec in feature_sets:
        if not (spec.name in FEATURE_SETS or spec.options.function or spec.options.is_imported):
            raise AvddError(
                f"{archive.filename} needs the feature set '{spec.name}'. Upgrade avdd."
            )
    width = sum(spec.width for spec in feature_sets)
    readers = {name: _PartReader(archive, name, width) for name in header.parts}
    submodels = {
        name: readers[name].read_part(part, trusted) for name, part in header.parts.items()
    }
    if header.kind == "regressor":
        [(audio_type, reader)] = readers.items()
        scaler = submodels[audio_type].scorer.scaler
        return Regressor(
            submodels,
            feature_sets,
            header.channel,
            header.card,
            {
                name: reader.read_target(name, target, scaler)
                for name, target in header.regressors.items()
            },
            max_distance_ratio=header.max_distance_ratio,
            needs_sentences=header.needs_sentences,
        )
    return Detector(
        submodels,
        feature_sets,
        header.channel,
        header.card,
        PlattScaling(**header.calibration.model_dump()) if header.calibration else None,
        header.operating_points,
        header.decline_reason,
        ScoreDistribution(*header.healthy_scores) if header.healthy_scores else None,
        ScoreMapping(*header.score_mapping),
        analyzes_speech=header.analyzes_speech,
        estimates_rating=header.estimates_rating,
        default_threshold=header.default_threshold,
        max_distance_ratio=header.max_distance_ratio,
        needs_sentences=header.needs_sentences,
    )


@dataclass(frozen=True)
class _PartReader:
    """Reads the members of one audio type, whose feature vectors have `width` columns."""

    archive: zipfile.ZipFile
    audio_type: str
    width: int

    def read_part(self, header: PartHeader, trusted: Collection[str]) -> AudioTypeModel:
        subspace = None
        if stored := header.subspace:
            components = self._read_array("subspace", self.width, stored.components)
            subspace = FeatureSubspace(
                components, stored.norm_exponent, stored.threshold, stored.median
            )
        return AudioTypeModel(
            self._read_scorer(header.scorer, trusted),
            header.share,
            header.band_rate,
            header.usual_distance,
            self._read_validator(header),
            self._read_array("healthy_mean", self.width)
            if self._has_array("healthy_mean")
            else None,
            subspace,
            header.max_speech_seconds,
        )

    def read_target(self, name: str, header: TargetHeader, scaler: Scaler) -> TargetRegressor:
        low, high = header.bounds
        return TargetRegressor(
            LinearScorer(
                scaler, self._read_array(f"regressors/{name}", self.width), header.intercept
            ),
            Link(Bounds(*header.asymptotes) if header.asymptotes else None),
            header.half_width,
            Bounds(-math.inf if low is None else low, math.inf if high is None else high),
            ShortInterval(*header.short_interval) if header.short_interval else None,
            ErrorScale(*header.error_scale) if header.error_scale else None,
        )

    def _read_scorer(
        self, header: LinearScorerHeader | EstimatorScorerHeader, trusted: Collection[str]
    ) -> Scorer:
        scaler = Scaler(
            *(self._read_array(key, self.width) for key in ("mean", "scale", "low", "high"))
        )
        if isinstance(header, LinearScorerHeader):
            return LinearScorer(scaler, self._read_array("weights", self.width), header.intercept)
        content = self.archive.read(f"{self.audio_type}/{_ESTIMATOR_MEMBER}")
        estimator = load_estimator(content, trusted, self.archive.filename)
        return EstimatorScorer(
            scaler, estimator, header.estimator, header.tuned_parameters, header.follows_predict
        )

    def _read_validator(self, header: PartHeader) -> InputValidator | None:
        if header.detectors is None:
            return None
        read, width, count = self._read_array, DESCRIPTOR_COUNT, len(header.detectors)
        contrast = None
        if self._has_array("contrast/mean"):
            contrast = CopyContrast(
                read("contrast/mean", width),
                read("contrast/whitening", width, width),
                read("contrast/weights", count - 1),
            )
        return InputValidator(
            header.detectors,
            read("validator/mean", width),
            read("validator/weights", count - 1, width),
            read("validator/whitening", width, width),
            read("validator/thresholds", count),
            read("validator/healthy_medians", count),
            contrast,
            header.pitch_allowance,
        )

    def _has_array(self, key: str) -> bool:
        return f"{self.audio_type}/{key}.npy" in self.archive.namelist()

    def _read_array(self, key: str, *shape: int) -> np.ndarray:
        """Unlike `np.load`, this allocates only what the member holds, whatever it declares."""
        name = f"{self.audio_type}/{key}.npy"
        member = io.BytesIO(self.archive.read(name))
        np.lib.format.read_magic(member)
        declared_shape, is_fortran_order, dtype = np.lib.format.read_array_header_1_0(member)
        values = np.frombuffer(bytearray(member.read()), dtype)
        is_valid = declared_shape == shape and values.size == math.prod(shape)
        if not (is_valid and dtype.kind in "fiu" and np.isfinite(values).all()):
            raise ValueError(f"{name} does not hold finite numbers of shape {shape}")
        return values.reshape(shape, order="F" if is_fortran_order else "C")
