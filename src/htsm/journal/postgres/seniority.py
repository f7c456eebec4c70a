"""Which replica's rules are in force: those of the newest that is alive.

So old replicas do not undo a deploy while they wait to be stopped, and if the new ones are stopped instead, the old
rules return.
"""

import math
import threading
import time

from htsm.journal.postgres.leases import Lease, Leases
from htsm.journal.postgres.log import Log

_PREFIX = "rules:"
_BEHIND_ALL_OTHERS = 1e10


class Seniority:
    def __init__(self, log: Log, leases: Leases) -> None:
        self._log, self._leases = log, leases
        self._lease: Lease | None = None
        self._mutex = threading.Lock()
        self._quiet_until = -math.inf
        self.newest = ""
        """The holder that was last found to be."""
        leases.on_beat.append(self._stay)

    def join(self, is_visitor: bool) -> None:
        """Become the newest. A visitor, such as a command at a prompt, comes after every other replica."""
        with self._mutex:
            lease = self._lease or Lease("", self._leases.seconds)
            lease.name, lease.since = (
                _PREFIX + lease.holder,
                self._log.now() - is_visitor * _BEHIND_ALL_OTHERS,
            )
            self._leases.take(lease)
            self._lease, self._quiet_until = lease, -math.inf

    def is_newest(self) -> bool:
        self.newest = self._leases.newest(_PREFIX) if time.monotonic() >= self._quiet_until else ""
        return self._lease is not None and self.newest == self._lease.holder

    def _stay(self) -> None:
        with self._mutex:
            if self._lease and self._lease.renewed is None:
                # If the database was away, all the leases have ended. Newer replicas get time to come back.
                self._quiet_until = time.monotonic() + self._leases.seconds
                self._leases.take(self._lease)
        self.is_newest()

    def leave(self) -> None:
        with self._mutex:
            lease, self._lease = self._lease, None
        if lease:
            self._leases.give_back(lease)
