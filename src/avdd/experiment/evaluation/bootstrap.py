"""Confidence intervals and paired tests for cross-validated metrics; see docs/studies.md.

*Replicates* are an array of shape (1 + resample_count,): a metric on the observed cases, then in
each resample. Replicates from one `SpeakerBootstrap` share their resamples, so their difference is
paired.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import special

from avdd.experiment.config.keys import Design
from avdd.experiment.datasets.dataset import get_design
from avdd.experiment.evaluation.metrics import compute_fold_weights, compute_placements

# More speakers than this are resampled in random clusters, which bounds time and memory.
_MAX_CLUSTERS = 2048
# Jeffreys' prior: half a correct and half an incorrect speaker.
_PRIOR_COUNT = 0.5
_UPPER_QUANTILE = 0.975


def get_design_effect(repeat_count: int) -> float:
    """Return the factor on the test cases' variance that allows for the training cases'.

    A speaker is a test case in one fold and a training case in the others. The resulting covariance
    between folds cannot be estimated from one sample (Bengio and Grandvalet 2004), and repeats do
    not average it out. The values are set by benchmarks/interval_coverage.py: 2 for one repeat,
    where the folds' excess variance adds about 0.5 by chance, and up to 2.5 as that term vanishes.
    """
    return 2.5 - 0.5 / repeat_count


class _Stratum(NamedTuple):
    """The cases of one weighted mean. Arrays have one element per case and repeat."""

    estimate: float
    replicates: np.ndarray
    residuals: np.ndarray
    repeat_indices: np.ndarray
    case_indices: np.ndarray


class SpeakerBootstrap:
    """A Bayesian bootstrap over speakers that allows for the variation of training.

    The methods take values and weights of shape (repeats, len(cases)), and return replicates.
    Values of shape (len(cases),) are those of the first repeat.

    Args:
        cases: With `speaker`, `is_pathological` and `fold`.
        seed: The seed of the resamples.
        resample_count: The number of resamples.
        folds: Shape (repeats, len(cases)); the default is `cases.fold`. The cases of
            leave-one-speaker-out are pooled.
        design_effect: The factor on the variance; the default is `get_design_effect`.
    """

    def __init__(
        self,
        cases: pd.DataFrame,
        seed: int,
        resample_count: int = 2000,
        folds: np.ndarray | None = None,
        design_effect: float | None = None,
    ) -> None:
        rng = np.random.default_rng(seed)
        speaker_indices, speakers = pd.factorize(cases.speaker)
        self._clusters = rng.permutation(len(speakers))[speaker_indices] % _MAX_CLUSTERS
        self._cluster_count = min(len(speakers), _MAX_CLUSTERS)
        self._is_pathological = cases.is_pathological.to_numpy(bool)
        folds = np.atleast_2d(cases.fold.to_numpy() if folds is None else folds)
        if get_design(cases) is Design.LEAVE_ONE_SPEAKER_OUT:
            folds = np.ones_like(folds)
        elif get_design(cases) is Design.FIXED:
            design_effect = 1
        fold_numbers, fold_indices = np.unique(folds, return_inverse=True)
        self._folds, self._fold_count = fold_indices.reshape(folds.shape), len(fold_numbers)
        self._fold_weights = compute_fold_weights(self._is_pathological, folds)
        self._cluster_draws = rng.gamma(
            1 / (design_effect or get_design_effect(len(folds))),
            size=(self._cluster_count, resample_count),
        )
        # By stratum, then incorrect and correct.
        self._prior_draws = rng.gamma(_PRIOR_COUNT, size=(2, 2, resample_count))
        self._split_draws = rng.normal(size=(len(folds) * self._fold_count, resample_count))
        self._class_sizes = cases.speaker.groupby(self._is_pathological).nunique().to_numpy()

    @classmethod
    def for_fixed_model(cls, cases: pd.DataFrame, seed: int, resample_count: int) -> Self:
        """Return the bootstrap of one model's test `cases`, where only the speakers vary."""
        return cls(cases, seed, resample_count, np.ones(len(cases), int), design_effect=1)

    def compute_recall(self, is_correct: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return the mean of `is_correct` under `weights`."""
        return self._resample(is_correct, [weights])

    def compute_class_recalls(
        self, is_correct: np.ndarray, weights: np.ndarray | None = None
    ) -> list[np.ndarray]:
        """Return specificity, then sensitivity; without `weights`, as the mean over folds."""
        return [
            self.compute_recall(is_correct, class_weights)
            for class_weights in self._split_by_class(weights)
        ]

    def compute_uar(self, is_correct: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """Return the mean of specificity and sensitivity; without `weights`, over folds too."""
        return self._resample(is_correct, self._split_by_class(weights))

    def compute_auc(self, scores: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """Return the mean of the folds' AUCs or, under `weights`, the AUC pooled over folds.

        An AUC is each class's mean placement, and varies by the sum of the two means' deviations
        (DeLong et al. 1988).
        """
        scores = np.atleast_2d(scores)
        placements = np.zeros(scores.shape)
        for repeat, repeat_scores in enumerate(scores):
            values, folds = placements[repeat], self._folds[repeat]
            if weights is not None:
                values[:] = compute_placements(self._is_pathological, repeat_scores, weights)
                continue
            for mask in (folds == fold for fold in range(self._fold_count)):
                values[mask] = compute_placements(self._is_pathological[mask], repeat_scores[mask])
        # Within a fold, each class's mean placement already holds that fold's whole deviation.
        split_scale = 0.5 if weights is None else 1
        return self._resample(placements, self._split_by_class(weights), 2, split_scale)

    def compute_p_value(self, difference: np.ndarray) -> float:
        """Return the two-sided p-value of the replicates `difference` against 0, by a t-test."""
        t_statistic = abs(float(difference[0])) / self._get_standard_error(difference)
        return 2 * special.stdtr(self._degrees_of_freedom, np.array([-t_statistic])).item()

    def summarize_difference(self, name: str, difference: np.ndarray) -> dict[str, float]:
        """Like `summarize_replicates`, with the interval that agrees with `compute_p_value`."""
        quantile = _get_t_quantile(self._degrees_of_freedom)
        margin = quantile * self._get_standard_error(difference)
        return _name_bounds(name, np.clip(difference[0] + margin * np.array([0, -1, 1]), -1, 1))

    @property
    def _degrees_of_freedom(self) -> float:
        return max(float(self._class_sizes.min()) - 1, 1.0)

    def _get_standard_error(self, difference: np.ndarray) -> float:
        # The prior cancels in a difference, so half a discordant speaker each way is added to each
        # class. Otherwise two methods that agree on a small sample would be known to be equal.
        prior_variance = ((0.5 / self._class_sizes) ** 2).sum()
        return math.sqrt(difference[1:].var() + prior_variance)

    def _split_by_class(self, weights: np.ndarray | None) -> list[np.ndarray]:
        weights = self._fold_weights if weights is None else weights
        return [weights * ~self._is_pathological, weights * self._is_pathological]

    def _resample(
        self,
        values: np.ndarray,
        stratum_weights: Sequence[np.ndarray],
        deviation_scale: float = 1,
        split_scale: float = 1,
    ) -> np.ndarray:
        """Return replicates of the weighted mean of `values`, averaged over `stratum_weights`."""
        values = np.atleast_2d(values)
        stratum_weights = [
            np.broadcast_to(np.atleast_2d(weights)[: len(values)], values.shape)
            for weights in stratum_weights
        ]
        if not all(weights.any() for weights in stratum_weights):
            return np.full(1 + self._split_draws.shape[1], np.nan)
        strata = [
            self._resample_stratum(values, weights, prior_draws / deviation_scale)
            for weights, prior_draws in zip(stratum_weights, self._prior_draws, strict=False)
        ]
        estimate = np.mean([stratum.estimate for stratum in strata])
        deviations = sum(stratum.replicates - stratum.estimate for stratum in strata)
        deviations = deviations + self._resample_splits(strata, len(values), split_scale)
        return np.append(estimate, estimate + deviations * deviation_scale / len(strata)).clip(0, 1)

    def _resample_stratum(
        self, values: np.ndarray, weights: np.ndarray, prior_draws: np.ndarray
    ) -> _Stratum:
        repeat_indices, case_indices = indices = np.nonzero(weights)
        values, weights = values[indices], weights[indices] / weights.sum()
        clusters = self._clusters[case_indices]
        totals = np.array([np.bincount(clusters, weights * factor) for factor in (values, 1)])
        present = np.flatnonzero(totals[1])
        # Scaled so that the weights sum to Kish's effective number of speakers.
        totals = totals[:, present] / (totals[1] ** 2).sum()
        correct, total = totals @ self._cluster_draws[present]
        replicates = (correct + prior_draws[1]) / (total + prior_draws.sum(axis=0))
        estimate = float(np.average(values, weights=weights))
        residuals = weights * (values - estimate)
        return _Stratum(estimate, replicates, residuals, repeat_indices, case_indices)

    def _resample_splits(
        self, strata: Sequence[_Stratum], repeat_count: int, split_scale: float
    ) -> np.ndarray | float:
        """Return deviations for the variance between the folds' models beyond their speakers'."""
        fold_count = self._fold_count
        if fold_count < 2:
            return 0.0
        residuals, repeats, cases = (
            np.concatenate([getattr(stratum, name) for stratum in strata])
            for name in ("residuals", "repeat_indices", "case_indices")
        )
        split_totals = np.bincount(repeats * fold_count + self._folds[repeats, cases], residuals)
        split_totals *= split_scale * math.sqrt(fold_count / (fold_count - 1))
        speaker_totals = np.bincount(
            repeats * self._cluster_count + self._clusters[cases], residuals
        )
        observed, expected = (split_totals**2).sum(), (speaker_totals**2).sum()
        if observed <= expected:
            return 0.0
        # Few folds estimate this variance, so it is widened as Student's interval would be.
        widening = _get_t_quantile(repeat_count * (fold_count - 1))
        scale = math.sqrt(1 - expected / observed) * widening / _get_t_quantile(math.inf)
        return scale * split_totals @ self._split_draws[: len(split_totals)]


def summarize_replicates(name: str, replicates: np.ndarray | None) -> dict[str, float]:
    """Return the columns `name`, `{name}_low` and `{name}_high`: the estimate and its 95% CI.

    For a difference of replicates, use `SpeakerBootstrap.summarize_difference`.
    """
    if replicates is None or np.isnan(replicates[0]):
        return _name_bounds(name, np.full(3, np.nan))
    estimate = replicates[0]
    low, high = np.nanquantile(replicates[1:], [1 - _UPPER_QUANTILE, _UPPER_QUANTILE])
    return _name_bounds(name, np.array([estimate, min(low, estimate), max(high, estimate)]))


def _get_t_quantile(degrees_of_freedom: float) -> float:
    return special.stdtrit(degrees_of_freedom, np.array([_UPPER_QUANTILE])).item()


def _name_bounds(name: str, values: np.ndarray) -> dict[str, float]:
    return dict(zip((name, f"{name}_low", f"{name}_high"), values.tolist(), strict=True))


def adjust_holm(p_values: pd.Series) -> pd.Series:
    """Return `p_values` adjusted by Holm's method, which bounds the family-wise error rate."""
    ordered = p_values.dropna().sort_values()
    return (ordered * np.arange(len(ordered), 0, -1)).cummax().clip(upper=1).reindex(p_values.index)
