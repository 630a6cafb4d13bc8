"""Decisions under changed recording conditions. The module implements `Study`."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from avdd.audio.base import AudioSignal, UnusableAudioError
from avdd.audio.recording import Recording
from avdd.core.concurrency import map_in_threads
from avdd.core.constants import LABELS
from avdd.core.formatting import format_list, format_percent, format_title
from avdd.core.user_code import get_module_name
from avdd.experiment.config.keys import ExperimentKey
from avdd.experiment.config.registry import System
from avdd.experiment.config.settings import ExtractionSettings, RobustnessSettings
from avdd.experiment.datasets.dataset import Dataset
from avdd.experiment.datasets.inspection import load_row_recording
from avdd.experiment.evaluation.bootstrap import SpeakerBootstrap, summarize_replicates
from avdd.experiment.reporting import display
from avdd.experiment.reporting.figures import style
from avdd.experiment.studies import base
from avdd.experiment.studies.audit.analysis import iter_subgroups
from avdd.experiment.studies.base import Row, StudyInputs, Tables
from avdd.experiment.studies.recording_conditions import CONDITIONS, UNCHANGED, Condition
from avdd.experiment.training.detectors import export_models
from avdd.experiment.training.fit import train_system
from avdd.inference.predictor import DetectionPredictor, Prediction, classify_features
from avdd.models.model import Detector
from avdd.models.serialization import load_detector

TITLE = "Robustness: the same voices under other recording conditions"
DESCRIPTION = (
    "Each fold's model scores its test speakers after one change to their recordings. The UAR is "
    "that of every recording; the decline rate is the share that avdd predict would decline. The "
    "flip rate is the share that it would not decline, and whose decision becomes the opposite one."
)
_SEVERITY_COLUMN = "cape_v_severity"
_SEVERITY_BANDS = {"0 to 24": 25, "25 to 49": 50, "50 to 74": 75, "75 to 100": np.inf}

_DISPLAY_NAMES = {UNCHANGED: UNCHANGED} | {n: c.display_name for n, c in CONDITIONS.items()}
_MIN_REPORTED_UAR_LOSS = 0.05
_MOSTLY_DECLINED_RATE = 0.5


@dataclass(frozen=True)
class FoldModels:
    """The models of one experiment of a single audio type, which share each extraction.

    Attributes:
        models: By fold, then by system and balancing.
        extractions: By system, its preprocessing and encoder. Systems with equal ones share a
            front end, and so do those that it lacks.
    """

    models: Mapping[int, Mapping[tuple[str, str], Detector]]
    extractions: Mapping[str, ExtractionSettings] = field(default_factory=dict)

    @cached_property
    def _front_ends(self) -> dict[ExtractionSettings | None, DetectionPredictor]:
        groups = defaultdict(list)
        for (system, _), model in next(iter(self.models.values())).items():
            groups[self.extractions.get(system)].append(model)
        front_ends = {}
        for extraction, models in groups.items():
            specs = {spec.name: spec for model in models for spec in model.feature_sets}
            if extraction and (spec := specs.get("encoder")):
                options = replace(spec.options, model=extraction.encoder.model)
                specs["encoder"] = replace(spec, options=options)
            union = replace(models[0], feature_sets=list(specs.values()))
            front_ends[extraction] = DetectionPredictor(union, input_validation=False)
        return front_ends

    def predict_signal(self, signal: AudioSignal, fold: int) -> dict[tuple[str, str], Prediction]:
        """Return the decision on `signal` of each model of `fold`, even one that declines it."""
        recording = Recording(signal)
        try:
            visits = {key: end.extract_features(recording) for key, end in self._front_ends.items()}
        except UnusableAudioError as error:
            return dict.fromkeys(self.models[fold], Prediction(error=error))
        predictions = {}
        for method, model in self.models[fold].items():
            visit = visits[self.extractions.get(method[0])]
            # A model at chance declines without scoring.
            scored = classify_features(
                replace(model, decline_reason=""), visit, input_validation=False
            )
            if model.decline_reason:
                scored = scored._replace(error=classify_features(model, visit).error)
            predictions[method] = scored
        return predictions

    def predict_cases(
        self,
        cases: pd.DataFrame,
        conditions: Mapping[str, Condition | None],
        seed: int,
        threads: int,
    ) -> pd.DataFrame:
        """Predict each of `cases` under each of `conditions`, with the models of its `fold`.

        Returns:
            `case` (the label in the index of `cases`), `condition`, `system`, `balancing`,
            `decision`, and `reason` without its detail. A condition of None changes nothing.
        """

        def predict_case(case: Any) -> list[tuple[Any, ...]]:
            signal, rows = load_row_recording(case).signal, []
            for name, condition in conditions.items():
                changed = condition.apply(signal, seed) if condition else signal
                for method, prediction in self.predict_signal(changed, case.fold).items():
                    reason = prediction.error.reason.value if prediction.error else ""
                    rows.append((case.Index, name, *method, prediction.decision, reason))
            return rows

        _ = self._front_ends  # loaded once, before the threads start
        results = map_in_threads(predict_case, list(cases.itertuples()), threads, "Rescoring")
        columns = ["case", "condition", "system", "balancing", "decision", "reason"]
        return pd.DataFrame([row for rows in results for row in rows], columns=columns)


def summarize(inputs: StudyInputs[RobustnessSettings]) -> Tables:
    """Return `robustness`, by condition, and `declines`, by group of unchanged recordings."""
    settings = inputs.settings
    condition_rows: list[Row] = []
    decline_rows: list[Row] = []
    for key in inputs.experiments:
        if key.audio_type == "combined":
            inputs.notes.append(f"{key.dataset} combined is skipped: see its two audio types")
            continue
        if not (models := _load_fold_models(key, inputs)).models:
            continue
        dataset = inputs.loader.load_dataset(key)
        sample = _sample_speakers(dataset.cases, settings.robustness.max_speakers, settings.seed)
        if len(sample) < len(dataset.cases):
            inputs.notes.append(
                f"{key.dataset} {key.audio_type}: the conditions are applied to a random "
                f"{sample.speaker.nunique():,} speakers (`robustness.max_speakers`)"
            )
        context = settings.seed, inputs.threads
        unchanged = models.predict_cases(dataset.cases, {UNCHANGED: None}, *context)
        changed = models.predict_cases(sample, CONDITIONS, *context)
        predictions = pd.concat([unchanged[unchanged.case.isin(sample.index)], changed])
        condition_rows += summarize_conditions(dataset, sample, predictions, settings.seed)
        decline_rows += _summarize_declines(dataset, unchanged)
    return {
        "robustness": base.create_table(condition_rows),
        "declines": base.create_table(decline_rows),
    }


def _load_fold_models(key: ExperimentKey, inputs: StudyInputs[RobustnessSettings]) -> FoldModels:
    settings = inputs.settings
    models: dict[int, dict[tuple[str, str], Detector]] = {}
    for system in inputs.select_systems(base.Scope()):
        dataset = inputs.loader.load_training_dataset(key, system, settings)
        options = [table.spec.options for table in dataset.features[key.audio_type]]
        if any(option.is_imported for option in options):
            inputs.notes.append(f"{system} is skipped: its features come from a table")
            continue
        trust = [get_module_name(option.function.name) for option in options if option.function]
        for fold in dataset.folds:
            if isinstance(settings.get_system(system), System) and inputs.model_paths:
                by_balancing = {
                    name: load_detector(inputs.model_paths[key, system, name, fold], trust)
                    for name in settings.balancing
                }
            else:
                # A stored estimator can name any module, so it is fitted again and not trusted.
                # Leave-one-speaker-out stores no fold models.
                train_mask = dataset.rows.fold != fold
                trained = train_system(dataset, train_mask, system, settings)
                by_balancing = export_models(dataset, train_mask, system, trained)
            for name, model in by_balancing.items():
                models.setdefault(fold, {})[system, name] = model
    return FoldModels(models, {name: settings.get_extraction(name) for name in settings.systems})


def _sample_speakers(cases: pd.DataFrame, max_count: int, seed: int) -> pd.DataFrame:
    """Return the cases of at most `max_count` speakers, as many of each class as possible."""
    speakers = cases.drop_duplicates("speaker").sample(frac=1, random_state=seed)
    ranks = speakers.groupby("is_pathological").cumcount().sort_values(kind="stable")
    return cases[cases.speaker.isin(speakers.speaker[ranks.index[:max_count]])]


def summarize_conditions(
    dataset: Dataset, cases: pd.DataFrame, predictions: pd.DataFrame, seed: int
) -> Iterator[Row]:
    """Yield the rows of robustness.csv, from the `FoldModels.predict_cases` of `cases`."""
    bootstrap, is_pathological = SpeakerBootstrap(cases, seed), cases.is_pathological.to_numpy()
    for (system, balancing), rows in predictions.groupby(["system", "balancing"], sort=False):
        by_condition = rows.pivot(index="case", columns="condition").loc[cases.index]
        decisions = pd.DataFrame(by_condition["decision"])
        is_declined = pd.DataFrame(by_condition["reason"]) != ""
        for condition in rows.condition.unique():
            # A recording that has no features, and so no decision, counts as an error.
            is_correct = (decisions[condition] == cases.label).to_numpy()
            is_decided_twice = ~is_declined[condition] & ~is_declined[UNCHANGED]
            yield {
                **base.get_key_columns(dataset, system=system, balancing=balancing),
                "condition": condition,
                **summarize_replicates("uar", bootstrap.compute_uar(is_correct)),
                "flip_rate": (
                    is_decided_twice & (decisions[condition] != decisions[UNCHANGED])
                ).mean(),
                "decline_rate": is_declined[condition].mean(),
                "false_positive_rate": 1 - is_correct[~is_pathological].mean(),
                "false_negative_rate": 1 - is_correct[is_pathological].mean(),
                "n": len(cases),
            }


def _summarize_declines(dataset: Dataset, predictions: pd.DataFrame) -> Iterator[Row]:
    groups = list(_iter_groups(dataset.cases))
    for (system, balancing), rows in predictions.groupby(["system", "balancing"], sort=False):
        reasons = rows.set_index("case").reason
        for factor, group, cases in groups:
            declined = reasons[cases.index][lambda reason: reason != ""]
            yield {
                **base.get_key_columns(dataset, system=system, balancing=balancing),
                "factor": factor,
                "group": group,
                "n": len(cases),
                "decline_rate": len(declined) / len(cases),
                "main_reason": next(iter(declined.mode()), ""),
            }


def _iter_groups(cases: pd.DataFrame) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """Yield each class, diagnosis and severity band as (factor, group, its cases)."""
    for label in LABELS:
        yield "class", label, cases[cases.label == label]
    for factor, group, mask in iter_subgroups(cases):
        if factor == "diagnosis" and mask.any():
            yield factor, group, cases[mask]
    if _SEVERITY_COLUMN in cases:
        edges = [0, *_SEVERITY_BANDS.values()]
        bands = pd.cut(cases[_SEVERITY_COLUMN], edges, right=False, labels=list(_SEVERITY_BANDS))
        for band, rows in cases.groupby(bands):
            yield "CAPE-V severity", str(band), rows


def _select_first_balancing(table: pd.DataFrame) -> pd.DataFrame:
    return table[table.balancing == table.balancing.iloc[0]]


def format_findings(tables: Tables) -> Iterator[str]:
    """Yield a paragraph per experiment and system, for the first balancing."""
    for rows in base.group_by_experiment(_select_first_balancing(tables["robustness"]), "system"):
        original, changed = rows.iloc[0], rows.iloc[1:]
        is_declined = changed.decline_rate > _MOSTLY_DECLINED_RATE
        is_worse = ~is_declined & (changed.uar < original.uar - _MIN_REPORTED_UAR_LOSS)
        sentences = [
            f"{display.format_subject(original)}: on unchanged recordings, the UAR is "
            f"{format_percent(original.uar)}%, with {format_percent(original.decline_rate)}% "
            "declined."
        ]
        for mask, prefix in (
            (is_declined, "Most recordings are declined under"),
            (
                is_worse,
                f"Of the others, over {100 * _MIN_REPORTED_UAR_LOSS:g} points are lost under",
            ),
        ):
            if mask.any():
                names = changed.condition[mask].map(_DISPLAY_NAMES)
                sentences.append(f"{prefix} {format_list(names)}.")
        worst = changed.nlargest(1, "flip_rate").iloc[0]
        sentences.append(
            f"The highest flip rate is {format_percent(worst.flip_rate)}% "
            f"({_DISPLAY_NAMES[worst.condition]})."
            if worst.flip_rate
            else "No decision flips under any condition."
        )
        yield " ".join(sentences)


def build_display_tables(tables: Tables) -> Iterator[display.Table]:
    """Yield the conditions and the decline rates, for the first balancing."""
    yield display.tabulate_rows(
        "Each condition, in percent (95% CI)",
        _select_first_balancing(tables["robustness"]),
        {
            "Method": display.format_method,
            "Condition": lambda row: _DISPLAY_NAMES[row.condition],
            "UAR": "uar",
            "Flip rate": "flip_rate",
            "Decline rate": "decline_rate",
        },
    )
    yield display.tabulate_rows(
        "Unchanged recordings that are declined, in percent",
        _select_first_balancing(tables["declines"]),
        {
            "System": lambda row: row.system,
            "Group": lambda row: f"{row.factor}: {row.group}",
            "Recording count": lambda row: row.n,
            "Decline rate": "decline_rate",
            "Main reason": lambda row: row.main_reason,
        },
    )


def plot_results(tables: Tables) -> Figure:
    """Return one panel per experiment and system: UAR, flips and declines by condition."""
    groups = base.group_by_experiment(_select_first_balancing(tables["robustness"]), "system")
    return style.plot_groups(
        groups,
        _draw_panel,
        (5.2, 1.0 + 0.2 * len(groups[0])),
        lambda row: format_title(f"{row.system} system", row.balancing),
    )


def _draw_panel(axes: Axes, rows: pd.DataFrame) -> None:
    positions = np.arange(len(rows))
    flips, declines = 100 * rows.flip_rate, 100 * rows.decline_rate
    axes.barh(positions, flips, 0.6, color=style.RED, label="decision flipped")
    axes.barh(positions, declines, 0.6, flips, color="#d0d0d0", label="declined")
    errors, label = style.get_error_bars(rows, "uar"), "UAR (95% CI)"
    axes.errorbar(100 * rows.uar, positions, xerr=errors, fmt="o", c=style.BLUE, label=label)
    style.draw_chance_line(axes, vertical=True)
    axes.set_yticks(positions, rows.condition.map(_DISPLAY_NAMES))
    axes.set(xlabel="Percent", xlim=(0, 101), ylim=(len(rows) - 0.5, -0.5))
    axes.grid(axis="x")
