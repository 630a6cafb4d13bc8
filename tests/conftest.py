import os
import shutil
import uuid
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock
from hypothesis import HealthCheck, settings
from threadpoolctl import threadpool_limits

settings.register_profile(
    "quick",
    max_examples=30,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("quick")


def pytest_collection_modifyitems(items):
    """Start with the long workflow tests, so that no worker is left alone with one at the end."""
    items.sort(key=lambda item: item.path.parent.name != "workflow")


@pytest.fixture(scope="session", autouse=True)
def single_blas_thread():
    """For speed in this process only: workflow runs must set their own limit."""
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def data_directory():
    if not os.environ.get("AVDD_TEST_DATA"):
        pytest.skip("AVDD_TEST_DATA does not name the directory of real corpora")
    return Path(os.environ["AVDD_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def shared_directory(tmp_path_factory):
    """A temporary directory that is the same for all xdist workers."""
    directory = tmp_path_factory.getbasetemp()
    return directory.parent if "PYTEST_XDIST_WORKER" in os.environ else directory


@pytest.fixture(scope="session")
def shared_cache(shared_directory):
    """A `cache_directory` setting under which each recording is extracted once per test run."""
    return {"cache_directory": str(shared_directory / "cache")}


@pytest.fixture(scope="session")
def build_once(shared_directory):
    """Return a function that calls `build(directory)` once among all workers, for each name."""

    def get_directory(name, build):
        directory, marker = shared_directory / name, shared_directory / f"{name}.built"
        with FileLock(shared_directory / f"{name}.lock"):
            if not marker.exists():
                shutil.rmtree(directory, ignore_errors=True)
                directory.mkdir()
                build(directory)
                marker.touch()
        return directory

    return get_directory


@pytest.fixture
def study(build_once):
    """A copy of a finished run of STUDY_CONFIG on 24 speakers, whose audio no test may change."""
    from support import STUDY_CONFIG, STUDY_TARGETS, run_workflow, write_clinic_corpus

    def build_study(directory):
        rows = write_clinic_corpus(directory)
        # A copy of the audio would have new file signatures, and so would be inspected again.
        rows["path"] = [str(directory / path) for path in rows.path]
        (directory / "run").mkdir()
        rows.to_csv(directory / "run/clinic.csv", index=False)
        run_workflow(directory / "run", STUDY_CONFIG, *STUDY_TARGETS)

    # A recording's ID is its path from the table, so each copy is a sibling of the original.
    original = build_once("study", build_study) / "run"
    return shutil.copytree(original, original.with_name(uuid.uuid4().hex))


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def rng():
    return np.random.default_rng(0)
