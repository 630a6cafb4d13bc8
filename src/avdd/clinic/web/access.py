"""Who may see what, and the audit log. A view needs a verified login unless it opts out."""

import errno
import logging
import time
from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate

from django.conf import settings
from django.contrib.auth import logout
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.db import OperationalError
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponseBase
from django.utils import timezone
from django.utils.cache import add_never_cache_headers
from django_otp import user_has_device

from avdd.clinic.web import limits
from avdd.clinic.web.models import AuditEvent, Clinic, Patient, Recording, User, Visit
from avdd.clinic.web.rate_limit import RateLimiter
from avdd.clinic.web.views.errors import show_storage_failure

LOGIN_TIME_KEY = "login_time"
_DISK_FULL_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_logger = logging.getLogger(__name__)
_anonymous_limiter = RateLimiter()


class Request(HttpRequest):
    """A request that has passed AccessMiddleware."""

    user: User  # ty: ignore[incompatible-mutable-override] (the stubs lack AUTH_USER_MODEL)
    clinic: Clinic


type View[**P] = Callable[Concatenate[Request, P], HttpResponseBase]


class AccessMiddleware:
    """Requires a login and any second factor, and keeps responses out of caches."""

    def __init__(self, get_response: View[[]]) -> None:
        self.get_response = get_response

    def __call__(self, request: Request) -> HttpResponseBase:
        request.clinic = Clinic.load()
        with timezone.override(request.clinic.time_zone):
            response = self.get_response(request)
        add_never_cache_headers(response)
        return response

    def process_view(
        self, request: Request, view: Callable[..., Any], *_: object
    ) -> HttpResponseBase | None:
        """Return a redirect to the missing login step, or None if `view` may run."""
        if not getattr(view, "login_required", True):
            return None
        session_age = time.time() - request.session.get(LOGIN_TIME_KEY, 0)
        if request.user.is_authenticated and session_age > limits.SESSION_LIFETIME.total_seconds():
            logout(request)
        next_path = request.get_full_path() if request.method == "GET" else "/"
        if not request.user.is_authenticated:
            return redirect_to_login(next_path)
        if getattr(view, "second_factor_required", True) and needs_second_factor(request.user):
            return redirect_to_login(next_path, "second_factor")
        return None

    def process_exception(self, request: Request, error: Exception) -> HttpResponseBase | None:
        """Return status 507 if the disk is full, or the database cannot be written."""
        is_disk_full = isinstance(error, OSError) and error.errno in _DISK_FULL_ERRORS
        if is_disk_full or isinstance(error, OperationalError):
            _logger.error("%s %s was not stored: %s", request.method, request.path, error)
            return show_storage_failure()
        return None


def needs_second_factor(user: Any) -> bool:
    """Return whether the session of `user` lacks a one-time code that it requires."""
    return not user.is_verified() and (settings.IS_PUBLIC or user_has_device(user))


def second_factor_not_required[V: Callable[..., Any]](view: V) -> V:
    """Let `view` run after the password alone."""
    vars(view)["second_factor_required"] = False
    return view


def administrator_required[**P](view: View[P]) -> View[P]:
    """Make `view` raise PermissionDenied, and log it, for a user who is no administrator."""

    @wraps(view)
    def checked_view(request: Request, *args: P.args, **kwargs: P.kwargs) -> HttpResponseBase:
        if not request.user.is_administrator:
            log_event(request, "access denied", detail=request.path)
            raise PermissionDenied
        return view(request, *args, **kwargs)

    return checked_view


def get_login_username(request: HttpRequest, credentials: dict[str, str] | None) -> str:
    """Return the normalized user name on which django-axes counts failures."""
    return User.normalize_username((credentials or request.POST).get("username") or "")


def admit_anonymous_request(request: HttpRequest) -> bool:
    """Count a login or a refused link; False past the limit, so that it cannot fill the log."""
    address = request.META.get("REMOTE_ADDR", "")
    return _anonymous_limiter.try_acquire(address, limits.MAX_ANONYMOUS_REQUESTS_PER_MINUTE)


def get_visible_patients(user: User) -> QuerySet[Patient]:
    """Return the patients that `user` may see."""
    return Patient.objects.all() if user.is_administrator else user.patients.all()


def get_patient(request: Request, patient_id: int | None) -> Patient:
    """Return a patient of the request's user. One that is hidden or absent raises Http404."""
    patient = get_visible_patients(request.user).filter(pk=patient_id).first()
    if patient is None:
        log_event(request, "access denied", detail=request.path)
        raise Http404
    return patient


def get_visit(request: Request, visit_id: int | None) -> Visit:
    """Return a visit of a patient that `get_patient` permits."""
    visit = Visit.objects.filter(pk=visit_id).first()
    patient = get_patient(request, visit.patient_id if visit else None)
    assert visit is not None
    visit.patient = patient
    return visit


def get_recording(request: Request, recording_id: int) -> Recording:
    """Return a recording of a visit that `get_visit` permits."""
    recording = Recording.objects.filter(pk=recording_id).first()
    visit = get_visit(request, recording.visit_id if recording else None)
    assert recording is not None
    recording.visit = visit
    return recording


def log_event(
    request: HttpRequest | None,
    action: str,
    patient_id: int | None = None,
    detail: str = "",
    actor: str | None = None,
) -> None:
    """Append to the audit log. `actor` defaults to the user of `request`, or to the system."""
    if actor is None:
        actor = request.user.get_username() if request else "(system)"
    AuditEvent.objects.create(
        actor=actor,
        action=action,
        patient_number=patient_id,
        detail=detail[:300],
        ip_address=request.META.get("REMOTE_ADDR", "")[:64] if request else "",
    )
