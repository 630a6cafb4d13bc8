"""Confidence intervals, matched metrics and confounds. The module implements `Study`."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from avdd.core.concurrency import map_in_threads
from avdd.core.formatting import format_list, get_display_name
from avdd.experiment.config.keys import ExperimentKey
from avdd.experiment.config.settings import AuditSettings
from avdd.experiment.datasets.dataset import Dataset
from avdd.experiment.evaluation.bootstrap import SpeakerBootstrap, summarize_replicates
from avdd.experiment.evaluation.predictions import Method, read_method_scores
from avdd.experiment.studies import base
from avdd.experiment.studies.audit import confounds
from avdd.experiment.studies.audit.comparisons import ExperimentScores, build_comparison_table
from avdd.experiment.studies.audit.presentation import (
    build_display_tables,
    format_findings,
    iter_panels,
    plot_results,
)
from avdd.experiment.studies.audit.subgroups import iter_subgroup_rows
from avdd.experiment.studies.base import Row, StudyInputs, Tables
from avdd.experiment.training.covariate_weights import (
    compute_usable_matching_weights,
    count_effective_speakers,
)

__all__ = [
    "DESCRIPTION",
    "TITLE",
    "build_display_tables",
    "compute_tables",
    "format_findings",
    "iter_panels",
    "plot_results",
]

TITLE = "Audit: confidence intervals and confounds"
DESCRIPTION = (
    "Confidence intervals come from a bootstrap over speakers, widened for the variation from the "
    "partition and from training. An age- and sex-matched metric "
    "weights the recordings so that both classes have the same distribution of age bands and "
    "sexes. Matching removes only those two: date, room and equipment remain. Each confound is "
    "given alone to a classifier on the same folds; if it performs as well as the model, the model "
    "may be detecting it instead of the disorder."
)


def compute_tables(inputs: StudyInputs[AuditSettings]) -> Tables:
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
