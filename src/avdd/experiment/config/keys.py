"""Identifiers of experiments and their data, passed between stages in place of parsed paths."""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import NamedTuple

from avdd.features.registry import VALIDATION_FEATURE_SET

GENDERS = ("male", "female", "both")
# The `kind` of a corpus that joins other corpora.
POOL_KIND = "pool"
SYNTHETIC_CAVEAT = "synthetic voices"
SHARED_SPEAKERS_CAVEAT = "speakers shared between training and test"
# The weight of each audio type in the default `combined` score. Fixed in advance, never tuned.
COMBINED_WEIGHTS = {"vowel_a": 0.3, "phrase": 0.7}
_COPIES_QUALIFIER = "copies-"


class Design(StrEnum):
    """How a dataset's test scores are obtained."""

    FOLDS = "folds"
    LEAVE_ONE_SPEAKER_OUT = "leave_one_speaker_out"
    FIXED = "fixed"


class TaskKey(NamedTuple):
    """The recordings of one audio type (never `combined`) in one dataset."""

    dataset: str
    audio_type: str


class ExperimentKey(NamedTuple):
    """The rows that one cross-validation runs on."""

    dataset: str
    audio_type: str
    gender: str


class Coverage(NamedTuple):
    """How many recordings of a task its whole corpus has, and how many of those are on disk."""

    listed_count: int
    present_count: int


class Shard(NamedTuple):
    """Part `number` of `total` interleaved parts of a table, counted from 1."""

    number: int
    total: int


class Split(NamedTuple):
    """One training and test set: a fold of one repeat of the cross-validation. Both start at 1."""

    fold: int
    repeat: int = 1

    @property
    def wildcard(self) -> str:
        """What follows `fold` in the split's file names: `3`, or `3_repeat2`."""
        return f"{self.fold}_repeat{self.repeat}" if self.repeat > 1 else str(self.fold)


def get_components(audio_type: str, combined_types: Sequence[str]) -> Sequence[str]:
    """Return the audio types whose recordings make up `audio_type`."""
    return combined_types if audio_type == "combined" else [audio_type]


def get_tasks(keys: Iterable[ExperimentKey], combined_types: Sequence[str]) -> list[TaskKey]:
    """Return the distinct tasks whose recordings the experiments `keys` use, in order."""
    tasks = (
        TaskKey(key.dataset, audio_type)
        for key in keys
        for audio_type in get_components(key.audio_type, combined_types)
    )
    return list(dict.fromkeys(tasks))


def has_fixed_weights(combined_types: Iterable[str]) -> bool:
    """Return whether `combined` is the default: complete visits, under `COMBINED_WEIGHTS`."""
    return set(combined_types) == COMBINED_WEIGHTS.keys()


def qualify_feature_set(
    name: str, preprocessing: str | None, encoder_hash: str | None, simulation_hash: str | None
) -> str:
    """Return the name of the files of the feature set `name` under a system's own settings."""
    qualifiers = [
        preprocessing,
        encoder_hash and f"encoder-{encoder_hash[:8]}",
        simulation_hash and f"{_COPIES_QUALIFIER}{simulation_hash[:8]}",
    ]
    return "@".join([name, *filter(None, qualifiers)])


def get_base_name(feature_set: str) -> str:
    """Return `feature_set` without the qualifiers of `qualify_feature_set`."""
    return feature_set.partition("@")[0]


def get_validation_feature_set(feature_sets: Iterable[str]) -> str:
    """Return the validators' feature set that has the same augmented copies as `feature_sets`."""
    qualifiers = next(iter(feature_sets), "").split("@")[1:]
    copies = [text for text in qualifiers if text.startswith(_COPIES_QUALIFIER)]
    return "@".join([VALIDATION_FEATURE_SET, *copies])
