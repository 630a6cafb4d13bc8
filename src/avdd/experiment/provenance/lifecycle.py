"""The start and the end of a run in one working directory."""

import sys
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from filelock import FileLock, Timeout

from avdd.core.constants import SYNTHETIC_CAVEAT
from avdd.core.errors import AvddError
from avdd.core.gitignore import extend_gitignore, write_gitignore
from avdd.core.io import TEMPORARY_FILE_GLOB, read_csv
from avdd.experiment.planning import slurm
from avdd.experiment.provenance.file_ownership import migrate_unrecorded_outputs, protect_user_files
from avdd.experiment.provenance.jobs import read_job_errors
from avdd.experiment.provenance.output_records import RecordStore
from avdd.experiment.provenance.run_state import RunState, StudyOrigin, check_same_study
from avdd.experiment.provenance.run_summary import format_run_summary, format_stale_summary
from avdd.experiment.provenance.staleness import (
    STALE_DIRECTORY,
    DataDigestFunction,
    find_stale_outputs,
    move_to_stale_directory,
)

_BOOKKEEPING_GLOBS = (".lock", "logs/**/*.log", "logs/**/*.error", "provenance/", "cache/")


class RunLifecycle:
    """Holds the lock on the results directory of `records` during a run, and keeps it consistent.

    Args:
        records: The records of the outputs.
        origin: The config of this run.
    """

    def __init__(self, records: RecordStore, origin: StudyOrigin) -> None:
        self._records = records
        self._origin = origin
        self._results = records.results_directory
        self._state_path = self._results / "provenance" / "run.json"
        # The system releases this lock when a run dies, so a killed run blocks no later one.
        self._lock = FileLock(self._results / ".lock", thread_local=False)
        self._start_time = 0.0
        self._edited_outputs: list[str] = []

    def start(
        self, outputs: Collection[str], output_globs: Sequence[str], slurm_job_name: str | None
    ) -> None:
        """Lock the directory, and clear what an interrupted run left.

        Args:
            outputs: The files that this run will write.
            output_globs: The patterns of all possible outputs, relative to results/.
            slurm_job_name: The name of the jobs that this run will submit, if any.

        Raises:
            AvddError: If the directory is in use, or `outputs` would replace a user's file or
                another study's results.
        """
        try:
            self._lock.acquire(timeout=0)
        except Timeout:
            raise AvddError("another run is using this directory. Wait for it to end.") from None

        state = RunState.read(self._state_path)
        if state.slurm_job_name:
            slurm.cancel_jobs(state.slurm_job_name)
        migrate_unrecorded_outputs(self._records, output_globs)
        if any(self._records.get_area(output) in ("tables", "report.html") for output in outputs):
            if previous_origin := self._find_previous_origin(state):
                check_same_study(previous_origin, self._origin)
            state.origin = self._origin
        self._edited_outputs = protect_user_files(self._records, outputs)
        ignored = [*output_globs, *_BOOKKEEPING_GLOBS, f"{STALE_DIRECTORY}/"]
        extend_gitignore(self._results, [*(f"/{glob}" for glob in ignored), TEMPORARY_FILE_GLOB])
        extend_gitignore(Path("partitions"), ["/*folds_seed*.csv", TEMPORARY_FILE_GLOB])
        write_gitignore(Path(".snakemake"))
        state.slurm_job_name = slurm_job_name
        state.write(self._state_path)
        # The file system's clock dates the outputs, and on a cluster it is not this machine's.
        self._start_time = self._state_path.stat().st_mtime
        for temporary_path in self._results.rglob(TEMPORARY_FILE_GLOB):
            temporary_path.unlink(missing_ok=True)

    def _find_previous_origin(self, state: RunState) -> StudyOrigin | None:
        path = self._results / "tables/summary.csv"
        if not path.exists() or not (record := self._records.read(str(path))):
            return None
        if state.origin or record.rule:
            return state.origin
        # A migrated directory has no state.
        summary = read_csv(path)
        return StudyOrigin(
            datasets=list(summary.dataset.unique()),
            is_synthetic=summary.caveat.str.contains(SYNTHETIC_CAVEAT).all(),
        )

    def move_stale_outputs(
        self,
        current_outputs: Collection[str],
        get_data_digest: DataDigestFunction,
        dataset_digests: Mapping[str, str],
    ) -> list[str]:
        """Move the outputs whose inputs have changed to stale/, and return their former paths.

        Args:
            current_outputs: The outputs that this run has built or checked.
            get_data_digest: Gives the data digest that a record's job would have now.
            dataset_digests: The digest of the recordings table of each dataset of this run.
        """
        state = RunState.read(self._state_path)
        is_changed = {
            name: digest != state.dataset_digests.get(name, digest)
            for name, digest in dataset_digests.items()
        }
        outputs = find_stale_outputs(self._records, current_outputs, get_data_digest, is_changed)
        for output in outputs:
            move_to_stale_directory(self._results, Path(output))
        state.dataset_digests.update(dataset_digests)
        state.write(self._state_path)
        return outputs

    def report_success(self, notes: Sequence[str], moved_outputs: Sequence[str]) -> None:
        """Print `notes`, the summary of the run and its `moved_outputs`; release the lock."""
        summary = format_run_summary(self._results, self._start_time)
        stale_summary = format_stale_summary(self._results, moved_outputs)
        self._finish([*(f"Note: {note}." for note in notes), *summary, *stale_summary])

    def report_failure(self) -> None:
        """Print the user errors that this run's jobs logged, and release the lock."""
        if job_name := RunState.read(self._state_path).slurm_job_name:
            # Snakemake cancels only the jobs whose submission it has seen finish.
            slurm.cancel_jobs(job_name)
        self._finish(read_job_errors(self._results / "logs", self._start_time))

    def _finish(self, lines: Sequence[str]) -> None:
        state = RunState.read(self._state_path)
        if state.slurm_job_name:
            state.slurm_job_name = None
            state.write(self._state_path)
        self._lock.release()
        edits = [
            f"Your edited copy of {output} is now in {self._results / STALE_DIRECTORY}/."
            for output in self._edited_outputs
        ]
        if edits or lines:
            print("", *edits, *lines, sep="\n", file=sys.stderr, flush=True)
