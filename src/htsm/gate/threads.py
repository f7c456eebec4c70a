"""Tools that run on a thread, which no time-out or cancellation can stop.

Such a write must keep its locks until the thread ends, and what it then returns settles its outcome.
"""

import contextlib
import functools
import inspect
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeVar, cast

from htsm.gate.exceptions import NotStarted

F = TypeVar("F", bound=Callable[..., Any])


class Late(NamedTuple):
    """How a thread's function ended."""

    value: Any
    error: BaseException | None
    is_runner: bool
    """It was the toolbox's runner, rather than the user's own function inside that."""


def _for_a_future(function: Callable[[], Any]) -> Any:
    """A future of asyncio's cannot take StopIteration, and would never end."""
    try:
        return function()
    except StopIteration as error:
        raise RuntimeError("the tool raised StopIteration") from error


class ToolThreads(ThreadPoolExecutor):
    """For an event loop that runs one tool."""

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return super().submit(_for_a_future, functools.partial(function, *args, **kwargs))


class Watch:
    """The threads of one run of a tool."""

    def __init__(self) -> None:
        self._mutex = threading.Lock()
        self._running, self._is_closed, self.has_begun = 0, False, False
        self._last: Late | None = None
        self._then: Callable[[Late], None] | None = None

    @contextlib.contextmanager
    def current(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            with contextlib.suppress(ValueError):  # A coroutine that is dropped is closed in another context.
                _current.reset(token)

    def run(self, function: Callable[[], Any], is_runner: bool = True) -> Any:
        with self._mutex:
            if self._is_closed:
                raise NotStarted("its caller gave up before it began")
            self._running, self.has_begun = self._running + 1, True
        try:
            value = _for_a_future(function)
        except BaseException as error:
            self._end(Late(None, error, is_runner))
            raise
        self._end(Late(value, None, is_runner))
        return value

    def _end(self, late: Late) -> None:
        with self._mutex:
            self._running, self._last = self._running - 1, late
            then = None if self._running else self._then
        if then:
            then(late)

    def close(self) -> bool:
        """Let no more threads begin, and say whether any is still running."""
        with self._mutex:
            self._is_closed = True
            return bool(self._running)

    def when_ended(self, then: Callable[[Late], None]) -> None:
        """For a watch that was closed while a thread ran. If that has ended since, `then` is called at once."""
        with self._mutex:
            self._then, late = then, None if self._running else self._last
        if late:
            then(late)


_current: ContextVar[Watch | None] = ContextVar("htsm watch", default=None)


def watched(function: F) -> F:
    """For a user's plain function that a framework will run on a thread, with the caller's context variables."""
    if inspect.iscoroutinefunction(function):
        return function

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        watch, run = _current.get(), functools.partial(function, *args, **kwargs)
        return run() if watch is None else watch.run(run, is_runner=False)

    return cast(F, wrapper)
