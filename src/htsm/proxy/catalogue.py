"""The upstream's tools and their schemas."""

import asyncio
import contextlib
from typing import Any

from htsm.errors import ToolError
from htsm.gate.schemas import Schema
from htsm.proxy.requests import Requests
from htsm.proxy.transports import Message

_MOST_PAGES = 1000


class Catalogue:
    def __init__(self, requests: Requests) -> None:
        self._requests = requests
        self._lock = asyncio.Lock()
        self._is_current = False
        self.schemas: dict[str, Schema] = {}
        self.structured: set[str] = set()
        """The tools that have a schema for their results."""

    def forget(self) -> None:
        """Calls that are under way go on with the old list."""
        self._is_current = False

    async def look_for(self, tool: str, meta: Message) -> None:
        """List the tools again if they have changed, or this one is not among them."""
        async with self._lock:
            if not (self._is_current and tool in self.schemas):
                self._is_current = True
                with contextlib.suppress(ToolError, ConnectionError):
                    self.schemas = await self._listed(meta)

    async def _listed(self, meta: Message) -> dict[str, Schema]:
        schemas: dict[str, Schema] = {}
        params: Message = {"_meta": meta} if meta else {}
        for _ in range(_MOST_PAGES):
            page = (await self._requests.ask("tools/list", params)).get("result", {})
            schemas |= {
                tool["name"]: Schema(tool["name"], tool.get("inputSchema") or {})
                for tool in page.get("tools", ())
            }
            self.structured.update(tool["name"] for tool in page.get("tools", ()) if tool.get("outputSchema"))
            if not page.get("nextCursor"):
                break
            params = params | {"cursor": page["nextCursor"]}
        return schemas

    def schema(self, tool: str) -> dict[str, Any] | None:
        return self.schemas[tool].schema if tool in self.schemas else None
