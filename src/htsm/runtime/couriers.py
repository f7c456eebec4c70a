"""Delivering over the network, with a thread for each route that has mail.

No request waits for them: the other end may be slow, or may be a machine that is delivering to this one.
"""

import contextlib
import threading
import time
from collections.abc import Callable

from htsm.core.effects import is_due
from htsm.core.inputs import EffectAttempt
from htsm.core.retry_keys import digest
from htsm.errors import JournalError
from htsm.journal.journal import Journal
from htsm.text import storable

_CLOSING_SECONDS = 12.0


class Couriers:
    def __init__(
        self, journal: Journal, now: Callable[[], float], record: Callable[[EffectAttempt], None]
    ) -> None:
        self._journal, self._now, self._record = journal, now, record
        self._mutex = threading.Lock()
        self._threads: dict[str, threading.Thread] = {}
        self._asked: dict[str, bool] = {}
        """The routes that are to be looked at again, each with whether to ignore its back-off."""
        self._is_closed = False

    def start(self, route: str, hurry: bool) -> None:
        with self._mutex:
            self._asked[route] = hurry or self._asked.get(route, False)
            if route not in self._threads and not self._is_closed:
                thread = threading.Thread(target=self._run, args=(route,), name="htsm-courier", daemon=True)
                thread.start()
                self._threads[route] = thread

    def _run(self, route: str) -> None:
        while True:
            with self._mutex:
                if (hurry := self._asked.pop(route, None)) is None or self._is_closed:
                    del self._threads[route]
                    return
            with contextlib.suppress(JournalError, OSError):  # The mail stays queued for the next tick.
                self._deliver(route, hurry)

    def _deliver(self, route: str, hurry: bool) -> None:
        """One process at a time has a route, and a failure holds up all that is behind it. That keeps the order."""
        with contextlib.closing(self._journal.duty(f"route-{digest(route).encode().hex()}")) as duty:
            if not duty.acquire(wait=False):
                return
            try:
                while not self._is_closed and self._deliver_first(route, hurry, lambda: duty.is_held):
                    hurry = False
            finally:
                duty.release()

    def _deliver_first(self, route: str, hurry: bool, may_send: Callable[[], bool]) -> bool:
        from htsm.runtime.posting import post

        with self._journal.read() as view:
            config, effect = view.environment.config, next((each for _, each in view.outgoing(route)), None)
        if effect is None or not (hurry or is_due(effect.due, self._now())) or not may_send():
            return False
        try:
            attempt = EffectAttempt(effect.key, path=post(config, route, effect))
        except Exception as error:
            cause = str(error) if isinstance(error, OSError) else f"sending raised {type(error).__name__}"
            attempt = EffectAttempt(effect.key, error=storable(cause))
        self._record(attempt)
        return attempt.error is None

    def close(self) -> None:
        """A short command's mail should leave before it exits. What does not is sent by the next process."""
        give_up = time.monotonic() + _CLOSING_SECONDS
        with self._mutex:
            threads = list(self._threads.values())
        for thread in threads:
            thread.join(max(0.0, give_up - time.monotonic()))
        self._is_closed = True
