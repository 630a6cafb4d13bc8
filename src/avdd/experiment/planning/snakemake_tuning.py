"""Adjustments to Snakemake's process. docs/speed.md gives the measured gain of each."""

import gc
import logging
import os
import shlex
import sys
import threading

from avdd.core.concurrency import limit_blas_threads

# Imports allocate many objects and no garbage.
_GC_THRESHOLD = 200_000
# The scheduler logs these for every job, and no `--quiet` category covers them.
_SCHEDULER_MESSAGES = ("Select jobs to", "Execute ")


def tune_process(logger: logging.Logger) -> None:
    """Prepare this process for a run; `logger` is Snakemake's."""
    limit_blas_threads()
    gc.set_threshold(_GC_THRESHOLD)
    logger.addFilter(lambda record: not str(record.msg).startswith(_SCHEDULER_MESSAGES))
    make_python_shell_safe()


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
