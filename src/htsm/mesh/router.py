"""Moving mail from outboxes to inboxes and to other hosts, by its envelope alone.

A file leaves its outbox by a rename, or when its copy is durable. A kill in between repeats it with the same `id`,
which the receiver's journal records as a duplicate.
"""

import itertools
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from htsm.environment.durations import span
from htsm.mailbox.disk import Disk
from htsm.mailbox.outbox import Letter, deliver
from htsm.mesh.members import Members
from htsm.mesh.moving import move
from htsm.mesh.outbox import Outbox, OutboxFile
from htsm.mesh.remote import Remote
from htsm.mesh.reports import Report, Reports
from htsm.mesh.returning import ROUTER, Returns
from htsm.wire.ids import kind_of

_BATCH = 256
_BATCH_BYTES = 4 << 20
_MOST_IN_FLIGHT = 64
_RETRY = 0.5
_SLICE = 0.05


@dataclass(slots=True, eq=False)
class _Lane:
    """The mail in one outbox for one machine. It moves in order, and holds up no other."""

    outbox: Outbox
    machine: str
    parcels: deque[OutboxFile] = field(default_factory=deque)
    in_flight: bool = False


@dataclass(slots=True)
class Router:
    members: Members
    remote: Remote | None
    transit: Outbox
    returns: Returns
    disk: Disk
    reports: Reports
    is_overdue: Callable[[OutboxFile], bool]
    """Whether mail for a missing machine has waited long enough."""
    patience: float
    on_delivery: Callable[[Path, list[str]], None]
    """Takes a machine's home, and the names that are new in its inbox."""
    in_flight: int = 0
    _unread: dict[Outbox, None] = field(default_factory=dict)
    _lanes: dict[tuple[Outbox, str], _Lane] = field(default_factory=dict)
    _ready: dict[_Lane, None] = field(default_factory=dict)
    _stalled: dict[_Lane, None] = field(default_factory=dict)
    _retry_at: float = 0.0

    @property
    def waiting(self) -> int:
        """Messages for machines that have not gone yet."""
        return sum(len(lane.parcels) for lane in self._lanes.values())

    @property
    def is_quiet(self) -> bool:
        expected = any(outbox.settling or not outbox.unfinished for outbox in self._unread)
        return not (self._ready or self.in_flight or expected)

    def look_at(self, outbox: Outbox) -> None:
        self._unread[outbox] = None
        outbox.unfinished = False

    def retry(self) -> None:
        """Something has changed that stalled mail may have waited for."""
        self._ready.update(self._stalled)
        self._stalled.clear()

    def step(self) -> float | None:
        """Do a bounded amount of work. Returns the seconds until there is more, if that is known."""
        now = time.monotonic()
        for outbox in [outbox for outbox in self._unread if outbox.next_scan <= now]:
            self._scan(outbox)
        if now >= self._retry_at:
            self._retry_at = now + _RETRY
            self.retry()
        end = time.monotonic() + _SLICE
        while self._ready and self.in_flight < _MOST_IN_FLIGHT and time.monotonic() < end:
            lane = next(iter(self._ready))
            del self._ready[lane]
            self._advance(lane)
        if self._ready and self.in_flight < _MOST_IN_FLIGHT:
            return 0.0
        times = [outbox.next_scan for outbox in self._unread] + ([self._retry_at] if self._stalled else [])
        return max(0.0, min(times) - time.monotonic()) if times else None

    def _scan(self, outbox: Outbox) -> None:
        for parcel in outbox.scan() if outbox.owners else ():
            machine = self._machine_for(parcel)
            if machine is None and outbox is not self.transit:
                outbox.leave(parcel)
                continue
            key = (outbox, machine or parcel.via or parcel.to)
            if key not in self._lanes:
                self._lanes[key] = _Lane(*key)
                self._ready[self._lanes[key]] = None
            self._lanes[key].parcels.append(parcel)
        if not (outbox.unfinished and outbox.owners):
            del self._unread[outbox]

    def _machine_for(self, parcel: OutboxFile) -> str | None:
        """The machine that a message is for, which may not exist. None if it is for the outside world."""
        address = parcel.via or parcel.to
        known = address in self.members.homes or (self.remote and address in self.remote.holders)
        if known or kind_of(address) == "MACHINE":
            return address
        # A machine's mail to an object of its own is meant for whatever the object stands for.
        owner = self.members.seeder(address)
        return None if owner == parcel.sender else owner

    def _advance(self, lane: _Lane) -> None:
        moved = True
        try:
            if not lane.outbox.owners:
                lane.parcels.clear()
            elif home := self.members.homes.get(lane.machine):
                self._deliver(lane, home)
            elif batch := self._load(lane):
                moved = self._send(lane, batch)
        except OSError as error:
            moved = False
            self.reports.stand(lane, f"Mail for {lane.machine} waits in {lane.outbox.folder}: {error}.")
        else:
            self.reports.stand(lane, None)
        if not lane.in_flight:
            self._requeue(lane, moved)

    def _requeue(self, lane: _Lane, moved: bool) -> None:
        if lane.parcels:
            (self._ready if moved else self._stalled)[lane] = None
        else:
            del self._lanes[lane.outbox, lane.machine]

    def _load(self, lane: _Lane) -> list[bytes]:
        """The content of the first few parcels. Mail that has nowhere to go is read one at a time."""
        remote = self.remote
        bound = lane.machine in self.members.homes or (
            remote and remote.is_current and lane.machine in remote.holders
        )
        batch: list[bytes] = []
        size = 0
        while len(batch) < min(len(lane.parcels), _BATCH if bound else 1) and size < _BATCH_BYTES:
            if (data := lane.outbox.load(lane.parcels[len(batch)])) is None:
                del lane.parcels[len(batch)]
            else:
                batch.append(data)
                size += len(data)
        return batch

    def _deliver(self, lane: _Lane, home: Path) -> None:
        inbox = home / "inbox"
        if names := move(lane.outbox, list(itertools.islice(lane.parcels, _BATCH)), inbox, self.disk):
            # No sync: a rename that a power cut undoes leaves the file in the outbox, to be routed again.
            self._finish(lane, len(names), "")
            self.on_delivery(home, names)
            return
        letters = [
            Letter(inbox, parcel.to, parcel.id or self.disk.token(), data)
            for data, parcel in zip(self._load(lane), lane.parcels, strict=False)
        ]
        results = deliver(letters, self.disk)
        names = [result.name for result in results if isinstance(result, Path)]
        self._finish(lane, len(names), "")
        self.on_delivery(home, names)
        if results and isinstance(results[-1], OSError):
            raise results[-1]

    def _send(self, lane: _Lane, batch: list[bytes]) -> bool:
        remote, first = self.remote, lane.parcels[0]
        if remote and not remote.is_current:
            return False
        host = remote.holders.get(lane.machine) if remote else None
        if remote is None or host is None or host == remote.host:
            reason = f"there is no machine {lane.machine} in the mesh, after a wait of {span(self.patience)}."
            return self._give_back_in_time(lane, batch[0], f"{reason} Check the ID, and send it again.")
        if len(batch[0]) > remote.largest:
            reason = f"it has {len(batch[0]):,} bytes, and the broker's max_payload is {remote.largest:,}."
            return self._give_back(lane, batch[0], f"{reason} Split it, or have the limit raised.")

        def may_go(parcel: OutboxFile) -> bool:
            own = parcel.sender == ROUTER or remote.holders.get(parcel.sender) == remote.host
            return own and parcel.stat.size <= remote.largest

        if not may_go(first):
            reason = (
                f"{lane.machine} is on host {host}, and host {remote.host} does not speak for {first.sender}."
            )
            return self._give_back_in_time(lane, batch[0], reason)
        count = sum(1 for _ in itertools.takewhile(may_go, itertools.islice(lane.parcels, len(batch))))
        lane.in_flight = True
        self.in_flight += 1
        remote.send(host, batch[:count], partial(self._sent, lane, host, batch[:count]))
        return True

    def _sent(self, lane: _Lane, host: str, batch: list[bytes], count: int, refusal: str | None) -> None:
        lane.in_flight = False
        self.in_flight -= 1
        self._finish(lane, count, f" on {host}")
        moved = count == len(batch)
        if refusal:
            try:
                moved = self._give_back(lane, batch[count], refusal)
            except OSError as error:
                self.reports.stand(lane, f"Mail in {lane.outbox.folder} cannot be returned: {error}.")
        self._requeue(lane, moved)

    def _finish(self, lane: _Lane, count: int, where: str) -> None:
        for _ in range(count):
            parcel = lane.parcels.popleft()
            lane.outbox.remove(parcel)
            through = "" if parcel.to == lane.machine else f" via {lane.machine}"
            text = f"{parcel.sender} → {parcel.to}{through}{where}"
            self.reports.tell(Report("routed", text, lane.machine, parcel.sender, parcel.to, parcel.id))

    def _give_back_in_time(self, lane: _Lane, data: bytes, reason: str) -> bool:
        if not self.is_overdue(lane.parcels[0]):
            return False
        # The machine may have turned up since the folders were last looked at.
        return self.members.look_now() or self._give_back(lane, data, reason)

    def _give_back(self, lane: _Lane, data: bytes, reason: str) -> bool:
        parcel = lane.parcels[0]
        notify = lane.outbox is self.transit or parcel.sender in self.members.homes
        kept = self.returns.give_back(lane.outbox, parcel, data, reason, notify)
        lane.parcels.popleft()
        self.look_at(self.transit)
        text = f"Returned mail from {parcel.sender} to {parcel.to}: {reason} It is kept as {kept}"
        self.reports.tell(Report("returned", text, lane.machine, parcel.sender, parcel.to, parcel.id))
        return True
