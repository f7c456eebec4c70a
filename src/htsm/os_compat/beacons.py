"""A file that tells other processes whether its maker is alive. The system puts it out when that process dies."""

import contextlib
import os
from pathlib import Path

from htsm.os_compat.forks import after_fork_in_child
from htsm.os_compat.locks import lock_descriptor

_lit: set["Beacon"] = set()


class Beacon:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
        lock_descriptor(self._descriptor, wait=True)
        _lit.add(self)

    @property
    def is_lit(self) -> bool:
        return self in _lit

    def put_out(self) -> None:
        with contextlib.suppress(KeyError, OSError):
            _lit.remove(self)
            os.close(self._descriptor)
            self.path.unlink()


def is_lit(path: Path) -> bool:
    """Whether a live process keeps the beacon at this path. One that is out is removed."""
    try:
        descriptor = os.open(path, os.O_RDWR)
    except FileNotFoundError:
        return False
    try:
        if not lock_descriptor(descriptor, wait=False):
            return True
    finally:
        os.close(descriptor)
    with contextlib.suppress(OSError):
        path.unlink()
    return False


def _leave_to_parent() -> None:
    """A child's copy of a descriptor would keep its parent's beacon lit after the parent has died."""
    while _lit:
        os.close(_lit.pop()._descriptor)


after_fork_in_child(_leave_to_parent)
