"""Running many machines on a few threads. A machine is open only while it has had work lately."""

import heapq
import itertools
import time
from collections import OrderedDict, deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from htsm.mailbox.disk import Disk
from htsm.mailbox.names import is_mail
from htsm.mesh.hosting import GRACE, HostedMachine, TurnReport
from htsm.mesh.reports import Reports
from htsm.os_compat.open_files import allow_open_files
from htsm.runtime.opening import limit_memory

_THREADS = 8
"""A turn is mostly waiting for the disk, which syncs for several machines as quickly as for one."""
_MOST_OPEN = 1024
_FILES_EACH = 8
_FILES_SPARE = 64
_SQLITE_BYTES = 128 << 20
_IDLE = 60.0
_MOST_HINTS = 10_000


@dataclass(slots=True, eq=False)
class _Member:
    """A machine, and what the runner needs in order to schedule it."""

    hosted: HostedMachine
    due: float | None = None
    """The monotonic time of its next scheduled turn."""
    renamed: list[str] = field(default_factory=list)
    """The files that were renamed into its inbox since its last turn."""
    held_back: bool = False
    """It gets no turn until `due`, because it has just turned up and its folder may be incomplete."""
    needs_another_turn: bool = False
    """It was woken while a thread had it."""
    removed: bool = False


class Runner:
    def __init__(
        self,
        disk: Disk,
        reports: Reports,
        on_turn: Callable[[Path, TurnReport], None],
        wake: Callable[[], None],
    ) -> None:
        files = allow_open_files(_MOST_OPEN * _FILES_EACH + _FILES_SPARE)
        self._capacity = max(1, (files - _FILES_SPARE) // _FILES_EACH)
        # Each connection would otherwise cache up to 2 MB of pages. The limit is the whole process's.
        limit_memory(_SQLITE_BYTES)
        self._disk, self._reports, self._on_turn, self._wake = disk, reports, on_turn, wake
        self._pool = ThreadPoolExecutor(_THREADS, "htsm-mesh")
        self._members: dict[Path, _Member] = {}
        self._open: OrderedDict[_Member, float] = OrderedDict()
        """Idle machines whose journal may be open, with the time of their last turn, oldest first."""
        self._ready: OrderedDict[_Member, None] = OrderedDict()
        self._on_threads: set[_Member] = set()
        self._finished: deque[tuple[_Member, Future[TurnReport | None]]] = deque()
        self._due_soon: set[_Member] = set()
        """Those with a turn scheduled in a moment, which keeps the runner from being quiet."""
        self._starting: set[_Member] = set()
        self._timers: list[tuple[float, int, _Member]] = []
        self._order = itertools.count()

    @property
    def is_quiet(self) -> bool:
        return not (self._ready or self._on_threads or self._due_soon)

    @property
    def is_starting(self) -> bool:
        """Whether some machine has yet to run, and so may not have published its identity."""
        return bool(self._starting)

    def add(self, home: Path, newcomer: bool) -> None:
        member = self._members[home] = _Member(HostedMachine(home, self._disk), held_back=newcomer)
        self._starting.add(member)
        self._due_soon.add(member)
        self._schedule(member, GRACE if newcomer else 0.0)

    def remove(self, home: Path) -> None:
        member = self._members.pop(home)
        member.removed, member.due = True, None
        self._ready.pop(member, None)
        self._due_soon.discard(member)
        self._starting.discard(member)
        self._reports.set_problem(member, None)
        self._reports.set_problem((member, "warning"), None)
        if self._open.pop(member, None) is not None:
            self._submit(member, member.hosted.close)

    def wake(self, home: Path, renamed: list[str] | None) -> None:
        """Give a machine a turn, because it may have mail.

        `renamed` names files that appeared whole. None means that a file was written in place, which could be
        one of those named earlier, so they are forgotten.
        """
        if member := self._members.get(home):
            if renamed is None:
                member.renamed.clear()
            elif len(member.renamed) < _MOST_HINTS:
                member.renamed += renamed
            self._request_turn(member)

    def check(self, home: Path, mail: bool = False) -> None:
        """Wake a machine if another process has changed it, or, with `mail`, if its inbox holds any."""
        member = self._members[home]
        if member not in self._on_threads and (member.hosted.has_changed or (mail and self._has_mail(home))):
            self._request_turn(member)

    def clock_jumped(self) -> None:
        for member in self._members.values():
            if member.due is not None:
                self._request_turn(member)

    def collect(self) -> None:
        """Take in the turns that have ended."""
        while self._finished:
            member, future = self._finished.popleft()
            self._on_threads.remove(member)
            turn = future.result()
            if member.removed:
                member.hosted.close()
                continue
            if turn:
                self._record_turn(member, turn)
            if member.needs_another_turn:
                member.needs_another_turn = False
                self._request_turn(member)

    def step(self) -> float | None:
        """Start turns. Returns the seconds until a timer is due, if there is one."""
        now = time.monotonic()
        while self._timers and self._timers[0][0] <= now:
            due, _, member = heapq.heappop(self._timers)
            if member.due == due:
                member.due, member.held_back = None, False
                self._request_turn(member)
        while self._ready and len(self._on_threads) < _THREADS:
            member = next(iter(self._ready))
            if member not in self._open and len(self._open) + len(self._on_threads) >= self._capacity:
                break
            self._start(member)
        # When not all machines fit, close a few more than is needed now, so that one seldom waits for room.
        most_open = (
            self._capacity - min(_THREADS, self._capacity // 2)
            if len(self._members) > self._capacity
            else None
        )
        while self._open and len(self._on_threads) < _THREADS:
            member, used = next(iter(self._open.items()))
            crowded = most_open is not None and len(self._open) + bool(self._ready) > most_open
            if not crowded and now - used < _IDLE:
                break
            del self._open[member]
            self._submit(member, member.hosted.close)
        return max(0.0, self._timers[0][0] - now) if self._timers else None

    def close(self) -> None:
        self._pool.shutdown()
        with ThreadPoolExecutor(_THREADS) as pool:
            list(
                pool.map(
                    HostedMachine.close,
                    {member.hosted for member in (*self._members.values(), *self._on_threads)},
                )
            )

    def _has_mail(self, home: Path) -> bool:
        try:
            return any(map(is_mail, self._disk.names(f"{home}/inbox")))
        except OSError:
            return False

    def _request_turn(self, member: _Member) -> None:
        if member in self._on_threads:
            member.needs_another_turn = True
        elif not member.held_back:
            self._ready[member] = None

    def _start(self, member: _Member) -> None:
        self._open.pop(member, None)
        self._due_soon.discard(member)
        del self._ready[member]
        renamed, member.renamed = member.renamed, []
        self._submit(member, lambda: member.hosted.take_turn(renamed))

    def _submit(self, member: _Member, work: Callable[[], TurnReport | None]) -> None:
        def finished(future: Future[TurnReport | None]) -> None:
            self._finished.append((member, future))
            self._wake()

        if member in self._ready:
            del self._ready[member]
            member.needs_another_turn = True
        self._on_threads.add(member)
        self._pool.submit(work).add_done_callback(finished)

    def _record_turn(self, member: _Member, turn: TurnReport) -> None:
        self._open[member] = time.monotonic()
        self._starting.discard(member)
        self._reports.set_problem(member, turn.problem)
        self._reports.set_problem((member, "warning"), turn.warning, "warning")
        if turn.unfinished:
            self._due_soon.add(member)
        if turn.wait is not None:
            self._schedule(member, turn.wait)
        self._on_turn(member.hosted.home, turn)

    def _schedule(self, member: _Member, seconds: float) -> None:
        due = time.monotonic() + seconds
        if member.due is None or due < member.due - 0.001:
            member.due = due
            heapq.heappush(self._timers, (due, next(self._order), member))
            if len(self._timers) > 4 * len(self._members):
                self._timers = sorted(timer for timer in self._timers if timer[2].due == timer[0])
