"""The JSON header of a `.model` file. Every field's name is part of the stored format.

A field that an earlier format may lack has the default that gives that format's results.
"""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, PositiveInt, model_validator

MODEL_FORMAT = 3

type Pair = tuple[float, float]


class LinearScorerHeader(BaseModel):
    """A LinearScorer without its arrays."""

    intercept: float


class EstimatorScorerHeader(BaseModel):
    """An EstimatorScorer without its arrays and its estimator."""

    estimator: str
    tuned_parameters: dict[str, Any]
    follows_predict: bool = False


class SubspaceHeader(BaseModel):
    """A FeatureSubspace, with the number of its `components`."""

    components: int
    norm_exponent: float
    threshold: float
    median: float


class PartHeader(BaseModel):
    """An AudioTypeModel: `share` is its weight, and `usual_distance` its training_distance_p99."""

    scorer: LinearScorerHeader | EstimatorScorerHeader
    share: float
    band_rate: PositiveInt
    usual_distance: float
    # Those of its InputValidator, if it has one.
    detectors: tuple[str, ...] | None = None
    pitch_allowance: float = 0.0
    subspace: SubspaceHeader | None = None
    max_speech_seconds: float | None = None


class PlattScalingHeader(BaseModel):
    """A PlattScaling."""

    slope: Annotated[float, Field(gt=0)]
    offset: float
    prevalence: float


class TargetHeader(BaseModel):
    """A TargetRegressor without its weights. An infinite bound is None."""

    intercept: float
    asymptotes: Pair | None
    half_width: float
    short_interval: Pair | None = None
    error_scale: tuple[Pair, Pair] | None = None
    bounds: tuple[float | None, float | None]


class ModelHeader(BaseModel):
    """A Detector or a Regressor; `front_end` has each `FeatureSetSpec.to_json`."""

    format: int = MODEL_FORMAT
    kind: Literal["detector", "regressor"]
    card: dict[str, Any]
    front_end: Annotated[list[dict[str, Any]], Field(min_length=1)]
    channel: int | None
    parts: Annotated[dict[str, PartHeader], Field(min_length=1)]
    analyzes_speech: bool = True
    max_distance_ratio: float | None = None
    needs_sentences: bool = False
    # Of a detector.
    estimates_rating: bool = False
    calibration: PlattScalingHeader | None = None
    operating_points: dict[str, float] = {}
    decline_reason: str = ""
    healthy_scores: Pair | None = None
    score_mapping: Pair = (1.0, 0.0)
    default_threshold: float | None = None
    # Of a regressor.
    regressors: dict[str, TargetHeader] = {}

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        """Return the header that any format up to MODEL_FORMAT stored as `stored`."""
        if stored["format"] < 3:
            kind = "regressor" if stored.get("regressors") else "detector"
            stored = stored | {"kind": kind, "analyzes_speech": stored["format"] > 1}
        return cls.model_validate(stored)

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        if (self.kind == "regressor") != bool(self.regressors):
            raise ValueError("`kind` contradicts `regressors`")
        return self
