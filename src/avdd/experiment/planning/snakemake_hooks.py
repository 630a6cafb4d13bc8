"""The adapter between Snakemake's `workflow` object and the plan and lifecycle of a run."""

import atexit
import contextlib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from avdd.core.errors import exit_on_user_error, raise_if_any
from avdd.core.fingerprint import hash_values
from avdd.experiment.config.loading import read_config, resolve_config
from avdd.experiment.planning import slurm, snakemake_tuning
from avdd.experiment.planning.layout import Layout
from avdd.experiment.planning.plan import Plan, create_plan
from avdd.experiment.provenance.file_ownership import get_output_globs
from avdd.experiment.provenance.job_params import JobDigest
from avdd.experiment.provenance.lifecycle import RunLifecycle
from avdd.experiment.provenance.output_records import OutputRecord, RecordStore
from avdd.experiment.provenance.run_state import StudyOrigin
from avdd.experiment.provenance.staleness import needs_rebuild


class WorkflowRun:
    """One invocation of Snakemake.

    Args:
        workflow: Snakemake's `workflow`.
        overrides: Snakemake's `config`: the user's files and `--config`, merged.
        layout: The run's directories.
        wait_for_download: Defers planning until the `download` checkpoint has run.
    """

    def __init__(
        self,
        workflow: Any,
        overrides: Mapping[str, Any],
        layout: Layout,
        wait_for_download: Callable[[], object],
    ) -> None:
        self._workflow = workflow
        self._layout = layout
        self._wait_for_download = wait_for_download
        self._plan: Plan | None = None
        self._has_started = False
        config_files = [Path(path) for path in workflow.config_settings.configfiles]
        with exit_on_user_error():
            # Snakemake's own reader accepts a repeated key.
            contents = {path: read_config(path) for path in config_files if path.suffix != ".json"}
            self.settings = resolve_config(overrides, layout.workflow_root)
        default_content = contents.get(Path("config.yaml").absolute(), {})
        origin = StudyOrigin.model_construct(
            datasets=list(self.settings.datasets),
            is_synthetic=all(
                self.settings.corpora[name].kind == "demo" for name in self.settings.datasets
            ),
            config_files=[str(path) for path in config_files],
            is_explicit="datasets" in workflow.config_settings.config
            or overrides.get("datasets") not in (None, default_content.get("datasets")),
        )
        self.records = RecordStore(layout.results_directory)
        self._lifecycle = RunLifecycle(self.records, origin)

    def get_plan(self) -> Plan:
        """Read the corpora, once. A missing one is an error, unless `download` is a target too."""
        if self._plan is None:
            with exit_on_user_error():
                plan = create_plan(self.settings, self._layout)
                if plan.missing_corpora and "download" in self._workflow.dag_settings.targets:
                    self._wait_for_download()
                raise_if_any(plan.problems)
            self._plan = plan
            if self._workflow.is_main_process:
                self._force_outdated_jobs()
                atexit.register(self._finish_idle_run, Path.cwd())
        return self._plan

    def start(self) -> None:
        """The `onstart` handler."""
        self._has_started = True
        workflow, job_name = self._workflow, None
        templates = (str(path) for rule in workflow.rules for path in rule.output)
        with exit_on_user_error():
            if workflow.executor_plugin.name == "slurm" and len(workflow.dag):
                slurm.require_slurm()
                slurm.interrupt_on_hangup()
                job_name = workflow.scheduler._executor.run_uuid
            self._lifecycle.start(
                _get_recorded_outputs(workflow.dag.needrun_jobs()),
                get_output_globs(self._layout.results_directory, templates),
                job_name,
            )

    def finish(self) -> None:
        """The `onsuccess` handler."""
        notes = self._plan.notes + self._plan.hints if self._plan else []
        self._lifecycle.report_success(notes, self._move_stale_outputs())
        snakemake_tuning.cancel_timers()

    def fail(self) -> None:
        """The `onerror` handler."""
        with exit_on_user_error():
            self._lifecycle.report_failure()

    def _force_outdated_jobs(self) -> None:
        # Snakemake's own records are in .snakemake/, and without them it compares only dates.
        if "params" not in {str(trigger) for trigger in self._workflow.rerun_triggers}:
            return
        dag = self._workflow.dag
        update_needrun = dag.update_needrun

        async def force_then_update(**options: Any) -> None:
            for job in filter(_is_recorded, dag.jobs):
                digest = JobDigest.parse(job.rule.params.digest(job.wildcards))
                if not dag.finished(job) and needs_rebuild(self.records, job.output, digest):
                    dag.forcefiles.update(job.output)
            await update_needrun(**options)

        dag.update_needrun = force_then_update

    def _finish_idle_run(self, working_directory: Path) -> None:
        # Snakemake calls no handler when there is nothing to be done.
        workflow = self._workflow
        if self._has_started or not workflow.scheduler or workflow.dryrun or len(workflow.dag):
            return
        # SystemExit here means that another run has the lock, and will move the outputs itself.
        with contextlib.chdir(working_directory), contextlib.suppress(SystemExit):
            self.start()
            self._lifecycle.report_success([], self._move_stale_outputs())

    def _move_stale_outputs(self) -> list[str]:
        if self._plan is None or self._workflow.touch:
            return []
        return self._lifecycle.move_stale_outputs(
            _get_recorded_outputs(self._workflow.dag.jobs),
            self._compute_data_digest,
            {
                name: hash_values([source.manifest.recordings for source in corpus.sources])
                for name, corpus in self._plan.corpora.items()
            },
        )

    def _compute_data_digest(self, record: OutputRecord) -> str | None:
        try:
            digest_param = self._workflow.get_rule(record.rule).params.digest
            return digest_param.compute_data_digest(record.wildcards)
        except Exception, SystemExit:
            # The rule, or a task, system or library that its params need, is not in this run.
            return None


def _is_recorded(job: Any) -> bool:
    return job.rule.params.get("digest") is not None


def _get_recorded_outputs(jobs: Iterable[Any]) -> set[str]:
    return {str(path) for job in filter(_is_recorded, jobs) for path in job.output}
