"""The patient's page and its JSON API. The link's token authorizes it, and no cookie does."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from datetime import timedelta
from functools import wraps
from typing import Any, Concatenate
from urllib.parse import unquote
from uuid import UUID

from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_http_methods, require_safe

from avdd.audio.base import UnusableAudioError
from avdd.clinic.web import history, invitations, jobs, limits, measurement
from avdd.clinic.web.access import Request, View, admit_anonymous_request, log_event
from avdd.clinic.web.isolation import WorkerError
from avdd.clinic.web.models import Invitation, Recording, Visit, hash_token
from avdd.clinic.web.protocol import Step, get_language_choices, get_steps, load_messages
from avdd.clinic.web.rate_limit import RateLimiter
from avdd.clinic.web.storage import lock_patient, store_audio

_ACTOR = "(patient)"
_RATINGS = range(11)
_SCORE_PERIOD = timedelta(minutes=15)
_MAX_CAPTURE_CHARACTERS = 2000
_upload_limiter = RateLimiter()

type ApiView[**P] = Callable[Concatenate[Request, Invitation, P], dict[str, Any]]


class ApiError(Exception):
    """A refusal. `code` selects the patient's message, and `detail` is in English."""

    def __init__(self, status: int, code: str, detail: str) -> None:
        super().__init__(detail)
        self.status, self.code = status, code


def api_view[**P](method: str) -> Callable[[ApiView[P]], View[P]]:
    """Return a decorator that passes the bearer token's invitation to a view, and encodes JSON."""

    def decorate(view: ApiView[P]) -> View[P]:
        @wraps(view)
        def handle(request: Request, *args: P.args, **kwargs: P.kwargs) -> HttpResponseBase:
            token = request.headers.get("Authorization", "").removeprefix("Bearer ")
            invitation = Invitation.objects.filter(token_hash=hash_token(token)).first()
            try:
                if invitation is None:
                    raise ApiError(401, "invalid_link", "The token matches no invitation.")
                return JsonResponse(view(request, invitation, *args, **kwargs))
            except ApiError as error:
                if error.status in (401, 410) and admit_anonymous_request(request):
                    patient_id = invitation.patient_id if invitation else None
                    log_event(request, "link refused", patient_id, error.code, _ACTOR)
                return JsonResponse(
                    {"error": error.code, "detail": str(error)}, status=error.status
                )

        return login_not_required(csrf_exempt(require_http_methods([method])(handle)))

    return decorate


def _check_is_open(invitation: Invitation) -> None:
    """Read `invitation` again, and raise ApiError if it can add no more recordings."""
    invitation.refresh_from_db()
    if invitation.completed_at:
        raise ApiError(410, "used_link", "The invitation has been used.")
    if invitation.revoked_at or invitation.expires_at <= timezone.now():
        raise ApiError(410, "expired_link", "The invitation has expired or was revoked.")


def _find_open_visit(invitation: Invitation) -> Visit | None:
    _check_is_open(invitation)
    return invitation.visits.filter(status=Visit.Status.RECORDING).first()


def _get_open_visit(invitation: Invitation) -> Visit:
    if (visit := _find_open_visit(invitation)) is None:
        raise ApiError(409, "no_consent", "The patient has not consented.")
    return visit


@login_not_required
@require_safe
def show_recorder(request: Request, language: str) -> HttpResponse:
    """Show the recorder. It is the same for every patient, since the token is in the fragment."""
    if language not in get_language_choices():
        raise Http404
    context = {
        "language": language,
        "languages": get_language_choices(),
        "catalog": load_messages(language),
        "texts": request.clinic.get_texts(language),
        "ratings": _RATINGS,
    }
    return render(request, "recorder.html", context)


@api_view("GET")
def get_state(request: Request, invitation: Invitation) -> dict[str, Any]:
    """Return the steps, and how far the visit has come."""
    return _describe_state(invitation, _find_open_visit(invitation))


def _describe_state(invitation: Invitation, visit: Visit | None) -> dict[str, Any]:
    steps = get_steps(invitation.optional_tasks)
    return {
        "steps": [asdict(step) for step in steps],
        "missing_steps": visit.get_missing_steps() if visit else [step.name for step in steps],
        "has_consent": visit is not None,
        "language": visit.language if visit else None,
        "sentences": visit.sentences if visit else None,
    }


@api_view("POST")
def give_consent(request: Request, invitation: Invitation) -> dict[str, Any]:
    """Start the visit. The form fields are `language`, and `research`: yes or no."""
    language, research = request.POST.get("language", ""), request.POST.get("research")
    if language not in get_language_choices() or research not in ("yes", "no"):
        raise ApiError(400, "invalid_request", "`language` or `research` is not valid.")
    texts = request.clinic.get_texts(language)
    with lock_patient(invitation.patient_id) as patient:
        if (visit := _find_open_visit(invitation)) is None:
            visit = patient.visits.create(
                invitation=invitation,
                source=Visit.Source.CLINIC if invitation.is_in_clinic else Visit.Source.HOME,
                date=request.clinic.get_today(),
                language=language,
                sentences=texts["sentences"],
                consent_text=texts["consent"],
                research_text=texts["research"],
                has_research_consent=research == "yes",
            )
            patient.has_research_consent, patient.language = research == "yes", language
            patient.save(update_fields=["has_research_consent", "language"])
            log_event(request, "consent given", patient.pk, f"research: {research}", _ACTOR)
    return _describe_state(invitation, visit)


@api_view("PUT")
def upload_recording(request: Request, invitation: Invitation, upload_id: UUID) -> dict[str, Any]:
    """Check and store the body as a recording of the query's `step`. It is idempotent."""
    visit = _get_open_visit(invitation)
    if stored := visit.recordings.filter(upload_id=upload_id).first():
        return _describe_recording(stored)
    steps = {step.name: step for step in get_steps(invitation.optional_tasks)}
    if (step := steps.get(request.GET.get("step", ""))) is None:
        raise ApiError(400, "invalid_request", f"`step` must be one of {', '.join(steps)}.")
    _check_limits(request, invitation, visit)
    audio = _check_audio(request, visit, step)
    with suppress(_DuplicateUploadError), store_audio(visit.patient, [audio]) as (recording,):
        recording.visit = visit = _get_open_visit(invitation)
        if visit.recordings.filter(upload_id=upload_id).exists():
            raise _DuplicateUploadError
        recording.upload_id, recording.is_included = upload_id, False
        recording.step, recording.audio_type = step.name, step.audio_type
        recording.capture |= _read_capture_details(request)
        recording.save()
        if not recording.problems:
            _include_recording(recording)
        log_event(request, "recording added", visit.patient_id, recording.name, _ACTOR)
    return _describe_recording(visit.recordings.get(upload_id=upload_id))


class _DuplicateUploadError(Exception):
    """A concurrent request with the same upload_id was stored first."""


def _check_limits(request: Request, invitation: Invitation, visit: Visit) -> None:
    if int(request.headers.get("Content-Length") or 0) > limits.MAX_RECORDER_BYTES:
        raise ApiError(413, "too_large", f"The limit is {limits.MAX_RECORDER_BYTES:,} bytes.")
    if visit.recordings.count() >= limits.MAX_RECORDINGS_PER_VISIT:
        detail = f"The limit is {limits.MAX_RECORDINGS_PER_VISIT} recordings per visit."
        raise ApiError(409, "too_many_recordings", detail)
    if not _upload_limiter.try_acquire(invitation.token_hash, limits.MAX_UPLOADS_PER_MINUTE):
        detail = f"The limit is {limits.MAX_UPLOADS_PER_MINUTE} uploads a minute."
        raise ApiError(429, "rate_limit", detail)


def _check_audio(request: Request, visit: Visit, step: Step) -> measurement.ConvertedAudio:
    silence = visit.recordings.filter(audio_type="silence", is_included=True).first()
    silence_path = silence.absolute_path if silence and step.audio_type != "silence" else None
    try:
        # The body is read after a worker is free, which bounds the memory of concurrent uploads.
        with jobs.get_check_pool().acquire() as worker:
            arguments = request.read(), step.audio_type, silence_path, limits.MAX_RECORDER_SECONDS
            return worker.call(
                measurement.check_upload, *arguments, timeout=limits.CHECK_TIMEOUT_SECONDS
            )
    except UnusableAudioError as error:
        raise ApiError(422, "unreadable", str(error)) from None
    except WorkerError as error:
        raise ApiError(503, "server", f"The check failed: {error}.") from None


def _read_capture_details(request: Request) -> dict[str, str]:
    """Return the user agent and the microphone's settings, as opaque printable text."""
    details = {
        "user_agent": request.headers.get("User-Agent", ""),
        "microphone": unquote(request.headers.get("X-Microphone", "")),
    }
    return {
        name: "".join(filter(str.isprintable, text[:_MAX_CAPTURE_CHARACTERS]))
        for name, text in details.items()
    }


def _include_recording(recording: Recording) -> None:
    """Make `recording` the one that counts for its step."""
    same_step = recording.visit.recordings.filter(step=recording.step)
    same_step.update(is_included=False)
    same_step.filter(pk=recording.pk).update(is_included=True)


def _can_override(recording: Recording) -> bool:
    """After ATTEMPTS_BEFORE_OVERRIDE failed checks of a task, its later repetitions need one."""
    attempts = recording.visit.recordings.filter(audio_type=recording.audio_type)
    failure_count = sum(map(bool, attempts.values_list("problems", flat=True)))
    return failure_count >= limits.ATTEMPTS_BEFORE_OVERRIDE


def _describe_recording(recording: Recording) -> dict[str, Any]:
    return {
        "is_accepted": recording.is_included,
        "problems": recording.problems,
        "can_override": _can_override(recording),
    }


@api_view("POST")
def accept_recording(request: Request, invitation: Invitation, upload_id: UUID) -> dict[str, Any]:
    """Use a recording that failed its check."""
    with lock_patient(invitation.patient_id):
        recording = _get_open_visit(invitation).recordings.filter(upload_id=upload_id).first()
        if recording is None or not _can_override(recording):
            detail = f"It needs {limits.ATTEMPTS_BEFORE_OVERRIDE} failed checks of this task."
            raise ApiError(409, "invalid_request", detail)
        _include_recording(recording)
    return {"is_accepted": True}


@api_view("POST")
def finish_visit(request: Request, invitation: Invitation) -> dict[str, Any]:
    """End the visit. The form field `rating` is 0 to 10."""
    ratings = {str(rating): rating for rating in _RATINGS}
    if (rating := ratings.get(request.POST.get("rating", ""))) is None:
        raise ApiError(400, "invalid_request", "`rating` must be a whole number from 0 to 10.")
    with lock_patient(invitation.patient_id):
        visit = _get_open_visit(invitation)
        if missing_steps := visit.get_missing_steps():
            raise ApiError(409, "invalid_request", f"Not recorded: {', '.join(missing_steps)}.")
        visit.self_rating = rating
        visit.save(update_fields=["self_rating"])
        invitations.finish_visit(visit)
        log_event(request, "visit finished", visit.patient_id, f"visit {visit.pk}", _ACTOR)
    return {
        "has_score": request.clinic.shows_score,
        "visit_path": reverse("visit", args=[visit.pk]) if invitation.is_in_clinic else None,
    }


@api_view("GET")
def get_score(request: Request, invitation: Invitation) -> dict[str, Any]:
    """Return the severity of the visit just finished, if the clinic shows scores."""
    is_recent = invitation.completed_at and timezone.now() - invitation.completed_at < _SCORE_PERIOD
    visit = invitation.visits.last()
    if not (request.clinic.shows_score and is_recent and visit):
        raise ApiError(403, "invalid_request", "No score is available through this link.")
    result = history.load_result(visit)
    severity = result.get_value("phrase", "severity") if result else None
    return {
        "is_pending": visit.status == Visit.Status.PENDING,
        "score": None if severity is None else round(severity),
    }
