"""Since when a file in an inbox has been failing, without a success in between."""

import contextlib
from collections.abc import Iterable
from typing import Literal, get_args

from htsm.mailbox.disk import Disk, Stat

Operation = Literal["open", "read", "claim"]

_FAILING = ".failing-"


class Failures:
    """Times each failure across processes.

    A command's process ends too soon to see a failure last. So the first process to meet one leaves a *note*
    in the inbox: an empty hidden file whose time says when the failure began.
    """

    def __init__(self, prefix: str, disk: Disk) -> None:
        self._prefix = prefix
        self._disk = disk
        self._since: dict[str, float | None] = {}
        """When each failure began, by the name of its note. None if only another process has met it."""

    def listed(self, hidden: Iterable[str], files: Iterable[Stat]) -> None:
        """Learn of other processes' notes, and remove those whose file is gone or has changed."""
        if notes := {name for name in hidden if name.startswith(_FAILING)} | self._since.keys():
            live = {_note(stat, operation) for stat in files for operation in get_args(Operation)}
            self._since = {note: self._since.get(note) for note in notes & live}
            for note in sorted(notes - live):
                self._remove(note)

    def failed(self, file: Stat, operation: Operation, now: float) -> float:
        """Record a failure, and return for how many seconds this operation on this file has been failing."""
        note = _note(file, operation)
        since = self._since.get(note)
        if since is None:
            since = now
            with contextlib.suppress(OSError):
                if found := self._disk.stat(self._prefix + note):
                    since = found.modified / 1e9
                else:
                    self._disk.create(self._prefix + note, b"", int(now * 1e9))
        since = self._since[note] = min(since, now)
        return now - since

    def was_read(self, file: Stat) -> None:
        if self._since and (note := _note(file, "read")) in self._since:
            del self._since[note]
            self._remove(note)

    def _remove(self, note: str) -> None:
        with contextlib.suppress(OSError):
            self._disk.remove(self._prefix + note)


def _note(file: Stat, operation: Operation) -> str:
    return f"{_FAILING}{operation}-{file.inode}-{file.modified}"
