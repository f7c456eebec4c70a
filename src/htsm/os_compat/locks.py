"""An exclusive lock on a file, which the operating system releases when its holder dies."""

import os
import sys
import threading
import time
import weakref
from pathlib import Path

from htsm.os_compat.forks import after_fork_in_child

if sys.platform == "win32":
    import msvcrt

    def lock_descriptor(descriptor: int, wait: bool) -> bool:
        while True:
            try:
                msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
            except PermissionError:
                if not wait:
                    return False
                # LK_LOCK would poll once a second and give up after ten.
                time.sleep(0.002)
            else:
                return True

    def _unlock(descriptor: int) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_UNLCK, 1)

else:
    import fcntl

    def lock_descriptor(descriptor: int, wait: bool) -> bool:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def _unlock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_UN)


_SLOW = 5.0
"""After this many seconds, whoever still waits for a lock says so."""
_every_lock: "weakref.WeakSet[FileLock]" = weakref.WeakSet()


class FileLock:
    """Excludes other processes and other threads. The thread that holds it may take it again."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._thread_lock = threading.RLock()
        self._descriptor: int | None = None
        self._depth = 0
        _every_lock.add(self)

    def acquire(self, wait: bool = True) -> bool:
        if not self._thread_lock.acquire(wait):
            return False
        held = False
        try:
            if self._descriptor is None:
                self._descriptor = os.open(self.path, os.O_RDWR | os.O_CREAT, 0o666)
            held = (
                self._depth > 0
                or lock_descriptor(self._descriptor, False)
                or (wait and self._wait(self._descriptor))
            )
        finally:
            if held:
                self._depth += 1
            else:
                self._thread_lock.release()
        return held

    def _wait(self, descriptor: int) -> bool:
        complaint = threading.Timer(_SLOW, self._complain)
        complaint.daemon = True
        complaint.start()
        try:
            return lock_descriptor(descriptor, True)
        finally:
            complaint.cancel()

    def _complain(self) -> None:
        import logging

        logging.getLogger("htsm").warning(
            "Still waiting for %s, which another process holds. If that one is suspended, resume it or end it.",
            self.path,
        )

    def acquire_within(self, seconds: float) -> bool:
        """Neither system has a lock with a time limit, so this keeps trying."""
        end = time.monotonic() + seconds
        while not self.acquire(wait=False):
            if time.monotonic() > end:
                return False
            time.sleep(0.002)
        return True

    def _disown(self) -> None:
        """In a forked child. Its copy of the descriptor would share the parent's lock, and keep it alive."""
        if self._descriptor is not None:
            os.close(self._descriptor)
        self._thread_lock, self._descriptor, self._depth = threading.RLock(), None, 0

    def release(self) -> None:
        if not self._depth:
            return  # It was taken before a fork.
        self._depth -= 1
        try:
            if self._depth == 0 and self._descriptor is not None:
                _unlock(self._descriptor)
        finally:
            self._thread_lock.release()

    def close(self) -> None:
        with self._thread_lock:
            if self._descriptor is not None and self._depth == 0:
                os.close(self._descriptor)
                self._descriptor = None

    def __enter__(self) -> None:
        self.acquire()

    def __exit__(self, *_: object) -> None:
        self.release()


def _disown_all() -> None:
    for lock in list(_every_lock):
        lock._disown()


after_fork_in_child(_disown_all)
