"""The worklist, the patients' pages and their invitations."""

from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.csp import CSP, build_policy
from django.views.decorators.http import require_POST

from avdd.clinic.assessment import page
from avdd.clinic.web import invitations, jobs
from avdd.clinic.web.access import Request, get_patient, get_visible_patients, log_event
from avdd.clinic.web.config import CONTENT_SECURITY_POLICY
from avdd.clinic.web.forms import InvitationForm, PatientForm, get_form_data
from avdd.clinic.web.history import load_history, update_worklist
from avdd.clinic.web.models import (
    Invitation,
    Patient,
    User,
    Visit,
    WorklistItem,
    normalize_search_text,
)
from avdd.clinic.web.storage import lock_patient
from avdd.clinic.web.views.accounts import render_qr_code

PAGE_SIZE = 50
_MAX_PATIENTS_TO_SORT = 500


def paginate(request: Request, rows: QuerySet[Any]) -> dict[str, Any]:
    """Return the context of the query's `page`. Unlike Django's Paginator, it counts no rows."""
    text = request.GET.get("page", "")
    number = max(int(text), 1) if text.isdecimal() and len(text) < 8 else 1
    page_rows = list(rows[(number - 1) * PAGE_SIZE : number * PAGE_SIZE + 1])
    return {
        "rows": page_rows[:PAGE_SIZE],
        "previous_page": number - 1,
        "next_page": number + 1 if len(page_rows) > PAGE_SIZE else None,
    }


def show_worklist(request: Request) -> HttpResponse:
    """List what waits for the user, most urgent first."""
    items = WorklistItem.objects.select_related("patient")
    if not request.user.is_administrator:
        items = items.filter(_build_share_filter(request.user))
    log_event(request, "worklist viewed")
    return render(request, "worklist.html", paginate(request, items))


def _build_share_filter(user: User) -> Q | Exists:
    """Return the condition that an item's patient is shared with `user`, in its faster form.

    IN sorts all of the user's items. EXISTS reads everyone's in order, until a page is full.
    """
    shares = Patient.clinicians.through.objects.filter(user=user)
    if shares[_MAX_PATIENTS_TO_SORT:].exists():
        return Exists(shares.filter(patient=OuterRef("patient")))
    return Q(patient__in=shares.values("patient"))


@require_POST
def dismiss_item(request: Request, item_id: int) -> HttpResponse:
    """Mark a worklist item that has no visit as reviewed."""
    items = WorklistItem.objects.filter(pk=item_id, visit=None)
    patient = get_patient(request, items.values_list("patient_id", flat=True).first())
    items.delete()
    log_event(request, "worklist item dismissed", patient.pk)
    return redirect("worklist")


def list_patients(request: Request) -> HttpResponse:
    """List the user's patients. A search is a POST, which keeps names out of URLs and logs."""
    patients = get_visible_patients(request.user).order_by("search_text", "pk")
    query = request.POST.get("query", "").replace("\0", "").strip()[:200]
    for word in query.split():
        patients = patients.filter(search_text__contains=normalize_search_text(word))
    log_event(request, "patient list viewed")
    return render(request, "patients.html", paginate(request, patients) | {"query": query})


def edit_patient(request: Request, patient_id: int | None = None) -> HttpResponse:
    """Create a patient, or edit one."""
    patient = None if patient_id is None else get_patient(request, patient_id)
    initial = {} if patient else {"clinicians": [request.user]}
    form = PatientForm(get_form_data(request), instance=patient, initial=initial)
    if form.is_valid():
        saved = form.save()
        with lock_patient(saved.pk):
            update_worklist(saved)  # flags depend on the sex and age
        action = "patient edited" if patient else "patient created"
        log_event(request, action, saved.pk, ", ".join(form.changed_data))
        is_visible = get_visible_patients(request.user).filter(pk=saved.pk).exists()
        return redirect("patient", saved.pk) if is_visible else redirect("patients")
    if patient:
        log_event(request, "patient viewed", patient.pk)
    return render(request, "patient_form.html", {"form": form, "patient": patient})


def show_patient(request: Request, patient_id: int) -> HttpResponse:
    """Show a patient's verdicts, trends, visits and open invitations."""
    patient = get_patient(request, patient_id)
    history = load_history(patient)
    if not history.is_complete:
        jobs.prioritize_patient(patient.pk)
    visits = list(patient.visits.defer("result").select_related("worklistitem").reverse())
    finished_visits = [visit for visit in visits if visit.status != Visit.Status.RECORDING]
    context = {
        "patient": patient,
        "age": patient.get_age(request.clinic.get_today()),
        "visits": visits,
        "latest_visit": next(iter(finished_visits), None),
        "pending_visit": next((v for v in visits if v.status == Visit.Status.PENDING), None),
        "invitations": Invitation.objects.filter(patient=patient).filter_open().order_by("pk"),
        "assessment": page.render_sections(history.visits) if history.visits else "",
    }
    log_event(request, "patient viewed", patient.pk)
    return render(request, "patient.html", context)


def show_summary(request: Request, patient_id: int) -> HttpResponse:
    """Show the one-page summary, for the browser to print."""
    patient = get_patient(request, patient_id)
    history = load_history(patient)
    latest_visit = patient.visits.exclude(status=Visit.Status.RECORDING).last()
    if not history.is_complete or history.rows[-1:] != [latest_visit]:
        messages.error(request, "The summary needs the results of the latest visit.")
        return redirect("patient", patient.pk)
    title = f"{patient.name} ({patient.record_number})" if patient.record_number else patient.name
    html = page.render_summary(title, history.visits)
    policy = CONTENT_SECURITY_POLICY | {"style-src": [page.get_style_hash(html)]}
    log_event(request, "summary viewed", patient.pk)
    return HttpResponse(html, headers={str(CSP.HEADER_ENFORCE): build_policy(policy)})


@login_not_required
def get_assessment_stylesheet(request: Request) -> HttpResponse:
    """Return the rules for the fragments that the assessment package renders."""
    return HttpResponse(page.STYLESHEET_PATH.read_bytes(), content_type="text/css; charset=utf-8")


def invite_patient(request: Request, patient_id: int) -> HttpResponse:
    """Create a link to e-mail, copy or open in the clinic, and set the schedule."""
    patient = get_patient(request, patient_id)
    initial = {
        "optional_tasks": patient.optional_tasks,
        "interval_days": patient.invitation_interval_days,
    }
    form = InvitationForm(get_form_data(request), initial=initial)
    context = {
        "patient": patient,
        "form": form,
        "can_send_email": invitations.can_send_email(patient),
        "is_public": settings.IS_PUBLIC,
    }
    if not form.is_valid():
        log_event(request, "patient viewed", patient.pk)
        return render(request, "invite.html", context)
    delivery = request.POST.get("delivery")
    with lock_patient(patient.pk) as patient:
        patient.optional_tasks = form.cleaned_data["optional_tasks"]
        _set_schedule(request, patient, form.cleaned_data["interval_days"])
        link = invitations.create_invitation(patient, patient.optional_tasks, delivery == "clinic")
        invitations.clear_invitation_items(patient.pk)
        log_event(request, "invitation created", patient.pk, f"invitation {link.invitation.pk}")
    if delivery == "clinic":
        return redirect(link.path)
    if delivery == "email" and context["can_send_email"]:
        if invitations.send_invitation(link, request.clinic):
            messages.success(request, "The invitation is e-mailed.")
            return redirect("patient", patient.pk)
        messages.error(request, "The e-mail was not sent. Pass this link on yourself.")
    return render(
        request, "link.html", context | {"link": link, "qr_code": render_qr_code(link.url)}
    )


def _set_schedule(request: Request, patient: Patient, interval_days: int | None) -> None:
    patient.invitation_interval_days = interval_days
    today = request.clinic.get_today()
    patient.next_invitation_date = today + timedelta(interval_days) if interval_days else None
    patient.save(
        update_fields=["optional_tasks", "invitation_interval_days", "next_invitation_date"]
    )


@require_POST
def stop_schedule(request: Request, patient_id: int) -> HttpResponse:
    """Send a patient no more scheduled invitations."""
    _set_schedule(request, get_patient(request, patient_id), None)
    log_event(request, "schedule stopped", patient_id)
    return redirect("patient", patient_id)


@require_POST
def revoke_invitation(request: Request, invitation_id: int) -> HttpResponse:
    """Stop a link from working."""
    invitation = Invitation.objects.filter(pk=invitation_id).first()
    patient = get_patient(request, invitation.patient_id if invitation else None)
    assert invitation is not None
    invitations.revoke_invitation(invitation)
    log_event(request, "invitation revoked", patient.pk, f"invitation {invitation_id}")
    messages.success(request, "The link is revoked.")
    return redirect("patient", patient.pk)
