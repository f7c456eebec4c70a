"""Taking files from an inbox, each once and in each writer's order.

Nothing tells which writer a file is from, so a file that is not ready holds back all later ones:
while it settles, and while it cannot be read, but never for longer than PATIENCE. A file that is
still open after settling holds back nothing, since its writer has not moved on to another.
"""

import enum
import errno
import os
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from htsm.mailbox.disk import Content, Disk, ensure_folder
from htsm.mailbox.failures import Failures, Operation
from htsm.mailbox.hints import Hints
from htsm.mailbox.listing import ListedFile, list_inbox
from htsm.mailbox.names import claim_file, is_mail, parse_claim, storable
from htsm.mailbox.rejected import Rejected, RejectedFolder
from htsm.wire.message import MAX_MESSAGE

MAX_BATCH = 8 << 20
PATIENCE = 10.0
RETRY = 0.5

_SOON = 0.05
# A new file has a name a moment before its writer counts as having it open.
_SETTLE_EMPTY = 0.05
_MAX_LISTINGS = 3
# These say nothing about the file that met them, however long they last.
_OUR_TROUBLE = {errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.ENOSPC, errno.EDQUOT, errno.EROFS}


@dataclass(slots=True)
class ClaimedFile:
    name: str
    """A unique token, to be committed with the message."""
    since: int
    """If this was committed before, it was in an entry after this one."""
    original: str
    recovered: bool
    data: bytes
    problem: str | None = None
    """Why there is no data, with the remedy."""
    arrived: float = 0.0
    """When the file came into the inbox, or was last written there."""


class _Not(enum.Enum):
    """Why a file is not taken."""

    YET = "later files wait for it"
    NOW = "later files pass it"
    AS_LISTED = "it is gone or has changed"


class Inbox:
    """Call `claim`, `finish` and `reject` under the machine's lock, and `renamed` from any thread."""

    def __init__(self, folder: Path, rejected: Path, disk: Disk, now: Callable[[], float]) -> None:
        self.wait: float | None = None
        """Seconds after the last claim until some file deserves another look."""
        self.settling = False
        """Whether some file only waits out `settle`."""
        self.error: OSError | None = None
        """What went wrong in the last claim, and will be tried again."""
        self._folder = str(folder)
        self._prefix = self._folder + os.sep
        self._rejected = RejectedFolder(str(rejected), disk)
        self._disk = disk
        self._now = now
        self._queue: deque[ListedFile] = deque()
        self._known: dict[str, ListedFile] = {}
        self._position = 0
        self._postponed: dict[str, float] = {}
        self._hints = Hints()
        self._failures = Failures(self._prefix, disk)

    @property
    def backlog(self) -> int:
        return len(self._queue)

    def has_files(self) -> bool:
        """Whether there may be anything to claim. It needs no lock."""
        return bool(self._queue) or any(
            is_mail(name) or parse_claim(name) for name in self._disk.names(self._folder)
        )

    def renamed(self, name: str) -> None:
        """This file was renamed into place, so it need not settle."""
        self._hints.add(name, self._now())

    def claim(
        self, head: Callable[[], int], settle: float, limit: int, sync: bool = True
    ) -> list[ClaimedFile]:
        """The next batch. Call again until it is empty. Without `sync`, a power cut may undo the claims."""
        self.wait, self.settling, self.error = None, False, None
        batch: list[ClaimedFile] = []
        try:
            for _ in range(_MAX_LISTINGS):
                complete = not self._queue and self._list()
                stop = self._fill(batch, head, settle, limit)
                if stop is _Not.AS_LISTED:
                    self._catch_up()
                if batch or stop is _Not.YET or (complete and stop is None):
                    break
            else:
                self._look_again(_SOON)
            if batch and sync:
                self.sync()
        except OSError as error:
            self.error = error
            self._look_again(RETRY)
            self.release()
            return []
        except BaseException:
            self.release()
            raise
        return batch

    def sync(self) -> None:
        """Make the claims durable."""
        self._disk.sync_folder(self._folder)

    def release(self) -> None:
        """The commit failed: offer the batch again."""
        self._queue.clear()

    def finish(self, claims: Iterable[ClaimedFile]) -> None:
        """Remove committed files. One that stays, or comes back after a power cut, is recovered."""
        for claim in claims:
            name = claim_file(claim.since, claim.name, claim.original)
            try:
                self._disk.remove(self._prefix + name)
            except OSError:
                self._postponed[name] = self._now()

    def reject(self, claim: ClaimedFile, reason: str) -> Path:
        """Move a file to rejected/. After an OSError it is offered again later, and holds back nothing."""
        name = claim_file(claim.since, claim.name, claim.original)
        try:
            return Path(self._rejected.add(self._prefix + name, claim.original, claim.name, reason))
        except OSError:
            self._postponed[name] = self._now()
            raise

    def rejected(self, limit: int) -> list[Rejected]:
        """Newest first."""
        return self._rejected.newest(limit)

    def retry(self, name: str) -> None:
        """Put a rejected file back in the inbox."""
        self._rejected.put_back(name, self._folder)

    def _list(self) -> bool:
        """Fill the queue, and say whether it has everything."""
        hints = self._hints.copy()
        try:
            listing = list_inbox(self._disk, self._folder, self._known, hints, self._now())
        except FileNotFoundError:
            ensure_folder(self._disk, self._folder)
            return True
        self._queue.extend(listing.entries)
        self._known = {entry.name: entry for entry in listing.entries}
        self._position = max((e.claim.position + 1 for e in listing.entries if e.claim), default=0)
        self._postponed = {name: at for name, at in self._postponed.items() if name in self._known}
        if not listing.cut_short:
            self._hints.prune(hints, self._known)
        self._failures.listed(listing.hidden, (entry.stat for entry in listing.entries))
        return not listing.cut_short

    def _catch_up(self) -> None:
        """Skip what another process took. If it left claims, or a file changed, the order is made anew."""
        names = set(self._disk.names(self._folder))
        if self._queue[0].name in names or any(parse_claim(name) for name in names if name[0] == "."):
            self._queue.clear()
        while self._queue and self._queue[0].name not in names:
            self._known.pop(self._queue.popleft().name, None)

    def _fill(
        self, batch: list[ClaimedFile], head: Callable[[], int], settle: float, limit: int
    ) -> _Not | None:
        queue, disk, prefix, now = self._queue, self._disk, self._prefix, self._now()
        since, token, size = 0, "", 0
        while queue and len(batch) < limit and size < MAX_BATCH:
            entry = queue[0]
            found = self._read(entry, settle, now)
            if found is _Not.NOW:
                queue.popleft()
                continue
            if isinstance(found, _Not):
                return found
            if entry.claim:
                claim = ClaimedFile(entry.claim.token, entry.claim.since, entry.claim.original, True, *found)
            else:
                if not token:
                    since, token = head(), disk.token()
                claim = ClaimedFile(
                    f"{token}{self._position:04x}", since, storable(entry.name), False, *found
                )
                claimed = prefix + claim_file(since, claim.name, claim.original)
                try:
                    disk.rename(prefix + entry.name, claimed)
                except OSError as error:
                    if (why := self._cannot_claim(entry, error, now)) is not _Not.NOW:
                        return why
                    queue.popleft()
                    continue
                self._position += 1
                self._hints.drop(entry.name)
                # If it was replaced or added to since we read it, it is read again as an open claim.
                if (stat := disk.stat(claimed)) is None or stat[:4] != entry.stat[:4]:
                    del self._known[entry.name]
                    return _Not.AS_LISTED
            del self._known[queue.popleft().name]
            claim.arrived = entry.stat.changed / 1e9
            batch.append(claim)
            size += len(claim.data)
        return None

    def _read(self, entry: ListedFile, settle: float, now: float) -> tuple[bytes, str | None] | _Not:
        """A file's data and problem, if it is ready."""
        if entry.claim and 0 <= (waited := now - self._postponed.get(entry.name, now + 1)) < PATIENCE:
            self._look_again(PATIENCE - waited)
            return _Not.NOW
        if entry.stat.kind == "link":
            return b"", "it is a symbolic link, which is never followed. Copy the file into the inbox."
        try:
            content = self._disk.read(self._prefix + entry.name, MAX_MESSAGE)
        except OSError as error:
            if (stat := self._disk.stat(self._prefix + entry.name)) is None or stat[:4] != entry.stat[:4]:
                del self._known[entry.name]
                return _Not.AS_LISTED
            if not self._lasts(entry, "read", error, now):
                return _Not.YET
            return b"", f"it cannot be read ({error.strerror}). Check its permissions and the disk."
        self._failures.was_read(entry.stat)
        stat = content.stat
        if stat != entry.stat:
            moved = stat[:4] != entry.stat[:4]
            entry.restless |= entry.settling_since is not None
            # A write, or a new file of this name, has moved it behind those that it held back.
            if stat.modified > entry.stat.modified:
                entry.settling_since = None
            entry.stat, entry.seen = stat, now
            if stat.kind != "file":
                del self._known[entry.name]
            if moved:
                return _Not.AS_LISTED
        if why := self._unfinished(entry, content, settle, now):
            return why
        if stat.size > MAX_MESSAGE:
            return b"", f"it has {stat.size:,} bytes, and the limit is 1 MiB. Split it, or send a path."
        return content.data, None

    def _unfinished(self, entry: ListedFile, content: Content, settle: float, now: float) -> _Not | None:
        changed = entry.stat.changed / 1e9
        if not content.has_writer and (entry.claim or self._hints.covers(entry.name, changed)):
            return None
        # Our own watch bounds the wait when the file's time is in the future or the clock went back.
        entry.seen = min(entry.seen, now)
        still = now - min(changed, entry.seen)
        left = (settle if entry.stat.size else max(settle, _SETTLE_EMPTY)) - still
        if left > 1e-6:
            self._look_again(left)
            entry.settling_since = now if entry.settling_since is None else min(entry.settling_since, now)
            if now - entry.settling_since >= settle + PATIENCE:
                return _Not.NOW
            # Waiting is no use for a file that is open or changes again, but it frees those behind it.
            hopeful = not content.has_writer and not entry.restless
            self.settling = hopeful or len(self._queue) > 1
            return _Not.YET
        # Where writers cannot be seen, an empty file is likely to be the output of a slow command.
        if content.has_writer or (content.has_writer is None and not entry.stat.size and still < PATIENCE):
            self._look_again(RETRY)
            return _Not.NOW
        return None

    def _cannot_claim(self, entry: ListedFile, error: OSError, now: float) -> _Not:
        if isinstance(error, FileNotFoundError):
            del self._known[entry.name]
            return _Not.AS_LISTED
        # Windows refuses while the file is open, and a sticky folder if it is someone else's.
        lasts = self._lasts(entry, "claim", error, now)
        return _Not.NOW if lasts and isinstance(error, PermissionError) else _Not.YET

    def _lasts(self, entry: ListedFile, operation: Operation, error: OSError, now: float) -> bool:
        """Whether this file has been failing for PATIENCE."""
        self.error = error
        self._look_again(RETRY)
        if error.errno in _OUR_TROUBLE:
            return False
        return self._failures.failed(entry.stat, operation, now) >= PATIENCE

    def _look_again(self, seconds: float) -> None:
        self.wait = seconds if self.wait is None else min(self.wait, seconds)
