"""A mesh on one host: the loop that follows its folders, runs its machines and routes their mail."""

import contextlib
import os
import threading
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path

from htsm.mailbox.disk import Disk
from htsm.mailbox.watcher import Watcher
from htsm.mesh.exclusion import own_folder
from htsm.mesh.hosting import TurnReport
from htsm.mesh.members import Members
from htsm.mesh.outbox import Outbox, OutboxFile
from htsm.mesh.remote import Remote
from htsm.mesh.reports import Report, Reports
from htsm.mesh.returning import TRANSIT, Returns
from htsm.mesh.router import Router
from htsm.mesh.runner import Runner
from htsm.runtime.discovery import FoundMachine
from htsm.wire.ids import kind_of

RETURN_AFTER = 60.0
_SWEEP_INTERVAL = 0.5
_SWEEP_SIZE = 100
"""The machines, and the other folders, looked at in one sweep. It bounds the cost of being idle."""

Connect = Callable[[Path, Reports, Callable[[], None]], Remote]
"""Takes the mesh's own folder, its reports, and a function that wakes it from any thread."""


class Mesh:
    def __init__(
        self,
        root: Path,
        listener: Callable[[Report], None] = lambda report: None,
        *,
        route_only: bool = False,
        return_after: float = RETURN_AFTER,
        connect: Connect | None = None,
    ) -> None:
        self.reports = Reports(listener)
        self._disk, self._wake = Disk(), threading.Event()
        self._events: deque[Callable[[], None]] = deque()
        self._outboxes: dict[Path, Outbox] = {}
        self._unswept: tuple[list[str], list[str]] = ([], [])
        """The machines, and the other folders, that the sweeps have yet to reach in this pass."""
        self._started = self._serving = self._stopping = False
        self._busy_turns = 0
        self._next_sweep, self._clock_offset = 0.0, time.time() - time.monotonic()
        self.members = Members(root, self.reports, self._member_changed)
        with contextlib.ExitStack() as stack:
            folder = stack.enter_context(own_folder(self.members.survey, self._disk))
            self._watcher = stack.enter_context(contextlib.closing(Watcher()))
            self._runner = (
                None if route_only else Runner(self._disk, self.reports, self._after_turn, self._wake.set)
            )
            if self._runner:
                stack.callback(self._runner.close)
            self._remote = connect(folder, self.reports, self._wake.set) if connect else None
            transit = Outbox(folder / TRANSIT, self._disk, self.reports)
            transit.owners = 1
            self.router = Router(
                self.members, self._remote, transit, Returns(folder, self._disk), self._disk, self.reports,
                self._is_overdue, return_after, self._delivered,
            )  # fmt: skip
            self._watch(transit)
            self.members.update()
            if self._remote:
                self._remote.start()
                stack.callback(self._remote.close)
            self._started = True
            self.close = stack.pop_all().close

    @property
    def outside(self) -> int:
        """Messages for the outside world that wait in outboxes."""
        return sum(outbox.outside_count for outbox in self._outboxes.values())

    def serve(self) -> None:
        """Run until `stop`."""
        self._serving = True
        while not self._stopping:
            self._wake.wait(self._step())

    def stop(self) -> None:
        self._stopping = True
        self._wake.set()

    def run_until_quiet(self) -> None:
        """Run until nothing is left to do now. Timers not yet due, and mail not yet overdue, are left."""
        done, caught_up = None, True
        while not self._stopping:
            pause = self._step()
            if not self.router.is_quiet or (self._runner and not self._runner.is_quiet):
                self._wake.wait(pause)
                continue
            # Events can be late or lost, so it is quiet only when a look at everything has led to nothing.
            progress = (
                self._busy_turns,
                *(self.reports.counts[kind] for kind in ("routed", "returned", "joined")),
            )
            if progress == done:
                break
            done = progress
            self.members.survey.refresh_all()
            self.members.update()
            caught_up = self._remote is None or self._remote.catch_up()
            self._look_for_mail()
        if self._remote and not (caught_up and self._remote.is_current) and not self.reports.problems:
            self.reports.set_problem(self, "The connection to NATS keeps failing, so some mail may wait.")

    def _look_for_mail(self) -> None:
        for outbox in (self.router.transit, *self._outboxes.values()):
            self.router.look_at(outbox)
        self.router.retry()
        if self._runner:
            for found in self.members.admitted.values():
                self._runner.check(found.home, mail=True)

    def _step(self) -> float:
        """One bounded round. Returns how long the next may wait."""
        self._wake.clear()
        for _ in range(len(self._events)):
            self._events.popleft()()
        if time.monotonic() >= self._next_sweep:
            self._sweep()
        if self._remote:
            was_current, moved = self._remote.is_current, self._remote.poll()
            if moved or (self._remote.is_current and not was_current):
                self._reconsider(any(kind_of(id) != "MACHINE" for id in moved))
        if self._runner:
            self._runner.collect()
        pauses = [self.router.step(), self._runner.step() if self._runner else None]
        return min([self._next_sweep - time.monotonic(), *(pause for pause in pauses if pause is not None)])

    def _sweep(self) -> None:
        """Look at the next few folders for what no event tells: new machines, and other processes' work."""
        survey, (machines, plain) = self.members.survey, self._unswept
        self._next_sweep = time.monotonic() + _SWEEP_INTERVAL
        machines += () if machines else survey.machines
        plain += () if plain else survey.plain_folders()
        paths = machines[-_SWEEP_SIZE:] + plain[-_SWEEP_SIZE:]
        del machines[-_SWEEP_SIZE:], plain[-_SWEEP_SIZE:]
        for path in paths:
            survey.refresh(path)
        self.members.update()
        if self._runner:
            for found in filter(None, map(self.members.admitted.get, paths)):
                self._runner.check(found.home)
            # After a sleep, or when the clock is set, timers are not where they were expected.
            before, self._clock_offset = self._clock_offset, time.time() - time.monotonic()
            if abs(self._clock_offset - before) > _SWEEP_INTERVAL:
                self._runner.clock_jumped()

    def _member_changed(self, old: FoundMachine | None, new: FoundMachine | None) -> None:
        if new:
            self._add_outbox_owner(new.outbox)
        if old:
            self._remove_outbox_owner(old.outbox)
        if self._runner and (old and old.home) != (new and new.home):
            if old:
                self._watcher.unwatch(old.home / "inbox")
                self._runner.remove(old.home)
            if new:
                self._runner.add(new.home, newcomer=self._started)
                self._watcher.watch(
                    new.home / "inbox", partial(self._queue_event, self._mail_arrived, new.home)
                )
        if (old and old.id) != (new and new.id):
            if old and old.id:
                self._announce(old.id, None, Report("left", f"{old.id} has left {old.home}", old.id))
            if new and new.id:
                self._announce(new.id, new.home, Report("joined", f"{new.id} is in {new.home}", new.id))
        if new and new.id and self._started:
            self._reconsider(bool(new.seeds) or kind_of(new.id) != "MACHINE")

    def _announce(self, id: str, home: Path | None, report: Report) -> None:
        if self._remote:
            self._remote.announce(id, home)
        if self._started:
            self.reports.tell(report)

    def _reconsider(self, outside_too: bool) -> None:
        """Try stalled mail again, now that a new address is known.

        `outside_too` also rescans the mail that was left for the outside world. That is needless for a
        MACHINE's ID, since mail for one is never left so.
        """
        self.router.retry()
        for outbox in self._outboxes.values() if outside_too else ():
            if outbox.outside_count:
                outbox.reconsider()
                self.router.look_at(outbox)

    def _add_outbox_owner(self, folder: Path) -> None:
        # A machine may have a neighbour's inbox as its outbox. Mail there needs no routing.
        if folder.name != "inbox":
            if folder not in self._outboxes:
                self._outboxes[folder] = Outbox(folder, self._disk, self.reports)
                self._watch(self._outboxes[folder])
            self._outboxes[folder].owners += 1

    def _remove_outbox_owner(self, folder: Path) -> None:
        if outbox := self._outboxes.get(folder):
            outbox.owners -= 1
            if not outbox.owners:
                self._watcher.unwatch(folder)
                self.reports.set_problem(self._outboxes.pop(folder), None)

    def _watch(self, outbox: Outbox) -> None:
        self._watcher.watch(outbox.folder, partial(self._queue_event, self._mail_sent, outbox))
        self.router.look_at(outbox)

    def _queue_event(self, handler: Callable[..., None], subject: object, name: str | None) -> None:
        """Pass an event from the watcher's thread, where this runs, to the loop's."""
        self._events.append(partial(handler, subject, name))
        self._wake.set()

    def _mail_sent(self, outbox: Outbox, name: str | None) -> None:
        # This process routes its own mail at once, so the file is usually gone before its event arrives.
        if name is None or os.path.lexists(outbox.path(name)):
            self.router.look_at(outbox)

    def _mail_arrived(self, home: Path, name: str | None) -> None:
        if self._runner and (name is None or os.path.lexists(f"{home}/inbox/{name}")):
            self._runner.wake(home, None if name is None else [name])

    def _delivered(self, home: Path, names: list[str]) -> None:
        if self._runner and names:
            self._runner.wake(home, names)

    def _after_turn(self, home: Path, turn: TurnReport) -> None:
        self._busy_turns += turn.worked
        path, found = self.members.at(home)
        if turn.delivered and (outbox := self._outboxes.get(found.outbox)):
            self.router.look_at(outbox)
        if found.id is None:
            # Its first turn has given it an identity.
            self.members.survey.refresh(path)
            self.members.update()

    def _is_overdue(self, file: OutboxFile) -> bool:
        """Whether mail for a missing machine has waited long enough to be returned.

        A single run counts from when the file was written. `serve` counts from when it first saw the file,
        because the other hosts may be starting up too.
        """
        since = file.seen if self._serving else min(file.seen, file.stat.changed / 1e9)
        return time.time() - since >= self.router.patience and not (self._runner and self._runner.is_starting)
