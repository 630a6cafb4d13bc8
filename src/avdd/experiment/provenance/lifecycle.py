"""A run's use of the results directory: its lock, its jobs' outputs, and what it leaves stale."""

import sys
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from avdd.core.errors import AvddError
from avdd.core.gitignore import extend_gitignore, write_gitignore
from avdd.core.io import TEMPORARY_FILE_GLOB, write_text
from avdd.core.locking import hold_lock
from avdd.experiment.provenance.jobs import read_job_errors, write_forced_outputs
from avdd.experiment.provenance.ownership import (
    STALE_DIRECTORY,
    check_ownership,
    find_user_files,
    move_to_stale_directory,
)
from avdd.experiment.provenance.records import Job, RecordStore, list_files
from avdd.experiment.provenance.run_summary import format_run_summary, format_stale_summary
from avdd.experiment.provenance.staleness import SettingsFunction, find_stale_outputs

_BOOKKEEPING_GLOBS = (".lock*", "logs/**/*.log", "logs/**/*.error", "provenance/", "cache/")
# Only jobs read these, and a job that needs one rebuilds it first, so none moves for being stale.
_INTERMEDIATE_AREAS = (
    *("audio", "cohorts", "partitions", "scores"),
    *("shards", "shared_band", "studies", "synthetic"),
)
# The outputs that hold every dataset of a study, and that another study would replace.
_SHARED_AREAS = ("tables", "report.html")


class StudyOrigin(BaseModel, defer_build=True):
    """The config of a run.

    Attributes:
        datasets: Its datasets.
        is_synthetic: Whether all of them are demo corpora.
        config_files: The files given as `--configfile`.
        is_explicit: Whether `datasets` comes from `--config` or from a file other than
            config.yaml, which is read when the user names none.
    """

    datasets: list[str]
    is_synthetic: bool
    config_files: list[str] = []
    is_explicit: bool = False


class _RunState(BaseModel, defer_build=True):
    """The content of provenance/run.json.

    Attributes:
        origin: The config that made the tables and the report.
        slurm_job_name: The name of the jobs that the latest run submitted, until it ended.
    """

    format: int = 1
    origin: StudyOrigin | None = None
    slurm_job_name: str | None = None

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.model_validate_json(path.read_bytes()) if path.exists() else cls()


class RunLifecycle:
    """Holds the lock on the results directory of `records` during a run, and keeps it consistent.

    Args:
        records: The records of the outputs.
        origin: The config of this run.
        cancel_jobs: Ends the cluster jobs of the given name.
    """

    def __init__(
        self, records: RecordStore, origin: StudyOrigin, cancel_jobs: Callable[[str], None]
    ) -> None:
        self._records = records
        self._origin = origin
        self._cancel_jobs = cancel_jobs
        self._results = records.results_directory
        self._state_path = self._results / "provenance" / "run.json"
        self._state = _RunState.model_construct()
        self._lock = ExitStack()
        self._start_time = 0.0
        # By former path, where each file that a user edited or added is now.
        self._edited_files: dict[str, Path] = {}
        self._added_files: dict[str, Path] = {}

    def start(
        self, outputs: Collection[str], forced_outputs: Iterable[str], output_globs: Sequence[str]
    ) -> None:
        """Lock the directory, and clear what an interrupted run left.

        Args:
            outputs: The files that this run will write.
            forced_outputs: Those that the user forced, and that must not come from the cache.
            output_globs: The patterns of all possible outputs, relative to results/.

        Raises:
            AvddError: If the directory is in use, or `outputs` would replace a user's file or
                another study's results.
        """
        self._results.mkdir(exist_ok=True)
        try:
            self._lock.enter_context(hold_lock(self._results / ".lock", is_blocking=False))
        except TimeoutError:
            raise AvddError("another run is using this directory. Wait for it to end.") from None
        self._state = _RunState.read(self._state_path)
        self._cancel_cluster_jobs()
        if any(self._records.get_area(output) in _SHARED_AREAS for output in outputs):
            if self._state.origin and (self._results / "tables/summary.csv").exists():
                check_same_study(self._state.origin, self._origin)
            self._state.origin = self._origin
        check_ownership(self._records, outputs)
        ignored = [*output_globs, *_BOOKKEEPING_GLOBS, f"{STALE_DIRECTORY}/"]
        extend_gitignore(self._results, [*(f"/{glob}" for glob in ignored), TEMPORARY_FILE_GLOB])
        extend_gitignore(Path("partitions"), ["/*folds_seed*.csv", "/*.bak", TEMPORARY_FILE_GLOB])
        write_gitignore(Path(".snakemake"))
        write_forced_outputs(self._results, forced_outputs)
        self.set_cluster_job_name(None)
        # The file system's clock dates the outputs, and on a cluster it is not this machine's.
        self._start_time = self._state_path.stat().st_mtime
        for temporary_path in self._results.rglob(TEMPORARY_FILE_GLOB):
            temporary_path.unlink(missing_ok=True)

    def set_cluster_job_name(self, name: str | None) -> None:
        """Store the `name` of this run's cluster jobs, for the next run if this one is killed."""
        self._state.slurm_job_name = name
        write_text(self._state.model_dump_json(indent=2), self._state_path)

    def prepare_job(self, job: Job) -> None:
        """Move what a user edited or added among the outputs of `job`, which is about to run."""
        for output in job.outputs:
            edited_files, added_files = find_user_files(self._records, output)
            record = self._records.read(output)
            if record and not record.files and self._is_intermediate(output):
                # An interrupted job wrote them.
                added_files = []
            self._edited_files |= self._move_files(edited_files)
            self._added_files |= self._move_files(added_files)
        self._records.mark_unfinished(job)

    def finish_job(self, job: Job) -> None:
        """Record the outputs of `job`, and put a user's own files back into its directories."""
        self._records.record_job(job)
        for path in list(self._added_files):
            if any(map(Path(path).is_relative_to, job.outputs)) and not Path(path).exists():
                Path(path).parent.mkdir(parents=True, exist_ok=True)
                self._added_files.pop(path).move(path)

    def move_stale_outputs(
        self,
        current_outputs: Collection[str],
        datasets: Collection[str],
        hash_settings: SettingsFunction,
    ) -> list[str]:
        """Move what `find_stale_outputs` names to stale/, and return the former paths."""
        paths = []
        for output in find_stale_outputs(self._records, current_outputs, datasets, hash_settings):
            if not self._is_intermediate(output):
                _, added_files = find_user_files(self._records, output)
                paths += [path for path in list_files(output) if path not in added_files]
        return list(self._move_files(paths))

    def report_success(self, notes: Sequence[str], moved_files: Sequence[str]) -> None:
        """Print `notes`, the summary of the run and its `moved_files`; release the lock."""
        summary = format_run_summary(self._results, self._start_time)
        stale_summary = format_stale_summary(self._results, moved_files)
        self._finish([*(f"Note: {note}." for note in notes), *summary, *stale_summary])

    def report_failure(self) -> None:
        """Print the user errors that this run's jobs logged, and release the lock."""
        # Snakemake cancels only the jobs whose submission it has seen finish.
        self._cancel_cluster_jobs()
        self._finish(read_job_errors(self._results / "logs", self._start_time))

    def _is_intermediate(self, output: str) -> bool:
        return self._records.get_area(output) in _INTERMEDIATE_AREAS

    def _move_files(self, paths: Iterable[str]) -> dict[str, Path]:
        return {path: move_to_stale_directory(self._results, path) for path in paths}

    def _cancel_cluster_jobs(self) -> None:
        if self._state.slurm_job_name:
            self._cancel_jobs(self._state.slurm_job_name)

    def _finish(self, lines: Sequence[str]) -> None:
        if self._state.slurm_job_name:
            self.set_cluster_job_name(None)
        self._lock.close()
        moves = [
            *(
                f"Your edited copy of {old} is now {new}."
                for old, new in self._edited_files.items()
            ),
            *(f"Your file {old} is now {new}." for old, new in self._added_files.items()),
        ]
        if moves or lines:
            print("", *moves, *lines, sep="\n", file=sys.stderr, flush=True)


def check_same_study(previous: StudyOrigin, current: StudyOrigin) -> None:
    """Raise AvddError if `current` lacks the config under which `previous` read real data."""
    if current.is_explicit or previous.is_synthetic or {*previous.datasets} == {*current.datasets}:
        return
    if current.is_synthetic or previous.is_explicit:
        option = f"--config datasets={','.join(previous.datasets)}"
        if previous.config_files:
            option = f"--configfile {' '.join(previous.config_files)}"
        datasets = ",".join(current.datasets)
        raise AvddError(
            f"results/ holds a study of {', '.join(previous.datasets)}, and this run would replace "
            f"its tables and report with those of {datasets}. Give its config again ({option}), "
            f"or replace them with --config datasets={datasets}."
        )
