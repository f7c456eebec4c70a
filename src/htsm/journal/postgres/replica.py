"""A journal whose entries are in PostgreSQL. It differs from one in a folder in how a transaction begins and ends."""

import contextlib
import logging
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from htsm.errors import JournalError
from htsm.journal import database, replay
from htsm.journal.duties import Beacon, Duty
from htsm.journal.journal import CACHES, Journal, OnLoss, Overtaken, make_folder
from htsm.journal.postgres import cache, losses, pages, snapshots
from htsm.journal.postgres.connection import DatabaseError, literal
from htsm.journal.postgres.leases import Lease, LeasedBeacon, LeasedDuty, Leases, runner_lease
from htsm.journal.postgres.log import Log, News, Position, moved
from htsm.journal.postgres.seniority import Seniority
from htsm.journal.queries import Queries
from htsm.journal.transaction import WriteTransaction

_ALONE_AFTER = 8
"""After this many writes with nobody else's between them, a replica stops locking before it decides."""
_FAR_BEHIND = 50_000
"""A cache that is this many entries behind the newest snapshot starts again from that."""
_TRIES = 5
_PAUSE, _PATIENCE = 0.0005, 30.0


class ReplicaJournal(Journal):
    is_shared = True

    def __init__(self, folder: Path, log: Log, may_create: bool = True) -> None:
        self._log, self._leases = log, Leases(log)
        self.name, self._may_create = log.id, may_create
        self.clock = self
        self._seniority = Seniority(log, self._leases)
        self._at = Position(0)
        """The last page that the open transaction has."""
        self._known = Position(0)
        """Where the cache has been. Another process may have moved it on since."""
        self._is_locked = False
        self._writes_alone = 0
        self._reserved: Lease | None = None
        self._reader_path: Path | None = None
        self._latest_time = 0.0
        self._has_losses = False
        self._snapshotting: threading.Thread | None = None
        self._leases.on_beat.append(lambda: log.writer.keep_alive(log.address.lease / 10))
        try:
            super().__init__(folder)
        except BaseException:
            self._leases.close()
            log.close()
            raise

    # The cache.

    def _open(self) -> None:
        # A replica that has had entries must not carry on with no limit used up and no write on record.
        has_had_entries = any((self.folder / CACHES).glob("*.db"))
        if not self._log.exists():
            if has_had_entries or not self._may_create:
                raise self._log.absent()
            self._log.create(Position(self._log.new_log()))
        make_folder(self.folder)
        with self.lock:
            self._persistently(self._switch_cache)
        self._leases.start()

    def _switch_cache(self, path: Path | None = None) -> None:
        """Go over to the folder's newest cache, or to a new one if that is of no use."""
        make_folder(self.folder)
        transaction = None
        if path := path or cache.newest(self.folder / CACHES):
            with contextlib.suppress(sqlite3.DatabaseError):
                transaction = cache.open_view(WriteTransaction, path, self._log)
        if not (path and transaction):
            path = cache.install(cache.build(self.folder / CACHES, self._log))
            transaction = cache.open_view(WriteTransaction, path, self._log)
        old = getattr(self, "_transaction", None)
        self._transaction, self._files, self.path = transaction, database.OpenFiles(path), path
        self._known, self._writes_alone = cache.position(transaction.db), 0
        self._has_losses = bool(losses.waiting(self.folder / losses.FOLDER))
        if old:
            old.db.close()

    def _persistently(self, build: Callable[[], None]) -> None:
        """A cache may be deleted even while it is being built."""
        for _ in range(_TRIES):
            with contextlib.suppress(OSError, sqlite3.OperationalError):
                return build()
        try:
            return build()
        except OSError as error:
            raise self._explain(error) from error

    def _is_cache_gone(self) -> bool:
        return not self._files.are_there()

    def _rebuild(self) -> None:
        """Replace a cache that the log does not follow from, and save what only it has."""
        old = self._transaction
        draft = cache.build(self.folder / CACHES, self._log)
        with contextlib.closing((new := cache.open_view(Queries, draft, self._log)).db):
            old.refresh()
            new.refresh()
            losses.save(old, new, self.folder / losses.FOLDER)
        self._switch_cache(cache.install(draft))

    def _explain(self, error: Exception) -> JournalError:
        explained = database.explain(self.path, error)
        if explained.code == database.IO or self.path.parent.name != CACHES:
            return explained
        with contextlib.suppress(OSError):
            self.path.unlink()
        return JournalError(
            f"This replica's cache was damaged ({error}), and is being built again. If this goes on, run htsm verify.",
            database.IO,
        )

    def _check_file(self) -> None:
        """A cache may be deleted at any time. The next transaction builds another."""

    def check_not_overwritten(self) -> None:
        """Every transaction compares the cache with the log."""

    def _catch_up(self) -> None:
        """Commit to the cache all that the log has."""
        at = cache.position(self._transaction.db)
        news = self._log.news(at)
        try:
            if not self._is_far_behind(at, news) and self._apply(at, news):
                return self._commit_cache()
        finally:
            self._roll_back_cache()
        return self._persistently(self._rebuild)

    def _apply(self, at: Position, news: News) -> bool:
        """Begin a transaction in the cache with the entries that it lacks. False if they do not follow from it."""
        transaction = self._transaction
        transaction.db.execute("BEGIN IMMEDIATE")
        transaction.refresh()
        if at != news.position:
            self._writes_alone = 0
        reached = cache.catch_up(transaction, self._log, at, news, self._is_locked)
        self._at = reached or at
        return reached is not None

    def _commit_cache(self) -> None:
        self._transaction.db.execute("COMMIT")
        self._known = self._at

    def _is_far_behind(self, at: Position, news: News) -> bool:
        newest = news.head - at.head > _FAR_BEHIND and snapshots.newest(self._log, news.log)
        return bool(newest and newest.at.head - at.head > _FAR_BEHIND)

    def _roll_back_cache(self) -> None:
        if self._transaction.db.in_transaction:
            self._transaction.discard()
            self._transaction.db.rollback()

    # Writing.

    def _begin(self, may_repeat: bool) -> WriteTransaction:
        self._leases.take_wanted()
        if self._is_cache_gone():
            self._persistently(self._replace_deleted_cache)
        self._is_locked = False
        while self._has_losses and self.on_loss:
            self._take_in_loss(self.on_loss)
        if may_repeat and self._writes_alone >= _ALONE_AFTER:
            self._begin_in_cache()
        else:
            self._lock()
            if self._has_losses and self.on_loss:
                self._abort()
                return self._begin(may_repeat)
            if not may_repeat and self._at != self._known:
                # The block may take long, and readers must not wait for it to see what others have committed.
                self._commit_cache()
                self._begin_in_cache()
        self._note_latest_time()
        return self._transaction

    def _replace_deleted_cache(self) -> None:
        """The deleted file can still be read, and may be the only witness of what the database has lost."""
        if cache.newest(self.folder / CACHES) in (None, self.path):
            with contextlib.suppress(sqlite3.DatabaseError):
                make_folder(self.folder)
                return self._rebuild()
        return self._switch_cache()

    def _begin_in_cache(self) -> None:
        self._transaction.db.execute("BEGIN IMMEDIATE")
        self._transaction.refresh()
        self._at = cache.position(self._transaction.db)

    def _note_latest_time(self) -> None:
        latest = self._transaction.db.execute("SELECT at FROM entries ORDER BY n DESC LIMIT 1").fetchone()
        self._latest_time = max(self._latest_time, latest[0] if latest else 0.0)

    @property
    def _holder(self) -> str | None:
        return self._reserved.name if self._reserved else None

    def _lock(self) -> None:
        """Lock the machine, and begin at the end of its log. Long work is done before, so that nobody waits."""
        self._writes_alone += 1
        for tried in range(_TRIES):
            at = cache.position(self._transaction.db)
            news = self._log.lock(at, self._holder)
            self._is_locked = True
            is_near = at == news.position or (news.pages and news.pages[-1].mark == news.mark)
            if news.follows and (is_near or tried):
                if self._apply(at, news):
                    return
                break
            self._unlock()
            self._catch_up()
        raise moved()

    def _unlock(self) -> None:
        if self._is_locked:
            self._is_locked = False
            self._log.unlock()

    def _take_in_loss(self, on_loss: OnLoss) -> None:
        """Nothing else is decided until what was lost has been allowed for."""
        self._lock()
        self._note_latest_time()
        if waiting := losses.waiting(self.folder / losses.FOLDER):
            on_loss(self._transaction, losses.entries(waiting[0]), losses.final_name(waiting[0]))
            self._transaction.flush()
        self._commit()
        if waiting:
            os.replace(waiting[0], losses.final_name(waiting[0]))
        self._has_losses = len(waiting) > 1

    def _commit(self) -> None:
        transaction, at = self._transaction, self._at
        if transaction.head == at.head:
            # An answer that stores nothing must rest on the whole log all the same.
            if not self._is_locked and ((news := self._log.news(at, 0)).position != at or news.holder):
                self._overtaken()
            self._unlock()
            self._commit_cache()
            return
        self._leases.take_wanted()
        new = list(pages.paginate(transaction.entry_rows(at.head)))
        end = Position(at.log, new[-1].last, new[-1].mark)
        was_locked, self._is_locked = self._is_locked, False
        if not self._log.append(at, new, self._holder, was_locked):
            self._overtaken()
        try:
            cache.move_to(transaction.db, end)
            self._at = end
            self._commit_cache()
        except sqlite3.Error:
            # The entries are stored, whatever becomes of the cache, and it will fetch them.
            self._roll_back_cache()
            self._writes_alone = 0
            return
        if end.head // snapshots.EVERY > at.head // snapshots.EVERY:
            self._start_snapshot()

    def _overtaken(self) -> None:
        raise Overtaken(
            "Another replica has written meanwhile, and nothing was stored. Try again.", database.IO
        )

    def _after_commit(self) -> None:
        """The log is the only witness that counts."""

    def _abort(self) -> None:
        self._writes_alone = 0
        try:
            super()._abort()
        finally:
            self._unlock()

    @contextlib.contextmanager
    def exclusive(self) -> Iterator[None]:
        with self.lock:
            if self._reserved or self.in_transaction:
                yield
                return
            lease = Lease(f"machine:{os.urandom(8).hex()}", self._leases.seconds)
            try:
                self._leases.take(lease)
                self._log.lock(self._known, None, 0)
                self._log.commit_change(f"holder = {literal(lease.name)}")
                self._reserved, self._writes_alone = lease, 0
                yield
            finally:
                # Whoever locks the machine next finds that the lease has gone.
                self._reserved, self._writes_alone = None, 0
                self._leases.give_back(lease)

    def replace_history(self, fresh: WriteTransaction, finish: Callable[[], None]) -> None:
        log, before = self._log, self._known.log
        at = _upload(log, fresh, Position(log.new_log()))
        with self.exclusive():
            finish()
            end = log.upload(at, pages.paginate(fresh.entry_rows(at.head)))
            news = log.lock(self._known, self._holder, 0)
            try:
                if news.position != self._known or news.log != before:
                    log.unlock()
                    raise moved()
                log.commit_change(f"log = {end.log}, head = {end.head}, mark = {end.mark}")
            except DatabaseError as error:
                if not log.has_stored(end, error):
                    raise
        log.drop_logs_before(end.log)

    # Reading.

    def _before_reading(self, latest: bool) -> None:
        """Wait until the cache has all that was committed before now."""
        if not latest and not self._is_cache_gone():
            return
        known = self._known
        news = self._log.news(known, 0)
        if news.position != known or self._is_cache_gone():
            began = time.monotonic()
            while not self.lock.acquire(wait=False):
                # Whoever has the lock catches up first, so a read does not wait for the rest of its work.
                if news.follows and not self._is_cache_gone() and self._has_reached(news.position):
                    return
                if (waited := time.monotonic() - began) > _PATIENCE:
                    raise JournalError(
                        f"The cache is behind, and {self.lock.path} has been held for {_PATIENCE:g} seconds. "
                        "If the process that holds it is suspended, resume it or end it.",
                        database.IO,
                    )
                time.sleep(_PAUSE + waited / 20)
            try:
                with self._writer_lock:
                    if self._is_cache_gone():
                        self._persistently(self._replace_deleted_cache)
                    self._catch_up()
            finally:
                self.lock.release()
        if self._has_losses and self.on_loss:
            with self.write():
                pass

    def _has_reached(self, wanted: Position) -> bool:
        with self.read(latest=False) as view:
            at = cache.position(view.db)
        return at.log == wanted.log and at.head >= wanted.head

    def _open_reader(self) -> Queries:
        if self._reader and self._reader_path != self.path and not self._reader.db.in_transaction:
            self._reader.db.close()
            self._reader = None
        if self._reader is None:
            self._reader_path = path = self.path
            self._reader = cache.open_view(Queries, path, self._log)
        return self._reader

    def _end_reading(self, reader: Queries) -> None:
        reader.db.commit()  # It has changed only its own copy of old entries.

    # Snapshots.

    def _start_snapshot(self) -> None:
        if not (self._snapshotting and self._snapshotting.is_alive()):
            self._snapshotting = threading.Thread(target=self._snapshot, name="htsm snapshot", daemon=True)
            self._snapshotting.start()

    def _snapshot(self) -> None:
        duty = self.duty("snapshot")
        try:
            if snapshots.is_due(self._log, self._known) and duty.acquire(wait=False):
                try:
                    with contextlib.closing(cache.open_view(Queries, self.path, self._log).db) as db:
                        db.execute("BEGIN")
                        snapshots.save(self._log, db, cache.position(db))
                finally:
                    duty.release()
        except (JournalError, OSError, sqlite3.Error) as error:
            logging.getLogger("htsm").warning(
                "No snapshot was saved, so new replicas start slower. %s", error
            )

    # Being one of several.

    def now(self) -> float:
        """The database's time, but never before that of an entry."""
        now = max(self._latest_time, self._log.now())
        if self.in_transaction:
            self._latest_time = now
        return now

    def duty(self, name: str) -> Duty:
        return LeasedDuty(self._leases, name)

    def light_beacon(self) -> Beacon:
        return LeasedBeacon(self._leases)

    def is_lit(self, name: str) -> bool:
        return self._leases.is_alive(runner_lease(name))

    def offer_rules(self, is_visitor: bool) -> None:
        self._seniority.join(is_visitor)

    def may_set_rules(self) -> bool:
        return self._seniority.is_newest()

    def rules_stamp(self) -> object:
        return self._seniority.newest, self._transaction.environment

    def close(self) -> None:
        if not self.inherited and not self._closed:
            if self._snapshotting:
                self._snapshotting.join()
            self._seniority.leave()
            super().close()
            self._leases.close()
            self._log.close()


def install(log: Log, journal: WriteTransaction) -> bool:
    """Make a scratch journal the machine's. False if the database has that machine already."""
    if log.exists() or not log.create(end := _upload(log, journal, Position(log.new_log()))):
        return False
    log.drop_logs_before(end.log)
    return True


def _upload(log: Log, journal: WriteTransaction, at: Position) -> Position:
    """Store a whole journal as a log that is not yet the machine's."""
    at = log.upload(at, pages.paginate(journal.entry_rows(replay.OLDEST)))
    snapshots.save(log, journal.db, at)
    return at
