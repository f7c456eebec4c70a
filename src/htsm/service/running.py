"""The calls that this process has let run, so that a shutdown can wait for their results."""

import threading
import time

from htsm.gate.protocol import Step, leased_writes
from htsm.runtime.runtime import Runtime
from htsm.service.problems import Refused

_READ_SECONDS = 10.0
"""A read has no lease, and its result may go to another replica. So it is waited for only this long."""


class RunningCalls:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._mutex = runtime, threading.Lock()
        self._reads: dict[str, float] = {}
        """When each began, by its ticket, the oldest first."""
        self._beginning = 0
        self._stopped_at: int | None = None
        self.is_stopping = False

    def refuse_if_stopping(self) -> None:
        if self.is_stopping:
            raise Refused(
                503, "stopping", "The service is stopping, and did nothing. Send this again shortly."
            )

    def enter(self, is_inside_a_call: bool) -> None:
        """Before a call is judged. A running tool may need calls of its own in order to end."""
        with self._mutex:
            if not is_inside_a_call:
                self.refuse_if_stopping()
            self._beginning += 1

    def leave(self, step: Step | None) -> None:
        with self._mutex:
            self._beginning -= 1
            if step and step.next == "run" and not step.is_write:
                self._reads[step.ticket] = time.monotonic()
                self._forget_old_reads()

    def ended(self, ticket: str) -> None:
        with self._mutex:
            self._reads.pop(ticket, None)

    def _forget_old_reads(self) -> None:
        while (oldest := next(iter(self._reads), None)) and time.monotonic() - self._reads[
            oldest
        ] > _READ_SECONDS:
            del self._reads[oldest]

    def have_ended(self) -> bool:
        """For a service that is stopping. Writes that other replicas begin afterwards do not count."""
        with self._mutex:
            self._forget_old_reads()
            if self._beginning:
                return False
            has_reads = bool(self._reads)
        self._stopped_at = self._stopped_at or self._runtime.head
        return not has_reads and all(n > self._stopped_at for n in leased_writes(self._runtime))
