"""Moving mail from outboxes to inboxes and to other hosts, by its header alone.

A file leaves its outbox by a rename, or once its copy is durable. A kill between copying and removing sends it
again with the same `id`, which the receiver's journal records as a duplicate.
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
_STEP_SECONDS = 0.05


@dataclass(slots=True, eq=False)
class _MailQueue:
    """The mail in one outbox for one machine. It moves in order, and never holds up another queue."""

    outbox: Outbox
    machine: str
    files: deque[OutboxFile] = field(default_factory=deque)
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
    """How many seconds that is."""
    on_delivery: Callable[[Path, list[str]], None]
    """Takes a machine's home, and the names that are new in its inbox."""
    in_flight: int = 0
    """How many queues have a batch on its way to another host."""
    _to_scan: dict[Outbox, None] = field(default_factory=dict)
    _queues: dict[tuple[Outbox, str], _MailQueue] = field(default_factory=dict)
    _ready: dict[_MailQueue, None] = field(default_factory=dict)
    _stalled: dict[_MailQueue, None] = field(default_factory=dict)
    """The queues whose first file could not move. `retry` makes them ready again."""
    _retry_at: float = 0.0

    @property
    def waiting(self) -> int:
        """Messages for machines that have not gone yet."""
        return sum(len(queue.files) for queue in self._queues.values())

    @property
    def is_quiet(self) -> bool:
        expected = any(outbox.more_soon or not outbox.needs_rescan for outbox in self._to_scan)
        return not (self._ready or self.in_flight or expected)

    def look_at(self, outbox: Outbox) -> None:
        self._to_scan[outbox] = None
        outbox.needs_rescan = False

    def retry(self) -> None:
        """Something has changed that stalled mail may have waited for."""
        self._ready.update(self._stalled)
        self._stalled.clear()

    def step(self) -> float | None:
        """Do a bounded amount of work. Returns the seconds until there is more, if that is known."""
        now = time.monotonic()
        for outbox in [outbox for outbox in self._to_scan if outbox.next_scan <= now]:
            self._scan(outbox)
        if now >= self._retry_at:
            self._retry_at = now + _RETRY
            self.retry()
        end = time.monotonic() + _STEP_SECONDS
        while self._ready and self.in_flight < _MOST_IN_FLIGHT and time.monotonic() < end:
            queue = next(iter(self._ready))
            del self._ready[queue]
            self._advance(queue)
        if self._ready and self.in_flight < _MOST_IN_FLIGHT:
            return 0.0
        times = [outbox.next_scan for outbox in self._to_scan] + ([self._retry_at] if self._stalled else [])
        return max(0.0, min(times) - time.monotonic()) if times else None

    def _scan(self, outbox: Outbox) -> None:
        for file in outbox.scan() if outbox.owners else ():
            machine = self._machine_for(file)
            if machine is None and outbox is not self.transit:
                outbox.leave_for_outside(file)
                continue
            key = (outbox, machine or file.via or file.to)
            if key not in self._queues:
                self._queues[key] = _MailQueue(*key)
                self._ready[self._queues[key]] = None
            self._queues[key].files.append(file)
        if not (outbox.needs_rescan and outbox.owners):
            del self._to_scan[outbox]

    def _machine_for(self, file: OutboxFile) -> str | None:
        """The machine that a message is for, which may not exist. None if it is for the outside world."""
        address = file.via or file.to
        known = address in self.members.homes or (self.remote and address in self.remote.holders)
        if known or kind_of(address) == "MACHINE":
            return address
        # Mail for a seeded object goes to the machine that owns it. But when the owner itself writes to
        # CUSTOMER#x, it means the real customer, who is outside.
        owner = self.members.seeder(address)
        return None if owner == file.sender else owner

    def _advance(self, queue: _MailQueue) -> None:
        moved = True
        try:
            if not queue.outbox.owners:
                queue.files.clear()
            elif home := self.members.homes.get(queue.machine):
                self._deliver(queue, home)
            elif batch := self._load(queue):
                moved = self._send(queue, batch)
        except OSError as error:
            moved = False
            self.reports.set_problem(
                queue, f"Mail for {queue.machine} waits in {queue.outbox.folder}: {error}."
            )
        else:
            self.reports.set_problem(queue, None)
        if not queue.in_flight:
            self._requeue(queue, moved)

    def _requeue(self, queue: _MailQueue, moved: bool) -> None:
        if queue.files:
            (self._ready if moved else self._stalled)[queue] = None
        else:
            del self._queues[queue.outbox, queue.machine]

    def _load(self, queue: _MailQueue) -> list[bytes]:
        """The content of the first few files, dropping any that are gone. Just one if it has nowhere to go."""
        remote = self.remote
        has_destination = queue.machine in self.members.homes or (
            remote and remote.is_current and queue.machine in remote.holders
        )
        batch: list[bytes] = []
        size = 0
        while len(batch) < min(len(queue.files), _BATCH if has_destination else 1) and size < _BATCH_BYTES:
            if (data := queue.outbox.load(queue.files[len(batch)])) is None:
                del queue.files[len(batch)]
            else:
                batch.append(data)
                size += len(data)
        return batch

    def _deliver(self, queue: _MailQueue, home: Path) -> None:
        inbox = home / "inbox"
        if names := move(queue.outbox, list(itertools.islice(queue.files, _BATCH)), inbox, self.disk):
            # No sync: a rename that a power cut undoes leaves the file in the outbox, to be routed again.
            self._remove_routed(queue, len(names), "")
            self.on_delivery(home, names)
            return
        letters = [
            Letter(inbox, file.to, file.id or self.disk.token(), data)
            for data, file in zip(self._load(queue), queue.files, strict=False)
        ]
        results = deliver(letters, self.disk)
        names = [result.name for result in results if isinstance(result, Path)]
        self._remove_routed(queue, len(names), "")
        self.on_delivery(home, names)
        if results and isinstance(results[-1], OSError):
            raise results[-1]

    def _send(self, queue: _MailQueue, batch: list[bytes]) -> bool:
        """Send mail to another host, or give it back if it cannot go. False if the queue must wait."""
        remote, first = self.remote, queue.files[0]
        if remote and not remote.is_current:
            return False
        host = remote.holders.get(queue.machine) if remote else None
        if remote is None or host is None or host == remote.host:
            reason = (
                f"there is no machine {queue.machine} in the mesh, after a wait of {span(self.patience)}."
            )
            # This host's own mail is in transit only when it is being sent for the second time.
            again = queue.outbox is self.transit and first.sender in self.members.homes
            advice = (
                "The broker lost its store, so ask whether it arrived before."
                if again
                else "Check the ID, and send it again."
            )
            return self._give_back_if_overdue(queue, batch[0], f"{reason} {advice}")
        if len(batch[0]) > remote.largest:
            reason = f"it has {len(batch[0]):,} bytes, and the broker's max_payload is {remote.largest:,}."
            return self._give_back(queue, batch[0], f"{reason} Split it, or have the limit raised.")

        def may_go(file: OutboxFile) -> bool:
            own = file.sender == ROUTER or remote.holders.get(file.sender) == remote.host
            return own and file.stat.size <= remote.largest

        if not may_go(first):
            reason = f"{queue.machine} is on host {host}, and host {remote.host} does not speak for {first.sender}."
            return self._give_back_if_overdue(queue, batch[0], reason)
        count = sum(1 for _ in itertools.takewhile(may_go, itertools.islice(queue.files, len(batch))))
        queue.in_flight = True
        self.in_flight += 1
        remote.send(host, batch[:count], partial(self._on_sent, queue, host, batch[:count]))
        return True

    def _on_sent(
        self, queue: _MailQueue, host: str, batch: list[bytes], count: int, refusal: str | None
    ) -> None:
        queue.in_flight = False
        self.in_flight -= 1
        self._remove_routed(queue, count, f" on {host}")
        moved = count == len(batch)
        if refusal:
            try:
                moved = self._give_back(queue, batch[count], refusal)
            except OSError as error:
                self.reports.set_problem(queue, f"Mail in {queue.outbox.folder} cannot be returned: {error}.")
        self._requeue(queue, moved)

    def _remove_routed(self, queue: _MailQueue, count: int, where: str) -> None:
        for _ in range(count):
            file = queue.files.popleft()
            queue.outbox.remove(file)
            through = "" if file.to == queue.machine else f" via {queue.machine}"
            text = f"{file.sender} → {file.to}{through}{where}"
            self.reports.tell(Report("routed", text, queue.machine, file.sender, file.to, file.id))

    def _give_back_if_overdue(self, queue: _MailQueue, data: bytes, reason: str) -> bool:
        if not self.is_overdue(queue.files[0]):
            return False
        # The machine may have turned up since the folders were last looked at.
        return self.members.look_now() or self._give_back(queue, data, reason)

    def _give_back(self, queue: _MailQueue, data: bytes, reason: str) -> bool:
        file = queue.files[0]
        notify = queue.outbox is self.transit or file.sender in self.members.homes
        kept = self.returns.give_back(queue.outbox, file, data, reason, notify)
        queue.files.popleft()
        self.look_at(self.transit)
        text = f"Returned mail from {file.sender} to {file.to}: {reason} It is kept as {kept}"
        self.reports.tell(Report("returned", text, queue.machine, file.sender, file.to, file.id))
        return True
