"""The proxy's own requests to the upstream. Their answers never reach the client unjudged, however late they are."""

import asyncio
import contextlib
import itertools
import os
from typing import Any

from htsm.errors import ToolError
from htsm.proxy.transports import Link, Message


class Requests:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._prefix, self._numbers = f"htsm-{os.urandom(4).hex()}-", itertools.count(1)
        self._waiting: dict[str, asyncio.Future[Message]] = {}

    async def ask(self, method: str, params: Message, schema: Any = None) -> Message:
        """The whole response. Raises ToolError if it was never sent, and ConnectionError if the answer is lost."""
        id = f"{self._prefix}{next(self._numbers)}"
        answer: asyncio.Future[Message] = asyncio.get_running_loop().create_future()
        self._waiting[id] = answer
        try:
            try:
                await self._link.send(
                    {"jsonrpc": "2.0", "id": id, "method": method, "params": params}, schema
                )
            except ConnectionError as error:
                raise ToolError(str(error)) from None
            return await answer
        except asyncio.CancelledError:
            with contextlib.suppress(ConnectionError):
                await self._link.send(
                    {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}}
                )
            raise
        finally:
            del self._waiting[id]

    def take(self, message: Message) -> bool:
        """Whether a message from the upstream answers one of these requests."""
        id = message.get("id")
        if "method" in message or not (isinstance(id, str) and id.startswith(self._prefix)):
            return False
        if (answer := self._waiting.get(id)) and not answer.done():
            answer.set_result(message)
        return True

    def fail_all(self) -> None:
        for answer in self._waiting.values():
            if not answer.done():
                answer.set_exception(ConnectionError("the MCP server stopped before it answered"))
