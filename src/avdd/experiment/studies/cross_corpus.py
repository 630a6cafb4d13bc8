"""Each pair of corpora, and each corpus against all the others. The module implements `Study`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from avdd.core.formatting import format_list, format_percent, get_display_name
from avdd.experiment.config.keys import SYNTHETIC_CAVEAT, ExperimentKey
from avdd.experiment.config.settings import TransferSettings
from avdd.experiment.datasets.dataset import Dataset
from avdd.experiment.datasets.feature_store import FeatureTable, concatenate_tables
from avdd.experiment.evaluation.bootstrap import SpeakerBootstrap, summarize_replicates
from avdd.experiment.evaluation.matching import compute_usable_matching_weights
from avdd.experiment.evaluation.metrics import compute_metrics
from avdd.experiment.reporting import display
from avdd.experiment.reporting.figures import style
from avdd.experiment.studies import base
from avdd.experiment.studies.base import Row, Scope, StudyInputs, Tables
from avdd.experiment.studies.transfer import (
    HeldOutCorpus,
    TransferTrainer,
    get_disjoint_speaker_mask,
)
from avdd.inference.site_adaptation import (
    MIN_SPEAKER_COUNT,
    SiteRecordings,
    SiteSample,
    adapt_to_site,
)
from avdd.models.model import Detector

_SITE_SPEAKER_COUNT = 20
_DRAW_COUNT = 20
_MIN_SCORED_HEALTHY_SPEAKERS = 10
_STAGE_METRICS = ["auc", "specificity", "sensitivity", "decline_rate", "uar_matched", "auc_matched"]

TITLE = "Cross-corpus evaluation: generalisation to another corpus"
DESCRIPTION = (
    "A model is trained on one corpus, or on all the others, and tested on all of another, at "
    "their shared bandwidth. Every recording is scored; the decline rate is the share that avdd "
    "predict would decline. The model is then calibrated as avdd calibrate does, on up to "
    f"{_SITE_SPEAKER_COUNT} healthy speakers of the test corpus, who are not scored; those "
    f"figures are means over {_DRAW_COUNT} draws. The within-corpus UAR is the test corpus's own "
    "cross-validation. An AUC above chance with a UAR at chance means that the ranking of voices "
    "transfers, but the decision threshold does not."
)
# Each UAR column, with its legend entry, marker, color and vertical offset.
_MARKS = (
    ("uar_uncalibrated", "uncalibrated (95% CI)", "o", style.RED, -0.15),
    ("uar_calibrated", "calibrated (95% CI)", "D", style.BLUE, 0.15),
)


def summarize(inputs: StudyInputs[TransferSettings]) -> Tables:
    """Return `cross_corpus`: one row per training set, test corpus, system and balancing."""
    scope = Scope(includes_combined=False)
    groups: dict[tuple[str, str], list[ExperimentKey]] = {}
    for key in inputs.select_experiments(scope):
        groups.setdefault((key.audio_type, key.gender), []).append(key)
    rows: list[Row] = []
    for system in inputs.select_systems(scope):
        for keys in groups.values():
            trainer = TransferTrainer(inputs, system)
            for source, target in permutations(keys, 2):
                rows += _evaluate_transfer(trainer, [source], target)
            for target in keys if len(keys) > 2 else []:
                rows += _evaluate_transfer(trainer, [key for key in keys if key != target], target)
    if not rows:
        inputs.notes.append("it needs two datasets with an audio type in common")
    return {"cross_corpus": base.create_table(rows)}


def _evaluate_transfer(
    trainer: TransferTrainer, source_keys: Sequence[ExperimentKey], target_key: ExperimentKey
) -> Iterator[Row]:
    """Yield a row per balancing, for training on `source_keys` and testing on `target_key`."""
    notes = trainer.inputs.notes
    target, *sources = trainer.load_datasets([target_key, *source_keys])
    source = merge_sources(sources, target)
    if shared_count := sum(len(dataset.cases) for dataset in sources) - len(source.cases):
        notes.append(
            f"{shared_count:,} recordings of {source.name} are not trained on for "
            f"{target.name} (audio type: {source.audio_type}), since their speakers are in "
            "another of these corpora too"
        )
    if source.rows.is_pathological.nunique() < 2 or not (models := trainer.train_models(source)):
        return
    within_scores = trainer.cross_validate(target)
    corpus = TargetCorpus(target, trainer.inputs.settings.seed)
    if not corpus.site_samples:
        notes.append(f"{target.name} has too few healthy speakers to test site calibration")
    for balancing, model in models.items():
        uar_within = np.nan
        if within_scores:
            is_correct = (within_scores[balancing] > 0) == corpus.is_pathological
            uar_within = corpus.bootstrap.compute_uar(is_correct)[0]
        yield {
            **base.get_key_columns(target, system=trainer.system, balancing=balancing),
            "trained_on": source.name,
            "design": "pair" if len(sources) == 1 else "leave_one_corpus_out",
            **corpus.evaluate_model(model),
            "uar_within": uar_within,
            "bandwidth_hz": int(target.rows.band_rate.iloc[0]) // 2,
            "caveat": SYNTHETIC_CAVEAT if source.caveat == SYNTHETIC_CAVEAT else target.caveat,
        }


def merge_sources(sources: Sequence[Dataset], target: Dataset) -> Dataset:
    """Return one dataset of the rows of `sources` whose speakers are not in `target`.

    All have one audio type and one bandwidth. A speaker of several `sources` is taken from the
    first, and so stays in one fold.
    """

    def merge_tables(tables: Sequence[FeatureTable]) -> FeatureTable:
        return concatenate_tables(
            [
                replace(table, recordings=[f"{source.name}:{name}" for name in table.recordings])
                for source, table in zip(sources, tables, strict=True)
            ]
        )

    parts, excluded_cases = [], target.cases
    for source in sources:
        speakers = source.cases.speaker[get_disjoint_speaker_mask(source.cases, excluded_cases)]
        rows, prefix = source.rows[source.rows.speaker.isin(speakers)], f"{source.name}:"
        parts.append(rows.assign(recording=prefix + rows.recording, speaker=prefix + rows.speaker))
        excluded_cases = pd.concat([excluded_cases, source.cases])
    rows = pd.concat(parts, ignore_index=True)
    is_case = rows.case >= 0
    audio_type = target.audio_type
    by_feature_set = zip(*(source.features[audio_type] for source in sources), strict=True)
    return Dataset(
        " + ".join(source.name for source in sources),
        audio_type,
        target.gender,
        rows.assign(case=(is_case.cumsum() - 1).where(is_case, -1)),
        {audio_type: [merge_tables(tables) for tables in by_feature_set]},
        {
            name: merge_tables([source.validation_features[name] for source in sources])
            for name in target.validation_features
        },
    )


@dataclass(frozen=True)
class TargetCorpus(HeldOutCorpus):
    """A test corpus of one audio type, on whose healthy speakers a model is also calibrated."""

    seed: int

    @cached_property
    def is_pathological(self) -> np.ndarray:
        """The label of each case."""
        return self.dataset.cases.is_pathological.to_numpy()

    @cached_property
    def bootstrap(self) -> SpeakerBootstrap:
        """The resamples of its speakers."""
        return SpeakerBootstrap(self.dataset.cases, self.seed)

    @cached_property
    def site_samples(self) -> list[np.ndarray]:
        """The case indices of each site calibration: one case of each of 10 to 20 controls."""
        cases, rng = self.dataset.cases, np.random.default_rng(self.seed)
        controls = cases[~cases.speaker.isin(cases.speaker[cases.is_pathological])]
        indices = controls.drop_duplicates("speaker").index.to_numpy()
        count = min(_SITE_SPEAKER_COUNT, len(indices) - _MIN_SCORED_HEALTHY_SPEAKERS)
        if count < MIN_SPEAKER_COUNT:
            return []
        return [rng.choice(indices, count, replace=False) for _ in range(_DRAW_COUNT)]

    def evaluate_model(self, model: Detector) -> dict[str, float]:
        """Return the metric columns of cross_corpus.csv for `model`."""
        labels, audio_type = self.is_pathological, self.dataset.audio_type
        scores = model.audio_type_models[audio_type].scorer(self.inputs[audio_type][1].features)
        metrics = compute_metrics(labels, scores)
        uar = self.bootstrap.compute_uar((scores > 0) == labels, np.ones(len(labels)))
        calibrated = [self.calibrate_model(model, indices) for indices in self.site_samples]
        return {
            **summarize_replicates("uar", uar),
            **{name: metrics[name] for name in ("auc", "recall_healthy", "recall_pathological")},
            **self._summarize_stage("uncalibrated", [(model, np.ones(len(labels), bool))]),
            **self._summarize_stage("calibrated", calibrated),
            "calibration_speakers": max(map(len, self.site_samples), default=0),
        }

    def calibrate_model(self, model: Detector, indices: np.ndarray) -> tuple[Detector, np.ndarray]:
        """Return `model` calibrated on the cases `indices`, and the mask of the other speakers."""
        order, speakers = np.arange(len(indices)), self.dataset.cases.speaker
        features, descriptors, seconds = self.inputs[self.dataset.audio_type][1]
        recordings = SiteRecordings(
            features[indices], descriptors[indices], seconds[indices], order
        )
        sample = SiteSample(
            {self.dataset.audio_type: recordings}, np.zeros(len(order), bool), order
        )
        return adapt_to_site(model, sample), ~speakers.isin(speakers[indices]).to_numpy()

    def _summarize_stage(
        self, stage: str, draws: Sequence[tuple[Detector, np.ndarray]]
    ) -> dict[str, float]:
        """Average over `draws`, each a model and the mask of the cases that it is scored on."""
        rows = []
        correct_counts, counts = np.zeros((2, len(self.is_pathological)))
        for model, mask in draws:
            decisions, labels = self.classify(model), self.is_pathological[mask]
            scores = decisions.scores[mask]
            correct_counts[mask] += (scores > 0) == labels
            counts[mask] += 1
            metrics = compute_metrics(labels, scores)
            row = [metrics[name] for name in ("auc", "recall_healthy", "recall_pathological")]
            row.append(float(np.mean(decisions.decline_reasons[mask] != "")))
            weights = compute_usable_matching_weights(self.dataset.cases[mask], labels)
            matched = {} if weights is None else compute_metrics(labels, scores, weights)
            rows.append([*row, matched.get("uar"), matched.get("auc")])
        means = pd.DataFrame(rows, columns=_STAGE_METRICS, dtype=float).mean()
        uar = self.bootstrap.compute_uar(correct_counts / counts.clip(1), counts) if draws else None
        return summarize_replicates(f"uar_{stage}", uar) | {
            f"{name}_{stage}": mean for name, mean in means.items()
        }


def _format_sources(row: Any) -> str:
    return format_list(map(get_display_name, row.trained_on.split(" + ")))


def format_findings(tables: Tables) -> Iterator[str]:
    """Yield a paragraph per training set, test corpus and system, for the first balancing."""
    for rows in base.group_by_experiment(tables["cross_corpus"], "trained_on", "system"):
        row = rows.iloc[0]
        uars = [
            f"{display.format_estimate(row, f'uar_{stage}')} {phrase}, where "
            f"{format_percent(row[f'decline_rate_{stage}'], 0)}% would be declined"
            for stage, phrase in (("uncalibrated", "as trained"), ("calibrated", "once calibrated"))
            if not np.isnan(row[f"uar_{stage}"])
        ]
        yield (
            f"{display.format_subject(row)}: trained on {_format_sources(row)}, the AUC is "
            f"{format_percent(row.auc)} and the UAR {', and '.join(uars)}. The within-corpus UAR "
            f"is {format_percent(row.uar_within)}, and the bandwidth {row.bandwidth_hz:,} Hz."
        )


def build_display_tables(tables: Tables) -> Iterator[display.Table]:
    """Yield one table before calibration and one after."""
    for stage, phrase in (("uncalibrated", "before"), ("calibrated", "after")):
        yield display.tabulate_rows(
            f"Each corpus as the test set, {phrase} site calibration, in percent (95% CI)",
            tables["cross_corpus"],
            {
                "Trained on": _format_sources,
                "Method": display.format_method,
                "UAR": f"uar_{stage}",
                "AUC": f"auc_{stage}",
                "Matched UAR": f"uar_matched_{stage}",
                "Matched AUC": f"auc_matched_{stage}",
                "Decline rate": f"decline_rate_{stage}",
                "Within-corpus UAR": "uar_within",
            },
        )


def plot_results(tables: Tables) -> Figure:
    """Return one panel of UARs per training set and test corpus."""
    groups = base.group_by_experiment(tables["cross_corpus"], "trained_on")
    return style.plot_groups(groups, _draw_panel, (4.8, 1.2 + 0.36 * len(groups[0])))


def _draw_panel(axes: Axes, rows: pd.DataFrame) -> None:
    positions = np.arange(len(rows))
    for column, label, marker, color, offset in _MARKS:
        x, errors = 100 * rows[column], style.get_error_bars(rows, column)
        axes.errorbar(x, positions + offset, xerr=errors, fmt=marker, c=color, label=label)
    axes.plot(100 * rows.uar_within, positions, "s", color=style.GREY, label="within-corpus")
    style.draw_chance_line(axes, vertical=True)
    labels = [
        f"{display.format_method(row)}\n"
        f"{format_percent(row.decline_rate_uncalibrated, 0)}% declined"
        for row in display.iter_rows(rows)
    ]
    axes.set_yticks(positions, labels)
    axes.set(xlabel=f"UAR (%) when trained on {_format_sources(rows.iloc[0])}")
    axes.set(xlim=(min(35, axes.get_xlim()[0]), 100), ylim=(len(rows) - 0.5, -0.5))
    axes.grid(axis="x")
