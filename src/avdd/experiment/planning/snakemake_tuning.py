"""Adjustments to Snakemake's process."""

import gc
import logging
import os
import shlex
import sys
import threading
from collections.abc import Collection

from avdd.core.concurrency import limit_blas_threads

# Imports allocate many objects and no garbage.
_GC_THRESHOLD = 200_000
# Snakemake's log events and messages that a normal run leaves to its log file.
_HIDDEN_EVENTS = ("workflow_started", "resources_info", "run_info", "group_info", "job_started")
_HIDDEN_MESSAGES = ("Select jobs", "Using shell", "Conda environments: ignored", "Finished jobid")
_PROGRESS_STEP_COUNT = 10


def tune_process() -> None:
    """Prepare this process for a run."""
    limit_blas_threads()
    gc.set_threshold(_GC_THRESHOLD)
    make_python_shell_safe()


def shorten_console_log(logger: logging.Logger, own_rules: Collection[str]) -> None:
    """Reduce what Snakemake's `logger` prints for each job to one line per tenth of the run.

    The failures of `own_rules` are left out, since the run ends with their causes.
    """
    last_step = 0

    def is_shown(record: logging.LogRecord) -> bool:
        nonlocal last_step
        fields = vars(record)
        match event := str(fields.get("event")):
            case "progress":
                step = _PROGRESS_STEP_COUNT * fields["done"] // fields["total"]
                previous_step, last_step = last_step, step
                return step > previous_step
            case "job_info":
                return bool(fields["rule_msg"])
            case "job_error":
                return fields["rule_name"] not in own_rules
        return event not in _HIDDEN_EVENTS and not str(record.msg).startswith(_HIDDEN_MESSAGES)

    for handler in logger.handlers:
        if handler.name == "DefaultStreamHandler":
            handler.addFilter(is_shown)


def make_python_shell_safe() -> None:
    """Resolve Python through PATH if its path needs quotes, which Snakemake does not add."""
    if shlex.quote(sys.executable) != sys.executable:
        directory, sys.executable = os.path.split(sys.executable)
        os.environ["PATH"] = os.pathsep.join([directory, os.environ["PATH"]])


def cancel_timers() -> None:
    """Cancel the scheduler's pending timers, for which Python would otherwise wait at exit."""
    for thread in threading.enumerate():
        if isinstance(thread, threading.Timer):
            thread.cancel()
