import errno
import fcntl
import os
import subprocess
import sys

import pytest

from avdd.core import locking
from avdd.core.locking import hold_lock

KILLED_HOLDER = """
import errno, fcntl, os, pathlib, socket, sys
# A lock of the same host could be broken by its process ID alone.
socket.gethostname = lambda: "another-node"
from avdd.core import locking
def fail(*_): raise OSError(errno.ENOLCK, "no locks")
fcntl.flock, locking._LEASE_SECONDS = fail, 0.2
with locking.hold_lock(pathlib.Path(sys.argv[1])):
    os.kill(os.getpid(), 9)
"""


def disable_flock(monkeypatch, error_number):
    def raise_error(*_):
        raise OSError(error_number, os.strerror(error_number))

    monkeypatch.setattr(fcntl, "flock", raise_error)
    monkeypatch.setattr(locking, "_LEASE_SECONDS", 0.2)


@pytest.mark.parametrize("error_number", [None, errno.ENOSYS, errno.ENOLCK])
def test_a_lock_excludes_others_until_it_is_released(error_number, tmp_path, monkeypatch):
    if error_number:
        disable_flock(monkeypatch, error_number)
        # No delay of the holder's heartbeat may let the lease expire.
        monkeypatch.setattr(locking, "_LEASE_SECONDS", 0.8)
    path = tmp_path / ".lock"
    with hold_lock(path), pytest.raises(TimeoutError), hold_lock(path, is_blocking=False):
        pass
    with hold_lock(path, is_blocking=False):
        pass


def test_a_killed_holder_on_another_host_blocks_nobody_without_flock(tmp_path, monkeypatch):
    subprocess.run([sys.executable, "-c", KILLED_HOLDER, tmp_path / ".lock"], check=False)
    assert (tmp_path / ".lock.lease").exists()
    disable_flock(monkeypatch, errno.ENOLCK)
    with hold_lock(tmp_path / ".lock", is_blocking=False):
        pass
    assert not (tmp_path / ".lock.lease").exists()
