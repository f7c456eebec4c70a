"""Carrying out the steps of a tool call (`steps`), with and without asyncio."""

import asyncio
import contextlib
import inspect
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from typing import Any

from htsm.gate.answers import Answer
from htsm.gate.exceptions import NotAwaited, NotStarted
from htsm.gate.nesting import inside
from htsm.gate.steps import Consult, Pause, Run, Steps
from htsm.os_compat.forks import after_fork_in_child


def drive(steps: Steps) -> Answer:
    resume: Callable[[Any], Consult | Run | Pause] = steps.send
    value: Any = None
    with contextlib.closing(steps):
        while True:
            try:
                step = resume(value)
            except StopIteration as stop:
                answer: Answer = stop.value
                return answer
            try:
                resume, value = steps.send, _carry_out(step)
            except BaseException as error:
                resume, value = steps.throw, error


def _carry_out(step: Consult | Run | Pause) -> Any:
    if isinstance(step, Pause):
        return time.sleep(step.seconds)
    if isinstance(step, Consult):
        return step.function()
    with step.watch.current(), inside(step.parent):
        value = step.tool()
        if not inspect.isawaitable(value):
            return value
        if inspect.iscoroutine(value) and in_event_loop():
            value.close()
            raise NotAwaited("it is async, and was called without await. Use `await gate.acall(…)`")
        return asyncio.run(awaited(value))


async def awaited(value: Any) -> Any:
    """A decorator may hand on its function's coroutine, and then nothing has run yet."""
    while inspect.isawaitable(value):
        value = await value
    return value


def in_event_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


async def drive_async(steps: Steps) -> Answer:
    """A cancelled call still stores how far it came, and then goes on being cancelled."""
    resume: Callable[[Any], Consult | Run | Pause] = steps.send
    value: Any = None
    cancellations: list[asyncio.CancelledError] = []
    with contextlib.closing(steps):
        while True:
            try:
                step = resume(value)
            except StopIteration as stop:
                answer: Answer = stop.value
                if not cancellations:
                    return answer
                if answer.note_lost:
                    await _carry_out_async(Consult(answer.note_lost), cancellations)
                raise cancellations[0] from None
            except NotStarted:
                raise cancellations[0] from None
            try:
                resume, value = steps.send, await _carry_out_async(step, cancellations)
            except BaseException as error:
                resume, value = steps.throw, error


@cache
def _journal_threads() -> ThreadPoolExecutor:
    """Plain tools run on asyncio's own few threads, and slow ones must not keep other calls from the journal."""
    return ThreadPoolExecutor(32, "htsm-gate")


after_fork_in_child(_journal_threads.cache_clear)


async def _carry_out_async(step: Consult | Run | Pause, cancellations: list[asyncio.CancelledError]) -> Any:
    if isinstance(step, Consult):
        running = asyncio.get_running_loop().run_in_executor(
            _journal_threads(), copy_context().run, step.function
        )
        while not running.done():
            try:
                await asyncio.wait([running])
            except asyncio.CancelledError as cancellation:
                cancellations.append(cancellation)
        return running.result()
    if cancellations:
        raise NotStarted("it was cancelled before it began")
    if isinstance(step, Pause):
        return await asyncio.sleep(step.seconds)
    with step.watch.current(), inside(step.parent):
        value = (
            step.tool() if inspect.iscoroutinefunction(step.tool) else await _on_a_thread(step, cancellations)
        )
        return await awaited(value)


async def _on_a_thread(step: Run, cancellations: list[asyncio.CancelledError]) -> Any:
    try:
        return await asyncio.to_thread(step.watch.run, step.tool)
    except asyncio.CancelledError as cancellation:
        step.watch.close()
        if step.watch.has_begun:
            raise
        cancellations.append(cancellation)
        raise NotStarted("it was cancelled before it began") from None
