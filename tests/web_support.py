"""A real `avdd serve` process with HTTP and browser clients, for tests and benchmarks/web.py."""

import base64
import io
import os
import random
import re
import shutil
import socket
import sqlite3
import subprocess
import sys
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import cache
from pathlib import Path

import numpy as np
import psutil
import requests
import soundfile
import soxr

from avdd.audio.synthesis import Voice, synthesize_task

PASSWORD = "a long test passphrase"
STEPS = {
    "silence": "silence",
    "vowel_a_1": "vowel_a",
    "vowel_a_2": "vowel_a",
    "vowel_a_3": "vowel_a",
    "phrase": "phrase",
}
AVDD_COMMAND = [sys.executable, "-c", "from avdd.cli import main; main()"]
AXE_PATH = Path(__file__).parent / "clinic/web/node_modules/axe-core/axe.min.js"
PHONE_SIZE, LAPTOP_SIZE = (390, 760), (1280, 800)


@cache
def synthesize_recording(audio_type, perturbation=0):
    """Return a WAV file of a woman doing the task `audio_type`."""
    voice = Voice("female", (7, 1), *[perturbation] * 3)
    return synthesize_task(audio_type, voice, np.random.default_rng(0))


def encode_audio(samples, sample_rate, subtype="FLOAT"):
    buffer = io.BytesIO()
    soundfile.write(buffer, samples, sample_rate, subtype, format="WAV")
    return buffer.getvalue()


def wait_until(condition, timeout=120, interval=0.05):
    """Return the first true result of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"the condition stayed false for {timeout} s"
        time.sleep(interval)
    return result


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Server:
    """`avdd serve` on `directory`/data, with `settings` as its settings.toml."""

    def __init__(self, directory, settings="severity = false", arguments=()):
        self.data_directory, self.log_path = directory / "data", directory / "server.log"
        self.data_directory.mkdir(parents=True)
        (self.data_directory / "settings.toml").write_text(settings)
        self.port = find_free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        data_arguments = [] if "--demo" in arguments else ["--data", self.data_directory]
        self.arguments = [*data_arguments, "--port", str(self.port), *arguments]

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait(60)

    def start(self):
        with self.log_path.open("a") as log:
            command = [*AVDD_COMMAND, "serve", *self.arguments]
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        wait_until(self._is_ready)

    def _is_ready(self):
        assert self.process.poll() is None, self.log_path.read_text()
        with suppress(requests.ConnectionError):
            return requests.get(f"{self.url}/health", timeout=120).ok

    def get_setup_link(self):
        return re.findall(r"administrator at (\S+)", self.log_path.read_text())[-1]

    def get_workers(self):
        workers = []
        for child in psutil.Process(self.process.pid).children():
            with suppress(psutil.Error):
                workers += [child] * ("--multiprocessing-fork" in child.cmdline())
        return workers

    def query(self, statement):
        with closing(sqlite3.connect(self.data_directory / "avdd.sqlite3", timeout=30)) as database:
            return database.execute(statement).fetchall()

    def wait_for_analyses(self, timeout=120):
        statement = "SELECT 1 FROM web_visit WHERE status = 'pending'"
        wait_until(lambda: not self.query(statement), timeout, interval=0.1)


class ClinicianClient(requests.Session):
    """Fills in the clinician's forms without a browser."""

    def __init__(self, url, certificate=None):
        super().__init__()
        self.url, self.verify, self.trust_env = url, certificate or True, False

    def submit(self, path, files=None, **fields):
        page = self.get(self.url + path).text
        fields["csrfmiddlewaretoken"] = re.search(r'csrfmiddlewaretoken" value="(\w+)', page)[1]
        response = self.post(self.url + path, fields, files=files, headers={"Origin": self.url})
        response.raise_for_status()
        return response

    def set_up(self, link):
        names = {"clinic_name": "Test clinic", "contact": "555 0100", "full_name": "Administrator"}
        passwords = {"password": PASSWORD, "confirmation": PASSWORD}
        token = link.partition("#")[2]
        return self.submit("/setup/", token=token, username="admin", **names, **passwords)

    def add_clinician(self, username):
        """Return the client of a new clinician."""
        page = self.submit("/admin/", username=username, full_name=username).text
        client, token = ClinicianClient(self.url), re.search(r"/activate/#(\w+)", page)[1]
        client.submit("/activate/", token=token, password=PASSWORD, confirmation=PASSWORD)
        return client

    def add_patient(self, name="Test patient"):
        response = self.submit("/patients/new/", name=name, language="en", clinicians=1)
        return int(response.url.split("/")[-2])

    def create_link(self, patient_id):
        page = self.submit(f"/patients/{patient_id}/invite/", delivery="link").text
        return re.search(r'id="link" value="([^"]+)', page)[1]


class PatientClient(requests.Session):
    """Makes the recorder's requests without a browser."""

    def __init__(self, link, certificate=None):
        super().__init__()
        self.url, self.verify, self.trust_env = (
            link.split("/record/")[0],
            certificate or True,
            False,
        )
        self.headers["Authorization"] = f"Bearer {link.partition('#')[2]}"

    def call(self, method, path, data=None):
        return self.request(method, f"{self.url}/api/{path}", data=data, timeout=300)

    def give_consent(self):
        return self.call("POST", "consent", {"language": "en", "research": "yes"})

    def upload(self, step, content, upload_id=None):
        return self.call("PUT", f"recordings/{upload_id or uuid.uuid4()}?step={step}", content)

    def finish(self):
        return self.call("POST", "finish", {"rating": 5})


def compute_code(secret):
    """Return the current one-time code of the base-32 key `secret`."""
    from django_otp.oath import totp

    return f"{totp(base64.b32decode(secret)):06}"


class Browser:
    """A headless Chromium whose microphone plays what `set_microphone` was last given."""

    def __init__(self, directory):
        from selenium import webdriver

        self.microphone_path = directory / "microphone.wav"
        self.set_microphone(encode_audio(np.zeros(8000), 16_000))
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        is_root = hasattr(os, "geteuid") and os.geteuid() == 0
        for flag in [
            *("headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync"),
            *("disable-background-networking", "disable-component-update", "hide-scrollbars"),
            *("use-fake-device-for-media-stream", "autoplay-policy=no-user-gesture-required"),
            f"use-file-for-fake-audio-capture={self.microphone_path}%noloop",
            *["no-sandbox"] * is_root,
        ]:
            options.add_argument(f"--{flag}")
        self.driver = webdriver.Chrome(
            options, webdriver.ChromeService(shutil.which("chromedriver"))
        )
        self.set_size(PHONE_SIZE)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.driver.quit()

    def set_size(self, size):
        metrics = {"width": size[0], "height": size[1], "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def set_microphone(self, content):
        """Chromium reads the file at each getUserMedia. It drops up to 0.1 s of the start, and
        repeats the last 10 ms for ever, so the ends are padded with zeros."""
        samples, sample_rate = soundfile.read(io.BytesIO(content))
        samples = np.pad(soxr.resample(samples, sample_rate, 48_000), (0, 4800))
        self.microphone_path.write_bytes(encode_audio(samples, 48_000, "PCM_16"))

    def open(self, url, microphone="granted"):
        origin = "/".join(url.split("/")[:3])
        permission = {"permission": {"name": "microphone"}, "setting": microphone, "origin": origin}
        self.driver.execute_cdp_cmd("Browser.setPermission", permission)
        self.driver.get("about:blank")
        self.driver.get(url)

    def find(self, selector):
        """Wait for a visible element."""
        script = (
            "return [...document.querySelectorAll(arguments[0])].find(e => e.checkVisibility())"
        )
        try:
            return wait_until(lambda: self.driver.execute_script(script, selector), 90, 0.1)
        except AssertionError:
            raise AssertionError(f"no {selector} in: {self.get_text()}") from None

    def get_text(self):
        return self.driver.execute_script("return document.body.innerText")

    def click(self, selector):
        self.find(selector).click()

    def fill(self, **values):
        for name, value in values.items():
            field = self.find(f"[name={name}]")
            field.clear()
            field.send_keys(value)

    def log_in(self, url, username="admin", password=PASSWORD):
        self.open(f"{url}/login/")
        self.fill(username=username, password=password)
        self.click("button.primary")
        self.find("nav[aria-label=Main]")

    def give_consent(self):
        self.click("[name=research][value=yes]")
        self.click("#consent button")
        self.click("#preparation button")

    def record(self, step, content, action="start"):
        """Play `content` into the recording of `step`, and stop it just before the file ends."""
        # Until this button shows, the previous step may not have opened the microphone's file.
        button = self.find(f"[data-step={step}] [data-action={action}]")
        self.set_microphone(content)
        button.click()
        if step != "silence":
            self.find(".is-recording")
            time.sleep(max(soundfile.info(io.BytesIO(content)).duration - 0.5, 0.8))
            self.driver.execute_script("document.querySelector('[data-action=stop]')?.click()")

    def finish(self):
        self.click("[name=rating][value='4']")
        self.click("#rating button")
        self.find("#done")

    def find_accessibility_faults(self):
        """Return the serious and critical violations that axe-core finds in the page."""
        if not self.driver.execute_script("return 'axe' in window"):
            self.driver.execute_script(AXE_PATH.read_text())
        violations = self.driver.execute_async_script(
            "axe.run({resultTypes: ['violations']}).then((r) => arguments[0](r.violations))"
        )
        return [
            (violation["id"], node["html"])
            for violation in violations
            for node in violation["nodes"]
            if violation["impact"] in ("serious", "critical")
        ]


def run_visits_with_kills(server, clinician, visit_count, kill_count, seed):
    """Record visits while the server or a worker is killed at random moments.

    Returns:
        The upload ID of each acknowledged recording, and the number of kills of each kind.
    """
    links = [clinician.create_link(clinician.add_patient()) for _ in range(visit_count)]
    acknowledged_ids = []

    def repeat_until_answered(send, *arguments):
        def attempt():
            with suppress(requests.RequestException):
                response = send(*arguments)
                return response.status_code < 500 and [response]

        return wait_until(attempt, 300, 0.2)[0]

    def record_visit(link):
        patient = PatientClient(link)
        assert repeat_until_answered(patient.give_consent).ok
        for step, audio_type in STEPS.items():
            upload_id, content = uuid.uuid4(), synthesize_recording(audio_type)
            assert repeat_until_answered(patient.upload, step, content, upload_id).json()[
                "is_accepted"
            ]
            acknowledged_ids.append(upload_id.hex)
        assert repeat_until_answered(patient.finish).status_code in (200, 410)

    rng = random.Random(seed)
    kill_counts = Counter()
    with ThreadPoolExecutor(2) as executor:
        visits = [executor.submit(record_visit, link) for link in links]
        # Each kill follows a random upload, by a random delay.
        for index, upload_count in enumerate(
            sorted(rng.sample(range(1, len(STEPS) * visit_count), kill_count))
        ):
            wait_until(
                lambda n=upload_count: len(acknowledged_ids) >= n or all(v.done() for v in visits),
                300,
                0.005,
            )
            time.sleep(rng.uniform(0, 0.1))
            workers = server.get_workers()
            if index % 2 == 0 and workers:
                rng.choice(workers).kill()
                kill_counts["worker"] += 1
                continue
            server.process.kill()
            server.process.wait()
            kill_counts["server"] += 1
            wait_until(lambda workers=workers: not any(map(_is_running, workers)))
            server.start()
        for visit in visits:
            visit.result()
    return acknowledged_ids, kill_counts


def _is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


def find_lost_recordings(server, acknowledged_ids):
    """Return the acknowledged upload IDs whose row is missing, or whose file is not whole."""
    rows = server.query("SELECT upload_id, path, audio_type FROM web_recording WHERE is_included")
    intact_ids = set()
    for upload_id, path, audio_type in rows:
        stored, _ = soundfile.read(server.data_directory / "recordings" / path)
        if np.array_equal(stored, soundfile.read(io.BytesIO(synthesize_recording(audio_type)))[0]):
            intact_ids.add(upload_id)
    return sorted(set(acknowledged_ids) - intact_ids)
