"""The adapter between Snakemake's internals and the provenance of a run.

Snakemake's `onstart` and `onsuccess` do not suffice: they are skipped when there is nothing to be
done and when the rules are imported as a module, and a user's own handlers replace them.
"""

import logging
import sys
import threading
from collections.abc import Callable, Generator, Iterable, Mapping
from contextlib import contextmanager
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any

from avdd.core.errors import exit_on_user_error, raise_if_any
from avdd.core.fingerprint import find_imports, hash_code, hash_file, hash_values
from avdd.core.registry import Entry
from avdd.experiment.config.loading import Config, read_config, resolve_config
from avdd.experiment.datasets.feature_cache import evict_deleted_recordings
from avdd.experiment.planning import slurm, snakemake_tuning
from avdd.experiment.planning.layout import RESULTS_DIRECTORY, Layout
from avdd.experiment.planning.plan import Plan, create_plan
from avdd.experiment.provenance.jobs import run_job
from avdd.experiment.provenance.lifecycle import RunLifecycle, StudyOrigin
from avdd.experiment.provenance.ownership import get_output_globs
from avdd.experiment.provenance.parameters import Tracker, Wildcards
from avdd.experiment.provenance.records import Job, JobSettings, RecordStore
from avdd.experiment.provenance.staleness import RerunReason, find_rerun_reasons

# The `--rerun-triggers` value without which each reason is ignored.
_RERUN_TRIGGERS = {
    RerunReason.PARAMS: "params",
    RerunReason.CODE: "code",
    RerunReason.INPUT_SET: "input",
    RerunReason.INPUT_CONTENT: "input",
}


class WorkflowRun:
    """One invocation of Snakemake. It affects only the rules whose params come from `track`.

    Args:
        workflow: Snakemake's `workflow`.
        overrides: Snakemake's `config`: the user's files and `--config`, merged.
        layout: The run's directories.
        logger: Snakemake's `logger`.
        error_type: The exception that Snakemake reports without a traceback.
        wait_for_download: Defers planning until the `download` checkpoint has run.
    """

    def __init__(
        self,
        workflow: Any,
        overrides: Mapping[str, Any],
        layout: Layout,
        logger: logging.Logger,
        error_type: type[Exception],
        wait_for_download: Callable[[], object],
    ) -> None:
        self._workflow = workflow
        self._layout = layout
        self._logger = logger
        self._error_type = error_type
        self._wait_for_download = wait_for_download
        with exit_on_user_error():
            self.settings, origin = _read_settings(workflow, overrides, layout)
        self._records = RecordStore(RESULTS_DIRECTORY)
        self._lifecycle = RunLifecycle(self._records, origin, slurm.cancel_jobs)
        self._importer = _ModuleImporter()
        self._describe_job = cache(_describe_job)
        self._plan: Plan | None = None
        self._forced_files: set[str] = set()
        self._is_executing = self._has_started = self._has_submitted = False
        _wrap_method(workflow, "execute", self._execute)
        _wrap_method(workflow, "_build_dag", self._build_dag)

    @property
    def is_local(self) -> bool:
        """Whether all jobs run on this machine, under this process."""
        return self._workflow.is_main_process and self._workflow.local_exec

    def get_plan(self) -> Plan:
        """Read the corpora, once. A missing one is an error, unless `download` is a target too."""
        if self._plan is None:
            with exit_on_user_error():
                plan = create_plan(self.settings, self._layout)
                if plan.missing_corpora and "download" in self._workflow.dag_settings.targets:
                    self._wait_for_download()
                raise_if_any(plan.problems)
            self._plan = plan
        return self._plan

    def call_job(self, log_path: str, function: Callable[..., object], *arguments: Any) -> None:
        """Call `function` under `run_job`, in one of Snakemake's threads."""
        try:
            with run_job(log_path):
                function(*arguments)
        except SystemExit:
            raise self._error_type("the job stopped; the cause is given below.") from None

    def _execute(self, execute: Callable[..., Any], **options: Any) -> Any:
        workflow = self._workflow
        self._is_executing = True
        output, executor = workflow.output_settings, options["executor_plugin"].common_settings
        if not (executor.dryrun_exec or output.printshellcmds or output.verbose):
            # A cluster may kill a job before it logs a cause, so its failure is always shown.
            rules = [] if executor.non_local_exec else filter(_get_tracker, workflow.rules)
            snakemake_tuning.shorten_console_log(self._logger, [rule.name for rule in rules])
        with exit_on_user_error():
            try:
                result = execute(**options)
            except BaseException:
                if self._has_started:
                    self._lifecycle.report_failure()
                raise
            finally:
                snakemake_tuning.cancel_timers()
            if self._has_started:
                self._finish_run()
        return result

    def _build_dag(self, build_dag: Callable[[], None]) -> None:
        workflow, dag = self._workflow, self._workflow.dag
        if workflow.is_main_process:
            # Snakemake later adds the outputs of interrupted jobs, which may use the cache.
            self._forced_files = set(map(str, dag.forcefiles))
            _wrap_method(dag, "update_needrun", self._update_needrun)
        build_dag()
        if not self._is_executing or workflow.dryrun or workflow.touch:
            return
        if workflow.is_main_process:
            self._start_run()
        jobs = _select_tracked(job for level in dag.toposorted() for job in level)
        run_jobs = [job for job in jobs if job.is_run and dag.needrun(job)]
        local_jobs = [job for job in run_jobs if workflow.local_exec or job.is_local]
        self._importer.preload([module for job in local_jobs for module in _list_modules(job)])
        for rule in filter(_get_tracker, workflow.rules):
            if rule.is_run:
                rule.run_func = partial(self._run_body, rule, rule.run_func)

    def _run_body(self, rule: Any, body: Callable[..., None], *arguments: Any) -> None:
        # The arguments are input, output, params, wildcards, threads, resources, log and more.
        wildcards, log = arguments[3], arguments[6]
        self._importer.import_modules(_list_rule_modules(rule, dict(wildcards.items())))
        self.call_job(log[0], body, *arguments)

    async def _update_needrun(self, update_needrun: Callable[..., Any], **options: Any) -> None:
        # Snakemake's own records are in .snakemake/, and without them it compares only dates.
        dag = self._workflow.dag
        triggers = {None, *map(str, self._workflow.rerun_triggers)}
        jobs = [job for job in _select_tracked(dag.jobs) if not dag.finished(job)]
        required_paths = _list_required_paths(dag)
        for job in jobs:
            if any(path.flags.get("checkpoint_target") for path in job.input):
                continue
            if _require_tracker(job.rule).forces_inputs and self._is_forced(job):
                dag.forcefiles.update(job.input)
            description = self._describe_job(job)
            for reason in find_rerun_reasons(self._records, description, required_paths):
                if _RERUN_TRIGGERS.get(reason) in triggers:
                    _add_reason(dag.reason(job), reason, job)
        await update_needrun(**options)

    def _is_forced(self, job: Any) -> bool:
        is_rule_forced = job.rule in self._workflow.dag.forcerules
        return is_rule_forced or not self._forced_files.isdisjoint(map(str, job.output))

    def _start_run(self) -> None:
        workflow, dag = self._workflow, self._workflow.dag
        if workflow.executor_plugin.name == "slurm" and len(dag):
            slurm.require_slurm()
            slurm.interrupt_on_hangup()
        jobs = _select_tracked(dag.needrun_jobs())
        patterns = (str(path) for rule in workflow.rules for path in rule.output)
        self._lifecycle.start(
            _list_outputs(jobs),
            _list_outputs(filter(self._is_forced, jobs)),
            get_output_globs(RESULTS_DIRECTORY, [*patterns, Layout.MODEL]),
        )
        self._has_started = True
        _wrap_method(dag, "register_running", self._register_running)
        _wrap_method(dag, "finish", self._finish_job)

    def _register_running(self, register_running: Callable[[Any], None], jobs: Any) -> None:
        with self._stop_on_user_error():
            if self._workflow.executor_plugin.name == "slurm" and not self._has_submitted:
                self._lifecycle.set_cluster_job_name(self._workflow.scheduler._executor.run_uuid)
                self._has_submitted = True
            for job in _select_tracked(jobs):
                self._lifecycle.prepare_job(self._describe_job(job))
        register_running(jobs)

    async def _finish_job(self, finish: Callable[..., Any], job: Any, **options: Any) -> None:
        with self._stop_on_user_error():
            for member in _select_tracked([job]):
                self._lifecycle.finish_job(self._describe_job(member))
        await finish(job, **options)

    @contextmanager
    def _stop_on_user_error(self) -> Generator[None]:
        # The scheduler takes a SystemExit for Ctrl-C, and drops its message.
        try:
            with exit_on_user_error():
                yield
        except SystemExit as error:
            raise self._error_type(str(error)) from None

    def _finish_run(self) -> None:
        notes, moved_files = [], []
        if self._plan:
            evict_deleted_recordings(self.settings.cache_directory)
            notes = self._plan.notes + self._plan.hints if len(self._workflow.dag) else []
            outputs = _list_outputs(_select_tracked(self._workflow.dag.jobs))
            moved_files = self._lifecycle.move_stale_outputs(
                outputs, self._plan.corpora, self._hash_settings
            )
        self._lifecycle.report_success(notes, moved_files)

    def _hash_settings(self, rule_name: str, wildcards: Mapping[str, str]) -> dict[str, str]:
        workflow = self._workflow
        tracker = workflow.is_rule(rule_name) and _get_tracker(workflow.get_rule(rule_name))
        return tracker.hash_settings(wildcards) if tracker else {}


class _ModuleImporter:
    """Imports one module at a time: concurrent imports of a library can see partial modules."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._imported_modules: set[str] = set()

    def preload(self, modules: Iterable[str]) -> None:
        """Import `modules` in the background, in order. Call it before any job starts."""
        self._imported_modules.update(sys.modules)
        threading.Thread(target=self.import_modules, args=[modules]).start()

    def import_modules(self, modules: Iterable[str]) -> None:
        for module in modules:
            if module not in self._imported_modules:
                with self._lock:
                    import_module(module)
                self._imported_modules.add(module)


def _read_settings(
    workflow: Any, overrides: Mapping[str, Any], layout: Layout
) -> tuple[Config, StudyOrigin]:
    config_files = [Path(path) for path in workflow.config_settings.configfiles]
    # Snakemake's own reader accepts a repeated key.
    contents = {path: read_config(path) for path in config_files if path.suffix != ".json"}
    settings = resolve_config(overrides, layout.workflow_root)
    default_content = contents.get(Path("config.yaml").absolute(), {})
    return settings, StudyOrigin.model_construct(
        datasets=list(settings.datasets),
        is_synthetic=all(settings.corpora[name].kind == "demo" for name in settings.datasets),
        config_files=[str(path) for path in config_files],
        is_explicit="datasets" in workflow.config_settings.config
        or overrides.get("datasets") not in (None, default_content.get("datasets")),
    )


def _wrap_method(instance: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """Make the method `name` of `instance` call `wrapper`, with the method as first argument."""
    setattr(instance, name, partial(wrapper, getattr(instance, name)))


def _get_tracker(rule: Any) -> Tracker | None:
    return digest if isinstance(digest := rule.params.get("digest"), Tracker) else None


def _require_tracker(rule: Any) -> Tracker:
    """Return the tracker of a `rule` that is known to have one."""
    return rule.params.digest


def _select_tracked(jobs: Iterable[Any]) -> list[Any]:
    members = (member for job in jobs for member in (job if job.is_group() else [job]))
    return [job for job in members if _get_tracker(job.rule)]


def _list_outputs(jobs: Iterable[Any]) -> set[str]:
    return {str(path) for job in jobs for path in job.output}


def _list_required_paths(dag: Any) -> set[str]:
    """Return the target files of `dag`, the outputs of its target rules, and every job's inputs."""
    rule_jobs = (job for job in dag.targetjobs if job.rule in dag.targetrules)
    inputs = (path for job in dag.jobs if not dag.finished(job) for path in job.input)
    return _list_outputs(rule_jobs) | {str(path) for path in (*dag.targetfiles, *inputs)}


def _describe_job(job: Any) -> Job:
    tracker, wildcards = _require_tracker(job.rule), dict(job.wildcards.items())
    source = hash_file(path) if (path := _get_script_path(job.rule)) else job.rule.run_func_src
    modules = _list_modules(job)
    return Job(
        JobSettings(job.rule.name, wildcards, tracker.hash_settings(wildcards)),
        inputs=list(map(str, job.input)),
        outputs=list(map(str, job.output)),
        params_digest=tracker(job.wildcards),
        code_digest=hash_values(source, hash_code(*modules), tracker.get_code(wildcards)),
        is_data=tracker.is_data,
        hash_parts=partial(tracker.hash_parts, Wildcards(wildcards)),
    )


def _get_script_path(rule: Any) -> Path | None:
    return Path(str(rule.basedir), rule.script) if rule.script else None


def _list_modules(job: Any) -> list[str]:
    return _list_rule_modules(job.rule, dict(job.wildcards.items()))


def _list_rule_modules(rule: Any, wildcards: Mapping[str, str]) -> list[str]:
    """Return the avdd modules that a job's script or `run:` body imports, or loads by name."""
    if path := _get_script_path(rule):
        modules = list(find_imports(path))
    else:
        modules = [
            name for name in rule.ruleinfo.func.__code__.co_names if name.startswith("avdd.")
        ]
    code = _require_tracker(rule).get_code(wildcards)
    return modules + [entry.module_name for entry in code if isinstance(entry, Entry)]


def _add_reason(snakemake_reason: Any, reason: RerunReason, job: Any) -> None:
    match reason:
        case RerunReason.PARAMS:
            snakemake_reason.params_changed = "settings or data"
        case RerunReason.CODE:
            snakemake_reason.code_changed = True
        case RerunReason.INPUT_SET:
            snakemake_reason.input_changed = True
        case RerunReason.INPUT_CONTENT:
            snakemake_reason.updated_input.update(job.input)
        case RerunReason.INVALID_OUTPUT:
            snakemake_reason.forced = True
