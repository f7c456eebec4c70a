"""The upstream's tools and their schemas, as last listed."""

import asyncio
from typing import Any

from mcp_types import METHOD_NOT_FOUND

from htsm.errors import UsageError
from htsm.gate.schemas import Schema
from htsm.gate.toolbox import Fitted, Signature, no_such_tool
from htsm.proxy.connection import Connection
from htsm.proxy.messages import Message, object_in
from htsm.proxy.session import NotSent

_MOST_PAGES = 1000


class _Unchecked:
    """The `Signature` of a tool while none can be listed."""

    def __init__(self, why: str) -> None:
        self._why, self.schema = why, dict[str, Any]()

    def fit(self, arguments: dict[str, Any], shown: dict[str, Any] | None = None) -> Fitted:
        raise UsageError(f"its arguments cannot be checked, since the tools could not be listed: {self._why}")


class Catalogue:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._lock = asyncio.Lock()
        self._is_current = False
        self._tools: dict[str, Message] = {}
        self._schemas: dict[str, Schema] = {}
        self._failure: str | None = None

    def forget(self) -> None:
        """Calls that are under way go on with the old list."""
        self._is_current = False

    def note(self, page: Message) -> None:
        """Take in a page of tools, whoever asked for it."""
        for name, tool in _tools_in(page).items():
            self._tools[name], self._schemas[name] = tool, Schema.of(name, object_in(tool, "inputSchema"))

    async def look_for(self, tool: str, meta: Message) -> None:
        """List the tools again if they have changed, or this one is not among them."""
        async with self._lock:
            if self._is_current and tool in self._tools:
                return
            self._is_current = True
            try:
                pages, self._failure = await pages_of(self._connection, "tools/list", meta), None
            except (NotSent, ConnectionError) as error:
                self._is_current, self._failure = False, str(error)
                return
            self._tools, self._schemas = {}, {}
            for page in pages:
                self.note(page)

    def signature(self, tool: str) -> Signature:
        if tool in self._schemas:
            return self._schemas[tool]
        if self._failure is None:
            raise UsageError(no_such_tool(tool, self._tools))
        return _Unchecked(self._failure)

    def schema(self, tool: str) -> dict[str, Any] | None:
        return self._schemas[tool].schema if tool in self._schemas else None

    def breaks_promise(self, tool: str, result: Message) -> bool:
        """Whether a client would reject a result, as malformed or for not fitting the tool's `outputSchema`."""
        schema, structured = (
            object_in(self._tools.get(tool, {}), "outputSchema"),
            result.get("structuredContent"),
        )
        if not (isinstance(result.get("content"), list) and (schema or isinstance(structured, dict | None))):
            return True
        if not schema or result.get("isError"):
            return False
        return structured is None or not Schema.of(tool, schema).allows(structured)

    def promises_structure(self, tool: str) -> bool:
        return bool(self._tools.get(tool, {}).get("outputSchema"))


async def pages_of(
    connection: Connection, method: str, meta: Message, is_optional: bool = False
) -> list[Message]:
    """Raises NotSent or ConnectionError. `is_optional` is for a list that a server need not have."""
    pages: list[Message] = []
    params: Message = {"_meta": meta} if meta else {}
    while len(pages) < _MOST_PAGES and (not pages or pages[-1].get("nextCursor")):
        cursor = {"cursor": pages[-1]["nextCursor"]} if pages else {}
        response = await connection.ask(method, params | cursor)
        if "error" in response:
            if is_optional and response["error"].get("code") == METHOD_NOT_FOUND:
                break
            raise ConnectionError(response["error"].get("message"))
        pages.append(response["result"])
    return pages


def _tools_in(page: Message) -> dict[str, Message]:
    tools = page.get("tools")
    listed = (tool for tool in tools if isinstance(tool, dict)) if isinstance(tools, list) else ()
    return {tool["name"]: tool for tool in listed if isinstance(tool.get("name"), str)}
