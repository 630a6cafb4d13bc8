"""The analysis queue. A pending Visit row is the job, so a crash cannot lose one."""

import logging
import threading
from contextlib import suppress
from functools import cache, partial

from django.conf import settings
from django.db import OperationalError, transaction
from django.db.models import F
from django.http import Http404

from avdd.clinic.assessment.results import VisitResult
from avdd.clinic.web import history, limits, measurement
from avdd.clinic.web.isolation import Worker, WorkerPool, WorkerTimeoutError
from avdd.clinic.web.models import Visit, WorklistItem
from avdd.clinic.web.storage import lock_patient, write_durably

_logger = logging.getLogger(__name__)
_job_signal = threading.Semaphore(0)
# One server runs per data directory, so the claims need not be in the database.
_claim_lock = threading.Lock()
_claimed_visit_ids: set[int] = set()


@cache
def get_check_pool() -> WorkerPool:
    """Return the processes that decode and check uploads. They load no model."""
    return WorkerPool(
        settings.SITE.workers + 1, partial(measurement.initialize_worker, False, None)
    )


def start_analysis_worker() -> Worker:
    """Return a new process for `run_next_job`."""
    site = settings.SITE
    return Worker(partial(measurement.initialize_worker, site.severity, site.encoder))


def enqueue_visit(visit: Visit) -> None:
    """Have `visit` analysed, after any outdated visits that it will be compared with."""
    Visit.objects.filter(pk=visit.pk).update(
        status=Visit.Status.PENDING, revision=F("revision") + 1, attempt_count=0, failure_reason=""
    )
    prioritize_patient(visit.patient_id)
    transaction.on_commit(_job_signal.release)


def prioritize_patient(patient_id: int) -> None:
    """Move a patient's outdated visits ahead of the other patients' in the queue."""
    Visit.objects.filter(patient_id=patient_id, is_low_priority=True).update(is_low_priority=False)


def enqueue_outdated_visits() -> int:
    """Enqueue the visits that another method version measured, and return their number."""
    analyzed = Visit.objects.filter(status=Visit.Status.ANALYZED)
    current_versions = map(history.get_method_version, {True, settings.SITE.severity})
    outdated = analyzed.exclude(method_version__in=list(current_versions))
    outdated_count = outdated.update(
        status=Visit.Status.PENDING, attempt_count=0, is_low_priority=True
    )
    # A visit that is not reviewed needs its patient's history first.
    unreviewed = Visit.objects.filter(reviewed_at=None).values("patient_id")
    Visit.objects.filter(is_low_priority=True, patient_id__in=unreviewed).update(
        is_low_priority=False
    )
    return outdated_count


def wait_for_job(timeout: float) -> None:
    """Return when a visit is enqueued, or after `timeout` seconds."""
    _job_signal.acquire(timeout=timeout)


def run_next_job(worker: Worker) -> bool:
    """Analyse the first unclaimed pending visit in `worker`. Return False if there is none."""
    with _claim_lock:
        pending = Visit.objects.filter(status=Visit.Status.PENDING)
        unclaimed = pending.exclude(pk__in=_claimed_visit_ids)
        visit = unclaimed.order_by("is_low_priority", "attempt_count", "date", "pk").first()
        if visit is None:
            return False
        _claimed_visit_ids.add(visit.pk)
    try:
        with suppress(Http404):  # the patient was erased meanwhile
            _analyze_visit(visit, worker)
    finally:
        _claimed_visit_ids.discard(visit.pk)
    return True


def _analyze_visit(visit: Visit, worker: Worker) -> None:
    if visit.attempt_count >= limits.MAX_ANALYSIS_ATTEMPTS:
        _store_failure(visit, visit.failure_reason or "the server stopped during every attempt")
        return
    same_revision = Visit.objects.filter(pk=visit.pk, revision=visit.revision)
    # Counted first, so that a visit which takes the whole server down also reaches the limit.
    same_revision.update(attempt_count=visit.attempt_count + 1)
    arguments = history.build_requests(visit), settings.SITE.severity, settings.SITE.encoder
    try:
        result = worker.call(
            measurement.assess_visit, *arguments, timeout=limits.ANALYSIS_TIMEOUT_SECONDS
        )
    except WorkerTimeoutError as error:
        _store_failure(visit, str(error))
        return
    except Exception as error:
        _logger.error("The analysis of visit %d failed: %r", visit.pk, error)
        same_revision.update(failure_reason=str(error) or type(error).__name__)
        return
    try:
        _store_result(visit, result)
    except OSError, OperationalError:
        # A full disk is no fault of the visit, so this attempt does not count.
        same_revision.update(attempt_count=visit.attempt_count)
        raise


def _store_result(visit: Visit, result: VisitResult) -> None:
    with lock_patient(visit.patient_id) as patient:
        is_current = patient.visits.filter(pk=visit.pk, revision=visit.revision).update(
            status=Visit.Status.ANALYZED,
            result=result.to_json(),
            method_version=history.get_method_version(result.is_rated),
            failure_reason="",
            is_low_priority=False,
        )
        if not is_current:
            return
        for recording in visit.recordings.all():
            file = history.get_file_result(result, recording)
            if file and file.spectrogram:
                write_durably(recording.spectrogram_path, file.spectrogram)
        history.update_worklist(patient)


def _store_failure(visit: Visit, reason: str) -> None:
    with lock_patient(visit.patient_id) as patient:
        same_revision = patient.visits.filter(pk=visit.pk, revision=visit.revision)
        if same_revision.update(status=Visit.Status.FAILED, failure_reason=reason):
            history.add_worklist_item(visit, WorklistItem.Reason.NOT_ANALYZED, reason)
            history.update_worklist(patient)
