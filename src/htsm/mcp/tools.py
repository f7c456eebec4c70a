"""The MCP tools: listing them, and running each call in its caller's session."""

import itertools
import threading
from collections import Counter
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import anyio
import msgspec
from mcp import types
from msgspec.structs import replace

from htsm.commands.context import Context
from htsm.commands.spec import Spec
from htsm.mcp import waiting
from htsm.text import is_short_line, listed
from htsm.toolset import schemas
from htsm.toolset.calls import run_tool
from htsm.toolset.table import Schema, tools_of

_PROGRESS_SECONDS = 10.0
"""A client may give up on a call from which it hears nothing."""
_SELDOM_USED = ("limit", "awaited", "type")
_KEY = {"type": "string", "description": "Makes a retry harmless. Use a new one for each new piece of work."}


class _Caller(msgspec.Struct):
    """What a hook adds to a call, as the argument `_caller`."""

    session: str
    folder: str = ""


def listing(context: Context) -> list[types.Tool]:
    table, tools = tools_of(context), []
    is_whole = context.tool_set == "all"
    for name, tool in table.items():
        schema = schemas.schema(tool, table, portable=False)
        schema["properties"] |= {"key": _KEY} if tool.spec.offers_key else {}
        text = schemas.description(tool, table, details=is_whole)
        if not is_whole:
            schema = _shortened(schema)
        if name == "verify" and (checks := context.runtime.environment.config.checks):
            schema["properties"]["check"]["description"] = (
                f"One of the project's checks: {listed(checks, 'or')}."
            )
        tools.append(
            types.Tool(name=name, description=text, input_schema=schema, annotations=_hints(tool.spec))
        )
    return [*tools, waiting.TOOL] if is_whole else tools


def _shortened(schema: Schema) -> Schema:
    """A coding agent pays for every word in each request. The arguments that are left out here still work."""
    properties = {name: value for name, value in schema["properties"].items() if name not in _SELDOM_USED}
    for value in properties.values():
        if "enum" in value or list(properties) == ["text"]:
            del value["description"]
    return {"type": "object", "properties": properties} | (
        {"required": schema["required"]} if schema["required"] else {}
    )


def _hints(spec: Spec) -> types.ToolAnnotations:
    if spec.read_only:
        return types.ToolAnnotations(read_only_hint=True, open_world_hint=False)
    # What a surface loses is kept in a cut or in the journal. Work on objects can set off mail and handlers.
    harmless = (spec.tool_group == "continuity" and not spec.runs_programs) or spec.access == "read"
    return types.ToolAnnotations(
        read_only_hint=False, destructive_hint=not harmless, open_world_hint=not harmless
    )


class Calls:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._counts: Counter[str | None] = Counter()

    async def run(
        self, name: str, arguments: dict[str, Any], progress: Callable[[float], Awaitable[None]]
    ) -> types.CallToolResult:
        cancelled = threading.Event()
        context = replace(self._callers_context(arguments.pop("_caller", None)), cancelled=cancelled)
        session = context.author.session
        self._counts[session] += 1
        count = self._counts[session]
        try:
            async with anyio.create_task_group() as group:
                group.start_soon(_report, progress)
                if name == waiting.NAME and context.tool_set == "all":
                    text, error = await waiting.wait(
                        context, arguments, lambda: self._counts[session] > count
                    )
                else:
                    result, text = await anyio.to_thread.run_sync(
                        run_tool, context, name, arguments, abandon_on_cancel=True
                    )
                    # Held work is no error: it is kept, and an error would make the model submit it again.
                    error = result.outcome in ("refused", "failed")
                group.cancel_scope.cancel()
        finally:
            cancelled.set()
        return types.CallToolResult(content=[types.TextContent(type="text", text=text)], is_error=error)

    def _callers_context(self, given: object) -> Context:
        try:
            caller = msgspec.convert(given, _Caller)
        except msgspec.ValidationError:
            return self._context
        context = self._context
        if is_short_line(caller.session):
            context = context.acting("model", context.reader.only_thread, session=caller.session)
        return replace(context, folder=Path(caller.folder)) if caller.folder else context


async def _report(progress: Callable[[float], Awaitable[None]]) -> None:
    for turn in itertools.count(1):
        await anyio.sleep(_PROGRESS_SECONDS)
        await progress(turn * _PROGRESS_SECONDS)
