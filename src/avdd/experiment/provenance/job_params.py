"""A job's params, with a digest that makes Snakemake rerun it when they or its code change."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Self

from avdd.core.fingerprint import find_imports, hash_code, hash_file, hash_values
from avdd.core.registry import Entry
from avdd.experiment.config.settings import Settings

type Dependencies = Iterable[object] | Callable[[Any], Iterable[object]]

# These select outputs or locate files; they change no output's content.
_SELECTION_KEYS = {"balancing", "systems", "system_definitions", "cache_directory"}


class JobDigest(NamedTuple):
    """A change to `full` reruns a job; a change to `data` also makes its old outputs stale."""

    full: str
    data: str

    def __str__(self) -> str:
        return f"{self.full}-{self.data}"

    @classmethod
    def parse(cls, text: str) -> Self:
        """Return the digest that `str` formatted as `text`."""
        return cls(*text.split("-"))


class Wildcards(dict[str, str]):
    """A job's wildcards, readable as attributes like those that Snakemake passes."""

    def __getattr__(self, name: str) -> str:
        return self[name]


class DigestParam:
    """The function of the wildcards that gives a rule's `digest` param; see `track_params`."""

    def __init__(self, script: Path, depends_on: Dependencies, params: Mapping[str, Any]) -> None:
        self._script = script
        self._depends_on = depends_on
        self._params = params
        self._digests: dict[frozenset[tuple[str, str]], str] = {}

    def __call__(self, wildcards: Any) -> str:
        """Return the formatted `JobDigest` of the job with `wildcards`."""
        # Snakemake evaluates params again when a job starts, and hashing a corpus is slow.
        key = frozenset(wildcards.items())
        if key not in self._digests:
            self._digests[key] = self._compute_digest(wildcards)
        return self._digests[key]

    def _compute_digest(self, wildcards: Any) -> str:
        dependencies = [
            hash_code(value.module_name) if isinstance(value, Entry) else value
            for value in _evaluate(self._depends_on, wildcards)
        ]
        values = {name: _evaluate(value, wildcards) for name, value in self._params.items()}
        data_digest = hash_values(_drop_selections(values))
        selections = [
            value
            for name, value in values.items()
            if name in _SELECTION_KEYS or isinstance(value, Settings)
        ]
        full_digest = hash_values(_hash_script(self._script), dependencies, selections, data_digest)
        return str(JobDigest(full_digest, data_digest))

    def compute_data_digest(self, wildcards: Mapping[str, str]) -> str:
        """Return `JobDigest.data` of the job with `wildcards`, without reading any code."""
        values = {
            name: _evaluate(value, Wildcards(wildcards)) for name, value in self._params.items()
        }
        return hash_values(_drop_selections(values))


def track_params(script: Path, depends_on: Dependencies = (), **params: Any) -> dict[str, Any]:
    """Return `params` and a `digest` param. Snakemake tracks neither imports nor typed params.

    Args:
        script: The job's script. The digest covers it and all that it imports from avdd.
        depends_on: Further values to cover. A registry `Entry` stands for its code.
        **params: Values, or functions of the job's wildcards, as `depends_on` may be too.
    """
    return {**params, "digest": DigestParam(script, depends_on, params)}


def _evaluate(value: Any, wildcards: Any) -> Any:
    return value(wildcards) if callable(value) else value


def _drop_selections(values: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: _drop_selections(dict(value)) if isinstance(value, Settings) else value
        for name, value in values.items()
        if name not in _SELECTION_KEYS
    }


@cache
def _hash_script(script: Path) -> str:
    return hash_values(hash_file(script), hash_code(*find_imports(script)))
