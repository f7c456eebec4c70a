"""Whether an event loop that has put a plain function on a thread still waits for it.

Nothing stops the thread when that caller times out or is cancelled. Its write is then done, but the model hears of
a time-out, and would make it again.
"""

import asyncio
import contextlib
import inspect
import math
import sys
import threading
import time
from concurrent.futures import CancelledError, Future
from typing import Any

_TO_GET_BACK = 0.05
"""An answer that comes this close to its caller's deadline may miss it."""


class Caller:
    """Made on the thread, before the tool runs."""

    def __init__(self) -> None:
        self._deadline = math.inf
        if threading.current_thread() is threading.main_thread():
            return
        if future := _future_of_this_thread():
            self._hear_cancellation(future)
        elif anyio := sys.modules.get("anyio"):
            self._ask_for_deadline(anyio)

    def _hear_cancellation(self, future: Any) -> None:
        """asyncio tries to cancel the future, which leaves no trace on one that is running."""
        cancel = future.cancel

        def noted() -> bool:
            self._deadline = -math.inf
            return bool(cancel())

        future.cancel = noted

    def _ask_for_deadline(self, anyio: Any) -> None:
        async def deadline() -> float:
            return float(time.monotonic() + anyio.current_effective_deadline() - anyio.current_time())

        with contextlib.suppress(RuntimeError):  # It is no thread of anyio's.
            try:
                self._deadline = anyio.from_thread.run(deadline)
            except (asyncio.CancelledError, CancelledError):
                self._deadline = -math.inf

    @property
    def has_given_up(self) -> bool:
        return time.monotonic() > self._deadline - _TO_GET_BACK


def _future_of_this_thread() -> Future[Any] | None:
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        is_of_a_pool = frame.f_globals.get("__name__") == "concurrent.futures.thread"
        if is_of_a_pool and isinstance(future := getattr(frame.f_locals.get("self"), "future", None), Future):
            return future
    return None
