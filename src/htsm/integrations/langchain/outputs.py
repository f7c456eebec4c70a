"""What a LangChain tool returns, to JSON and back: a value, content with an artifact, a message or commands."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from langchain_core.messages import BaseMessage, ToolMessage, convert_to_messages
from langchain_core.tools import BaseTool
from langgraph.types import Command, Send

from htsm.core.calls.storing import as_text
from htsm.core.inputs import Reply
from htsm.gate.files import decoded_blobs
from htsm.gate.json_values import left_out_of_json, result_as_json, without_rows
from htsm.gate.mcp_results import with_empty_list
from htsm.integrations.blocks import result_of_blocks

_BEFORE_A_COMPLAINT = re.compile(r"^ ?[\w.]+: (?=[A-Z][a-z]+ [a-z])", re.MULTILINE)


def _is_for_the_graph(value: Any) -> bool:
    items = value if isinstance(value, list) else [value]
    return bool(items) and all(isinstance(item, ToolMessage | Command) for item in items)


def _messages(value: Any) -> Iterator[ToolMessage]:
    """The latest first. A tool that changes the graph's state gives its message inside a Command."""
    if isinstance(value, ToolMessage):
        yield value
    elif isinstance(value, Command):
        yield from _messages(list(value.update.values()) if isinstance(value.update, dict) else value.update)
    elif isinstance(value, list | tuple):
        for item in reversed(value):
            yield from _messages(item)


def contents(output: Any) -> list[Any]:
    """For the gate to judge, which would take "order_id: Field required" for an order's key."""
    found = [message.content for message in _messages(output)]
    return [_BEFORE_A_COMPLAINT.sub("", each) if isinstance(each, str) else each for each in found]


def add_notice(output: Any, notice: str, call_id: str | None) -> None:
    for message in _messages(output):
        if message.tool_call_id == call_id:
            own = message.content
            message.content = (
                f"{own}\n{notice}" if isinstance(own, str) else [*own, {"type": "text", "text": notice}]
            )


def _has_artifact(tool: BaseTool, value: Any) -> bool:
    return tool.response_format == "content_and_artifact" and isinstance(value, tuple) and len(value) == 2


def _whole(tool: BaseTool, value: Any) -> Any:
    """With names, since the gate would take the items of a pair for rows that it may drop."""
    return {"content": value[0], "artifact": value[1]} if _has_artifact(tool, value) else _readable(value)


def _readable(value: Any) -> Any:
    """A Send shows JSON none of its fields."""
    if isinstance(value, list) and _is_for_the_graph(value):
        return list(map(_readable, value))
    if isinstance(value, Command) and not isinstance(value.goto, str):
        targets = [value.goto] if isinstance(value.goto, Send) else value.goto
        goto: Any = [
            {"node": each.node, "arg": each.arg} if isinstance(each, Send) else each for each in targets
        ]
        return replace(value, goto=goto)
    return value


def _with_sends(value: Any) -> Any:
    if isinstance(value, list) and _is_for_the_graph(value):
        return list(map(_with_sends, value))
    if isinstance(value, Command) and isinstance(value.goto, list):
        return replace(value, goto=list(map(_target, value.goto)))
    return value


def evened(tool: BaseTool, value: Any) -> Any:
    """With an MCP server's empty list in one spelling."""
    if _has_artifact(tool, value) and isinstance(artifact := value[1], dict):
        return with_empty_list(value[0], artifact.get("structured_content")), artifact
    return value


def reply_of(tool: BaseTool, value: Any, call_id: str | None) -> Reply:
    content, artifact = value if _has_artifact(tool, value) else (value, None)
    is_error, whole = False, result_as_json(_whole(tool, value))
    if _is_for_the_graph(content):
        messages = list(_messages(content))
        own = next((each for each in messages if each.tool_call_id == call_id), next(iter(messages), None))
        content, artifact = (own.content, own.artifact) if own else (None, None)
        is_error = own is not None and own.status == "error"
    structured = artifact.get("structured_content") if isinstance(artifact, dict) else None
    result = result_of_blocks(result_as_json(content), result_as_json(structured))
    parts = () if whole == result else (whole,)
    attached = (*decoded_blobs(whole), *left_out_of_json(_whole(tool, value)))
    return Reply("error" if is_error else "returned", result, parts, attached)


def less_rows(tool: BaseTool, value: Any, shown: Reply) -> Any:
    less = without_rows(_whole(tool, value), shown.parts[0] if shown.parts else shown.result)
    less = (less["content"], less["artifact"]) if _has_artifact(tool, value) else _with_sends(less)
    if len(list(_messages(less))) == len(list(_messages(value))):
        return evened(tool, less)
    # A whole message has gone as a row, and the graph cannot do without it.
    text = as_text(shown.result)
    return (text, None) if _has_artifact(tool, value) else text


def from_stored(tool: BaseTool, result: Any, parts: tuple[Any, ...]) -> Any:
    """The value of a write that is not run again, from the JSON that was stored of it."""
    whole = parts[0] if parts else result
    if tool.response_format != "content_and_artifact":
        return _revived(whole)
    return (_revived(whole["content"]), whole["artifact"]) if parts else (result, None)


def _revived(tree: Any) -> Any:
    match tree:
        case {"graph": graph, "update": update, "resume": resume, "goto": goto} if len(tree) == 4:
            targets = [_target(each) for each in goto] if isinstance(goto, list) else _target(goto)
            return Command(graph=graph, update=_revived(update), resume=resume, goto=targets)
        case {"type": str(), "content": _, "additional_kwargs": dict(), "response_metadata": dict()}:
            return _message(tree)
        case dict():
            return {name: _revived(item) for name, item in tree.items()}
        case list():
            return [_revived(item) for item in tree]
    return tree


def _message(fields: dict[str, Any]) -> BaseMessage:
    return ToolMessage(**fields) if fields["type"] == "tool" else convert_to_messages([fields])[0]


def _target(goto: Any) -> Any:
    return Send(goto["node"], _revived(goto["arg"])) if isinstance(goto, dict) else goto
