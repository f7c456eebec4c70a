"""Reading the envelopes in an outbox: each file once, in the order of sending."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from htsm.errors import MessageError
from htsm.mailbox.destination import NEXT
from htsm.mailbox.disk import Disk, Stat
from htsm.mailbox.listing import ListedFile, list_inbox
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
    """A file in an outbox, and its envelope."""

    name: str
    stat: Stat
    sender: str
    to: str
    via: str | None
    id: str | None
    seen: float


class Outbox:
    def __init__(self, folder: Path, disk: Disk, reports: Reports) -> None:
        self.folder = folder
        self.owners = 0
        """The machines that write here."""
        self.next_scan = 0.0
        """The monotonic time before which it should not be listed again."""
        self.unfinished = False
        """Whether the last scan left a file for a later one."""
        self.settling = False
        self._disk = disk
        self._reports = reports
        self._read: dict[str, ListedFile] = {}
        self._left: set[str] = set()

    def path(self, name: str) -> str:
        return f"{self.folder}/{name}"

    def scan(self) -> Iterator[OutboxFile]:
        """The files that are new since the last scan."""
        self.unfinished = self.settling = False
        try:
            for entry in self._list():
                known = self._read.get(entry.name)
                if (known is None or known.stat[:4] != entry.stat[:4]) and (parcel := self._open(entry)):
                    yield parcel
        except OSError as error:
            # Later files wait too, or they would overtake this one.
            self._again(_RETRY)
            self._reports.stand(
                self, f"The outbox {self.folder} cannot be read ({error}). It will be tried again."
            )
        else:
            self._reports.stand(self, None)

    def _list(self) -> list[ListedFile]:
        began = time.monotonic()
        # A name that holds a message's id is never used for another, so it needs no second stat.
        unique = {name: entry for name, entry in self._read.items() if NEXT in name}
        try:
            listing = list_inbox(self._disk, str(self.folder), unique, {}, began)
        except FileNotFoundError:
            return []
        entries = [entry for entry in listing.entries if entry.claim is None and entry.stat.kind == "file"]
        names = {entry.name for entry in entries}
        for name in self._read.keys() - names:
            del self._read[name]
            self._left.discard(name)
        self.next_scan = began + (_REST + 1) * (time.monotonic() - began) if len(names) > _LARGE else 0.0
        if listing.cut_short:
            self.settling = self.unfinished = True
        return entries

    def _open(self, entry: ListedFile) -> OutboxFile | None:
        name = entry.name
        compiled = name.endswith(".md") and is_address(name[:-3].partition(NEXT)[0])
        still = abs(time.time() - entry.stat.changed / 1e9) >= _SETTLE
        try:
            content = self._disk.read(self.path(name), MAX_MESSAGE)
        except FileNotFoundError:
            return None
        except PermissionError:
            if compiled:
                raise
            return None
        if content.has_writer:
            self._again(_RETRY)
            return None
        header, problem = None, "it has no `to`"
        try:
            header = parse_header(content.data)
        except MessageError as error:
            problem = "it is larger than 1 MiB" if content.stat.size > MAX_MESSAGE else error.cause
        # The compiler's files appear whole. One that was put here by hand may still be growing.
        if not (still or (compiled and header and header.id)):
            self.settling = True
            self._again(_SETTLE)
            return None
        self._read[name] = ListedFile(name, content.stat, entry.seen)
        self._left.discard(name)
        if header is None or header.to is None:
            if name.endswith(".md"):
                self._reports.tell(Report("warning", f"{self.path(name)} is left where it is: {problem}."))
            return None
        return OutboxFile(name, content.stat, header.sender, header.to, header.via, header.id, time.time())

    def _again(self, seconds: float) -> None:
        self.unfinished = True
        self.next_scan = max(self.next_scan, time.monotonic() + seconds / 4)

    def leave(self, parcel: OutboxFile) -> None:
        """It is for the outside world."""
        self._left.add(parcel.name)

    @property
    def left(self) -> int:
        return len(self._left)

    def reconsider(self) -> None:
        """Have the next scan offer again what was left."""
        for name in self._left:
            del self._read[name]
        self._left.clear()

    def load(self, parcel: OutboxFile) -> bytes | None:
        """None if someone else has taken the file."""
        try:
            content = self._disk.read(self.path(parcel.name), MAX_MESSAGE)
        except FileNotFoundError:
            return None
        return content.data if content.stat[:4] == parcel.stat[:4] else None

    def holds(self, parcel: OutboxFile) -> bool:
        """Whether the file is still there, and is not another under the same name."""
        stat = self._disk.stat(self.path(parcel.name))
        return stat is not None and stat[:4] == parcel.stat[:4]

    def remove(self, parcel: OutboxFile) -> None:
        """A file that cannot be removed stays known, and so is not sent again by this process."""
        try:
            if self.holds(parcel):
                self._disk.remove(self.path(parcel.name))
                self.forget(parcel)
        except OSError as error:
            text = (
                f"Routed mail cannot be removed from {self.folder} ({error.strerror}). Check its permissions."
            )
            self._reports.stand((self, "remove"), text)

    def forget(self, parcel: OutboxFile) -> None:
        self._read.pop(parcel.name, None)
