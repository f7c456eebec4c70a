"""The upstream's tools, and whether arguments fit their schemas."""

import asyncio
import contextlib
from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable

from htsm.errors import ToolError
from htsm.proxy.requests import Requests
from htsm.proxy.transports import Message
from htsm.text import brief

_MOST_PAGES = 1000


class Catalogue:
    def __init__(self, requests: Requests) -> None:
        self._requests = requests
        self._lock = asyncio.Lock()
        self._is_current = False
        self.schemas: dict[str, Any] = {}
        self.structured: set[str] = set()
        """The tools that have a schema for their results."""
        self._validators: dict[str, Any] = {}

    def forget(self) -> None:
        """Calls that are under way go on with the old list."""
        self._is_current = False

    async def look_for(self, tool: str, meta: Message) -> None:
        """List the tools again if they have changed, or this one is not among them."""
        async with self._lock:
            if not (self._is_current and tool in self.schemas):
                self._is_current = True
                with contextlib.suppress(ToolError, ConnectionError):
                    self.schemas, self._validators = await self._listed(meta), {}

    async def _listed(self, meta: Message) -> dict[str, Any]:
        schemas: dict[str, Any] = {}
        params: Message = {"_meta": meta} if meta else {}
        for _ in range(_MOST_PAGES):
            page = (await self._requests.ask("tools/list", params)).get("result", {})
            schemas |= {tool["name"]: tool.get("inputSchema") or {} for tool in page.get("tools", ())}
            self.structured.update(tool["name"] for tool in page.get("tools", ()) if tool.get("outputSchema"))
            if not page.get("nextCursor"):
                break
            params = params | {"cursor": page["nextCursor"]}
        return schemas

    def misfit(self, tool: str, arguments: Message) -> str | None:
        schema = self.schemas.get(tool, {})
        # Some servers ignore the case of a name, and would take an argument that no rule has looked at.
        declared = {name.casefold(): name for name in schema.get("properties", ())}
        for name in arguments:
            if name not in schema.get("properties", ()) and name.casefold() in declared:
                return f"{tool} has no argument {name}; it is spelt {declared[name.casefold()]}"
        try:
            if tool not in self._validators:
                validator = validator_for(schema, Draft202012Validator)
                validator.check_schema(schema)
                self._validators[tool] = validator(schema, registry=Registry())  # It follows no link.
            error = best_match(self._validators[tool].iter_errors(arguments))
        except (SchemaError, Unresolvable, RecursionError):
            return None  # The server has the last word on a schema that cannot be used.
        if error is None:
            return None
        return f"{error.json_path.removeprefix('$').lstrip('.') or tool} does not fit: {brief(error.message)}"
