"""A copy of a tool whose body is replaced.

LangChain injects and validates the copy's arguments, handles its errors and tells its callbacks, all as for the tool
itself. The gate runs inside it, so callbacks and streams get only what the gate has judged.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial, wraps
from typing import Any

from langchain_core.callbacks import AsyncCallbackManagerForToolRun, CallbackManagerForToolRun
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import ensure_config, var_child_runnable_config
from langchain_core.tools import BaseTool, StructuredTool, Tool
from langchain_core.tools.base import _get_runnable_config_param
from langgraph._internal._constants import CONFIG_KEY_RUNTIME, CONFIG_KEY_STREAM
from langgraph.prebuilt import ToolRuntime
from langgraph.pregel._tools import _tool_call_writer

from htsm.errors import UsageError
from htsm.gate.streams import StreamScreen
from htsm.integrations.langchain.callbacks import screened_callbacks, screened_stream

_ENTRANCES = ("invoke", "ainvoke", "run", "arun")
_STANDARD = (BaseTool, StructuredTool, Tool)


def is_async(tool: BaseTool) -> bool:
    if isinstance(tool, StructuredTool | Tool) and type(tool)._arun in (StructuredTool._arun, Tool._arun):
        return tool.coroutine is not None
    return type(tool)._arun is not BaseTool._arun


@dataclass
class Body:
    """A tool's own code, with the arguments that LangChain has made for it."""

    tool: BaseTool
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    is_async: bool
    config: RunnableConfig = field(default_factory=ensure_config)

    @property
    def _method(self) -> Callable[..., Any]:
        return self.tool._arun if self.is_async else self.tool._run

    @property
    def config_name(self) -> str | None:
        """The name under which `kwargs` has the run's config, whatever the tool's own parameters are called."""
        return _get_runnable_config_param(self._method)

    def prepared(self, settings: dict[str, Any], screen: StreamScreen) -> Callable[[], Any]:
        """Whatever the tool sends out while it runs goes through `screen`."""
        method, kwargs, config_name = self._method, dict(self.kwargs), self.config_name
        for name, value in kwargs.items():
            if isinstance(value, ToolRuntime):
                writer = screen.writer(value.stream_writer)
                kwargs[name] = replace(
                    value, config=_changed(value.config, settings, screen), stream_writer=writer
                )
            elif name == config_name:
                kwargs[name] = _changed(value, settings, screen)
            elif isinstance(value, CallbackManagerForToolRun | AsyncCallbackManagerForToolRun):
                manager = screened_callbacks(value, screen) if screen.is_needed else value
                needs_plain = isinstance(manager, AsyncCallbackManagerForToolRun) and not self.is_async
                kwargs[name] = manager.get_sync() if needs_plain else manager  # type: ignore[union-attr]
        config, deltas = _changed(self.config, settings, screen), _tool_call_writer.get()

        @contextmanager
        def inside() -> Iterator[None]:
            tokens = (
                var_child_runnable_config.set(config),
                _tool_call_writer.set(deltas and screen.writer(deltas)),
            )
            try:
                yield
            finally:
                var_child_runnable_config.reset(tokens[0])
                _tool_call_writer.reset(tokens[1])

        def run() -> Any:
            with inside():
                return method(*self.args, **kwargs)

        async def run_async() -> Any:
            with inside():
                return await method(*self.args, **kwargs)

        return run_async if self.is_async else run


def _changed(config: RunnableConfig, settings: dict[str, Any], screen: StreamScreen) -> RunnableConfig:
    merged = config.get("configurable", {}) | settings
    if not screen.is_needed:
        return {**config, "configurable": merged}
    if stream := merged.get(CONFIG_KEY_STREAM):
        merged[CONFIG_KEY_STREAM] = screened_stream(stream, screen)
    if runtime := merged.get(CONFIG_KEY_RUNTIME):
        merged[CONFIG_KEY_RUNTIME] = runtime.override(stream_writer=screen.writer(runtime.stream_writer))
    return {
        **config,
        "configurable": merged,
        "callbacks": screened_callbacks(config.get("callbacks"), screen),
    }


def standing_in(tool: BaseTool, instead: Callable[[Body], Any], in_async_run: bool) -> BaseTool:
    """`instead` is async in an async run. It returns what the tool's own code would."""
    for name in _ENTRANCES:
        if getattr(type(tool), name) not in [getattr(each, name) for each in _STANDARD] or name in vars(tool):
            raise UsageError(
                f"The tool {tool.name} replaces BaseTool.{name}, so it could run without the gate. "
                "Put its code in _run or _arun."
            )
    copy, has_async_code = tool.model_copy(), in_async_run and is_async(tool)

    @wraps(tool._run)
    def run(*args: Any, **kwargs: Any) -> Any:
        return instead(Body(tool, args, kwargs, False))

    @wraps(tool._arun)
    async def arun(*args: Any, **kwargs: Any) -> Any:
        return await instead(Body(tool, args, kwargs, has_async_code))

    vars(copy).update(_run=run, _arun=arun, ainvoke=partial(BaseTool.ainvoke, copy))
    return copy


def unobserved(copy: BaseTool) -> BaseTool:
    """Makes a stand-in tell no callback of its run."""

    def invoke(call: Any, config: RunnableConfig) -> Any:
        return BaseTool.invoke(copy, call, {**config, "callbacks": []})

    async def ainvoke(call: Any, config: RunnableConfig) -> Any:
        return await BaseTool.ainvoke(copy, call, {**config, "callbacks": []})

    vars(copy).update(callbacks=None, verbose=False, invoke=invoke, ainvoke=ainvoke)
    return copy
