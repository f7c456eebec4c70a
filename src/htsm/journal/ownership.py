"""Who may use an open journal: not a forked child, and not a task that has strayed into another's transaction."""

import sys
import threading
import weakref
from contextvars import ContextVar
from pathlib import Path
from typing import Protocol

from htsm.errors import JournalError, UsageError
from htsm.os_compat.forks import after_fork_in_child, around_fork

_PAUSE = 2.0
"""How long a fork waits for other threads to finish with a journal."""


class Shared(Protocol):
    """What this needs of a journal."""

    path: Path
    inherited: bool

    def pause(self, seconds: float) -> bool:
        """Keep other threads out until `resume`, and say whether nothing is under way."""

    def resume(self) -> None: ...

    def disconnect(self) -> None: ...


_open: "weakref.WeakSet[Shared]" = weakref.WeakSet()
_forking = threading.Lock()
_paused: list[Shared] = []
_from_parent: dict[Shared, bool] = {}
"""In a child, each journal that was open at the fork, and whether it was idle. This keeps them from being closed."""


def adopt(journal: Shared) -> None:
    """Call this before a journal connects.

    SQLite keeps one record of a file's locks for the whole process. A child that still had its parent's
    connection would think that it holds locks which it does not, and so that connection is closed first.
    """
    for other, idle in list(_from_parent.items()):
        if other.path == journal.path:
            if not idle:
                raise JournalError(
                    f"This process was forked in the middle of a transaction on {journal.path}, so it cannot use "
                    'that journal. Fork outside any batch, or start workers with the method "spawn".',
                    "forked",
                )
            other.disconnect()
            del _from_parent[other]
    _open.add(journal)


def abandon(journal: Shared) -> None:
    _open.discard(journal)


def forked() -> JournalError:
    return JournalError(
        "This machine was opened before the process forked, and a journal cannot be shared that way. "
        "Open it again in this process, with Machine.open.",
        "forked",
    )


def _before_fork() -> None:
    _forking.acquire()
    _paused[:] = [journal for journal in list(_open) if journal.pause(_PAUSE)]


def _in_parent() -> None:
    while _paused:
        _paused.pop().resume()
    _forking.release()


def _in_child() -> None:
    for journal in list(_open):
        journal.inherited = True
        _from_parent[journal] = journal in _paused
    _open.clear()
    _paused.clear()
    _forking.release()


around_fork(_before_fork, _in_parent)
after_fork_in_child(_in_child)

_blocks: ContextVar[tuple[object, ...]] = ContextVar("htsm blocks", default=())


class Block:
    """A `with` block that keeps a transaction open, and so may span an `await` that lets other tasks run."""

    def __init__(self) -> None:
        asyncio = sys.modules.get("asyncio")
        self._in_loop = asyncio is not None and asyncio._get_running_loop() is not None
        if self._in_loop:
            _blocks.set((*_blocks.get(), self))

    def has_caller(self) -> bool:
        """Whether the running task is the one that opened the block, or was started inside it."""
        return not self._in_loop or self in _blocks.get()

    def end(self) -> None:
        if self._in_loop:
            _blocks.set(tuple(block for block in _blocks.get() if block is not self))


def intruding() -> UsageError:
    return UsageError(
        "Another task is inside batch() on this thread, and this would be undone if that were. Nothing was done. "
        "Do not await inside Machine.batch(); AsyncMachine.batch() allows it.",
        "in_batch",
    )
