"""Passing messages between the client, on standard input and output, and the upstream."""

import asyncio
import contextlib
import logging
import sys
import threading
from collections.abc import Callable

import msgspec
from mcp_types import CONNECTION_CLOSED, INTERNAL_ERROR, INVALID_REQUEST, PARSE_ERROR

from htsm.errors import HtsmError
from htsm.gate.conversation import Conversation
from htsm.proxy.catalogue import Catalogue
from htsm.proxy.guarding import GuardedCall
from htsm.proxy.requests import Requests
from htsm.proxy.transports import Link, Message, connect, params_of
from htsm.proxy.upstream import Upstream
from htsm.runtime.problems import ProblemReporter
from htsm.runtime.tick import Tick

_GRACE = 10.0
"""How long, after the client has left, a call that is under way may take to end."""
_log = logging.getLogger("htsm")
_Id = str | int


def serve(conversation: Conversation, upstream: Upstream, wait: float, note: Callable[[str], None]) -> None:
    """Return when the client leaves. Raises HtsmError if the upstream stops first."""

    async def main() -> bool:
        async with connect(upstream) as link:
            return await _Relay(conversation, link, wait, note).run()

    if not asyncio.run(main()):
        raise HtsmError(
            f"The MCP server {upstream} has stopped. Its own words, if any, are above.", "upstream"
        )


class _Relay:
    def __init__(
        self, conversation: Conversation, link: Link, wait: float, note: Callable[[str], None]
    ) -> None:
        self._conversation, self._link, self._wait = conversation, link, wait
        self._requests = Requests(link)
        self._catalogue = Catalogue(self._requests)
        self._calls: dict[asyncio.Task[None], tuple[_Id, GuardedCall]] = {}
        self._passed_on: dict[_Id, str] = {}
        """The client's other requests that await the upstream's answer, with their methods."""
        self._report_problems = ProblemReporter(conversation.runtime, note)

    async def run(self) -> bool:
        """Whether it was the client that ended."""
        client, upstream = (
            asyncio.create_task(self._serve_client()),
            asyncio.create_task(self._serve_upstream()),
        )
        try:
            ended, _ = await asyncio.wait([client, upstream], return_when=asyncio.FIRST_COMPLETED)
            client.cancel()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_GRACE):
                    await self._wind_down()
            for task in ended:
                task.result()
            return upstream not in ended
        finally:
            for task in (client, upstream, *self._calls):
                task.cancel()
            await asyncio.wait([client, upstream, *self._calls])

    async def _wind_down(self) -> None:
        """Let calls end, so that their outcome is known. An approval must not run one that nobody waits for."""
        while self._calls or any(method != "subscriptions/listen" for method in self._passed_on.values()):
            for task, (_, call) in self._calls.items():
                if call.is_held:
                    task.cancel()
            await asyncio.sleep(0.01)

    async def _serve_client(self) -> None:
        lines: asyncio.Queue[bytes] = asyncio.Queue()
        threading.Thread(target=_read_lines, args=(asyncio.get_running_loop(), lines), daemon=True).start()
        while line := await lines.get():
            if line.strip():
                await self._from_client(line)

    async def _from_client(self, line: bytes) -> None:
        try:
            message = msgspec.json.decode(line)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            return _reject(None, PARSE_ERROR, f"This is not JSON: {error}")
        if not isinstance(message, dict):
            return _reject(None, INVALID_REQUEST, "Send one JSON object on each line.")
        method, id = message.get("method"), message.get("id")
        request = id if method is not None and type(id) in (str, int) else None
        if method == "tools/call":
            # Without an id it could have no verdict, so it is not passed on.
            return self._guard(request, message) if request is not None else None
        if method == "notifications/cancelled" and self._cancel(params_of(message).get("requestId")):
            return None
        try:
            if request is not None:
                self._passed_on[request] = str(method)
            return await self._link.send(message)
        except (ValueError, ConnectionError) as error:
            if request is not None and self._passed_on.pop(request, ""):
                _reject(
                    request,
                    INVALID_REQUEST if isinstance(error, ValueError) else CONNECTION_CLOSED,
                    str(error),
                )
            return None

    def _guard(self, id: _Id, request: Message) -> None:
        call = GuardedCall(request, self._requests, self._catalogue, _to_client)
        task = asyncio.create_task(call.answer(self._conversation, self._wait))
        self._calls[task] = id, call
        task.add_done_callback(self._forget)

    def _forget(self, task: asyncio.Task[None]) -> None:
        id, _ = self._calls.pop(task)
        if not task.cancelled() and (error := task.exception()):
            _log.error("The proxy failed on a call", exc_info=error)
            _reject(id, INTERNAL_ERROR, f"htsm failed on this call ({type(error).__name__}).")
        self._report_problems(Tick())

    def _cancel(self, id: object) -> bool:
        """Whether the request is a guarded call, which tells the upstream itself if it has come that far."""
        tasks = [task for task, (own, _) in self._calls.items() if own == id]
        for task in tasks:
            task.cancel()
        if isinstance(id, str | int):
            self._passed_on.pop(id, None)
        return bool(tasks)

    async def _serve_upstream(self) -> None:
        async for message in self._link.messages():
            if self._requests.take(message):
                continue
            method = message.get("method") or self._passed_on.pop(message.get("id", ""), None)
            if method == "initialize" and "result" in message:
                self._link.version = message["result"].get("protocolVersion")
            elif method == "notifications/tools/list_changed":
                self._catalogue.forget()
            _to_client(message)
        self._requests.fail_all()
        while self._passed_on:
            _reject(self._passed_on.popitem()[0], CONNECTION_CLOSED, "The MCP server has stopped.")


def _read_lines(loop: asyncio.AbstractEventLoop, lines: "asyncio.Queue[bytes]") -> None:
    """On a thread, since Windows cannot wait for a pipe on a loop. Its own file lets Python exit meanwhile."""
    with contextlib.suppress(RuntimeError), open(sys.stdin.fileno(), "rb", closefd=False) as source:
        with contextlib.suppress(OSError):
            for line in source:
                loop.call_soon_threadsafe(lines.put_nowait, line)
        loop.call_soon_threadsafe(lines.put_nowait, b"")


def _to_client(message: Message) -> None:
    with contextlib.suppress(OSError):  # It has left, and its end of standard input says so.
        sys.stdout.buffer.write(msgspec.json.encode(message) + b"\n")
        sys.stdout.buffer.flush()


def _reject(id: _Id | None, code: int, why: str) -> None:
    _to_client({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": why}})
