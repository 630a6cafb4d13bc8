"""Paired differences between results on the same cases, adjusted for multiple comparisons."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from avdd.experiment.datasets.dataset import Dataset
from avdd.experiment.evaluation.bootstrap import SpeakerBootstrap, adjust_holm
from avdd.experiment.evaluation.predictions import Method
from avdd.experiment.studies import base
from avdd.experiment.studies.base import Row

SIGNIFICANCE_LEVEL = 0.05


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
