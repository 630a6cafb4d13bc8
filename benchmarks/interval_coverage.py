"""The coverage of the audit's 95% CIs and the error rate of its paired test, in simulation.

Each scenario draws many corpora, and cross-validates two learners on each. A learner's true UAR is
its mean over those corpora, so an interval must allow for the speakers, the partition and training.

    python benchmarks/interval_coverage.py [--corpus-count N] [--only SCENARIO_NUMBER ...]
"""

import argparse
from collections.abc import Callable
from concurrent.futures import Executor, ProcessPoolExecutor
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd
from tabulate import tabulate
from threadpoolctl import threadpool_limits

from avdd.experiment.evaluation.bootstrap import SpeakerBootstrap, summarize_replicates

FOLD_COUNT = 5
REPEAT_COUNTS = (1, 3)
RESAMPLE_COUNT = 500

# (training features, training labels, test features, rng) -> test scores
type Learner = Callable[..., np.ndarray]


def score_by_centroid(x, y, test_x, rng):
    healthy, pathological = x[~y].mean(axis=0), x[y].mean(axis=0)
    return (test_x - (healthy + pathological) / 2) @ (pathological - healthy)


def score_by_ridge(x, y, test_x, rng):
    centred = x - x.mean(axis=0)
    weights = np.linalg.solve(centred.T @ centred + np.eye(x.shape[1]), centred.T @ y)
    return (test_x - (x[~y].mean(axis=0) + x[y].mean(axis=0)) / 2) @ weights


def score_by_neighbours(x, y, test_x, rng):
    distances = (x**2).sum(axis=1) - 2 * test_x @ x.T
    return y[distances.argpartition(5)[:, :5]].mean(axis=1) - y.mean()


def score_by_best_column(x, y, test_x, rng):
    columns = [np.abs(x[y].mean(axis=0) - x[~y].mean(axis=0)).argmax()]
    return score_by_centroid(x[:, columns], y, test_x[:, columns], rng)


def score_by_random_columns(x, y, test_x, rng):
    """A learner whose quality depends on its seed."""
    columns = rng.choice(x.shape[1], 2, replace=False)
    return score_by_centroid(x[:, columns], y, test_x[:, columns], rng)


def score_by_half(learner, start, x, y, test_x, rng):
    """`learner` on every second column; the two halves are equally good by symmetry."""
    return learner(x[:, start::2], y, test_x[:, start::2], rng)


class Scenario(NamedTuple):
    class_offsets: np.ndarray
    learners: tuple[Learner, Learner]
    speaker_count: int = 200
    visit_count: int = 1


def get_halves(learner):
    return partial(score_by_half, learner, 0), partial(score_by_half, learner, 1)


SCENARIOS = {
    "no signal; centroid, 5-NN": Scenario(np.zeros(30), (score_by_centroid, score_by_neighbours)),
    "weak; centroid, ridge": Scenario(np.full(30, 0.12), (score_by_centroid, score_by_ridge)),
    "strong; ridge, 5-NN": Scenario(np.full(10, 0.8), (score_by_ridge, score_by_neighbours)),
    "two feature sets; ridge": Scenario(np.full(60, 0.2), get_halves(score_by_ridge)),
    "two wide feature sets; centroid": Scenario(np.full(400, 0.1), get_halves(score_by_centroid)),
    "feature selection, centroid": Scenario(
        np.r_[0.6, 0.4, np.zeros(28)], (score_by_best_column, score_by_centroid)
    ),
    "seed-dependent learners": Scenario(np.r_[2, 2, np.zeros(6)], (score_by_random_columns,) * 2),
    "three visits each; ridge": Scenario(np.full(20, 0.4), get_halves(score_by_ridge), 200, 3),
    "40 speakers; centroid": Scenario(np.full(20, 0.5), get_halves(score_by_centroid), 40),
}


def simulate_corpus(scenario: Scenario, seed: int) -> list[dict[str, float]]:
    """Return the audit's figures for one corpus, for each of REPEAT_COUNTS."""
    rng = np.random.default_rng([1, seed])
    speakers = np.repeat(np.arange(scenario.speaker_count), scenario.visit_count)
    is_patient = np.arange(scenario.speaker_count) % 3 > 0
    y, width = is_patient[speakers], len(scenario.class_offsets)
    x = 0.9 * rng.normal(size=(scenario.speaker_count, width))[speakers]
    x += np.sqrt(0.19) * rng.normal(size=x.shape) + y[:, None] * scenario.class_offsets
    speaker_folds = np.zeros((max(REPEAT_COUNTS), scenario.speaker_count), int)
    scores = np.zeros((2, len(speaker_folds), len(y)))
    for repeat, folds in enumerate(speaker_folds):
        for mask in (is_patient, ~is_patient):
            folds[mask] = rng.permutation(mask.sum()) % FOLD_COUNT
        for test_mask in (folds[speakers] == fold for fold in range(FOLD_COUNT)):
            for values, learner in zip(scores, scenario.learners, strict=True):
                values[repeat, test_mask] = learner(x[~test_mask], y[~test_mask], x[test_mask], rng)
    cases = pd.DataFrame({"speaker": speakers, "is_pathological": y})
    rows = []
    for count in REPEAT_COUNTS:
        bootstrap = SpeakerBootstrap(cases, seed, RESAMPLE_COUNT, speaker_folds[:count, speakers])
        is_correct = (scores[:, :count] > 0) == y
        first, second = map(bootstrap.compute_uar, is_correct)
        rows.append(
            {
                "repeats": count,
                **summarize_replicates("uar", first),
                **summarize_replicates("auc", bootstrap.compute_auc(scores[0, :count])),
                **summarize_replicates("recall", bootstrap.compute_recall(is_correct[0], ~y)),
                **bootstrap.summarize_difference("difference", first - second),
            }
        )
    return rows


def run_scenario(name: str, corpus_count: int, executor: Executor) -> list[dict[str, object]]:
    """Return the coverages in the scenario `name`, in percent, for each of REPEAT_COUNTS."""
    simulate = partial(simulate_corpus, SCENARIOS[name])
    corpora = executor.map(simulate, range(corpus_count), chunksize=10)
    results = []
    for count, rows in pd.DataFrame(chain.from_iterable(corpora)).groupby("repeats"):
        result = {"scenario": name, "repeats": count, "true UAR": 100 * rows.uar.mean()}
        result["true difference"] = 100 * rows.difference.mean()
        for column in ("uar", "auc", "recall", "difference"):
            expected = rows[column].mean()
            is_covered = (rows[f"{column}_low"] <= expected) & (expected <= rows[f"{column}_high"])
            result[f"{column} covered"] = 100 * is_covered.mean()
        # The interval excludes 0 exactly when the unadjusted p-value is under 0.05.
        result["significant"] = 100 * (rows.difference_low * rows.difference_high > 0).mean()
        results.append(result)
    return results


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--corpus-count", type=int, default=500)
    numbers = range(1, len(SCENARIOS) + 1)
    parser.add_argument("--only", type=int, nargs="+", choices=numbers, default=numbers)
    options = parser.parse_args()
    with ProcessPoolExecutor(initializer=threadpool_limits, initargs=(1,)) as executor:
        for number in options.only:
            rows = run_scenario(list(SCENARIOS)[number - 1], options.corpus_count, executor)
            print(tabulate(rows, "keys", floatfmt=".1f"), end="\n\n", flush=True)
