"""The sentences of the methods paragraph that describe the corpora and their audio."""

from collections.abc import Iterator

import pandas as pd

from avdd.core.constants import LABELS
from avdd.core.formatting import format_count, format_list, format_title, get_display_name
from avdd.experiment.config.loading import Config
from avdd.experiment.config.settings import CorpusSettings
from avdd.experiment.reporting.manuscript.citations import cite

_CORPUS_DESCRIPTIONS = {
    "demo": "synthetic voices, which say nothing about real patients",
    "svd": f"the Saarbrücken Voice Database{cite('svd')}",
    "avfad": f"the Advanced Voice Function Assessment Databases{cite('jesus2017')}",
    "voiced": f"the VOICED database{cite('cesari2018', 'goldberger2000')}",
    "pvqd": f"the Perceptual Voice Qualities Database{cite('walden2022')}",
}


def describe_dataset(name: str, config: Config, cohort: pd.DataFrame) -> Iterator[str]:
    """Yield the source, counts and exclusions of the dataset `name`, from its `cohort`."""
    settings = config.corpora[name]
    source = _describe_corpus(settings)
    if settings.members:
        members = format_list(_describe_corpus(config.corpora[each]) for each in settings.members)
        source = f"a pool of {members}{_describe_selection(settings)}"
    if name == settings.kind:
        yield f"We used {source}."
    else:
        yield f"The {get_display_name(name)} dataset came from {source}."
    for audio_type, rows in cohort.groupby("audio_type", sort=False):
        usable, reasons = rows[rows.reason == ""], rows.reason[rows.reason != ""].value_counts()
        counts = format_list(
            f"{format_count(len(each), f'{label or "unlabelled"} recording')} of "
            f"{format_count(each.speaker.nunique(), 'speaker')}"
            for label in (*LABELS, "")
            if len(each := usable[usable.label == label])
        )
        subject = f"Its {get_display_name(str(audio_type))} task"
        if audio_type == "recording":
            subject = "It"
        exclusions = "none was excluded"
        if len(reasons):
            causes = ", ".join(f"{format_title(str(r))}: {n:,}" for r, n in reasons.items())
            exclusions = f"we excluded {reasons.sum():,} more ({causes})"
        yield f"{subject} had {counts}; {exclusions}."


def _describe_corpus(settings: CorpusSettings) -> str:
    return _CORPUS_DESCRIPTIONS.get(settings.kind, "our own recordings") + _describe_selection(
        settings
    )


def _describe_selection(settings: CorpusSettings) -> str:
    selection, criteria = settings.selection, []
    if selection.min_age is not None:
        criteria.append(f"aged at least {selection.min_age:g}")
    if selection.max_age is not None:
        criteria.append(f"aged at most {selection.max_age:g}")
    if selection.visits == "first":
        criteria.append("first visits only")
    if selection.diagnoses:
        criteria.append(f"patients with {' or '.join(selection.diagnoses)}")
    if selection.exclude_diagnoses:
        criteria.append(f"no patients with {' or '.join(selection.exclude_diagnoses)}")
    if settings.exclude:
        criteria.append(f"excluded speaker or recording IDs: {len(settings.exclude):,}")
    return f" ({'; '.join(criteria)})" if criteria else ""


def describe_audio(config: Config, cohorts: pd.DataFrame) -> str:
    """Return the preprocessing of `config`, and the bandwidth of each dataset in `cohorts`."""
    usable = cohorts[cohorts.reason == ""]
    limits = [
        f"{rate / 2000:g} kHz for {get_display_name(name)}"
        for name, rate in usable[["dataset", "band_rate"]].drop_duplicates().to_numpy()
    ]
    steps = "resampled to 16 kHz"
    if config.preprocessing == "standard":
        steps = f"trimmed of silence and long pauses, scaled to a fixed RMS level and {steps}"
    return f"Audio was {steps}, with a bandwidth of {format_list(limits)}."
