"""Taking files from an inbox, each once and in each writer's order.

Nothing tells which writer a file is from, so a file that is not ready holds back all later ones:
while it settles, and while it cannot be read, but never for longer than PATIENCE. A file that is
still open after settling holds back nothing, since its writer has not moved on to another.
"""

import enum
import errno
import os
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from msgspec import Struct

from htsm.mailbox.disk import Content, Disk, ensure_folder
from htsm.mailbox.failures import Failures, Operation
from htsm.mailbox.hints import Hints
from htsm.mailbox.listing import ListedFile, list_inbox
from htsm.mailbox.names import claim_file, is_mail, parse_claim, safe_name
from htsm.mailbox.rejected import Rejected, RejectedFolder
from htsm.wire.message import MAX_MESSAGE

MAX_BATCH = 8 << 20
PATIENCE = 10.0
RETRY = 0.5
LOCKED_TURN = 2.0
"""How long a file keeps its turn while a program keeps it to itself. That may be a brief reader or a slow writer."""

_SOON = 0.05
# An empty file settles for at least this long, because a new file appears in its folder a moment before
# the system reports that it has a writer.
_SETTLE_EMPTY = 0.05
_MAX_LISTINGS = 3
# These are not the file's fault, so they never get it rejected or skipped, however long they last.
_SYSTEM_ERRORS = {errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.ENOSPC, errno.EDQUOT, errno.EROFS}


class ClaimedFile(Struct, gc=False):
    file: str
    """The file's name while it is claimed."""
    name: str
    """A unique token, to be committed with the message."""
    since: int
    """The journal's head when the file was claimed. Only later entries can have committed it."""
    original: str
    """The file's name before it was claimed."""
    recovered: bool
    """Whether it was found already claimed, as after a crash, and so may be in the journal already."""
    data: bytes
    problem: str | None = None
    """Why there is no data, with the remedy."""
    arrived: float = 0.0
    """When the file came into the inbox, or was last written there."""


class _NotTaken(enum.Enum):
    """Why a file is not taken."""

    WAIT = "it is not ready, and later files wait for it"
    SKIP = "it is not ready, and later files go ahead of it"
    STALE = "it is gone or has changed since it was listed"


class Inbox:
    """Call `claim`, `finish` and `reject` under the inbox's lock, and `renamed` from any thread."""

    def __init__(self, folder: Path, rejected: Path, disk: Disk, now: Callable[[], float]) -> None:
        self.wait: float | None = None
        """Seconds after the last claim until some file deserves another look."""
        self.settling = False
        """Whether waiting for a file to settle is likely to let some mail be taken."""
        self.error: OSError | None = None
        """What went wrong in the last claim, and will be tried again."""
        self._folder = str(folder)
        self._prefix = self._folder + os.sep
        self._rejected = RejectedFolder(str(rejected), disk)
        self._disk = disk
        self._now = now
        self._queue: deque[ListedFile] = deque()
        self._known: dict[str, ListedFile] = {}
        self._next_position = 0
        self._postponed: dict[str, float] = {}
        """The claims that could not be removed or rejected, and when. Each is skipped for PATIENCE."""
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

    def has_from_before(self, moment: float) -> bool:
        """Whether the next file in turn was here, as it is now, at this time."""
        if not self._queue:
            return False
        file = self._queue[0]
        # Claiming a file counts as a change to it.
        return (file.stat.modified if file.claim else file.stat.changed) <= moment * 1e9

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
                if stop is _NotTaken.STALE:
                    self._drop_stale()
                if batch or stop is _NotTaken.WAIT or (complete and stop is None):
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

    def put_back(self, claims: Sequence[ClaimedFile]) -> None:
        """The end of a batch was not used: offer it first next time, without listing the folder again."""
        for claim in reversed(claims):
            name = claim.file
            try:
                stat = self._disk.stat(self._prefix + name)
            except OSError:
                stat = None
            if stat is None:
                self.release()
                return
            self._known[name] = ListedFile(name, stat, self._now(), parse_claim(name))
            self._queue.appendleft(self._known[name])

    def finish(self, claims: Iterable[ClaimedFile]) -> None:
        """Remove committed files. One that stays, or returns after a power cut, is offered as `recovered`."""
        for claim in claims:
            try:
                self._disk.remove(self._prefix + claim.file)
            except OSError:
                self._postponed[claim.file] = self._now()

    def reject(self, claim: ClaimedFile, reason: str) -> Path:
        """Move a file to rejected/. After an OSError it is offered again later, and holds back nothing."""
        try:
            return Path(self._rejected.add(self._prefix + claim.file, claim.original, claim.name, reason))
        except OSError:
            self._postponed[claim.file] = self._now()
            raise

    def rejected(self, limit: int | None) -> list[Rejected]:
        """Newest first."""
        return self._rejected.newest(limit)

    def retry(self, name: str) -> str:
        """Put a rejected file back in the inbox, and return its name there."""
        return self._rejected.put_back(name, self._folder)

    def count_rejected(self) -> int:
        return self._rejected.count()

    def dismiss(self, names: Sequence[str]) -> None:
        """Take rejected files off the list, and keep them."""
        self._rejected.dismiss(names)

    def _list(self) -> bool:
        """Fill the queue, and say whether it has everything."""
        hints = self._hints.copy()
        try:
            listing = list_inbox(self._disk, self._folder, self._known, hints, self._now())
        except FileNotFoundError:
            ensure_folder(self._disk, self._folder)
            return True
        self._queue.extend(listing.files)
        self._known = {file.name: file for file in listing.files}
        self._next_position = max(
            (file.claim.position + 1 for file in listing.files if file.claim), default=0
        )
        self._postponed = {name: at for name, at in self._postponed.items() if name in self._known}
        if not listing.cut_short:
            self._hints.prune(hints, self._known)
        self._failures.listed(listing.hidden, (file.stat for file in listing.files))
        return not listing.cut_short

    def _drop_stale(self) -> None:
        """Drop from the queue the files that another process has taken.

        If that process left claims behind, or the first file is still there and has changed, the order may be
        wrong. Then the whole queue is dropped, so that the folder is listed again.
        """
        names = set(self._disk.names(self._folder))
        if self._queue[0].name in names or any(parse_claim(name) for name in names if name[0] == "."):
            self._queue.clear()
        while self._queue and self._queue[0].name not in names:
            self._known.pop(self._queue.popleft().name, None)

    def _fill(
        self, batch: list[ClaimedFile], head: Callable[[], int], settle: float, limit: int
    ) -> _NotTaken | None:
        """Claim files from the queue into the batch. If a file stops that, say why it was not taken."""
        queue, disk, prefix, now = self._queue, self._disk, self._prefix, self._now()
        since, token, size = 0, "", 0
        while queue and len(batch) < limit and size < MAX_BATCH:
            file = queue[0]
            found = self._read(file, settle, now)
            if not isinstance(found, tuple):
                if found is not _NotTaken.SKIP:
                    return found
                queue.popleft()
                continue
            data, problem = found
            if old := file.claim:
                claim = ClaimedFile(file.name, old.token, old.since, old.original, True, data, problem)
            else:
                if not token:
                    since, token = head(), disk.token()
                name, original = f"{token}{self._next_position:04x}", safe_name(file.name)
                claim = ClaimedFile(
                    claim_file(since, name, original), name, since, original, False, data, problem
                )
                claimed = prefix + claim.file
                try:
                    disk.rename(prefix + file.name, claimed)
                except OSError as error:
                    if (why := self._cannot_claim(file, error, now)) is not _NotTaken.SKIP:
                        return why
                    queue.popleft()
                    continue
                self._next_position += 1
                self._hints.drop(file.name)
                # If it was replaced or added to since we read it, our data is stale. The next listing finds
                # it under its claimed name and reads it again.
                if (stat := disk.stat(claimed)) is None or not stat.same_version(file.stat):
                    del self._known[file.name]
                    return _NotTaken.STALE
            del self._known[queue.popleft().name]
            claim.arrived = file.stat.changed / 1e9
            batch.append(claim)
            size += len(data)
        return None

    def _read(self, file: ListedFile, settle: float, now: float) -> tuple[bytes, str | None] | _NotTaken:
        """A file's `data` and `problem`, as in ClaimedFile, or why it is not ready."""
        if file.claim and 0 <= (waited := now - self._postponed.get(file.name, now + 1)) < PATIENCE:
            self._look_again(PATIENCE - waited)
            return _NotTaken.SKIP
        if file.stat.kind == "link":
            return b"", "it is a symbolic link, which is never followed. Copy the file into the inbox."
        try:
            content = self._disk.read(self._prefix + file.name, MAX_MESSAGE)
        except OSError as error:
            stat = self._disk.stat(self._prefix + file.name)
            if stat is None or not stat.same_version(file.stat):
                del self._known[file.name]
                return _NotTaken.STALE
            if isinstance(error, BlockingIOError):
                self._look_again(RETRY)
                is_over = self._failures.failed(file.stat, "open", now) >= LOCKED_TURN
                return _NotTaken.SKIP if is_over else _NotTaken.WAIT
            if not self._has_failed_too_long(file, "read", error, now):
                return _NotTaken.WAIT
            return b"", f"it cannot be read ({error.strerror}). Check its permissions and the disk."
        self._failures.was_read(file.stat)
        stat = content.stat
        if stat != file.stat:
            rewritten = not stat.same_version(file.stat)
            file.restless |= file.settling_since is not None
            # A newer time puts it behind the files that it held back, so its wait starts again.
            if stat.modified > file.stat.modified:
                file.settling_since = None
            file.stat, file.seen = stat, now
            if stat.kind != "file":
                del self._known[file.name]
            if rewritten:
                return _NotTaken.STALE
        if why := self._unfinished(file, content, settle, now):
            return why
        if stat.size > MAX_MESSAGE:
            return b"", f"it has {stat.size:,} bytes, and the limit is 1 MiB. Split it, or send a path."
        return content.data, None

    def _unfinished(self, file: ListedFile, content: Content, settle: float, now: float) -> _NotTaken | None:
        """Why the file's writer may not have finished with it, or None if it can be taken."""
        changed = file.stat.changed / 1e9
        if (file.claim or self._hints.covers(file.name, changed)) and not self._has_writer(file, content):
            return None
        # Also count from when we first saw it, or a file whose time is in the future would not settle.
        if now < file.seen:
            file.seen = now
        still = now - (changed if changed < file.seen else file.seen)
        left = (settle if file.stat.size else max(settle, _SETTLE_EMPTY)) - still
        if left > 1e-6:
            self._look_again(left)
            file.settling_since = now if file.settling_since is None else min(file.settling_since, now)
            if now - file.settling_since >= settle + PATIENCE:
                return _NotTaken.SKIP
            # A file that is open or keeps changing is unlikely to be ready after the wait. Waiting is still
            # worth it if other files are queued behind this one.
            likely_to_settle = not content.has_writer and not file.restless
            self.settling = likely_to_settle or len(self._queue) > 1
            return _NotTaken.WAIT
        has_writer = self._has_writer(file, content)
        # Where writers cannot be seen, an empty file is likely to be the output of a slow command.
        if has_writer or (has_writer is None and not file.stat.size and still < PATIENCE):
            self._look_again(RETRY)
            return _NotTaken.SKIP
        return None

    def _has_writer(self, file: ListedFile, content: Content) -> bool | None:
        if content.has_writer is None:
            return self._disk.has_writer(self._prefix + file.name)
        return content.has_writer

    def _cannot_claim(self, file: ListedFile, error: OSError, now: float) -> _NotTaken:
        if isinstance(error, FileNotFoundError):
            del self._known[file.name]
            return _NotTaken.STALE
        # Windows refuses while a reader has the file open, and a sticky folder if it is someone else's.
        too_long = self._has_failed_too_long(file, "claim", error, now)
        return _NotTaken.SKIP if too_long and isinstance(error, PermissionError) else _NotTaken.WAIT

    def _has_failed_too_long(
        self, file: ListedFile, operation: Operation, error: OSError, now: float
    ) -> bool:
        """Record a failure and schedule a retry. Says whether the file has been failing for PATIENCE."""
        self.error = error
        self._look_again(RETRY)
        if error.errno in _SYSTEM_ERRORS:
            return False
        return self._failures.failed(file.stat, operation, now) >= PATIENCE

    def _look_again(self, seconds: float) -> None:
        self.wait = seconds if self.wait is None else min(self.wait, seconds)
