"""Whether a run that pauses at a call would go on from that call.

If the model's response is in no checkpoint, a resume asks the model again, and its earlier writes are made again.
LangGraph tells this nowhere, so it is read from the loops that run the graphs.
"""

from collections.abc import Iterator
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph._internal._constants import CONFIG_KEY_CALL


def would_begin_again(settings: dict[str, Any], call_id: str | None) -> bool:
    loops = list(_loops(settings))
    if not loops or loops[-1].checkpointer is None:  # Then it cannot be resumed at all.
        return False
    return any(loop.checkpointer is None for loop in loops) or _is_made_in_the_node(loops[0], call_id)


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
    """The graph keeps messages, and none of them has the call."""
    values = (channel.get() for channel in loop.channels.values() if channel.is_available())
    histories = [
        each for each in values if isinstance(each, list) and each and isinstance(each[-1], BaseMessage)
    ]
    calls = (
        call
        for each in histories
        for message in reversed(each)
        for call in getattr(message, "tool_calls", ())
    )
    return bool(histories) and not any(call["id"] == call_id for call in calls)
