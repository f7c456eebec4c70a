"""Who is alive, by the database's clock.

A lease is a row with a name, a holder and an end. A thread renews all of a replica's leases, and one that has ended
is never renewed. The holder counts from before it asked, so it sees its lease end no later than anyone else does.
"""

import contextlib
import os
import threading
import time
from collections.abc import Callable

from htsm.errors import JournalError
from htsm.journal.database import IO
from htsm.journal.postgres.connection import DatabaseError, Row, literal
from htsm.journal.postgres.log import Log

_BEATS = 5
"""Renewals within the length of a lease."""
_PAUSE = 0.01


def _moment() -> tuple[float, float]:
    """By both clocks: one can be set back, and the other may stop while the computer sleeps."""
    return time.time(), time.monotonic()


class Lease:
    def __init__(self, name: str, seconds: float, since: float = 0.0) -> None:
        self.name, self.holder, self.since, self._seconds = name, os.urandom(8).hex(), since, seconds
        self.renewed: tuple[float, float] | None = None
        self.is_given_back = False
        self.note = ""
        """What the holder before left there, when its lease ran out."""

    @property
    def left(self) -> float:
        """The share of its length that remains."""
        if (then := self.renewed) is None or self.is_given_back:
            return 0.0
        now = _moment()
        return 1 - max(now[0] - then[0], now[1] - then[1]) / self._seconds


class Leases:
    def __init__(self, log: Log) -> None:
        self.seconds = log.address.lease
        self.on_beat: list[Callable[[], None]] = []
        self._log, self._connection = log, log.connect()
        self._mine = f"machine = {log.machine}"
        self._until = f"clock_timestamp() + interval '{self.seconds:f} seconds'"
        self._held: set[Lease] = set()
        self._ended: list[Lease] = []
        self.wanted: set[Lease] = set()
        """To be taken by `take_wanted`, for callers that must not wait for the database."""
        self._wake, self._is_closed = threading.Event(), False
        self._thread = threading.Thread(target=self._keep_beating, name="htsm leases", daemon=True)

    def start(self) -> None:
        long_ago = "until < clock_timestamp() - interval '1 hour'"
        self._connection.transact(f"DELETE FROM htsm_leases WHERE {self._mine} AND note = '' AND {long_ago}")
        self._thread.start()

    def take(self, lease: Lease) -> bool:
        asked = _moment()
        rows = self._connection.transact(
            f"""INSERT INTO htsm_leases AS old
            VALUES ({self._log.machine}, {literal(lease.name)}, '{lease.holder}', {self._until}, {lease.since})
            ON CONFLICT (machine, name) DO UPDATE SET holder = excluded.holder, until = excluded.until,
            since = excluded.since WHERE old.until <= clock_timestamp() OR old.holder = excluded.holder
            RETURNING note, htsm_be_durable()"""
        )
        if rows:
            lease.renewed, lease.note = asked, rows[0][0].decode()
            self._held.add(lease)
        return bool(rows)

    def take_wanted(self) -> None:
        for lease in list(self.wanted):
            self.take(lease)
            self.wanted.discard(lease)

    def leave_note(self, lease: Lease, note: str) -> None:
        """Raises unless the lease is still held."""
        if not self._change([lease], f"note = {literal(note)}"):
            raise JournalError(
                f"This replica was silent for too long, and has lost its lease on {lease.name}.", IO
            )

    def _change(self, leases: list[Lease], change: str) -> list[Row]:
        return self._connection.transact(
            f"UPDATE htsm_leases SET {change} WHERE {self._of(leases)} AND until > clock_timestamp() RETURNING holder"
        )

    def _of(self, leases: list[Lease]) -> str:
        return f"{self._mine} AND holder IN ({', '.join(repr(lease.holder) for lease in leases)})"

    def give_back(self, lease: Lease, wait: bool = True) -> None:
        """If the database cannot be told, the lease runs out by itself."""
        was_taken, lease.is_given_back = lease not in self.wanted, True
        self._held.discard(lease)
        self.wanted.discard(lease)
        if wait:
            self._delete([lease])
        elif was_taken:
            self._ended.append(lease)
            self._wake.set()

    def _delete(self, leases: list[Lease]) -> None:
        if leases:
            with contextlib.suppress(DatabaseError):
                self._connection.transact(f"DELETE FROM htsm_leases WHERE {self._of(leases)}")

    def is_alive(self, name: str) -> bool:
        """A lease that has ended is deleted here, so that no renewal which was on its way can bring it back."""
        if any(lease.name == name and lease.left > 0 for lease in list(self._held)):
            return True
        named = f"htsm_leases WHERE {self._mine} AND name = {literal(name)}"
        return bool(
            self._connection.transact(
                f"DELETE FROM {named} AND until <= clock_timestamp(); SELECT FROM {named}"
            )
        )

    def newest(self, prefix: str) -> str:
        """The holder of the live lease with the latest `since`, of those whose names begin so."""
        rows = self._connection.transact(
            f"""SELECT holder FROM htsm_leases WHERE {self._mine} AND starts_with(name, {literal(prefix)})
            AND until > clock_timestamp() ORDER BY since DESC, holder LIMIT 1"""
        )
        return rows[0][0].decode() if rows else ""

    def _keep_beating(self) -> None:
        while True:
            self._wake.wait(self.seconds / _BEATS)
            self._wake.clear()
            if self._is_closed:
                return
            self.beat()

    def beat(self) -> None:
        for work in (self._renew, self._delete_ended, *self.on_beat):
            with contextlib.suppress(JournalError):
                work()

    def _renew(self) -> None:
        if held := list(self._held):
            asked = _moment()
            renewed = {row[0].decode() for row in self._change(held, f"until = {self._until}")}
            for lease in held:
                lease.renewed = asked if lease.holder in renewed else None
                if lease.renewed is None or lease.is_given_back:
                    self._held.discard(lease)

    def _delete_ended(self) -> None:
        self._delete([self._ended.pop() for _ in range(len(self._ended))])

    def close(self) -> None:
        """The lease of a write that is still running is left to run out."""
        self._is_closed = True
        self._wake.set()
        if self._thread.is_alive():
            self._thread.join()
        self._delete_ended()
        self._connection.close()


class LeasedBeacon:
    """A `Beacon` that is lit in the database by the next commit, which is the first that can name it."""

    def __init__(self, leases: Leases) -> None:
        self.name = os.urandom(8).hex()
        self._leases, self._lease = leases, Lease(runner_lease(self.name), leases.seconds)
        leases.wanted.add(self._lease)

    @property
    def is_lit(self) -> bool:
        return self._lease.left > 0

    @property
    def is_bright(self) -> bool:
        return self._lease in self._leases.wanted or self._lease.left > 0.5

    def put_out(self) -> None:
        self._leases.give_back(self._lease, wait=False)


def runner_lease(name: str) -> str:
    return f"runner:{name}"


class LeasedDuty:
    """A `Duty` that goes to another replica when its lease ends."""

    def __init__(self, leases: Leases, name: str) -> None:
        self.name, self._leases = f"the lease on {name}", leases
        self._key = f"duty:{name}"
        self._lease: Lease | None = None
        self._in_this_process = threading.Lock()

    def acquire(self, wait: bool = True) -> bool:
        if not self._in_this_process.acquire(wait):
            return False
        try:
            lease = Lease(self._key, self._leases.seconds)
            while not self._leases.take(lease):
                if not wait:
                    return False
                time.sleep(_PAUSE)
            self._lease = lease
        finally:
            if self._lease is None:
                self._in_this_process.release()
        return True

    def acquire_within(self, seconds: float) -> bool:
        end = time.monotonic() + seconds
        while not self.acquire(wait=False):
            if time.monotonic() > end:
                return False
            time.sleep(_PAUSE)
        return True

    def left_behind(self) -> str:
        assert self._lease
        return self._lease.note

    def note(self, task: str) -> None:
        assert self._lease
        self._leases.leave_note(self._lease, task)

    @property
    def is_held(self) -> bool:
        return self._lease is not None and self._lease.left > 0

    def release(self) -> None:
        lease, self._lease = self._lease, None
        try:
            if lease:
                self._leases.give_back(lease)
        finally:
            self._in_this_process.release()

    def close(self) -> None:
        """It holds nothing once it has been released."""
