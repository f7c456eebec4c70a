"""Where a call is in the messages of a graph's state."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langgraph.prebuilt.tool_node import ToolCallRequest

from htsm.gate.pauses import key_of
from htsm.integrations.hearing import Turn, own_words

_OUTPUT_TAKEN = "Returning structured response: "
"""Begins the result of the tool by which a model gives its answer."""


def _up_to_call(state: Any, call_id: str) -> list[Any]:
    """The messages up to the one that makes a call, if the state has them."""
    fields = state if isinstance(state, dict) else getattr(state, "__dict__", {})
    for messages in [state] if isinstance(state, list) else fields.values():
        for place in reversed(range(len(messages))) if isinstance(messages, list) else ():
            message = messages[place]
            if isinstance(message, AIMessage) and any(call["id"] == call_id for call in message.tool_calls):
                return list(messages[: place + 1])
    return []


def users_words(config: RunnableConfig, messages: list[Any]) -> list[str]:
    """None in a graph that runs inside another, which may have been given a model's words.

    One that is given a `thread_id` of its own starts a new namespace, but still inherits its caller's in its metadata.
    """
    own = config.get("configurable", {}).get("checkpoint_ns", "")
    if "|" in own or config.get("metadata", {}).get("checkpoint_ns", own) not in (own, ""):
        return []
    return list(own_words(_turns(messages)))


def _turns(messages: list[Any]) -> Iterator[Turn]:
    for message in messages:
        if isinstance(message, HumanMessage):
            # A summary has a source, and another agent's report has a name.
            if not (message.name or message.additional_kwargs.get("lc_source")):
                yield "user", message.content
        elif isinstance(message, AIMessage):
            yield "tool" if message.tool_calls else "answer", None
        elif isinstance(message, ToolMessage):
            yield "answer" if message.text.startswith(_OUTPUT_TAKEN) else "tool", None


def messages_before(request: ToolCallRequest) -> list[Any]:
    return _up_to_call(request.state, request.tool_call["id"] or "")


class Place:
    def __init__(self, request: ToolCallRequest) -> None:
        call, call_id = request.tool_call, request.tool_call["id"] or ""
        self._history = history = _up_to_call(request.state, call_id)
        made = history[-1].tool_calls if history else []
        with_id = [n for n, each in enumerate(made) if each["id"] == call_id]
        equal = [n for n in with_id if (made[n]["name"], made[n]["args"]) == (call["name"], call["args"])]
        self.position: int = next(iter(equal or with_id), 0)
        """Among the calls of its message."""
        self._is_placed = bool(equal) or len(with_id) == 1
        self.earlier_results = [
            each for each in history if isinstance(each, ToolMessage) and each.tool_call_id == call_id
        ]
        own_id = f"{call_id} at {self.position}" if equal and len(with_id) > 1 else call_id
        self.key = key_of(
            own_id, sum(each.status == "success" for each in self.earlier_results), self.response
        )
        """The gate's key for the call."""

    @property
    def response(self) -> str | None:
        """The id of the model's message, if it is known which of that one's calls this is."""
        return self._history[-1].id if self._is_placed else None

    def ended_keys(self) -> set[str]:
        """Those of the earlier calls that have a result."""
        latest: dict[str | None, str] = {}
        ended, successes = set[str](), Counter[str | None]()
        for message in self._history:
            if isinstance(message, AIMessage) and message.id:
                for call in message.tool_calls:
                    latest[call["id"]] = key_of(call["id"] or "", successes[call["id"]], message.id)
            elif isinstance(message, ToolMessage):
                successes[message.tool_call_id] += message.status == "success"
                if key := latest.get(message.tool_call_id):
                    ended.add(key)
        return ended
