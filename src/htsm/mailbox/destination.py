"""A cache of what waits in a folder that we deliver to, so that a large one is not listed for every send."""

import contextlib
import os
import re
import threading
import weakref

from htsm.mailbox.disk import Disk, Stat, ensure_folder
from htsm.mailbox.names import NEXT

_TEMPORARY = ".htsm-"
_ABANDONED_AFTER = 3600 * 10**9
# A folder counts as large by its names or, before any listing, by the size of the folder itself.
_LARGE_NAMES = 128
_LARGE_BYTES = 16384
# A large folder's listing is reused for this many nanoseconds a name, some twenty times what it took to make.
_LISTING_LIFE_PER_NAME = 20_000
# The nanoseconds between the times given to successive files. NTFS counts in hundreds, so 1 would tie.
_TIME_STEP = 1000
# With the longest target, a name stays within the usual 255 bytes.
_MAX_DATED = 70
_MAX_DESTINATIONS = 8192
_PLACED = re.compile(r"(.*)_([0-9]{8})_(v[0-9a-v]{19})")
"""What follows `.next-` for an undated id: the last dated id before it, a count since that, and the id itself."""


def temporary_name(label: str, token: str) -> str:
    return f"{_TEMPORARY}{label}.{token}.tmp"


class Destination:
    """What is known of one folder. It may be stale, so nothing is overwritten or taken as sent on its word."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.prefix = folder + os.sep
        self.lock = threading.Lock()
        self._latest_time = 0
        """The newest mtime that we know of here. An inbox is taken in order of mtime, so new mail is later."""
        self._folder_synced = False
        self._times_known = False
        self._listing_valid = range(0)
        """The times during which the last listing is reused."""
        self._next_names: dict[str, list[str]] = {}
        """The `TARGET.next-ID.md` files of each target, oldest first."""
        self._undated: dict[str, str] = {}
        """The name that each undated id had at the last listing."""
        self._waiting: set[str] = set()
        self._first: dict[str, Stat] = {}
        """The `TARGET.md` file of each target that has one."""
        self._first_data: dict[str, bytes] = {}

    def survey(self, disk: Disk, targets: set[str], labels: set[str]) -> None:
        """Find which of these targets have mail waiting. Makes the folder if need be."""
        # The separator makes a link to a folder count as the folder.
        folder = disk.stat(self.prefix)
        if folder is None or not self._folder_synced:
            self._folder_synced = False
            ensure_folder(disk, self.folder)
            self._folder_synced = True
        self._first = {t: stat for t in sorted(targets) if (stat := disk.stat(f"{self.prefix}{t}.md"))}
        self._first_data = {}
        large = folder is not None and folder.size > _LARGE_BYTES
        if disk.time_ns() not in self._listing_valid and not (large and len(self._first) == len(targets)):
            self._list(disk, labels)
        self._waiting = set(self._first)
        for target in sorted(targets):
            if first := self._first.get(target):
                self._stay_after(first)
            next_names = self._next_names.get(target, [])
            while next_names:
                if stat := disk.stat(self.prefix + next_names[-1]):
                    self._stay_after(stat)
                    self._waiting.add(target)
                    break
                next_names.pop()

    def is_waiting(self, target: str) -> bool:
        return target in self._waiting

    def stem_for_undated(self, target: str, id: str) -> str:
        """Files whose times tie are taken by name, so this name sorts just after that of the target's last file."""
        if (name := self._undated.get(id)) and name.startswith(f"{target}{NEXT}"):
            return name.removesuffix(".md")
        names = self._next_names.get(target)
        last = names[-1].rpartition(NEXT)[2].removesuffix(".md") if names else "0"
        dated, count = (placed[1], int(placed[2])) if (placed := _PLACED.fullmatch(last)) else (last, 0)
        return f"{target}{NEXT}{dated[:_MAX_DATED]}_{count + 1:08}_{id}"

    def first(self, disk: Disk, target: str, size: int) -> bytes | None:
        """The content of TARGET.md, if it has this size."""
        stat = self._first.get(target)
        if stat is None or stat.kind != "file" or stat.size != size:
            return None
        if target not in self._first_data:
            try:
                self._first_data[target] = disk.read(f"{self.prefix}{target}.md", size).data
            except (FileNotFoundError, PermissionError, BlockingIOError):
                return None
        return self._first_data[target]

    def next_time(self, disk: Disk) -> int:
        """The mtime for a new file: later than that of the mail that waits here, even if the clock went back."""
        self._latest_time = max(self._latest_time + _TIME_STEP, disk.time_ns())
        return self._latest_time

    def landed(self, target: str, name: str) -> None:
        """Record that a message for this target is now in the folder under this name."""
        self._waiting.add(target)
        if name != f"{target}.md":
            # Mail is taken in order, so the name that this replaces will be gone before this one is.
            self._next_names.setdefault(target, [])[-1:] = [name]

    def _stay_after(self, stat: Stat) -> None:
        self._latest_time = max(self._latest_time, stat.modified)

    def _list(self, disk: Disk, labels: set[str]) -> None:
        names = disk.names(self.folder)
        now = disk.time_ns()
        large = len(names) > _LARGE_NAMES
        self._listing_valid = range(now, now + len(names) * _LISTING_LIFE_PER_NAME if large else now)
        self._next_names, self._undated = {}, {}
        for name in names:
            if name[0] == ".":
                if name.startswith(_TEMPORARY) and name.endswith(".tmp"):
                    self._remove_if_abandoned(disk, name, labels, now)
            elif name.endswith(".md"):
                target, following, rest = name.rpartition(NEXT)
                if following:
                    self._next_names.setdefault(target, []).append(name)
                    if placed := _PLACED.fullmatch(rest.removesuffix(".md")):
                        self._undated[placed[3]] = name
        for next_names in self._next_names.values():
            next_names.sort()
        if not large and (not self._times_known or self._latest_time > now):
            # Mail may wait from before the clock went back. Once it is taken, we return to the clock.
            stats = [disk.stat(self.prefix + name) for name in names if name.endswith(".md")]
            self._latest_time = max((stat.modified for stat in stats if stat), default=0)
            self._times_known = True

    def _remove_if_abandoned(self, disk: Disk, name: str, labels: set[str], now: int) -> None:
        """Remove a temporary file that is old, or was for a letter that we now deliver again."""
        with contextlib.suppress(OSError):
            if name[len(_TEMPORARY) :].partition(".")[0] in labels or (
                (stat := disk.stat(self.prefix + name)) and now - stat.changed > _ABANDONED_AFTER
            ):
                disk.remove(self.prefix + name)


_destinations: weakref.WeakKeyDictionary[Disk, dict[str, Destination]] = weakref.WeakKeyDictionary()
_lock = threading.Lock()


def destination(disk: Disk, folder: str) -> Destination:
    """The cache for a folder. Each Disk has its own, since two may see different file systems."""
    with _lock:
        known = _destinations.setdefault(disk, {})
        if folder not in known:
            if len(known) >= _MAX_DESTINATIONS:
                del known[next(iter(known))]
            known[folder] = Destination(folder)
        return known[folder]
