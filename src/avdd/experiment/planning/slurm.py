"""Checking for Slurm, and ending the jobs of a launcher that has gone."""

import shutil
import signal
import subprocess
import threading
import time
from importlib.util import find_spec

from avdd.core.errors import AvddError

_CANCEL_TIMEOUT_SECONDS = 300


def require_slurm() -> None:
    """Raise AvddError if the Slurm plugin or `sbatch` is missing."""
    if not find_spec("snakemake_executor_plugin_slurm"):
        raise AvddError("Slurm needs its plugin: pip install snakemake-executor-plugin-slurm")
    if not shutil.which("sbatch"):
        raise AvddError(
            "sbatch was not found. Run this on the cluster's login node, or install Slurm's "
            "client (slurm-client on Debian)."
        )


def interrupt_on_hangup() -> None:
    """Treat a closed terminal like Ctrl-C, which cancels the jobs; `nohup` still ignores it."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    if is_main_thread and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:
        signal.signal(signal.SIGHUP, _raise_interrupt)


def _raise_interrupt(*_: object) -> None:
    # The terminal and the shell each send the signal; the second must not stop the cancelling.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    raise KeyboardInterrupt


def cancel_jobs(job_name: str) -> None:
    """Cancel the jobs named `job_name` and wait for their end, or raise AvddError."""
    if not shutil.which("squeue"):
        return
    deadline = time.monotonic() + _CANCEL_TIMEOUT_SECONDS
    while job_ids := _run_command("squeue", "--noheader", "--format=%i", f"--name={job_name}"):
        if time.monotonic() > deadline:
            raise AvddError(
                f"the Slurm jobs {', '.join(job_ids)} of an earlier run in this directory have "
                "not ended. Run again when they have."
            )
        _run_command("scancel", "--quiet", f"--name={job_name}")
        time.sleep(1)


def _run_command(*arguments: str) -> list[str]:
    process = subprocess.run(arguments, capture_output=True, text=True, check=False)
    if process.returncode:
        raise AvddError(f"{' '.join(arguments)} failed: {process.stderr.strip()}")
    return process.stdout.split()
