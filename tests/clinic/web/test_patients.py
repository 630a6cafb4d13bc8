"""The worklist, patient records and invitations."""

import re
import smtplib
import socketserver
import threading
from datetime import date, timedelta
from unittest.mock import Mock

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext, override_settings
from django.utils import timezone

from avdd.clinic.assessment.results import VisitResult
from avdd.clinic.web import history, invitations
from avdd.clinic.web.config import SmtpSettings, build_mail_settings
from avdd.clinic.web.models import Invitation, Patient, Visit, WorklistItem


def read_worklist(site):
    return re.findall(r'class="badge[^>]*>([^<]+)', site.client.get("/").text)


def save_patient(site, path="/patients/new/", **fields):
    defaults = {"name": "New", "language": "en", "clinicians": site.clinician.pk}
    return site.client.post(path, defaults | fields)


def make_schedule_due(site, patient):
    fields = {"delivery": "link", "interval_days": 14, "optional_tasks": "glide"}
    site.client.post(f"/patients/{patient.pk}/invite/", fields)
    Invitation.objects.all().delete()
    Patient.objects.update(next_invitation_date=site.clinic.get_today())


def test_worklist_puts_most_urgent_first(site, patient):
    for reason in reversed(WorklistItem.Reason):
        patient.worklist_items.create(reason=reason)
    expected = ["Worsened", "Screened positive", "Could not be analysed", "Overdue"]
    assert read_worklist(site)[:4] == expected


def test_worsened_voice_leads_worklist(site, patient):
    site.add_visit(patient, 0)
    site.add_visit(patient, 6, date="2026-02-12")
    assert read_worklist(site) == ["Worsened", "New visit"]


def test_earlier_upload_changes_later_verdict(site, patient):
    site.add_visit(patient, 6, date="2026-02-12")
    site.add_visit(patient, 0)
    assert read_worklist(site) == ["Worsened", "New visit"]


def test_deleted_baseline_removes_verdict(site, patient):
    baseline = site.add_visit(patient, 0)
    site.add_visit(patient, 6, date="2026-02-12")
    site.client.post(f"/visits/{baseline.pk}/delete/")
    assert read_worklist(site) == ["New visit"]


@pytest.mark.parametrize(
    ("birth_year", "reason"), [(1980, "Screened positive"), (2018, "New visit")]
)
def test_positive_screening_is_listed_for_adults(site, birth_year, reason):
    patient = site.add_patient(birth_date=date(birth_year, 1, 1))
    result = VisitResult.from_json(site.add_visit(patient).result)
    result.get_tasks("phrase")[0].values["screen_positive"] = 1.0
    Visit.objects.update(result=result.to_json())
    history.update_worklist(patient)
    assert read_worklist(site) == [reason]


@pytest.mark.parametrize("sort_limit", [0, 500])
def test_worklist_has_only_shared_patients(site, patient, monkeypatch, sort_limit):
    monkeypatch.setattr("avdd.clinic.web.views.patients._MAX_PATIENTS_TO_SORT", sort_limit)
    patient.worklist_items.create(reason=WorklistItem.Reason.OVERDUE)
    Patient.objects.create(name="Other").worklist_items.create(reason=WorklistItem.Reason.WORSENED)
    assert read_worklist(site) == ["Overdue"]


def test_worklist_query_count_is_constant(site, patient):
    query_counts = []
    for item_count in (1, 60):
        for _ in range(item_count):
            patient.worklist_items.create(reason=WorklistItem.Reason.OVERDUE)
        with CaptureQueriesContext(connection) as queries:
            site.client.get("/")
        query_counts.append(len(queries))
    assert query_counts[0] == query_counts[1]
    assert site.client.get("/", {"page": 2}).text.count("reason-40") == 11


def test_search_ignores_case_accents_order(site, patient):
    site.add_patient("Ángela Núñez")
    page = site.client.post("/patients/", {"query": "nunez ANGELA"}).text
    assert "Ángela Núñez" in page
    assert patient.name not in page


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"record_number": "RN-48151623"}, "Another patient has this record number"),
        ({"birth_date": "2999-01-01"}, "is not between 1900 and today"),
        ({"birth_date": "03/04/1980"}, "Enter a valid date"),
        ({"diagnosis": "Nodules"}, "Say whether this diagnosis"),
        ({"clinicians": []}, "This field is required"),
    ],
)
def test_invalid_patient_is_refused(site, patient, fields, message):
    assert message in save_patient(site, **fields).text
    assert Patient.objects.count() == 1


def test_stale_form_keeps_withdrawn_consent(site, patient):
    checked_box = {"has_research_consent": "on", "initial-has_research_consent": "True"}
    assert save_patient(site, f"/patients/{patient.pk}/edit/", **checked_box).status_code == 302
    assert not Patient.objects.get().has_research_consent


def test_email_has_working_link_in_patient_language(site, outbox):
    patient = site.add_patient(email="patient@example.org", language="es")
    site.client.post(f"/patients/{patient.pk}/invite/", {"delivery": "email"})
    token = re.search(r"/record/es/#(\w+)", outbox[0].body)[1]
    assert "grabe su voz" in outbox[0].subject
    assert (
        site.client.get("/api/state", headers={"Authorization": f"Bearer {token}"}).status_code
        == 200
    )


class SmtpHandler(socketserver.StreamRequestHandler):
    """Accepts one message, and keeps every line that it receives."""

    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        is_in_body = False
        for line in self.rfile:
            self.server.lines.append(line.decode().strip().lower())
            if is_in_body and line != b".\r\n":
                continue
            is_in_body = line.lower() == b"data\r\n"
            reply = b"221" if line.lower() == b"quit\r\n" else b"354" if is_in_body else b"250"
            self.wfile.write(reply + b" ok\r\n")


def test_smtp_settings_deliver_invitation(site):
    patient = site.add_patient(email="patient@example.org")
    with socketserver.TCPServer(("127.0.0.1", 0), SmtpHandler) as server:
        server.lines, (host, port) = [], server.server_address
        threading.Thread(target=server.handle_request, daemon=True).start()
        smtp = SmtpSettings(host=host, port=port, sender="voice@example.org", security="none")
        with override_settings(**build_mail_settings(smtp)):
            site.client.post(f"/patients/{patient.pk}/invite/", {"delivery": "email"})
    assert {"mail from:<voice@example.org>", "rcpt to:<patient@example.org>"} <= {*server.lines}
    assert Invitation.objects.get().is_emailed


def test_failed_email_shows_link(site, outbox, monkeypatch):
    monkeypatch.setattr(invitations, "send_mail", Mock(side_effect=smtplib.SMTPDataError(550, "")))
    patient = site.add_patient(email="patient@example.org")
    page = site.client.post(f"/patients/{patient.pk}/invite/", {"delivery": "email"}).text
    assert "The e-mail was not sent" in page
    assert "/record/en/#" in page


def test_in_clinic_recording_opens_recorder(site, patient):
    response = site.client.post(f"/patients/{patient.pk}/invite/", {"delivery": "clinic"})
    assert response["Location"].startswith("/record/en/#")
    assert Invitation.objects.get().expires_at < timezone.now() + timedelta(hours=2)


def test_schedule_emails_once_per_interval(site, outbox):
    patient = site.add_patient(email="patient@example.org")
    make_schedule_due(site, patient)
    for _ in range(2):
        invitations.send_scheduled_invitations()
    assert (len(outbox), read_worklist(site)) == (1, [])
    assert Invitation.objects.get().optional_tasks == ["glide"]
    assert Patient.objects.get().next_invitation_date == site.clinic.get_today() + timedelta(14)


def test_schedule_without_email_asks_for_link(site, patient):
    make_schedule_due(site, patient)
    invitations.send_scheduled_invitations()
    assert read_worklist(site) == ["Link to send"]


def test_stopped_schedule_sends_nothing(site, patient):
    make_schedule_due(site, patient)
    site.client.post(f"/patients/{patient.pk}/unschedule/")
    invitations.send_scheduled_invitations()
    assert read_worklist(site) == []


@pytest.fixture
def overdue_recorder(site, patient):
    recorder = site.invite(patient)
    Invitation.objects.update(due_at=timezone.now())
    invitations.report_overdue_invitations()
    assert read_worklist(site) == ["Overdue"]
    return recorder


def test_dismissed_overdue_item_stays_away(site, overdue_recorder):
    site.client.post(f"/worklist/{WorklistItem.objects.get().pk}/dismiss/")
    invitations.report_overdue_invitations()
    assert read_worklist(site) == []


def test_recording_clears_overdue_item(site, overdue_recorder):
    overdue_recorder.record_visit()
    assert read_worklist(site) == []
