"""Replacing old history with a snapshot, on a machine that may be running.

The shorter journal is built aside, and then copied over the real one in a single transaction.
"""

import contextlib
import os
from collections.abc import Iterator

from msgspec import Struct, to_builtins

from htsm.admin import journals
from htsm.core.inputs import AddEntry
from htsm.core.registers import PRUNED_UNTIL
from htsm.errors import HtsmError
from htsm.journal import copying, pruning, replay
from htsm.journal.journal import INBOX_LOCK, Journal, make_folder
from htsm.journal.pruning import Dropped
from htsm.journal.queries import Queries
from htsm.journal.transaction import WriteTransaction
from htsm.mailbox.names import parse_claim
from htsm.os_compat.files import sync_folder
from htsm.os_compat.locks import FileLock
from htsm.runtime.home import PRIVATE, Home

NOTHING_DROPPED = Dropped()


class Options(Struct, frozen=True):
    before: float
    """History older than this time goes."""
    cache: bool = False
    """Also forget the cached objects that nothing has mentioned since then."""
    unread: bool = False
    """Also drop the unread mail from before then."""
    dry_run: bool = False
    keys: bool = False
    """Also forget the retry keys and message ids from before then, so that a repeat of one counts as new."""


class Pruned(Struct, frozen=True):
    until: int
    """The last entry that the snapshot covers."""
    dropped: Dropped
    bytes_before: int
    bytes_after: int


def prune(home: Home, options: Options, now: float) -> Pruned | None:
    """None if there was nothing to drop."""
    with journals.opened(home) as journal, _only_prune(journal), replay.scratch() as fresh:
        journal.check_not_overwritten()
        # Without the inbox's lock, a claim could be committed and yet be missing from the listing.
        with _inbox_lock(home):
            claims = _open_claims(home)
            with journal.read() as view:
                listed_at = view.head
        # To forget objects, block writers throughout: new mail could mention one after it has been chosen.
        with journal.exclusive() if options.cache else contextlib.nullcontext():
            with journal.read() as view:
                cut, before = min(pruning.last_before(view, options.before), listed_at), copying.size(view)
                if not cut:
                    return None
                dropped = _rebuild(fresh, view, cut, claims, options, now)
                if dropped == NOTHING_DROPPED and cut == view.get(PRUNED_UNTIL):
                    return None
                copied_until = view.head
            if not options.dry_run:
                record = AddEntry(
                    "prune", f"Pruned the history up to entry {cut}.", data=to_builtins(dropped)
                )
                journal.replace_history(fresh, lambda: _finish(journal, fresh, copied_until, record, now))
        return Pruned(cut, dropped, before, copying.size(fresh))


@contextlib.contextmanager
def _only_prune(journal: Journal) -> Iterator[None]:
    with contextlib.closing(journal.duty("prune")) as lock:
        if not lock.acquire(wait=False):
            raise HtsmError("Another prune of this machine is running. Wait for it to end.", "busy")
        try:
            yield
        finally:
            lock.release()


@contextlib.contextmanager
def _inbox_lock(home: Home) -> Iterator[None]:
    make_folder(home.folder / PRIVATE)
    with contextlib.closing(FileLock(home.folder / PRIVATE / INBOX_LOCK)) as lock, lock:
        yield


def _open_claims(home: Home) -> set[str]:
    """The claimed files still in the inbox. Their entries must stay, or the files would be applied again."""
    inbox = home.folder / "inbox"
    with contextlib.suppress(FileNotFoundError):
        # Sync first, or a power cut could bring back a claim that this listing shows as removed.
        sync_folder(inbox)
        return {claim.token for name in os.listdir(inbox) if (claim := parse_claim(name))}
    return set()


def _rebuild(
    fresh: WriteTransaction, view: Queries, cut: int, claims: set[str], options: Options, now: float
) -> Dropped:
    """Fill `fresh` with a snapshot of the state at `cut`, followed by the later entries."""
    with replay.scratch() as then:
        replay.extend(then, replay.history(view, cut))
        forget = pruning.forgettable(view, then, cut, now) if options.cache else set()
        remains = pruning.Survivors(view, then, cut, claims, forget, options.unread, options.keys)
        replay.extend(fresh, remains.entries(now))
        # Verify the journal now, because without the old entries any damage could no longer be found.
        replay.extend(then, view.whole_entries(cut))
        if found := copying.faults(view) or replay.compare(view, then):
            raise journals.unsound(found)
    replay.extend(fresh, view.whole_entries(cut))
    return remains.dropped


def _finish(
    journal: Journal, fresh: WriteTransaction, copied_until: int, record: AddEntry, now: float
) -> None:
    """Add the entries that were written during the rebuild. Nobody else can write by now."""
    with journal.read() as view:
        replay.extend(fresh, view.whole_entries(copied_until))
        last = view.entry(view.head)
        # This entry also moves the head, which makes other processes drop their caches.
        replay.extend(
            fresh, [journals.operator_entry(view.head + 1, max(now, last.at if last else now), record)]
        )
