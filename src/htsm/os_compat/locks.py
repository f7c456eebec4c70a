"""An exclusive lock on a file, which the operating system releases when its holder dies."""

import os
import sys
import threading
from pathlib import Path

if sys.platform == "win32":
    import msvcrt
    import time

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


class FileLock:
    """Excludes other processes and other threads. The thread that holds it may take it again."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._thread_lock = threading.RLock()
        self._descriptor: int | None = None
        self._depth = 0

    def acquire(self, wait: bool = True) -> bool:
        if not self._thread_lock.acquire(wait):
            return False
        held = False
        try:
            if self._descriptor is None:
                self._descriptor = os.open(self.path, os.O_RDWR | os.O_CREAT, 0o666)
            held = self._depth > 0 or lock_descriptor(self._descriptor, wait)
        finally:
            if held:
                self._depth += 1
            else:
                self._thread_lock.release()
        return held

    def release(self) -> None:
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
