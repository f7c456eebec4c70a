"""Linux's file events for many folders, from one descriptor."""

import os
import select
import struct
from collections.abc import Iterator

from htsm.os_compat import libc

CLOSE_WRITE = 0x8
MOVED_TO = 0x80
CREATE = 0x100
DELETE_SELF = 0x400
MOVE_SELF = 0x800
OVERFLOW = 0x4000
IGNORED = 0x8000
_ONLY_FOLDER = 0x1000000

_EVENT = struct.Struct("iIII")


class Inotify:
    def __init__(self) -> None:
        self._descriptor = libc.call("inotify_init1", os.O_CLOEXEC | os.O_NONBLOCK)
        try:
            self._stop = os.eventfd(0)
        except OSError:
            os.close(self._descriptor)
            raise
        self._poll = select.poll()
        self._poll.register(self._descriptor, select.POLLIN)
        self._poll.register(self._stop, select.POLLIN)

    def add(self, folder: str) -> int:
        """Watch a folder, and return the watch's number. Two paths to one folder get the same number."""
        mask = CLOSE_WRITE | MOVED_TO | CREATE | DELETE_SELF | MOVE_SELF | _ONLY_FOLDER
        return libc.call("inotify_add_watch", self._descriptor, os.fsencode(folder), mask, path=folder)

    def remove(self, number: int) -> None:
        libc.call("inotify_rm_watch", self._descriptor, number)

    def events(self) -> Iterator[tuple[int, int, str]]:
        """Each event's watch number, mask and file name, until `stop`."""
        while all(descriptor != self._stop for descriptor, _ in self._poll.poll()):
            buffer, offset = os.read(self._descriptor, 65536), 0
            while offset < len(buffer):
                number, mask, _, length = _EVENT.unpack_from(buffer, offset)
                offset += _EVENT.size + length
                yield number, mask, os.fsdecode(buffer[offset - length : offset].rstrip(b"\0"))

    def stop(self) -> None:
        os.eventfd_write(self._stop, 1)

    def close(self) -> None:
        os.close(self._descriptor)
        os.close(self._stop)
