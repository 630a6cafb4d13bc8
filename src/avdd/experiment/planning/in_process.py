"""Running the scripts of short jobs inside Snakemake's process.

A `script:` job normally starts Python and imports its libraries again, which costs more than a
fold's training. In one process, the jobs also share the feature files that they read.
"""

import sys
import threading
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from avdd.core.fingerprint import find_imports
from avdd.experiment.provenance.job_params import JobDigest
from avdd.experiment.provenance.output_records import OutputRecord, RecordStore

# The leading arguments that Snakemake 9 passes to `script`, after the path and its directory.
_JOB_FIELDS = (
    *("input", "output", "params", "wildcards", "threads", "resources", "log", "config"),
    *("rule", "conda_env"),
)


class ScriptRunner:
    """Replaces the function `script` that Snakemake's `script:` directive calls.

    Args:
        run_in_subprocess: Snakemake's own `script`, for long jobs and conda environments.
        script_directory: The directory of the scripts.
        in_process_scripts: The stems of the scripts to run in this process.
        records: Where to record the outputs of each job that has a `digest` param.
        error_type: The exception that Snakemake reports without a traceback.
    """

    def __init__(
        self,
        run_in_subprocess: Callable[..., None],
        script_directory: Path,
        in_process_scripts: Collection[str],
        records: RecordStore,
        error_type: type[Exception],
    ) -> None:
        self._run_in_subprocess = run_in_subprocess
        self._script_directory = script_directory
        self._in_process_scripts = in_process_scripts
        self._records = records
        self._error_type = error_type
        self._import_lock = threading.Lock()
        self._imported_modules: set[str] = set()

    def __call__(self, path: str, base_directory: str, *arguments: Any) -> None:
        """Run the script at `path` with the job that `arguments` describe."""
        job = SimpleNamespace(**dict(zip(_JOB_FIELDS, arguments, strict=False)))
        script = self._script_directory / Path(path).name
        with self._record_outputs(job):
            if job.conda_env or script.stem not in self._in_process_scripts:
                self._run_in_subprocess(path, base_directory, *arguments)
            else:
                self._run_in_process(script, job)

    def _record_outputs(self, job: SimpleNamespace) -> AbstractContextManager[None]:
        if not (digest := job.params.get("digest")):
            return nullcontext()
        record = OutputRecord(job.rule, dict(job.wildcards.items()), JobDigest.parse(digest))
        return self._records.record_job(record, map(str, job.input), map(str, job.output))

    def _run_in_process(self, script: Path, job: SimpleNamespace) -> None:
        self._import_dependencies(script)
        try:
            exec(compile(script.read_bytes(), script, "exec"), {"snakemake": job})
        except SystemExit:
            raise self._error_type(f"{job.rule} stopped; the cause is given last.") from None

    def preload(self, script_stem: str) -> None:
        """Import what a script needs in the background. Call it before any job starts."""
        self._imported_modules.update(sys.modules)
        script = self._script_directory / f"{script_stem}.py"
        threading.Thread(target=self._import_dependencies, args=[script]).start()

    def _import_dependencies(self, script: Path) -> None:
        # Threads that import a library with circular imports concurrently see partial modules.
        for module in set(find_imports(script)) - self._imported_modules:
            with self._import_lock:
                import_module(module)
            self._imported_modules.add(module)
