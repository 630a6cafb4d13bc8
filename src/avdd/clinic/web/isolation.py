"""Child processes with a timeout, so that no recording can hang or crash the server."""

import copy
import faulthandler
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import Any

_CONTEXT = multiprocessing.get_context("spawn")
_ORPHAN_GRACE_SECONDS = 10


class WorkerError(Exception):
    """The child process exited, or its function raised an exception that cannot be pickled."""


class WorkerTimeoutError(WorkerError):
    """The child process exceeded its timeout, and was killed."""


class Worker:
    """A long-lived child process that runs one call at a time, and is replaced if it exits."""

    def __init__(self, initializer: Callable[[], object]) -> None:
        self._initializer = initializer
        self._is_closed = False
        self._start()

    def _start(self) -> None:
        self._connection, child_connection = _CONTEXT.Pipe()
        self._process = _CONTEXT.Process(
            target=_run_child, args=(child_connection, self._initializer), daemon=True
        )
        self._process.start()
        child_connection.close()

    def call[T](self, function: Callable[..., T], *arguments: object, timeout: float) -> T:
        """Return `function(*arguments)` from the child, or raise its exception.

        Raises:
            WorkerError: If the child exits first, or needs over `timeout` seconds.
        """
        if not self._process.is_alive():
            self._restart()
        try:
            self._connection.send((function, arguments, timeout))
            has_reply = self._connection.poll(timeout)
            reply = self._connection.recv() if has_reply else None
        except EOFError, OSError:
            self._restart()
            raise WorkerError("the process was killed or ran out of memory") from None
        if reply is None:
            self._restart()
            raise WorkerTimeoutError(f"it exceeded the timeout of {timeout:g} s")
        value, error = reply
        if error is not None:
            raise error
        return value

    def _restart(self) -> None:
        self._process.kill()
        self._process.join()
        if not self._is_closed:
            self._connection.close()
            self._start()

    def close(self) -> None:
        """Kill the child process. A call in progress raises WorkerError."""
        self._is_closed = True
        self._process.kill()
        self._process.join()


class WorkerPool:
    """Up to `size` workers, which threads acquire. All but the first start on demand."""

    def __init__(self, size: int, initializer: Callable[[], object]) -> None:
        self._initializer = initializer
        self._workers = [Worker(initializer)]
        self._idle_workers = list(self._workers)
        self._semaphore = threading.Semaphore(size)
        self._lock = threading.Lock()

    @contextmanager
    def acquire(self) -> Generator[Worker]:
        """Yield an idle worker, after waiting for one."""
        with self._semaphore:
            with self._lock:
                if not self._idle_workers:
                    self._workers.append(Worker(self._initializer))
                    self._idle_workers.append(self._workers[-1])
                worker = self._idle_workers.pop()
            try:
                yield worker
            finally:
                self._idle_workers.append(worker)

    def close(self) -> None:
        """Kill every child process."""
        for worker in self._workers:
            worker.close()


def _run_child(connection: Connection[Any, Any], initializer: Callable[[], object]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    with suppress(Exception):  # the first call raises the same error, and reports it
        initializer()
    with suppress(EOFError, ConnectionError):
        while True:
            function, arguments, timeout = connection.recv()
            # Native code that hangs with the GIL blocks _exit_with_parent, but not this timer.
            faulthandler.dump_traceback_later(timeout + _ORPHAN_GRACE_SECONDS, exit=True)
            try:
                reply = function(*arguments), None
            except Exception as error:
                reply = None, _make_picklable(error)
            faulthandler.cancel_dump_traceback_later()
            connection.send(reply)


def _make_picklable(error: Exception) -> Exception:
    try:
        return copy.deepcopy(error)
    except Exception:
        return WorkerError(f"{type(error).__name__}: {error}")


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
