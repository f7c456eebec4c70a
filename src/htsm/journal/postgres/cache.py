"""A replica's SQLite file: the state, the newer entries, and how far in the log it has come.

No cache is ever mended or overwritten. A new one gets a new name, so a process that still has the old one open
cannot harm it, and notices that its own has gone. Call these functions with the folder's lock held.
"""

import contextlib
import os
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import msgspec

from htsm.errors import JournalError
from htsm.journal import database, replay, schema
from htsm.journal.entry import JournalEntry, from_row
from htsm.journal.postgres import snapshots
from htsm.journal.postgres.history import History
from htsm.journal.postgres.log import Log, News, Position, moved
from htsm.journal.queries import Queries
from htsm.journal.transaction import WriteTransaction
from htsm.os_compat.files import sync_folder

V = TypeVar("V", bound=Queries)
_TRIES = 3
# `fetch_until` is the last entry that the file lacks, if it began as a snapshot.
_POSITION = "CREATE TABLE position (log INTEGER, head INTEGER, mark INTEGER, fetch_until INTEGER)"


def newest(folder: Path) -> Path | None:
    return max(folder.glob(f"{schema.VERSION}-*.db"), default=None)


def open_view(kind: type[V], path: Path, log: Log) -> V:
    database.require_sqlite()
    # With `mode=rw`, a file that has just been deleted is not made again.
    db = sqlite3.connect(
        f"{path.absolute().as_uri()}?mode=rw", 60, isolation_level=None, check_same_thread=False, uri=True
    )
    try:
        # A power cut may take the last commits, which the log has too, but it cannot damage the file.
        db.executescript("PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 4000")
        view = kind(db)
        log_number, until = db.execute("SELECT log, fetch_until FROM position").fetchone()
        if until is not None:
            view.older = History(db, log, log_number, until)
    except BaseException:
        db.close()
        raise
    return view


def position(db: sqlite3.Connection) -> Position:
    return Position(*db.execute("SELECT log, head, mark FROM position").fetchone())


def move_to(db: sqlite3.Connection, at: Position) -> None:
    db.execute("UPDATE position SET log = ?, head = ?, mark = ?", at)


def apply(transaction: WriteTransaction, at: Position, news: News) -> Position:
    """Apply the pages that came with some news. They may end in the middle of a commit."""
    if news.pages:
        replay.apply(transaction, _entries(news))
        at = Position(at.log, news.pages[-1].last, news.pages[-1].mark)
        move_to(transaction.db, at)
    return at


def _entries(news: News) -> Iterator[JournalEntry]:
    return (from_row(row) for page in news.pages for row in page.rows())


def catch_up(
    transaction: WriteTransaction, log: Log, at: Position, news: News, is_locked: bool = False
) -> Position | None:
    """Apply pages until the log has no more. None if they do not follow from `at`."""
    while news.follows:
        at = apply(transaction, at, news)
        if at == news.position:
            return at
        news = log.next_news(at, is_locked)
    return None


def build(folder: Path, log: Log) -> Path:
    """Make a cache that has all that is committed. It is the folder's newest once it has been given to `install`."""
    folder.mkdir(parents=True, exist_ok=True)
    draft = folder / f"{os.urandom(8).hex()}.new"
    for tried in range(1, _TRIES + 1):
        at = Position(log.news(Position(0), 0).log)
        snapshot = snapshots.newest(log, at.log) if tried < _TRIES else None
        draft.unlink(missing_ok=True)
        if (not snapshot or snapshots.load(log, snapshot, draft)) and _fill(draft, log, at, snapshot):
            return draft
    draft.unlink(missing_ok=True)
    raise moved()


def _fill(draft: Path, log: Log, at: Position, snapshot: snapshots.Snapshot | None) -> bool:
    database.require_sqlite()
    with contextlib.closing(sqlite3.connect(draft, isolation_level=None)) as db:
        db.executescript("PRAGMA journal_mode = OFF; PRAGMA cache_size = -32000")
        if snapshot:
            at = snapshot.at
        else:
            db.executescript(schema.creation_script())
        db.execute("BEGIN")
        db.execute(_POSITION)
        db.execute("INSERT INTO position VALUES (?, ?, ?, ?)", (*at, at.head - 1 if snapshot else None))
        transaction = WriteTransaction(db)
        if snapshot:
            transaction.older = History(db, log, at.log, at.head - 1)
        transaction.refresh()
        try:
            if catch_up(transaction, log, at, log.news(at)) is None:
                return False
        except (replay.ReplayError, msgspec.DecodeError) as error:
            raise JournalError(
                f"The journal in {log.address} is damaged ({error}). Restore a backup.", "journal_damaged"
            ) from None
        db.execute("COMMIT")
        db.execute("PRAGMA journal_mode = WAL")
    return True


def install(draft: Path) -> Path:
    """Put a new cache in the place of all others."""
    folder, before = draft.parent, newest(draft.parent)
    number = max(time.time_ns(), int(before.stem.partition("-")[2]) + 1 if before else 0)
    path = draft.replace(folder / f"{schema.VERSION}-{number:020}.db")
    sync_folder(folder)
    for other in (*folder.glob("*.db*"), *folder.glob("*.new*")):
        if other != path:
            # Windows keeps a file that another process has open. That one finds the newer cache when it next needs to.
            with contextlib.suppress(OSError):
                other.unlink()
    return path
