"""Renaming a file without replacing another."""

import contextlib
import errno
import os
import sys

from htsm.os_compat.files import patiently

_UNSUPPORTED = {errno.ENOSYS, errno.EINVAL, errno.ENOTSUP, errno.EOPNOTSUPP, errno.EPERM}
_AT_FDCWD = -100
_RENAME_NOREPLACE = 1
_RENAME_EXCL = 4

if sys.platform == "win32":

    def rename_new(source: str, target: str) -> None:
        patiently(lambda: os.rename(source, target))

else:
    import fcntl

    def rename_new(source: str, target: str) -> None:
        """Rename, or raise FileExistsError."""
        for attempt in (_by_flag, _by_link):
            try:
                return attempt(source, target)
            except OSError as error:
                if error.errno not in _UNSUPPORTED:
                    raise
        return _by_lock(source, target)

    def _by_flag(source: str, target: str) -> None:
        from htsm.os_compat import libc

        old, new = os.fsencode(source), os.fsencode(target)
        if sys.platform == "darwin":
            libc.call("renamex_np", old, new, _RENAME_EXCL, path=target)
        else:
            libc.call("renameat2", _AT_FDCWD, old, _AT_FDCWD, new, _RENAME_NOREPLACE, path=target)

    def _by_link(source: str, target: str) -> None:
        os.link(source, target, follow_symlinks=False)
        os.unlink(source)

    def _by_lock(source: str, target: str) -> None:
        """The last resort: check that the target is free, then rename.

        A lock on the folder keeps other htsm processes from taking the name in between.
        """
        descriptor = os.open(os.path.dirname(target) or ".", os.O_RDONLY)
        try:
            with contextlib.suppress(OSError):
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            if os.path.lexists(target):
                raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), target)
            os.rename(source, target)
        finally:
            os.close(descriptor)
