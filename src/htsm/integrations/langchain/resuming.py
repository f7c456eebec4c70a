"""Whether a run that pauses at a call would go on from that call.

If the model's response is in no checkpoint, a resume asks the model again, and its earlier writes are made again.
LangGraph tells this nowhere, so it is read from the loops that run the graphs.
"""

from collections.abc import Iterator
from itertools import chain, takewhile
from typing import Any
from weakref import WeakSet

from langchain_core.messages import BaseMessage
from langgraph._internal._constants import CONFIG_KEY_CALL, CONFIG_KEY_SCRATCHPAD
from langgraph.types import Send

_DEEPEST = 5
_WITH_OWN_CALLS = WeakSet[Any]()
"""The running nodes that have made calls which are in no checkpoint."""


def would_begin_again(settings: dict[str, Any], call_id: str | None) -> bool:
    loops = list(_loops(settings))
    if not loops or loops[-1].checkpointer is None:  # Then it cannot be resumed at all.
        return False
    if _is_made_in_the_node(loops[0], call_id):
        _WITH_OWN_CALLS.add(_run_of_node(settings))
        return True
    outer = (loop.config["configurable"] for loop in loops[:-1])
    return any(loop.checkpointer is None for loop in loops) or any(
        _run_of_node(each) in _WITH_OWN_CALLS for each in outer
    )


def _run_of_node(settings: dict[str, Any]) -> Any:
    """A scratchpad cannot be a weak key. This function of its own lives just as long."""
    return settings[CONFIG_KEY_SCRATCHPAD].get_null_resume


def _loops(settings: dict[str, Any]) -> Iterator[Any]:
    """The innermost first."""
    seen: set[int] = set()
    while schedule := getattr(settings.get(CONFIG_KEY_CALL), "keywords", {}).get("schedule_task"):
        if id(loop := schedule.__self__) in seen:
            return
        seen.add(id(loop))
        yield loop
        settings = loop.config.get("configurable", {})


def _is_made_in_the_node(loop: Any, call_id: str | None) -> bool:
    """Neither the graph's state has the call, nor the stored result of a task."""
    state = (channel.get() for channel in loop.channels.values() if channel.is_available())
    results = (write[2] for write in tuple(loop.checkpoint_pending_writes))
    return not any(_has_call(each, call_id, _DEEPEST) for each in chain(state, results))


def _has_call(value: Any, call_id: str | None, depth: int) -> bool:
    if isinstance(value, str) or not depth:
        return False
    if isinstance(value, list) and value and isinstance(value[-1], BaseMessage):
        # An earlier response may have used the same id, but that call has had its answer.
        unanswered = takewhile(lambda each: getattr(each, "tool_call_id", None) != call_id, reversed(value))
        value = next((each for each in unanswered if getattr(each, "type", "") == "ai"), None)
    if isinstance(value, BaseMessage):
        value = getattr(value, "tool_calls", [])
    elif isinstance(value, Send):
        value = value.arg
    if isinstance(value, dict) and value.get("id") == call_id:
        return True
    inner = (
        value
        if isinstance(value, list | tuple)
        else [*(value if isinstance(value, dict) else getattr(value, "__dict__", {})).values()]
    )
    return any(_has_call(each, call_id, depth - 1) for each in reversed(inner))
