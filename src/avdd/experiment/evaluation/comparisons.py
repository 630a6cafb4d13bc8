"""Metrics with CIs of the methods that scored the same cases, and their paired differences."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from avdd.experiment.evaluation.bootstrap import SpeakerBootstrap, adjust_holm, summarize_replicates
from avdd.experiment.evaluation.matching import compute_usable_matching_weights

# A system and a balancing.
type Method = tuple[str, str]
# By metric. Without enough overlap in age, the matched ones are NaN.
type Replicates = Mapping[str, np.ndarray]

METRICS = ("uar", "auc", "uar_matched", "auc_matched", "sensitivity", "specificity")
SIGNIFICANCE_LEVEL = 0.05


@dataclass(frozen=True)
class CaseEvaluator:
    """Resamples the metrics of any scores of `cases`, so that their differences are paired."""

    cases: pd.DataFrame
    bootstrap: SpeakerBootstrap

    @cached_property
    def is_pathological(self) -> np.ndarray:
        """The label of each case."""
        return self.cases.is_pathological.to_numpy(bool)

    @cached_property
    def matching_weights(self) -> np.ndarray | None:
        """Each case's weight in a matched metric; None if the classes' ages overlap too little."""
        return compute_usable_matching_weights(self.cases, self.is_pathological)

    def resample(self, scores: np.ndarray, is_flagged: np.ndarray | None = None) -> Replicates:
        """Return the replicates of METRICS.

        Args:
            scores: Shape (len(cases),), or (repeats, len(cases)).
            is_flagged: The decisions for pathological, in that shape; by default, `scores` > 0.
        """
        bootstrap, weights = self.bootstrap, self.matching_weights
        is_correct = (scores > 0 if is_flagged is None else is_flagged) == self.is_pathological
        # A fold without both classes has no weight, so a corpus of one class is pooled.
        pooled = None if len(set(self.is_pathological)) > 1 else np.ones(len(self.cases))
        specificity, sensitivity = bootstrap.compute_class_recalls(is_correct, pooled)
        weights = np.zeros(len(self.cases)) if weights is None else weights
        return {
            "uar": bootstrap.compute_uar(is_correct),
            "auc": bootstrap.compute_auc(scores),
            "uar_matched": bootstrap.compute_uar(is_correct, weights),
            "auc_matched": bootstrap.compute_auc(scores, weights),
            "sensitivity": sensitivity,
            "specificity": specificity,
        }

    def iter_differences(
        self, replicates: Replicates, reference: Replicates, metrics: Sequence[str]
    ) -> Iterator[dict[str, object]]:
        """Yield the paired difference from `reference`, with its test, for each defined metric."""
        for metric in metrics:
            if not np.isnan((difference := replicates[metric] - reference[metric])[0]):
                yield {
                    "metric": metric,
                    **self.bootstrap.summarize_difference("difference", difference),
                    "p_value": self.bootstrap.compute_p_value(difference),
                }


def summarize_metrics(replicates: Replicates) -> dict[str, float]:
    """Return the columns of each metric in `replicates`: its estimate, `_low` and `_high`."""
    columns = (summarize_replicates(name, values) for name, values in replicates.items())
    return {name: value for bounds in columns for name, value in bounds.items()}


def select_baseline(methods: Collection[Method], baseline: str | None) -> str:
    """Return `baseline` if it is among `methods`, else `paper` if that is, else the first."""
    systems = [system for system, _ in methods]
    return next(name for name in (baseline, "paper", *systems) if name and name in systems)


def find_method(methods: Collection[Method], system: str, balancing: str) -> Method:
    """Return that method, or else the system's first: outside predictions have only `none`."""
    first = next(method for method in methods if method[0] == system)
    return (system, balancing) if (system, balancing) in methods else first


def adjust_comparisons(table: pd.DataFrame, family_columns: Sequence[str]) -> pd.DataFrame:
    """Return `table` with Holm's `p_adjusted` and `significant` before its last column."""
    if table.empty:
        return table
    adjusted = table.groupby(list(family_columns)).p_value.transform(adjust_holm)
    table = table.assign(p_adjusted=adjusted, significant=adjusted < SIGNIFICANCE_LEVEL)
    return table[[*table.columns.drop("caveat"), "caveat"]]
