"""Running a program under a time limit, and ending everything that it started."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

ENDING_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
"""What asks a process to end, other than Ctrl-C. Windows has no signal for a closed terminal."""

_POLL = 0.1
_LINGER = 1.0
"""Seconds to wait for the end of the output, which a daemon left running can hold open for ever."""


def run_limited(
    arguments: Sequence[str], folder: Path, limit: float, keep: int, cancelled: threading.Event | None = None
) -> tuple[int | None, bytes]:
    """Give the exit status, None if time ran out or it was cancelled, and the last `keep` bytes of its output.

    No shell is involved. Raises OSError if the program cannot be started.
    """
    program = arguments[0]
    # Windows looks for a relative path from our own folder, and finds `npm.cmd` only by its full name.
    program = str(folder.absolute() / program) if os.path.dirname(program) else program
    if sys.platform == "win32":
        program = shutil.which(program) or program
    process = subprocess.Popen(
        [program, *arguments[1:]],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        bufsize=0,
        start_new_session=True,
    )
    output = bytearray()

    def collect() -> None:
        assert process.stdout
        with process.stdout as stream:
            while chunk := stream.read(65536):
                output.extend(chunk)
                del output[:-keep]

    reader = threading.Thread(target=collect, daemon=True)
    reader.start()
    status, deadline = None, time.monotonic() + limit
    try:
        with _ended_with_us(process.pid):
            while status is None and time.monotonic() < deadline and not (cancelled and cancelled.is_set()):
                with contextlib.suppress(subprocess.TimeoutExpired):
                    status = process.wait(min(_POLL, limit))
    finally:
        # This runs on Ctrl-C too, because that signal does not reach a process in a session of its own.
        if status is None:
            _kill_tree(process.pid)
            process.kill()
            process.wait()
    reader.join(_LINGER)
    return status, bytes(output)


if sys.platform == "win32":

    @contextlib.contextmanager
    def _ended_with_us(pid: int) -> Iterator[None]:
        """Put the process in a job, which Windows ends if this process dies while it holds the job."""
        import ctypes
        import struct
        from ctypes.wintypes import HANDLE

        kernel = ctypes.WinDLL("kernel32")
        kernel.CreateJobObjectW.restype = kernel.OpenProcess.restype = HANDLE
        job, process = (
            HANDLE(kernel.CreateJobObjectW(None, None)),
            HANDLE(kernel.OpenProcess(0x101, False, pid)),
        )

        def set_limits(flags: int) -> None:
            limits = struct.pack("16xI", flags).ljust(144 if sys.maxsize > 1 << 32 else 112, b"\0")
            kernel.SetInformationJobObject(job, 9, limits, len(limits))  # JobObjectExtendedLimitInformation

        set_limits(0x2000)  # JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
        kernel.AssignProcessToJobObject(job, process)
        try:
            yield
        finally:
            set_limits(0)
            kernel.CloseHandle(process)
            kernel.CloseHandle(job)

    def _kill_tree(pid: int) -> None:
        with contextlib.suppress(OSError):
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(pid)], capture_output=True)

else:

    @contextlib.contextmanager
    def _ended_with_us(pid: int) -> Iterator[None]:
        """Have a shell kill the process's group if this process dies, which closes the shell's input."""
        command = ["/bin/sh", "-c", f"read line || kill -s KILL -- -{pid}"]
        quiet = subprocess.DEVNULL
        watcher = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
        )
        try:
            yield
        finally:
            watcher.communicate(b"\n")

    def _kill_tree(pid: int) -> None:
        """Kill the process's group, and any descendants that have left the group."""
        with contextlib.suppress(OSError):
            # Stop the group first, so that it cannot start more processes while they are listed.
            os.killpg(pid, signal.SIGSTOP)
        children: dict[int, list[int]] = {}
        for child, parent in _parents().items():
            children.setdefault(parent, []).append(child)
        tree = [pid]
        for member in tree:
            tree += children.pop(member, [])
        for member in tree:
            # A group has the ID of the process that began it, so killpg reaches only a descendant's group.
            for kill in (os.killpg, os.kill):
                with contextlib.suppress(OSError):
                    kill(member, signal.SIGKILL)

    def _parents() -> dict[int, int]:
        parents = {}
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with contextlib.suppress(OSError, IndexError):
                parents[int(stat.parent.name)] = int(stat.read_bytes().rpartition(b")")[2].split()[1])
        if not parents:
            with contextlib.suppress(OSError):
                listing = subprocess.run(["ps", "-A", "-o", "pid=", "-o", "ppid="], capture_output=True)
                numbers = [int(word) for word in listing.stdout.split()]
                parents = dict(zip(numbers[::2], numbers[1::2], strict=True))
        return parents
