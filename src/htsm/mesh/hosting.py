"""Giving one machine of a mesh its turn, and opening and closing it. One thread at a time works on a machine."""

import os
from dataclasses import dataclass
from pathlib import Path

from htsm.errors import HtsmError
from htsm.mailbox.disk import Disk
from htsm.os_compat.locks import FileLock
from htsm.runtime.discovery import Stamp, environment_stamp, stamp
from htsm.runtime.home import Home, is_machine, journal_file, lock_file
from htsm.runtime.runtime import Runtime
from htsm.runtime.spawning import MESH_ID_LENGTH

GRACE = 0.25
"""Seconds to leave a machine alone while its folder may still be being copied or removed."""
_WAIT_IF_LOCKED = 0.02
_WAIT_AFTER_ERROR = 5.0


@dataclass(slots=True)
class TurnReport:
    """What came of giving a machine its turn."""

    worked: bool = False
    delivered: bool = False
    wait: float | None = None
    """Seconds until its next turn is due. None if only a change will bring one."""
    unfinished: bool = False
    """It has work left that it can do in a moment, so the mesh is not quiet yet."""
    problem: str | None = None
    warning: str | None = None


class HostedMachine:
    __slots__ = ("_disk", "_head", "_inode", "_journal", "_runtime", "_skipped_turn", "_stamps", "home")

    def __init__(self, home: Path, disk: Disk) -> None:
        self.home = home
        self._journal = str(journal_file(home))
        self._disk = disk
        self._runtime: Runtime | None = None
        self._inode: int | None = None
        self._stamps: tuple[Stamp, ...] = ()
        """The stamps of the journal, its log and the environment file, as of the last tick."""
        self._head = 0
        self._skipped_turn = False

    def _current_stamps(self) -> tuple[Stamp, ...]:
        journal = self._journal
        return stamp(journal), stamp(f"{journal}-wal"), environment_stamp(str(self.home))

    @property
    def has_changed(self) -> bool:
        """Whether it may have been given a timer, mail to deliver or new rules since its last turn."""
        return self._current_stamps() != self._stamps

    def take_turn(self, renamed: list[str]) -> TurnReport:
        """`renamed` names the files in its inbox that appeared whole."""
        before, stamps = self._stamps, self._current_stamps()
        journal = stamps[0]
        if self._runtime and (journal and journal[0]) != self._inode:
            self.close()
        self._stamps = stamps
        # If the journal or the inbox has gone, someone may be deleting the machine. A tick would create them
        # again, so skip one turn to let the deletion finish.
        parts_missing = before and before[0] and not (journal and os.path.isdir(f"{self.home}/inbox"))
        self._skipped_turn = bool(parts_missing and not self._skipped_turn)
        if self._skipped_turn:
            return TurnReport(wait=GRACE, unfinished=True)
        if not (journal or is_machine(self.home)):
            return TurnReport()
        try:
            # Another process's long transaction must not use up a thread that other machines need.
            if journal and self._is_locked():
                return TurnReport(wait=_WAIT_IF_LOCKED, unfinished=True)
            return self._tick(self._runtime or self._open(), renamed)
        except Exception as error:
            # Whatever is wrong with one machine, the others go on.
            self.close()
            self._stamps = self._current_stamps()
            cause = (
                str(error) if isinstance(error, HtsmError | OSError) else f"This is a bug in htsm: {error!r}"
            )
            return TurnReport(
                wait=_WAIT_AFTER_ERROR, problem=f"The machine in {self.home} cannot run. {cause}"
            )

    def _is_locked(self) -> bool:
        lock = self._runtime.lock if self._runtime else FileLock(lock_file(self.home))
        if free := lock.acquire(wait=False):
            lock.release()
        if not self._runtime:
            lock.close()
        return not free

    def _open(self) -> Runtime:
        self._runtime = Runtime(Home(self.home), id_length=MESH_ID_LENGTH, disk=self._disk)
        journal = self._current_stamps()[0]
        self._inode = journal[0] if journal else None
        return self._runtime

    def _tick(self, runtime: Runtime, renamed: list[str]) -> TurnReport:
        for name in renamed:
            runtime.inbox.renamed(name)
        turn = TurnReport()
        # A tick that works changes the journal's stamps. A second, idle one records them as dealt with.
        for _ in range(2):
            self._stamps = self._current_stamps()
            self._head = runtime.head
            tick = runtime.tick()
            turn.worked |= tick.busy
            turn.delivered |= bool(tick.delivered)
            if tick.backlog or not tick.busy:
                break
        if not tick.busy:
            runtime.shrink()
        turn.wait = 0.0 if tick.busy else tick.wait
        turn.unfinished = tick.busy or runtime.inbox.settling
        turn.problem = tick.error and f"{runtime.id}: {tick.error}"
        turn.warning = f"{runtime.id}: {' '.join(runtime.warnings)}" if runtime.warnings else None
        return turn

    def close(self) -> None:
        """Close the machine until its next turn.

        Closing changes the journal's files, which would look like new work. So if no entry has been added since
        the last tick, their stamps are taken again, under the lock so that no other write is missed.
        """
        runtime, self._runtime = self._runtime, None
        if runtime is None:
            return
        lock, locked, seen_all = runtime.lock, False, False
        try:
            if locked := lock.acquire(wait=False):
                seen_all = runtime.head == self._head
        except (HtsmError, OSError):
            seen_all = False
        finally:
            runtime.close()
            if seen_all:
                self._stamps = self._current_stamps()[:2] + self._stamps[2:]
            if locked:
                lock.release()
                lock.close()
