import sys

import psutil
import pytest
from support import ENVIRONMENT, run_command

from avdd.core.concurrency import get_memory_limit


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/job/step", {"job/memory.max": "500000", "job/step/memory.max": "max"}, 500_000),
        ("5:cpu:/x\n4:memory:/job", {"memory/job/memory.limit_in_bytes": "700000"}, 700_000),
        ("0::/", {"memory.max": "max"}, psutil.virtual_memory().total),
    ],
)
def test_the_memory_limit_is_the_lowest_of_the_cgroups(tmp_path, membership, files, expected):
    paths = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (paths | {"proc/self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert get_memory_limit(tmp_path) == expected


def test_a_job_limits_blas_loaded_before_and_after_its_start(tmp_path):
    program = f"""
import numpy, threadpoolctl
from avdd.experiment.provenance.jobs import run_job
with run_job({str(tmp_path / "job.log")!r}):
    import scipy.linalg
    print({{pool["num_threads"] for pool in threadpoolctl.threadpool_info()}})
"""
    environment = ENVIRONMENT | {"OMP_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "2"}
    assert run_command([sys.executable, "-c", program], env=environment).strip() == "{1}"
