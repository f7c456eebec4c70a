"""Replacing old history with a snapshot, on a machine that may be running.

The shorter journal is built aside, and then copied over the real one in a single transaction.
"""

import contextlib
import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct, to_builtins

from htsm.admin import journals
from htsm.core.inputs import AddEntry
from htsm.core.registers import PRUNED_UNTIL
from htsm.errors import HtsmError
from htsm.journal import copying, database, pruning, replay
from htsm.journal.journal import Journal
from htsm.journal.pruning import Dropped
from htsm.journal.queries import Queries
from htsm.journal.transaction import WriteTransaction
from htsm.mailbox.names import parse_claim
from htsm.os_compat.files import sync_folder
from htsm.os_compat.locks import FileLock
from htsm.runtime.home import Home

NOTHING_DROPPED = Dropped()


class Options(Struct, frozen=True):
    before: float
    """History older than this time goes."""
    cache: bool = False
    unread: bool = False
    dry_run: bool = False


class Pruned(Struct, frozen=True):
    until: int
    """The last entry that the snapshot covers."""
    dropped: Dropped
    bytes_before: int
    bytes_after: int


def prune(home: Home, options: Options, now: float) -> Pruned | None:
    """None if there was nothing to drop."""
    with journals.opened(home) as journal, _alone(journal), replay.scratch() as fresh:
        # An object chosen to be forgotten must not be heard of before it is gone.
        with journal.lock if options.cache else contextlib.nullcontext():
            with journal.read() as view:
                cut, before = pruning.last_before(view, options.before), _size(view.db)
                if not cut:
                    return None
                dropped = _rebuild(fresh, view, cut, _open_claims(home, journal), options, now)
                if dropped == NOTHING_DROPPED and cut == view.get(PRUNED_UNTIL):
                    return None
                built = view.head
            if not options.dry_run:
                with journal.lock:
                    record = AddEntry(
                        "prune", f"Pruned the history up to entry {cut}.", data=to_builtins(dropped)
                    )
                    _swap(journal, fresh, built, record, now)
        return Pruned(cut, dropped, before, _size(fresh.db))


@contextlib.contextmanager
def _alone(journal: Journal) -> Iterator[None]:
    with contextlib.closing(FileLock(journal.path.with_name("prune"))) as lock:
        if not lock.acquire(wait=False):
            raise HtsmError("Another prune of this machine is running. Wait for it to end.", "busy")
        try:
            yield
        finally:
            lock.release()


def _size(db: sqlite3.Connection) -> int:
    return int(
        db.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").fetchone()[0]
    )


def _open_claims(home: Home, journal: Journal) -> set[str]:
    inbox = home.folder / "inbox"
    with journal.lock, contextlib.suppress(FileNotFoundError):
        # A removal that is not yet on disk could bring a claim back after a power cut.
        sync_folder(inbox)
        return {claim.token for name in os.listdir(inbox) if (claim := parse_claim(name))}
    return set()


def _rebuild(
    fresh: WriteTransaction, view: Queries, cut: int, claims: set[str], options: Options, now: float
) -> Dropped:
    with replay.scratch() as then:
        replay.extend(then, replay.history(view, cut))
        forget = pruning.forgettable(view, then, cut, now) if options.cache else set()
        remains = pruning.Survivors(view, then, cut, claims, forget, options.unread)
        replay.extend(fresh, remains.entries(now))
        # The evidence of any damage is about to go, so look for it first.
        replay.extend(then, view.whole_entries(cut))
        if found := copying.faults(view.db) or replay.compare(view, then):
            raise journals.unsound(found)
    replay.extend(fresh, view.whole_entries(cut))
    return remains.dropped


def _swap(journal: Journal, fresh: WriteTransaction, built: int, record: AddEntry, now: float) -> None:
    with journal.read() as view:
        replay.extend(fresh, view.whole_entries(built))
        # The new head is also what tells other processes to forget what they remember.
        replay.extend(fresh, [journals.operator_entry(view.head + 1, now, record)])
    _overwrite(journal.path, fresh.db)


def _overwrite(path: Path, fresh: sqlite3.Connection) -> None:
    try:
        with contextlib.closing(database.connect(path)) as db:
            fresh.backup(db)
            # Writers wait meanwhile, so a slow reader is not waited for: a later checkpoint shrinks the file.
            db.execute("PRAGMA busy_timeout = 5000")
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
    except sqlite3.Error as error:
        raise database.explain(path, error) from error
