"""A machine's journal: one writer at a time, and readers that never wait for it."""

import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Protocol

import msgspec

from htsm.errors import JournalError
from htsm.journal import database, ownership
from htsm.journal.duties import Beacon, Duty, FileBeacon, FileDuty
from htsm.journal.entry import JournalEntry
from htsm.journal.queries import Queries
from htsm.journal.transaction import WriteTransaction
from htsm.journal.watermark import Watermark, has_log
from htsm.os_compat import beacons
from htsm.os_compat.files import sync_folder

FOLDER = ".htsm"
FILE = "journal.db"
LOCK = "lock"
INBOX_LOCK = "inbox-lock"
"""Held by whoever claims or removes files in the inbox. It is taken before `LOCK`."""
CACHES = "cache"
"""The folder that a replica has in place of `FILE`."""
_RUNNERS = "runners"
_FAILURES = (sqlite3.Error, msgspec.DecodeError)

OnLoss = Callable[[WriteTransaction, Iterator[JournalEntry], Path], None]


def make_folder(folder: Path) -> None:
    """Make the folder that holds a journal, and keep it out of git."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / ".gitignore").write_text("*\n", encoding="utf-8")


class _Foreign(BaseException):
    """Carries an error of the caller's own through `write`, which would take one of SQLite's for the journal's."""


class SharedClock(Protocol):
    """The time on which all replicas agree."""

    def now(self) -> float: ...


class Overtaken(JournalError):
    """Another replica wrote while this one decided. Nothing was stored."""


class Journal:
    """Safe to share between threads, and to open from several processes.

    This one is a file in a folder. `postgres.replica` has the one that replicas share.
    """

    is_shared = False
    clock: SharedClock | None = None
    name: str | None = None
    """The identity under which a database keeps it."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.path = folder, folder / FILE
        self.on_loss: OnLoss | None = None
        """Given the entries that a shared journal has lost, and the file that keeps them, before any other write."""
        self.lock = FileDuty(folder / LOCK)
        """Held for every write. SQLite checkpoints its log during a commit, so this covers checkpoints too."""
        self.inherited = False
        """It was opened by the process that this one was forked from."""
        self._reader_lock = threading.RLock()
        self._writer_lock = threading.Lock()
        self._reader: Queries | None = None
        self._writing_thread: int | None = None
        self._reading_thread: int | None = None
        self._block: ownership.Block | None = None
        self._nested_write_failed = False
        self._closed = False
        self._watermark: Watermark | None = None
        self._copy: database.ReadOnlyCopy | None = None
        ownership.adopt(self)
        try:
            self._open()
        except BaseException as error:
            ownership.abandon(self)
            self.lock.close()
            if isinstance(error, (OSError, *_FAILURES)):
                raise self._explain(error) from error
            raise

    def _open(self) -> None:
        if not self.path.exists():
            make_folder(self.folder)
            sync_folder(self.folder.parent)
        try:
            self._connect()
        except (OSError, sqlite3.Error) as error:
            self._copy = database.ReadOnlyCopy(self.path, error)
            self._transaction = WriteTransaction(self._copy.db)

    def _explain(self, error: Exception) -> JournalError:
        return database.explain(self.path, error)

    def _connect(self) -> None:
        self._transaction = WriteTransaction(database.open_current(self.path, self.lock))
        self._files = database.OpenFiles(self.path)

    def _leave_copy(self) -> None:
        """Connect to the journal itself, if its disk can be written again."""
        with self._reader_lock:
            if self._copy and not (self._reader and self._reader.db.in_transaction):
                try:
                    self._connect()
                except (OSError, *_FAILURES) as error:
                    raise self._explain(error) from error
                if self._reader:
                    self._reader.db.close()
                self._copy.close()
                self._reader = self._copy = None
            elif self._copy:
                raise self._copy.cause

    @property
    def in_transaction(self) -> bool:
        """Whether the calling thread is inside `write`."""
        return self._writing_thread == threading.get_ident()

    @contextmanager
    def write(
        self, on_stored: Callable[[], None] | None = None, may_repeat: bool = False
    ) -> Iterator[WriteTransaction]:
        """One durable transaction. A nested `write` joins the outer one, and if it fails, nothing commits.

        `on_stored` is called once the commit is durable, even if Ctrl-C comes during it. It may be called twice.
        `may_repeat` says that the caller will run the block again after `Overtaken`, which saves a replica a lock.
        """
        self.check_usable()
        if self.in_transaction:
            if self._block and not self._block.has_caller():
                raise ownership.intruding()
            try:
                yield self._transaction
            except BaseException as error:
                self._nested_write_failed = True
                if isinstance(error, _FAILURES):
                    raise self._explain(error) from error
                raise
            return
        if self._copy:
            self._leave_copy()
        with self.lock, self._writer_lock:
            self._writing_thread, self._nested_write_failed = threading.get_ident(), False
            committing = False
            try:
                transaction = self._begin(may_repeat)
                yield transaction
                if self.inherited:
                    raise ownership.forked()
                if self._nested_write_failed:
                    raise JournalError(
                        "A step of this batch failed, so none of it was committed.", database.IO
                    )
                transaction.flush()
                committing = True
                self._commit()
                self._after_commit()
                if on_stored:
                    on_stored()
            except BaseException as error:
                if self.inherited:
                    raise  # The transaction is the parent's, and a rollback here would damage it.
                interrupted = committing and not isinstance(error, Exception)
                if on_stored and interrupted and not self._transaction.db.in_transaction:
                    on_stored()
                self._abort()
                if isinstance(error, _FAILURES):
                    raise self._explain(error) from error
                raise
            finally:
                self._writing_thread = None

    def _begin(self, may_repeat: bool) -> WriteTransaction:
        transaction = self._transaction
        transaction.db.execute("BEGIN IMMEDIATE")
        transaction.refresh()
        self._checked_watermark(transaction)
        return transaction

    def _commit(self) -> None:
        self._transaction.db.execute("COMMIT")

    def _after_commit(self) -> None:
        # SQLite goes on writing to a file that has been deleted, and that is not storing.
        self._files.check_all()
        if self._watermark:
            self._watermark.note(self._transaction.head)

    def _abort(self) -> None:
        self._transaction.discard()
        if self._transaction.db.in_transaction:
            self._transaction.db.rollback()

    def exclusive(self) -> AbstractContextManager[None]:
        """Keep every other writer out, across any number of commits."""
        return self.lock

    def replace_history(self, fresh: WriteTransaction, finish: Callable[[], None]) -> None:
        """Put a scratch journal in this one's place. `finish` adds its last entries, once nobody can write."""
        with self.lock:
            finish()
            database.overwrite(self.path, fresh.db)

    def _checked_watermark(self, view: Queries) -> Watermark:
        watermark = self._watermark = self._watermark or Watermark(self.path)
        watermark.check(view.head, lambda: _equals_its_replay(view))
        return watermark

    def check_not_overwritten(self) -> None:
        """Raise if the file has been overwritten. A writer that is at work checks for itself, and is not waited for."""
        if self._copy or self.in_transaction:
            return
        # A folder that cannot be written can still be read.
        with self._reader_lock, suppress(OSError):
            if self.lock.acquire(wait=False):
                try:
                    with self.read() as view:
                        self._checked_watermark(view)
                finally:
                    self.lock.release()

    @contextmanager
    def block(self) -> Iterator[None]:
        """`write` around code that is not htsm's own, which may await, and may have errors of its own."""
        own_error: BaseException | None = None
        with suppress(_Foreign), self.write():
            outer = self._block
            block = self._block = outer or ownership.Block()
            try:
                yield
            except _FAILURES as error:
                own_error = error
                raise _Foreign from None
            finally:
                self._block = outer
                if outer is None:
                    block.end()
        if own_error:
            raise own_error

    @contextmanager
    def read(self, latest: bool = True) -> Iterator[Queries]:
        """One consistent view of what is committed. Inside `write`, it also shows the uncommitted changes.

        Without `latest`, a replica asks nothing of the database, and may lack what others have committed.
        """
        self.check_usable()
        try:
            if self.in_transaction and (self._block is None or self._block.has_caller()):
                self._transaction.flush()
                yield self._transaction
                return
            if self.is_shared and threading.get_ident() not in (self._reading_thread, self._writing_thread):
                self._before_reading(latest)
            with self._reader_lock:
                self._check_open()
                reader = self._open_reader()
                if reader.db.in_transaction:
                    yield reader
                    return
                try:
                    self._reading_thread = threading.get_ident()
                    reader.db.execute("BEGIN")
                    reader.refresh()
                    yield reader
                finally:
                    self._reading_thread = None
                    self._end_reading(reader)
        except _FAILURES as error:
            raise self._explain(error) from error

    def _before_reading(self, latest: bool) -> None:
        """A file has every commit already."""

    def _open_reader(self) -> Queries:
        self._reader = self._reader or Queries(database.connect((self._copy or self).path))
        return self._reader

    def _end_reading(self, reader: Queries) -> None:
        reader.db.rollback()

    def duty(self, name: str) -> Duty:
        """`name` must be fit for a file."""
        return FileDuty(self.folder / name)

    def light_beacon(self) -> Beacon:
        return FileBeacon(self.folder / _RUNNERS)

    def is_lit(self, name: str) -> bool:
        return name.isalnum() and beacons.is_lit(self.folder / _RUNNERS / name)

    def offer_rules(self, is_visitor: bool) -> None:
        """Say that this process has started, or that its environment file has changed."""

    def may_set_rules(self) -> bool:
        """Whether its environment file is the one to be in force. The processes of one folder have the same."""
        return True

    def rules_stamp(self) -> object:
        """A value that changes when `may_set_rules` is worth asking again."""
        return None

    def shrink(self) -> None:
        """Give back the memory of cached objects, for a process that keeps many quiet machines open."""
        with self._reader_lock:
            if self._reader and not self._reader.db.in_transaction:
                self._reader.forget_objects()
        if not self.in_transaction and self.lock.acquire(wait=False):
            self._transaction.forget_objects()
            self.lock.release()

    def _check_open(self) -> None:
        if self._closed:
            raise JournalError("This machine is closed. Open it again with Machine.open.", "closed")

    def check_usable(self) -> None:
        """Raise unless this process may use the journal, and its file is still the one that was opened."""
        if self.inherited:
            raise ownership.forked()
        if self._writing_thread is None or not self.in_transaction:
            self._check_open()
            self._check_file()

    def _check_file(self) -> None:
        if not self._copy:
            self._files.check_main()

    def pause(self, seconds: float) -> bool:
        if self.in_transaction or not self._writer_lock.acquire(timeout=seconds):
            return False
        if not self._reader_lock.acquire(timeout=seconds):
            self._writer_lock.release()
            return False
        if self._reader and self._reader.db.in_transaction:
            self.resume()
            return False
        return True

    def resume(self) -> None:
        self._reader_lock.release()
        self._writer_lock.release()

    def disconnect(self) -> None:
        if self._reader:
            self._reader.db.close()
        self._transaction.db.close()

    def close(self) -> None:
        if self.inherited:
            return
        # Closing folds the log into the main file, and after that an overwritten one looks like any other.
        # The watermark keeps the alarm for whoever comes next.
        with suppress(JournalError):
            if has_log(self.path):
                self.check_not_overwritten()
        ownership.abandon(self)
        with self._reader_lock:
            self._closed = True
        self.lock.close()
        if self._watermark:
            self._watermark.close()
        # The write lock is not needed: SQLite checkpoints on closing only if no other connection is open.
        self.disconnect()
        if self._copy:
            self._copy.close()


def _equals_its_replay(view: Queries) -> bool:
    from htsm.journal import replay

    view.db.execute("PRAGMA shrink_memory")  # SQLite's own copies of the pages are from before.
    try:
        return not replay.differences(view)
    except sqlite3.OperationalError:
        raise
    except (sqlite3.DatabaseError, ValueError):
        return False
