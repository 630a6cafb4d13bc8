"""Resolving and checking `feature_sets` and `system_definitions`, without importing their code."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from avdd.core.errors import AvddError, format_suggestion
from avdd.experiment.config import limits
from avdd.experiment.config.registry import SYSTEMS
from avdd.experiment.config.settings import (
    FeatureSetDefinition,
    Settings,
    SystemDefinition,
    SystemExtractionSettings,
)
from avdd.features.registry import ENCODER_FEATURE_SETS, FEATURE_SETS

_EXTRACTION_KEYS = ("preprocessing", "encoder", "augmentation")


def resolve_definitions(settings: SystemExtractionSettings) -> dict[str, SystemDefinition]:
    """Return `settings.system_definitions`, each with all that it inherits.

    Raises:
        AvddError: If `extends` names an unknown system, or forms a cycle.
    """
    definitions = settings.system_definitions
    defaults = {key: getattr(settings, key) for key in _EXTRACTION_KEYS}

    def resolve_values(lineage: list[str]) -> dict[str, Any]:
        definition = definitions[lineage[-1]]
        parent, location = definition.extends, f"system_definitions.{lineage[-1]}.extends"
        if parent in lineage and parent not in SYSTEMS:
            raise AvddError(f"config: {location}: {' -> '.join([*lineage, parent])} is a cycle.")
        if parent is None:
            inherited = defaults
        elif parent in SYSTEMS:
            inherited = defaults | {"extends": parent, "feature_sets": SYSTEMS[parent].feature_sets}
        elif parent in definitions:
            inherited = resolve_values([*lineage, parent])
        else:
            suggestion = format_suggestion(parent, [*SYSTEMS, *definitions])
            raise AvddError(f"config: {location}: unknown system '{parent}'. {suggestion}")
        return _override_values(inherited, definition)

    resolved = {}
    for name in definitions:
        values = resolve_values([name])
        unset = {key: None for key, default in defaults.items() if values[key] == default}
        # No feature file records the preprocessing of an audio estimator.
        if values.get("audio_estimator"):
            unset.pop("preprocessing", None)
        values |= unset
        resolved[name] = SystemDefinition.model_construct(**values)
    return resolved


def _override_values(inherited: Mapping[str, Any], definition: SystemDefinition) -> dict[str, Any]:
    """Apply the keys that `definition` sets, and within a mapping or a section only those set."""
    values = dict(inherited)
    if definition.estimator_name not in (
        None,
        values.get("estimator"),
        values.get("audio_estimator"),
    ):
        values |= {"parameters": {}, "search": {}}
    for key in definition.model_fields_set - {"extends"}:
        value = getattr(definition, key)
        if isinstance(value, Settings):
            update = {name: getattr(value, name) for name in value.model_fields_set}
            # A revision belongs to its model.
            if "model" in update and update["model"] != values[key].model:
                update.setdefault("revision", None)
            values[key] = values[key].model_copy(update=update)
        elif key in ("parameters", "search"):
            values[key] = {**values.get(key, {}), **value}
        elif value is not None or key not in _EXTRACTION_KEYS:
            values[key] = value
    # A fixed value replaces an inherited search of that parameter, and the reverse.
    for key, other in (("parameters", "search"), ("search", "parameters")):
        replaced = getattr(definition, other).keys() - getattr(definition, key).keys()
        values[key] = {k: v for k, v in values.get(key, {}).items() if k not in replaced}
    return values


def find_definition_problems(
    feature_sets: Mapping[str, FeatureSetDefinition], systems: Mapping[str, SystemDefinition]
) -> Iterator[str]:
    """Yield a message for each invalid entry of `feature_sets` and of `systems`."""
    for name, feature_set in feature_sets.items():
        if name in FEATURE_SETS:
            yield f"config: feature_sets.{name}: a built-in feature set has that name."
        if (feature_set.function is None) == (feature_set.table is None):
            yield f"config: feature_sets.{name} needs either `function` or `table`."
        elif feature_set.table and (feature_set.parameters or feature_set.files):
            yield f"config: feature_sets.{name}: `parameters` and `files` need a `function`."
    for name, system in systems.items():
        problems = _find_system_problems(system, [*FEATURE_SETS, *feature_sets])
        yield from (f"config: system_definitions.{name}: {problem}" for problem in problems)
        if name in SYSTEMS:
            yield f"config: system_definitions.{name}: a built-in system has that name."


def _find_system_problems(system: SystemDefinition, feature_sets: list[str]) -> Iterator[str]:
    if system.predictions:
        if system.threshold is None:
            yield "`predictions` needs a `threshold`; a score above it is pathological."
        if system.model_dump(exclude={"predictions", "threshold"}, exclude_defaults=True):
            yield "`predictions` takes only a `threshold`."
        return
    if system.audio_estimator:
        for key in ("feature_sets", "estimator", "search", "encoder", "threshold"):
            if getattr(system, key) not in (None, (), {}):
                yield f"an `audio_estimator` takes no `{key}`."
        return
    if not system.feature_sets:
        yield "it needs `extends`, `feature_sets`, `audio_estimator` or `predictions`."
    if system.encoder and not ENCODER_FEATURE_SETS.intersection(system.feature_sets):
        yield "it sets `encoder`, but none of its feature sets has one."
    if system.threshold is not None:
        yield "`threshold` applies only to `predictions`."
    if not system.estimator and (system.parameters or system.search):
        yield "`parameters` and `search` need an `estimator`."
    for name in system.feature_sets:
        if name not in feature_sets:
            yield f"unknown feature set '{name}'. {format_suggestion(name, feature_sets)}"
    for key in sorted(system.parameters.keys() & system.search.keys()):
        yield f"'{key}' is in both `parameters` and `search`."
    candidate_count = math.prod(map(len, system.search.values()))
    if candidate_count > limits.MAX_SEARCH_CANDIDATES:
        yield (
            f"`search` has {candidate_count:,} combinations, over the limit of "
            f"{limits.MAX_SEARCH_CANDIDATES:,}."
        )
