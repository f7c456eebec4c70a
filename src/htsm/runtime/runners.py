"""Telling a write that is still running from one whose program has stopped.

A write is stored with the name of its *runner*: a beacon that its process keeps lit. A running write whose
beacon is out will never be ended by its own program, so its outcome is unknown.
"""

import contextlib
import os
import threading
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from htsm.os_compat.beacons import Beacon, is_lit

_UNLIT_FOR = 60.0
"""A file this old is not one that another process has only just made, and is about to light."""


@dataclass
class Lease:
    runner: str
    is_settled: bool = False
    """The journal is known to hold no running write of this lease."""


class Runners:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._mutex = threading.Lock()
        self._current: Beacon | None = None
        self._leases: Counter[Beacon] = Counter()

    @contextlib.contextmanager
    def lease(self) -> Iterator[Lease]:
        """A runner for one call. Unless the call settles it, it goes out as soon as no other call is using it."""
        with self._mutex:
            if self._current is None or not self._current.is_lit:
                self._current = self._light()
            beacon = self._current
            self._leases[beacon] += 1
        lease = Lease(beacon.path.name)
        try:
            yield lease
        finally:
            with self._mutex:
                self._leases[beacon] -= 1
                if not lease.is_settled and self._current is beacon:
                    self._current = None
                self._put_out_if_unused(beacon)

    def _put_out_if_unused(self, beacon: Beacon) -> None:
        if beacon is not self._current and not self._leases[beacon]:
            del self._leases[beacon]
            beacon.put_out()

    def _light(self) -> Beacon:
        self._folder.mkdir(exist_ok=True)
        for left in self._folder.iterdir():
            with contextlib.suppress(OSError):
                if time.time() - left.stat().st_mtime > _UNLIT_FOR:
                    is_lit(left)
        return Beacon(self._folder / os.urandom(8).hex())

    def is_alive(self, runner: str) -> bool:
        return runner.isalnum() and is_lit(self._folder / runner)

    def close(self) -> None:
        """A call that is under way keeps its runner until it ends."""
        with self._mutex:
            beacon, self._current = self._current, None
            if beacon:
                self._put_out_if_unused(beacon)
