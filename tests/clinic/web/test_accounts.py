import re
from datetime import timedelta

import pytest
from axes.models import AccessAttempt
from django.test import Client, override_settings
from django.utils import timezone
from web_support import PASSWORD, compute_code

from avdd.clinic.web import limits
from avdd.clinic.web.accounts import create_account_link
from avdd.clinic.web.demo import create_demo_site
from avdd.clinic.web.models import AccountLink, AuditEvent, Clinic, User

NEW_PASSWORD = "another long passphrase"


def log_in(username="clinician", password=PASSWORD, query=""):
    client = Client()
    return client, client.post(f"/login/{query}", {"username": username, "password": password})


def submit_link(path, link, password=NEW_PASSWORD, **fields):
    passwords = {"password": password, "confirmation": password}
    return Client().post(path, {"token": link.partition("#")[2], **passwords, **fields})


def set_up(link, **fields):
    names = {"clinic_name": "Clinic", "contact": "555", "full_name": "First", "username": "First"}
    return submit_link("/setup/", link, time_zone="Europe/Madrid", **names, **fields)


def enroll_second_factor(client):
    secret = re.search(r"<code>(\w+)", client.get("/second-factor/").text)[1]
    code = compute_code(secret)
    assert client.post("/second-factor/", {"code": f"{code[:3]} {code[3:]}"}).status_code == 302
    return code


def test_setup_link_creates_first_administrator(site):
    site.clear()
    assert set_up(create_account_link(None))["Location"] == "/"
    assert list(User.objects.values_list("username", "is_administrator")) == [("first", True)]
    assert Clinic.load().time_zone == "Europe/Madrid"


def test_demo_login_sees_synthetic_patients(site):
    site.clear()
    client, _ = log_in(*create_demo_site())
    assert client.get("/patients/").text.count("DEMO-") == 4


def test_setup_needs_printed_token(site):
    site.clear()
    create_account_link(None)
    assert "used or expired" in set_up("#").text
    assert not User.objects.exists()


def test_setup_is_closed_once_user_exists(site):
    set_up(create_account_link(None))
    assert not User.objects.filter(username="first").exists()


def test_added_clinician_sets_password_once(site):
    fields = {"full_name": "New", "username": "New"}
    page = site.log_in(site.administrator).post("/admin/", fields).text
    link = re.search(r'id="link" value="([^"]+)', page)[1]
    assert submit_link("/activate/", link).status_code == 302
    assert "used or expired" in submit_link("/activate/", link, PASSWORD).text
    assert log_in("NEW", NEW_PASSWORD)[1].status_code == 302


def test_expired_account_link_is_refused(site):
    link = create_account_link(site.clinician)
    AccountLink.objects.update(expires_at=timezone.now())
    assert "used or expired" in submit_link("/activate/", link).text


def test_short_password_is_refused(site):
    assert (
        "too short" in submit_link("/activate/", create_account_link(site.clinician), "x7!kq").text
    )


def test_lockout_covers_one_account_for_15_minutes(site):
    for username in ("clinician", "Clinician", "CLINICIAN", " clinician", "clinician"):
        log_in(username, "wrong")
    assert log_in()[1].status_code == 429
    assert log_in("admin")[1].status_code == 302
    AccessAttempt.objects.update(attempt_time=timezone.now() - timedelta(minutes=16))
    assert log_in()[1].status_code == 302


def test_logins_from_one_address_are_limited(site, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ANONYMOUS_REQUESTS_PER_MINUTE", 2)
    statuses = [log_in(f"user{index}", "wrong")[1].status_code for index in range(4)]
    assert (statuses, AuditEvent.objects.count()) == ([200, 200, 429, 429], 2)


def test_unknown_username_is_not_logged(site):
    log_in(PASSWORD, "wrong")
    assert list(AuditEvent.objects.values_list("actor", "action")) == [
        ("(unknown)", "login failed")
    ]


@pytest.mark.parametrize("target", ["//example.org", "https://example.org", "logout"])
def test_login_redirects_only_to_own_paths(site, target):
    assert log_in(query=f"?next={target}")[1]["Location"] == "/"


@override_settings(IS_PUBLIC=True)
def test_public_site_enrolls_second_factor(site):
    assert site.client.get("/")["Location"].startswith("/second-factor/")
    enroll_second_factor(site.client)
    assert site.client.get("/").status_code == 200


def test_confirmed_key_is_never_shown_again(site):
    enroll_second_factor(site.client)
    assert "<code>" not in log_in()[0].get("/second-factor/").text


def test_used_code_is_refused(site):
    code = enroll_second_factor(site.client)
    client, _ = log_in()
    assert "The code is wrong" in client.post("/second-factor/", {"code": code}).text
    assert client.get("/").status_code == 302


def test_reset_ends_sessions_removes_second_factor(site):
    enroll_second_factor(site.client)
    path = f"/admin/clinicians/{site.clinician.pk}/"
    site.log_in(site.administrator).post(path, {"action": "reset"})
    assert site.client.get("/")["Location"].startswith("/login/")
    assert not site.clinician.totpdevice_set.exists()


def test_deactivation_ends_sessions(site):
    path = f"/admin/clinicians/{site.clinician.pk}/"
    site.log_in(site.administrator).post(path, {"full_name": "Clinician"})
    assert site.client.get("/")["Location"].startswith("/login/")


def test_administrator_cannot_remove_own_access(site):
    client = site.log_in(site.administrator)
    client.post(f"/admin/clinicians/{site.administrator.pk}/", {"full_name": "Renamed"})
    assert "Renamed" in client.get("/admin/").text


def test_password_change_keeps_only_own_session(site):
    other_session = site.log_in(site.clinician)
    fields = {
        "old_password": PASSWORD,
        "new_password1": NEW_PASSWORD,
        "new_password2": NEW_PASSWORD,
    }
    site.client.post("/account/", fields)
    assert (site.client.get("/").status_code, other_session.get("/").status_code) == (200, 302)
