"""How the HTTP requests of one call of a framework's MCP tool have fared.

MCP's SDK gives its caller the same error for HTTP 429 as for 502, and has no hook on a client that a framework has
made. So its function that sends a request is wrapped by one that only listens. The SDK sends each request in its
caller's context, which tells whose it is.
"""

import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from htsm.core.inputs import Reply
from htsm.gate.exceptions import modules_of
from htsm.integrations.raising import NOT_SENT, TURNED_AWAY, is_about_call

_ADAPTERS = ("agents.mcp.", "langchain.mcp.", "langchain_mcp_adapters.", "pydantic_ai.mcp")
_ON_THE_WAY = ("agents.", "htsm.", "langchain_core.", "pydantic_ai.")


@dataclass
class _Request:
    is_call: bool
    refusal: str = ""
    """Why it is known not to have been carried out."""
    evidence: Any = None
    """The response or the exception that says so."""


_REQUESTS: ContextVar[list[_Request] | None] = ContextVar("htsm MCP requests", default=None)


class _Listening:
    def __init__(self, send: Any) -> None:
        self._send = send

    @asynccontextmanager
    async def __call__(self, *args: Any, **options: Any) -> AsyncIterator[Any]:
        message = options.get("json")
        request = _Request(not isinstance(message, dict) or message.get("method") == "tools/call")
        if (requests := _REQUESTS.get()) is not None:
            requests.append(request)
        async with AsyncExitStack() as stack:
            try:
                response = await stack.enter_async_context(self._send(*args, **options))
            except Exception as error:
                if type(error).__name__ in NOT_SENT:
                    request.refusal, request.evidence = "the MCP server cannot be reached", error
                raise
            if response.status_code in TURNED_AWAY:
                request.refusal = f"the MCP server answered HTTP {response.status_code}"
                request.evidence = response
            yield response


def _listen() -> None:
    transport: Any = sys.modules.get("mcp.client.streamable_http")
    send = getattr(transport, "stream_within_origin", None)
    if send and not isinstance(send, _Listening):
        transport.stream_within_origin = _Listening(send)


def _is_from_adapter_alone(error: BaseException) -> bool:
    """A program's own function may have done something else before it turned to the adapter."""
    modules = modules_of(error)
    before = list(takewhile(lambda name: not name.startswith(_ADAPTERS), modules))
    return before != modules and all(name.startswith(_ON_THE_WAY) for name in before)


class McpRequests:
    """For one call, and its look-ups."""

    def __init__(self) -> None:
        self._refused: tuple[BaseException, str] | None = None

    @contextmanager
    def watching(self, tool: str, arguments: Any) -> Iterator[None]:
        _listen()
        requests: list[_Request] = []
        outer = _REQUESTS.get()
        _REQUESTS.set(requests)
        try:
            yield
        except Exception as error:
            # An adapter may send a call more than once. If it has sent none, its handshake has failed.
            deciding = [each for each in requests if each.is_call] or requests[-1:]
            is_refused = all(is_about_call(each.evidence, tool, arguments) for each in deciding)
            if deciding and is_refused and _is_from_adapter_alone(error):
                self._refused = (error, deciding[-1].refusal)
            raise
        finally:
            _REQUESTS.set(outer)

    def turned_away(self, error: BaseException) -> Reply | None:
        """The reply, if the error is that of a call which its server never took."""
        return Reply("not_begun", self._refused[1]) if self._refused and self._refused[0] is error else None
