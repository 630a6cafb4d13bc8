"""Runs Snakemake in forks of a process that has imported everything, which saves about 10 s a run.

Each line of stdin is a JSON request. The replies are the fork's process ID, then its exit status.
A fork runs `script:` jobs in its own threads. `support.run_command` starts the real processes.
"""

import gc
import json
import os
import runpy
import signal
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import snakemake.cli
from snakemake.script import PythonScript

from avdd.core.fingerprint import hash_implementation

PRELOADED_MODULES = [
    "avdd.experiment.planning.snakemake_hooks",
    "avdd.experiment.planning.job_inputs",
    "avdd.experiment.datasets.extraction",
    "avdd.experiment.training.jobs",
    "avdd.experiment.training.balancing.resampling",
    "avdd.experiment.reporting.paper_tables",
    "avdd.features.validation",
]


def run_script_in_thread(script, path, edit=False):
    try:
        runpy.run_path(path)
    except SystemExit:
        raise subprocess.CalledProcessError(1, path) from None


def kill_before_rename(pattern):
    """Kill this process group just before a file gets a name that matches the glob `pattern`."""

    def check_event(event, arguments):
        if event == "os.rename" and Path(arguments[1]).absolute().full_match(f"/**/{pattern}"):
            os.killpg(0, signal.SIGKILL)

    sys.addaudithook(check_event)


def run_fork(arguments, directory, log_path, kill_pattern):
    os.setsid()
    if kill_pattern:
        kill_before_rename(kill_pattern)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.chdir(directory)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(os.open(log_path, os.O_WRONLY | os.O_APPEND), 1)
    os.dup2(1, 2)
    sys.argv = ["snakemake", *arguments]
    snakemake.cli.main(arguments)


def serve_requests():
    PythonScript.execute_script = run_script_in_thread
    snakemake.cli.get_argument_parser()
    for module in (*PRELOADED_MODULES, "skops.io"):
        import_module(module)
    hash_implementation(*PRELOADED_MODULES)
    gc.freeze()
    for line in sys.stdin:
        if not (process_id := os.fork()):
            return run_fork(**json.loads(line))
        print(process_id, flush=True)
        print(os.waitstatus_to_exitcode(os.waitpid(process_id, 0)[1]), flush=True)


if __name__ == "__main__":
    serve_requests()
