"""Noticing that a journal's file has been overwritten, as with an older copy of itself.

After each commit, a small file beside the journal is given the newest entry's number and the time at which the main
file last changed. It is not synced, so it may lag behind the journal, and is never ahead of a sound one.

The newest entries are in SQLite's write-ahead log, which outlives an overwritten main file. Then only the time shows
that something has happened, and the journal is compared with its replay.
"""

import contextlib
import os
from collections.abc import Callable
from pathlib import Path

from htsm.errors import JournalError

FILE = "watermark"
_FOR_GOOD = 1 << 62
"""No journal reaches this entry, so the alarm outlives the process that raised it."""


def has_log(journal: Path | str) -> bool:
    try:
        return os.path.getsize(f"{journal}-wal") > 0
    except OSError:
        return False


class Watermark:
    """Call its methods with the journal's lock held."""

    def __init__(self, journal: Path) -> None:
        self._journal, self._path = str(journal), journal.with_name(FILE)
        self._file = open(os.open(self._path, os.O_RDWR | os.O_CREAT, 0o666), "r+b", buffering=0)  # noqa: SIM115
        self._seen: tuple[int, int] | None = None

    def check(self, head: int, is_sound: Callable[[], bool]) -> None:
        changed = os.stat(self._journal).st_mtime_ns
        if self._seen == (head, changed):
            return
        self._file.seek(0)
        try:
            reached, changed_then = map(int, self._file.read(64).split())
        except ValueError:
            return
        # Only a commit changes the main file, and the last process to close it, which also removes the log.
        is_touched = reached == head and changed != changed_then and (self._seen or has_log(self._journal))
        if is_touched and not is_sound():
            self.note(reached := _FOR_GOOD)
        if reached > head:
            raise JournalError(
                f"{self._journal} was overwritten, so nothing more is stored or taken from the inbox. To restore "
                f"a copy, stop the machine, move {self._path.parent} aside and run htsm import on that copy.",
                "journal_replaced",
            )
        if is_touched:
            self.note(head)

    def note(self, head: int) -> None:
        # The commit stands even if this fails.
        with contextlib.suppress(OSError):
            self._seen = head, os.stat(self._journal).st_mtime_ns
            self._file.seek(0)
            self._file.write(b"%20d %20d\n" % self._seen)

    def close(self) -> None:
        self._file.close()
