import os
import resource
import shutil
import signal
import subprocess
import time

import pytest
from support import (
    ENVIRONMENT,
    QUICK_CONFIG,
    STUDY_CONFIG,
    build_command,
    fork_snakemake,
    restore_signal_handling,
    run_command,
    run_workflow,
)

CONFIG = QUICK_CONFIG | {
    "corpora": {"demo": {"speakers": 18}},
    "audio_types": ["vowel_a"],
    "folds": 2,
    "studies": ["audit"],
    "bootstrap": 100,
}
TARGETS = ["tables", "results/manuscript/results.tex"]
# A file that each stage writes, in the order of the stages.
KILL_PATTERNS = [
    "synthetic/demo/*.flac",
    "inspected.parquet",
    "compare.parquet",
    "fold*.model",
    "tables/*.csv",
    "tables/audit.csv",
    "results.tex",
]
# Mounts the directory $0 read-only, for the command that follows it alone.
READ_ONLY_PREFIX = [
    *("unshare", "--mount", "sh", "-c"),
    'mount --bind -o ro "$0" "$0" && cd "$PWD" && exec "$@"',
]


def read_table_bytes(directory):
    return {path.name: path.read_bytes() for path in (directory / "results/tables").iterdir()}


def interrupt_extraction(command, directory):
    """Send SIGINT to real processes, whose remaining jobs take seconds to start."""
    options = {"env": ENVIRONMENT, "start_new_session": True, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, preexec_fn=restore_signal_handling, **options) as process:
        while not any(directory.glob("results/logs/select_cohort/*/*.log")):
            assert process.poll() is None
            time.sleep(0.005)
        os.killpg(process.pid, signal.SIGINT)
    assert process.returncode != 0


def test_a_run_stopped_in_every_stage_ends_with_the_same_tables(tmp_path):
    run_workflow(tmp_path / "reference", CONFIG, *TARGETS)
    directory = tmp_path / "stopped"
    command = build_command(directory, CONFIG, *TARGETS, cores=1)
    for pattern in KILL_PATTERNS:
        if pattern == "compare.parquet":
            interrupt_extraction(command, directory)
        assert fork_snakemake(command, directory, pattern)[0] == -signal.SIGKILL, pattern
    run_workflow(directory, CONFIG, *TARGETS)
    assert read_table_bytes(directory) == read_table_bytes(tmp_path / "reference")
    assert not [*directory.rglob("*.tmp"), *directory.glob("results/stale")]


def test_a_run_on_a_full_disk_is_finished_by_the_next(study):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))

    path = study / "results/features/clinic/recording/compare.parquet"
    expected = path.read_bytes()
    path.unlink()
    command = build_command(study, STUDY_CONFIG, "features")
    assert "the disk is full" in run_command(command, succeeds=False, preexec_fn=limit_file_size)
    assert not path.exists()
    run_workflow(study, STUDY_CONFIG, "features")
    assert path.read_bytes() == expected


@pytest.mark.parametrize("directory", ["results", "results/cache"])
def test_a_read_only_directory_is_named(study, directory):
    prefix = [*READ_ONLY_PREFIX, directory]
    if not shutil.which("unshare") or subprocess.call([*prefix, "true"], cwd=study):
        pytest.skip("this user may not mount directories")
    command = build_command(study, STUDY_CONFIG, "results/audio/clinic/recording/inspected.parquet")
    output = run_command([*prefix, *command, "--force"], succeeds=False, cwd=study)
    assert f"{directory}/" in next(line for line in output.splitlines() if "Read-only" in line)
