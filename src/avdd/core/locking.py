"""Locks between processes, which a killed holder does not keep."""

import errno
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, SoftFileLease

# A lease that its holder has not renewed for this long may be taken.
_LEASE_SECONDS = 30.0
_NO_FLOCK_ERRORS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


@contextmanager
def hold_lock(path: Path, is_blocking: bool = True) -> Generator[None]:
    """Lock the file `path` for the duration of the block.

    Where the file system lacks `flock`, as some network ones do, it is a lease in `{path}.lease`.

    Raises:
        TimeoutError: If another process holds it, and `is_blocking` is false.
    """
    try:
        lock = FileLock(path, thread_local=False, fallback_to_soft=False)
        lock.acquire(blocking=is_blocking)
    except OSError as error:
        if error.errno not in _NO_FLOCK_ERRORS:
            raise
        lock = SoftFileLease(f"{path}.lease", lease_duration=_LEASE_SECONDS, thread_local=False)
        # Only waiting tells a live holder on another host from a dead one.
        lock.acquire(timeout=-1 if is_blocking else 1.5 * _LEASE_SECONDS)
    try:
        yield
    finally:
        lock.release()
