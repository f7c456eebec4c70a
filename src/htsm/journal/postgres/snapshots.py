"""The copy of the state from which a new cache begins: a SQLite file with no entry but the last, compressed.

A snapshot only saves time. Without one, or with one of another version, a cache is built from all the entries.
"""

import contextlib
import sqlite3
import tempfile
import zlib
from pathlib import Path
from typing import NamedTuple

from htsm.journal import replay, schema
from htsm.journal.postgres.connection import as_bytes, literal
from htsm.journal.postgres.log import LONG, Log, Position

EVERY = 5000
"""The fewest entries between two snapshots."""
_BYTES_AN_ENTRY = 200
"""A snapshot is due once the entries after the last weigh as much as it does. So each entry pays a fixed share."""
_PART = 1 << 20


class Snapshot(NamedTuple):
    at: Position
    size: int


def newest(log: Log, log_number: int) -> Snapshot | None:
    rows = log.reader.transact(
        f"""SELECT head, mark, size FROM htsm_snapshots JOIN htsm_pages USING (machine, log, mark)
        WHERE machine = {log.machine} AND log = {log_number} AND version = {schema.VERSION} AND part = 0
        AND last = head ORDER BY head DESC LIMIT 1"""
    )
    return Snapshot(Position(log_number, int(rows[0][0]), int(rows[0][1])), int(rows[0][2])) if rows else None


def is_due(log: Log, at: Position) -> bool:
    last = newest(log, at.log)
    return last is None or at.head - last.at.head >= max(EVERY // 2, last.size // _BYTES_AN_ENTRY)


def save(log: Log, db: sqlite3.Connection, at: Position) -> None:
    """Store the state that a connection sees, in place of the log's earlier snapshots."""
    with (
        tempfile.TemporaryDirectory(prefix="htsm-") as folder,
        contextlib.closing(log.connect()) as connection,
    ):
        path, size = Path(folder, "snapshot.db"), 0
        _copy_state(db, path, at.head)
        key = f"{log.machine}, {at.log}, {at.head}, {at.mark}, {schema.VERSION}"
        insert = "INSERT INTO htsm_snapshots VALUES ({}) ON CONFLICT DO NOTHING".format
        with open(path, "rb") as file:
            for part, plain in enumerate(iter(lambda: file.read(_PART), b""), 1):
                data = zlib.compress(plain, 1)
                connection.transact(insert(f"{key}, {part}, {len(data)}, {literal(data)}"))
                size += len(data)
        connection.transact(
            f"""{insert(f"{key}, 0, {size}, {literal(b'')}")};
            DELETE FROM htsm_snapshots WHERE machine = {log.machine} AND log = {at.log} AND head < {at.head}""",
            LONG,
        )


def _copy_state(db: sqlite3.Connection, path: Path, head: int) -> None:
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as copy:
        copy.executescript(f"PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; {schema.creation_script()}")
        copy.execute("BEGIN")
        for table in (*replay.state_tables(copy), "entries"):
            rows = db.execute(f"SELECT * FROM {table}{f' WHERE n = {head}' if table == 'entries' else ''}")
            copy.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows.description))})", rows)
        copy.execute("COMMIT")


def load(log: Log, snapshot: Snapshot, path: Path) -> bool:
    """Write a snapshot to a file. False if it is damaged, or has been replaced meanwhile."""
    at, size, part = snapshot.at, 0, 0
    with open(path, "wb") as file:
        while size < snapshot.size:
            part += 1
            rows = log.reader.transact(
                f"""SELECT encode(data, 'hex') FROM htsm_snapshots WHERE machine = {log.machine} AND log = {at.log}
                AND head = {at.head} AND mark = {at.mark} AND version = {schema.VERSION} AND part = {part}"""
            )
            data = as_bytes(rows[0][0]) if rows else b""
            try:
                file.write(zlib.decompress(data))
            except zlib.error:
                return False
            size += len(data)
    return True
