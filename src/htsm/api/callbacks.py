"""Running an AsyncMachine's handlers on the application's event loop, with its context variables."""

import asyncio
import concurrent.futures
import contextlib
import inspect
from collections.abc import Awaitable, Callable, Iterator
from contextvars import Context, ContextVar, copy_context
from typing import Any

from htsm.core.facts import EffectQueued
from htsm.core.records import Event
from htsm.runtime.handlers import Handler
from htsm.runtime.step import StepResult

_REMEMBERED = 10_000
"""Calls whose variables are kept. A batch that is undone, or another process, can leave one unclaimed."""
_CHECK_LOOP = 0.5

_running: ContextVar[list["Callbacks"]] = ContextVar("htsm callback")


class Callbacks:
    """A handler sees the variables from where it was registered, and over them those of its cause.

    The cause is the task whose command made the action. For mail, a timer or a call left by an earlier
    process, it is the task that is in `tick` or `serve` just then, if one is.
    """

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._names: set[str] = set()
        self._ticking: list[Context] = []
        self._causes: dict[str, Context] = {}

    @property
    def is_inside(self) -> bool:
        """Whether the caller is a callback that a thread of the machine is waiting for."""
        return self in _running.get([])

    def follow_loop(self) -> None:
        """Move to the caller's loop if the one that opened the machine has ended, as between two asyncio.run."""
        if self._loop.is_closed():
            self._loop = asyncio.get_running_loop()

    @contextlib.contextmanager
    def ticking(self) -> Iterator[None]:
        """Make the calling task, for this block only, the cause of the calls that have no other."""
        variables = copy_context()
        self._ticking = [*self._ticking, variables]
        try:
            yield
        finally:
            self._ticking = [each for each in self._ticking if each is not variables]

    def remember(self, variables: Context, step: StepResult) -> None:
        """Keep a command's variables for the handler calls that it caused. It runs under the journal's lock."""
        if not step.has_effects:
            return
        for entry in step.entries:
            for fact in entry.facts:
                if type(fact) is EffectQueued and fact.effect.handler in self._names:
                    self._causes[fact.effect.key] = variables
        if len(self._causes) > _REMEMBERED:
            for key in list(self._causes)[: -_REMEMBERED // 2]:
                self._causes.pop(key, None)

    def wrap(self, name: str, function: Handler) -> Handler:
        """A handler that the machine can call from one of its own threads."""
        registered = copy_context()
        self._names.add(name)

        def handler(event: Event) -> None:
            variables = registered.copy()
            cause = self._causes.get(event.key, [Context(), *self._ticking][-1])
            for variable, value in cause.items():
                variables.run(variable.set, value)
            variables.run(self.call, function, event)
            self._causes.pop(event.key, None)

        return handler

    def call(self, function: Callable[[Any], object], argument: object) -> None:
        """From a thread of the machine: call a function, and if it is async, wait while the loop runs it."""
        running = [self]
        token = _running.set(running)
        try:
            if inspect.isawaitable(result := function(argument)):
                self._wait_for(result)
        finally:
            running.clear()  # A task that it started has a copy of the variable, and is no longer inside.
            _running.reset(token)

    def _wait_for(self, awaitable: Awaitable[object]) -> None:
        async def run() -> None:
            try:
                await awaitable
            except SystemExit as error:  # In a task, this would end the application's loop.
                raise RuntimeError(f"it called exit({error.code!r})") from error

        loop = self._loop
        future = asyncio.run_coroutine_threadsafe(run(), loop)
        while not concurrent.futures.wait([future], _CHECK_LOOP).done and not future.cancelled():
            if loop.is_closed():
                raise RuntimeError("the event loop closed before the handler ended")
        future.result()
