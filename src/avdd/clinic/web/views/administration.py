"""The administrator's pages: clinicians, the clinic's texts, the audit log, export and erasure."""

import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import IO

from django.contrib import messages
from django.db.models import Count, Q, QuerySet
from django.http import FileResponse, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from avdd.clinic.web import accounts, exports, storage
from avdd.clinic.web.access import Request, administrator_required, get_patient, log_event
from avdd.clinic.web.forms import ClinicForm, ClinicianForm, ErasureForm, get_form_data
from avdd.clinic.web.models import AuditEvent, Clinic, Patient, Recording, User
from avdd.clinic.web.views.patients import paginate


@administrator_required
def list_clinicians(request: Request) -> HttpResponse:
    """List the accounts. A POST adds one, and shows the link that sets its password."""
    form = ClinicianForm(get_form_data(request))
    del form.fields["is_active"]
    if form.is_valid():
        form.instance.set_unusable_password()
        user = form.save()
        log_event(request, "account created", detail=_describe_account(user))
        return _show_account_link(request, user, accounts.create_account_link(user))
    users = User.objects.annotate(patient_count=Count("patients")).order_by("username")
    return render(request, "clinicians.html", {"form": form, "users": users})


def _describe_account(user: User) -> str:
    return f"{user.username}: administrator={user.is_administrator}, active={user.is_active}"


def _show_account_link(request: Request, user: User, url: str) -> HttpResponse:
    return render(request, "account_link.html", {"clinician": user, "url": url})


@administrator_required
def edit_clinician(request: Request, user_id: int) -> HttpResponse:
    """Edit, deactivate or reset an account. Nobody can remove their own access."""
    user = get_object_or_404(User, pk=user_id)
    is_self = user.pk == request.user.pk
    if request.POST.get("action") == "reset" and not is_self:
        log_event(request, "account reset", detail=user.username)
        return _show_account_link(request, user, accounts.reset_account(user))
    form = ClinicianForm(get_form_data(request), instance=user)
    form.fields["username"].disabled = True  # the audit log refers to it
    form.fields["is_administrator"].disabled = form.fields["is_active"].disabled = is_self
    if form.is_valid():
        log_event(request, "account edited", detail=_describe_account(form.save()))
        return redirect("clinicians")
    return render(request, "clinician.html", {"form": form, "clinician": user, "is_self": is_self})


@administrator_required
def edit_clinic(request: Request) -> HttpResponse:
    """Edit the clinic's name, contact and texts."""
    form = ClinicForm(get_form_data(request), instance=Clinic.load())
    if form.is_valid():
        form.save()
        log_event(request, "clinic edited", detail=", ".join(form.changed_data))
        messages.success(request, "Saved.")
        return redirect("clinic")
    return render(request, "clinic.html", {"form": form})


@administrator_required
def show_audit_log(request: Request) -> HttpResponse:
    """List the audit events, newest first, of the query's `filter`: an actor or patient number."""
    events = AuditEvent.objects.order_by("-pk")
    if text := request.GET.get("filter", "").replace("\0", "").strip()[:150]:
        is_number = text.isdecimal() and len(text) < 16
        events = events.filter(Q(patient_number=int(text)) if is_number else Q(actor=text.lower()))
    log_event(request, "audit log viewed")
    return render(request, "audit.html", paginate(request, events) | {"filter": text})


def _send_archive(write: Callable[[IO[bytes]], None], file_name: str) -> FileResponse:
    with ExitStack() as stack:
        file = stack.enter_context(tempfile.TemporaryFile())
        write(file)
        file.seek(0)
        stack.pop_all()  # the response closes the file
    return FileResponse(file, as_attachment=True, filename=file_name)


def _check_space_for_copy(recordings: QuerySet[Recording]) -> None:
    storage.check_free_space(sum(r.absolute_path.stat().st_size for r in recordings.iterator()))


@administrator_required
@require_POST
def export_patient(request: Request, patient_id: int) -> HttpResponseBase:
    """Download everything that is stored of a patient."""
    patient = get_patient(request, patient_id)
    _check_space_for_copy(Recording.objects.filter(visit__patient=patient))
    log_event(request, "patient exported", patient.pk)
    return _send_archive(
        partial(exports.write_patient_export, patient), f"patient-{patient.pk}.zip"
    )


@administrator_required
def export_research(request: Request) -> HttpResponseBase:
    """Describe the research export. A POST downloads it."""
    visits = exports.get_research_visits()
    if request.method == "POST":
        _check_space_for_copy(Recording.objects.filter(visit__in=visits, is_included=True))
        log_event(request, "research data exported", detail=f"{visits.count()} visits")
        return _send_archive(exports.write_research_export, "research.zip")
    context = visits.aggregate(
        visit_count=Count("pk"), patient_count=Count("patient", distinct=True)
    )
    context["unlabeled_count"] = Patient.objects.filter(has_research_consent=True, label="").count()
    return render(request, "research.html", context)


@administrator_required
def erase_patient(request: Request, patient_id: int) -> HttpResponse:
    """Erase a patient, after their name is typed as a confirmation."""
    patient = get_patient(request, patient_id)
    form = ErasureForm(get_form_data(request), patient)
    if not form.is_valid():
        return render(request, "erase.html", {"form": form, "patient": patient})
    log_event(request, "patient erased", patient.pk)
    storage.erase_patient(patient.pk)
    messages.success(request, f"Patient number {patient.pk} is erased.")
    return redirect("patients")
