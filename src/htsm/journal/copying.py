"""Checking a journal's file, and copying a whole journal to another."""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from htsm.errors import HtsmError
from htsm.journal import database
from htsm.os_compat.files import replacing

SQLITE_HEADER = b"SQLite format 3\x00"


def faults(db: sqlite3.Connection) -> list[str]:
    """What SQLite finds wrong with the pages and indexes."""
    return [line for (line,) in db.execute("PRAGMA integrity_check(5)") if line != "ok"]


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


def save(db: sqlite3.Connection, path: Path) -> None:
    """Copy a database to a single file, with no log beside it. A damaged copy never replaces `path`."""
    with whole_file(path) as draft, contextlib.closing(sqlite3.connect(draft, isolation_level=None)) as copy:
        copy.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
        db.backup(copy)
        if found := faults(copy):
            raise sqlite3.DatabaseError(found[0])
        copy.execute("PRAGMA journal_mode = WAL")
