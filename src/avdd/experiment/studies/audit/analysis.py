"""Confidence intervals, confounds, paired comparisons and subgroups. It implements `Study`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from avdd.core.concurrency import map_in_threads
from avdd.core.constants import LABELS
from avdd.core.formatting import format_list, get_display_name
from avdd.experiment.config.keys import ExperimentKey
from avdd.experiment.config.settings import AuditSettings
from avdd.experiment.datasets.dataset import Dataset
from avdd.experiment.evaluation import confounds
from avdd.experiment.evaluation.bootstrap import SpeakerBootstrap, adjust_holm, summarize_replicates
from avdd.experiment.evaluation.matching import (
    compute_usable_matching_weights,
    count_effective_speakers,
)
from avdd.experiment.evaluation.predictions import Method, read_method_scores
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
    "Confidence intervals come from a bootstrap over speakers, widened for the variation from the "
    "partition and from training. An age- and sex-matched metric "
    "weights the recordings so that both classes have the same distribution of age bands and "
    "sexes. Matching removes only those two: date, room and equipment remain. Each confound is "
    "given alone to a classifier on the same folds; if it performs as well as the model, the model "
    "may be detecting it instead of the disorder."
)

SIGNIFICANCE_LEVEL = 0.05

# Each band's exclusive upper bound, in years.
_AGE_BANDS = {"under 30": 30, "30 to 44": 45, "45 to 59": 60, "60 and over": np.inf}
# A rarer diagnosis could identify a speaker, so those are pooled.
_MIN_DIAGNOSIS_SPEAKERS = 5


def summarize(inputs: StudyInputs[AuditSettings]) -> Tables:
    """Return `audit`, `confounds`, `comparisons` and `subgroups`, from the test predictions."""

    def audit_experiment(key: ExperimentKey) -> tuple[ExperimentScores, list[Row], list[Row]]:
        dataset = inputs.loader.load_dataset(key)
        method_scores = read_method_scores(inputs.predictions_path, dataset)
        scores, rows = _score_experiment(dataset, method_scores, inputs.settings)
        return scores, rows, list(_iter_confound_rows(scores, inputs.notes))

    results = list(map_in_threads(audit_experiment, inputs.experiments, inputs.threads, "Auditing"))
    experiments = [scores for scores, _, _ in results]
    return {
        "audit": base.create_table(row for _, rows, _ in results for row in rows),
        "confounds": base.create_table(row for _, _, rows in results for row in rows),
        "comparisons": build_comparison_table(experiments),
        "subgroups": base.create_table(
            row for experiment in experiments for row in iter_subgroup_rows(experiment)
        ),
    }


def _score_experiment(
    dataset: Dataset, method_scores: Mapping[Method, np.ndarray], settings: AuditSettings
) -> tuple[ExperimentScores, list[Row]]:
    cases, is_pathological = dataset.cases, dataset.cases.is_pathological.to_numpy()
    bootstrap = SpeakerBootstrap(cases, settings.seed, settings.bootstrap, dataset.repeat_folds)
    weights = compute_usable_matching_weights(cases, is_pathological)
    counts = {"n": len(cases), "speakers": cases.speaker.nunique()}
    matching = _describe_matching(cases, weights)
    uars, matched_aucs, rows = {}, {}, []
    for method, scores in method_scores.items():
        is_correct = (scores > 0) == is_pathological
        specificity, sensitivity = bootstrap.compute_class_recalls(is_correct)
        uars[method], matched_uar = bootstrap.compute_uar(is_correct), None
        if weights is not None:
            matched_uar = bootstrap.compute_uar(is_correct, weights)
            matched_aucs[method] = bootstrap.compute_auc(scores, weights)
        rows.append(
            {
                **base.get_key_columns(dataset, system=method[0], balancing=method[1]),
                **summarize_replicates("uar", uars[method]),
                **summarize_replicates("auc", bootstrap.compute_auc(scores)),
                **summarize_replicates("uar_matched", matched_uar),
                **summarize_replicates("auc_matched", matched_aucs.get(method)),
                **summarize_replicates("sensitivity", sensitivity),
                **summarize_replicates("specificity", specificity),
                **counts,
                **matching,
            }
        )
    return ExperimentScores(dataset, bootstrap, method_scores, uars, matched_aucs), rows


def _describe_matching(cases: pd.DataFrame, weights: np.ndarray | None) -> Row:
    if weights is not None:
        return {"effective_speakers": count_effective_speakers(cases, weights), "note": ""}
    cause = "the corpus gives no ages"
    if cases.age.notna().any():
        cause = "too few speakers of the two classes overlap in age"
    return {"effective_speakers": np.nan, "note": f"no matched figure can be given: {cause}"}


def _iter_confound_rows(experiment: ExperimentScores, notes: list[str]) -> Iterator[Row]:
    """Compare each predictor, on the first repeat's folds, with the first system and balancing."""
    dataset, model_uar = experiment.dataset, next(iter(experiment.uar.values()))
    cases, is_pathological = dataset.cases, dataset.cases.is_pathological.to_numpy()
    predictors = dict(confounds.iter_predictors(cases))
    for name, values in predictors.items():
        scores = confounds.score_predictor(values, is_pathological, cases.fold.to_numpy())
        uar = experiment.bootstrap.compute_uar((scores > 0) == is_pathological)
        yield {
            **base.get_key_columns(dataset, predictor=name),
            **summarize_replicates("uar", uar),
            "auc": experiment.bootstrap.compute_auc(scores)[0],
            **experiment.bootstrap.summarize_difference("lead_over_model", uar - model_uar),
        }
    unchecked = [get_display_name(name) for name in confounds.PREDICTORS if name not in predictors]
    if unchecked and dataset.gender == "both":
        notes.append(
            f"{dataset.name}: {format_list(unchecked)} cannot be checked, being unknown or constant"
        )


@dataclass
class ExperimentScores:
    """One experiment's test results by method, as scores and as bootstrap replicates."""

    dataset: Dataset
    bootstrap: SpeakerBootstrap
    # Each of shape (repeats, len(dataset.cases)).
    scores: Mapping[Method, np.ndarray]
    uar: Mapping[Method, np.ndarray]
    auc_matched: Mapping[Method, np.ndarray]


def build_comparison_table(experiments: Sequence[ExperimentScores]) -> pd.DataFrame:
    """Return comparisons.csv. Holm's families are by dataset, kind of comparison and metric."""
    table = base.create_table(
        row for experiment in experiments for row in _iter_comparisons(experiment, experiments)
    )
    if len(table):
        families = table.groupby(["dataset", "comparison", "metric"]).p_value
        table.insert(table.shape[1] - 1, "p_adjusted", families.transform(adjust_holm))
        table.insert(table.shape[1] - 1, "significant", table.p_adjusted < SIGNIFICANCE_LEVEL)
    return table


def _iter_comparisons(
    experiment: ExperimentScores, experiments: Sequence[ExperimentScores]
) -> Iterator[Row]:
    dataset, uars, aucs = experiment.dataset, experiment.uar, experiment.auc_matched
    systems = [system for system, _ in uars]
    base_system = "paper" if "paper" in systems else systems[0]
    joint_key = {**dataset.key_columns, "gender": "both"}
    joint = next((other for other in experiments if other.dataset.key_columns == joint_key), None)

    def find_method(system: str, balancing: str) -> Method:
        """Return that method or else the system's first; outside predictions have only `none`."""
        first = next(method for method in uars if method[0] == system)
        return (system, balancing) if (system, balancing) in uars else first

    def build_row(
        method: Method, comparison: str, against: str, metric: str, difference: np.ndarray
    ) -> Row:
        return {
            **base.get_key_columns(dataset, system=method[0], balancing=method[1]),
            "comparison": comparison,
            "against": against,
            "metric": metric,
            **experiment.bootstrap.summarize_difference("difference", difference),
            "p_value": experiment.bootstrap.compute_p_value(difference),
        }

    for method, uar in uars.items():
        system, balancing = method
        base_balancing = find_method(system, "none")[1]
        if balancing != base_balancing:
            difference = uar - uars[system, base_balancing]
            yield build_row(method, "balancing", base_balancing, "uar", difference)
        if system != base_system:
            difference = uar - uars[find_method(base_system, balancing)]
            yield build_row(method, "system", base_system, "uar", difference)
            if aucs:
                difference = aucs[method] - aucs[find_method(base_system, balancing)]
                yield build_row(method, "system", base_system, "auc_matched", difference)
        if joint and joint is not experiment:
            indices = pd.Index(joint.dataset.cases.recording).get_indexer(dataset.cases.recording)
            scores = joint.scores[method][:, indices]
            is_correct = (scores > 0) == dataset.cases.is_pathological.to_numpy()
            difference = uar - experiment.bootstrap.compute_uar(is_correct)
            yield build_row(method, "gender", "both", "uar", difference)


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
                recall = experiment.bootstrap.compute_recall(is_correct, mask)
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
