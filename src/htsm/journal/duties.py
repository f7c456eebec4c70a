"""Work that must not be left half done unnoticed, or be done by two processes at once.

In one folder, the system says whether a process is alive, by its locks on files. Replicas have leases instead.
"""

import contextlib
import os
import time
from io import FileIO
from pathlib import Path
from typing import Protocol

from htsm.os_compat import beacons
from htsm.os_compat.locks import FileLock

_TASK_LENGTH = 20
_UNLIT_FOR = 60.0
"""A file this old is not one that another process has only just made, and is about to light."""


class Duty(Protocol):
    """One process at a time has it, such as delivering mail or calling a handler."""

    @property
    def name(self) -> str: ...

    @property
    def is_held(self) -> bool:
        """Ask just before acting, since a lease can end while its holder is frozen."""

    def acquire(self, wait: bool = True) -> bool: ...

    def acquire_within(self, seconds: float) -> bool: ...

    def note(self, task: str) -> None:
        """Say what is under way, for the next holder. Raises JournalError if the duty has been lost."""

    def left_behind(self) -> str:
        """The note of a holder that died."""

    def release(self) -> None: ...

    def close(self) -> None: ...


class Beacon(Protocol):
    """It tells other processes that its maker is alive."""

    @property
    def name(self) -> str: ...

    @property
    def is_lit(self) -> bool: ...

    @property
    def is_bright(self) -> bool:
        """Whether new work can count on it."""

    def put_out(self) -> None: ...


class FileDuty(FileLock):
    """Its note need only outlive the process, so it is never synced."""

    is_held = True
    _notes: FileIO | None = None

    @property
    def name(self) -> str:
        return str(self.path)

    def _file(self) -> FileIO:
        if self._notes is None:
            self._notes = FileIO(os.open(self.path.with_suffix(".call"), os.O_RDWR | os.O_CREAT, 0o666), "r+")
        self._notes.seek(0)
        return self._notes

    def note(self, task: str) -> None:
        # A full disk must not keep the task from being done.
        with contextlib.suppress(OSError):
            self._file().write(task.ljust(_TASK_LENGTH).encode())

    def left_behind(self) -> str:
        return self._file().read(_TASK_LENGTH).decode("ascii", "ignore").strip(" \0")

    def close(self) -> None:
        if self._notes:
            self._notes.close()
            self._notes = None
        super().close()


class FileBeacon(beacons.Beacon):
    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        for left in folder.iterdir():
            with contextlib.suppress(OSError):
                if time.time() - left.stat().st_mtime > _UNLIT_FOR:
                    beacons.is_lit(left)
        self.name = os.urandom(8).hex()
        super().__init__(folder / self.name)

    @property
    def is_bright(self) -> bool:
        return self.is_lit
