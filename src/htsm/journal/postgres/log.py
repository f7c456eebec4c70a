"""One machine's log in the database: reading and appending its pages, and locking it."""

import contextlib
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import msgspec

from htsm.errors import JournalError
from htsm.journal import schema
from htsm.journal.database import IO
from htsm.journal.postgres import tables
from htsm.journal.postgres.address import Address
from htsm.journal.postgres.connection import BEGIN, Connection, DatabaseError, Row, as_bytes, literal
from htsm.journal.postgres.pages import Page

LITTLE, MUCH = 48 << 10, 4 << 20
"""Bytes of pages in one answer. A little fits the socket's buffers, and so never keeps the server waiting."""
LONG = 600.0
"""The patience for a statement whose time follows the size of a log."""
_LOCK_PATIENCE = 30.0
_DOUBT_PATIENCE = 20.0
_PAUSE = 0.05
_LOCK_IS_TAKEN = "55P03"


class Position(NamedTuple):
    """A history, known by its last page."""

    log: int
    head: int = 0
    mark: int = 0


class News(msgspec.Struct, array_like=True):
    """The machine as the database has it, seen from some position."""

    version: int
    log: int
    head: int
    mark: int
    fence: int
    holder: str | None
    follows: bool
    """That position is in this log."""
    now: float
    pages: list[Page] = []
    """The first few after it."""

    @property
    def position(self) -> Position:
        return Position(self.log, self.head, self.mark)


_decode_news = msgspec.json.Decoder(News).decode


class Log:
    def __init__(self, address: Address, id: str) -> None:
        self.address, self.id, self.machine = address, id, literal(id)
        self.reader, self.writer = self.connect(), self.connect()
        self._silence = round(address.lease * 500)
        self._clock_ahead = time.time() - time.monotonic()
        self._fence = 0

    def connect(self) -> Connection:
        return Connection(self.address)

    def now(self) -> float:
        """The database's time, carried forward from its last answer."""
        return time.monotonic() + self._clock_ahead

    def exists(self) -> bool:
        sql = f"SELECT FROM htsm_machines WHERE id = {self.machine}"
        return tables.exist(self.reader) and bool(self.reader.run(sql))

    def new_log(self) -> int:
        """The number for pages that are not yet the machine's."""
        if not tables.exist(self.reader):
            tables.create(self.reader)
        return int(self.reader.run("SELECT nextval('htsm_logs')")[0][0])

    def create(self, at: Position) -> bool:
        """Add the machine, unless it is there."""
        return bool(
            self.reader.transact(
                f"""INSERT INTO htsm_machines VALUES ({self.machine}, {schema.VERSION}, {at.log}, {at.head}, {at.mark})
                ON CONFLICT DO NOTHING RETURNING htsm_be_durable()"""
            )
        )

    def news(self, at: Position, size: int = MUCH) -> News:
        sql = f"SELECT * FROM htsm_news({self.machine}, {at.log}, {at.head}, {at.mark}, {size})"
        return self._news(self.reader.transact(sql))

    def next_news(self, at: Position, is_locked: bool = False) -> News:
        """For a cache that is known to be behind."""
        news = self._locked_news(at, MUCH, continues=True) if is_locked else self.news(at)
        if news.follows and not news.pages and at != news.position:
            why = f"The journal in {self.address} is damaged: it lacks the entries after {at.head}. Restore a backup."
            raise JournalError(why, "journal_damaged")
        return news

    def _news(self, rows: list[Row]) -> News:
        if not rows:
            raise self.absent()
        news = _decode_news(rows[0][2])
        if news.version > schema.VERSION:
            raise JournalError(
                f"A newer htsm has written to {self.id} in {self.address}. Its journal has version {news.version}, "
                f"and this htsm reads up to {schema.VERSION}. Upgrade htsm.",
                "journal_newer",
            )
        self._clock_ahead, self._fence = news.now - time.monotonic(), news.fence
        news.pages = [_page(row) for row in rows[1:]]
        return news

    def absent(self) -> JournalError:
        return JournalError(
            f"There is no machine {self.id} in {self.address}. Check the URL and the environment file's id, "
            "or restore a backup with htsm import.",
            "no_journal",
        )

    def lock(self, at: Position, holder: str | None, size: int = LITTLE) -> News:
        """Begin a transaction that has the machine to itself. `holder` is the lease that has reserved it, if any."""
        give_up = time.monotonic() + _LOCK_PATIENCE
        while time.monotonic() < give_up:
            try:
                news = self._locked_news(at, size, continues=False)
            except DatabaseError as error:
                if error.state == _LOCK_IS_TAKEN:
                    continue
                raise
            if news.holder == holder:
                return news
            self.unlock()
            if holder:
                why = "This replica was silent for too long, and has lost its hold on the machine. Try again."
                raise JournalError(why, IO)
            time.sleep(_PAUSE / 5)
        raise DatabaseError(
            self.address, f"another replica has kept it locked for {_LOCK_PATIENCE:g} seconds"
        )

    def _locked_news(self, at: Position, size: int, continues: bool) -> News:
        sql = f"SELECT * FROM htsm_lock({self.machine}, {self._silence}, {at.log}, {at.head}, {at.mark}, {size})"
        try:
            return self._news(self.writer.run(sql if continues else BEGIN + sql, continues=continues))
        except BaseException:
            self.writer.close()
            raise

    def unlock(self) -> None:
        """A connection that is lost has let go too."""
        with contextlib.suppress(DatabaseError):
            self.writer.run("ROLLBACK", continues=True)

    def commit_change(self, change: str) -> None:
        """Change the row that has been locked, and let go of it."""
        sql = f"UPDATE htsm_machines SET {change} WHERE id = {self.machine}; SELECT htsm_be_durable(); COMMIT"
        self.writer.run(sql, continues=True)

    def append(self, at: Position, pages: Sequence[Page], holder: str | None, is_locked: bool) -> bool:
        """Commit pages after a position, and say whether they are stored. They are not if the log has moved on.

        An error says either that nothing was stored, or that the database has stayed away for too long to tell.
        """
        # Without the lock, nothing has yet shown that the time of these entries is the database's. Only the first
        # page asks, so that nothing can stop the others once it is in.
        mark, fence, now, appends = at.mark, self._fence, None if is_locked else self.now(), ""
        for page in pages:
            appends += (
                f"SELECT htsm_append({self.machine}, {schema.VERSION}, {at.log}, {mark}, {fence}, {literal(holder)}, "
                f"{literal(now)}, {page.last}, {page.mark}, {literal(page.data)});"
            )
            mark, now = page.mark, None
        try:
            rows = self.writer.run(f"{'' if is_locked else BEGIN}{appends} COMMIT", continues=is_locked)
        except DatabaseError as error:
            if error.was_sent and self.has_stored(Position(at.log, pages[-1].last, pages[-1].mark), error):
                return True
            raise
        return rows[-1][0] is not None

    def has_stored(self, end: Position, cause: DatabaseError) -> bool:
        """Find out how a commit ended whose answer was lost.

        The lock shows that it is not still under way, and the fence stops it if it has yet to arrive. The commit
        here also waits for a synchronous standby, which then has the earlier one as well.
        """
        give_up = time.monotonic() + _DOUBT_PATIENCE
        while time.monotonic() < give_up:
            try:
                news = self._locked_news(end, 0, continues=False)
                self.commit_change("fence = fence + 1")
            except DatabaseError:
                time.sleep(_PAUSE)
                continue
            self._fence = news.fence + 1
            if news.log <= end.log:
                return news.follows
            break  # A prune has rewritten the pages meanwhile.
        raise JournalError(f"{cause} The last commit may or may not have taken effect.", IO)

    def pages(self, log: int, after: int, until: int) -> Iterator[Page]:
        """The pages that hold the entries in a range. They may have others too."""
        count = 1
        while after < until:
            rows = self.reader.transact(
                f"""SELECT last, mark, encode(data, 'hex') FROM (
                    SELECT *, sum(octet_length(data)) OVER (ORDER BY last) - octet_length(data) AS before
                    FROM htsm_pages WHERE machine = {self.machine} AND log = {log} AND last > {after}
                    ORDER BY last LIMIT {count}
                ) AS page WHERE before < {MUCH} ORDER BY last"""
            )
            if not rows:
                raise moved()
            yield from map(_page, rows)
            after = int(rows[-1][0])
            count = min(16 * count, 4096, max(1, until - after))

    def upload(self, at: Position, pages: Iterable[Page]) -> Position:
        """Add pages to a log that is not yet the machine's, and say where it ends."""
        for page in pages:
            values = f"{at.log}, {page.last}, {page.mark}, {self.machine}, {literal(page.data)}"
            self.reader.transact(f"INSERT INTO htsm_pages VALUES ({values})")
            at = Position(at.log, page.last, page.mark)
        return at

    def drop_logs_before(self, log: int) -> None:
        older = f"WHERE machine = {self.machine} AND log < {log}"
        with contextlib.closing(self.connect()) as connection:
            connection.transact(f"DELETE FROM htsm_pages {older}; DELETE FROM htsm_snapshots {older}", LONG)

    def close(self) -> None:
        self.reader.close()
        self.writer.close()


def moved() -> JournalError:
    return JournalError("The journal was pruned or replaced while it was being read. Try again.", IO)


def _page(row: Row) -> Page:
    return Page(int(row[0]), int(row[1]), as_bytes(row[2]))
