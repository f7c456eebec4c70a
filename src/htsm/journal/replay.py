"""Replaying entries into a temporary *scratch* journal, and comparing its state with the stored one."""

import contextlib
import itertools
import sqlite3
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from htsm.journal import schema
from htsm.journal.database import require_sqlite
from htsm.journal.entry import JournalEntry
from htsm.journal.queries import Queries
from htsm.journal.transaction import WriteTransaction

OLDEST = -(1 << 62)
"""A number lower than that of any entry, even the negative ones of a snapshot."""

_BATCH_BYTES = 4 << 20
_ENTRY_BYTES = 2000
"""A rough guess at the memory that a small entry takes until it is flushed."""
_SHOWN_PER_TABLE = 5
_Row = tuple[Any, ...]


class ReplayError(sqlite3.IntegrityError):
    """An entry does not follow from those before it."""


@contextlib.contextmanager
def scratch() -> Iterator[WriteTransaction]:
    """An empty journal. SQLite keeps it in memory while it is small, then in a file that a kill cannot leave behind."""
    require_sqlite()
    with contextlib.closing(sqlite3.connect("", isolation_level=None)) as db:
        db.executescript(f"PRAGMA journal_mode = OFF; PRAGMA cache_size = -32000; {schema.creation_script()}")
        transaction = WriteTransaction(db)
        transaction.refresh()
        yield transaction


def extend(transaction: WriteTransaction, entries: Iterable[JournalEntry]) -> None:
    """Append entries to a scratch journal, as one transaction."""
    transaction.db.execute("BEGIN")
    apply(transaction, entries)
    transaction.db.execute("COMMIT")


@contextlib.contextmanager
def undone(transaction: WriteTransaction) -> Iterator[None]:
    """Whatever the block adds to a scratch journal is gone after it."""
    transaction.flush()
    transaction.db.execute("PRAGMA journal_mode = MEMORY")
    transaction.db.execute("BEGIN")
    transaction.refresh()
    try:
        yield
    finally:
        transaction.discard()
        transaction.db.rollback()


def apply(transaction: WriteTransaction, entries: Iterable[JournalEntry]) -> None:
    """Append entries that were decided before, in bounded memory.

    An old entry that a prune kept is stored but not applied, because the snapshot already has its effects.
    """
    size, covered = 0, None
    for entry in entries:
        if covered is None and entry.n > 0:
            covered = transaction.pruned_until()
        previous = max(transaction.head, covered or 0)
        try:
            if covered and transaction.head < entry.n <= covered:
                transaction.store(entry)
            elif entry.n == previous + 1 or (entry.n < 0 and covered is None):
                transaction.append(entry)
            else:
                raise sqlite3.IntegrityError(f"it follows entry {previous}")
        except sqlite3.IntegrityError as error:
            raise ReplayError(f"entry {entry.n} cannot be replayed: {error}") from None
        size += _ENTRY_BYTES * (1 + len(entry.facts) // 4) + len(entry.input)
        if size > _BATCH_BYTES:
            transaction.flush()
            transaction.refresh()
            size = 0
    transaction.flush()


def history(view: Queries, until: int | None = None) -> Iterator[JournalEntry]:
    """Every entry up to `until`. Inputs are left out, because a replay needs only the facts."""
    entries = view.whole_entries(OLDEST, view.head if until is None else until)
    return (replace(entry, input=b"") for entry in entries)


def differences(view: Queries) -> list[str]:
    """How the stored state differs from a replay of the entries: a few lines a table, or none if it is sound."""
    with scratch() as transaction:
        try:
            extend(transaction, history(view))
        except ReplayError as error:
            return [str(error)]
        return compare(view, transaction)


def state_tables(db: sqlite3.Connection) -> list[str]:
    """Not the history, nor where in it a replica's cache is."""
    sql = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
    return [name for (name,) in db.execute(sql) if name not in ("entries", "position")]


def compare(stored: Queries, replayed: Queries) -> list[str]:
    return [
        line
        for table in state_tables(replayed.db)
        for line in itertools.islice(_compare_table(stored.db, replayed.db, table), _SHOWN_PER_TABLE)
    ]


def _compare_table(stored: sqlite3.Connection, replayed: sqlite3.Connection, table: str) -> Iterator[str]:
    info = replayed.execute(f"PRAGMA table_info({table})").fetchall()
    keys = [column[1] for column in sorted(info, key=lambda column: column[5]) if column[5]] or ["rowid"]
    names = [*keys, *(column[1] for column in info if not column[5])]
    # A total of 0 says the same as no row, and a migration cannot know which totals were once in use.
    rows = "counts WHERE n" if table == "counts" else table
    sql = f"SELECT {', '.join(names)} FROM {rows} ORDER BY {', '.join(keys)}"
    for left, right in _differing_rows(stored.execute(sql), replayed.execute(sql), len(keys)):
        where = f"{table} {', '.join(map(_shown, (left or right)[: len(keys)]))}"
        if not right:
            yield f"{where}: stored, but no entry makes it"
        elif not left:
            yield f"{where}: missing from the stored state"
        else:
            for name, one, other in zip(names, left, right, strict=True):
                if _decoded(one) != _decoded(other):
                    yield f"{where}: {name} is stored as {_shown(one)}, and replays as {_shown(other)}"


def _differing_rows(lefts: Iterator[_Row], rights: Iterator[_Row], width: int) -> Iterator[tuple[_Row, _Row]]:
    """The rows that differ between two tables sorted by key, which is their first `width` columns.

    Rows are paired by key. A row that one side lacks is given as an empty tuple.
    """

    def key(row: _Row) -> list[tuple[int, Any]]:
        # SQLite sorts numbers before text, and text before blobs.
        return [(2 if type(value) is bytes else type(value) is str, value) for value in row[:width]]

    left, right = next(lefts, ()), next(rights, ())
    while left or right:
        if left == right:
            left, right = next(lefts, ()), next(rights, ())
        elif not right or (left and key(left) < key(right)):
            yield left, ()
            left = next(lefts, ())
        elif not left or key(right) < key(left):
            yield (), right
            right = next(rights, ())
        else:
            yield left, right
            left, right = next(lefts, ()), next(rights, ())


def _decoded(value: Any) -> Any:
    """JSON is compared by value and not by bytes, because a time that was written as 5 replays as 5.0."""
    if isinstance(value, bytes):
        with contextlib.suppress(ValueError):
            return msgspec.json.decode(value)
    return value


def _shown(value: Any) -> str:
    text = value.decode("utf-8", "replace") if isinstance(value, bytes) else str(value)
    return text if len(text) <= 300 else f"{text[:300]}…"
