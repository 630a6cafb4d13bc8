"""The context in which every job of the workflow runs, and the logs that it leaves."""

import atexit
import gc
import json
import sys
import time
import traceback
from collections.abc import Generator, Iterable
from contextlib import contextmanager
from pathlib import Path

from avdd.core.concurrency import limit_blas_threads
from avdd.core.errors import exit_on_user_error
from avdd.core.io import write_text

# A user error is stored in a file of this suffix beside the job's log.
_ERROR_SUFFIX = ".error"
# Below results/. A cluster job cannot tell whether the user forced it: Snakemake forces them all.
_FORCED_OUTPUTS_FILE = "provenance/forced.json"


@contextmanager
def run_job(log_path: str) -> Generator[None]:
    """Run a job on one BLAS thread, and write its duration or its error to `log_path`.

    A user error exits with status 1 and no traceback; `read_job_errors` returns its message.
    """
    log_file, start_time = Path(log_path), time.monotonic()
    limit_blas_threads()
    atexit.register(_skip_final_collection)
    try:
        with exit_on_user_error():
            log_file.with_suffix(_ERROR_SUFFIX).unlink(missing_ok=True)
            yield
            log_file.write_text(f"Finished in {time.monotonic() - start_time:.1f} s.\n")
    except SystemExit as error:
        with exit_on_user_error():
            for path in (log_file, log_file.with_suffix(_ERROR_SUFFIX)):
                path.write_text(f"{error}\n", "utf-8")
        sys.exit(1)
    except Exception:
        with exit_on_user_error():
            log_file.write_text(traceback.format_exc(), "utf-8")
        raise


def read_job_errors(log_directory: Path, start_time: float) -> list[str]:
    """Return the distinct user errors that jobs wrote below `log_directory` since `start_time`."""
    paths = sorted(log_directory.rglob(f"*{_ERROR_SUFFIX}"))
    recent_paths = (path for path in paths if path.stat().st_mtime >= start_time)
    return list(dict.fromkeys(path.read_text("utf-8").strip() for path in recent_paths))


def write_forced_outputs(results_directory: Path, outputs: Iterable[str]) -> None:
    """Store the `outputs` that the user forced in the run that is starting."""
    write_text(json.dumps(sorted(outputs)), results_directory / _FORCED_OUTPUTS_FILE)


def get_force_time(outputs: Iterable[str], results_directory: Path = Path("results")) -> float:
    """Return the time before which no cached row may serve the job that writes `outputs`.

    It is the start of the run, on the file system's clock, if the user forced the job, and else 0.
    """
    path = results_directory / _FORCED_OUTPUTS_FILE
    is_forced = path.exists() and not set(json.loads(path.read_bytes())).isdisjoint(outputs)
    return path.stat().st_mtime if is_forced else 0.0


def _skip_final_collection() -> None:
    """Spare the garbage collection over every library, unless Triton would then report leaks."""
    if "triton" not in sys.modules:
        gc.freeze()
