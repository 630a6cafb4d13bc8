"""An in-process site. AVDD_TEST_DATABASE, a PostgreSQL URL, replaces its SQLite database."""

import atexit
import os
import pickle
import shutil
import tempfile
import time
import uuid
from contextlib import nullcontext
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import joblib
import pytest
from web_support import PASSWORD, STEPS, synthesize_recording

from avdd.core.io import atomic_write

HAS_WEB_EXTRA = bool(find_spec("django") and find_spec("parselmouth"))


def configure_django():
    """Test modules import the models, so this precedes their collection."""
    import django
    from django.conf import settings

    from avdd.clinic.web import config

    directory = Path(tempfile.mkdtemp(prefix="avdd-test-"))
    atexit.register(shutil.rmtree, directory)
    config.create_data_directory(directory)
    site = config.SiteSettings(severity=False, database=os.environ.get("AVDD_TEST_DATABASE"))
    values = config.build_django_settings(directory, config.Address(), site)
    values["ALLOWED_HOSTS"].append("testserver")
    values["PASSWORD_HASHERS"] = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    settings.configure(**values, LOGGING_CONFIG=None)
    django.setup()


class SkippedModule(pytest.Module):
    def collect(self):
        pytest.skip("the `web` extra is not installed")


def pytest_pycollect_makemodule(module_path, parent):
    return None if HAS_WEB_EXTRA else SkippedModule.from_parent(parent, path=module_path)


if HAS_WEB_EXTRA:
    configure_django()


class InlineWorker:
    """Makes a Worker's calls in this process, and caches their results by audio content."""

    def __init__(self, cache_directory):
        self.cache_directory = cache_directory

    def acquire(self):
        return nullcontext(self)

    def call(self, function, *arguments, timeout):
        path = self.cache_directory / joblib.hash([function, *map(self.get_key, arguments)])
        if not path.exists():
            content = pickle.dumps(function(*arguments))
            with atomic_write(path) as temporary_path:
                temporary_path.write_bytes(content)
        result = pickle.loads(path.read_bytes())
        if function.__name__ == "assess_visit":
            names = dict.fromkeys(request.name for request in arguments[0])
            for file, name in zip(result.files, names, strict=True):
                file.name = name
        return result

    def get_key(self, argument):
        if isinstance(argument, list):
            return tuple(
                replace(item, name="", source=Path(item.source).read_bytes()) for item in argument
            )
        return argument.read_bytes() if isinstance(argument, Path) else argument


class Recorder:
    """Makes the requests of the patient's browser."""

    def __init__(self, link):
        from django.test import Client

        self.invitation, self.token = link.invitation, link.path.partition("#")[2]
        headers = {"Authorization": f"Bearer {self.token}"}
        self.client = Client(enforce_csrf_checks=True, headers=headers)

    def get_state(self):
        return self.client.get("/api/state")

    def give_consent(self, research="yes", language="en"):
        return self.client.post("/api/consent", {"language": language, "research": research})

    def upload(self, step, content=None, upload_id=None):
        content = synthesize_recording(STEPS[step]) if content is None else content
        return self.client.put(f"/api/recordings/{upload_id or uuid.uuid4()}?step={step}", content)

    def finish(self, rating=5):
        return self.client.post("/api/finish", {"rating": rating})

    def record_visit(self, research="yes"):
        self.give_consent(research)
        for step in STEPS:
            assert self.upload(step).json()["is_accepted"]
        assert self.finish().status_code == 200
        return self.invitation.visits.get()


class Site:
    """Creates users, patients and visits."""

    def __init__(self, worker):
        from avdd.clinic.web.models import Clinic

        self.worker = worker
        self.clinic = Clinic.objects.create(pk=1, name="Test clinic", contact="555 0100")
        self.administrator = self.add_user("admin", is_administrator=True)
        self.clinician = self.add_user("clinician")
        self.client = self.log_in(self.clinician)

    def add_user(self, username, **fields):
        from avdd.clinic.web.models import User

        user = User(username=username, full_name=username.title(), **fields)
        user.set_password(PASSWORD)
        user.save()
        return user

    def log_in(self, user):
        from django.test import Client

        client = Client()
        client.force_login(user, "django.contrib.auth.backends.ModelBackend")
        session = client.session
        session["login_time"] = time.time()
        session.save()
        return client

    def add_patient(self, name="Quillon Testname", **fields):
        return self.clinician.patients.create(name=name, **fields)

    def invite(self, patient, optional_tasks=()):
        from avdd.clinic.web.invitations import create_invitation

        return Recorder(create_invitation(patient, optional_tasks))

    def upload(self, patient, date="2026-01-12", text="en", **contents):
        """Post the files `contents`, by audio type."""
        from django.core.files.uploadedfile import SimpleUploadedFile

        files = {name: SimpleUploadedFile(f"{name}.wav", data) for name, data in contents.items()}
        fields = {"date": date, "text": text, **files}
        return self.client.post(f"/patients/{patient.pk}/upload/", fields)

    def add_visit(self, patient, perturbation=0, **fields):
        """Return an analysed visit of one vowel and the sentences."""
        contents = {
            name: synthesize_recording(name, perturbation) for name in ("vowel_a", "phrase")
        }
        assert self.upload(patient, **fields, **contents).status_code == 302
        self.run_jobs()
        return patient.visits.latest("pk")

    def run_jobs(self):
        from avdd.clinic.web.jobs import run_next_job

        while run_next_job(self.worker):
            pass

    def clear(self):
        """Delete every row and recording."""
        from django.conf import settings
        from django.core.management import call_command

        call_command("flush", interactive=False, inhibit_post_migrate=True)
        for path in (settings.DATA_DIRECTORY / "recordings").iterdir():
            shutil.rmtree(path)


@pytest.fixture(scope="session")
def analysis_cache_directory(shared_directory):
    """Shared by all test processes; the run on PostgreSQL gets it as AVDD_TEST_ANALYSES."""
    return Path(os.environ.get("AVDD_TEST_ANALYSES", shared_directory / "web_analyses"))


@pytest.fixture(scope="session")
def inline_worker(analysis_cache_directory):
    from avdd.clinic.web.backup import migrate_database

    migrate_database()
    return InlineWorker(analysis_cache_directory)


@pytest.fixture
def site(inline_worker, monkeypatch):
    monkeypatch.setattr("avdd.clinic.web.jobs.get_check_pool", lambda: inline_worker)
    from avdd.clinic.web.rate_limit import RateLimiter

    monkeypatch.setattr("avdd.clinic.web.access._anonymous_limiter", RateLimiter())
    site = Site(inline_worker)
    yield site
    site.clear()


@pytest.fixture
def patient(site):
    return site.add_patient(record_number="RN-48151623")


@pytest.fixture
def recorder(site, patient):
    """A patient who has consented, and recorded nothing."""
    recorder = site.invite(patient)
    recorder.give_consent()
    return recorder


@pytest.fixture
def outbox():
    from django.core import mail
    from django.test import override_settings

    mail.outbox = []
    backend = "django.core.mail.backends.locmem.EmailBackend"
    with override_settings(MAILERS={"default": {"BACKEND": backend}}):
        yield mail.outbox
