"""The running service: the HTTP server, the analysis workers and the periodic tasks."""

import logging
import os
import select
import signal
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack

import waitress
from django.conf import settings
from django.contrib.sessions.backends.db import SessionStore
from django.core.handlers.wsgi import WSGIHandler
from django.db import close_old_connections

from avdd.clinic.web import invitations, jobs, limits
from avdd.clinic.web.accounts import create_account_link
from avdd.clinic.web.isolation import Worker
from avdd.clinic.web.models import User
from avdd.clinic.web.storage import run_pending_deletions

_logger = logging.getLogger(__name__)
_THREAD_COUNT = 16
_CONNECTION_LIMIT = 200
_JOB_POLL_SECONDS = 5
_MAINTENANCE_INTERVAL_SECONDS = 60
_MAINTENANCE_TASKS = (
    run_pending_deletions,
    invitations.close_abandoned_visits,
    invitations.send_scheduled_invitations,
    invitations.report_overdue_invitations,
    SessionStore.clear_expired,
)


def run_server(listener: socket.socket) -> None:
    """Serve on the bound socket `listener` until SIGINT or SIGTERM."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # for the child processes
    if outdated_count := jobs.enqueue_outdated_visits():
        print(f"Measuring {outdated_count} visits again, since the method has changed.")
    proxy_options = {
        "trusted_proxy": settings.SITE.trusted_proxy,
        "trusted_proxy_headers": "x-forwarded-for x-forwarded-proto",
    }
    server = waitress.create_server(
        WSGIHandler(),
        sockets=[listener],
        threads=_THREAD_COUNT,
        connection_limit=_CONNECTION_LIMIT,
        max_request_body_size=limits.MAX_UPLOAD_BYTES + 1_000_000,  # with the form's other fields
        asyncore_use_poll=hasattr(select, "poll"),
        ident="",
        **(proxy_options if settings.IS_PUBLIC else {}),
    )
    stop_event = threading.Event()
    with ExitStack() as stack:
        stack.callback(jobs.get_check_pool().close)
        for _ in range(settings.SITE.workers):
            worker = jobs.start_analysis_worker()
            stack.callback(worker.close)
            threading.Thread(target=_run_jobs, args=(worker, stop_event), daemon=True).start()
        threading.Thread(target=_run_maintenance, args=(stop_event,), daemon=True).start()
        stack.callback(stop_event.set)
        print(f"avdd is serving at {settings.BASE_URL}/ (Ctrl-C stops it).")
        if not User.objects.exists():
            print(f"Create the first administrator at {create_account_link(None)}")
        sys.stdout.flush()
        server.run()


def _run_jobs(worker: Worker, stop_event: threading.Event) -> None:
    while not stop_event.is_set():
        if not _call_logging_errors(lambda: jobs.run_next_job(worker)):
            jobs.wait_for_job(_JOB_POLL_SECONDS)


def _run_maintenance(stop_event: threading.Event) -> None:
    while not stop_event.is_set():
        for task in _MAINTENANCE_TASKS:
            _call_logging_errors(task)
        stop_event.wait(_MAINTENANCE_INTERVAL_SECONDS)


def _call_logging_errors[T](function: Callable[[], T]) -> T | None:
    """A background thread must outlive a full disk or a restart of the database."""
    try:
        close_old_connections()
        return function()
    except Exception:
        _logger.exception("A background task failed, and will be repeated.")
        return None
