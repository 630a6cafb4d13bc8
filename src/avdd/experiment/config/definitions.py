"""Checking the config's `feature_sets` and `system_definitions`, without importing their code."""

import math
from collections.abc import Iterator, Mapping

from avdd.core import limits
from avdd.core.errors import format_suggestion
from avdd.experiment.config.registry import SYSTEMS
from avdd.experiment.config.settings import FeatureSetDefinition, SystemDefinition
from avdd.features.registry import FEATURE_SETS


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
        if system.feature_sets or system.estimator or system.parameters or system.search:
            yield "`predictions` takes only a `threshold`."
        return
    if not system.feature_sets:
        yield "it needs `feature_sets` or `predictions`."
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
