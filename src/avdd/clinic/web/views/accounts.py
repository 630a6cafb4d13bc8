"""Setup, logins, the second factor and passwords."""

import base64
import time

import django_otp
import segno
from django.contrib import auth, messages
from django.contrib.auth.base_user import AbstractBaseUser
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import AuthenticationForm, PasswordChangeForm
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_POST
from django_otp.plugins.otp_totp.models import TOTPDevice

from avdd.clinic.web.access import (
    LOGIN_TIME_KEY,
    Request,
    admit_anonymous_request,
    get_login_username,
    log_event,
    second_factor_not_required,
)
from avdd.clinic.web.forms import ActivationForm, CodeForm, SetupForm, get_form_data
from avdd.clinic.web.models import User
from avdd.clinic.web.views.errors import show_rate_limit


def render_qr_code(text: str) -> str:
    """Return a data URL of the QR code of `text`."""
    return segno.make_qr(text).svg_data_uri(scale=5, light="white")


@login_not_required
def check_health(request: Request) -> HttpResponse:
    """Answer 200. AccessMiddleware has read the database by then."""
    return HttpResponse("ok\n", content_type="text/plain")


def _start_session(request: Request, user: AbstractBaseUser) -> HttpResponse:
    auth.login(request, user, "django.contrib.auth.backends.ModelBackend")
    request.session[LOGIN_TIME_KEY] = time.time()
    log_event(request, "password accepted")
    return _redirect_to_next(request)


def _redirect_to_next(request: Request) -> HttpResponse:
    path = request.GET.get("next", "")
    is_local = path.startswith("/") and url_has_allowed_host_and_scheme(path, None)
    return redirect(path if is_local else "worklist")


@login_not_required
def create_first_administrator(request: Request) -> HttpResponse:
    """Create the clinic and its first account, given the token that the server printed."""
    if User.objects.exists():
        return redirect("login")
    form = SetupForm(get_form_data(request))
    if form.is_valid():
        return _start_session(request, form.save())
    context = {"form": form, "title": "Set up your clinic", "action": "Create the administrator"}
    return render(request, "account_form.html", context)


@login_not_required
def activate_account(request: Request) -> HttpResponse:
    """Set a clinician's password, given the token of their link."""
    form = ActivationForm(get_form_data(request))
    if form.is_valid():
        return _start_session(request, form.save())
    context = {"form": form, "title": "Choose your password", "action": "Save and log in"}
    return render(request, "account_form.html", context)


@login_not_required
def log_in(request: Request) -> HttpResponse:
    """Check the password. AccessMiddleware then asks for any second factor."""
    if request.method == "POST" and not admit_anonymous_request(request):
        return show_rate_limit()
    form = AuthenticationForm(request, get_form_data(request), label_suffix="")
    form.fields["username"].label = "User name"
    form.error_messages = {"invalid_login": "The user name or password is wrong."}
    if form.is_valid():
        return _start_session(request, form.get_user())
    if form.is_bound:
        # An unknown name is not logged: it may be a password in the wrong field.
        user = User.objects.filter(username=get_login_username(request, None)).first()
        log_event(request, "login failed", actor=user.username if user else "(unknown)")
    context = {"form": form, "title": "Log in", "action": "Log in"}
    return render(request, "account_form.html", context)


@second_factor_not_required
@require_POST
def log_out(request: Request) -> HttpResponse:
    """End the session."""
    log_event(request, "logout")
    auth.logout(request)
    return redirect("login")


@second_factor_not_required
def verify_second_factor(request: Request) -> HttpResponse:
    """Ask for a one-time code. A user with no confirmed device first gets its QR code."""
    form = CodeForm(get_form_data(request))
    with transaction.atomic():
        User.objects.select_for_update().get(pk=request.user.pk)  # serializes the throttling
        device, _ = TOTPDevice.objects.get_or_create(
            user=request.user, defaults={"name": "authenticator", "confirmed": False}
        )
        is_verified = form.is_valid() and device.verify_token(form.cleaned_data["code"])
        if is_verified:
            device.confirmed = True
            device.save()
    if is_verified:
        request.session.cycle_key()
        django_otp.login(request, device)
        log_event(request, "second factor accepted")
        return _redirect_to_next(request)
    if form.is_valid():
        log_event(request, "second factor failed")
        form.add_error("code", "The code is wrong, or came too soon after a wrong one.")
    context = {"form": form, "title": "Second factor", "action": "Verify", "can_log_out": True}
    if not device.confirmed:
        context["qr_code"] = render_qr_code(device.config_url)
        context["secret"] = base64.b32encode(device.bin_key).decode()
    return render(request, "account_form.html", context)


def change_password(request: Request) -> HttpResponse:
    """Change the user's password, which ends their other sessions."""
    form = PasswordChangeForm(request.user, get_form_data(request), label_suffix="")
    if form.is_valid():
        auth.update_session_auth_hash(request, form.save())
        log_event(request, "password changed")
        messages.success(request, "Your password is changed.")
        return redirect("worklist")
    context = {"form": form, "has_device": django_otp.user_has_device(request.user)}
    return render(request, "account.html", context)
