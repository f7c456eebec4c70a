"""What depends on the kind of file system: detecting writers, detecting network mounts, syncing in bulk."""

import contextlib
import os
import sys
from collections.abc import Sequence

from htsm.os_compat.files import sync_file

# Linux's magic numbers for NFS, SMB (three), 9p (WSL), FUSE (sshfs, Docker Desktop), Ceph, AFS, VirtualBox.
_SHARED = {0x6969, 0x517B, 0xFF534D42, 0xFE534D42, 0x1021997, 0x65735546, 0xC36400, 0x6B414653, 0x786F4256}
# ext4, XFS and Btrfs, where syncfs is as strong as an fsync of each file.
_SYNCED_WHOLE = {0xEF53, 0x58465342, 0x9123683E}
# syncfs also waits for other programs' data, so it is faster only for at least this many files.
_BULK = 32

if sys.platform == "linux":
    import fcntl
    from signal import SIGURG

    def has_writer(descriptor: int) -> bool | None:
        """Whether any process has this file open for writing, or None where the system cannot tell.

        It asks for a read lease, which Linux refuses while there is a writer. After False the lease is kept,
        so a new writer waits until the descriptor is closed.
        """
        try:
            # A new writer signals the lease's holder. SIGIO would kill us; SIGURG is ignored by default.
            fcntl.fcntl(descriptor, fcntl.F_SETSIG, SIGURG)
            fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        except BlockingIOError:
            # NFS and SMB give the same answer whenever the server has not delegated the file.
            return None if _file_system_type(descriptor) in _SHARED else True
        except OSError:
            return None
        return False

    def _file_system_type(descriptor: int) -> int:
        from htsm.os_compat import libc

        return libc.file_system_type(descriptor)

    def is_shared(folder: str) -> bool:
        """Whether another host can write to this folder, unseen by our kernel."""
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            return _file_system_type(descriptor) in _SHARED
        finally:
            os.close(descriptor)

    def _sync_volume(path: str) -> bool:
        from htsm.os_compat import libc

        # Before Linux 5.8, syncfs hides write errors.
        with contextlib.suppress(ValueError):
            if tuple(map(int, os.uname().release.split(".")[:2])) < (5, 8):
                return False
        descriptor = os.open(path, os.O_RDONLY)
        try:
            return (
                _file_system_type(descriptor) in _SYNCED_WHOLE
                and libc.call("syncfs", descriptor, path=path) == 0
            )
        finally:
            os.close(descriptor)

else:

    def has_writer(descriptor: int) -> bool | None:
        return None

    def is_shared(folder: str) -> bool:
        return folder.startswith("\\\\")

    def _sync_volume(path: str) -> bool:
        return False


def has_writer_now(path: str) -> bool | None:
    """Windows's way to tell what `has_writer` cannot there.

    A writer that opens the file at the same moment is refused, so ask only about a file that seems finished.
    """
    if sys.platform == "win32":
        from htsm.os_compat import windows

        return windows.has_writer(path)
    return None


def sync_files(paths: Sequence[str]) -> None:
    """Make the content of some files of one folder durable."""
    whole = len(paths) >= _BULK and _sync_volume(paths[0])
    # Only the last file needs the stronger `sync_file`, which flushes the drive's cache for all of them.
    for path in paths[-1:] if whole else paths:
        descriptor = os.open(path, os.O_RDWR if sys.platform == "win32" else os.O_RDONLY)
        try:
            (sync_file if path is paths[-1] else os.fsync)(descriptor)
        finally:
            os.close(descriptor)
