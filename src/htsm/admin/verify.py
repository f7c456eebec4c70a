"""Checking a journal: SQLite's own check of the file, then the stored state against a replay of the entries."""

from htsm.admin import journals
from htsm.journal import copying, replay
from htsm.runtime.home import Home


def verify(home: Home) -> tuple[str, int]:
    """The identity and the newest entry of a sound journal. Raises JournalError for any other."""
    with journals.opened(home) as journal:
        journal.check_not_overwritten()
        with journal.read() as view:
            if found := copying.faults(view.db) or replay.differences(view):
                raise journals.unsound(found)
            return view.identity, view.head
