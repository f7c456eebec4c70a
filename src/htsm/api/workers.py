"""The threads on which an AsyncMachine does everything that could block an event loop."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from htsm.commands.context import Context, R
from htsm.commands.dispatch import can_share_a_commit, execute, execute_together
from htsm.commands.results import Result
from htsm.commands.spec import Command

T = TypeVar("T")
_THREADS = 32
_Waiting = tuple[Context, Command[Any], "asyncio.Future[Any]"]


@dataclass
class _Batch:
    """An open transaction belongs to one thread, so all that is called inside a batch goes to that thread."""

    workers: "Workers"
    thread: ThreadPoolExecutor
    open: bool = True


_batches: ContextVar[tuple[_Batch, ...]] = ContextVar("htsm batches", default=())


class _Undo(Exception):
    """Rolls a batch back, in place of the caller's own exception."""


class Workers:
    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(_THREADS, "htsm")
        self._gathering: dict[asyncio.AbstractEventLoop, list[_Waiting]] = {}
        self._first: list[Future[None]] = []

    @property
    def batch_thread(self) -> ThreadPoolExecutor | None:
        """The thread of the batch that the calling task is inside, if any."""
        return next((each.thread for each in _batches.get() if each.workers is self and each.open), None)

    def start_first(self, function: Callable[[], None]) -> None:
        """Start a call that nobody awaits. Later calls wait for it, and the first of them raises its error."""
        self._first.append((self.batch_thread or self._pool).submit(function))

    async def _await_first(self) -> None:
        while self._first:
            first = self._first[0]
            try:
                await asyncio.shield(asyncio.wrap_future(first))
            finally:
                if first.done() and first in self._first:
                    self._first.remove(first)

    async def call(self, function: Callable[[], T]) -> T:
        thread = self.batch_thread
        if thread is None:  # Inside a batch, what was started first may be waiting for that very batch.
            await self._await_first()
        return await asyncio.wrap_future((thread or self._pool).submit(copy_context().run, function))

    async def call_apart(self, function: Callable[[], T], on_cancel: Callable[[], None] | None = None) -> T:
        """For a call that may last indefinitely, and so must not take a thread from the others.

        If the caller is cancelled, `on_cancel` is to make the call end, and that is waited for.
        """
        await self._await_first()
        thread = ThreadPoolExecutor(1, "htsm")
        running = asyncio.wrap_future(thread.submit(copy_context().run, function))
        thread.shutdown(wait=False)
        try:
            return await asyncio.shield(running)
        except asyncio.CancelledError:
            if on_cancel and not running.done():
                on_cancel()
                await asyncio.wait([running])
            raise

    async def execute(self, context: Context, command: Command[R]) -> R:
        """Commands that tasks make in one turn of the loop go to a thread together, and share a commit."""
        if self.batch_thread or not can_share_a_commit(command):
            return await self.call(partial(execute, context, command))
        if self._first:
            await self._await_first()
        loop = asyncio.get_running_loop()
        if loop not in self._gathering:
            self._gathering[loop] = []
            loop.call_soon(self._start_gathered, loop)
        answer: asyncio.Future[R] = loop.create_future()
        self._gathering[loop].append((context, command, answer))
        return await answer

    def _start_gathered(self, loop: asyncio.AbstractEventLoop) -> None:
        if group := [waiting for waiting in self._gathering.pop(loop) if not waiting[2].cancelled()]:
            calls = [(context, command) for context, command, _ in group]
            running = loop.run_in_executor(self._pool, execute_together, calls)
            running.add_done_callback(partial(_hand_out, group))

    @contextlib.asynccontextmanager
    async def batch(self, block: contextlib.AbstractContextManager[None]) -> AsyncIterator[None]:
        """Hold a blocking `with` open on one thread, for the calling task and the tasks that it starts."""
        outer = self.batch_thread
        if outer is None:
            await self._await_first()
        batch, stack = _Batch(self, outer or ThreadPoolExecutor(1, "htsm-batch")), contextlib.ExitStack()
        token = _batches.set((*_batches.get(), batch))
        try:
            await asyncio.wrap_future(batch.thread.submit(stack.enter_context, block))
            yield
        except BaseException:
            # Not awaited: a task that is cancelled while it waits for the lock must not go on waiting.
            batch.thread.submit(stack.__exit__, _Undo, _Undo(), None)
            raise
        else:
            ending = batch.thread.submit(stack.close)
        finally:
            batch.open = False
            _batches.reset(token)
            if outer is None:
                batch.thread.shutdown(wait=False)
        await asyncio.shield(asyncio.wrap_future(ending))

    async def finish(self) -> None:
        """Wait for the calls that have been made so far. Later ones, such as a handler's, still work."""
        await asyncio.sleep(0)  # Commands that are being gathered start first.
        old, self._pool = self._pool, ThreadPoolExecutor(_THREADS, "htsm")
        await self.call_apart(old.shutdown)


def _hand_out(group: list[_Waiting], running: "asyncio.Future[list[Result | Exception]]") -> None:
    error = running.exception()
    answers = [error] * len(group) if error else running.result()
    for (_, _, waiter), answer in zip(group, answers, strict=True):
        if waiter.cancelled():
            continue
        if isinstance(answer, BaseException):
            waiter.set_exception(answer)
        else:
            waiter.set_result(answer)
