"""Opening the SQLite file: creating it whole, checking its version, and explaining its errors."""

import contextlib
import os
import sqlite3
from functools import cache
from pathlib import Path

from htsm.errors import JournalError
from htsm.journal import schema, watermark
from htsm.os_compat.files import sync_folder
from htsm.os_compat.locks import FileLock

_TEMPORARY_FAILURES = {
    sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_FULL, sqlite3.SQLITE_NOMEM,
    sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_PERM, sqlite3.SQLITE_PROTOCOL,
}  # fmt: skip
OLDEST_SQLITE = (3, 34)
IO = "journal_io"
"""The error code for a failure that may go away, such as a full disk. The journal itself is intact."""
DatabaseFailure = sqlite3.Error
"""What a view raises inside a transaction. On the way out, the journal explains it as a JournalError."""


def damaged(path: Path, cause: object) -> JournalError:
    return JournalError(
        f"The journal {path} is damaged ({cause}). It has been left as it is. Restore a backup, "
        f"or move {path.parent} aside to start an empty machine.",
        "journal_damaged",
    )


def explain(path: Path, error: Exception) -> JournalError:
    """Word an error from SQLite or the file system as either a temporary failure or damage."""
    if isinstance(error, OSError) or getattr(error, "sqlite_errorcode", 0) & 0xFF in _TEMPORARY_FAILURES:
        return JournalError(
            f"The journal {path} cannot be used just now ({error}). Check the disk's space and permissions.",
            IO,
        )
    return damaged(path, error)


def require_sqlite() -> None:
    """An SQLite that is too old reports htsm's queries as errors in the journal."""
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        lack = f"has SQLite {sqlite3.sqlite_version}"
    elif sqlite3.sqlite_version_info < (3, 38) and not _has_json():
        lack = "has an SQLite that was built without JSON"
    else:
        return
    raise JournalError(
        f"This Python {lack}, and htsm needs SQLite {'.'.join(map(str, OLDEST_SQLITE))} or later, with its JSON "
        "functions. No journal was touched. Upgrade SQLite, or use a Python from python.org, conda or uv.",
        "sqlite_too_old",
    )


@cache
def _has_json() -> bool:
    with contextlib.closing(sqlite3.connect(":memory:")) as db, contextlib.suppress(sqlite3.OperationalError):
        return bool(db.execute("SELECT json_valid('1')").fetchone()[0])
    return False


def connect(path: Path) -> sqlite3.Connection:
    require_sqlite()
    # Pass a path and not a URI, which would end at any `#` in a folder's name.
    db = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
    try:
        db.executescript("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA checkpoint_fullfsync = ON")
        # Syncing the write-ahead log costs more while its file grows, so reuse the file sooner than by default.
        db.execute("PRAGMA wal_autocheckpoint = 400")
    except sqlite3.Error:
        db.close()
        raise
    return db


def limit_memory(size: int) -> None:
    """Bound the bytes of the pages that all this process's journals keep in memory."""
    with contextlib.closing(sqlite3.connect(":memory:")) as db:
        db.execute(f"PRAGMA soft_heap_limit = {size}")


def overwrite(path: Path, fresh: sqlite3.Connection) -> None:
    """Replace all that is in a journal, in one transaction. The caller holds its lock."""
    try:
        with contextlib.closing(connect(path)) as db:
            fresh.backup(db)
            # Writers are blocked, so wait only briefly for readers. A later checkpoint can shrink the file.
            db.execute("PRAGMA busy_timeout = 5000")
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
    except sqlite3.Error as error:
        raise explain(path, error) from error


class OpenFiles:
    """Which files a connection has open. While it has, no other file can take their inodes."""

    def __init__(self, path: Path) -> None:
        self._main, self._log = str(path), f"{path}-wal"
        self._main_inode, self._log_inode = _inode(self._main), _inode(self._log)

    def check_main(self) -> None:
        if _inode(self._main) != self._main_inode:
            raise self._gone(self._main)

    def check_all(self) -> None:
        self.check_main()
        if self._log_inode is not None and _inode(self._log) != self._log_inode:
            raise self._gone(self._log)

    def are_there(self) -> bool:
        with contextlib.suppress(JournalError):
            self.check_all()
            return self._main_inode is not None
        return False

    def _gone(self, path: str) -> JournalError:
        return JournalError(
            f"{path} was removed or replaced while this machine was open, so nothing more is stored or taken "
            "from the inbox. Restore the journal if it is gone, and start the machine again.",
            "journal_replaced",
        )


def _inode(path: str) -> int | None:
    try:
        return os.stat(path).st_ino
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise explain(Path(path), error) from error


class ReadOnlyCopy:
    """A journal copied to the temporary folder. SQLite cannot even read one whose disk is full or read-only."""

    def __init__(self, path: Path, error: Exception) -> None:
        """`error` is why the journal itself cannot be opened. It is raised again if a copy is no help."""
        import shutil
        import tempfile

        self.cause = explain(path, error)
        if self.cause.code != IO:
            raise error
        files = [path, path.with_name(f"{path.name}-wal")]

        def stamps() -> list[tuple[int, int]]:
            return [
                (stat.st_size, stat.st_mtime_ns) for file in files if file.exists() and (stat := file.stat())
            ]

        try:
            with contextlib.ExitStack() as stack:
                self.path = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="htsm-")), path.name)
                before = stamps()
                for file in filter(Path.exists, files):
                    shutil.copyfile(file, self.path.with_name(file.name))
                if not self.path.exists() or stamps() != before:
                    raise error
                lock = stack.enter_context(contextlib.closing(FileLock(self.path.with_name("lock"))))
                self.db = stack.enter_context(contextlib.closing(open_current(self.path, lock)))
                self.close = stack.pop_all().close
        except OSError:
            raise error from None


def create(path: Path) -> None:
    """Build a new journal under another name, then rename it. An empty file at `path` then always means damage."""
    if os.path.exists(f"{path}-wal"):
        raise damaged(path, "its main file is missing")
    path.with_name(watermark.FILE).unlink(missing_ok=True)
    draft = path.with_name(f"{path.name}.new")
    for suffix in ("", "-journal", "-wal", "-shm"):
        Path(f"{draft}{suffix}").unlink(missing_ok=True)
    db = connect(draft)
    try:
        db.executescript(f"PRAGMA journal_mode = OFF; {schema.creation_script()} PRAGMA journal_mode = WAL;")
    finally:
        db.close()
    os.replace(draft, path)
    sync_folder(path.parent)


def _version(path: Path, db: sqlite3.Connection) -> int:
    if db.execute("PRAGMA application_id").fetchone()[0] != schema.APPLICATION_ID:
        raise damaged(path, "it is not an htsm journal")
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > schema.VERSION:
        raise JournalError(
            f"The journal {path} has version {version}, and this htsm reads up to {schema.VERSION}. Upgrade htsm.",
            "journal_newer",
        )
    if version < schema.VERSION and version not in schema.MIGRATIONS:
        raise damaged(path, f"there is no version {version}")
    return version


def open_current(path: Path, lock: FileLock) -> sqlite3.Connection:
    """A connection to a journal of this version, which is created or migrated if need be."""
    if not path.exists():
        with lock:
            if not path.exists():
                create(path)
    if path.stat().st_size == 0:
        raise damaged(path, "it is empty")
    db = connect(path)
    try:
        if _version(path, db) < schema.VERSION:
            with lock:
                while (version := _version(path, db)) < schema.VERSION:
                    db.execute("BEGIN IMMEDIATE")
                    schema.MIGRATIONS[version](db)
                    db.execute(f"PRAGMA user_version = {version + 1}")
                    db.execute("COMMIT")
    except BaseException:
        db.close()
        raise
    return db
