"""Telling a write that is still running from one whose program has stopped.

A write is stored with the name of its *runner*: a beacon that its process keeps lit. A running write whose
beacon is out will never be ended by its own program, so its outcome is unknown.
"""

import contextlib
import threading
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from htsm.journal.duties import Beacon
from htsm.journal.journal import Journal


@dataclass
class Lease:
    _beacon: Beacon
    is_settled: bool = False
    """The journal is known to hold no running write of this lease."""

    @property
    def runner(self) -> str:
        return self._beacon.name

    @property
    def is_held(self) -> bool:
        """A replica that was frozen may have been given up for dead, and must then not start the tool."""
        return self._beacon.is_lit


class Runners:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._mutex = threading.Lock()
        self._current: Beacon | None = None
        self._leases: Counter[Beacon] = Counter()

    @contextlib.contextmanager
    def lease(self) -> Iterator[Lease]:
        """A runner for one call. Unless the call settles it, it goes out as soon as no other call is using it."""
        with self._mutex:
            if self._current is None or not self._current.is_bright:
                dim, self._current = self._current, self._journal.light_beacon()
                if dim:
                    self._put_out_if_unused(dim)
            beacon = self._current
            self._leases[beacon] += 1
        lease = Lease(beacon)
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

    def close(self) -> None:
        """A call that is under way keeps its runner until it ends."""
        with self._mutex:
            beacon, self._current = self._current, None
            if beacon:
                self._put_out_if_unused(beacon)
