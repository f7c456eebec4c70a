"""A machine's journal: one writer at a time, and readers that never wait for it."""

import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from htsm.errors import JournalError
from htsm.journal import database, ownership
from htsm.journal.queries import Queries
from htsm.journal.transaction import WriteTransaction
from htsm.journal.watermark import Watermark, has_log
from htsm.os_compat.files import sync_folder
from htsm.os_compat.locks import FileLock

FOLDER = ".htsm"
FILE = "journal.db"
LOCK = "lock"
_FAILURES = (sqlite3.Error, msgspec.DecodeError)


def make_folder(folder: Path) -> None:
    """Make the folder that holds a journal, and keep it out of git."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / ".gitignore").write_text("*\n", encoding="utf-8")


class _Foreign(BaseException):
    """Carries an error of the caller's own through `write`, which would take one of SQLite's for the journal's."""


class Journal:
    """Safe to share between threads, and to open from several processes."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE
        self.lock = FileLock(folder / LOCK)
        """Held for every write. SQLite checkpoints its log during a commit, so this covers checkpoints too."""
        self.inherited = False
        """It was opened by the process that this one was forked from."""
        self._reader_lock = threading.RLock()
        self._writer_lock = threading.Lock()
        self._reader: Queries | None = None
        self._writing_thread: int | None = None
        self._block: ownership.Block | None = None
        self._nested_write_failed = False
        self._closed = False
        self._watermark: Watermark | None = None
        self._copy: database.ReadOnlyCopy | None = None
        ownership.adopt(self)
        try:
            if not self.path.exists():
                make_folder(folder)
                sync_folder(folder.parent)
            try:
                self._connect()
            except (OSError, sqlite3.Error) as error:
                self._copy = database.ReadOnlyCopy(self.path, error)
                self._transaction = WriteTransaction(self._copy.db)
        except BaseException as error:
            ownership.abandon(self)
            self.lock.close()
            if isinstance(error, (OSError, *_FAILURES)):
                raise database.explain(self.path, error) from error
            raise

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
                    raise database.explain(self.path, error) from error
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
    def write(self, on_stored: Callable[[], None] | None = None) -> Iterator[WriteTransaction]:
        """One durable transaction. A nested `write` joins the outer one, and if it fails, nothing commits.

        `on_stored` is called once the commit is durable, even if Ctrl-C comes during it. It may be called twice.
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
                    raise database.explain(self.path, error) from error
                raise
            return
        if self._copy:
            self._leave_copy()
        transaction = self._transaction
        with self.lock, self._writer_lock:
            self._writing_thread, self._nested_write_failed = threading.get_ident(), False
            committing = False
            try:
                transaction.db.execute("BEGIN IMMEDIATE")
                transaction.refresh()
                watermark = self._checked_watermark(transaction)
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
                # SQLite goes on writing to a file that has been deleted, and that is not storing.
                self._files.check_all()
                watermark.note(transaction.head)
                if on_stored:
                    on_stored()
            except BaseException as error:
                if self.inherited:
                    raise  # The transaction is the parent's, and a rollback here would damage it.
                interrupted = committing and not isinstance(error, Exception)
                if on_stored and interrupted and not transaction.db.in_transaction:
                    on_stored()
                transaction.discard()
                if transaction.db.in_transaction:
                    transaction.db.rollback()
                if isinstance(error, _FAILURES):
                    raise database.explain(self.path, error) from error
                raise
            finally:
                self._writing_thread = None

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

    def _commit(self) -> None:
        self._transaction.db.execute("COMMIT")

    @contextmanager
    def read(self) -> Iterator[Queries]:
        """One consistent view of what is committed. Inside `write`, it also shows the uncommitted changes."""
        self.check_usable()
        try:
            if self.in_transaction and (self._block is None or self._block.has_caller()):
                self._transaction.flush()
                yield self._transaction
                return
            with self._reader_lock:
                self._check_open()
                reader = self._reader = self._reader or Queries(database.connect((self._copy or self).path))
                if reader.db.in_transaction:
                    yield reader
                    return
                try:
                    reader.db.execute("BEGIN")
                    reader.refresh()
                    yield reader
                finally:
                    reader.db.rollback()
        except _FAILURES as error:
            raise database.explain(self.path, error) from error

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
