"""From a recording to its tool calls and their results."""

import gzip
import io
import json
import zlib
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import msgspec

from htsm.errors import HtsmError

_GZIP = b"\x1f\x8b"
_FORM = 'Each line is one conversation: {"id": …, "messages": […]}, in OpenAI\'s chat format or Anthropic\'s.'


@dataclass
class RecordedCall:
    tool: str
    arguments: Any
    """An object, or JSON text."""
    result: Any = None
    is_answered: bool = False
    is_error: bool = False


@dataclass
class Recorded:
    """One conversation."""

    id: str | int
    """Its own, or else the number of its line."""
    principal: str | None
    calls: list[RecordedCall]


class _Function(msgspec.Struct):
    name: str
    arguments: Any = None


class _ToolCall(msgspec.Struct):
    function: _Function
    id: str | int | None = None


class _Block(msgspec.Struct):
    type: str = "text"
    text: Any = None
    id: str | int | None = None
    name: str = ""
    input: Any = None
    tool_use_id: str | int | None = None
    content: Any = None
    is_error: bool | None = None


class _Message(msgspec.Struct):
    role: str
    content: Any = None
    tool_calls: list[_ToolCall] | None = None
    function_call: _Function | None = None
    tool_call_id: str | int | None = None


class _Line(msgspec.Struct):
    messages: list[_Message]
    id: str | int | None = None
    principal: str | int | None = None


def conversations(source: io.BufferedReader, name: str) -> Iterator[Recorded]:
    """Read lazily. Raises HtsmError at the first line that is not a conversation."""
    number = count = 0
    try:
        data: Any = gzip.GzipFile(fileobj=source) if source.peek(2).startswith(_GZIP) else source
        for number, text in enumerate(io.TextIOWrapper(data, json.detect_encoding(data.peek(4)[:4])), 1):
            if text.strip():
                line = msgspec.json.decode(text, type=_Line)
                principal = None if line.principal is None else str(line.principal)
                yield Recorded(number if line.id is None else line.id, principal, _calls(line.messages))
                count += 1
    except UnicodeError:
        raise _unreadable(name, "it is not UTF-8 text. Save it as UTF-8.") from None
    except (msgspec.MsgspecError, RecursionError) as error:
        raise _unreadable(name, f"line {number} is not a conversation ({error}). {_FORM}") from None
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise _unreadable(name, f"it is damaged or cut short after line {number} ({error}).") from None
    if not count:
        raise _unreadable(name, f"it is empty. {_FORM}")


def _unreadable(name: str, why: str) -> HtsmError:
    return HtsmError(f"{name} cannot be read: {why}", "bad_recording")


def _calls(messages: list[_Message]) -> list[RecordedCall]:
    calls: list[RecordedCall] = []
    unanswered: dict[str | int | None, deque[RecordedCall]] = {}
    for message in messages:
        is_result = message.role in ("tool", "function")
        blocks = [] if is_result else _blocks(message.content)
        functions = [(call.id, call.function) for call in message.tool_calls or ()]
        functions += [(None, message.function_call)] if message.function_call else []
        functions += [
            (block.id, _Function(block.name, block.input)) for block in blocks if block.type == "tool_use"
        ]
        # Models reuse ids, so a result belongs to the latest message that has its id.
        unanswered |= {id: deque() for id, _ in functions}
        for id, function in functions:
            calls.append(RecordedCall(function.name, function.arguments))
            unanswered[id].append(calls[-1])
        own = [_Block(tool_use_id=message.tool_call_id, content=message.content)] if is_result else []
        for answer in own or [block for block in blocks if block.type == "tool_result"]:
            if waiting := unanswered.get(answer.tool_use_id):
                call = waiting.popleft()
                call.result, call.is_answered, call.is_error = (
                    _result(answer.content),
                    True,
                    bool(answer.is_error),
                )
    return calls


def _blocks(content: Any) -> list[_Block]:
    parts = [part for part in content if isinstance(part, dict)] if isinstance(content, list) else []
    return msgspec.convert(parts, list[_Block])


def _result(content: Any) -> Any:
    """Text that comes in parts is joined. A logger may also have kept the tool's own value."""
    is_parts = isinstance(content, list) and all(
        isinstance(part, dict) and part.get("type") in ("text", "image", "image_url", "document")
        for part in content
    )
    return "\n".join(str(part.get("text", "")) for part in content) if is_parts and content else content
