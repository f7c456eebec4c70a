"""The MCP tools: those of the command table, and one that waits for mail."""

from typing import Any

import anyio
import msgspec
from mcp import types

from htsm.commands.context import Context
from htsm.commands.results import InboxResult
from htsm.toolset import schemas
from htsm.toolset.calls import run_tool
from htsm.toolset.table import tools_of

_WAIT = "wait_for_mail"
_USUAL_WAIT, _LONGEST_WAIT = 30, 600
_POLL_SECONDS = 0.1
"""The journal is polled, because another process may be the one that takes the mail in."""
_KEY = {"type": "string", "description": "Makes a retry harmless. Use a new one for each new piece of work."}


class _WaitArguments(msgspec.Struct, forbid_unknown_fields=True):
    seconds: float | None = None


def listing(context: Context) -> list[types.Tool]:
    table, tools = tools_of(context), []
    for name, tool in table.items():
        schema = schemas.schema(tool, table, portable=False)
        schema["properties"] |= {"key": _KEY} if tool.spec.offers_key else {}
        hints = types.ToolAnnotations(read_only_hint=tool.spec.read_only)
        tools.append(
            types.Tool(
                name=name,
                description=schemas.description(tool, table),
                input_schema=schema,
                annotations=hints,
            )
        )
    seconds = {
        "type": "number",
        "description": f"How long to wait: {_USUAL_WAIT}, and at most {_LONGEST_WAIT}.",
    }
    wait = types.Tool(
        name=_WAIT,
        description="Wait until there is unread mail, then show it and mark it as read. Use it after a send "
        "that needs an answer, or to hear what became of held work.",
        input_schema={"type": "object", "properties": {"seconds": seconds}, "additionalProperties": False},
    )
    return [*tools, wait]


async def call(context: Context, name: str, arguments: dict[str, Any]) -> types.CallToolResult:
    if name == _WAIT:
        return await _wait(context, arguments)
    result, text = await anyio.to_thread.run_sync(run_tool, context, name, arguments)
    # Held work is not reported as an error: it is kept, and an error would make the model submit it again.
    return _answer(text, error=result.outcome in ("refused", "failed"))


async def _wait(context: Context, arguments: dict[str, Any]) -> types.CallToolResult:
    try:
        asked = msgspec.convert(arguments, _WaitArguments, strict=False).seconds
    except msgspec.ValidationError:
        asked = -1
    if asked is not None and not asked >= 0:
        return _answer(
            f"Refused: {_WAIT} takes only seconds, a number from 0 to {_LONGEST_WAIT}.", error=True
        )
    seconds = _USUAL_WAIT if asked is None else min(asked, _LONGEST_WAIT)
    deadline = anyio.current_time() + seconds
    while True:
        result, text = await anyio.to_thread.run_sync(run_tool, context, "inbox", {})
        if not result.ok or (isinstance(result, InboxResult) and result.mail):
            return _answer(text, error=not result.ok)
        if anyio.current_time() >= deadline:
            return _answer(f"No mail came in {seconds:g} s. Wait again, or go on with other work.")
        while anyio.current_time() < deadline and not await anyio.to_thread.run_sync(_unread, context):
            await anyio.sleep(_POLL_SECONDS)


def _unread(context: Context) -> int:
    with context.reading() as view:
        return view.count_unread()


def _answer(text: str, error: bool = False) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(type="text", text=text)], is_error=error)
