"""A machine's journal: one writer at a time, and readers that never wait for it."""

import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from htsm.errors import JournalError
from htsm.journal import database
from htsm.journal.queries import Queries
from htsm.journal.transaction import WriteTransaction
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


class Journal:
    """Safe to share between threads, and to open from several processes."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE
        self.lock = FileLock(folder / LOCK)
        """Held for every write. SQLite checkpoints its log during a commit, so this covers checkpoints too."""
        self._reader_lock = threading.RLock()
        self._reader: Queries | None = None
        self._writing_thread: int | None = None
        self._nested_write_failed = False
        self._closed = False
        try:
            if not self.path.exists():
                make_folder(folder)
                sync_folder(folder.parent)
            self._transaction = WriteTransaction(database.open_current(self.path, self.lock))
        except (OSError, *_FAILURES) as error:
            self.lock.close()
            raise database.explain(self.path, error) from error

    @property
    def in_transaction(self) -> bool:
        """Whether the calling thread is inside `write`."""
        return self._writing_thread == threading.get_ident()

    @contextmanager
    def write(self, on_stored: Callable[[], None] | None = None) -> Iterator[WriteTransaction]:
        """One durable transaction. A nested `write` joins the outer one, and if it fails, nothing commits.

        `on_stored` is called once the commit is durable, even if Ctrl-C comes during it. It may be called twice.
        """
        transaction = self._transaction
        if self.in_transaction:
            try:
                yield transaction
            except BaseException:
                self._nested_write_failed = True
                raise
            return
        self._check_open()
        with self.lock:
            self._writing_thread, self._nested_write_failed = threading.get_ident(), False
            committing = False
            try:
                transaction.db.execute("BEGIN IMMEDIATE")
                transaction.refresh()
                yield transaction
                if self._nested_write_failed:
                    raise JournalError(
                        "A step of this batch failed, so none of it was committed.", database.IO
                    )
                transaction.flush()
                committing = True
                self._commit()
                if on_stored:
                    on_stored()
            except BaseException as error:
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

    def _commit(self) -> None:
        self._transaction.db.execute("COMMIT")

    @contextmanager
    def read(self) -> Iterator[Queries]:
        """One consistent view of what is committed. Inside `write`, it also shows the uncommitted changes."""
        if self.in_transaction:
            self._transaction.flush()
            yield self._transaction
            return
        with self._reader_lock:
            self._check_open()
            try:
                reader = self._reader = self._reader or Queries(database.connect(self.path))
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

    def close(self) -> None:
        # The write lock is not needed: SQLite checkpoints on closing only if no other connection is open.
        with self._reader_lock:
            self._closed = True
            if self._reader:
                self._reader.db.close()
        self.lock.close()
        self._transaction.db.close()
