"""Running each fold of a study as a job of its own, which a cluster can spread over nodes.

A study does its fits inside `StudyInputs.map_folds`. A fold's job runs the study with a
`map_folds` that computes that fold alone, and stores the results in the order of the calls. The
study's own job makes the same calls, and gets those results back.
"""

import pickle
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, override

from avdd.core.errors import AvddError, InsufficientDataError
from avdd.core.io import PathLike, atomic_write
from avdd.experiment.config.keys import ExperimentKey
from avdd.experiment.config.registry import STUDIES
from avdd.experiment.datasets.dataset import Dataset
from avdd.experiment.studies.base import StudyInputs

type FoldPaths = Mapping[tuple[ExperimentKey, int], str]

_NUMPY_CONSTRUCTORS = {"dtype", "ndarray", "scalar", "_frombuffer", "_reconstruct"}


@dataclass
class SingleFoldInputs[StudySettings](StudyInputs[StudySettings]):
    """Inputs whose `map_folds` adds the result of `fold` to `results`; None if it has none."""

    fold: int = 1
    results: list[object] = field(default_factory=list)

    @override
    def map_folds[Result](
        self, dataset: Dataset, function: Callable[[int], Result], label: str
    ) -> dict[int, Result]:
        if self.fold in dataset.folds:
            try:
                self.results.append(function(self.fold))
            except InsufficientDataError:
                self.results.append(None)
        return {}


@dataclass
class StoredFoldInputs[StudySettings](StudyInputs[StudySettings]):
    """Inputs whose `map_folds` returns what `run_study_fold` wrote to `fold_paths`."""

    fold_paths: FoldPaths = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._results = {key: _iter_results(path) for key, path in self.fold_paths.items()}

    @override
    def map_folds[Result](
        self, dataset: Dataset, function: Callable[[int], Result], label: str
    ) -> dict[int, Result]:
        key = ExperimentKey(dataset.name, dataset.audio_type, dataset.gender)
        results = {fold: next(self._results[key, fold]) for fold in dataset.folds}

        def get_result(fold: int) -> Result:
            if results[fold] is None:
                raise InsufficientDataError(f"fold {fold} has too few speakers")
            return results[fold]

        return super().map_folds(dataset, get_result, label)


def run_study_fold(name: str, inputs: SingleFoldInputs, path: PathLike) -> None:
    """Compute `inputs.fold` of the study `name`, and write its results to `path`."""
    STUDIES[name].load().compute_tables(inputs)
    with atomic_write(path) as temporary_path:
        temporary_path.write_bytes(pickle.dumps(inputs.results))


class _ResultUnpickler(pickle.Unpickler):
    """Reads built-in containers, arrays and the studies' named tuples, and so runs no code."""

    @override
    def find_class(self, module: str, name: str) -> Any:
        value = getattr(sys.modules.get(module), name, None)
        is_numpy = module.partition(".")[0] == "numpy" and name in _NUMPY_CONSTRUCTORS
        is_named_tuple = module.startswith(f"{__package__}.") and hasattr(value, "_fields")
        if not (is_numpy or is_named_tuple):
            raise pickle.UnpicklingError(f"{module}.{name} is no part of a fold's result")
        return value


def _iter_results(path: str) -> Iterator[Any]:
    with Path(path).open("rb") as file:
        try:
            results = _ResultUnpickler(file).load()
        except (pickle.UnpicklingError, EOFError) as error:
            raise AvddError(f"{path} cannot be read ({error}). Delete it and run again.") from None
    yield from results
