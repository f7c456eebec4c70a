"""C library calls that Python's os module lacks. Importing this loads ctypes, so do it late."""

import ctypes
import errno
import functools
import os
from typing import Any


@functools.cache
def _function(name: str) -> Any:
    return getattr(ctypes.CDLL(None, use_errno=True), name, None)


def call(name: str, *arguments: object, path: str | None = None) -> int:
    """Call a function that returns -1 and sets errno. One that this system lacks fails with ENOSYS."""
    function = _function(name)
    result: int = -1 if function is None else function(*arguments)
    if result == -1:
        number = errno.ENOSYS if function is None else ctypes.get_errno()
        raise OSError(number, os.strerror(number), path)
    return result


def file_system_type(descriptor: int) -> int:
    """Linux's magic number for the file system that holds an open file."""
    fields = (ctypes.c_long * 32)()
    call("fstatfs", descriptor, fields)
    return int(fields[0]) & 0xFFFFFFFF
