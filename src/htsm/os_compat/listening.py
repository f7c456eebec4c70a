"""The other end of `local_sockets`, and starting a process to be that."""

import contextlib
import os
import socket
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

_LOOKS_EVERY = 1.0


def start_apart(command: list[str], folder: str) -> None:
    """The process outlives this one, and holds none of its streams open."""
    quiet = subprocess.DEVNULL
    subprocess.Popen(command, cwd=folder, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)


def listen(path: str, answer: Callable[[bytes], bytes], goes_on: Callable[[], bool]) -> None:
    """Answer each question on a thread, while `goes_on`, which is asked before each and once a second."""
    if sys.platform == "win32":
        return

    def serve(connection: socket.socket) -> None:
        with connection, connection.makefile("rb") as question:
            connection.sendall(answer(question.read()))

    with contextlib.suppress(FileNotFoundError):
        os.remove(path)
    with ThreadPoolExecutor(32) as threads, socket.socket(socket.AF_UNIX) as server:
        server.bind(path)
        server.listen(128)
        server.settimeout(_LOOKS_EVERY)
        while True:
            connection = None
            with contextlib.suppress(TimeoutError):
                connection = server.accept()[0]
            if not goes_on():
                break
            if connection:
                threads.submit(serve, connection)
        if connection:
            connection.close()
        with contextlib.suppress(FileNotFoundError):
            os.remove(path)
