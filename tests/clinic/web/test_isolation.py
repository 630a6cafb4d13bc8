import os
import time

import pytest

from avdd.clinic.web.isolation import Worker, WorkerError, WorkerTimeoutError


@pytest.fixture(scope="module")
def worker():
    worker = Worker(os.getpid)
    yield worker
    worker.close()


def test_exception_reaches_caller(worker):
    with pytest.raises(ValueError, match="invalid literal"):
        worker.call(int, "text", timeout=60)


def test_hung_worker_is_replaced(worker):
    with pytest.raises(WorkerTimeoutError):
        worker.call(time.sleep, 600, timeout=0.1)
    assert worker.call(abs, -1, timeout=60) == 1


def test_crashed_worker_is_replaced(worker):
    with pytest.raises(WorkerError, match="killed"):
        worker.call(os._exit, 1, timeout=60)
    assert worker.call(abs, -1, timeout=60) == 1
