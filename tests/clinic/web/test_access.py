import csv
import io
import re
import time
import uuid
import zipfile

import pytest
from django.apps import apps
from django.test import Client, override_settings
from django.urls import reverse
from django_otp.plugins.otp_totp.models import TOTPDevice

from avdd.clinic.web import urls
from avdd.clinic.web.models import AuditEvent, Visit, WorklistItem

NOTE = "confidential-note-text"
MARKUP = '=HYPERLINK("x")<script>alert(1)</script>{url}'
PUBLIC_ROUTES = {"health", "setup", "activate", "login", "recorder", "assessment_stylesheet"}


@pytest.fixture
def paths(site, patient):
    """The path of every route, filled in with the objects of `patient`, by the route's name."""
    visit = site.add_visit(patient)
    Visit.objects.update(notes=NOTE)
    values = {
        "patient_id": patient.pk,
        "visit_id": visit.pk,
        "recording_id": visit.recordings.first().pk,
        "invitation_id": site.invite(patient).invitation.pk,
        "item_id": patient.worklist_items.create(reason=WorklistItem.Reason.OVERDUE).pk,
        "user_id": site.clinician.pk,
        "upload_id": uuid.uuid4(),
        "language": "en",
    }
    return {
        route.name: reverse(route.name, kwargs={k: values[k] for k in route.pattern.converters})
        for route in urls.urlpatterns
    }


def find_leaks(client, paths, patient):
    """Return the names of the routes that give `client` data or audio of `patient`."""
    secrets = [text.encode() for text in (patient.name, patient.record_number, NOTE)]
    signatures = (b"fLaC", b"\xff\xd8", b"PK", b'{"is_pending"')
    leaks = set()
    for name in sorted(paths, key=lambda name: name in ("logout", "delete_visit")):
        for send in (client.get, client.post):
            content = send(paths[name]).getvalue()
            if content.startswith(signatures) or any(secret in content for secret in secrets):
                leaks.add(name)
    return leaks


def read_patient_rows():
    models = apps.get_app_config("web").get_models(include_auto_created=True)
    return [list(m.objects.order_by("pk").values()) for m in models if m is not AuditEvent]


def create_password_only_client(site, patient):
    TOTPDevice.objects.create(user=site.administrator, confirmed=True)
    return site.log_in(site.administrator)


OUTSIDERS = {
    "nobody": lambda site, patient: Client(),
    "own_link": lambda site, patient: site.invite(patient).client,
    "other_clinician": lambda site, patient: site.log_in(site.add_user("other")),
    "no_second_factor": create_password_only_client,
}


@pytest.mark.parametrize("outsider", OUTSIDERS)
def test_outsider_reads_or_changes_nothing_at_any_url(site, patient, paths, outsider):
    client = OUTSIDERS[outsider](site, patient)
    client.handler.enforce_csrf_checks = False
    rows = read_patient_rows()
    assert find_leaks(client, paths, patient) == set()
    assert read_patient_rows() == rows


def test_public_site_gives_nothing_before_second_factor_is_enrolled(site, patient, paths):
    with override_settings(IS_PUBLIC=True):
        assert find_leaks(site.log_in(site.administrator), paths, patient) == set()


def test_leak_detection_sees_what_administrator_may_read(site, patient, paths):
    leaks = find_leaks(site.log_in(site.administrator), paths, patient)
    assert leaks >= {"worklist", "patient", "visit", "summary", "audio", "spectrogram", "export"}


def test_only_listed_routes_answer_without_login(paths):
    statuses = {name: Client().get(path) for name, path in paths.items()}
    open_routes = {
        n for n, r in statuses.items() if not r.get("Location", "").startswith("/login/?")
    }
    assert {name for name in open_routes if not name.startswith("api_")} == PUBLIC_ROUTES


def test_clinician_is_refused_administration(site, paths):
    names = ["clinicians", "clinician", "clinic", "audit", "research", "export", "erase"]
    assert {site.client.post(paths[name]).status_code for name in names} == {403}


def test_shared_patient_is_visible(site, patient):
    other = site.add_user("other")
    patient.clinicians.add(other)
    assert patient.name in site.log_in(other).get(f"/patients/{patient.pk}/").text


def test_no_response_is_cacheable(site, paths):
    assert all("no-store" in site.client.get(p)["Cache-Control"] for p in paths.values())


def test_form_without_csrf_token_is_refused(site, paths):
    site.client.handler.enforce_csrf_checks = True
    assert site.client.post(paths["delete_visit"]).status_code == 403


def test_session_ends_after_its_lifetime(site):
    session = site.client.session
    session["login_time"] = time.time() - 13 * 3600
    session.save()
    assert site.client.get("/")["Location"].startswith("/login/")


def test_audit_log_has_views_playback_denials(site, patient, paths):
    site.client.get(paths["patient"])
    site.client.get(paths["audio"])
    site.log_in(site.add_user("other")).get(paths["audio"])
    assert list(AuditEvent.objects.order_by("pk").values_list("actor", "action"))[-3:] == [
        ("clinician", "patient viewed"),
        ("clinician", "recording played"),
        ("other", "access denied"),
    ]
    page = site.log_in(site.administrator).get("/admin/audit/", {"filter": patient.pk}).text
    assert "recording played" in page
    assert "access denied" not in page


def test_markup_stays_text_in_every_page(site, patient, paths):
    patient.name = patient.record_number = patient.diagnosis = MARKUP
    patient.save()
    Visit.objects.update(notes=MARKUP, sentences=MARKUP, ratings={MARKUP: 1})
    site.clinic.name = site.clinic.contact = site.clinic.questionnaires = MARKUP
    site.clinic.texts = {"en": dict.fromkeys(("consent", "research", "sentences"), MARKUP)}
    site.clinic.save()
    client = site.log_in(site.administrator)
    pages = {name: client.get(path).getvalue() for name, path in paths.items()}
    assert [name for name, page in pages.items() if b"<script>alert" in page] == []
    assert all(b"&lt;script&gt;" in pages[name] for name in ("visit", "summary", "recorder"))


def test_formula_stays_text_in_exports(site):
    patient = site.add_patient(MARKUP, diagnosis=MARKUP, label="healthy", has_research_consent=True)
    site.add_visit(patient)
    client = site.log_in(site.administrator)
    for path, table, column in [
        (f"/patients/{patient.pk}/export/", "measures.csv", "speaker"),
        ("/admin/research/", "recordings.csv", "diagnosis"),
    ]:
        text = zipfile.ZipFile(io.BytesIO(client.post(path).getvalue())).read(table).decode()
        assert {row[column] for row in csv.DictReader(io.StringIO(text))} == {f"'{MARKUP}"}


def test_markup_stays_text_in_email(site, outbox):
    site.clinic.name = f"{MARKUP}\nBcc: other@example.org"
    site.clinic.save()
    patient = site.add_patient(email="patient@example.org")
    site.client.post(f"/patients/{patient.pk}/invite/", {"delivery": "email"})
    message = outbox[0].message()
    assert (message.get_content_type(), message["Bcc"]) == ("text/plain", None)
    assert MARKUP in outbox[0].body
    assert not re.search("Quillon|Testname", message.as_string())
