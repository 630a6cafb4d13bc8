"""Backups, migrations, erasure and exports."""

import io
import json
import zipfile
from datetime import date
from pathlib import Path

import pytest
import soundfile
from django.apps import apps
from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder
from django_otp.plugins.otp_totp.models import TOTPDevice

from avdd.clinic.web import backup, history, jobs, storage
from avdd.clinic.web.models import AuditEvent, Patient, PendingDeletion, Recording, User, Visit
from avdd.core.errors import AvddError
from avdd.tables.recordings import read_recordings_table

STORED_BACKUPS = sorted((Path(__file__).parents[2] / "stored").glob("web_backup*.zip"))


def read_site():
    models = [*apps.get_app_config("web").get_models(include_auto_created=True), TOTPDevice]
    paths = (settings.DATA_DIRECTORY / "recordings").rglob("*.*")
    return (
        {model: list(model.objects.order_by("pk").values()) for model in models},
        {path: path.read_bytes() for path in paths},
    )


def download_archive(site, path):
    return zipfile.ZipFile(io.BytesIO(site.log_in(site.administrator).post(path).getvalue()))


@pytest.fixture
def backup_path(site, patient, tmp_path):
    site.add_visit(patient)
    site.invite(patient).give_consent()
    TOTPDevice.objects.create(user=site.clinician)
    assert backup.create_backup(tmp_path / "backup.zip") == []
    return tmp_path / "backup.zip"


def test_restored_backup_equals_original(site, backup_path):
    original = read_site()
    site.clear()
    backup.restore_backup(backup_path)
    assert read_site() == original
    assert site.add_patient("Next").pk == 2


def test_restore_refuses_site_with_data(backup_path):
    with pytest.raises(AvddError, match="already has accounts or patients"):
        backup.restore_backup(backup_path)


def test_backup_replaces_no_file(backup_path):
    with pytest.raises(AvddError, match="exists"):
        backup.create_backup(backup_path)


@pytest.mark.parametrize("damage", ["truncated", "bit_flip"])
def test_damaged_backup_restores_no_row(site, backup_path, damage):
    content = bytearray(backup_path.read_bytes())
    content[len(content) // 2] ^= 1
    backup_path.write_bytes(content[:-200] if damage == "truncated" else content)
    site.clear()
    with pytest.raises(AvddError, match="not a complete avdd backup"):
        backup.restore_backup(backup_path)
    assert not User.objects.exists()


def test_backup_restarts_after_concurrent_erasure(site, patient, backup_path, monkeypatch):
    write_tables = backup._write_tables

    def erase_after_snapshot(archive):
        paths = write_tables(archive)
        if paths:
            storage.erase_patient(patient.pk)
        return paths

    monkeypatch.setattr(backup, "_write_tables", erase_after_snapshot)
    assert backup.create_backup(path := backup_path.with_name("second.zip")) == []
    assert zipfile.ZipFile(path).read("tables/web_patient.jsonl") == b""


def test_backup_reports_missing_file(backup_path):
    (path := Recording.objects.first().absolute_path).unlink()
    assert backup.create_backup(backup_path.with_name("second.zip")) == [path]


def test_models_need_no_new_migration(site):
    call_command("makemigrations", "web", check=True, dry_run=True, verbosity=0)


def test_database_of_later_release_is_refused(site):
    recorder = MigrationRecorder(connection)
    recorder.record_applied("web", "9999_future")
    try:
        with pytest.raises(AvddError, match="written by a later avdd"):
            backup.migrate_database()
    finally:
        recorder.record_unapplied("web", "9999_future")


@pytest.mark.parametrize("path", STORED_BACKUPS, ids=lambda path: path.name)
def test_stored_backup_migrates_whole(site, path):
    """Its rows enter the schema that wrote them, so every later migration runs on data."""
    site.clear()
    connection.close()
    backup.restore_backup(path)
    jobs.enqueue_outdated_visits()
    site.run_jobs()
    visit = Visit.objects.get()
    assert (visit.patient.name, visit.patient.birth_date) == ("Synthetic Ñame", date(1970, 2, 3))
    assert (visit.ratings, visit.notes) == ({"GRBAS grade": 1}, "A note")
    assert history.load_result(visit).get_tasks("vowel_a")[0].segment == (0.7, 1.7)
    assert "Synthetic Ñame" in site.log_in(visit.reviewed_by).get(f"/visits/{visit.pk}/").text


def test_erasure_removes_name_audio_results(site, patient):
    site.add_visit(patient)
    Visit.objects.update(notes="Quillon said so")
    other_visit = site.add_visit(site.add_patient("Other"))
    client = site.log_in(site.administrator)
    client.post(f"/patients/{patient.pk}/erase/", {"name": "quillon testname"})
    paths = [path for path in settings.DATA_DIRECTORY.rglob("*") if path.is_file()]
    # Closing a file releases this process's locks on it, so SQLite must not hold any.
    connection.close()
    assert [path for path in paths if path.exists() and b"uillon" in path.read_bytes()] == []
    assert {p.parent.name for p in paths if p.suffix == ".flac"} == {
        other_visit.patient.pseudonym.hex
    }
    assert list(Visit.objects.all()) == [other_visit]
    assert AuditEvent.objects.filter(action="patient erased", patient_number=patient.pk).exists()


def test_erasure_needs_typed_name(site, patient):
    site.log_in(site.administrator).post(f"/patients/{patient.pk}/erase/", {"name": "Other"})
    assert Patient.objects.exists()


def test_interrupted_erasure_resumes(site, patient, monkeypatch):
    path = site.add_visit(patient).recordings.first().absolute_path
    with monkeypatch.context() as patch:
        patch.setattr(storage, "run_pending_deletions", lambda: None)
        storage.erase_patient(patient.pk)
    assert path.exists()
    storage.run_pending_deletions()
    assert not path.parent.exists()
    assert not PendingDeletion.objects.exists()


def test_patient_export_has_only_that_patient(site, patient):
    site.add_visit(patient)
    site.add_visit(site.add_patient("Other"))
    archive = download_archive(site, f"/patients/{patient.pk}/export/")
    document = json.loads(archive.read("patient.json"))
    files = [recording["file"] for recording in document["visits"][0]["recordings"]]
    assert (document["name"], len(document["visits"])) == (patient.name, 1)
    assert archive.namelist() == [*files, "patient.json", "measures.csv"]
    assert b"cpps_db" in archive.read("measures.csv")


def test_research_export_is_pseudonymous_recordings_table(site, tmp_path):
    fields = {"label": "pathological", "diagnosis": "Nodules", "has_research_consent": True}
    patient = site.add_patient(sex="female", birth_date=date(1930, 5, 6), **fields)
    visit = site.add_visit(patient)
    site.add_visit(site.add_patient("Declined", label="healthy"))
    site.add_visit(site.add_patient("Undiagnosed", has_research_consent=True))
    archive = download_archive(site, "/admin/research/")
    archive.extractall(tmp_path)
    table = read_recordings_table(tmp_path / "recordings.csv")
    assert table.problems == []
    assert [(row.audio_type, row.label, row.gender, row.age) for row in table.rows] == [
        ("vowel_a", "pathological", "female", 90),
        ("phrase", "pathological", "female", 90),
    ]
    start, end = history.load_result(visit).get_tasks("vowel_a")[0].segment
    assert soundfile.info(table.rows[0].path).duration == pytest.approx(end - start, abs=0.01)
    for identifier in (b"Quillon", b"1930", b"2026-01"):
        assert (
            identifier not in archive.read("recordings.csv") + " ".join(archive.namelist()).encode()
        )


def test_visit_with_declined_research_stays_out(site):
    patient = site.add_patient(label="healthy")
    site.invite(patient).record_visit(research="no")
    site.invite(patient).give_consent("yes")
    site.run_jobs()
    assert download_archive(site, "/admin/research/").namelist() == [
        "recordings.csv",
        "config.yaml",
    ]
