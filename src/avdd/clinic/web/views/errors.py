"""Error pages. They read nothing from the database, which may be what failed."""

from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string

from avdd.clinic.web import limits


def _render_error(status: int, title: str, explanation: str) -> HttpResponse:
    context = {"title": title, "explanation": explanation}
    return HttpResponse(render_to_string("error.html", context), status=status)


def show_bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    """Answer status 400."""
    explanation = "The address does not match --public-url, or the request exceeds a limit."
    return _render_error(400, "Request refused", explanation)


def show_forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    """Answer status 403."""
    return _render_error(403, "Not permitted", "This page is for administrators.")


def show_csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    """Answer a form whose CSRF token is not valid."""
    return _render_error(403, "The form has expired", "Go back, reload the page and send it again.")


def show_not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    """Answer status 404."""
    return _render_error(404, "Not found", "The page does not exist, or is not shared with you.")


def show_lockout(request: HttpRequest, *_: object) -> HttpResponse:
    """Answer a login to an account that django-axes has locked."""
    minutes = limits.LOCKOUT_PERIOD.total_seconds() / 60
    explanation = f"There were too many failed logins. Try again in {minutes:.0f} minutes."
    return _render_error(429, "Account locked", explanation)


def show_rate_limit() -> HttpResponse:
    """Answer a login from an IP address that has exceeded its limit."""
    return _render_error(429, "Too many logins", "Wait a minute, and try again.")


def show_server_error(request: HttpRequest) -> HttpResponse:
    """Answer status 500."""
    return _render_error(500, "Server error", "The server's log has the cause.")


def show_storage_failure() -> HttpResponse:
    """Answer a request whose data could not be written."""
    explanation = "The server's disk is full, or its database is unavailable. Try again later."
    return _render_error(507, "Nothing was saved", explanation)
