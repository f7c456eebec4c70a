"""Calling Python handlers: after the commit, outside the lock, each on a thread of its own."""

import contextlib
import threading
import time
from collections.abc import Callable, Coroutine, Iterator
from pathlib import Path

from htsm.core.effects import describe
from htsm.core.inputs import EffectAttempt
from htsm.core.records import Effect, Event
from htsm.errors import JournalError
from htsm.journal.journal import Journal
from htsm.os_compat.locks import FileLock
from htsm.text import brief, printable, storable

Handler = Callable[[Event], object]
_KEY_LENGTH = 20


class _CallUnderWay:
    """A file that names the call that a handler is in. It need only outlive the process, so it is never synced."""

    def __init__(self, path: Path) -> None:
        path.touch()
        self._file = open(path, "r+b", buffering=0)  # noqa: SIM115

    def left_behind(self) -> str:
        return self._file.read(_KEY_LENGTH).decode("ascii", "ignore").strip(" \0")

    def set(self, key: str) -> None:
        # A full disk must not be taken for the handler's failure.
        with contextlib.suppress(OSError):
            self._file.seek(0)
            self._file.write(key.ljust(_KEY_LENGTH).encode())

    @contextlib.contextmanager
    def of(self, key: str) -> Iterator[None]:
        self.set(key)
        try:
            yield
        finally:
            self.set("")

    def close(self) -> None:
        self._file.close()


class Handlers:
    """One handler's calls run one at a time, in order, in whichever process holds that handler's lock."""

    def __init__(
        self, journal: Journal, now: Callable[[], float], record_attempt: Callable[[EffectAttempt], None]
    ) -> None:
        self._journal, self._now, self._record_attempt = journal, now, record_attempt
        self._functions: dict[str, Handler] = {}
        self._mutex = threading.Lock()
        self._threads: dict[str, threading.Thread] = {}
        self._began: dict[str, float] = {}
        self._wanted: set[str] = set()

    def __contains__(self, name: str) -> bool:
        return name in self._functions

    @property
    def is_calling(self) -> bool:
        """Whether this is a handler's thread."""
        with self._mutex:
            return threading.current_thread() in self._threads.values()

    def add(self, name: str, function: Handler) -> None:
        self._functions[name] = function

    def remove(self, name: str) -> None:
        self._functions.pop(name, None)

    def start(self) -> None:
        """Set every handler that has a due call going."""
        for name in list(self._functions):
            if self._next(name):
                with self._mutex:
                    self._wanted.add(name)
                    if name not in self._threads:
                        thread = threading.Thread(
                            target=self._work, args=(name,), name=f"htsm {name}", daemon=True
                        )
                        self._threads[name], self._began[name] = thread, time.monotonic()
                        thread.start()

    def wait(self, patience: float | None = None) -> None:
        """Wait for running handlers; with `patience`, only until they have run that many seconds."""
        with self._mutex:
            running = [(thread, self._began[name]) for name, thread in self._threads.items()]
        for thread, began in running:
            if thread is not threading.current_thread():
                thread.join(None if patience is None else max(0.0, began + patience - time.monotonic()))

    def _next(self, name: str) -> Effect | None:
        now = self._now()
        with self._journal.read() as view:
            return view.next_call(name, now)

    def _work(self, name: str) -> None:
        from hashlib import blake2b

        lock = FileLock(
            self._journal.path.with_name(f"handler-{blake2b(name.encode(), digest_size=8).hexdigest()}")
        )
        while True:
            with self._mutex:
                if name not in self._wanted:
                    del self._threads[name]
                    return
                self._wanted.remove(name)
            # A call whose result cannot be recorded stays queued, and a later tick repeats it.
            with contextlib.suppress(JournalError, OSError), contextlib.closing(lock):
                if lock.acquire(wait=False):
                    try:
                        with contextlib.closing(_CallUnderWay(lock.path.with_suffix(".call"))) as under_way:
                            self._make_calls(name, under_way)
                    finally:
                        lock.release()

    def _make_calls(self, name: str, under_way: _CallUnderWay) -> None:
        if key := under_way.left_behind():
            # Otherwise a call that kills its process would be first again at every start.
            self._record_attempt(EffectAttempt(key, "its process ended during the call", died=True))
            under_way.set("")
        while (call := self._next(name)) and call.event and (function := self._functions.get(name)):
            self._run(function, call, call.event, under_way)

    def _run(self, function: Handler, call: Effect, event: Event, under_way: _CallUnderWay) -> None:
        try:
            with under_way.of(call.key):
                result = function(event)
                if isinstance(result, Coroutine):
                    import asyncio

                    asyncio.run(result)
        except BaseException as error:
            cause = storable(brief(f"{type(error).__name__}: {error}", 500))
            try:
                self._record_attempt(EffectAttempt(call.key, cause))
            finally:
                self._log(call, error)
        else:
            self._record_attempt(EffectAttempt(call.key))

    def _log(self, call: Effect, error: BaseException) -> None:
        """Python prints these levels on standard error even when the program has set up no logging."""
        import logging

        with self._journal.read() as view:
            after = view.effect(call.key)
        if after and after.due is None:
            level, then = logging.ERROR, f"It has no attempts left, and waits in /pending as {after.n}."
        else:
            level, then = logging.WARNING, "It will be tried again." if after else "It has been given up."
        logging.getLogger("htsm").log(
            level, "The %s failed (call %s). %s", printable(describe(call)), call.key, then, exc_info=error
        )
