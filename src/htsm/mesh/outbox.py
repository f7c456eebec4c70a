"""Reading the headers of the files in an outbox: each file once, in the order of sending."""

import errno
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from htsm.errors import MessageError
from htsm.mailbox.disk import Disk, Stat
from htsm.mailbox.listing import ListedFile, list_inbox
from htsm.mailbox.names import NEXT
from htsm.mesh.reports import Report, Reports
from htsm.wire.ids import is_address
from htsm.wire.message import MAX_MESSAGE
from htsm.wire.reader import parse_header

_SETTLE = 0.2
_RETRY = 1.0
_LARGE = 200
_REST = 4
"""After listing a large outbox, wait this many times as long as it took, so that it cannot starve the others."""


@dataclass(slots=True)
class OutboxFile:
    """A file in an outbox, and the parts of its header that routing needs."""

    name: str
    stat: Stat
    sender: str
    to: str
    via: str | None
    id: str | None
    seen: float
    """When the mesh first read it."""


class Outbox:
    def __init__(self, folder: Path, disk: Disk, reports: Reports) -> None:
        self.folder = folder
        self.owners = 0
        """How many machines write here. At zero the outbox is no longer routed."""
        self.next_scan = 0.0
        """The monotonic time before which it should not be listed again."""
        self.needs_rescan = False
        """Whether the last scan left a file for a later one."""
        self.more_soon = False
        """Whether that file should be ready in a moment, and so is worth waiting for."""
        self._disk = disk
        self._reports = reports
        self._known: dict[str, ListedFile] = {}
        self._for_outside: set[str] = set()

    def path(self, name: str) -> str:
        return f"{self.folder}/{name}"

    def scan(self) -> Iterator[OutboxFile]:
        """The files that are new since the last scan."""
        self.needs_rescan = self.more_soon = False
        try:
            for listed in self._list():
                known = self._known.get(listed.name)
                is_new = known is None or not known.stat.same_version(listed.stat)
                if is_new and (file := self._read_header(listed)):
                    yield file
        except OSError as error:
            # Later files wait too, or they would overtake this one.
            self._scan_again(_RETRY)
            self._reports.set_problem(
                self, f"The outbox {self.folder} cannot be read ({error}). It will be tried again."
            )
        else:
            self._reports.set_problem(self, None)

    def _list(self) -> list[ListedFile]:
        began = time.monotonic()
        # A name that holds a message's id is never used for another, so it needs no second stat.
        unique = {name: listed for name, listed in self._known.items() if NEXT in name}
        try:
            listing = list_inbox(self._disk, str(self.folder), unique, {}, began)
        except FileNotFoundError:
            return []
        files = [listed for listed in listing.files if listed.claim is None and listed.stat.kind == "file"]
        names = {listed.name for listed in files}
        for name in self._known.keys() - names:
            del self._known[name]
            self._for_outside.discard(name)
        self.next_scan = began + (_REST + 1) * (time.monotonic() - began) if len(names) > _LARGE else 0.0
        if listing.cut_short:
            self.more_soon = self.needs_rescan = True
        return files

    def _read_header(self, listed: ListedFile) -> OutboxFile | None:
        name = listed.name
        compiled = name.endswith(".md") and is_address(name[:-3].partition(NEXT)[0])
        still = abs(time.time() - listed.stat.changed / 1e9) >= _SETTLE
        try:
            content = self._disk.read(self.path(name), MAX_MESSAGE)
        except FileNotFoundError:
            return None
        except (PermissionError, BlockingIOError) as error:
            if compiled:
                raise
            if isinstance(error, BlockingIOError):
                self._scan_again(_RETRY)
            return None
        if content.has_writer:
            self._scan_again(_RETRY)
            return None
        header, problem = None, "it has no `to`"
        try:
            header = parse_header(content.data)
        except MessageError as error:
            problem = "it is larger than 1 MiB" if content.stat.size > MAX_MESSAGE else error.cause
        # The compiler's files appear whole. One that was put here by hand may still be growing.
        if not (still or (compiled and header and header.id)):
            self.more_soon = True
            self._scan_again(_SETTLE)
            return None
        if not compiled and self._disk.has_writer(self.path(name)):
            self._scan_again(_RETRY)
            return None
        self._known[name] = ListedFile(name, content.stat, listed.seen)
        self._for_outside.discard(name)
        if header is None or header.to is None:
            if name.endswith(".md"):
                self._reports.tell(Report("warning", f"{self.path(name)} is left where it is: {problem}."))
            return None
        return OutboxFile(name, content.stat, header.sender, header.to, header.via, header.id, time.time())

    def _scan_again(self, seconds: float) -> None:
        self.needs_rescan = True
        self.next_scan = max(self.next_scan, time.monotonic() + seconds / 4)

    def leave_for_outside(self, file: OutboxFile) -> None:
        """Note that this file is for no machine, and stays here for some other program to take."""
        self._for_outside.add(file.name)

    @property
    def outside_count(self) -> int:
        return len(self._for_outside)

    def reconsider(self) -> None:
        """Have the next scan offer again the files that were left for the outside world."""
        for name in self._for_outside:
            del self._known[name]
        self._for_outside.clear()

    def load(self, file: OutboxFile) -> bytes | None:
        """The file's content, or None if someone else has taken or changed it. It raises while one may be about to."""
        path = self.path(file.name)
        try:
            content = self._disk.read(path, MAX_MESSAGE)
        except FileNotFoundError:
            return None
        if content.has_writer:
            raise BlockingIOError(errno.EAGAIN, "Another program has the file open for writing", path)
        return content.data if content.stat.same_version(file.stat) else None

    def still_has(self, file: OutboxFile) -> bool:
        """Whether the file is still there, and is not another under the same name."""
        stat = self._disk.stat(self.path(file.name))
        return stat is not None and stat.same_version(file.stat)

    def remove(self, file: OutboxFile) -> None:
        """Remove a routed file. If that fails it stays known, so that this process does not send it again."""
        try:
            if self.still_has(file):
                self._disk.remove(self.path(file.name))
                self.forget(file)
        except OSError as error:
            text = (
                f"Routed mail cannot be removed from {self.folder} ({error.strerror}). Check its permissions."
            )
            self._reports.set_problem((self, "remove"), text)

    def forget(self, file: OutboxFile) -> None:
        self._known.pop(file.name, None)
