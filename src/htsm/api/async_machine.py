"""The AsyncMachine: a Machine for asyncio, which never blocks the event loop."""

import asyncio
import contextlib
import inspect
from collections.abc import AsyncIterator, Callable, Coroutine, Generator, Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Self

from htsm.api import subscribing
from htsm.api.actor import context_of
from htsm.api.async_actor import AsyncActor
from htsm.api.callbacks import Callbacks
from htsm.api.machine import H, Machine, check_on_tick, closed_by_handler, closed_in_batch
from htsm.api.workers import T, Workers
from htsm.core.registers import Subscription
from htsm.errors import ArgumentError, UsageError
from htsm.runtime import batches
from htsm.runtime.clock import Clock
from htsm.runtime.home import StrPath
from htsm.runtime.tick import Tick

if TYPE_CHECKING:
    from htsm.api.gate import Gate


def _documented_as(original: Callable[..., object]) -> Callable[[T], T]:
    def copy(method: T) -> T:
        method.__doc__ = original.__doc__
        return method

    return copy


class _Opening(Coroutine[Any, Any, "AsyncMachine"]):
    """What `AsyncMachine.open` returns: a coroutine that also works in `async with`."""

    def __init__(self, opening: Coroutine[Any, Any, "AsyncMachine"]) -> None:
        self._opening = opening

    def __await__(self) -> Generator[Any, None, "AsyncMachine"]:
        return self._opening.__await__()

    def send(self, value: Any) -> Any:
        return self._opening.send(value)

    def throw(self, *error: Any) -> Any:
        return self._opening.throw(*error)

    def close(self) -> None:
        self._opening.close()

    async def __aenter__(self) -> "AsyncMachine":
        self._machine = await self._opening
        return self._machine

    async def __aexit__(self, *_: object) -> None:
        await self._machine.close()


class AsyncMachine(AsyncActor):
    """A machine, driven as its operator from asyncio. Get one from `AsyncMachine.open`.

    It has the methods of `Machine`, with the same arguments. All are awaited, except `acting`, `on`,
    `on_waiting` and `batch`. An `async def` handler runs on the loop that opened the machine, and a plain one
    on a thread.
    """

    def __init__(self, machine: Machine) -> None:
        if not isinstance(machine, Machine):
            raise ArgumentError('An AsyncMachine is opened, not made. Use await AsyncMachine.open("FOLDER").')
        super().__init__(
            context_of(machine), Workers(context_of(machine).runtime), Callbacks(asyncio.get_running_loop())
        )
        self._machine = machine
        self._serving = False

    @classmethod
    @_documented_as(Machine.open)
    def open(
        cls,
        home: StrPath | None = None,
        *,
        env: StrPath | None = None,
        id: str | None = None,
        journal: str | None = None,
        clock: Clock | None = None,
    ) -> _Opening:
        async def opening() -> AsyncMachine:
            return cls(
                await asyncio.to_thread(Machine.open, home, env=env, id=id, journal=journal, clock=clock)
            )

        return _Opening(opening())

    @_documented_as(Machine.acting)
    def acting(
        self,
        role: Literal["operator", "model"] = "operator",
        thread: str | None = None,
        *,
        session: str | None = None,
    ) -> AsyncActor:
        return AsyncActor(
            context_of(self._machine.acting(role, thread, session=session)), self._workers, self._callbacks
        )

    @_documented_as(Machine.gate)
    async def gate(
        self,
        tools: "Iterable[Callable[..., Any]] | Mapping[str, Callable[..., Any]]",
        *,
        thread: str = "main",
        principal: str | None = None,
        rejections: tuple[type[Exception], ...] = (),
        wait: float = 0.0,
        context: "Mapping[str, Any] | None" = None,
    ) -> "Gate":
        return await self._workers.call(
            partial(
                self._machine.gate,
                tools,
                thread=thread,
                principal=principal,
                rejections=rejections,
                wait=wait,
                context=context,
            )
        )

    @_documented_as(Machine.on)
    def on(
        self, verb: str = "*", *, name: str | None = None, kind: str | None = None, state: str | None = None
    ) -> Callable[[H], H]:
        return self._registering(subscribing.subscription(verb, name, kind, state), name)

    @_documented_as(Machine.on_waiting)
    def on_waiting(self, *, name: str | None = None) -> Callable[[H], H]:
        return self._registering(subscribing.to_waiting(name), name)

    def _registering(self, wanted: Subscription, name: str | None) -> Callable[[H], H]:
        handlers = self._context.runtime.handlers

        def register(function: H) -> H:
            known_as = subscribing.handler_name(handlers, function, name)
            handlers.add(known_as, self._callbacks.wrap(known_as, function))
            # A decorator cannot be awaited, so the name is stored in the background, ahead of any later call.
            self._workers.start_unawaited(partial(subscribing.subscribe, self._context, known_as, wanted))
            return function

        return register

    @_documented_as(Machine.off)
    async def off(self, name: str) -> None:
        await self._workers.call(partial(self._machine.off, name))

    @contextlib.asynccontextmanager
    async def batch(self) -> AsyncIterator[None]:
        """Commit the commands of an `async with` block as one transaction, and deliver their mail afterwards.

        It takes in the commands of this task, and of the tasks that are started inside the block. Other
        writers wait meanwhile. Nothing is durable until the block ends; an exception undoes all of it.
        """
        await self._workers.catch_up()
        async with batches.batch(self._context.runtime):
            yield

    @_documented_as(Machine.tick)
    async def tick(self, *, patience: float | None = 1.0) -> Tick:
        self._callbacks.follow_loop()
        if self._callbacks.is_inside:
            # A handler that waited for handlers would be waiting for itself.
            return await self._workers.call(partial(self._machine.tick, patience=0.0))
        with self._callbacks.ticking():
            return await self._workers.call_on_own_thread(partial(self._machine.tick, patience=patience))

    async def serve(self, on_tick: Callable[[Tick], object] | None = None) -> None:
        """Watch the inbox and keep ticking, until this is cancelled or `stop` or `close` is called.

        Args:
            on_tick: Called on the loop after each tick. It may be `async`.
        """
        check_on_tick(on_tick)
        if self._serving:
            raise UsageError("This machine is being served already. One task is enough.")
        reporting: asyncio.Task[Any] | None = None

        async def report(tick: Tick) -> None:
            nonlocal reporting
            reporting = asyncio.current_task()
            if on_tick and inspect.isawaitable(result := on_tick(tick)):
                await result

        def end() -> None:
            self._machine.stop()
            if reporting:
                reporting.cancel()

        self._callbacks.follow_loop()
        serve = partial(self._machine.serve, partial(self._callbacks.call, report) if on_tick else None)
        self._serving = True
        try:
            with self._callbacks.ticking():
                await self._workers.call_on_own_thread(serve, end)
        finally:
            self._serving = False

    @_documented_as(Machine.stop)
    async def stop(self) -> None:
        self._machine.stop()

    async def close(self) -> None:
        """Close the journal, once the commands under way and the handlers' due calls have ended."""
        if self._callbacks.is_inside:
            raise closed_by_handler()
        if batches.thread_of_batch(self._context.runtime):
            raise closed_in_batch()
        try:
            await self._workers.finish()
        finally:
            await self._workers.call_on_own_thread(self._machine.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
