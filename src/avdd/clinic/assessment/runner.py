"""The entry point of `avdd assess`: recordings in, tables and pages out."""

import itertools
import os
import signal
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from pathlib import Path

import pandas as pd
from joblib.externals.loky import get_reusable_executor
from threadpoolctl import threadpool_limits

from avdd.clinic.assessment.analysis import analyze_visit, decline_visit
from avdd.clinic.assessment.changes import compute_changes
from avdd.clinic.assessment.inputs import DateOrder, read_visits
from avdd.clinic.assessment.outputs import (
    CHANGES_FILE_NAME,
    MEASURES_FILE_NAME,
    get_page_name,
    prepare_output_directory,
)
from avdd.clinic.assessment.page import render_page
from avdd.clinic.assessment.ratings import Rater, load_rater
from avdd.clinic.assessment.records import Visit, VisitResult
from avdd.clinic.assessment.references import LANGUAGES
from avdd.clinic.assessment.tables import build_changes_table, build_measures_table
from avdd.core.concurrency import get_core_count, map_in_threads
from avdd.core.errors import AvddError, format_suggestion
from avdd.core.io import PathLike, write_csv, write_text
from avdd.features.praat.backend import import_parselmouth

# Below this many visits, starting worker processes takes longer than they save.
_MIN_VISITS_FOR_PROCESSES = 4


def assess(
    recordings: PathLike | Iterable[PathLike],
    output: PathLike | None = None,
    *,
    language: str = "en",
    severity: bool = True,
    channel: int | None = None,
    date_order: DateOrder | None = None,
    encoder: str | None = None,
) -> pd.DataFrame:
    """Measure voices, estimate their CAPE-V ratings, and compare each speaker's visits.

    Args:
        recordings: A recordings table; or audio files and directories, each file one speaker.
        output: The directory for measures.csv, changes.csv and one page per speaker. By default
            nothing is written.
        language: The language of the sentences, which selects the pages' reference ranges.
        severity: Whether to estimate the ratings, which needs the `encoder` extra.
        channel: The microphone's channel, from 0.
        date_order: `day_first` or `month_first`, for a table's ambiguous dates.
        encoder: A directory with the severity model's encoder.

    Returns:
        The rows of measures.csv, one per file and task. A measure that is not valid is NaN, and
        `reason` says why.

    Raises:
        AvddError: If the `clinical` extra is missing, the table is invalid, or an output would
            replace a file that avdd did not write. An unusable recording raises nothing.
    """
    if language not in LANGUAGES:
        hint = format_suggestion(language, LANGUAGES)
        raise AvddError(f"there are no reference ranges for the language '{language}'. {hint}")
    import_parselmouth()
    paths = [recordings] if isinstance(recordings, str | os.PathLike) else recordings
    visits = read_visits([os.fspath(path) for path in paths], date_order)
    directory = None if output is None else Path(output)
    if directory:
        prepare_output_directory(directory, {visit.speaker for visit in visits})
    with ThreadPoolExecutor(1) as loader:
        # Importing PyTorch takes as long as analysing a visit, so the two overlap.
        rater = loader.submit(load_rater, encoder) if severity else None
        return _write_assessment(_assess_visits(visits, channel, rater), directory, language)


def _write_assessment(
    results: Iterable[VisitResult], directory: Path | None, language: str
) -> pd.DataFrame:
    """Return the measures of `results`, and write the outputs to `directory` if it is given."""
    all_results, all_changes = [], []
    for speaker, group in itertools.groupby(results, lambda result: result.visit.speaker):
        speaker_results = list(group)
        changes = compute_changes(speaker_results)
        if directory:
            page = render_page(speaker_results, changes, language)
            write_text(page, directory / get_page_name(speaker))
        for result in speaker_results:
            result.release_spectrograms()
        all_results += speaker_results
        all_changes += changes
    measures = build_measures_table(all_results)
    if directory:
        write_csv(measures, directory / MEASURES_FILE_NAME)
        write_csv(build_changes_table(all_changes), directory / CHANGES_FILE_NAME)
    return measures


def _ignore_interrupts() -> None:
    """Leave Ctrl-C to the main process, which reports it in one line."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _assess_visits(
    visits: Sequence[Visit], channel: int | None, rater: Future[Rater] | None
) -> Iterator[VisitResult]:
    """Yield each visit's result in order, with one visit in progress per core.

    Praat holds the GIL, so it runs in worker processes; loky's need no `__main__` guard in the
    caller's script. The encoder releases the GIL, so threads share one copy of it.
    """
    worker_count = min(get_core_count(), len(visits))
    uses_processes = worker_count > 1 and len(visits) >= _MIN_VISITS_FOR_PROCESSES
    environment = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

    def analyze_in_worker(visit: Visit) -> VisitResult:
        # A worker that dies also fails the other workers' visits, hence the second attempt.
        for _ in range(2):
            try:
                executor = get_reusable_executor(
                    worker_count, initializer=_ignore_interrupts, env=environment
                )
                return executor.submit(analyze_visit, visit, channel).result()
            except BrokenExecutor:
                continue
        return decline_visit(visit, "analysis failed: its process was killed or out of memory")

    def assess_visit(visit: Visit) -> VisitResult:
        result = analyze_in_worker(visit) if uses_processes else analyze_visit(visit, channel)
        for task in result.get_tasks("phrase"):
            if rater and task.audio:
                rater.result()(task)
        result.release_audio()
        return result

    with threadpool_limits(1):
        yield from map_in_threads(assess_visit, visits, worker_count, "Assessing")
