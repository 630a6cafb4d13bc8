"""What the DAG must know of the user's feature sets and systems."""

from collections.abc import Collection, Iterable, Iterator
from functools import cache
from pathlib import Path

from avdd.core.errors import AvddError
from avdd.core.formatting import format_list
from avdd.core.sources import FileSource
from avdd.core.user_code import hash_user_code
from avdd.experiment.config.keys import get_base_name
from avdd.experiment.config.loading import Config
from avdd.experiment.config.settings import SystemDefinition
from avdd.features.user_function import hash_function_inputs

# Every job of a system or a feature set asks for the same digest.
get_code_digest = cache(hash_user_code)


def match_any(names: Iterable[str], excluded: Collection[str] = ()) -> str:
    """Return a wildcard constraint for `names` without `excluded`, which may leave none."""
    return "|".join(name for name in names if name not in excluded) or "(?!)"


def get_file_signature(path: Path) -> str:
    """Return text that changes when the file at `path` is replaced, even by an older one."""
    return FileSource(str(path)).get_signature()


def hash_user_estimators(config: Config, systems: Iterable[str]) -> dict[str, object]:
    """Return the digest of the code of each user's estimator among `systems`."""
    return {
        name: get_code_digest(definition.estimator_name)
        for name in systems
        if (definition := config.system_definitions.get(name)) and definition.estimator_name
    }


def find_own_method_problems(config: Config, feature_sets: Iterable[str]) -> Iterator[str]:
    """Yield what would stop a job of the user's systems, so that it shows before extraction."""
    for name in config.systems:
        system = config.get_system(name)
        if isinstance(system, SystemDefinition):
            try:
                _check_system(system, config)
            except AvddError as error:
                yield f"config: system_definitions.{name}: {error}"
    for name in feature_sets:
        if feature_set := config.feature_sets.get(get_base_name(name)):
            try:
                _check_file(feature_set.table)
                if function := feature_set.get_function():
                    hash_user_code(function.name)
                    hash_function_inputs(function)
            except AvddError as error:
                yield f"config: feature_sets.{name}: {error}"


def iter_audio_system_notes(config: Config) -> Iterator[str]:
    """Yield what each `audio_estimator` among the systems of `config` goes without."""
    for name in (name for name in config.systems if name in config.audio_systems):
        yield f"{name} has scores but no model: an audio estimator cannot be stored without pickle"
        if skipped := [n for n in config.balancing if n not in config.get_balancings(name)]:
            yield f"{name} is skipped under {format_list(skipped)}: it takes weights, not samplers"


def _check_system(system: SystemDefinition, config: Config) -> None:
    _check_file(system.predictions)
    if system.estimator_name:
        from avdd.experiment.training.user_estimators import check_definition

        check_definition(system, config)


def _check_file(path: Path | None) -> None:
    if path and not path.is_file():
        raise AvddError(f"there is no file {path}.")
