"""The mailbox's only way to the file system. A simulator overrides every method."""

import contextlib
import os
import stat
import time
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from htsm.os_compat import files, renames, volumes

Kind = Literal["file", "folder", "link", "special"]

_KINDS: dict[int, Kind] = {stat.S_IFREG: "file", stat.S_IFDIR: "folder", stat.S_IFLNK: "link"}
_CREATE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | files.O_BINARY


class Stat(Struct, frozen=True, gc=False):
    """Times are in nanoseconds. A rename changes `changed` (ctime) but not `modified` (mtime)."""

    modified: int
    size: int
    inode: int
    kind: Kind
    changed: int

    def same_version(self, other: "Stat") -> bool:
        """Whether both show the same file with no write in between. A rename makes no difference."""
        return (
            self.modified == other.modified
            and self.size == other.size
            and self.inode == other.inode
            and self.kind == other.kind
        )


class Content(Struct, frozen=True, gc=False):
    stat: Stat
    data: bytes
    has_writer: bool | None
    """None where reading does not tell."""


def _stat(found: os.stat_result, path: str) -> Stat:
    kind = _KINDS.get(found.st_mode & 0o170000, "special")
    return Stat(found.st_mtime_ns, found.st_size, found.st_ino, kind, files.changed_ns(found, path))


class Disk:
    """Every method may raise OSError. Nothing is durable until it is synced."""

    def time_ns(self) -> int:
        """The clock that stamps files."""
        return time.time_ns()

    def token(self) -> str:
        """Twelve random hexadecimal digits, for a unique name."""
        return os.urandom(6).hex()

    def names(self, folder: str) -> list[str]:
        return os.listdir(folder)

    def stat(self, path: str) -> Stat | None:
        """None if nothing has this name. A link is not followed, unless the path ends in a separator."""
        try:
            return _stat(os.lstat(path), path)
        except FileNotFoundError:
            return None

    def read(self, path: str, limit: int) -> Content:
        """A file's content so far. The data is empty if it has more than `limit` bytes.

        Raises BlockingIOError if another program keeps the file to itself.
        """
        # It may have become a link or a FIFO since it was listed.
        descriptor = files.open_to_read(path)
        try:
            has_writer = volumes.has_writer(descriptor)
            found = _stat(os.fstat(descriptor), path)
            data = b""
            if found.kind == "file" and found.size <= limit:
                while len(data) < found.size and (more := os.read(descriptor, found.size - len(data))):
                    data += more
            return Content(found, data, has_writer)
        finally:
            os.close(descriptor)

    def has_writer(self, path: str) -> bool | None:
        """For a file that seems finished, where reading it did not tell. None where this cannot either."""
        return volumes.has_writer_now(path)

    def create(self, path: str, data: bytes, modified: int | None = None) -> None:
        """Write a new file, or raise FileExistsError. A failure may leave part of it."""
        descriptor = os.open(path, _CREATE, 0o666)
        try:
            while data:
                data = data[os.write(descriptor, data) :]
        finally:
            os.close(descriptor)
        if modified is not None:
            # Some mounts give every file to one owner, so we may not set its time. It keeps the real one.
            with contextlib.suppress(PermissionError):
                os.utime(path, ns=(modified, modified))

    def copy(self, source: str, target: str) -> None:
        """Copy a file of any size, or a link, to a unique name on another file system."""
        import shutil

        shutil.copyfile(source, target, follow_symlinks=False)

    def rename(self, source: str, target: str) -> None:
        """Rename to a name that is known to be unique."""
        os.rename(source, target)

    def rename_new(self, source: str, target: str) -> None:
        """Rename, or raise FileExistsError."""
        renames.rename_new(source, target)

    def remove(self, path: str) -> None:
        """A file that is already gone is no error."""
        try:
            os.unlink(path)
        except FileNotFoundError:
            return

    def make_folder(self, folder: str) -> None:
        """Make the last part of a path. Raises FileExistsError if it is there."""
        os.mkdir(folder)

    def sync_files(self, paths: Sequence[str]) -> None:
        """Make the content of some files of one folder durable."""
        volumes.sync_files(paths)

    def sync_folder(self, folder: str) -> None:
        """Make the names in a folder durable."""
        files.sync_folder(folder)


def ensure_folder(disk: Disk, folder: str) -> None:
    """Make the last part of a path, durably. A missing parent is an error: the path may be mistyped."""
    with contextlib.suppress(FileExistsError):
        disk.make_folder(folder)
    # Sync even if the folder was there, since its maker may have died before syncing. A parent that we may
    # not read cannot be synced.
    with contextlib.suppress(PermissionError):
        disk.sync_folder(os.path.dirname(folder) or ".")
