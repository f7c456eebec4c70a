"""Windows calls that Python's os module lacks. Importing this loads ctypes, so do it late."""

import ctypes
import msvcrt
import os
import sys
from ctypes.wintypes import DWORD, HANDLE, LPCWSTR, LPVOID

assert sys.platform == "win32"

_READ = 0x80000000
_READ_ATTRIBUTES = 0x80
_SHARE_WRITE = 2
_SHARE_ALL = 7
_OPEN_EXISTING = 3
_FOLDERS_TOO_AND_LINKS_THEMSELVES = 0x02000000 | 0x00200000
_SHARING_VIOLATION = 32
_FILE_BASIC_INFO = 0
_TICKS_BEFORE_1970 = 116_444_736_000_000_000
_NS_PER_TICK = 100

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateFileW.argtypes = LPCWSTR, DWORD, DWORD, LPVOID, DWORD, DWORD, HANDLE
_kernel.CreateFileW.restype = HANDLE
_kernel.GetFileInformationByHandleEx.argtypes = HANDLE, ctypes.c_int, LPVOID, DWORD
_kernel.CloseHandle.argtypes = (HANDLE,)


def _open(path: str, access: int, shared: int) -> int:
    handle: int = _kernel.CreateFileW(
        path, access, shared, None, _OPEN_EXISTING, _FOLDERS_TOO_AND_LINKS_THEMSELVES, None
    )
    if handle == HANDLE(-1).value:
        number = ctypes.get_last_error()
        raise OSError(None, ctypes.FormatError(number), path, number)
    return handle


def open_to_read(path: str) -> int:
    """Unlike `os.open`, this lets others rename or remove the file meanwhile."""
    return msvcrt.open_osfhandle(_open(path, _READ, _SHARE_ALL), os.O_RDONLY | os.O_NOINHERIT)


def is_refused_by_holder(error: OSError) -> bool:
    return error.winerror == _SHARING_VIOLATION


def has_writer(path: str) -> bool | None:
    """It opens the file for a moment on terms that allow no writer. None if that fails for another reason."""
    try:
        _kernel.CloseHandle(_open(path, _READ, _SHARE_ALL & ~_SHARE_WRITE))
    except OSError as error:
        return is_refused_by_holder(error) or None
    return False


def changed_ns(path: str) -> int | None:
    """When a file was last created, written or renamed. None if it cannot be asked."""
    try:
        handle = _open(path, _READ_ATTRIBUTES, _SHARE_ALL)
    except OSError:
        return None
    times = (ctypes.c_int64 * 5)()
    known = _kernel.GetFileInformationByHandleEx(handle, _FILE_BASIC_INFO, times, ctypes.sizeof(times))
    _kernel.CloseHandle(handle)
    created, _, written, changed, _ = times
    # A copy can inherit its original's time of change, and FAT keeps none.
    return (max(created, changed or written) - _TICKS_BEFORE_1970) * _NS_PER_TICK if known else None
