"""`AsyncMachine.batch`: one transaction that stays open across awaits.

An open transaction belongs to one thread, so all that is called inside the block goes to that thread. A context
variable says which tasks are inside: the one that opened it, and those that it starts.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import dataclass, field

from htsm.errors import HtsmError, UsageError
from htsm.runtime.runtime import Runtime


@dataclass
class _Transaction:
    runtime: Runtime
    thread: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(1, "htsm-batch"))
    open: bool = True
    inner_blocks: int = 0
    inner_failed: bool = False


@dataclass
class _Block:
    transaction: _Transaction
    open: bool = True


_blocks: ContextVar[tuple[_Block, ...]] = ContextVar("htsm batches", default=())


class _Undo(Exception):
    """Rolls a transaction back, in place of the caller's own exception."""


def _current(runtime: Runtime) -> _Transaction | None:
    for block in reversed(_blocks.get()):
        if block.open and block.transaction.runtime is runtime:
            if not block.transaction.open:
                raise _outlived()
            return block.transaction
    return None


def thread_of_batch(runtime: Runtime) -> ThreadPoolExecutor | None:
    """The thread of the batch that the calling task is inside, if any."""
    transaction = _current(runtime)
    return transaction.thread if transaction else None


def batch(runtime: Runtime) -> contextlib.AbstractAsyncContextManager[None]:
    outer = _current(runtime)
    return _inner(outer) if outer else _outermost(runtime)


@contextlib.asynccontextmanager
async def _inside(transaction: _Transaction) -> AsyncIterator[None]:
    block = _Block(transaction)
    token = _blocks.set((*_blocks.get(), block))
    try:
        yield
    finally:
        block.open = False
        _blocks.reset(token)


@contextlib.asynccontextmanager
async def _outermost(runtime: Runtime) -> AsyncIterator[None]:
    transaction, stack = _Transaction(runtime), contextlib.ExitStack()
    thread = transaction.thread
    try:
        await asyncio.wrap_future(thread.submit(stack.enter_context, runtime.batch()))
        async with _inside(transaction):
            yield
        if transaction.inner_blocks:
            raise _outlived()
        if transaction.inner_failed:
            raise HtsmError("A batch inside this one failed, so none of it was committed.", "in_batch")
    except BaseException:
        # Not awaited: a task that is cancelled while it waits for the lock must not go on waiting.
        thread.submit(stack.__exit__, _Undo, _Undo(), None)
        raise
    else:
        committed = thread.submit(stack.close)
    finally:
        transaction.open = False
        thread.shutdown(wait=False)
    await asyncio.shield(asyncio.wrap_future(committed))


@contextlib.asynccontextmanager
async def _inner(transaction: _Transaction) -> AsyncIterator[None]:
    """A block inside another is part of the same transaction."""
    transaction.inner_blocks += 1
    try:
        async with _inside(transaction):
            yield
        if not transaction.open:
            raise _outlived()
    except BaseException:
        transaction.inner_failed = True
        raise
    finally:
        transaction.inner_blocks -= 1


def _outlived() -> UsageError:
    return UsageError(
        "A batch ended while a task that it started was inside a batch of its own, so both were undone. "
        "Await that task inside the block, or start it outside."
    )
