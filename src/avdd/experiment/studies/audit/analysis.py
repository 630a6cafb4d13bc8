"""Confidence intervals, confounds, paired comparisons and subgroups. It implements `Study`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np
import pandas as pd

from avdd.core.concurrency import map_in_threads
from avdd.core.constants import LABELS
from avdd.core.formatting import format_list, get_display_name
from avdd.experiment.config.keys import ExperimentKey
from avdd.experiment.config.settings import ComparisonSettings
from avdd.experiment.datasets.dataset import Dataset
from avdd.experiment.evaluation import confounds
from avdd.experiment.evaluation.bootstrap import SpeakerBootstrap, summarize_replicates
from avdd.experiment.evaluation.comparisons import (
    CaseEvaluator,
    Method,
    Replicates,
    adjust_comparisons,
    find_method,
    select_baseline,
    summarize_metrics,
)
from avdd.experiment.evaluation.matching import (
    count_effective_speakers,
)
from avdd.experiment.evaluation.predictions import read_method_scores
from avdd.experiment.studies import base
from avdd.experiment.studies.audit.presentation import (
    build_display_tables,
    format_findings,
    iter_panels,
    plot_results,
)
from avdd.experiment.studies.base import Row, StudyInputs, Tables

__all__ = ["build_display_tables", "format_findings", "iter_panels", "plot_results"]

TITLE = "Audit: confidence intervals and confounds"
DESCRIPTION = (
    "Confidence intervals come from a bootstrap over speakers, widened for any variation from the "
    "partition and from training. An age- and sex-matched metric "
    "weights the recordings so that both classes have the same distribution of age bands and "
    "sexes. Matching removes only those two: date, room and equipment remain. Each confound is "
    "given alone to a classifier on the same folds; if it performs as well as the model, the model "
    "may be detecting it instead of the disorder."
)


# Each band's exclusive upper bound, in years.
_AGE_BANDS = {"under 30": 30, "30 to 44": 45, "45 to 59": 60, "60 and over": np.inf}
# A rarer diagnosis could identify a speaker, so those are pooled.
_MIN_DIAGNOSIS_SPEAKERS = 5


@dataclass(frozen=True)
class ExperimentScores:
    """One experiment's test results, as scores and as bootstrap replicates."""

    dataset: Dataset
    evaluator: CaseEvaluator
    # Each of shape (repeats, len(dataset.cases)).
    scores: Mapping[Method, np.ndarray]
    replicates: Mapping[Method, Replicates]
    # `uar` and `auc` on the first repeat's folds, by predictor.
    confounds: Mapping[str, Replicates]


def summarize(inputs: StudyInputs[ComparisonSettings]) -> Tables:
    """Return `audit`, `confounds`, `comparisons` and `subgroups`, from the test predictions."""
    score = partial(_score_experiment, inputs)
    experiments = list(map_in_threads(score, inputs.experiments, inputs.threads, "Auditing"))

    def collect(iter_rows: Callable[[ExperimentScores], Iterator[Row]]) -> pd.DataFrame:
        return base.create_table(chain.from_iterable(map(iter_rows, experiments)))

    comparisons = collect(partial(_iter_comparisons, experiments, inputs.settings.baseline))
    return {
        "audit": collect(_iter_metric_rows),
        "confounds": collect(_iter_confound_rows),
        "comparisons": adjust_comparisons(comparisons, ["dataset", "comparison", "metric"]),
        "subgroups": collect(iter_subgroup_rows),
    }


def _score_experiment(
    inputs: StudyInputs[ComparisonSettings], key: ExperimentKey
) -> ExperimentScores:
    dataset, settings = inputs.loader.load_dataset(key), inputs.settings
    cases, method_scores = dataset.cases, read_method_scores(inputs.predictions_path, dataset)
    bootstrap = SpeakerBootstrap(cases, settings.seed, settings.bootstrap, dataset.repeat_folds)
    evaluator = CaseEvaluator(cases, bootstrap)

    # Under a fixed partition, `cases` are the test rows alone, and a confound trains on the others.
    all_cases = dataset.select_cases(dataset.rows.fold > 0).cases
    is_tested = all_cases.fold.isin(dataset.folds).to_numpy()

    def resample_predictor(values: np.ndarray) -> Replicates:
        labels, folds = all_cases.is_pathological.to_numpy(), all_cases.fold.to_numpy()
        scores = confounds.score_predictor(values, labels, folds)[is_tested]
        uar = bootstrap.compute_uar((scores > 0) == evaluator.is_pathological)
        return {"uar": uar, "auc": bootstrap.compute_auc(scores)}

    predictors = dict(confounds.iter_predictors(all_cases))
    unchecked = [get_display_name(name) for name in confounds.PREDICTORS if name not in predictors]
    if unchecked and dataset.gender == "both":
        inputs.notes.append(
            f"{dataset.name}: {format_list(unchecked)} cannot be checked, being unknown or constant"
        )
    if {"age", "sex"} <= predictors.keys():
        predictors[confounds.DEMOGRAPHICS] = confounds.encode_demographics(all_cases)
    return ExperimentScores(
        dataset,
        evaluator,
        method_scores,
        {method: evaluator.resample(scores) for method, scores in method_scores.items()},
        {name: resample_predictor(values) for name, values in predictors.items()},
    )


def _iter_metric_rows(experiment: ExperimentScores) -> Iterator[Row]:
    cases = experiment.dataset.cases
    matching = _describe_matching(cases, experiment.evaluator.matching_weights)
    for (system, balancing), replicates in experiment.replicates.items():
        yield {
            **base.get_key_columns(experiment.dataset, system=system, balancing=balancing),
            **summarize_metrics(replicates),
            "n": len(cases),
            "speakers": cases.speaker.nunique(),
            **matching,
        }


def _describe_matching(cases: pd.DataFrame, weights: np.ndarray | None) -> Row:
    if weights is not None:
        return {"effective_speakers": count_effective_speakers(cases, weights), "note": ""}
    cause = "the corpus gives no ages"
    if cases.age.notna().any():
        cause = "too few speakers of the two classes overlap in age"
    return {"effective_speakers": np.nan, "note": f"no matched figure can be given: {cause}"}


def _iter_confound_rows(experiment: ExperimentScores) -> Iterator[Row]:
    """Compare each predictor with the first system and balancing."""
    model_uar = next(iter(experiment.replicates.values()))["uar"]
    for name, replicates in experiment.confounds.items():
        lead = replicates["uar"] - model_uar
        yield {
            **base.get_key_columns(experiment.dataset, predictor=name),
            **summarize_metrics(replicates),
            **experiment.evaluator.bootstrap.summarize_difference("lead_over_model", lead),
        }


def _iter_comparisons(
    experiments: Sequence[ExperimentScores], baseline: str | None, experiment: ExperimentScores
) -> Iterator[Row]:
    dataset, evaluator, methods = experiment.dataset, experiment.evaluator, experiment.replicates
    baseline = select_baseline(methods, baseline)
    joint_key = {**dataset.key_columns, "gender": "both"}
    joint = next((other for other in experiments if other.dataset.key_columns == joint_key), None)
    # Where only one of age and sex is known and varies, that one is the predictor.
    predictors = [n for n in (confounds.DEMOGRAPHICS, "age", "sex") if n in experiment.confounds]
    for (system, balancing), replicates in methods.items():
        references: list[tuple[str, str, Replicates, list[str]]] = []
        if (unbalanced := find_method(methods, system, "none")) != (system, balancing):
            references.append(("balancing", unbalanced[1], methods[unbalanced], ["uar"]))
        if system != baseline:
            reference = methods[find_method(methods, baseline, balancing)]
            references.append(("system", baseline, reference, ["uar", "auc_matched"]))
        if joint and joint is not experiment:
            indices = pd.Index(joint.dataset.cases.recording).get_indexer(
                pd.Index(dataset.cases.recording)
            )
            is_flagged = joint.scores[system, balancing][:, indices] > 0
            uar = evaluator.bootstrap.compute_uar(is_flagged == evaluator.is_pathological)
            references.append(("gender", "both", {"uar": uar}, ["uar"]))
        for name in predictors[:1]:
            references.append(("demographics", name, experiment.confounds[name], ["uar", "auc"]))
        for comparison, against, reference, metrics in references:
            keys = base.get_key_columns(dataset, system=system, balancing=balancing)
            keys |= {"comparison": comparison, "against": against}
            yield from (
                keys | row for row in evaluator.iter_differences(replicates, reference, metrics)
            )


def iter_subgroup_rows(experiment: ExperimentScores) -> Iterator[Row]:
    """Yield the rows of subgroups.csv for `experiment`: one per subgroup, label and method."""
    dataset, cases = experiment.dataset, experiment.dataset.cases
    is_pathological = cases.is_pathological.to_numpy()
    correct_by_method = {
        method: (scores > 0) == is_pathological for method, scores in experiment.scores.items()
    }
    for factor, group, group_mask in iter_subgroups(cases):
        for label in LABELS:
            mask = (group_mask & (cases.label == label)).to_numpy(bool)
            if not mask.any():
                continue
            subgroup = {"factor": factor, "group": group, "label": label, "n": int(mask.sum())}
            subgroup["speakers"] = cases.speaker[mask].nunique()
            for (system, balancing), is_correct in correct_by_method.items():
                recall = experiment.evaluator.bootstrap.compute_recall(is_correct, mask)
                yield {
                    **base.get_key_columns(dataset, system=system, balancing=balancing),
                    **subgroup,
                    **summarize_replicates("recall", recall),
                }


def iter_subgroups(cases: pd.DataFrame) -> Iterator[tuple[str, str, pd.Series]]:
    """Yield each subgroup's factor, name and mask over `cases`."""
    for sex in ("male", "female"):
        yield "sex", sex, cases.gender == sex
    bands = pd.cut(cases.age, [0, *_AGE_BANDS.values()], right=False, labels=list(_AGE_BANDS))
    for band in _AGE_BANDS:
        yield "age", band, bands == band
    diagnoses = cases.diagnosis[cases.is_pathological].str.split(";").explode().str.strip()
    diagnoses = diagnoses[diagnoses != ""]
    rare_mask = pd.Series(False, cases.index)
    by_name = diagnoses.groupby(diagnoses.str.casefold().to_numpy())
    for _, spellings in sorted(by_name, key=lambda item: -len(item[1])):
        mask = pd.Series(cases.index.isin(spellings.index))
        if cases.speaker[mask].nunique() >= _MIN_DIAGNOSIS_SPEAKERS:
            yield "diagnosis", spellings.min(), mask
        else:
            rare_mask |= mask
    yield "diagnosis", "rarer diagnoses", rare_mask
