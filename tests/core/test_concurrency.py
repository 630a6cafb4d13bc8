import sys

from support import ENVIRONMENT, run_command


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
