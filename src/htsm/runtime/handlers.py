"""Calling Python handlers: after the commit, outside the lock, each on a thread of its own."""

import contextlib
import threading
import time
from collections.abc import Callable, Coroutine

from htsm.core.effects import describe
from htsm.core.inputs import EffectAttempt
from htsm.core.records import Effect, Event
from htsm.errors import JournalError
from htsm.journal.duties import Duty
from htsm.journal.journal import Journal
from htsm.text import brief, printable, storable

Handler = Callable[[Event], object]


class Handlers:
    """One handler's calls run one at a time, in order, in whichever process has that handler's duty."""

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
            if self._next(name, latest=False):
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

    def _next(self, name: str, latest: bool = True) -> Effect | None:
        now = self._now()
        with self._journal.read(latest) as view:
            return view.next_call(name, now)

    def _work(self, name: str) -> None:
        from hashlib import blake2b

        duty = self._journal.duty(f"handler-{blake2b(name.encode(), digest_size=8).hexdigest()}")
        while True:
            with self._mutex:
                if name not in self._wanted:
                    del self._threads[name]
                    return
                self._wanted.remove(name)
            # A call whose result cannot be recorded stays queued, and a later tick repeats it.
            with contextlib.suppress(JournalError, OSError), contextlib.closing(duty):
                if duty.acquire(wait=False):
                    try:
                        self._make_calls(name, duty)
                    finally:
                        duty.release()

    def _make_calls(self, name: str, duty: Duty) -> None:
        if key := duty.left_behind():
            # Otherwise a call that kills its process would be first again at every start.
            self._record_attempt(EffectAttempt(key, "its process ended during the call", died=True))
            duty.note("")
        while (call := self._next(name)) and call.event and (function := self._functions.get(name)):
            duty.note(call.key)
            if not duty.is_held:
                return
            self._run(function, call, call.event, duty)

    def _run(self, function: Handler, call: Effect, event: Event, duty: Duty) -> None:
        try:
            try:
                result = function(event)
                if isinstance(result, Coroutine):
                    import asyncio

                    asyncio.run(result)
            finally:
                # That the call was made is worth recording even if the duty has passed to another replica.
                with contextlib.suppress(JournalError):
                    duty.note("")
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
