"""Syncing and replacing files, and the flags and times of files that differ between systems."""

import contextlib
import errno
import os
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

_T = TypeVar("_T")

COARSE_MTIME = 2.5
"""Seconds for which a further change can leave a time of modification as it is. FAT counts in steps of two."""

O_BINARY: int = getattr(os, "O_BINARY", 0)
"""A flag for os.open, which only Windows needs."""

if sys.platform == "win32":

    def changed_ns(stat: os.stat_result, path: str) -> int:
        from htsm.os_compat import windows

        # Here Python's ctime is the time of creation.
        return windows.changed_ns(path) or max(stat.st_ctime_ns, stat.st_mtime_ns)

    def open_to_read(path: str) -> int:
        from htsm.os_compat import windows

        try:
            return windows.open_to_read(path)
        except PermissionError as error:
            if windows.is_refused_by_holder(error):
                raise BlockingIOError(errno.EAGAIN, error.strerror, path) from error
            raise

else:

    def changed_ns(stat: os.stat_result, path: str) -> int:
        """When a file was last written or renamed, as nearly as the system can tell."""
        return stat.st_ctime_ns

    def open_to_read(path: str) -> int:
        """Give a descriptor, without following a link or waiting for a FIFO.

        Raises BlockingIOError if another program keeps the file to itself.
        """
        return os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)


def sync_file(descriptor: int) -> None:
    if sys.platform == "darwin":
        import fcntl

        # fsync on macOS stops at the drive's cache. Some file systems lack the stronger call.
        with contextlib.suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def sync_folder(folder: str | Path) -> None:
    """Make the names in a folder durable. Windows cannot open a folder, and relies on NTFS's own journal."""
    if sys.platform != "win32":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            sync_file(descriptor)
        except OSError as error:
            # Some network and virtual file systems cannot sync a folder.
            if error.errno not in (errno.EINVAL, errno.ENOTSUP):
                raise
        finally:
            os.close(descriptor)


def patiently(operation: Callable[[], _T]) -> _T:
    """Run a rename or a removal. Windows refuses both while a file is open, so retry there for a second."""
    if sys.platform == "win32":
        for _ in range(20):
            try:
                return operation()
            except PermissionError:
                time.sleep(0.05)
    return operation()


@contextlib.contextmanager
def replacing(path: Path, check: Callable[[], None] | None = None) -> Iterator[Path]:
    """Yield an empty file to write. It is renamed to `path` once it is complete and on disk.

    It has the permissions of the file that it replaces, which someone may have made private.
    `check` runs just before the rename, and may raise to leave the file as it is.
    """
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.tmp")
    mode = None
    with contextlib.suppress(FileNotFoundError):
        mode = path.stat().st_mode
    try:
        draft.touch(0o666 if mode is None else 0o600, exist_ok=False)
        yield draft
        with open(draft, "r+b") as file:
            sync_file(file.fileno())
        # On Windows the mode says only whether a file is read-only, and such a draft could not be removed.
        if mode is not None and sys.platform != "win32":
            draft.chmod(mode)
        if check is not None:
            check()
        patiently(lambda: os.replace(draft, path))
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
    sync_folder(path.parent)


def replace_file(path: Path, data: bytes, check: Callable[[], None] | None = None) -> None:
    """Give a file new content, as `replacing` does. A link to it survives, and its folder is made."""
    path = Path(os.path.realpath(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path, check) as draft:
        draft.write_bytes(data)
