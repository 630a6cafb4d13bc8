"""Assessing many visits at once, in worker processes that end with their parent."""

import os
import signal
import threading
import time
from collections.abc import Generator, Sequence
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING

import psutil
from joblib.externals.loky import get_reusable_executor
from threadpoolctl import threadpool_limits

from avdd.clinic.assessment.analysis import VisitAnalysis, analyze_visit, decline_visit
from avdd.clinic.assessment.results import Cause, RecordingRequest, Remark, VisitResult
from avdd.core.concurrency import get_core_count, map_in_threads

if TYPE_CHECKING:
    from avdd.clinic.assessment.assessor import Assessor

# Below this many visits, starting worker processes takes longer than they save.
_MIN_VISITS_FOR_PROCESSES = 4
_PARENT_POLL_SECONDS = 0.3


def assess_visits(
    assessor: Assessor, visits: Sequence[Sequence[RecordingRequest]]
) -> Generator[VisitResult]:
    """Yield each visit's result in order, with one visit in progress per core.

    Praat holds the GIL, so it runs in worker processes; loky's need no `__main__` guard in the
    caller's script. The encoder releases the GIL, so threads share one copy of it.
    """
    worker_count = min(get_core_count(), len(visits))
    environment = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

    def analyze_in_worker(requests: Sequence[RecordingRequest]) -> VisitAnalysis:
        # A worker that dies also fails the other workers' visits, hence the second attempt.
        for _ in range(2):
            try:
                executor = get_reusable_executor(
                    worker_count,
                    initializer=_initialize_worker,
                    initargs=(os.getpid(),),
                    env=environment,
                )
                return executor.submit(analyze_visit, requests, assessor.playback).result()
            except BrokenExecutor:
                continue
        message = "analysis failed: its process was killed or out of memory"
        return decline_visit(requests, Remark(Cause.ANALYSIS_FAILED, message))

    def assess_visit(requests: Sequence[RecordingRequest]) -> VisitResult:
        if worker_count > 1 and len(visits) >= _MIN_VISITS_FOR_PROCESSES:
            return assessor.add_ratings(analyze_in_worker(requests))
        return assessor.assess_visit(requests)

    with ThreadPoolExecutor(1) as loader, threadpool_limits(1):
        # Importing the encoder takes as long as analyzing a visit, so the two overlap.
        loader.submit(assessor.load_models)
        yield from map_in_threads(assess_visit, visits, worker_count, "Assessing")


def _initialize_worker(parent_id: int) -> None:
    """Leave Ctrl-C to the parent, which reports it in one line, and exit when it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def exit_with_parent() -> None:
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(parent_id)
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(_PARENT_POLL_SECONDS)
        os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()
