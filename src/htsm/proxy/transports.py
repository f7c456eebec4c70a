"""Reaching an MCP server with the SDK's transports."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from htsm.errors import HtsmError
from htsm.proxy.messages import Message
from htsm.proxy.upstream import Upstream

_LISTING_TIME = 60


@contextlib.asynccontextmanager
async def streams(
    upstream: Upstream, on_response: Callable[[httpx2.Response], Awaitable[None]] | None = None
) -> AsyncIterator[Any]:
    async with contextlib.AsyncExitStack() as stack:
        if upstream.url:
            # A call may take as long as the client lets it.
            client = httpx2.AsyncClient(
                headers=upstream.headers,
                timeout=httpx2.Timeout(30, read=None),
                event_hooks={"response": [on_response] if on_response else []},
            )
            transport = streamable_http_client(
                upstream.url, http_client=await stack.enter_async_context(client),
                max_sse_event_size=None, keep_open_on_network_error=True,
            )  # fmt: skip
        else:
            program, *words = upstream.command
            transport = stdio_client(StdioServerParameters(command=program, args=words, env=dict(os.environ)))
        try:
            opened = await stack.enter_async_context(transport)
        except OSError as error:
            why = (
                f"The MCP server {upstream} cannot be started: {error.strerror}. Check the command after --."
            )
            raise HtsmError(why, "upstream") from None
        yield opened


def list_tools(upstream: Upstream) -> list[Message]:
    """Connect as a client, only to ask for the tools."""

    async def ask() -> list[Message]:
        async with asyncio.timeout(_LISTING_TIME), Client(streams(upstream)) as client:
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
