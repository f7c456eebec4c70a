"""One run of the upstream's program, or one session with it over HTTP."""

import asyncio
import contextlib
import re
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

import anyio
import httpx2
import msgspec
from mcp.shared import inbound
from mcp.shared.message import ClientMessageMetadata, SessionMessage
from mcp_types import PROTOCOL_VERSION_META_KEY, jsonrpc_message_adapter
from pydantic import ValidationError

from htsm.errors import HtsmError
from htsm.proxy.messages import Id, Message, object_in
from htsm.proxy.transports import streams
from htsm.proxy.upstream import Upstream

_TURNED_AWAY = (401, 403, 404, 405, 406, 413, 415, 429)
"""The statuses after which a request has not been worked on."""
_NO_SESSION = re.compile(
    r"(?i)(?:bad request: )?(?:(?:no valid|missing|invalid) session id|session not found)"
)
"""How older servers, with a 400, say what later ones say with a 404."""
_ID_OF_AN_ANSWER = re.compile(
    r"""\s*\{(?=.*"jsonrpc")(?:[^{]*?|.*\}[^{}]*?)"id"\s*:\s*(0|[1-9]\d{0,17}|"[\w -]*")"""
)
_LATE_KEPT = 1000
Late = Future[Message]


class NotSent(HtsmError):
    """A request never reached the upstream's own code."""

    code = "upstream"


class SessionLost(NotSent):
    """The upstream has ended or forgotten this session, so a new one may work."""


class Session:
    def __init__(self, upstream: Upstream, on_message: Callable[[Message], None]) -> None:
        """`on_message` gets the upstream's own requests and notifications."""
        self._upstream, self._on_message = upstream, on_message
        self._waiting: dict[Id, asyncio.Future[Message]] = {}
        self._late: dict[Id, Late] = {}
        self._statuses: dict[Id, httpx2.Response] = {}
        self._outgoing: Any = None
        self._opened, self._closing = asyncio.Event(), asyncio.Event()
        self.failure: str | None = None
        """Why it could not be started."""
        self.is_over = False
        self.has_answered = False
        self.version: str | None = None
        """The protocol's version, where `initialize` has settled it."""
        self.running = asyncio.create_task(self._run())
        """The SDK's transports must be opened and closed in one task."""

    async def _run(self) -> None:
        try:
            async with streams(self._upstream, self._note_status) as (incoming, self._outgoing):
                self._opened.set()
                listening = asyncio.create_task(self._listen(incoming))
                await self._closing.wait()
                listening.cancel()
        except HtsmError as error:
            self.failure = str(error)
        finally:
            self._opened.set()
            self._end()

    async def opened(self) -> None:
        """Raises NotSent if it cannot be started."""
        await self._opened.wait()
        if self._outgoing is None:
            raise NotSent(self.failure or "the MCP server cannot be started")

    async def ended(self) -> None:
        await self._closing.wait()

    def _end(self) -> None:
        self.is_over = True
        self._closing.set()
        for answer in self._waiting.values():
            if not answer.done():
                answer.set_exception(ConnectionError("the MCP server stopped before it answered"))

    async def _listen(self, incoming: Any) -> None:
        """The SDK logs a line that is no message. An answer that nobody waits for goes nowhere."""
        try:
            with contextlib.suppress(anyio.ClosedResourceError):
                async for item in incoming:
                    if isinstance(item, SessionMessage):
                        self._take(item.message.model_dump(by_alias=True, exclude_unset=True), item.metadata)
                    elif isinstance(item, ValidationError):
                        self._take_malformed(item)
        finally:
            self._end()

    def _take_malformed(self, error: ValidationError) -> None:
        """Otherwise its request would wait for ever."""
        for line in (each["input"] for each in error.errors()):
            text = line if isinstance(line, str) else msgspec.json.encode(line).decode()
            found = _ID_OF_AN_ANSWER.match(text)
            answer = found and self._waiting.get(msgspec.json.decode(found[1]))
            if answer and not answer.done() and not (isinstance(line, dict) and "method" in line):
                answer.set_exception(ConnectionError("the MCP server's answer is malformed"))

    def _take(self, message: Message, metadata: Any) -> None:
        if "method" in message:
            self._on_message(message)
        elif late := self._late.pop(message.get("id", ""), None):
            if "result" in message:  # An error may be no more than the receipt for the cancellation.
                late.set_result(message)
        elif (answer := self._waiting.get(message.get("id", ""))) and not answer.done():
            if failure := self._not_begun(message, getattr(metadata, "cause", None)):
                answer.set_exception(failure)
            else:
                self.has_answered = True
                answer.set_result(message)

    async def _note_status(self, response: httpx2.Response) -> None:
        """The SDK turns an HTTP status into an error that does not name it."""
        if response.is_error and response.request.method == "POST":
            id = msgspec.json.decode(await response.request.aread()).get("id")
            if id in self._waiting:
                self._statuses[id] = response

    def _not_begun(self, message: Message, cause: BaseException | None) -> NotSent | None:
        """Why a request never began, if that is known. Any other HTTP status is added to the error's words."""
        error, response = object_in(message, "error"), self._statuses.get(message["id"])
        words = str(error.get("message"))
        if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout) and words.startswith(
            "HTTP request"
        ):
            return NotSent(
                f"the MCP server {self._upstream} cannot be reached ({cause or type(cause).__name__})"
            )
        if response is None:
            return None
        code, status = response.status_code, f"HTTP {response.status_code} {response.reason_phrase}".strip()
        if "mcp-session-id" in response.request.headers and (
            code == 404 or (code == 400 and _NO_SESSION.match(words))
        ):
            self.is_over = True
            return SessionLost(f"the MCP server has forgotten its session ({status})")
        # A protocol's error that comes with a 400 or a 404 is for the client to act on.
        if code in _TURNED_AWAY and not (code == 404 and words != "Not Found"):
            remedy = ". Check the proxy's --header" if code in (401, 403) else ""
            return NotSent(f"the MCP server turned it away with {status}{remedy}")
        if code >= 500 or words == "Server returned an error response":
            error["message"] = f"{status}: {words}"
        return None

    async def send(self, message: Message, schema: Any = None) -> None:
        """`schema` is that of the tool which the message calls. Raises NotSent, or ValueError if it is no message."""
        await self.opened()
        metadata = (
            ClientMessageMetadata(headers=self._headers(message, schema)) if self._upstream.url else None
        )
        try:
            await self._outgoing.send(
                SessionMessage(jsonrpc_message_adapter.validate_python(message), metadata)
            )
        except (anyio.ClosedResourceError, anyio.BrokenResourceError):
            self._end()
            raise SessionLost("the MCP server has stopped") from None

    async def ask(self, request: Message, schema: Any = None, late: Late | None = None) -> Message:
        """The whole response. Raises as `send` does, or ConnectionError if the answer is lost.

        If this is cancelled and the upstream answers all the same, `late` gets that.
        """
        id = request["id"]
        await self.opened()
        if id in self._waiting:
            raise ValueError("Another request with this id has not been answered yet.")
        if self._closing.is_set():
            raise SessionLost("the MCP server has stopped")
        answer = self._waiting[id] = asyncio.get_running_loop().create_future()
        try:
            await self.send(request, schema)
            response: Message = await answer
        except asyncio.CancelledError:
            if late and answer.done() and not answer.cancelled() and not answer.exception():
                late.set_result(answer.result())
            elif late:
                self._late = dict([*list(self._late.items())[-_LATE_KEPT:], (id, late)])
            if not self._closing.is_set():
                with contextlib.suppress(NotSent):
                    await self.send(
                        {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}}
                    )
            raise
        finally:
            if answer.done() and not answer.cancelled():
                answer.exception()  # Else asyncio logs one that came while the request was being sent.
            del self._waiting[id]
            self._statuses.pop(id, None)
            if self.is_over and not self._waiting:
                self.close()
        if request["method"] == "initialize":
            self.version = object_in(response, "result").get("protocolVersion")
        return response

    def close(self) -> None:
        """This stops the upstream's program. `running` ends once it has."""
        self.is_over = True
        self._closing.set()

    def _headers(self, message: Message, schema: Any) -> dict[str, str]:
        """Over HTTP, parts of a message are repeated in its headers. The client wrote it for a pipe."""
        params, method = object_in(message, "params"), message.get("method")
        version = object_in(params, "_meta").get(PROTOCOL_VERSION_META_KEY)
        if not isinstance(version, str) or not isinstance(method, str):
            is_settled = self.version and method != "initialize"
            return {inbound.MCP_PROTOCOL_VERSION_HEADER: self.version or ""} if is_settled else {}
        headers = {inbound.MCP_PROTOCOL_VERSION_HEADER: version, inbound.MCP_METHOD_HEADER: method}
        field = "taskId" if method.startswith("tasks/") else inbound.NAME_BEARING_METHODS.get(method, "")
        if isinstance(name := params.get(field), str):
            headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(name)
        return headers | inbound.mcp_param_headers(
            inbound.x_mcp_header_map(schema), params.get("arguments") or {}
        )
