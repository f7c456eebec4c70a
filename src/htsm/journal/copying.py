"""Checking a journal's file, and copying a whole journal to another."""

import contextlib
import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from htsm.errors import HtsmError
from htsm.journal import database
from htsm.os_compat.files import patiently, sync_file, sync_folder

SQLITE_HEADER = b"SQLite format 3\x00"


def faults(db: sqlite3.Connection) -> list[str]:
    """What SQLite finds wrong with the pages and indexes."""
    return [line for (line,) in db.execute("PRAGMA integrity_check(5)") if line != "ok"]


@contextlib.contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yield a temporary file to write. It is renamed to `path` once it is complete and on disk."""
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.tmp")
    try:
        draft.touch(exist_ok=False)
        # Keep the permissions of the file being replaced, which someone may have made private.
        with contextlib.suppress(FileNotFoundError):
            draft.chmod(path.stat().st_mode | 0o600)
        yield draft
        with open(draft, "r+b") as file:
            sync_file(file.fileno())
        patiently(lambda: os.replace(draft, path))
        sync_folder(path.parent)
    except (OSError, sqlite3.OperationalError) as error:
        if isinstance(error, sqlite3.Error) and database.explain(path, error).code != database.IO:
            raise
        cause = getattr(error, "strerror", None) or error
        raise HtsmError(
            f"{path} cannot be written ({cause}). Check its folder and the disk's space.", "io"
        ) from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def save(db: sqlite3.Connection, path: Path) -> None:
    """Copy a database to a single file, with no log beside it. A damaged copy never replaces `path`."""
    with whole_file(path) as draft, contextlib.closing(sqlite3.connect(draft, isolation_level=None)) as copy:
        copy.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
        db.backup(copy)
        if found := faults(copy):
            raise sqlite3.DatabaseError(found[0])
        copy.execute("PRAGMA journal_mode = WAL")
