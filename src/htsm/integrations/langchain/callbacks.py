"""What callbacks and the graph's stream hear of the runs inside a tool.

They hear of each event as it happens, until one may hold a hidden record. Then the runs that they know of end with an
error, and they hear of no others. The tool itself goes on.
"""

import copy
import inspect
from collections.abc import AsyncIterator, Callable, Iterator
from functools import partial
from typing import Any

from langchain_core.callbacks import BaseCallbackManager
from langchain_core.callbacks.manager import BaseRunManager
from langgraph.pregel._tools import _tool_call_writer
from langgraph.pregel.protocol import StreamProtocol
from langgraph.types import Send

from htsm.gate.json_values import result_as_json
from htsm.gate.streams import StreamScreen


class WithheldError(Exception):
    """What a callback is told in place of a run's ending."""


def screened_callbacks(callbacks: Any, screen: StreamScreen) -> Any:
    """A copy of a manager, or of a list of handlers."""
    if not isinstance(callbacks, BaseCallbackManager | BaseRunManager):
        return [_ScreenedHandler(handler, screen) for handler in callbacks or ()]
    manager = copy.copy(callbacks)
    manager.handlers = screened_callbacks(callbacks.handlers, screen)
    manager.inheritable_handlers = screened_callbacks(callbacks.inheritable_handlers, screen)
    return manager


def screened_stream(stream: Any, screen: StreamScreen) -> StreamProtocol:
    """For the chunks of a subgraph."""
    return StreamProtocol(lambda chunk: stream(chunk) if _admits(screen, chunk[2]) else None, stream.modes)


def _admits(screen: StreamScreen, payload: Any) -> bool:
    return screen.admits(None) and screen.admits(_without_calls(result_as_json(_opened(payload))))


def _opened(value: Any) -> Any:
    """An exception and a Send show JSON none of their fields."""
    if isinstance(value, BaseException):
        return [str(value), value.args]
    if isinstance(value, Send):
        return value.arg
    return list(map(_opened, value)) if isinstance(value, list | tuple) else value


def _without_calls(tree: Any) -> Any:
    """The arguments that a sub-agent's model has written look like parts of records, and are none."""
    if isinstance(tree, list):
        return list(map(_without_calls, tree))
    if not isinstance(tree, dict):
        return tree
    is_call = "name" in tree and ("args" in tree or "arguments" in tree)
    is_call = is_call or tree.get("type") in ("tool_use", "input_json_delta") or "tool_name" in tree
    left_out = ("args", "arguments", "input", "partial_json") if is_call else ()
    return {name: _without_calls(item) for name, item in tree.items() if name not in left_out}


class _ScreenedHandler:
    """It passes for its handler, since LangChain goes by a handler's class and adds none that it already has."""

    def __init__(self, handler: Any, screen: StreamScreen) -> None:
        self._handler, self._screen, self._started = handler, screen, set[Any]()

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return self._handler.__class__

    def __eq__(self, other: object) -> bool:
        return bool(self._handler == other)

    def __hash__(self) -> int:
        return hash(self._handler)

    def __getattr__(self, name: str) -> Any:
        own = getattr(self._handler, name)
        if name in ("tap_output_iter", "tap_output_aiter"):
            return partial(self._tap if name == "tap_output_iter" else self._tap_async, own)
        if name == "copy_with_metadata_defaults":
            return lambda **defaults: _ScreenedHandler(own(**defaults), self._screen)
        if not name.startswith("on_") or not callable(own):
            return own

        async def hear_async(*args: Any, **kwargs: Any) -> Any:
            heard = self._hear(name, *args, **kwargs)
            return await heard if inspect.isawaitable(heard) else heard

        return hear_async if inspect.iscoroutinefunction(own) else partial(self._hear, name)

    def _hear(self, event: str, /, *args: Any, **kwargs: Any) -> Any:
        run, (subject, _, stage) = kwargs.get("run_id"), event.rpartition("_")
        is_models_call = event == "on_tool_start" and kwargs.get("tool_call_id")
        said = [
            args[1:] if stage == "start" else args,
            [kwargs.get(name) for name in ("inputs", "chunk", "response", "data", "metadata")],
        ]
        if _admits(self._screen, None if is_models_call else said):
            if stage == "start":
                self._started.add(run)
            deltas = _tool_call_writer.get()
            heard = getattr(self._handler, event)(*args, **kwargs)
            if stage == "start" and (inner := _tool_call_writer.get()) not in (None, deltas):
                _tool_call_writer.set(self._screen.writer(inner))
            return heard
        if stage in ("end", "error") and run in self._started:
            error = WithheldError(
                "The rest of this run may hold a record that this conversation may not read."
            )
            names = {name: kwargs.get(name) for name in ("run_id", "parent_run_id", "tags")}
            return getattr(self._handler, f"{subject}_error")(error, **names)
        return None

    def _tap(self, tap: Callable[..., Iterator[Any]], run_id: Any, output: Iterator[Any]) -> Iterator[Any]:
        unheard, output = [], iter(output)

        def admitted() -> Iterator[Any]:
            for chunk in output:
                if not _admits(self._screen, chunk):
                    unheard.append(chunk)
                    return
                yield chunk

        yield from tap(run_id, admitted())
        yield from unheard
        yield from output

    async def _tap_async(
        self, tap: Callable[..., AsyncIterator[Any]], run_id: Any, output: AsyncIterator[Any]
    ) -> AsyncIterator[Any]:
        unheard, output = [], aiter(output)

        async def admitted() -> AsyncIterator[Any]:
            async for chunk in output:
                if not _admits(self._screen, chunk):
                    unheard.append(chunk)
                    return
                yield chunk

        async for chunk in tap(run_id, admitted()):
            yield chunk
        for chunk in unheard:
            yield chunk
        async for chunk in output:
            yield chunk
