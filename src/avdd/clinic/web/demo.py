"""The synthetic patients of `avdd serve --demo`."""

import secrets
from datetime import timedelta

import numpy as np
from django.utils import timezone

from avdd.audio.synthesis import Voice, synthesize_task
from avdd.clinic.web import invitations, jobs, limits, storage
from avdd.clinic.web.measurement import convert_upload
from avdd.clinic.web.models import Clinic, Patient, User, Visit

_USERNAME = "demo"
_DAYS_BETWEEN_VISITS = 28
# The name, sex and diagnosis, and the perturbation of the voice at each visit; 0 is healthy.
_PATIENTS = (
    ("Demo Relapse", "female", "Vocal fold nodules", (5, 0, 5)),
    ("Demo Recovery", "male", "Unilateral vocal fold paralysis", (5, 2.5, 0)),
    ("Demo Healthy", "female", "", (0,)),
    ("Demo Overdue", "male", "", ()),
)


def create_demo_site() -> tuple[str, str]:
    """Fill an empty database, and return the administrator's user name and password."""
    clinic = Clinic.objects.create(pk=1, name="Demo voice clinic", contact="voice@example.org")
    password = secrets.token_hex(6)
    user = User(username=_USERNAME, full_name="Demo administrator", is_administrator=True)
    user.set_password(password)
    user.save()
    for index, (name, sex, diagnosis, perturbations) in enumerate(_PATIENTS, 1):
        patient = user.patients.create(
            name=name,
            record_number=f"DEMO-{index}",
            birth_date=clinic.get_today() - timedelta(days=4000 * (index + 2)),
            sex=sex,
            label="pathological" if diagnosis else "healthy" if perturbations else "",
            diagnosis=diagnosis,
            has_research_consent=True,
        )
        for number, perturbation in enumerate(perturbations, 1):
            voice = Voice(sex, (index,), perturbation, perturbation, perturbation)
            _create_visit(patient, clinic, voice, len(perturbations) - number)
        if not perturbations:
            invitation = invitations.create_invitation(patient, []).invitation
            invitation.due_at = timezone.now()
            invitation.created_at -= limits.INVITATION_DUE_PERIOD
            invitation.save()
    return _USERNAME, password


def _create_visit(patient: Patient, clinic: Clinic, voice: Voice, later_visit_count: int) -> None:
    rng = np.random.default_rng([*voice.seed, later_visit_count])
    audio_types = ("silence", "vowel_a", "phrase")
    audios = [convert_upload(synthesize_task(name, voice, rng), 0) for name in audio_types]
    elapsed = timedelta(days=_DAYS_BETWEEN_VISITS * later_visit_count)
    with storage.store_audio(patient, audios) as recordings:
        visit = patient.visits.create(
            source=Visit.Source.HOME,
            date=clinic.get_today() - elapsed,
            created_at=timezone.now() - elapsed,
            language="en",
            sentences="Synthetic syllables",
            self_rating=round(9 - voice.breath),
            reviewed_at=timezone.now() - elapsed if later_visit_count else None,
            reviewed_by=patient.clinicians.first() if later_visit_count else None,
        )
        for recording, audio_type in zip(recordings, audio_types, strict=True):
            recording.visit, recording.audio_type = visit, audio_type
            recording.save()
        jobs.enqueue_visit(visit)
