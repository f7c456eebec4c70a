"""One message of a model's API or of a framework, as events. Only what the user wrote counts as said."""

import re
from typing import Any

from htsm.recordings.logs.conversation import Answered, Called, Event, NotUnderstood, Said
from htsm.recordings.logs.parts import answered, events_of_part, refuse_calls_in

_LANGCHAIN_ROLES = {
    "human": "user", "ai": "assistant", "system": "system", "tool": "tool", "function": "function", "remove": "system",
}  # fmt: skip
_ITEMS = re.compile(r"reasoning|compaction|item_reference|mcp_\w+|\w+_(call|output|result)")
_NOT_THE_USERS = re.compile(
    r"(?s)<(system[-_]reminder|tool_response|tool_result|function_results|observation|context|documents?"
    r"|environment_details)\b[^>]*>.*?(?:</\1>|\Z)"
)
"""What programs put into the user's turn."""
_READ = ("content", "parts", "tool_calls", "invalid_tool_calls", "function_call", "toolInvocations")
_BESIDE_THE_CALLS = ("additional_kwargs", "response_metadata", "usage_metadata", "usage", "tool_call_chunks")


def is_message(value: Any) -> bool:
    return isinstance(value, dict) and (_role(_unwrapped(value)) is not None or _is_item(value))


def _is_item(value: dict[str, Any]) -> bool:
    return _ITEMS.fullmatch(str(value.get("type"))) is not None


def _unwrapped(message: dict[str, Any]) -> dict[str, Any]:
    """LangChain's `messages_to_dict` and `dumpd` each put the fields one level down."""
    match message:
        case {"type": str(kind), "data": dict(fields)}:
            return fields | {"type": kind}
        case {"lc": _, "id": [*_, str(kind)], "kwargs": dict(fields)}:
            return fields | {"type": kind}
    return message


def _role(message: dict[str, Any]) -> str | None:
    match message:
        case {"role": str(role)}:
            return "user" if role == "human" else role
        case {"kind": "request" | "response" as kind, "parts": list()}:
            return "user" if kind == "request" else "assistant"
        case {"type": str(kind), "content": _}:
            return _LANGCHAIN_ROLES.get(re.sub("Message(Chunk)?$", "", kind).lower())
        case {"parts": list()}:
            return "user"
    return None


def events_of(message: Any) -> list[Event]:
    """Raises NotUnderstood if it is no message, or has a call in an unknown form."""
    if not is_message(message):
        refuse_calls_in(message)
        raise NotUnderstood('one of its messages has no "role", and is in no other form that htsm knows.')
    message = _unwrapped(message)
    role, content = _role(message), message.get("parts") or message.get("content")
    if role is None:
        return events_of_part(message)
    if role in ("tool", "function") and ("tool_call_id" in message or not _holds_results(message)):
        is_error = message.get("status") == "error"
        return [answered(message.get("tool_call_id"), content, is_error, message.get("name"))]
    events = [event for part in _listed(content) for event in events_of_part(part)]
    if calls := _calls_beside(message):
        # LangChain lists each call again, after the provider's own block for it.
        events = [event for event in events if not isinstance(event, Called | Answered)] + calls
    elif not any(isinstance(event, Called | Answered) for event in events):
        refuse_calls_in(
            {key: item for key, item in message.items() if key not in (*_READ, *_BESIDE_THE_CALLS)}, 0
        )
    # Text beside a result comes from the tool or from the program, as with Pydantic AI's `ToolReturn`.
    is_users = role == "user" and not any(isinstance(event, Answered) for event in events)
    words = _own_words(message, events) if is_users else ""
    return [Said(words)] * bool(words) + [event for event in events if not isinstance(event, Said)]


def _own_words(message: dict[str, Any], events: list[Event]) -> str:
    match message:
        case {"additional_kwargs": {"lc_source": _}} | {"type": "human" | "HumanMessage", "name": str()}:
            # Middleware or another agent wrote it, such as a summary of the history.
            return ""
    texts = (_NOT_THE_USERS.sub("\n", event.text).strip() for event in events if isinstance(event, Said))
    return "\n".join(filter(None, texts))


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _holds_results(message: dict[str, Any]) -> bool:
    """Whether a tool's message is made of results, rather than being one."""
    marks = {"toolCallId", "approvalId", "tool_use_id", "toolResult"}
    parts = [part for part in _listed(message.get("content")) if isinstance(part, dict)]
    return "parts" in message or any(not marks.isdisjoint(part) for part in parts)


def _calls_beside(message: dict[str, Any]) -> list[Event]:
    """The calls that a message lists apart from its content."""
    listed = [*_listed(message.get("tool_calls")), *_listed(message.get("invalid_tool_calls"))]
    events: list[Event] = [_call(call) for call in (*listed, *_listed(message.get("function_call")))]
    events += [event for each in _listed(message.get("toolInvocations")) for event in events_of_part(each)]
    older = message.get("additional_kwargs")
    return _calls_beside(older) if not events and isinstance(older, dict) else events


def _call(call: Any) -> Called:
    match call:
        case {"function": {"name": name} as function}:
            return Called(call.get("id"), name, function.get("arguments"))
        case {"custom": {"name": name, "input": text}}:
            return Called(call.get("id"), name, {"input": text})
        case {"name": name, "args": arguments} | {"name": name, "arguments": arguments}:
            return Called(call.get("id"), name, arguments)
        case {"name": name, **others} if others.keys() <= {"id", "type"}:
            return Called(call.get("id"), name, None)
    raise NotUnderstood('one of its "tool_calls" has no name and arguments where htsm looks for them.')
