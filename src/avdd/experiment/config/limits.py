"""The largest fits that an experiment accepts, and the memory that concurrent fits share."""

import os
import threading
from collections.abc import Generator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import psutil

from avdd.core.concurrency import get_core_count

MAX_SEARCH_CANDIDATES = 1000
MAX_FIT_ROWS = 100_000
MAX_EXACT_FIT_ROWS = 4500  # above all of AVFAD; larger fits take the primal solver
MAX_REGRESSION_ROWS = 10_000
MIN_REGRESSION_SPEAKERS = 20  # a 90% conformal interval needs nine training speakers

_reservation_changed = threading.Condition()
_reserved_megabytes: list[float] = []


def estimate_fit_megabytes(row_count: int, column_count: int = 10_000) -> int:
    """Return one fit's peak: its rows, and any Gram matrix with its copy after SMOTE at 1 to 2."""
    if row_count > MAX_EXACT_FIT_ROWS:
        return round(300 + 8 * row_count * column_count / 1e6)
    return round((12 * row_count * column_count + 8 * (1 + (4 / 3) ** 2) * row_count**2) / 1e6)


def estimate_regression_megabytes(row_count: int, column_count: int = 10_000) -> int:
    """Return one regression's peak: its rows, and the eigendecomposition of their Gram matrix."""
    return round((24 * row_count * column_count + 40 * row_count**2) / 1e6)


@cache
def get_memory_limit(root: Path = Path("/")) -> int:
    """Return the bytes that this process may use: the host's, or less under a cgroup.

    Slurm and containers set such a limit on the process's cgroup or on one of its ancestors.
    `root` is where /proc and /sys are mounted.
    """
    sizes = [psutil.virtual_memory().total]
    membership = root / "proc/self/cgroup"
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controllers, name = line.split(":", 2)
        # Version 2 has one hierarchy, with no controller named; version 1 has one for each.
        file_name = "memory.limit_in_bytes" if controllers else "memory.max"
        group = Path(name.lstrip("/"))
        for ancestor in (group, *group.parents):
            path = root / "sys/fs/cgroup" / controllers / ancestor / file_name
            if os.access(path, os.R_OK) and (text := path.read_text().strip()).isdecimal():
                sizes.append(int(text))
    return min(sizes)


@contextmanager
def reserve_memory(megabytes: float) -> Generator[None]:
    """Block until a core is free and `megabytes` more fit in half of the memory."""
    budget_megabytes = get_memory_limit() / 2e6

    def can_start() -> bool:
        has_core = len(_reserved_megabytes) < get_core_count()
        has_memory = sum(_reserved_megabytes) + megabytes < budget_megabytes
        return not _reserved_megabytes or (has_core and has_memory)

    with _reservation_changed:
        _reservation_changed.wait_for(can_start)
        _reserved_megabytes.append(megabytes)
    try:
        yield
    finally:
        with _reservation_changed:
            _reserved_megabytes.remove(megabytes)
            _reservation_changed.notify_all()
