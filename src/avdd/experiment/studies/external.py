"""External validation on `test_datasets`. The module implements `Study`."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from avdd.core.constants import HEALTHY, KEY_COLUMNS, LABELS, PATHOLOGICAL
from avdd.core.errors import AvddError
from avdd.core.formatting import format_count, format_percent, get_display_name
from avdd.experiment.config.keys import SYNTHETIC_CAVEAT, ExperimentKey
from avdd.experiment.config.settings import ExternalSettings
from avdd.experiment.datasets.dataset import Dataset
from avdd.experiment.evaluation.bootstrap import SpeakerBootstrap
from avdd.experiment.evaluation.comparisons import (
    CaseEvaluator,
    Method,
    Replicates,
    adjust_comparisons,
    find_method,
    select_baseline,
    summarize_metrics,
)
from avdd.experiment.evaluation.confounds import (
    DEMOGRAPHICS,
    encode_demographics,
    predict_from_confound,
)
from avdd.experiment.reporting import display
from avdd.experiment.reporting.figures import panels, style
from avdd.experiment.reporting.figures.panels import Panel
from avdd.experiment.studies import base
from avdd.experiment.studies.base import Row, Scope, StudyInputs, Tables
from avdd.experiment.studies.transfer import (
    Decisions,
    TransferTrainer,
    get_disjoint_speaker_mask,
)

TITLE = "External validation: corpora that were never trained on"
DESCRIPTION = (
    "Each system is fitted on all of a dataset, and scores every recording of each test corpus "
    "once, at a threshold chosen in training and at the bandwidth that the two share. The decline "
    "rate is the share that avdd predict would decline; those recordings are scored too. The CIs "
    "are for these fitted models, from a bootstrap over the test speakers. An AUC above chance "
    "with a UAR at chance means that the ranking of voices transfers, but the threshold does not."
)


def summarize(inputs: StudyInputs[ExternalSettings]) -> Tables:
    """Return `external`, `external_comparisons` and `external_predictions`."""
    pairs = _select_pairs(inputs)
    for training_key, test_key in pairs:
        check_disjoint(*map(inputs.loader.load_dataset, (training_key, test_key)))
    systems = inputs.select_systems(Scope(includes_audio_estimators=True))
    metric_rows, comparison_rows, predictions = [], [], []
    trainers = {system: TransferTrainer(inputs, system) for system in systems}
    for training_key, test_key in pairs:
        decisions: dict[Method, Decisions] = {}
        for system, trainer in trainers.items():
            training, test = trainer.load_datasets([training_key, test_key], [test_key.dataset])
            for balancing, results in trainer.classify(training, test).items():
                decisions[system, balancing] = results
        if decisions:
            validation = _Validation(training, test, decisions, inputs.settings)
            metric_rows += validation.iter_metric_rows()
            comparison_rows += validation.iter_comparison_rows(inputs.settings.baseline)
            predictions += validation.iter_predictions()
    families = ["dataset", "test_dataset", "comparison", "metric"]
    return {
        "external": base.create_table(metric_rows),
        "external_comparisons": adjust_comparisons(base.create_table(comparison_rows), families),
        "external_predictions": pd.concat(predictions) if predictions else pd.DataFrame(),
    }


def _select_pairs(
    inputs: StudyInputs[ExternalSettings],
) -> list[tuple[ExperimentKey, ExperimentKey]]:
    """Return each training experiment with its counterpart in each test corpus that has one."""
    test_datasets, pairs = inputs.settings.test_datasets, []
    if not test_datasets:
        inputs.notes.append("it needs `test_datasets`")
    for key in (key for key in inputs.experiments if key.dataset not in test_datasets):
        for test_key in (key._replace(dataset=name) for name in test_datasets):
            if test_key in inputs.experiments and len(inputs.loader.load_dataset(test_key).cases):
                pairs.append((key, test_key))
            else:
                inputs.notes.append(
                    f"{test_key.dataset} has no recordings for the models of {' '.join(key)}"
                )
    return pairs


def check_disjoint(training: Dataset, test: Dataset) -> None:
    """Raise AvddError if `test` has a speaker or a recording of `training`."""
    shared = test.rows[~get_disjoint_speaker_mask(test.rows, training.rows)]
    if len(shared):
        raise AvddError(
            f"the test dataset {test.name} shares speakers or audio with {training.name}, which is "
            f"trained on: {format_count(shared.speaker.nunique(), 'speaker')}, such as "
            f"{shared.speaker.min()}. Remove them from one of the two with `exclude`."
        )


class _Validation:
    """The `decisions` on `test` of each method that was fitted on `training`."""

    def __init__(
        self,
        training: Dataset,
        test: Dataset,
        decisions: Mapping[Method, Decisions],
        settings: ExternalSettings,
    ) -> None:
        self._training, self._test, self._decisions = training, test, decisions
        bootstrap = SpeakerBootstrap.for_fixed_model(test.cases, settings.seed, settings.bootstrap)
        self._evaluator = evaluator = CaseEvaluator(test.cases, bootstrap)
        self._replicates = {m: evaluator.resample(d.scores) for m, d in decisions.items()}
        self._demographics: Replicates | None = None
        training_x, test_x = (encode_demographics(dataset.cases) for dataset in (training, test))
        is_known = ~np.isnan(training_x).all(axis=0) & ~np.isnan(test_x).all(axis=0)
        if is_known.any():
            labels = training.cases.is_pathological.to_numpy()
            scores = predict_from_confound(training_x[:, is_known], labels, test_x[:, is_known])
            self._demographics = evaluator.resample(scores)

    def _get_keys(self, method: Method) -> Row:
        keys = base.get_key_columns(self._training, system=method[0], balancing=method[1])
        is_synthetic = SYNTHETIC_CAVEAT in (self._training.caveat, self._test.caveat)
        return keys | {"test_dataset": self._test.name, "caveat": SYNTHETIC_CAVEAT * is_synthetic}

    def iter_metric_rows(self) -> Iterator[Row]:
        cases = self._test.cases
        uar = self._demographics["uar"] if self._demographics else np.full(1, np.nan)
        for method, decisions in self._decisions.items():
            yield {
                **self._get_keys(method),
                **summarize_metrics(self._replicates[method]),
                "decline_rate": np.mean(decisions.decline_reasons != ""),
                **summarize_metrics({f"uar_{DEMOGRAPHICS}": uar}),
                **{f"n_{label}": int((cases.label == label).sum()) for label in LABELS},
                "speakers": cases.speaker.nunique(),
                "bandwidth_hz": int(self._test.rows.band_rate.min()) // 2,
            }

    def iter_comparison_rows(self, baseline: str | None) -> Iterator[Row]:
        methods = self._replicates
        baseline = select_baseline(methods, baseline)
        for (system, balancing), replicates in methods.items():
            references = {("demographics", DEMOGRAPHICS): self._demographics}
            if system != baseline:
                references["system", baseline] = methods[find_method(methods, baseline, balancing)]
            for (comparison, against), reference in references.items():
                keys = self._get_keys((system, balancing))
                keys |= {"comparison": comparison, "against": against}
                if reference:
                    rows = self._evaluator.iter_differences(replicates, reference, ["uar", "auc"])
                    yield from (keys | row for row in rows)

    def iter_predictions(self) -> Iterator[pd.DataFrame]:
        for method, decisions in self._decisions.items():
            keys = self._get_keys(method)
            yield pd.DataFrame(
                {
                    **{name: keys[name] for name in (*KEY_COLUMNS, "test_dataset")},
                    **self._test.cases[["recording", "speaker", "label"]],
                    "predicted": np.where(decisions.scores > 0, PATHOLOGICAL, HEALTHY),
                    "score": decisions.scores,
                    "probability": decisions.probabilities,
                    "decline_reason": decisions.decline_reasons.astype(str),
                    "caveat": keys["caveat"],
                }
            )


def _group_by_test(table: pd.DataFrame) -> list[pd.DataFrame]:
    return base.group_by_experiment(display.select_main_rows(table), "test_dataset")


def format_findings(tables: Tables) -> Iterator[str]:
    """Yield a paragraph per experiment and test corpus: each system under its first balancing."""
    comparisons = tables["external_comparisons"]
    for rows in _group_by_test(tables["external"]):
        first, sentences = rows.iloc[0], []
        for row in (group.iloc[0] for group in panels.group_first_balancings(rows)):
            sentences.append(_describe_result(row))
            if len(comparisons):
                keys = [*KEY_COLUMNS, "test_dataset"]
                own_rows = comparisons[(comparisons[keys] == row[keys]).all(axis="columns")]
                sentences += [
                    f"Its UAR differs from {other.against}'s {display.describe_difference(other)}."
                    for other in own_rows.query(
                        "comparison == 'system' and metric == 'uar'"
                    ).itertuples()
                ]
        if not np.isnan(uar := first[f"uar_{DEMOGRAPHICS}"]):
            sentences.append(f"Without audio, the UAR is {format_percent(uar)}% from age and sex.")
        yield f"{display.format_experiment(first)}: {' '.join(sentences)}"


def _describe_result(row: Any) -> str:
    # A test corpus of one class has one recall, and no UAR.
    metrics = (
        ["uar", "auc"]
        if row.n_healthy and row.n_pathological
        else ["sensitivity" if row.n_pathological else "specificity"]
    )
    results = " and ".join(
        f"{name.upper() if name in ('uar', 'auc') else name} {display.format_estimate(row, name)}"
        for name in metrics
    )
    return (
        f"The {row.system} system with {get_display_name(row.balancing)} has {results}; "
        f"{format_percent(row.decline_rate, 0)}% would be declined."
    )


def build_display_tables(tables: Tables) -> Iterator[display.Table]:
    """Yield the tables of results and of comparisons."""
    yield display.tabulate_rows(
        "Every result on the test corpora, in percent (95% CI)",
        tables["external"],
        {
            "Method": display.format_method,
            **{heading: name for name, heading in display.METRIC_NAMES.items()},
            "Decline rate": "decline_rate",
            "UAR from age and sex": f"uar_{DEMOGRAPHICS}",
            "Healthy / pathological": lambda row: f"{row.n_healthy:,} / {row.n_pathological:,}",
            "Bandwidth (Hz)": lambda row: f"{row.bandwidth_hz:,}",
        },
    )
    yield display.tabulate_comparisons(tables["external_comparisons"])


def iter_panels(tables: Tables) -> Iterator[Panel]:
    """Yield a panel per experiment and test corpus, with each method's UAR and AUC."""
    for rows in _group_by_test(tables["external"]):
        name = f"external_{rows.test_dataset.iloc[0]}"
        yield Panel(name, rows, partial(_draw_metrics, rows=rows), 1.4 + 0.3 * len(rows))


def plot_results(tables: Tables) -> Figure:
    """Return the panels of `iter_panels` in one figure."""
    groups = _group_by_test(tables["external"])
    return style.plot_groups(groups, _draw_metrics, (5.2, 1.2 + 0.36 * max(map(len, groups))))


def _draw_metrics(axes: Axes, rows: pd.DataFrame) -> None:
    positions = np.arange(len(rows))
    series = [("uar", "o", style.BLUE, -0.13), ("auc", "s", style.GREEN, 0.13)]
    if rows.uar.isna().all():
        series = [
            ("sensitivity" if rows.n_pathological.any() else "specificity", "o", style.RED, 0)
        ]
    for name, marker, color, offset in series:
        x, errors, label = (
            100 * rows[name],
            style.get_error_bars(rows, name),
            display.METRIC_NAMES[name],
        )
        axes.errorbar(
            x, positions + offset, xerr=errors, fmt=marker, c=color, ms=3.5, lw=1, label=label
        )
    if not np.isnan(uar := rows[f"uar_{DEMOGRAPHICS}"].iloc[0]):
        axes.axvline(100 * uar, color=style.RED, ls="--", lw=1, label="UAR from age and sex")
    style.draw_chance_line(axes, vertical=True)
    labels = [
        f"{style.shorten_label(display.format_method(row))}\n"
        f"{format_percent(row.decline_rate, 0)}% declined"
        for row in display.iter_rows(rows)
    ]
    axes.set_yticks(positions, labels)
    axes.set(xlabel="Percent, with 95% CI", ylim=(len(rows) - 0.5, -0.5))
    axes.set_xlim(min(40, axes.get_xlim()[0]), 101)
    axes.grid(axis="x")
