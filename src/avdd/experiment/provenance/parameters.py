"""The hashes of a job's params. Snakemake tracks neither imported code nor typed params."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from avdd.core.fingerprint import hash_values
from avdd.experiment.config.settings import Settings

type WildcardValues = Mapping[str, str]
# From a job's wildcards and the path of its output, to the value of `OutputRecord.parts`.
type PartsFunction = Callable[[Any, str], Mapping[str, str] | None]

# Config keys that say which results to compute, or where. They change no result's value.
_SELECTION_KEYS = frozenset({
    "datasets", "test_datasets", "audio_types", "genders", "systems", "balancing", "studies",
    "targets", "repeats", "tsne", "max_excluded", "shard_size", "cache_directory",
})  # fmt: skip


class Wildcards(dict[str, str]):
    """A job's wildcards, readable as attributes like those that Snakemake passes."""

    def __getattr__(self, name: str) -> str:
        return self[name]


@dataclass(frozen=True, eq=False)
class _RerunOnly:
    value: Any

    def __call__(self, wildcards: Any) -> Any:
        return _evaluate(self.value, wildcards)


def rerun_only(value: Any) -> Callable[[Any], Any]:
    """Mark a param that only selects results: a change reruns its job, and makes nothing stale."""
    return _RerunOnly(value)


def create_hash_param(function: Callable[[Any], object]) -> Callable[[Any], object]:
    """Return a param that is the hash of `function(wildcards)`, or of each value of a mapping."""
    digests: dict[frozenset[tuple[str, str]], object] = {}

    # Snakemake evaluates params again when a job starts, and hashing a corpus is slow.
    def get_digest(wildcards: Any) -> object:
        if (key := frozenset(wildcards.items())) not in digests:
            value = function(wildcards)
            digests[key] = (
                {str(name): hash_values(item) for name, item in value.items()}
                if isinstance(value, Mapping)
                else hash_values(value)
            )
        return digests[key]

    return get_digest


@dataclass(frozen=True, eq=False)
class Tracker:
    """The `digest` param of a rule whose outputs are recorded; `track` gives the attributes."""

    params: Mapping[str, Any]
    code: Iterable[object] | Callable[[Any], Iterable[object]]
    is_data: bool
    hash_parts: PartsFunction
    forces_inputs: bool
    _digests: dict[frozenset[tuple[str, str]], str] = field(default_factory=dict)

    def __call__(self, wildcards: Any) -> str:
        """Return the hash of all params of the job with `wildcards`."""
        if (key := frozenset(wildcards.items())) not in self._digests:
            values = {name: _evaluate(value, wildcards) for name, value in self.params.items()}
            self._digests[key] = hash_values(values)
        return self._digests[key]

    def get_code(self, wildcards: WildcardValues) -> list[object]:
        """Return `code` for the job with `wildcards`."""
        return list(_evaluate(self.code, Wildcards(wildcards)))

    def hash_settings(self, wildcards: WildcardValues) -> dict[str, str]:
        """Return the hash of each value that determines the results of the job with `wildcards`.

        A `Settings` or a mapping has one hash per key, so that a run that asks for fewer systems
        has fewer hashes, and no other hashes. A param that this run cannot evaluate has none.
        """
        hashes = {}
        for name, param in self.params.items():
            if not isinstance(param, _RerunOnly):
                # An earlier run's job may name a task, a system or a file that this run lacks.
                with suppress(Exception, SystemExit):
                    values = _flatten(name, _evaluate(param, Wildcards(wildcards)))
                    hashes |= {key: hash_values(value) for key, value in values}
        return hashes


def track(
    *,
    code: Iterable[object] | Callable[[Any], Iterable[object]] = (),
    is_data: bool = False,
    hash_parts: PartsFunction = lambda _wildcards, _path: None,
    forces_inputs: bool = False,
    **params: Any,
) -> dict[str, Any]:
    """Return the params of a rule whose outputs are recorded, protected and checked for staleness.

    Args:
        code: What the job runs besides its imports: registry entries, and hashes of templates and
            library versions. A change reruns the job, and makes nothing stale.
        is_data: Whether what is made from the outputs depends on their content, and not on this
            job's params. They must be the same whichever results a run selects, or have parts.
        hash_parts: Hashes each part of an `is_data` output that has fewer parts in a run for fewer
            results. What was made from it is stale only if a part of both versions differs.
        forces_inputs: Whether forcing the job also forces those that write its inputs.
        **params: Values, or functions of the wildcards. A change reruns the job, and makes all that
            was made from its old outputs stale, unless it is marked `rerun_only`.
    """
    return {**params, "digest": Tracker(params, code, is_data, hash_parts, forces_inputs)}


def _evaluate(value: Any, wildcards: Any) -> Any:
    return value(wildcards) if callable(value) else value


def _flatten(name: str, value: object) -> Iterator[tuple[str, object]]:
    if isinstance(value, Settings):
        for key, item in value:
            if isinstance(item, Mapping):
                yield from _flatten(f"{name}.{key}", item)
            elif key not in _SELECTION_KEYS:
                yield f"{name}.{key}", item
    elif isinstance(value, Mapping):
        yield from ((f"{name}.{key}", item) for key, item in value.items())
    else:
        yield name, value
