import psutil
import pytest

from avdd.experiment.config.limits import get_memory_limit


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
