"""Whether an event loop that has put a plain function on a thread still waits for it.

Nothing stops the thread when that caller times out or is cancelled. Its write is then done, but the model hears of
a time-out, and would make it again.
"""

import inspect
import threading
from collections.abc import Callable
from typing import Any


class Caller:
    """Made on the thread, before the tool runs. Neither asyncio nor anyio has a public way to ask."""

    def __init__(self) -> None:
        self.has_given_up: Callable[[], bool] = lambda: False
        frame = None if threading.current_thread() is threading.main_thread() else inspect.currentframe()
        while frame := frame and frame.f_back:
            match frame.f_globals.get("__name__"), frame.f_code.co_name:
                case "concurrent.futures.thread", "run" if future := getattr(
                    frame.f_locals["self"], "future", None
                ):
                    self._hear_cancellation(future)
                case "anyio._backends._asyncio", "run" if future := frame.f_locals.get("future"):
                    self.has_given_up = future.cancelled

    def _hear_cancellation(self, future: Any) -> None:
        """asyncio tries to cancel the future, which leaves no trace on one that is running."""
        cancel = future.cancel

        def noted() -> bool:
            self.has_given_up = lambda: True
            return bool(cancel())

        future.cancel = noted
