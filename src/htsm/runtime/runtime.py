"""A running machine: its journal, its inbox and its effects, moved on by `submit` and `tick`."""

import contextlib
import functools
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from htsm.core.draft import Entropy
from htsm.core.inputs import MACHINE, AbandonCall, EffectAttempt, RecordAttempts, Request
from htsm.core.outcome import Outcome
from htsm.environment.definition import Environment
from htsm.errors import HtsmError, JournalError
from htsm.journal.database import IO
from htsm.journal.duties import Duty, FileDuty
from htsm.journal.journal import INBOX_LOCK, Journal
from htsm.journal.transaction import WriteTransaction
from htsm.mailbox.disk import Disk, ensure_folder
from htsm.mailbox.inbox import Inbox
from htsm.os_compat.locks import FileLock
from htsm.runtime import delivery, intake, losses, opening, settings, step, upgrade
from htsm.runtime.clock import Clock, SystemClock
from htsm.runtime.commits import OnDecided, SharedCommits, Submission
from htsm.runtime.configuration import Configuration
from htsm.runtime.handlers import Handlers
from htsm.runtime.home import Home, journal_file
from htsm.runtime.runners import Runners
from htsm.runtime.step import StepResult
from htsm.runtime.tick import Tick
from htsm.wire.message import Message

if TYPE_CHECKING:
    from htsm.runtime.couriers import Couriers

_RETRY = 1.0
_ENVIRONMENT_KNOWN_FOR = 0.05
_LATE_ROUNDS = 8
_PATIENCE = 5.0
"""How long a tick waits for a lock while nothing is committed."""


class _Stuck(JournalError):
    """A lock's holder is getting nowhere."""


class Runtime:
    def __init__(
        self,
        home: Home,
        id: str | None = None,
        *,
        id_length: int = 0,
        is_visitor: bool = False,
        clock: Clock | None = None,
        entropy: Entropy = os.urandom,
        disk: Disk | None = None,
        journal: Journal | None = None,
    ) -> None:
        """`id_length` lengthens this machine's keys for good. A visitor's environment file yields to that of any
        other replica. The rest can be replaced for a simulation.
        """
        self.home = home
        self.entropy = entropy
        self.disk = disk or Disk()
        self.on_step: Callable[[], None] | None = None
        """Called after each submitted request, so that a waiting loop can look again."""
        self._hurry = True
        """The next delivery ignores back-off, since a route may have changed."""
        self._hurry_urls = False
        """The same over the network. Not at the start, or a server that hangs would slow every short command."""
        self._environment_known_until = 0.0
        self._locked_by: int | None = None
        is_new, file = (
            not (journal_file(home.folder).exists() or opening.is_replica(home.folder)),
            settings.EnvironmentFile(home, as_accepted=True),
        )
        if is_new and (data := file.read()):
            file.load(data)  # A bad file must not leave half a machine behind.
        self.journal = journal or opening.open_journal(home, id)
        self.journal.on_loss = lambda transaction, lost, file: losses.take_in(
            transaction, lost, file, self.now(), entropy
        )
        self.clock: Clock = clock or self.journal.clock or SystemClock()
        self._configuration = Configuration(home, self.journal, id, self.now, entropy, is_visitor)
        self._commits = SharedCommits(self.journal, self._decide)
        self._taking = FileDuty(self.journal.folder / INBOX_LOCK)
        self._delivering = self.journal.duty("delivery")
        self.runners = Runners(self.journal)
        self._last_moment, self._moments = 0.0, threading.Lock()
        self.handlers = Handlers(self.journal, self.now, lambda attempt: self._record_attempts([attempt]))
        self._couriers: Couriers | None = None
        self.inbox = Inbox(home.folder / "inbox", home.folder / "rejected", self.disk, self._file_time)
        try:
            if is_new:
                upgrade.mark_done(home.folder)
            upgrade.upgrade_files(home, self.journal, self.now(), entropy)
            upgrade.take_in_restore(home, self.journal, self.now(), entropy)
            self._configuration.start(id_length)
            # Failing here is no reason to stop: the inbox and delivery make their folders again.
            with contextlib.suppress(OSError):
                for folder in ("inbox", self.environment.config.outbox)[: 2 if self.created else 1]:
                    ensure_folder(self.disk, str(home.path(folder)))
        except BaseException:
            self.close()
            raise

    @property
    def id(self) -> str:
        return self._configuration.id

    @property
    def created(self) -> bool:
        """Whether opening it made a new machine."""
        return self._configuration.created

    @property
    def warnings(self) -> list[str]:
        """What the environment's last change left amiss, for a front end to show."""
        return self._configuration.warnings

    def now(self) -> float:
        return round(self.clock.now(), 3)

    def moment(self) -> float:
        """The time, but never the same twice, so that it tells which of two tool calls began first."""
        with self._moments:
            now = self.clock.now()
            self._last_moment = self._last_moment + 1e-6 if 0 <= self._last_moment - now < 0.5 else now
            return self._last_moment

    def flag_abandoned_writes(self) -> None:
        """Mark the outcome of a write as unknown if its lease has ended: its process has stopped, or its time is up."""
        with self.journal.read() as view:
            running = view.running_writes()
        is_lit = functools.cache(self.journal.is_lit)
        for call in running:
            if not (is_lit(call.runner) if call.deadline is None else self.now() < call.deadline):
                self.submit(Request(MACHINE, AbandonCall(call.n)))

    def _file_time(self) -> float:
        return self.disk.time_ns() / 1e9

    @property
    def environment(self) -> Environment:
        """For front ends, which ask often, and even while the database is away. Decisions read it for themselves."""
        if self.journal.is_shared and time.monotonic() > self._environment_known_until:
            with contextlib.suppress(JournalError), self.journal.read():
                self._environment_known_until = time.monotonic() + _ENVIRONMENT_KNOWN_FOR
        with self.journal.read(latest=False) as view:
            return view.environment

    @property
    def head(self) -> int:
        """The number of the newest entry."""
        with self.journal.read() as view:
            return view.head

    @property
    def lock(self) -> FileLock:
        """The lock that every writer in this folder holds, in whichever process."""
        return self.journal.lock

    @property
    def holds_lock(self) -> bool:
        """Whether the calling thread is inside `batch` or `locked`."""
        return self.journal.in_transaction or self._locked_by == threading.get_ident()

    def follow_environment(self) -> None:
        """Take up a changed environment file. A broken one leaves the last good one in force."""
        if self._configuration.follow():
            self._hurry = self._hurry_urls = True

    def submit(self, request: Request, on_decided: OnDecided | None = None) -> StepResult:
        """Commit one request with all that follows from it, then set its effects going."""
        submission = Submission(request, on_decided)
        self.commit([submission])
        done = submission.step()
        if done.has_effects:
            self.run_effects()
        return done

    def receive(self, message: Message, data: bytes) -> Outcome:
        """Commit a message that has come by another way than the inbox, then set its effects going."""
        with self.batch():
            outcome = intake.take_one(self.journal, message, data, self.now, self.entropy)
        if self.on_step:
            self.on_step()
        return outcome

    def commit(self, submissions: Sequence[Submission]) -> None:
        """Commit independent requests in order, and leave each with its result. Their effects are left to run.

        An error that is raised, such as for a journal that is closed, applies to them all.
        """
        if self.journal.inherited:
            self.journal.check_usable()  # The queue below may have been forked in any state.
        self.follow_environment()
        if self.holds_lock:
            # Queueing would be a deadlock, since the leader of a shared commit needs that lock.
            with self.journal.write() as transaction:
                for submission in submissions:
                    submission.result = self._decide(transaction, submission)
        else:
            self._commits.commit(submissions)
        if self.on_step:
            self.on_step()

    def _decide(self, transaction: WriteTransaction, submission: Submission) -> StepResult:
        now = self.now()
        # An overdue timer comes first, or a command could act on an object that has expired.
        overdue = step.fire_all_due(transaction, now, now, self.entropy)
        done = step.run(transaction, submission.request, now, self.entropy)
        done.has_effects |= bool(overdue)
        if submission.on_decided:
            submission.on_decided(done)
        return done

    def fire_overdue(self) -> None:
        """Fire overdue deadlines now, for a command that must not report work that has already expired."""
        with self.batch(), self.journal.write() as transaction:
            now = self.now()
            step.fire_all_due(transaction, now, now, self.entropy)

    @contextlib.contextmanager
    def batch(self) -> Iterator[None]:
        """Commit the requests made inside together, and run their effects afterwards."""
        self.follow_environment()
        with self.journal.block():
            yield
        self.run_effects()

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other writers out, for a change to files that goes with an entry.

        Unlike in a batch, each request inside commits by itself. Effects wait until the lock is free.
        """
        with self.journal.exclusive():
            outer, self._locked_by = self._locked_by, threading.get_ident()
            try:
                yield
            finally:
                self._locked_by = outer
        self.run_effects()

    def run_effects(self) -> None:
        """Deliver and start handlers. What cannot be recorded now stays queued for the next tick."""
        if not self.holds_lock:
            with contextlib.suppress(JournalError, OSError):
                with self.journal.read(latest=False) as view:
                    has_more = view.has_outgoing()
                while has_more:
                    has_more = self._deliver(Tick())
                self.handlers.start()

    def tick(self) -> Tick:
        """One bounded round: a batch of mail, of deadlines and of deliveries."""
        if self.journal.in_transaction:
            # A tick removes files and delivers mail, which could not be undone if the batch were.
            raise HtsmError("A machine cannot tick inside a batch. Tick after the block.", "in_batch")
        self.journal.check_usable()
        tick = Tick()
        for phase in (self._take_mail, self._move_on):
            try:
                phase(tick)
            except (JournalError, OSError) as error:
                if isinstance(error, JournalError) and error.code != IO:
                    raise
                tick.error = str(error)
                tick.look_again(_RETRY)
                if isinstance(error, _Stuck):
                    break
        try:
            self.handlers.start()
        except JournalError as error:
            if error.code != IO:
                raise
        return tick

    def _acquire(self, lock: Duty) -> None:
        """Take a lock for a tick, unless its holder seems stuck. Commands that only read can then be answered."""
        if not lock.acquire(wait=False):
            head = self.head
            if not lock.acquire_within(_PATIENCE):
                if self.head == head:
                    raise _Stuck(
                        f"Mail and timers wait, since {lock.name} has been held for over {_PATIENCE:g} seconds with "
                        "nothing committed. If the process that holds it is suspended, resume it or end it.",
                        IO,
                    )
                lock.acquire()

    @contextlib.contextmanager
    def _holding(self, lock: Duty) -> Iterator[None]:
        self._acquire(lock)
        try:
            yield
        finally:
            lock.release()

    def _take_mail(self, tick: Tick) -> None:
        self.follow_environment()
        lock, inbox = self._taking, self.inbox
        if not lock.acquire(wait=False):
            # With nothing to take there is no need to wait for another process.
            if not inbox.has_files():
                return
            self._acquire(lock)
        try:
            tick.mail = intake.take(
                self.journal, inbox, self.now, self.entropy, self._holding(self.journal.lock)
            )
        finally:
            lock.release()
        tick.backlog = inbox.backlog
        tick.look_again(inbox.wait)
        if inbox.error:
            tick.error = f"The inbox cannot be read just now ({inbox.error}). It will be tried again."

    def _move_on(self, tick: Tick) -> None:
        """Fire deadlines, then deliver."""
        self.flag_abandoned_writes()
        with self.journal.read() as view:
            due, undelivered = view.next_deadline(), view.has_outgoing()
        if due is not None and due <= self.now() + step.EARLY:
            with self._holding(self.journal.lock), self.journal.write() as transaction:
                fired = step.fire_due(transaction, self.now(), self.now(), self.entropy)
                due = transaction.next_deadline()
            tick.deadlines = fired
        tick.look_again(None if due is None else due - self.now())
        if undelivered or tick.deadlines:
            self._deliver(tick)

    def _deliver(self, tick: Tick) -> bool:
        """Deliver one round, and say whether more may be ready."""
        # Delivery has a lock of its own: that keeps mail in order, and a slow folder blocks no commit.
        with self._holding(self._delivering):
            hurry, self._hurry = self._hurry, False
            hurry_urls, self._hurry_urls = self._hurry_urls, False
            with self.journal.read() as view:
                found = delivery.gather(view, self.home, self.now(), hurry)
            for route in found.urls:
                self._send_over_network(route, hurry_urls)
            letters, due = found.letters, found.due
            if letters:
                with self._holding(self.journal.lock):
                    pass  # What is delivered must be recorded, and that would wait for a stuck writer.
            attempts = delivery.write(letters, self.disk) if letters and self._delivering.is_held else []
            self._record_attempts(attempts)
        tick.delivered = sum(attempt.error is None for attempt in attempts)
        tick.look_again(
            _RETRY if tick.delivered < len(letters) else None if due is None else due - self.now()
        )
        return found.full or (found.probing and tick.delivered > 0)

    def _send_over_network(self, route: str, hurry: bool) -> None:
        """The caller has the duty of delivery, so only one thread makes the couriers. Most machines need none."""
        from htsm.runtime.couriers import Couriers

        if self._couriers is None:
            self._couriers = Couriers(
                self.journal, self.now, lambda attempt: self._record_attempts([attempt])
            )
        self._couriers.start(route, hurry)

    def hurry(self) -> None:
        """Try failed deliveries now, whatever their back-off: a route has changed."""
        self._hurry = self._hurry_urls = True
        self.run_effects()

    def _record_attempts(self, attempts: list[EffectAttempt]) -> None:
        if attempts:
            with self.journal.write() as transaction:
                step.run(
                    transaction, Request(MACHINE, RecordAttempts(tuple(attempts))), self.now(), self.entropy
                )

    def drain(self, progress: Callable[[int, int], None] | None = None) -> Tick:
        """Tick until what was waiting is done, waiting out `settle`. `progress` gets files taken and seen.

        It ends even while a writer keeps the inbox full, or timers fall due faster than they can be fired.
        """
        total, rounds, began, began_for_files = Tick(), 0, self.now(), self._file_time()
        while rounds < _LATE_ROUNDS:
            tick = self.tick()
            total.mail += tick.mail
            total.deadlines += tick.deadlines
            total.delivered += tick.delivered
            total.backlog, total.wait, total.error = tick.backlog, tick.wait, tick.error
            if progress and tick.mail:
                progress(total.mail, total.mail + tick.backlog)
            if not tick.busy:
                if not self.inbox.settling:
                    break
                time.sleep(self.inbox.wait or 0.0)
            # Only the rounds that have got on to what came later count.
            rounds += not (
                self.inbox.has_from_before(began_for_files) or (tick.deadlines and self._is_overdue(began))
            )
        else:
            self.run_effects()
        return total

    def _is_overdue(self, moment: float) -> bool:
        with self.journal.read() as view:
            return (due := view.next_deadline()) is not None and due <= moment

    def shrink(self) -> None:
        """Give back memory, for a process that keeps many quiet machines open."""
        self.journal.shrink()

    def close(self) -> None:
        if not self.journal.inherited:
            self.handlers.wait()
            if self._couriers:
                self._couriers.close()
            self.runners.close()
        self._taking.close()
        self._delivering.close()
        self.journal.close()
