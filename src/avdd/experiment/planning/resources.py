"""The memory and time that each kind of job requests. docs/cluster.md gives the basis."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from avdd.experiment.config import limits
from avdd.experiment.config.keys import Design, ExperimentKey, TaskKey, get_base_name
from avdd.experiment.config.registry import STUDIES
from avdd.experiment.planning.plan import Plan
from avdd.features.registry import ENCODER_FEATURE_SETS

_PROCESS_MEGABYTES = 1000
_MAX_TSNE_ROWS = 4000
# The work of one fold of a study, in fits to all rows. The others stay below the default.
_STUDY_FITS_PER_FOLD = {"operating_points": 3}
_DEFAULT_STUDY_FITS_PER_FOLD = 20


class ResourceEstimate(NamedTuple):
    """A job's expected peak memory and duration."""

    megabytes: float
    seconds: float

    def get_memory_request(self, attempt: int) -> int:
        """Return the megabytes to request; they double with each `attempt`, counted from 1."""
        return math.ceil(self.megabytes * 2 ** (attempt - 1))

    def get_runtime_request(self, attempt: int) -> int:
        """Return the minutes to request, with a margin for a slow node and file system."""
        return math.ceil((5 + 4 * self.seconds / 60) * 2 ** (attempt - 1))


def estimate_table_job(plan: Plan, passes: int = 1) -> ResourceEstimate:
    """Estimate a job that processes the largest recordings table of `plan`, `passes` times."""
    row_count = passes * _count_largest_task(plan, plan.all_experiments)
    return ResourceEstimate(_PROCESS_MEGABYTES + 0.05 * row_count, 10 + row_count / 200)


def estimate_audio_job(
    plan: Plan, task: TaskKey, feature_set: str | None = None, shard_count: int = 1
) -> ResourceEstimate:
    """Estimate checking, or extracting `feature_set` from, one shard of `task` on one core."""
    row_count = len(plan.get_recordings(task)) // shard_count
    megabytes = plan.corpora[task.dataset].get_megabytes(task.audio_type) / shard_count
    is_encoder = get_base_name(feature_set or "") in ENCODER_FEATURE_SETS
    seconds = (0.02 * row_count + 0.4 * megabytes) * (5 if is_encoder else 1)
    seconds *= 1 + 2 * plan.config.max_copy_count * bool(feature_set)
    return ResourceEstimate(2 * _PROCESS_MEGABYTES * (1 + is_encoder) + 0.12 * row_count, seconds)


def estimate_training_job(plan: Plan, key: ExperimentKey) -> ResourceEstimate:
    """Estimate the fits of one fold of the experiment `key`."""
    row_count = _count_largest_task(plan, [key])
    fit_counts = {Design.FOLDS: 1, Design.FIXED: 6, Design.LEAVE_ONE_SPEAKER_OUT: row_count}
    return _estimate_fits(row_count, fit_counts[plan.config.design])


def estimate_network_job(plan: Plan, key: ExperimentKey) -> ResourceEstimate:
    """Estimate one fold of an `audio_estimator`, at a second and a megabyte per row and fit."""
    row_count = _count_largest_task(plan, [key])
    return ResourceEstimate(
        4 * _PROCESS_MEGABYTES + row_count, row_count * len(plan.config.balancing)
    )


def estimate_regression_job(plan: Plan, key: ExperimentKey) -> ResourceEstimate:
    """Estimate every fold and site of one regression; a fit costs about ten of a detector."""
    row_count = min(_count_largest_task(plan, [key]), limits.MAX_REGRESSION_ROWS)
    megabytes = _PROCESS_MEGABYTES + limits.estimate_regression_megabytes(row_count)
    return ResourceEstimate(
        megabytes, 20 * plan.config.fold_count * _estimate_exact_seconds(row_count)
    )


def estimate_tsne_job(plan: Plan) -> ResourceEstimate:
    """Estimate the t-SNE figure of `plan`."""
    row_count = min(_count_largest_task(plan, plan.experiments), _MAX_TSNE_ROWS)
    return _estimate_fits(row_count, 2 * len(plan.single_type_experiments))


def estimate_study_job(plan: Plan, study: str) -> ResourceEstimate:
    """Estimate `study` over the experiments of `plan`."""
    if STUDIES[study].reads == "predictions":
        return estimate_table_job(plan, passes=20)
    row_count = _count_largest_task(plan, plan.experiments)
    experiment_count = len(plan.main_experiments) * len(plan.config.systems)
    if STUDIES[study].has_fold_jobs:
        # It holds every experiment's features, and fits nothing.
        megabytes, seconds = estimate_table_job(plan, passes=5 * experiment_count)
        return ResourceEstimate(megabytes + 0.08 * row_count, seconds)
    fit_count = 6 * plan.config.fold_count * experiment_count
    return _estimate_fits(row_count, fit_count, concurrency=4)


def estimate_study_fold_job(plan: Plan, study: str, key: ExperimentKey) -> ResourceEstimate:
    """Estimate one fold of `study` on the experiment `key`."""
    fit_count = _STUDY_FITS_PER_FOLD.get(study, _DEFAULT_STUDY_FITS_PER_FOLD)
    # `sweep` holds two kernels at once.
    row_count, concurrency = _count_largest_task(plan, [key]), 1 + (study == "sweep")
    return _estimate_fits(row_count, fit_count * len(plan.config.systems), concurrency)


def _count_largest_task(plan: Plan, keys: Sequence[ExperimentKey]) -> int:
    counts = (len(plan.get_recordings(task)) for task in plan.config.get_tasks(keys))
    return max(counts, default=0) * (1 + plan.config.max_copy_count)


def _estimate_fits(row_count: int, fit_count: int, concurrency: int = 1) -> ResourceEstimate:
    # A subset of the rows may take the exact solver, which needs more at its limit.
    exact_row_count = min(row_count, limits.MAX_EXACT_FIT_ROWS)
    fit_megabytes = max(map(limits.estimate_fit_megabytes, (row_count, exact_row_count)))
    megabytes = _PROCESS_MEGABYTES + 0.08 * row_count + 1.2 * concurrency * fit_megabytes
    seconds = max(_estimate_exact_seconds(exact_row_count), 1.5 * row_count / 1000)
    return ResourceEstimate(megabytes, fit_count * seconds)


def _estimate_exact_seconds(row_count: int) -> float:
    return 1 + 0.6 * (row_count / 1000) ** 2
