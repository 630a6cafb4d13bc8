"""A trained detector or regression model in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, override

import numpy as np

from avdd.audio.preprocessing import Preprocessing
from avdd.core.constants import SESSION_TASKS
from avdd.core.errors import AvddError, format_suggestion
from avdd.core.installation import require_full_package
from avdd.features.spec import FeatureSetSpec
from avdd.models.input_validator import FeatureSubspace, InputValidator
from avdd.models.linear import LinearScorer
from avdd.models.regression import TargetRegressor
from avdd.models.user_estimator import EstimatorScorer

if TYPE_CHECKING:
    from avdd.models.classifier import FittedClassifier

type Scorer = LinearScorer | EstimatorScorer


@dataclass(frozen=True)
class AudioTypeModel:
    """The classifier of one audio type, and the inputs that it accepts."""

    scorer: Scorer
    # Its weight in a visit's score.
    weight: float
    band_rate: int
    training_distance_p99: float
    validator: InputValidator | None = None
    # The mean z-scores of the healthy training rows, shape (columns,), for site calibration.
    healthy_mean: np.ndarray | None = None
    # Only a detector that was trained on augmented copies has one.
    subspace: FeatureSubspace | None = None
    # Only a detector of connected speech has this limit.
    max_speech_seconds: float | None = None


class ScoreDistribution(NamedTuple):
    """The mean and the standard deviation of scores."""

    mean: float
    sd: float


class ScoreMapping(NamedTuple):
    """The linear map from a site's scores to the scale of a model's thresholds and calibration."""

    scale: float = 1.0
    offset: float = 0.0

    def __call__[Score: (float, np.ndarray)](self, score: Score) -> Score:
        """Return the mapped `score`."""
        return self.scale * score + self.offset


@dataclass(frozen=True)
class PlattScaling:
    """`slope * score + offset` is the log likelihood ratio for pathological."""

    slope: float
    offset: float
    prevalence: float

    @property
    def threshold(self) -> float:
        """The score at which the likelihood ratio is 1."""
        return -self.offset / self.slope

    def compute_probability(self, score: np.ndarray | float) -> np.ndarray:
        """Return the probability of pathological at `prevalence`, in the shape of `score`."""
        log_prior_odds = np.log(self.prevalence / (1 - self.prevalence))
        return 0.5 + 0.5 * np.tanh((self.slope * score + self.offset + log_prior_odds) / 2)


@dataclass(frozen=True)
class Model:
    """What a Detector and a Regressor share: their inputs, and the model card."""

    audio_type_models: Mapping[str, AudioTypeModel]
    # In the order of the columns.
    feature_sets: Sequence[FeatureSetSpec]
    channel: int | None
    card: Mapping[str, Any]
    # False for a model of format 1, which neither cuts a session nor checks for a voice.
    analyzes_speech: bool = field(default=True, kw_only=True)
    # Whether its score is a regression's. It then cuts connected speech from any recording, and
    # declines noisy and clipped ones.
    estimates_rating: bool = field(default=False, kw_only=True)
    # With `estimates_rating`: a stricter limit on distance over `training_distance_p99`.
    max_distance_ratio: float | None = field(default=None, kw_only=True)
    # Whether it declines isolated words and gated audio.
    needs_sentences: bool = field(default=False, kw_only=True)

    @property
    def fuses_named_types(self) -> bool:
        """Whether it is a `combined` model of other audio types than one vowel and phrases.

        A visit may then lack some of them, and only a table can say which recording is which.
        """
        return len(self.audio_type_models) > 1 and self.audio_type_models.keys() != {*SESSION_TASKS}

    @property
    def preprocessing(self) -> Preprocessing | None:
        """The preprocessing that the feature sets share; None for `preprocessing: none`."""
        return self.feature_sets[0].options.preprocessing

    def classifier(self, audio_type: str | None = None) -> FittedClassifier:
        """Return a Detector's scikit-learn classifier."""
        raise AvddError("a regression model has no classifier; see its `regressors`.")


@dataclass(frozen=True)
class Detector(Model):
    """One classifier per audio type, and the thresholds of their weighted mean score."""

    calibration: PlattScaling | None = None
    # Score thresholds, by the name of the operating point.
    operating_points: Mapping[str, float] = field(default_factory=dict)
    # If it is not empty, the model declines every recording with this reason.
    decline_reason: str = ""
    # The out-of-fold scores of the healthy training cases, in a final model.
    healthy_scores: ScoreDistribution | None = None
    score_mapping: ScoreMapping = field(default_factory=ScoreMapping)
    # It replaces the threshold of `calibration`.
    default_threshold: float | None = field(default=None, kw_only=True)

    @property
    def is_site_calibrated(self) -> bool:
        """Whether `avdd calibrate` wrote it."""
        return "site_calibration" in self.card

    @property
    def uses_estimator_threshold(self) -> bool:
        """Whether the default decision is that of a user's estimator's own `predict`."""
        return not self.is_site_calibrated and all(
            isinstance(submodel.scorer, EstimatorScorer) and submodel.scorer.follows_predict
            for submodel in self.audio_type_models.values()
        )

    @property
    def threshold(self) -> float:
        """The mapped score above which a case is pathological, by default."""
        if self.default_threshold is not None:
            return self.default_threshold
        if self.calibration is None or self.uses_estimator_threshold:
            return 0.0
        return self.calibration.threshold

    def get_threshold(self, operating_point: str | None) -> float:
        """Return the threshold of `operating_point`, or the default one for None."""
        if operating_point is None:
            return self.threshold
        if not self.operating_points:
            raise AvddError(
                "this model has no operating points. Use a final.model trained with this release."
            )
        if operating_point not in self.operating_points:
            suggestion = format_suggestion(operating_point, self.operating_points)
            raise AvddError(f"unknown operating point '{operating_point}'. {suggestion}")
        return self.operating_points[operating_point]

    @override
    def classifier(self, audio_type: str | None = None) -> FittedClassifier:
        """Return the fitted scikit-learn estimator; a combined model needs `audio_type`."""
        require_full_package("`classifier()`", "sklearn")
        from avdd.models.classifier import FittedClassifier

        if audio_type is None and len(self.audio_type_models) == 1:
            [audio_type] = self.audio_type_models
        if audio_type is None or audio_type not in self.audio_type_models:
            raise AvddError(f"Name the audio type: {' or '.join(self.audio_type_models)}.")
        return FittedClassifier(self, audio_type)


@dataclass(frozen=True)
class Regressor(Model):
    """The regressions of one audio type, which share its scaler."""

    # By target; `predict` reports the first.
    regressors: Mapping[str, TargetRegressor]
    estimates_rating: bool = field(default=True, kw_only=True)

    @property
    def audio_type(self) -> str:
        """The task that it reads."""
        return next(iter(self.audio_type_models))
