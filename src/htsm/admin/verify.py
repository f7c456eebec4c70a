"""Checking a journal: SQLite's own check of the file, then the stored state against a replay of the entries."""

import contextlib

from htsm.admin import journals
from htsm.errors import JournalError
from htsm.journal import copying, replay
from htsm.journal.journal import CACHES, Journal
from htsm.runtime import opening
from htsm.runtime.home import PRIVATE, Home


def verify(home: Home) -> tuple[str, int]:
    """The identity and the newest entry of a sound journal. Raises JournalError for any other."""
    with journals.opened(home) as journal:
        found, id, head = _check(journal)
    if found:
        raise journals.unsound(found)
    if home.url and opening.is_replica(home.folder):
        with contextlib.closing(opening.open_journal(home, may_create=False)) as replica:
            if found := _check(replica)[0]:
                raise JournalError(
                    f"The journal is sound, but this replica's cache is not ({found[0]}). "
                    f"Delete {home.folder / PRIVATE / CACHES}, and it is built again.",
                    "journal_damaged",
                )
    return id, head


def _check(journal: Journal) -> tuple[list[str], str, int]:
    journal.check_not_overwritten()
    with journal.read() as view:
        return copying.faults(view) or replay.differences(view), view.identity, view.head
