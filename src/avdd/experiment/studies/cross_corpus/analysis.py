"""Each pair of corpora, and each corpus against all the others. The module implements `Study`."""

from collections.abc import Iterator, Sequence
from itertools import permutations

import numpy as np

from avdd.core.constants import SYNTHETIC_CAVEAT
from avdd.experiment.config.keys import ExperimentKey
from avdd.experiment.config.settings import CrossCorpusSettings
from avdd.experiment.datasets.dataset import Dataset
from avdd.experiment.datasets.inspection import combine_band_rates
from avdd.experiment.studies import base
from avdd.experiment.studies.base import Row, StudyInputs, Tables
from avdd.experiment.studies.cross_corpus.presentation import (
    build_display_tables,
    format_findings,
    plot_results,
)
from avdd.experiment.studies.cross_corpus.training import (
    CrossValidatedScores,
    cross_validate,
    merge_sources,
    train_source_models,
)
from avdd.experiment.studies.cross_corpus.transfer import (
    CALIBRATION_SPEAKER_COUNT,
    DRAW_COUNT,
    TargetCorpus,
)

__all__ = [
    "DESCRIPTION",
    "TITLE",
    "build_display_tables",
    "format_findings",
    "plot_results",
    "summarize",
]

TITLE = "Cross-corpus evaluation: generalisation to another corpus"
DESCRIPTION = (
    "A model is trained on one corpus, or on all the others, and tested on all of another, at "
    "their shared bandwidth. Its decisions are validated as avdd predict validates them, and a "
    "decline counts as half an error. It is then calibrated as avdd calibrate does, on up to "
    f"{CALIBRATION_SPEAKER_COUNT} healthy speakers of the test corpus, who are not scored; those "
    f"figures are means over {DRAW_COUNT} draws. The within-corpus UAR is the test corpus's own "
    "cross-validation. An AUC above chance with a UAR at chance means that the ranking of voices "
    "transfers, but the decision threshold does not."
)


def summarize(inputs: StudyInputs[CrossCorpusSettings]) -> Tables:
    """Return `cross_corpus`: one row per training set, test corpus, system and balancing."""
    groups: dict[tuple[str, str], list[ExperimentKey]] = {}
    for key in inputs.experiments:
        if key.audio_type != "combined":
            groups.setdefault((key.audio_type, key.gender), []).append(key)
    rows: list[Row] = []
    for system in inputs.select_systems(base.Scope()):
        for keys in groups.values():
            comparison = _CorpusComparison(inputs, system, keys)
            for source, target in permutations(keys, 2):
                rows += comparison.evaluate_transfer([source], target)
            for target in keys if len(keys) > 2 else []:
                rows += comparison.evaluate_transfer([key for key in keys if key != target], target)
    if not rows:
        inputs.notes.append("it needs two datasets with an audio type in common")
    return {"cross_corpus": base.create_table(rows)}


class _CorpusComparison:
    """One system on the experiments `keys`, which share an audio type and a gender."""

    def __init__(
        self, inputs: StudyInputs[CrossCorpusSettings], system: str, keys: Sequence[ExperimentKey]
    ) -> None:
        self._inputs, self._system = inputs, system
        self._band_rates = {
            key: int(inputs.loader.load_dataset(key).rows.band_rate.iloc[0]) for key in keys
        }
        self._scores: dict[tuple[str, int, int], CrossValidatedScores] = {}

    def evaluate_transfer(
        self, source_keys: Sequence[ExperimentKey], target_key: ExperimentKey
    ) -> Iterator[Row]:
        """Yield a row per balancing, for training on `source_keys` and testing on `target_key`."""
        settings, notes = self._inputs.settings, self._inputs.notes
        band_rate = combine_band_rates(self._band_rates[key] for key in (*source_keys, target_key))
        target, *sources = (self._load(key, band_rate) for key in (target_key, *source_keys))
        source = merge_sources(sources, target)
        if shared_count := sum(len(each.cases) for each in sources) - len(source.cases):
            notes.append(
                f"{shared_count:,} recordings of {source.name} are not trained on for "
                f"{target.name} (audio type: {source.audio_type}), since their speakers are in "
                "another of these corpora too"
            )
        if source.rows.is_pathological.nunique() < 2:
            return
        if not (source_scores := self._cross_validate(source, band_rate)):
            return
        within_scores = self._cross_validate(target, band_rate)
        corpus = TargetCorpus(target, settings.seed)
        if not corpus.calibration_draws:
            notes.append(f"{target.name} has too few healthy speakers to test site calibration")
        models = train_source_models(source, self._system, source_scores, settings)
        for balancing, model in models.items():
            uar_within = np.nan
            if within_scores:
                is_correct = (within_scores[balancing] > 0) == corpus.is_pathological
                uar_within = corpus.bootstrap.compute_uar(is_correct)[0]
            yield {
                **base.get_key_columns(target, system=self._system, balancing=balancing),
                "trained_on": source.name,
                "design": "pair" if len(sources) == 1 else "leave_one_corpus_out",
                **corpus.evaluate_model(model),
                "uar_within": uar_within,
                "bandwidth_hz": band_rate // 2,
                "caveat": SYNTHETIC_CAVEAT if source.caveat == SYNTHETIC_CAVEAT else target.caveat,
            }

    def _load(self, key: ExperimentKey, band_rate: int) -> Dataset:
        """Load `key` with the features that were extracted for any partner at `band_rate`."""
        partner = next(
            other.dataset
            for other, other_rate in self._band_rates.items()
            if other != key and combine_band_rates([self._band_rates[key], other_rate]) == band_rate
        )
        inputs = self._inputs
        dataset = inputs.loader.load_training_dataset(key, self._system, inputs.settings, partner)
        if any(table.spec.options.is_imported for table in dataset.features[key.audio_type]):
            inputs.notes.append(f"{self._system}: features from a table keep their own bandwidth")
        return dataset

    def _cross_validate(self, dataset: Dataset, band_rate: int) -> CrossValidatedScores:
        # A source that has lost no speaker has the same scores as that corpus as a target.
        key = dataset.name, hash(tuple(dataset.cases.digest)), band_rate
        if key not in self._scores:
            self._scores[key] = cross_validate(dataset, self._system, self._inputs)
        return self._scores[key]
