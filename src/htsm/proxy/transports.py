"""Reaching an MCP server with the SDK's transports, one JSON-RPC message at a time."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator
from typing import Any

import anyio
import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared import inbound
from mcp.shared.message import ClientMessageMetadata, SessionMessage
from mcp_types import PROTOCOL_VERSION_META_KEY, jsonrpc_message_adapter

from htsm.errors import HtsmError
from htsm.proxy.upstream import Upstream

Message = dict[str, Any]
_LISTING_TIME = 60


@contextlib.asynccontextmanager
async def _streams(upstream: Upstream) -> AsyncIterator[Any]:
    async with contextlib.AsyncExitStack() as stack:
        if upstream.url:
            # A call may take as long as the client lets it.
            client = httpx2.AsyncClient(headers=upstream.headers, timeout=httpx2.Timeout(30, read=None))
            transport = streamable_http_client(
                upstream.url, http_client=await stack.enter_async_context(client),
                max_sse_event_size=None, keep_open_on_network_error=True,
            )  # fmt: skip
        else:
            program, *words = upstream.command
            transport = stdio_client(StdioServerParameters(command=program, args=words, env=dict(os.environ)))
        try:
            streams = await stack.enter_async_context(transport)
        except OSError as error:
            why = (
                f"The MCP server {upstream} cannot be started: {error.strerror}. Check the command after --."
            )
            raise HtsmError(why, "upstream") from None
        yield streams


class Link:
    """A connection to the upstream."""

    def __init__(self, streams: Any, is_http: bool) -> None:
        (self._incoming, self._outgoing), self._is_http = streams, is_http
        self.version: str | None = None
        """The protocol's version, where `initialize` has settled it."""

    async def messages(self) -> AsyncIterator[Message]:
        """Until the upstream ends. The SDK logs a line that is no message."""
        with contextlib.suppress(anyio.ClosedResourceError):
            async for item in self._incoming:
                if isinstance(item, SessionMessage):
                    yield item.message.model_dump(by_alias=True, exclude_unset=True)

    async def send(self, message: Message, schema: Any = None) -> None:
        """`schema` is that of the tool which the message calls. Raises ValueError, or ConnectionError."""
        metadata = ClientMessageMetadata(headers=self._headers(message, schema)) if self._is_http else None
        try:
            await self._outgoing.send(
                SessionMessage(jsonrpc_message_adapter.validate_python(message), metadata)
            )
        except (anyio.ClosedResourceError, anyio.BrokenResourceError):
            raise ConnectionError("the MCP server has stopped") from None

    def _headers(self, message: Message, schema: Any) -> dict[str, str]:
        """Over HTTP, parts of a message are repeated in its headers. The client wrote it for a pipe."""
        params = params_of(message)
        version = meta_of(params).get(PROTOCOL_VERSION_META_KEY)
        if not isinstance(version, str):
            is_settled = self.version and message.get("method") != "initialize"
            return {inbound.MCP_PROTOCOL_VERSION_HEADER: self.version or ""} if is_settled else {}
        headers = {inbound.MCP_PROTOCOL_VERSION_HEADER: version, inbound.MCP_METHOD_HEADER: message["method"]}
        if isinstance(name := params.get(inbound.NAME_BEARING_METHODS.get(message["method"], "")), str):
            headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(name)
        return headers | inbound.mcp_param_headers(
            inbound.x_mcp_header_map(schema), params.get("arguments") or {}
        )


def params_of(message: Message) -> Message:
    return params if isinstance(params := message.get("params"), dict) else {}


def meta_of(params: Message) -> Message:
    return meta if isinstance(meta := params.get("_meta"), dict) else {}


@contextlib.asynccontextmanager
async def connect(upstream: Upstream) -> AsyncIterator[Link]:
    async with _streams(upstream) as streams:
        yield Link(streams, upstream.url is not None)


def list_tools(upstream: Upstream) -> list[Message]:
    """Connect as a client, only to ask for the tools."""

    async def ask() -> list[Message]:
        async with asyncio.timeout(_LISTING_TIME), Client(_streams(upstream)) as client:
            pages = [await client.list_tools()]
            while pages[-1].next_cursor:
                pages.append(await client.list_tools(cursor=pages[-1].next_cursor))
        return [tool.model_dump(by_alias=True) for page in pages for tool in page.tools]

    try:
        return asyncio.run(ask())
    except HtsmError:
        raise
    except Exception as error:
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        why = str(error) or f"it did not answer in {_LISTING_TIME} seconds"
        raise HtsmError(
            f"The MCP server {upstream} did not list its tools: {why}. Try it alone.", "upstream"
        ) from None
