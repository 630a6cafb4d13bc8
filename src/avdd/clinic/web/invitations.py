"""An invitation from its creation or schedule to a finished, abandoned or overdue visit."""

import logging
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from django.conf import settings
from django.core.mail import send_mail
from django.http import Http404
from django.urls import reverse
from django.utils import timezone

from avdd.clinic.web import limits
from avdd.clinic.web.access import log_event
from avdd.clinic.web.jobs import enqueue_visit
from avdd.clinic.web.models import (
    Clinic,
    Invitation,
    Patient,
    Visit,
    WorklistItem,
    create_token,
    hash_token,
)
from avdd.clinic.web.protocol import load_messages
from avdd.clinic.web.storage import delete_visit, lock_patient

_logger = logging.getLogger(__name__)
_INVITATION_REASONS = (WorklistItem.Reason.OVERDUE, WorklistItem.Reason.INVITATION_DUE)


@dataclass(frozen=True)
class InvitationLink:
    """A new invitation, and its link, which cannot be recovered from the database."""

    invitation: Invitation
    path: str

    @property
    def url(self) -> str:
        """The absolute link."""
        return settings.BASE_URL + self.path


def create_invitation(
    patient: Patient, optional_tasks: Collection[str], is_in_clinic: bool = False
) -> InvitationLink:
    """Create an invitation for `patient`, in their language."""
    token, now = create_token(), timezone.now()
    lifetime = limits.IN_CLINIC_INVITATION_LIFETIME if is_in_clinic else limits.INVITATION_LIFETIME
    invitation = patient.invitations.create(
        token_hash=hash_token(token),
        optional_tasks=list(optional_tasks),
        is_in_clinic=is_in_clinic,
        due_at=None if is_in_clinic else now + limits.INVITATION_DUE_PERIOD,
        expires_at=now + lifetime,
    )
    # A browser sends no fragment, so the token reaches no proxy's log.
    return InvitationLink(invitation, f"{reverse('recorder', args=[patient.language])}#{token}")


def can_send_email(patient: Patient) -> bool:
    """Return whether invitations of `patient` can go by e-mail."""
    return bool(settings.MAILERS and patient.email)


def send_invitation(link: InvitationLink, clinic: Clinic) -> bool:
    """E-mail `link` as plain text that names no patient. Return whether the server took it."""
    patient = link.invitation.patient
    messages = load_messages(patient.language)["email"]
    values = {
        "clinic": " ".join(clinic.name.split()),
        "contact": clinic.contact,
        "url": link.url,
        "days": limits.INVITATION_LIFETIME.days,
    }
    subject, body = (messages[part].format_map(values) for part in ("subject", "body"))
    try:
        send_mail(subject, body, None, [patient.email])
    except (OSError, ValueError) as error:  # SMTPException is an OSError
        _logger.error(
            "Invitation %d was not e-mailed: %s", link.invitation.pk, type(error).__name__
        )
        return False
    Invitation.objects.filter(pk=link.invitation.pk).update(is_emailed=True)
    return True


def revoke_invitation(invitation: Invitation) -> None:
    """Stop the link of `invitation` from working. What it has recorded is analysed."""
    with lock_patient(invitation.patient_id):
        Invitation.objects.filter(pk=invitation.pk).update(revoked_at=timezone.now(), due_at=None)
        for visit in invitation.visits.filter(status=Visit.Status.RECORDING):
            _close_unfinished_visit(visit)


def finish_visit(visit: Visit) -> None:
    """Use up the invitation of `visit`, and enqueue it. The caller has locked its patient."""
    Invitation.objects.filter(pk=visit.invitation_id).update(completed_at=timezone.now())
    Invitation.objects.filter(patient_id=visit.patient_id).update(due_at=None)
    clear_invitation_items(visit.patient_id)
    enqueue_visit(visit)


def clear_invitation_items(patient_id: int) -> None:
    """Remove a patient's worklist items that ask for a recording or a link."""
    WorklistItem.objects.filter(patient_id=patient_id, reason__in=_INVITATION_REASONS).delete()


def _close_unfinished_visit(visit: Visit) -> None:
    voice_recordings = visit.recordings.exclude(audio_type="silence")
    if not voice_recordings.exists():
        delete_visit(visit)
    elif visit.get_missing_steps():
        # A patient who gave up after failed checks may be the most ill, so the attempts count.
        if not voice_recordings.filter(is_included=True).exists():
            voice_recordings.update(is_included=True)
        enqueue_visit(visit)
    else:
        finish_visit(visit)


def close_abandoned_visits() -> None:
    """Analyse what was recorded in visits that are older than VISIT_RESUME_PERIOD."""
    cutoff = timezone.now() - limits.VISIT_RESUME_PERIOD
    abandoned = Visit.objects.filter(status=Visit.Status.RECORDING, created_at__lt=cutoff)
    for visit in abandoned.all():
        with suppress(Http404), lock_patient(visit.patient_id):
            if abandoned.filter(pk=visit.pk).exists():
                _close_unfinished_visit(visit)


def report_overdue_invitations() -> None:
    """Put each patient on the worklist whose invitation has passed its `due_at`."""
    overdue = Invitation.objects.filter(due_at__lt=timezone.now())
    for invitation in overdue.all():
        with suppress(Http404), lock_patient(invitation.patient_id) as patient:
            if overdue.filter(pk=invitation.pk).update(due_at=None):
                detail = f"No recording since the invitation of {invitation.created_at:%Y-%m-%d}"
                patient.worklist_items.get_or_create(
                    reason=WorklistItem.Reason.OVERDUE, defaults={"detail": detail}
                )


def send_scheduled_invitations() -> None:
    """E-mail the invitations that are due today, or ask on the worklist for a link to be sent."""
    clinic = Clinic.load()
    today = clinic.get_today()
    for patient_id in Patient.objects.filter(next_invitation_date__lte=today).values_list(
        "pk", flat=True
    ):
        with suppress(Http404):
            _send_scheduled_invitation(patient_id, clinic)


def _send_scheduled_invitation(patient_id: int, clinic: Clinic) -> None:
    with lock_patient(patient_id) as patient:
        if patient.invitation_interval_days is None:
            return
        patient.next_invitation_date = clinic.get_today() + timedelta(
            patient.invitation_interval_days
        )
        patient.save(update_fields=["next_invitation_date"])
        # Created first, so that a crash before the e-mail is sent leaves it on the worklist.
        item, _ = patient.worklist_items.get_or_create(
            reason=WorklistItem.Reason.INVITATION_DUE,
            defaults={"detail": "The scheduled invitation could not go by e-mail"},
        )
        if not can_send_email(patient):
            return
        link = create_invitation(patient, patient.optional_tasks)
    if send_invitation(link, clinic):
        item.delete()
        log_event(None, "invitation e-mailed", patient_id)
    else:
        link.invitation.delete()
