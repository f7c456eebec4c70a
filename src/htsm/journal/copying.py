"""Checking a journal's file, and copying a whole journal to another."""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from htsm.errors import HtsmError
from htsm.journal import database
from htsm.journal.queries import Queries
from htsm.journal.replay import OLDEST
from htsm.os_compat.files import replacing

SQLITE_HEADER = b"SQLite format 3\x00"


def faults(view: Queries) -> list[str]:
    """What SQLite finds wrong with the pages and indexes."""
    return _faults(view.db)


def _faults(db: sqlite3.Connection) -> list[str]:
    return [line for (line,) in db.execute("PRAGMA main.integrity_check(5)") if line != "ok"]


def size(view: Queries) -> int:
    """The bytes of a journal's file, if it had all its entries."""
    pages = view.db.execute(
        "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    ).fetchone()
    older = view.older.rows(OLDEST, view.head) if view.older else ()
    return int(pages[0]) + sum(len(value) for row in older for value in row if isinstance(value, str | bytes))


@contextlib.contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yield a temporary file that becomes `path` once it is whole, and explain a failure to write it."""
    try:
        with replacing(path) as draft:
            yield draft
    except (OSError, sqlite3.OperationalError) as error:
        if isinstance(error, sqlite3.Error) and database.explain(path, error).code != database.IO:
            raise
        cause = getattr(error, "strerror", None) or error
        raise HtsmError(
            f"{path} cannot be written ({cause}). Check its folder and the disk's space.", "io"
        ) from None


def save(view: Queries, path: Path) -> None:
    """Copy a journal to a single file, with no log beside it. A damaged copy never replaces `path`."""
    with whole_file(path) as draft, contextlib.closing(sqlite3.connect(draft, isolation_level=None)) as copy:
        copy.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
        view.db.backup(copy)
        copy.execute("BEGIN")
        # The copy of a replica's cache is a journal of its own.
        copy.execute("DROP TABLE IF EXISTS position")
        if view.older:
            columns = ", ".join("?" for _ in copy.execute("PRAGMA table_info(entries)"))
            copy.executemany(f"INSERT INTO entries VALUES ({columns})", view.older.rows(OLDEST, view.head))
        copy.execute("COMMIT")
        if found := _faults(copy):
            raise sqlite3.DatabaseError(found[0])
        copy.execute("PRAGMA journal_mode = WAL")
