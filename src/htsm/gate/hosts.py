"""What `gate.tools` knows of the frameworks that may call it. It imports none of them."""

import contextlib
import dataclasses
import inspect
import itertools
import sys
from collections.abc import Iterator
from typing import Any

from htsm.core.inputs import Reply
from htsm.core.retry_keys import digest
from htsm.gate.exceptions import rejection
from htsm.gate.injected import sort_of
from htsm.gate.json_values import result_as_json
from htsm.gate.streams import StreamScreen, screened_context

_RUNTIME = "__pregel_runtime"
"""Where LangGraph keeps a run's stream writer, in its config."""
_CALLERS_LOOKED_AT = 12


def _is_a(error: BaseException, package: str, *names: str) -> bool:
    return any(
        each.__name__ in names and each.__module__.partition(".")[0] == package
        for each in type(error).__mro__
    )


def reply_for_signal(error: BaseException) -> Reply | None:
    """For an exception by which a tool's own code asks a person, hands off, or says that nothing happened."""
    if _is_a(error, "langgraph", "ParentCommand"):
        return Reply("returned", "Done.", attached=(result_as_json(error.args),))
    if _is_a(error, "langgraph", "GraphInterrupt"):
        return Reply("asked", None, attached=tuple(result_as_json(each.value) for each in error.args[0]))
    if _is_a(error, "pydantic_ai", "ApprovalRequired"):
        return Reply("asked", None, attached=(result_as_json(getattr(error, "metadata", None)),))
    if _is_a(error, "pydantic_ai", "CallDeferred"):
        return Reply("crashed", "it was deferred, and only GatedToolset can follow that")
    is_retry = _is_a(error, "pydantic_ai", "ModelRetry", "ToolFailed") or _is_a(
        error, "langchain_core", "ToolException"
    )
    return rejection(error) if is_retry else None


def is_for_the_framework(error: BaseException) -> bool:
    """A ToolException would end a run that has no handler for it, so the model gets its words instead."""
    return _is_a(error, "langgraph", "ParentCommand", "GraphInterrupt") or _is_a(
        error, "pydantic_ai", "ApprovalRequired", "ModelRetry", "ToolFailed"
    )


def wants_artifact() -> bool:
    """Whether the caller is a LangChain tool that takes nothing but a pair of content and artifact."""
    frame = inspect.currentframe()
    for _ in range(_CALLERS_LOOKED_AT):
        if (frame := frame and frame.f_back) and frame.f_globals.get("__name__", "").startswith(
            "langchain_core.tools"
        ):
            return getattr(frame.f_locals.get("self"), "response_format", None) == "content_and_artifact"
    return False


def screened(value: Any, screen: StreamScreen) -> Any:
    """A framework's context, such that what a tool sends out by it goes through `screen`."""
    match sort_of(type(value)):
        case "RunContext":
            return screened_context(value, screen)
        case "ToolRuntime" | "Runtime":
            return dataclasses.replace(value, stream_writer=screen.writer(value.stream_writer))
    return value


def _config() -> tuple[Any, dict[str, Any]]:
    """LangChain's context variable for the present run, and the settings in it."""
    variable = getattr(sys.modules.get("langchain_core.runnables.config"), "var_child_runnable_config", None)
    return variable, ((variable and variable.get()) or {}).get("configurable", {})


def key_in_node(tool: str, arguments: dict[str, Any]) -> str | None:
    """LangGraph runs a whole node again after a pause or an error. This tells the calls that it had made."""
    settings = _config()[1]
    if (scratchpad := settings.get("__pregel_scratchpad")) is None:
        return None
    attempt = getattr(getattr(settings.get(_RUNTIME), "execution_info", None), "node_attempt", 1)
    call = digest([settings.get("checkpoint_ns"), tool, result_as_json(arguments)], 16)
    # The scratchpad lasts for one run of the node, and only this function of it can carry anything more.
    made = (
        vars(scratchpad.get_null_resume)
        .setdefault("htsm_calls", {})
        .setdefault((attempt, call), itertools.count())
    )
    return f"{call}-{next(made)}"


@contextlib.contextmanager
def screening(screen: StreamScreen) -> Iterator[None]:
    """The same for LangGraph's `get_stream_writer`."""
    variable, settings = _config()
    if _RUNTIME not in settings:
        yield
        return
    changed = settings | {_RUNTIME: screened(settings[_RUNTIME], screen)}
    token = variable.set(variable.get() | {"configurable": changed})
    try:
        yield
    finally:
        variable.reset(token)
