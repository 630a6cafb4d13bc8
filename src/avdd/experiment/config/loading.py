"""Reading a user's config, merging it over the defaults, and validating it before any job runs."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, cast, get_args, override

import yaml
from pydantic import AfterValidator, Field, TypeAdapter, ValidationError, WrapValidator
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails, PydanticCustomError

from avdd.core.errors import AvddError, format_suggestion, raise_if_any
from avdd.experiment.config.definitions import find_definition_problems, resolve_definitions
from avdd.experiment.config.keys import (
    COMBINED_WEIGHTS,
    GENDERS,
    POOL_KIND,
    Design,
    ExperimentKey,
    TaskKey,
    get_base_name,
    get_tasks,
    get_validation_feature_set,
    has_fixed_weights,
)
from avdd.experiment.config.registry import (
    BALANCING_METHODS,
    CORPUS_READERS,
    STUDIES,
    SYSTEMS,
    WEIGHTS_ONLY,
)
from avdd.experiment.config.settings import (
    AugmentationSettings,
    CorpusSettings,
    DiagnosisSettings,
    EmbeddingSettings,
    EncoderSettings,
    ExternalSettings,
    ExtractionSettings,
    FeatureSetDefinition,
    Name,
    Names,
    OperatingPointSettings,
    OptionalNames,
    RobustnessSettings,
    Settings,
)
from avdd.features.registry import FEATURE_SETS

_IDENTIFYING_COLUMNS = {
    "recording", "path", "member", "speaker", "global_speaker", "visit", "digest", "spectral_hash",
}  # fmt: skip
_POOL_KEYS = {"kind", "members", "selection", "exclude", "similar_ids"}
# Under leave-one-speaker-out, the studies that train their own models use this many folds.
_STUDY_FOLD_COUNT = 5

type FoldCount = Annotated[int, Field(ge=2, le=50)]


def _check_combined_types(names: tuple[str, ...]) -> tuple[str, ...]:
    if len(names) < 2 or "combined" in names:
        raise PydanticCustomError("combined", "Input must be two or more other audio types")
    # A visit has the measures of its first type, so the default has one order.
    return tuple(COMBINED_WEIGHTS) if has_fixed_weights(names) else names


def _parse_folds(value: object, _: object) -> object:
    """Report the error of one alternative, where a union would report both."""
    is_word = isinstance(value, str) and not value[:1].isdecimal()
    return TypeAdapter(Literal["leave_one_speaker_out"] if is_word else FoldCount).validate_python(
        value
    )


class Config(
    RobustnessSettings,
    ExternalSettings,
    EmbeddingSettings,
    OperatingPointSettings,
    DiagnosisSettings,
):
    """Every setting: those of the stages, and those that shape the DAG."""

    datasets: Names = ("demo",)
    audio_types: Names = ("vowel_a", "phrase")
    combined_audio_types: Annotated[Names, AfterValidator(_check_combined_types)] = (
        "vowel_a",
        "phrase",
    )
    genders: Names = GENDERS
    studies: OptionalNames = ("audit", "error_analysis", "operating_points")
    targets: OptionalNames = ()
    folds: Annotated[FoldCount | Literal["leave_one_speaker_out"], WrapValidator(_parse_folds)] = 5
    repeats: int = Field(default=1, ge=1, le=100)
    partition: Literal["speaker", "published", "fixed"] = "speaker"
    published_lists: str | None = None
    corpora: Mapping[Name, CorpusSettings] = {}
    feature_sets: Mapping[Name, FeatureSetDefinition] = {}
    methods_text: str = ""
    max_excluded: float = Field(default=0.25, ge=0, le=1)
    shard_size: int = Field(default=1500, ge=1)
    cache_directory: Annotated[Path, AfterValidator(Path.expanduser)] = Path("results/cache")

    @property
    def design(self) -> Design:
        """How the test scores are obtained."""
        if self.partition == "fixed":
            return Design.FIXED
        return Design.FOLDS if isinstance(self.folds, int) else Design.LEAVE_ONE_SPEAKER_OUT

    @property
    def fold_count(self) -> int:
        """The number of folds in the speaker partition."""
        return self.folds if isinstance(self.folds, int) else _STUDY_FOLD_COUNT

    def get_tasks(self, keys: Iterable[ExperimentKey]) -> list[TaskKey]:
        """Return the distinct tasks whose recordings the experiments `keys` use, in order."""
        return get_tasks(keys, self.combined_audio_types)

    def supports_study(self, study: str) -> bool:
        """Return whether `study` can run. A fixed partition has no folds to train again on."""
        return self.design is not Design.FIXED or STUDIES[study].reads == "predictions"

    @property
    def table_feature_sets(self) -> list[str]:
        """The feature sets, under any qualified name, that are read from a table."""
        tables = {name for name, definition in self.feature_sets.items() if definition.table}
        return [name for name in self.all_feature_sets if get_base_name(name) in tables]

    @property
    def all_feature_sets(self) -> list[str]:
        """Every built-in and user-defined feature set, and each that a system qualifies."""
        return [*FEATURE_SETS, *self.feature_sets, *self._get_qualifying_systems()]

    def get_feature_settings(
        self, feature_set: str
    ) -> tuple[ExtractionSettings, AugmentationSettings]:
        """Return the settings under which `feature_set`, which may be qualified, is extracted."""
        system = self._get_qualifying_systems().get(feature_set, "")
        return self.get_extraction(system), self.get_augmentation(system)

    @override
    def get_encoder(self, feature_set: str) -> EncoderSettings | None:
        """Return the encoder behind `feature_set`, which may be qualified, if it has one."""
        return self.get_feature_settings(feature_set)[0].get_encoder(get_base_name(feature_set))

    def _get_qualifying_systems(self) -> dict[str, str]:
        """Return, for each qualified feature set, one system that has its settings."""
        systems = {}
        for system in self.system_definitions:
            names = self.get_system(system).feature_sets
            systems |= dict.fromkeys((*names, get_validation_feature_set(names)), system)
        return {name: system for name, system in systems.items() if name != get_base_name(name)}

    @property
    def absent_corpora(self) -> list[str]:
        """The `optional` corpora that are not on disk. `datasets` no longer lists them."""
        return [
            name
            for name, corpus in self.corpora.items()
            if corpus.optional and not Path(corpus.path).expanduser().exists()
        ]

    @property
    def corpora_in_use(self) -> dict[str, CorpusSettings]:
        """The entries of `corpora` in `datasets` and `test_datasets`, and each pool's members."""
        datasets = (*self.datasets, *self.test_datasets)
        names = (name for key in datasets for name in (key, *self.corpora[key].members))
        return {name: self.corpora[name] for name in names}

    @property
    def corpus_kinds(self) -> dict[str, str]:
        """Each corpus's kind, or `selection`, whose results are not those published for a kind."""
        return {
            name: "selection" if corpus.has_selection else corpus.kind
            for name, corpus in self.corpora_in_use.items()
        }


class _UniqueKeyLoader(yaml.SafeLoader):
    """Refuses a repeated key, of which PyYAML would silently keep the last."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        first_lines: dict[str, int] = {}
        for key, _ in node.value:
            name, line = str(key.value), key.start_mark.line + 1
            if name in first_lines:
                raise yaml.YAMLError(
                    f"the key '{name}' is on lines {first_lines[name]} and {line}. Keep one."
                )
            first_lines[name] = line
        return node


def get_workflow_root() -> Path:
    """Return the directory of the Snakefile: inside the package once installed, else the clone."""
    package = Path(__file__).parents[2]
    return package / "workflow" if (package / "workflow").is_dir() else package.parents[1]


def read_config(path: Path) -> dict[str, Any]:
    """Return the unvalidated content of the YAML file at `path`, or raise AvddError."""
    try:
        content = yaml.load(path.read_bytes(), _UniqueKeyLoader) or {}
    except (OSError, yaml.YAMLError) as error:
        raise AvddError(f"{path} cannot be read as a config: {error}") from None
    if not isinstance(content, dict):
        raise AvddError(f"{path} must hold `key: value` lines, as config.yaml does.")
    return content


def resolve_config(overrides: Mapping[str, Any], workflow_root: Path) -> Config:
    """Return config.yaml of `workflow_root` with `overrides` applied key by key.

    Raises:
        AvddError: With every invalid key and value.
    """
    merged = _merge_mappings(read_config(workflow_root / "config.yaml"), overrides)
    try:
        config = Config.model_validate(merged)
    except ValidationError as error:
        raise_if_any(list(dict.fromkeys(map(_format_error, error.errors()))))
        raise
    # If every dataset is absent, they stay, and the plan reports each.
    datasets = tuple(name for name in config.datasets if name not in config.absent_corpora)
    config = config.model_copy(
        update={
            "system_definitions": resolve_definitions(config),
            "datasets": datasets or config.datasets,
            "test_datasets": tuple(
                n for n in config.test_datasets if n not in config.absent_corpora
            ),
        }
    )
    raise_if_any(list(_find_unknown_names(config)))
    has_paper_corpus = any(
        config.corpus_kinds[name] in ("svd", "avfad") for name in config.datasets
    )
    runs_paper = "paper" in config.systems and "none" in config.balancing and has_paper_corpus
    implied_studies = {
        "members": any(config.corpora[name].kind == POOL_KIND for name in config.datasets),
        "external": bool(config.test_datasets),
        "reproduction": runs_paper and config.partition == "published",
    }
    studies = [
        *config.studies,
        *(name for name, is_implied in implied_studies.items() if is_implied),
    ]
    return config.model_copy(
        update={"studies": tuple(filter(config.supports_study, dict.fromkeys(studies)))}
    )


def _merge_mappings(base: Mapping[str, Any], overrides: Mapping[Any, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in overrides.items():
        if isinstance(value, Mapping):
            nested_base = merged.get(str(key))
            value = _merge_mappings(nested_base if isinstance(nested_base, dict) else {}, value)
        merged[str(key)] = value
    return merged


def _format_error(error: ErrorDetails) -> str:
    keys = [key for key in error["loc"] if isinstance(key, str) and key != "[key]"]
    location, value = ".".join(keys), error["input"]
    match error["type"]:
        case "extra_forbidden":
            suggestion = format_suggestion(keys[-1], _get_valid_keys(keys[:-1]))
            return f"config: unknown key '{location}'. {suggestion}"
        case "literal_error":
            choices = re.findall(r"'(.*?)'", error["ctx"]["expected"])
            return _format_unknown_value(location, value, choices)
        case "string_pattern_mismatch" if keys[-1] in ("function", "estimator", "audio_estimator"):
            return f"config: {location}: '{value}' must be module:name, with no path and no .py."
        case "string_pattern_mismatch":
            return f"config: {location}: the name '{value}' may hold only letters, digits, _ and -."
        case "missing":
            return f"config: {location} is required."
        case "tuple_type":
            return f"config: {location}: {value!r} must be a list, such as [a, b]."
        case "model_type" | "dict_type":
            return f"config: {location}: {value!r} must be a mapping, such as {{key: value}}."
    return f"config: {location}: {error['msg'].replace('Input', repr(value), 1)}."


def _get_valid_keys(section_keys: list[str]) -> list[str]:
    annotation: Any = Config
    for key in section_keys:
        if get_args(annotation):  # Mapping[name, section]
            annotation = get_args(annotation)[1]
        else:
            annotation = cast("Any", _get_fields(annotation)[key].annotation)
        if type(None) in get_args(annotation):  # section | None
            annotation = get_args(annotation)[0]
    is_section = isinstance(annotation, type) and issubclass(annotation, Settings)
    return list(_get_fields(annotation)) if is_section else []


def _get_fields(section: type[Settings]) -> dict[str, FieldInfo]:
    return {field.alias or name: field for name, field in section.model_fields.items()}


def _find_design_problems(config: Config) -> Iterator[str]:
    if config.folds == Design.LEAVE_ONE_SPEAKER_OUT and config.partition != "speaker":
        yield f"config: `folds: {config.folds}` needs `partition: speaker`."
    if config.design is Design.FOLDS:
        return
    setting = "partition: fixed" if config.design is Design.FIXED else f"folds: {config.folds}"
    if config.repeats > 1:
        yield f"config: `{setting}` is one partition, so `repeats` must be 1."
    if config.targets:
        yield f"config: the regression of `targets` needs a number of folds, not `{setting}`."
    if config.design is Design.FIXED and config.test_datasets:
        yield f"config: `test_datasets` trains on all rows, so it cannot run with `{setting}`."


def _find_unknown_names(config: Config) -> Iterator[str]:
    yield from _find_design_problems(config)
    if config.repeats > 1 and config.partition == "published":
        yield "config: the published lists are one partition, so `repeats` must be 1 with them."
    for key, valid_names in {
        "datasets": list(config.corpora),
        "test_datasets": list(config.corpora),
        "genders": list(GENDERS),
        "balancing": list(BALANCING_METHODS),
        "systems": [*SYSTEMS, *config.system_definitions],
        "studies": list(STUDIES),
    }.items():
        for name in getattr(config, key):
            if name not in valid_names:
                yield _format_unknown_value(key, name, valid_names)
    for name in sorted(set(config.test_datasets) & set(config.datasets)):
        yield f"config: {name} is in both `datasets` and `test_datasets`. Keep it in one."
    for name in sorted(_IDENTIFYING_COLUMNS.intersection(config.tsne.color_by)):
        yield f"config: tsne.color_by: '{name}' identifies speakers, and the figure is for sharing."
    for name in set(config.audio_systems).intersection(config.systems):
        if not config.get_balancings(name):
            yield (
                f"config: the audio estimator of {name} takes no sampler. "
                f"Add one of {', '.join(WEIGHTS_ONLY)} to `balancing`."
            )
    if config.baseline and config.baseline not in config.systems:
        yield _format_unknown_value("baseline", config.baseline, list(config.systems))
    yield from find_definition_problems(config.feature_sets, config.system_definitions)
    for name, system in config.system_definitions.items():
        has_table = set(system.feature_sets) & set(config.table_feature_sets)
        if has_table and name in config.systems and config.get_copy_count(name):
            yield (
                f"config: augmentation needs audio, and the system {name} reads features from a "
                "table. Set `augmentation.copies` to 0, or run that system separately."
            )
    for name, corpus in config.corpora.items():
        if corpus.kind == POOL_KIND:
            yield from _find_pool_problems(name, config)
        elif corpus.kind not in CORPUS_READERS:
            kinds = [*CORPUS_READERS, POOL_KIND]
            yield _format_unknown_value(f"corpora.{name}.kind", corpus.kind, kinds)
        elif corpus.members:
            yield f"config: corpora.{name} has `members`, which needs `kind: {POOL_KIND}`."
        elif corpus.kind != "demo" and not corpus.path:
            yield f"config: corpora.{name} needs a `path`."


def _find_pool_problems(name: str, config: Config) -> Iterator[str]:
    pool = config.corpora[name]
    if len(pool.members) < 2:
        yield f"config: corpora.{name} is a pool, so it needs two or more `members`."
    for key in sorted(pool.model_fields_set - _POOL_KEYS):
        yield f"config: corpora.{name} is a pool; set `{key}` on its members instead."
    for member in pool.members:
        if member not in config.corpora:
            yield _format_unknown_value(f"corpora.{name}.members", member, list(config.corpora))
        elif config.corpora[member].kind == POOL_KIND:
            yield f"config: corpora.{name}.members: {member} is a pool; list its members instead."


def _format_unknown_value(location: str, value: object, valid_values: list[str]) -> str:
    return f"config: {location}: unknown value '{value}'. {format_suggestion(value, valid_values)}"
