"""Grouping diagnoses, by a published taxonomy from divr-diagnosis or by the config's groups."""

from collections.abc import Callable, Mapping
from functools import cache

import pandas as pd
from divr_diagnosis import diagnosis_maps

from avdd.core.constants import HEALTHY
from avdd.experiment.config.settings import DiagnosisGrouping

# Level 1 nodes of the taxonomies that are not voice disorders, or that are unclassified.
_UNGROUPED_NODES = (
    "normal", "pathological", "unclassified", "unclassified_pathology", "non_laryngeal",
)  # fmt: skip

# From a lower-case diagnosis to its group, or to "" if it has none.
type _GroupLookup = Callable[[str], str]


def assign_groups(cases: pd.DataFrame, settings: DiagnosisGrouping) -> tuple[pd.Series, list[str]]:
    """Return the group of each of `cases` ("" if excluded), and notes on the rules applied."""
    diagnoses = cases.diagnosis[cases.is_pathological].map(_split_diagnoses)
    get_group, source = _create_config_lookup(settings.groups), "the config's own groups"
    if not settings.groups:
        get_group = _create_taxonomy_lookup(settings.taxonomy, settings.level)
        taxonomy_name = settings.taxonomy.replace("_", " ")
        source = f"level {settings.level} of {taxonomy_name}, as divr-diagnosis gives it"
        classified_count = sum(any(map(get_group, names)) for names in diagnoses)
        if classified_count < sum(map(bool, diagnoses)) / 2:
            get_group = str
            source = "their own names, as the taxonomy classifies under half of them"
    candidates = diagnoses.map(lambda names: set(map(get_group, names)) - {""})
    groups = candidates.map(lambda names: min(names) if len(names) == 1 else "")
    groups = groups.reindex(cases.index, fill_value=HEALTHY)
    speaker_counts = cases.speaker.groupby(groups).transform("nunique")
    is_rare = (groups != "") & (speaker_counts < settings.min_speakers)
    excluded_counts = {
        "with no diagnosis that has a group": (candidates.map(len) == 0).sum(),
        "with diagnoses in several groups": (candidates.map(len) > 1).sum(),
        f"in groups of under {settings.min_speakers} speakers": is_rare.sum(),
    }
    notes = [f"diagnoses are grouped by {source}"]
    notes += [
        f"{count} recordings {reason} are excluded"
        for reason, count in excluded_counts.items()
        if count
    ]
    return groups.where(~is_rare, ""), notes


def _split_diagnoses(diagnosis: str) -> list[str]:
    return [name for part in diagnosis.split(";") if (name := part.strip().lower())]


def _create_config_lookup(members: Mapping[str, tuple[str, ...]]) -> _GroupLookup:
    groups = {name.strip().lower(): group for group, names in members.items() for name in names}
    return lambda name: groups.get(name, "")


@cache
def _create_taxonomy_lookup(taxonomy: str, level: int) -> _GroupLookup:
    tree = getattr(diagnosis_maps, taxonomy)()

    @cache
    def get_group(name: str) -> str:
        if name not in tree or tree[name].root.name != "pathological":
            return ""
        if tree[name].at_level(1).name in _UNGROUPED_NODES:
            return ""
        return tree[name].at_level(level).name.replace("_", " ")

    return get_group
