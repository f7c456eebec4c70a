"""The entries from before a cache began. They stay in the database until something asks for them."""

import sqlite3
from collections.abc import Iterator

from htsm.journal.entry import EntryRow
from htsm.journal.postgres.log import Log

_BOTH = "(SELECT * FROM temp.fetched UNION ALL SELECT * FROM main.entries)"


class History:
    """The `OlderEntries` of one connection. What it fetches for queries goes in temporary tables of that connection."""

    def __init__(self, db: sqlite3.Connection, log: Log, log_number: int, until: int) -> None:
        self.until = until
        self._db, self._log, self._log_number = db, log, log_number
        columns = ", ".join(column[1] for column in db.execute("PRAGMA table_info(entries)"))
        db.execute(f"CREATE TEMP TABLE fetched ({columns.replace('n,', 'n INTEGER PRIMARY KEY,', 1)})")
        # Every entry after this one has been fetched. It is in a table so that a rollback undoes both alike.
        db.execute(f"CREATE TEMP TABLE fetched_after AS SELECT {until} AS n")
        self._insert = f"INSERT OR IGNORE INTO temp.fetched VALUES ({', '.join('?' * len(columns.split()))})"

    def rows(self, after: int, until: int) -> Iterator[EntryRow]:
        return (row for row in self._whole_pages(after, until) if after < row[0] <= until)

    def _whole_pages(self, after: int, until: int) -> Iterator[EntryRow]:
        for page in self._log.pages(self._log_number, after, min(until, self.until)):
            yield from (row for row in page.rows() if row[0] <= self.until)

    def table_after(self, after: int) -> str:
        fetched_after = self._db.execute("SELECT n FROM fetched_after").fetchone()[0]
        if after < fetched_after:
            self._db.executemany(self._insert, self._whole_pages(after, fetched_after))
            self._db.execute("UPDATE fetched_after SET n = ?", (after,))
        return _BOTH

    def table_with(self, n: int) -> str:
        if not self._db.execute("SELECT 1 FROM temp.fetched WHERE n = ?", (n,)).fetchone():
            self._db.executemany(self._insert, self._whole_pages(n - 1, n))
        return "temp.fetched"
