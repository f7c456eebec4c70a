"""The parts of a message, in each format that has parts. Each function gives None for a part that is not its own."""

import json
import re
from typing import Any

from htsm.core.calls.printed import unprinted
from htsm.core.inputs import Ending
from htsm.recordings.logs.conversation import PROVIDERS_CALL, Answered, Called, Event, NotUnderstood, Said
from htsm.recordings.logs.results import result_of
from htsm.text import brief

Events = list[Event] | None
_ABOUT_A_CALL = re.compile(
    r"(?i)(tool|function)[_-]?(call|use|result|response|invocation|return)|_call(_output)?$"
)
_PROVIDERS_ITEMS = (
    "web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call", "mcp_call",
    "tool_search_call", "server_tool_use", "mcp_tool_use", "server_tool_call",
)  # fmt: skip
_OUTCOMES: dict[str, Ending] = {
    "failed": "error", "retried": "rejected", "denied": "not_begun", "skipped": "not_begun", "interrupted": "crashed",
}  # fmt: skip


def events_of_part(part: Any) -> list[Event]:
    """Any text is given as `Said`. Whether the user wrote it depends on the message."""
    if not isinstance(part, dict):
        return [Said(part)] if isinstance(part, str) else []
    for read in (_pydantic_ai, _text, _anthropic, _responses, _gemini, _bedrock, _vercel, _standard):
        if (events := read(part)) is not None:
            return events
    refuse_calls_in(part)
    return []


def refuse_calls_in(value: Any, depth: int = 2) -> None:
    """For what was not understood. To pass over a call in it would make the rules look better than they are."""
    if isinstance(value, list):
        for item in value:
            refuse_calls_in(item, depth)
    elif isinstance(value, dict):
        names = [value.get("type"), value.get("part_kind"), *(key for key, item in value.items() if item)]
        for name in names:
            if isinstance(name, str) and _ABOUT_A_CALL.search(name):
                raise NotUnderstood(
                    f'"{brief(name, 60)}" tells of a tool call in a form that htsm does not know.'
                )
        refuse_calls_in(list(value.values()) if depth else [], depth - 1)


def answered(id: Any, content: Any, is_error: object = False, tool: Any = None) -> Answered:
    return Answered(id, result_of(content), "error" if is_error else "returned", tool)


def _text(part: dict[str, Any]) -> Events:
    match part:
        case {"type": "text" | "input_text", "text": str(text)} | {"type": "text", "content": str(text)}:
            return [Said(text)]
        case {"text": str(text)} if "type" not in part and not part.get("thought"):
            return [Said(text)]
    return None


def _anthropic(part: dict[str, Any]) -> Events:
    match part.get("type"):
        case "tool_use":
            return [Called(part.get("id"), part.get("name"), part.get("input"))]
        case "tool_result" if "tool_use_id" in part:
            return [answered(part["tool_use_id"], part.get("content"), part.get("is_error"))]
        case str(kind) if kind in _PROVIDERS_ITEMS:
            return [PROVIDERS_CALL]
        case str(kind) if kind.endswith("_tool_result"):
            return []
    return None


def _responses(item: dict[str, Any]) -> Events:
    """OpenAI's Responses API has these beside its messages."""
    id, name = item.get("call_id") or item.get("callId"), item.get("name")
    if name and isinstance(space := item.get("namespace"), str) and space:
        name = f"{space.removesuffix('__')}__{name}" if space.startswith("mcp__") else f"{space}.{name}"
    match item.get("type"):
        case "function_call":
            return [Called(id, name, item.get("arguments"))]
        case "custom_tool_call":
            return [Called(id, name, {"input": item.get("input")})]
        case "local_shell_call" | "shell_call" | "computer_call" | "apply_patch_call" as kind:
            return [Called(id, kind.removesuffix("_call"), item.get("action") or item.get("operation"))]
        case str(kind) if kind.endswith("_call_output") or kind == "function_call_result":
            return [answered(id or item.get("id"), item.get("output"), item.get("status") == "failed")]
    return None


def _gemini(part: dict[str, Any]) -> Events:
    """Its Python library writes the names with underscores, and every unused one as null."""
    if isinstance(call := part.get("functionCall") or part.get("function_call"), dict):
        return [Called(call.get("id"), call.get("name"), call.get("args"))]
    if not isinstance(answer := part.get("functionResponse") or part.get("function_response"), dict):
        return None
    match answer.get("response"):
        case {"output": result, **others} | {"result": result, **others} if not others:
            return [answered(answer.get("id"), result, tool=answer.get("name"))]
        case whole:
            is_error = isinstance(whole, dict) and whole.get("error")
            return [answered(answer.get("id"), whole, is_error, answer.get("name"))]


def _bedrock(part: dict[str, Any]) -> Events:
    match part:
        case {"toolUse": {"type": "server_tool_use"}}:
            return [PROVIDERS_CALL]
        case {"toolUse": dict(call)}:
            return [Called(call.get("toolUseId"), call.get("name"), call.get("input"))]
        case {"toolResult": {"content": [{"json": value}]} as answer}:
            return [answered(answer.get("toolUseId"), value, answer.get("status") == "error")]
        case {"toolResult": {"content": list(blocks)} as answer}:
            texts = [_bedrock_block(block) for block in blocks if isinstance(block, dict)]
            return [answered(answer.get("toolUseId"), texts or "", answer.get("status") == "error")]
        case {"guardContent": {"text": {"text": str(text)}}}:
            return [Said(text)]
    return None


def _bedrock_block(block: dict[str, Any]) -> dict[str, str]:
    return {
        "type": "text",
        "text": json.dumps(block["json"]) if "json" in block else str(block.get("text", "")),
    }


def _vercel(part: dict[str, Any]) -> Events:
    """Vercel's AI SDK: the messages for a model and those for a page, as of version 4 and later."""
    id, kind, arguments = part.get("toolCallId"), str(part.get("type")), part.get("input", part.get("args"))
    if kind == "tool-invocation" and isinstance(part.get("toolInvocation"), dict):
        return _vercel(part["toolInvocation"])
    if kind.startswith("tool-approval-") and "approvalId" in part:
        return []
    if id is None:
        return None
    if part.get("providerExecuted"):
        return [] if kind == "tool-result" else [PROVIDERS_CALL]
    call = Called(id, part.get("toolName") or kind.removeprefix("tool-"), arguments)
    match part:
        case {"state": "output-available", "output": result} | {"state": "result", "result": result}:
            return [call, answered(id, result)]
        case {"state": "output-error"}:
            return [call, answered(id, part.get("errorText"), True)]
        case {"state": "output-denied" | "approval-requested"}:
            return [call, Answered(id, "It was not approved.", "not_begun")]
        case {"state": _} | {"type": "tool-call"}:
            return [call]
        case {"type": "tool-result", "output": {"type": "execution-denied"}}:
            return [Answered(id, "It was not approved.", "not_begun")]
        case {"type": "tool-result", "output": {"type": str(form), "value": result}}:
            return [answered(id, result, form.startswith("error"))]
        case {"type": "tool-result"}:
            return [answered(id, part.get("output", part.get("result")), part.get("isError"))]
    return None


def _pydantic_ai(part: dict[str, Any]) -> Events:
    id, tool, content = part.get("tool_call_id"), part.get("tool_name"), part.get("content")
    match part.get("part_kind"):
        case None:
            return None
        case "user-prompt":
            items = content if isinstance(content, list) else [content]
            return [Said(item) for item in items if isinstance(item, str)]
        case "builtin-tool-call":
            return [PROVIDERS_CALL]
        case _ if str(tool).startswith("final_result"):
            # That is how an agent gives structured output. It is no tool of the user's.
            return []
        case "tool-call":
            return [Called(id, tool, part.get("args"))]
        case "tool-return":
            return [Answered(id, unprinted(content), _OUTCOMES.get(str(part.get("outcome")), "returned"))]
        case "retry-prompt" if tool:
            return [Answered(id, content, "rejected")]
        case "builtin-tool-return":
            return []
    return [] if tool is None else None


def _standard(part: dict[str, Any]) -> Events:
    """OpenTelemetry's parts, and LangChain's blocks."""
    match part.get("type"):
        case "tool_call" | "tool_call_response" if part.get("builtin"):
            return [PROVIDERS_CALL] if part["type"] == "tool_call" else []
        case "tool_call":
            return [Called(part.get("id"), part.get("name"), part.get("arguments", part.get("args")))]
        case "tool_call_response":
            return [answered(part.get("id"), part.get("response", part.get("result")))]
        case "server_tool_call_response":
            return []
    return None
