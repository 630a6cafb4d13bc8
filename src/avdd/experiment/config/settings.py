"""Typed settings: one frozen model per stage, each with only the keys that change its result.

config.yaml documents the keys. `loading.Config` is the union of the stage models.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, JsonValue

from avdd.core.constants import DEFAULT_ENCODER_LAYERS
from avdd.core.fingerprint import hash_values
from avdd.experiment.config.keys import qualify_feature_set
from avdd.experiment.config.registry import SYSTEMS, WEIGHTS_ONLY, System
from avdd.features.registry import ENCODER_FEATURE_SETS
from avdd.features.spec import UserFunction

_KEYWORDS = {"None": None, "null": None, "True": True, "true": True, "False": False, "false": False}


def _split_commas(value: object) -> object:
    return [name.strip() for name in value.split(",")] if isinstance(value, str) else value


def _wrap_scalar(value: object) -> object:
    return [value] if isinstance(value, str | int) else value


def _parse_literals(value: object) -> object:
    """Convert text such as `1e-3` and `None`, which YAML 1.1 and `--config` leave as text."""
    match value:
        case list() | tuple():
            return [_parse_literals(item) for item in value]
        case Mapping():
            return {_parse_literals(key): _parse_literals(item) for key, item in value.items()}
        case str() if re.fullmatch(r"[+-]?\d+", value):
            return int(value)
        case str() if re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", value):
            return float(value)
        case str():
            return _KEYWORDS.get(value, value)
    return value


def _drop_duplicates(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))


# Names become path components.
type Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$")]
type OptionalNames = Annotated[
    tuple[Name, ...], BeforeValidator(_split_commas), AfterValidator(_drop_duplicates)
]
type Names = Annotated[OptionalNames, Field(min_length=1)]
type Texts = Annotated[tuple[str, ...], BeforeValidator(_wrap_scalar)]
type ImportName = Annotated[str, Field(pattern=r"^\w+(\.\w+)*[.:]\w+$")]
type Parameter = Annotated[Any, BeforeValidator(_parse_literals)]
type UserPath = Annotated[Path, AfterValidator(Path.expanduser)]
type Seed = Annotated[int, Field(ge=0, lt=2**32)]
type Fraction = Annotated[float, Field(gt=0, lt=1)]
type PreprocessingName = Literal["standard", "none"]
type TableField = Literal[
    "path", "speaker", "label", "gender", "age", "audio_type", "diagnosis", "date", "visit",
    "site", "device", "start", "end", "split",
]  # fmt: skip


class Settings(BaseModel):
    """The base of all settings: immutable, and with no unknown keys."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", coerce_numbers_to_str=True, defer_build=True
    )

    def select[Stage: Settings](self, stage: type[Stage]) -> Stage:
        """Return the values of the keys that the model `stage` declares."""
        return stage.model_construct(**{key: getattr(self, key) for key in stage.model_fields})


# Nested sections of the config.


class ValueMappings(Settings):
    """What the codes in a user's table mean."""

    label: Mapping[str, Literal["healthy", "pathological"]] = {}
    gender: Mapping[str, Literal["male", "female", "unknown"]] = {}
    audio_type: Mapping[str, Name] = {}


class Selection(Settings):
    """The criteria of a corpus's `select`; a recording must meet all of them."""

    min_age: float | None = Field(default=None, ge=0)
    max_age: float | None = Field(default=None, ge=0)
    visits: Literal["all", "first"] = "all"
    diagnoses: Texts = ()
    exclude_diagnoses: Texts = ()


class CorpusSettings(Settings):
    """One entry of `corpora`; docs/corpora.md says which keys each `kind` reads."""

    kind: str
    path: str = ""
    # Whether a run skips the corpus if `path` does not exist.
    optional: bool = False
    channel: int | None = Field(default=None, ge=0)
    url: str | None = None
    speakers: int = Field(default=240, ge=1, le=50_000)
    seed: Seed = 0
    pattern: str = ""
    sheet: str | None = None
    date_order: Literal["day_first", "month_first"] | None = None
    similar_ids: Literal["same_speaker", "different_speakers"] | None = None
    ids_per_label: bool = False
    check_demographics: bool = True
    columns: Mapping[TableField, str] = {}
    values: ValueMappings = Field(default_factory=ValueMappings)
    members: OptionalNames = ()
    selection: Selection = Field(default_factory=Selection, alias="select")
    exclude: Texts = ()

    @property
    def has_selection(self) -> bool:
        """Whether `select` has a criterion."""
        return bool(self.selection.model_dump(exclude_defaults=True))

    def remove_selection(self) -> CorpusSettings:
        """Return the settings of the whole corpus: these without `select` and `exclude`."""
        return self.model_copy(update={"selection": Selection(), "exclude": ()})


class FeatureSetDefinition(Settings):
    """One entry of `feature_sets`: a function of the signal, or a table by recording."""

    function: ImportName | None = None
    # Whether several threads may call `function` concurrently.
    thread_safe: bool = False
    # The keyword arguments of `function`, and the files and directories that it reads.
    parameters: Mapping[str, Annotated[JsonValue, BeforeValidator(_parse_literals)]] = {}
    files: Annotated[tuple[UserPath, ...], BeforeValidator(_wrap_scalar)] = ()
    table: UserPath | None = None

    def get_function(self) -> UserFunction | None:
        """Return `function` with its parameters and files; None for a table."""
        if self.function is None:
            return None
        return UserFunction(
            self.function,
            parameters=json.dumps(dict(self.parameters), sort_keys=True),
            files=tuple(map(str, self.files)),
            is_thread_safe=self.thread_safe,
        )


class SmoteSettings(Settings):
    """The parameters of the over-sampling and under-sampling methods."""

    neighbours: int = Field(default=5, ge=1)
    over: float = Field(default=0.5, ge=0, le=1)
    under: float = Field(default=1.0, gt=0, le=1)


class AugmentationSettings(Settings):
    """Multi-condition training: copies of each training recording through simulated channels."""

    copies: int = Field(default=0, ge=0, le=20)
    excerpt_seconds: float | None = Field(default=None, ge=1, le=60)
    seed: Seed = 0


class EncoderSettings(Settings):
    """The speech encoder behind the `encoder` feature set."""

    model: str = Field(default="facebook/wav2vec2-base-960h", min_length=1)
    revision: str | None = Field(default=None, min_length=1)
    layers: tuple[Annotated[int, Field(ge=0)], ...] = Field(
        default=DEFAULT_ENCODER_LAYERS, min_length=1
    )
    precision: Literal["float32", "bfloat16"] = "float32"
    device: Literal["auto", "cpu", "cuda"] = "cpu"


class SystemDefinition(Settings):
    """One entry of `system_definitions`: a variant of a system, an estimator, or predictions.

    After `resolve_definitions`, `extends` is a built-in system or None, and `preprocessing`,
    `encoder` and `augmentation` are complete, or None if they equal the config's own. An
    `audio_estimator` always has its `preprocessing`.
    """

    extends: Name | None = None
    preprocessing: PreprocessingName | None = None
    encoder: EncoderSettings | None = None
    augmentation: AugmentationSettings | None = None
    feature_sets: OptionalNames = ()
    estimator: ImportName | None = None
    audio_estimator: ImportName | None = None
    parameters: Mapping[str, Parameter] = {}
    search: Mapping[str, Annotated[tuple[Parameter, ...], Field(min_length=1)]] = {}
    predictions: UserPath | None = None
    threshold: float | None = Field(default=None, allow_inf_nan=False)

    @property
    def estimator_name(self) -> str | None:
        """The import name of its `estimator` or its `audio_estimator`."""
        return self.estimator or self.audio_estimator


class OperatingPointTargets(Settings):
    """The sensitivity of the screening threshold and the specificity of the confirming one."""

    sensitivity: Fraction = 0.9
    specificity: Fraction = 0.9


class RobustnessOptions(Settings):
    """The size of the sample to which the `robustness` study applies its conditions."""

    max_speakers: int = Field(default=400, ge=10)


class DiagnosisGrouping(Settings):
    """How diagnoses are grouped into classes."""

    taxonomy: Literal["USVAC_2025", "daSilvaMoura_2024", "Compton_2022"] = "USVAC_2025"
    level: int = Field(default=2, ge=1, le=3)
    groups: Mapping[str, tuple[str, ...]] = {}
    min_speakers: int = Field(default=20, ge=2)


# Stages.


class SeedSettings(Settings):
    """The seed of partitions, balancing, the bootstrap and t-SNE."""

    seed: Seed = 0


class ExtractionSettings(Settings):
    """The settings of feature extraction."""

    preprocessing: PreprocessingName = "standard"
    encoder: EncoderSettings = Field(default_factory=EncoderSettings)

    def get_encoder(self, feature_set: str) -> EncoderSettings | None:
        """Return the encoder behind `feature_set`, if it has one."""
        if feature_set == "whisper":
            update = {"model": "openai/whisper-base", "revision": None, "layers": (0, 1, 2, 3)}
            return self.encoder.model_copy(update=update)
        return self.encoder if feature_set == "encoder" else None


class TrainingSettings(SeedSettings):
    """The settings of one system's fits."""

    balancing: Names = ("none", "smote", "borderline_smote", "svm_smote", "adasyn")
    smote: SmoteSettings = Field(default_factory=SmoteSettings)
    augmentation: AugmentationSettings = Field(default_factory=AugmentationSettings)
    clip_features: bool = True
    system_definitions: Mapping[Name, SystemDefinition] = {}

    def get_system(self, name: str) -> System | SystemDefinition:
        """Return a `System` if `name` has a built-in classifier, or else the user's definition.

        Its `feature_sets` are qualified by any settings in which it differs from the config's own.
        """
        definition = self.system_definitions.get(name) or SystemDefinition(extends=name)
        base = SYSTEMS[definition.extends] if definition.extends else System(())
        names = definition.feature_sets or base.feature_sets
        feature_sets = tuple(
            self._qualify_feature_set(base_name, definition) for base_name in names
        )
        if definition.estimator_name or definition.predictions:
            return definition.model_copy(update={"feature_sets": feature_sets})
        return replace(
            base,
            feature_sets=feature_sets,
            block_weights=base.block_weights if names == base.feature_sets else (),
            clips_to_range=self.clip_features,
        )

    def _qualify_feature_set(self, name: str, definition: SystemDefinition) -> str:
        encoder = definition.encoder if name in ENCODER_FEATURE_SETS else None
        # Systems that differ only in the number of copies share one file of them.
        simulation, default_simulation = (
            (augmentation.seed, augmentation.excerpt_seconds)
            for augmentation in (definition.augmentation or self.augmentation, self.augmentation)
        )
        return qualify_feature_set(
            name,
            definition.preprocessing,
            hash_values(encoder) if encoder else None,
            hash_values(simulation) if simulation != default_simulation else None,
        )

    def get_augmentation(self, name: str) -> AugmentationSettings:
        """Return the `augmentation` of the system `name`."""
        definition = self.system_definitions.get(name) or SystemDefinition()
        return definition.augmentation or self.augmentation

    def get_copy_count(self, name: str) -> int:
        """Return the number of augmented copies of each recording that the system `name` needs."""
        system = self.get_system(name)
        min_count = system.min_copy_count if isinstance(system, System) else 0
        return max(self.get_augmentation(name).copies, min_count)

    def get_balancings(self, name: str) -> tuple[str, ...]:
        """Return the balancings of the system `name`; no sampler applies to signals."""
        if name in self.audio_systems:
            return tuple(method for method in self.balancing if method in WEIGHTS_ONLY)
        return self.balancing

    @property
    def audio_systems(self) -> list[str]:
        """The systems with an `audio_estimator`, which have no features and no models."""
        return [name for name, system in self.system_definitions.items() if system.audio_estimator]

    @property
    def outside_systems(self) -> list[str]:
        """The systems that are given as predictions, and so have no features and no models."""
        return [name for name, system in self.system_definitions.items() if system.predictions]


class FinalModelSettings(TrainingSettings):
    """The settings of the calibrated models."""

    prevalence: Fraction = 0.5
    operating_points: OperatingPointTargets = Field(default_factory=OperatingPointTargets)


class SystemStudySettings(TrainingSettings):
    """The settings of a study that trains every configured system."""

    systems: Names = ("paper",)

    @property
    def trained_systems(self) -> tuple[str, ...]:
        """The `systems` that are trained on features, and so have models."""
        return tuple(name for name in self.systems if self.get_system(name).feature_sets)

    @property
    def max_copy_count(self) -> int:
        """The largest `get_copy_count` among `systems`."""
        return max(map(self.get_copy_count, self.trained_systems), default=0)


class EmbeddingOptions(Settings):
    """The columns of the recordings table that color the t-SNE embedding."""

    color_by: Names = ("label",)


class EmbeddingSettings(SystemStudySettings):
    """The settings of the t-SNE figure."""

    tsne: EmbeddingOptions = Field(default_factory=EmbeddingOptions)


class AuditSettings(SeedSettings):
    """The settings of the `audit` study."""

    bootstrap: int = Field(default=2000, ge=100, le=20_000)


class ComparisonSettings(AuditSettings):
    """The settings of a study that compares systems."""

    baseline: Name | None = None


class ReproductionSettings(AuditSettings):
    """The settings of the `reproduction` study."""

    corpus_kinds: Mapping[str, str] = {}


class RegressionSettings(AuditSettings):
    """The settings of a regression and of its confidence intervals."""

    augmentation: AugmentationSettings = Field(default_factory=AugmentationSettings)


class OperatingPointSettings(SystemStudySettings, FinalModelSettings):
    """The settings of the `operating_points` study."""


class TransferSettings(SystemStudySettings, FinalModelSettings):
    """The settings of a study that trains on some corpora and tests on another."""


class ExternalSettings(TransferSettings, ComparisonSettings):
    """The settings of the `external` study."""

    test_datasets: OptionalNames = ()


class SystemExtractionSettings(SystemStudySettings, ExtractionSettings):
    """The settings of every system's feature extraction."""

    def get_extraction(self, system: str) -> ExtractionSettings:
        """Return the `preprocessing` and the `encoder` of `system`."""
        definition = self.system_definitions.get(system) or SystemDefinition()
        return ExtractionSettings.model_construct(
            preprocessing=definition.preprocessing or self.preprocessing,
            encoder=definition.encoder or self.encoder,
        )


class RobustnessSettings(SystemExtractionSettings):
    """The settings of the `robustness` study."""

    robustness: RobustnessOptions = Field(default_factory=RobustnessOptions)


class DiagnosisSettings(SystemStudySettings):
    """The settings of the `diagnosis` study."""

    diagnosis: DiagnosisGrouping = Field(default_factory=DiagnosisGrouping)
