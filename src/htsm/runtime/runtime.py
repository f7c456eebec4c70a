"""A running machine: its journal, its inbox and its effects, moved on by `submit` and `tick`."""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct

from htsm.core.draft import Entropy
from htsm.core.inputs import MACHINE, AddEntry, EffectAttempt, RecordAttempts, Request
from htsm.core.registers import LEAST_ID_LENGTH
from htsm.environment.definition import Environment
from htsm.errors import EnvironmentFileError, HtsmError, JournalError
from htsm.journal.database import IO
from htsm.journal.journal import FOLDER, Journal
from htsm.journal.transaction import WriteTransaction
from htsm.mailbox.disk import Disk, ensure_folder
from htsm.mailbox.inbox import Inbox
from htsm.os_compat.locks import FileLock
from htsm.runtime import delivery, intake, settings, step, upgrade
from htsm.runtime.clock import Clock, SystemClock
from htsm.runtime.commits import OnDecided, SharedCommits, Submission
from htsm.runtime.handlers import Handlers
from htsm.runtime.home import Home, journal_file
from htsm.runtime.step import StepResult

_RETRY = 1.0


class Tick(Struct):
    """What one tick did, and when another is worth making."""

    mail: int = 0
    deadlines: int = 0
    delivered: int = 0
    backlog: int = 0
    """Files seen in the inbox and not yet taken."""
    wait: float | None = None
    """Seconds until something known falls due."""
    error: str | None = None
    """A passing failure, such as a full disk. The work is tried again."""

    @property
    def busy(self) -> bool:
        """Whether it did anything."""
        return bool(self.mail or self.deadlines or self.delivered)

    def look_again(self, seconds: float | None) -> None:
        """Shorten `wait`.

        Args:
            seconds: How soon something falls due. None changes nothing.
        """
        if seconds is not None:
            self.wait = max(0.0, seconds if self.wait is None else min(self.wait, seconds))


class Runtime:
    def __init__(
        self,
        home: Home,
        id: str | None = None,
        *,
        id_length: int = 0,
        clock: Clock | None = None,
        entropy: Entropy = os.urandom,
        disk: Disk | None = None,
        journal: Journal | None = None,
    ) -> None:
        """`id_length` lengthens this machine's keys for good. The rest can be replaced for a simulation."""
        self.home = home
        self.clock = clock or SystemClock()
        self.entropy = entropy
        self.disk = disk or Disk()
        self.id = ""
        self.created = False
        self.warnings: list[str] = []
        """What is amiss with the environment just now, for a front end to show."""
        self.on_step: Callable[[], None] | None = None
        """Called after each submitted request, so that a waiting loop can look again."""
        self._chosen_id = id
        self._file = settings.EnvironmentFile(home)
        self._hurry = True
        self._locked_by: int | None = None
        is_new = not journal_file(home.folder).exists()
        if is_new and (data := self._file.read()):
            self._file.load(data)  # A bad file must not leave half a machine behind.
        self.journal = journal or Journal(home.folder / FOLDER)
        self._commits = SharedCommits(self.journal, self._decide)
        self._delivering = FileLock(self.journal.path.with_name("delivery"))
        self.handlers = Handlers(self.journal, self.now, lambda attempt: self._record_attempts([attempt]))
        self.inbox = Inbox(home.folder / "inbox", home.folder / "rejected", self.disk, self._file_time)
        try:
            converted = self._upgrade(is_new)
            self._file.changed()
            if id_length:
                self._lengthen_keys(id_length)
            self._configure()
            self.warnings = converted + self.warnings
            settings.publish_identity(self.journal.path.parent, self.id)
            # Failing here is no reason to stop: the inbox and delivery make their folders again.
            with contextlib.suppress(OSError):
                for folder in ("inbox", self.environment.config.outbox)[: 2 if self.created else 1]:
                    ensure_folder(self.disk, str(home.path(folder)))
        except BaseException:
            self.close()
            raise

    def now(self) -> float:
        return round(self.clock.now(), 3)

    def _file_time(self) -> float:
        return self.disk.time_ns() / 1e9

    @property
    def environment(self) -> Environment:
        with self.journal.read() as view:
            return view.environment

    @property
    def head(self) -> int:
        """The number of the newest entry."""
        with self.journal.read() as view:
            return view.head

    @property
    def lock(self) -> FileLock:
        """The lock that every writer of this machine holds, in whichever process."""
        return self.journal.lock

    @property
    def holds_lock(self) -> bool:
        """Whether the calling thread is inside `batch` or `locked`."""
        return self.journal.in_transaction or self._locked_by == threading.get_ident()

    def _upgrade(self, is_new: bool) -> list[str]:
        if is_new:
            upgrade.mark_done(self.home.folder)
        elif upgrade.is_due(self.home.folder):
            with self.lock:
                return upgrade.upgrade_files(self.home)
        return []

    def _lengthen_keys(self, length: int) -> None:
        with self.journal.read() as view:
            if (view.get(LEAST_ID_LENGTH) or 0) >= length:
                return
        record = AddEntry(
            "configure", f"New keys have at least {length} characters.", LEAST_ID_LENGTH.to(length)
        )
        with self.journal.write() as transaction:
            step.run(transaction, Request(MACHINE, record), self.now(), self.entropy)

    def _configure(self) -> None:
        data, self.warnings = self._file.read(), []
        with self.journal.read() as view:
            settings.check_identity(view, self._chosen_id, "--id")
            self.id = view.identity
            if settings.is_current(view, data):
                if self._chosen_id is None:
                    settings.check_identity(view, view.environment.id, "The environment file")
                return
            if view.identity and not data.strip():
                # Editors remove or empty a file while they save it, and no guard may lapse meanwhile.
                if view.environment != Environment():
                    self.warnings = [
                        f"{self.home.environment} is missing or empty, so the last environment stays in force. "
                        "To clear it, write {} there."
                    ]
                return
        environment = self._file.load(data) if data else Environment()
        with self.journal.write() as transaction:
            if not settings.is_current(transaction, data):
                self.created = self.created or not transaction.identity
                change = settings.change(transaction, self._chosen_id, environment, data, self.entropy(128))
                outcome = step.run(transaction, Request(MACHINE, change), self.now(), self.entropy).outcome
                if outcome.verdict != "done":
                    raise EnvironmentFileError(outcome.text)
                self.warnings = [outcome.text] if outcome.code else []
            self.id = transaction.identity
        self._hurry = True

    def follow_environment(self) -> None:
        """Take up a changed environment file. A broken one leaves the last good one in force."""
        if self._file.changed():
            try:
                self._configure()
            except JournalError:
                self._file.look_again()
                raise
            except HtsmError as error:
                self.warnings = [f"The changed environment file is not in force. {error}"]

    def submit(self, request: Request, on_decided: OnDecided | None = None) -> StepResult:
        """Commit one request with all that follows from it, then set its effects going."""
        submission = Submission(request, on_decided)
        self.submit_all([submission])
        return submission.step()

    def submit_all(self, submissions: Sequence[Submission]) -> None:
        """The same for several independent requests, in order. Each is left with its own result."""
        self.follow_environment()
        if self.holds_lock:
            # Queueing would be a deadlock, since the leader of a shared commit needs that lock.
            for submission in submissions:
                with self.journal.write() as transaction:
                    submission.result = self._decide(transaction, submission)
        else:
            self._commits.commit(submissions)
        for submission in submissions:
            if isinstance(submission.result, StepResult) and submission.result.has_effects:
                self.run_effects()
                break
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
        """For a command that reports on the state before it submits anything."""
        with self.batch(), self.journal.write() as transaction:
            now = self.now()
            step.fire_all_due(transaction, now, now, self.entropy)

    @contextlib.contextmanager
    def batch(self) -> Iterator[None]:
        """Commit the requests made inside together, and run their effects afterwards."""
        self.follow_environment()
        with self.journal.write():
            yield
        self.run_effects()

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other writers out, for a change to files that goes with an entry.

        Unlike in a batch, each request inside commits by itself. Effects wait until the lock is free.
        """
        with self.journal.lock:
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
                while self._deliver(Tick()) >= delivery.BATCH // 2:
                    pass
                self.handlers.start()

    def tick(self) -> Tick:
        """One bounded round: a batch of mail, of deadlines and of deliveries."""
        if self.journal.in_transaction:
            # It would remove files and deliver mail on the strength of a commit that may never come.
            raise HtsmError("A machine cannot tick inside a batch. Tick after the block.", "in_batch")
        tick = Tick()
        for phase in (self._take_mail, self._move_on):
            try:
                phase(tick)
            except (JournalError, OSError) as error:
                if isinstance(error, JournalError) and error.code != IO:
                    raise
                tick.error = str(error)
                tick.look_again(_RETRY)
        self.handlers.start()
        return tick

    def _take_mail(self, tick: Tick) -> None:
        self.follow_environment()
        lock, inbox = self.journal.lock, self.inbox
        if not lock.acquire(wait=False):
            # With nothing to take there is no need to wait for another writer.
            if not inbox.has_files():
                return
            lock.acquire()
        try:
            tick.mail = intake.take(self.journal, inbox, self.now(), self.entropy)
        finally:
            lock.release()
        tick.backlog = inbox.backlog
        tick.look_again(inbox.wait)
        if inbox.error:
            tick.error = f"The inbox cannot be read just now ({inbox.error}). It will be tried again."

    def _move_on(self, tick: Tick) -> None:
        """Fire deadlines, then deliver."""
        with self.journal.read() as view:
            due, undelivered = view.next_deadline(), next(view.outgoing(), None)
        if due is not None and due <= self.now() + step.EARLY:
            with self.journal.write() as transaction:
                fired = step.fire_due(transaction, self.now(), self.now(), self.entropy)
                due = transaction.next_deadline()
            tick.deadlines = fired
        tick.look_again(None if due is None else due - self.now())
        if undelivered or tick.deadlines:
            self._deliver(tick)

    def _deliver(self, tick: Tick) -> int:
        # One deliverer at a time keeps the order; a slow folder still holds up no writer.
        with self._delivering:
            hurry, self._hurry = self._hurry, False
            with self.journal.read() as view:
                letters, due = delivery.gather(view, self.home, self.now(), hurry)
            attempts = delivery.write(letters, self.disk) if letters else []
            self._record_attempts(attempts)
        tick.delivered = sum(attempt.error is None for attempt in attempts)
        tick.look_again(
            _RETRY if tick.delivered < len(letters) else None if due is None else due - self.now()
        )
        return len(letters)

    def hurry(self) -> None:
        """Try failed deliveries now, whatever their back-off: a route has changed."""
        self._hurry = True
        self.run_effects()

    def _record_attempts(self, attempts: list[EffectAttempt]) -> None:
        if attempts:
            with self.journal.write() as transaction:
                step.run(
                    transaction, Request(MACHINE, RecordAttempts(tuple(attempts))), self.now(), self.entropy
                )

    def drain(self, progress: Callable[[int, int], None] | None = None) -> Tick:
        """Tick until what was waiting is done, waiting out `settle`. `progress` gets files taken and seen.

        It ends even while a writer keeps the inbox full.
        """
        total, rounds = Tick(), 0
        while rounds < 8:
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
            # A round is one listing of the inbox worked off, or one wait.
            rounds += not tick.busy or bool(tick.mail and (self.inbox.settling or not tick.backlog))
        return total

    def shrink(self) -> None:
        """Give back memory, for a process that keeps many quiet machines open."""
        self.journal.shrink()

    def close(self) -> None:
        self.handlers.wait()
        self._delivering.close()
        self.journal.close()
