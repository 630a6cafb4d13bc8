"""Mapping work over the machine's cores, in threads or in processes."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

from threadpoolctl import threadpool_limits
from tqdm import tqdm

_MIN_PROCESS_POOL_ITEMS = 200  # fewer do not repay the start of the workers

# tqdm's default lock starts a second Python, multiprocessing's resource tracker.
tqdm.set_lock(threading.RLock())


def get_core_count() -> int:
    """Return the number of cores that this process may use, which `--cores` can overstate."""
    return os.process_cpu_count() or 1


@cache
def limit_blas_threads() -> None:
    """Limit BLAS and OpenMP to one thread in this process.

    Jobs run concurrently, and a fixed thread count makes sums identical on any core count.
    """
    threadpool_limits(1)
    # threadpoolctl reaches only the libraries already loaded; later ones read these variables.
    for prefix in ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "VECLIB_MAXIMUM"):
        os.environ[f"{prefix}_THREADS"] = "1"


def create_progress_bar(label: str, total: int, **tqdm_options: Any) -> tqdm:
    """Return a bar of `total` steps that appears after 1 s, and updates every 10 s in a log."""
    interval = 0.1 if sys.stderr.isatty() else 10
    return tqdm(desc=label, total=total, delay=1, mininterval=interval, **tqdm_options)


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], thread_count: int, label: str
) -> Iterator[Result]:
    """Yield `function(item)` for `items` in order, with a progress bar named `label`.

    Threads suffice because openSMILE, the decoders, BLAS and libsvm all release the GIL.
    `thread_count` is capped at the number of cores.
    """
    pool = ThreadPoolExecutor(max(1, min(thread_count, get_core_count())))
    try:
        with create_progress_bar(label, len(items)) as progress_bar:
            for result in pool.map(function, items):
                progress_bar.update()
                yield result
    finally:
        pool.shutdown(cancel_futures=True)


def map_in_processes[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], process_count: int, label: str
) -> Iterator[Result]:
    """Like `map_in_threads`, for a `function` that holds the GIL. It may be a closure."""
    if len(items) < _MIN_PROCESS_POOL_ITEMS:
        yield from map_in_threads(function, items, process_count, label)
        return
    # Unlike multiprocessing, joblib does not run the job's script again in each worker.
    from joblib import Parallel, delayed

    pool = Parallel(min(process_count, get_core_count()), batch_size=16, return_as="generator")
    with create_progress_bar(label, len(items)) as progress_bar:
        for result in pool(map(delayed(function), items)):
            progress_bar.update()
            yield result
