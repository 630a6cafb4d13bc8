"""The real server: crashes, the commands, Caddy and PostgreSQL."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import requests
from web_support import (
    AVDD_COMMAND,
    ClinicianClient,
    PatientClient,
    Server,
    compute_code,
    find_free_port,
    find_lost_recordings,
    run_visits_with_kills,
    synthesize_recording,
    wait_until,
)


def run_avdd(*arguments):
    return subprocess.run([*AVDD_COMMAND, *arguments], capture_output=True, text=True, timeout=120)


@pytest.fixture(scope="module")
def crashed_site(tmp_path_factory):
    """A running server that was killed, as was a worker, and the upload IDs it acknowledged."""
    with Server(tmp_path_factory.mktemp("crashes")) as server:
        clinician = ClinicianClient(server.url)
        clinician.set_up(server.get_setup_link())
        acknowledged_ids, kill_counts = run_visits_with_kills(server, clinician, 1, 2, seed=0)
        assert kill_counts == {"worker": 1, "server": 1}
        server.wait_for_analyses()
        yield server, acknowledged_ids


def test_kills_lose_no_acknowledged_recording(crashed_site):
    server, acknowledged_ids = crashed_site
    assert (len(acknowledged_ids), find_lost_recordings(server, acknowledged_ids)) == (5, [])
    assert server.query("SELECT status FROM web_visit") == [("analyzed",)]


def test_backup_of_running_site_restores_only_elsewhere(crashed_site, tmp_path):
    data_directory, path = crashed_site[0].data_directory, tmp_path / "backup.zip"
    assert run_avdd("backup", path, "--data", data_directory).returncode == 0
    assert path.stat().st_mode & 0o077 == 0
    assert "is running on" in run_avdd("restore", path, "--data", data_directory).stderr
    assert run_avdd("restore", path, "--data", tmp_path / "restored").returncode == 0
    assert len(list((tmp_path / "restored/recordings").glob("*/*.flac"))) == 5


def test_reset_account_prints_link_of_running_site(crashed_site):
    server, _ = crashed_site
    output = run_avdd("reset-account", "Admin", "--data", server.data_directory).stdout
    assert f"{server.url}/activate/#" in output


@contextmanager
def run_process(arguments, **options):
    with subprocess.Popen(arguments, stderr=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@pytest.mark.skipif(not shutil.which("caddy"), reason="caddy is not installed")
def test_caddy_serves_https_with_second_factor(tmp_path):
    public_url = f"https://localhost:{find_free_port()}"
    server = Server(tmp_path, arguments=["--public-url", public_url])
    (tmp_path / "Caddyfile").write_text(
        "{\nadmin off\nskip_install_trust\n"
        "auto_https disable_redirects\ndefault_bind 127.0.0.1\n}\n"
        f"{public_url} {{\nreverse_proxy 127.0.0.1:{server.port}\n}}\n"
    )
    environment = os.environ | dict.fromkeys(("XDG_DATA_HOME", "XDG_CONFIG_HOME"), str(tmp_path))
    certificate = str(tmp_path / "caddy/pki/authorities/local/root.crt")
    clinician = ClinicianClient(public_url, certificate)

    def is_proxy_ready():
        with suppress(OSError):
            return clinician.get(f"{public_url}/health").ok

    with run_process(["caddy", "run"], cwd=tmp_path, env=environment), server:
        wait_until(is_proxy_ready)
        response = clinician.set_up(server.get_setup_link())
        assert response.url.startswith(f"{public_url}/second-factor/")
        assert response.headers["Strict-Transport-Security"] == "max-age=31536000"
        assert {(c.name[:7], c.secure) for c in clinician.cookies} == {("__Host-", True)}
        secret = re.search(r"<code>(\w+)", response.text)[1]
        clinician.submit("/second-factor/", code=compute_code(secret))
        patient = PatientClient(clinician.create_link(clinician.add_patient()), certificate)
        assert patient.url == public_url
        patient.give_consent()
        assert patient.upload("silence", synthesize_recording("silence")).json()["is_accepted"]
        plain_response = requests.get(f"{server.url}/login/", allow_redirects=False, timeout=60)
        assert plain_response.headers["Location"] == f"{public_url}/login/"


@pytest.fixture
def postgresql_url():
    programs = [shutil.which("initdb"), *Path("/usr/lib/postgresql").glob("*/bin/initdb")]
    if not any(programs):
        pytest.skip("PostgreSQL is not installed")
    bin_directory = Path(next(filter(None, programs))).resolve().parent
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
    port = find_free_port()
    with tempfile.TemporaryDirectory() as directory:
        if user:
            shutil.chown(directory, user)

        def run_program(name, *arguments):
            command = [bin_directory / name, "-D", "data", *arguments]
            subprocess.run(command, user=user, cwd=directory, check=True, stdout=subprocess.DEVNULL)

        run_program("initdb", "--no-sync", "--username=avdd", "--auth=trust", "--encoding=UTF8")
        options = f"-p {port} -h 127.0.0.1 -k '' -c fsync=off"
        run_program("pg_ctl", "start", "--log=log", "-o", options)
        yield f"postgresql://avdd@127.0.0.1:{port}/postgres"
        run_program("pg_ctl", "stop", "--mode=immediate")


def test_in_process_tests_pass_on_postgresql(postgresql_url, analysis_cache_directory):
    names = ("access", "accounts", "patients", "recorder", "stored_data", "visits")
    paths = [Path(__file__).with_name(f"test_{name}.py") for name in names]
    variables = {
        "AVDD_TEST_DATABASE": postgresql_url,
        "AVDD_TEST_ANALYSES": str(analysis_cache_directory),
    }
    # The property tests vary bytes that never reach the database.
    result = subprocess.run(
        [
            sys.executable,
            "-m",
            "pytest",
            "-q",
            "-m",
            "not hypothesis",
            "-pno:cacheprovider",
            *paths,
        ],
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout[-5000:]
