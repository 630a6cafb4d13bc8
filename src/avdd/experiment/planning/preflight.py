"""`avdd check`: what a config's corpora hold and all that is wrong with them, before extraction."""

from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from tabulate import tabulate

from avdd.core.concurrency import get_core_count
from avdd.core.errors import AvddError
from avdd.core.formatting import format_count, format_percent, get_display_name
from avdd.experiment.config.keys import TaskKey
from avdd.experiment.config.loading import Config
from avdd.experiment.datasets.cohort import build_cohort, check_exclusions
from avdd.experiment.datasets.dataset import Dataset, select_rows
from avdd.experiment.datasets.inspection import check_channel_settings, inspect_dataset
from avdd.experiment.evaluation.aggregation import format_exclusion_counts, get_excluded_recordings
from avdd.experiment.evaluation.confounds import iter_predictors, score_predictor
from avdd.experiment.evaluation.metrics import compute_fold_weights, compute_metrics
from avdd.experiment.planning.layout import Layout
from avdd.experiment.planning.plan import Plan, create_plan
from avdd.experiment.reporting.summaries import summarize_corpora

_CONFOUND_UAR = 0.7


class PreflightResult(NamedTuple):
    """The lines that describe the corpora, and the problems that would stop a run."""

    lines: list[str]
    problems: list[str]


def check_corpora(config: Config, layout: Layout) -> PreflightResult:
    """Decode the recordings of `config`, using its cache, and check the folds."""
    plan = create_plan(config, layout)
    problems = list(plan.problems)
    cohorts = _build_cohorts(plan, problems)
    if not problems:
        _check_folds(plan, cohorts, problems)
    lines = _describe_cohorts(pd.concat(cohorts.values(), ignore_index=True)) if cohorts else []
    notes = [f"Note: {note}." for note in plan.notes + plan.hints]
    warnings = [] if problems else list(_iter_confound_warnings(plan, cohorts))
    return PreflightResult(lines + notes + warnings, problems)


def _build_cohorts(plan: Plan, problems: list[str]) -> dict[TaskKey, pd.DataFrame]:
    cohorts = {}
    for name, corpus in plan.corpora.items():
        if not all(Path(directory).exists() for directory in corpus.synthetic_directories):
            plan.notes.append(f"{name} is synthetic; the first run generates its audio")
            continue
        for audio_type, listing in corpus.listings.items():
            task = TaskKey(name, audio_type)
            inspected = inspect_dataset(
                listing, task, plan.config.cache_directory, get_core_count()
            )
            cohorts[task] = build_cohort(
                corpus.all_recordings[audio_type], inspected, corpus.partition.folds
            )
            if plan.problems or task in plan.tasks:
                with _collect_error(problems):
                    check_channel_settings(inspected, name)
                    check_exclusions(cohorts[task], " ".join(task), plan.config.max_excluded)
    return cohorts


def _check_folds(plan: Plan, cohorts: Mapping[TaskKey, pd.DataFrame], problems: list[str]) -> None:
    for key in plan.experiments:
        if task_cohorts := [
            cohorts[task] for task in plan.config.get_tasks([key]) if task in cohorts
        ]:
            dataset = Dataset(*key, select_rows(task_cohorts, key.gender))
            with _collect_error(problems):
                for fold in range(1, plan.config.fold_count + 1):
                    for _, training_rows in dataset.iter_audio_types(dataset.rows.fold != fold):
                        dataset.check_classes(training_rows)


def _iter_confound_warnings(plan: Plan, cohorts: Mapping[TaskKey, pd.DataFrame]) -> Iterator[str]:
    for key in plan.single_type_experiments:
        if (cohort := cohorts.get(TaskKey(key.dataset, key.audio_type))) is None:
            continue
        cases = select_rows([cohort], key.gender)
        is_pathological, folds = cases.is_pathological.to_numpy(), cases.fold.to_numpy()
        weights = compute_fold_weights(is_pathological, folds)
        for name, values in iter_predictors(cases):
            scores = score_predictor(values, is_pathological, folds)
            if (uar := compute_metrics(is_pathological, scores, weights)["uar"]) >= _CONFOUND_UAR:
                yield (
                    f"Confound: in {key.dataset} {key.audio_type}, {get_display_name(name)} alone "
                    f"predicts the label with a UAR of {format_percent(uar)}%. A model may learn "
                    "that difference between the classes in place of the disorder."
                )


@contextmanager
def _collect_error(problems: list[str]) -> Generator[None]:
    try:
        yield
    except AvddError as error:
        problems.append(str(error))


def _describe_cohorts(rows: pd.DataFrame) -> list[str]:
    totals = [
        f"{name}: {format_count(group.speaker.nunique(), 'speaker')}, "
        f"{format_count(len(group), 'recording')}, {group.duration.sum() / 3600:.2f} hours"
        for name, group in rows.groupby("dataset", sort=False)
    ]
    overview = tabulate(summarize_corpora(rows), "keys", showindex=False, disable_numparse=True)
    exclusions = [
        f"  {row.dataset} {row.recording}: {row.reason} ({row.detail})"
        for row in get_excluded_recordings(rows).itertuples()
    ]
    counts = [f"{line}:" for line in format_exclusion_counts(rows)]
    return [*totals, "", overview, "", *counts, *exclusions]
