"""A process that keeps the machine open, since to load htsm takes a dozen times as long as to start Python.

It holds nothing that a verdict depends on. A hook that finds none judges the call itself, and starts one.
"""

import contextlib
import os
import sys
import time
from pathlib import Path

from htsm.accepted import Accepted
from htsm.api.machine import Machine
from htsm.hooks.guard import adapter
from htsm.hooks.guard.entrance import ANSWERED, socket_of
from htsm.hooks.reading import Event
from htsm.os_compat import listening, local_sockets
from htsm.os_compat.locks import FileLock
from htsm.runtime.home import journal_file

VARIABLE = "HTSM_RESIDENT"
_IDLE = 180.0


def start(home: Path) -> None:
    accepted = Accepted(home)
    if os.environ.get(VARIABLE) != "0" and local_sockets.can_listen(socket_of(accepted)):
        with contextlib.suppress(OSError):
            # Not from the project's folder, where Python would find the project's modules first.
            command = [sys.executable, "-m", "htsm", "hook", "--resident", "--home", str(home)]
            listening.start_apart(command, accepted.folder)


def serve(home: Path) -> None:
    """Until no hook has come for a while, or the journal or the user's record is gone."""
    accepted, last = Accepted(home), time.monotonic()
    path = socket_of(accepted)
    with contextlib.closing(FileLock(Path(f"{path}.lock"))) as lock:
        if not lock.acquire(wait=False):
            return
        with Machine.open(home) as machine:
            opened = _identity(home)

            def answer(question: bytes) -> bytes:
                nonlocal last
                last, (agent, _, data) = time.monotonic(), question.partition(b"\n")
                return ANSWERED + adapter.answer(machine, Event(data, agent.decode())).encode()

            def goes_on() -> bool:
                is_same = accepted.file is not None and os.path.exists(path) and _identity(home) == opened
                return is_same and time.monotonic() - last < _IDLE

            listening.listen(path, answer, goes_on)


def _identity(home: Path) -> int | None:
    try:
        return journal_file(home).stat().st_ino
    except OSError:
        return None
