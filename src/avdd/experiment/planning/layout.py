"""The paths that several rules share, and the names under which a job gets them as inputs.

The name of such an input is its kind and its key, joined by slashes: `cohort/svd/phrase`.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from avdd.experiment.config.keys import COMBINED_WEIGHTS, ExperimentKey, TaskKey
from avdd.experiment.datasets.loader import DatasetLoader

if TYPE_CHECKING:
    from avdd.experiment.studies.base import StudyInputs

type InputKind = Literal[
    "cohort", "combined", "features", "shared_band", "augmented", "fold", "model"
]
# Snakemake's `input` has this interface.
type NamedInputs = Mapping[str, Any]

RESULTS_DIRECTORY = Path("results")
# The wildcard `variant` of the files of the augmented copies; it is empty for the recordings'.
AUGMENTED_VARIANT = ".augmented"


@dataclass(frozen=True)
class Layout:
    """The directory of the Snakefile, and wildcard patterns relative to the working directory."""

    workflow_root: Path

    SYNTHETIC_AUDIO: ClassVar = "results/synthetic/{dataset}"
    PUBLISHED_LISTS: ClassVar = "results/published_lists"
    INSPECTED_AUDIO: ClassVar = "results/audio/{dataset}/{audio_type}/inspected.parquet"
    COHORT: ClassVar = "results/cohorts/{dataset}/{audio_type}.parquet"
    FEATURES: ClassVar = "results/features/{dataset}/{audio_type}/{feature_set}{variant}.parquet"
    SHARED_BAND_FEATURES: ClassVar = (
        "results/shared_band/{dataset}/{audio_type}/{partner}/{feature_set}{variant}.parquet"
    )
    # `{method}` is a balancing or a regression's target, and `{stem}` is `final` or `fold{k}`.
    MODEL: ClassVar = (
        "results/models/{dataset}/{audio_type}/{gender}/{system}/{method}/{stem}.model"
    )
    STUDY_FOLD: ClassVar = "results/studies/{study}/{dataset}/{audio_type}/{gender}/fold{fold}.npz"

    def get_synthetic_directory(self, dataset: str) -> str:
        """Return the directory of the audio of the demo corpus `dataset`."""
        return self.SYNTHETIC_AUDIO.format(dataset=dataset)


def format_input_name(kind: InputKind, *key: object) -> str:
    """Return the name of the input of `kind` with `key`."""
    return "/".join(map(str, (kind, *key)))


def _iter_inputs(inputs: NamedInputs, kind: InputKind) -> Iterator[tuple[list[str], str]]:
    for name, path in inputs.items():
        if name.startswith(f"{kind}/"):
            yield name.split("/")[1:], path


def create_loader(inputs: NamedInputs) -> DatasetLoader:
    """Return a loader of the cohorts and the features among a job's `inputs`."""

    def get_paths(kind: InputKind) -> dict[Any, str]:
        return {
            (TaskKey(dataset, audio_type), *(part or None for part in rest)): path
            for (dataset, audio_type, *rest), path in _iter_inputs(inputs, kind)
        }

    cohort_paths = {TaskKey(*key): path for key, path in _iter_inputs(inputs, "cohort")}
    combined_types = dict.fromkeys(key[1] for key, _ in _iter_inputs(inputs, "combined"))
    return DatasetLoader(
        cohort_paths,
        get_paths("features"),
        get_paths("shared_band"),
        get_paths("augmented"),
        list(combined_types or COMBINED_WEIGHTS),
    )


def create_study_inputs(inputs: NamedInputs, params: Any, thread_count: int) -> StudyInputs:
    """Return a study's files among a job's `inputs`, with its `experiments` and `settings`."""
    from avdd.experiment.studies.base import StudyInputs

    return StudyInputs(
        create_loader(inputs),
        params.experiments,
        params.settings,
        thread_count,
        inputs.get("predictions") or "",
        fold_paths={
            (ExperimentKey(*key), int(fold)): path
            for (*key, fold), path in _iter_inputs(inputs, "fold")
        },
        model_paths={
            (ExperimentKey(*key), system, balancing, int(fold)): path
            for (*key, system, balancing, fold), path in _iter_inputs(inputs, "model")
        },
    )
