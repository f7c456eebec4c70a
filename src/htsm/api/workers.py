"""The threads on which an AsyncMachine does everything that could block an event loop.

There is a pool for each sort of call, so that calls which wait for the lock never leave reads without a thread.
"""

import asyncio
import contextlib
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from typing import Any, NamedTuple, TypeVar

from htsm.commands.context import Context, R
from htsm.commands.dispatch import can_share_a_commit, execute, execute_together
from htsm.commands.results import Result
from htsm.commands.spec import Command
from htsm.commands.table import spec_of
from htsm.runtime.batches import thread_of_batch
from htsm.runtime.runtime import Runtime

T = TypeVar("T")
_THREADS = 32
_Waiting = tuple[Context, Command[Any], "asyncio.Future[Any]"]


class _Pools(NamedTuple):
    reads: ThreadPoolExecutor
    requests: ThreadPoolExecutor
    others: ThreadPoolExecutor

    @classmethod
    def make(cls) -> "_Pools":
        return cls(*(ThreadPoolExecutor(_THREADS, f"htsm-{name}") for name in cls._fields))

    def shut_down(self) -> None:
        for pool in self:
            pool.shutdown()


class Workers:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._pools = _Pools.make()
        self._gathering: dict[asyncio.AbstractEventLoop, list[_Waiting]] = {}
        self._unawaited: list[Future[None]] = []

    def start_unawaited(self, function: Callable[[], None]) -> None:
        """Start a call for code that cannot await. Later calls wait for it, and the first raises its error."""
        self._unawaited.append((thread_of_batch(self._runtime) or self._pools.others).submit(function))

    async def catch_up(self) -> None:
        """Wait for the unawaited calls, unless the caller is in a batch, which they may be waiting for."""
        while self._unawaited and not thread_of_batch(self._runtime):
            first = self._unawaited[0]
            try:
                await asyncio.shield(asyncio.wrap_future(first))
            finally:
                if first.done() and first in self._unawaited:
                    self._unawaited.remove(first)

    async def call(self, function: Callable[[], T], only_reads: bool = False) -> T:
        await self.catch_up()
        pool = thread_of_batch(self._runtime) or (self._pools.reads if only_reads else self._pools.others)
        return await asyncio.wrap_future(pool.submit(copy_context().run, function))

    async def call_on_own_thread(self, function: Callable[[], T], end: Callable[[], None] | None = None) -> T:
        """For a call that waits for handlers or for ever, and so must not take a thread that they may need.

        If the caller is cancelled, `end` is to make the call return, and that is waited for.
        """
        if thread_of_batch(self._runtime):
            return await self.call(function)
        await self.catch_up()
        future: Future[T] = Future()
        # A daemon, unlike a pool's threads, so that a machine that is still serving lets the process exit.
        threading.Thread(target=copy_context().run, args=(_run_into, future, function), daemon=True).start()
        running = asyncio.wrap_future(future)
        running.add_done_callback(
            lambda it: it.cancelled() or it.exception()
        )  # Nobody may be left to read it.
        try:
            return await asyncio.shield(running)
        except asyncio.CancelledError:
            if end and not running.done():
                end()
                await asyncio.wait([running])
            raise

    async def execute(self, context: Context, command: Command[R]) -> R:
        """Commands that tasks make in one turn of the loop go to a thread together, and share a commit."""
        if not can_share_a_commit(command) or thread_of_batch(self._runtime):
            return await self.call(partial(execute, context, command), spec_of(command).read_only)
        if self._unawaited:
            await self.catch_up()
        loop = asyncio.get_running_loop()
        if loop not in self._gathering:
            self._gathering[loop] = []
            loop.call_soon(self._start_gathered, loop)
        answer: asyncio.Future[R] = loop.create_future()
        self._gathering[loop].append((context, command, answer))
        return await answer

    def _start_gathered(self, loop: asyncio.AbstractEventLoop) -> None:
        if group := [waiting for waiting in self._gathering.pop(loop) if not waiting[2].cancelled()]:
            self._pools.requests.submit(_execute_group, loop, group)

    async def finish(self) -> None:
        """Wait for the calls that have been made so far. Later ones, such as a handler's, still work."""
        await asyncio.sleep(0)  # Commands that are being gathered start first.
        old, self._pools = self._pools, _Pools.make()
        await self.call_on_own_thread(old.shut_down)


def _run_into(future: Future[T], function: Callable[[], T]) -> None:
    future.set_running_or_notify_cancel()
    try:
        future.set_result(function())
    except BaseException as error:
        future.set_exception(error)


def _execute_group(loop: asyncio.AbstractEventLoop, group: list[_Waiting]) -> None:
    def hand_over(answers: dict[int, Result | Exception]) -> None:
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(_wake, group, answers)

    try:
        for answers in execute_together([(context, command) for context, command, _ in group]):
            hand_over(answers)
    except Exception as error:
        hand_over(dict.fromkeys(range(len(group)), error))


def _wake(group: list[_Waiting], answers: dict[int, Result | Exception]) -> None:
    for place, answer in sorted(answers.items()):
        waiter = group[place][2]
        if waiter.done():
            continue
        if isinstance(answer, Exception):
            waiter.set_exception(answer)
        else:
            waiter.set_result(answer)
