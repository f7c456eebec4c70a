"""Passing messages between the client and the upstream."""

import asyncio
import contextlib
import logging
import signal
from collections import deque
from collections.abc import Callable, Coroutine
from typing import Any, NamedTuple

import msgspec
from mcp_types import CONNECTION_CLOSED, INTERNAL_ERROR, INVALID_REQUEST, PARSE_ERROR

from htsm.core.calls.news import sentences_in
from htsm.errors import HtsmError
from htsm.gate.conversation import Conversation
from htsm.os_compat.processes import ENDING_SIGNALS
from htsm.proxy.catalogue import Catalogue
from htsm.proxy.client import UNDECLARED, WITHHELD, Client
from htsm.proxy.connection import Connection
from htsm.proxy.guarding import Ends, GuardedCall
from htsm.proxy.messages import Id, Message, error_response, object_in
from htsm.proxy.resources import (
    completion_shown,
    error_shown,
    is_accounted_for,
    may_pass,
    prompt_shown,
    resources_shown,
)
from htsm.proxy.session import NotSent
from htsm.proxy.tasks import Tasks
from htsm.proxy.upstream import Upstream
from htsm.runtime.problems import ProblemReporter
from htsm.runtime.runtime import Runtime
from htsm.runtime.tick import Tick

_ANSWERS_KEPT = 32
_GRACE = 10.0
"""How long, after the client has left, a call that is under way may take to end."""
_ABOUT_THE_SERVER = (
    "initialize",
    "server/discover",
    "tools/list",
    "prompts/list",
    "resources/templates/list",
)
"""These describe the upstream, with the names of fields and with examples, and hold none of its records."""
_log = logging.getLogger("htsm")


def serve(
    runtime: Runtime, conversation: Conversation, upstream: Upstream, wait: float, note: Callable[[str], None]
) -> None:
    """Return when the client leaves or the proxy is told to stop. Raises HtsmError if the upstream cannot start."""

    async def main() -> None:
        await _Relay(runtime, conversation, upstream, wait, note).run()

    asyncio.run(main())


class _Work(NamedTuple):
    """A message on its way."""

    id: Id | None = None
    method: str = ""
    call: GuardedCall | None = None


class _Relay:
    def __init__(
        self,
        runtime: Runtime,
        conversation: Conversation,
        upstream: Upstream,
        wait: float,
        note: Callable[[str], None],
    ) -> None:
        self._upstream, self._wait, self._client = upstream, wait, Client(conversation, runtime)
        self._connection = Connection(upstream, self._from_upstream, lambda: self._catalogue.forget())
        self._catalogue: Catalogue = Catalogue(self._connection)
        self._tasks = Tasks(self._connection)
        self._work: dict[asyncio.Task[None], _Work] = {}
        self._answered: deque[tuple[object, Callable[[], object]]] = deque(maxlen=_ANSWERS_KEPT)
        """The latest writes that are done, by the ids of their requests."""
        self._report_problems = ProblemReporter(runtime, note)

    async def run(self) -> None:
        loop, stopped = asyncio.get_running_loop(), asyncio.Event()
        for number in ENDING_SIGNALS:
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stopped.set))
        endings = [
            asyncio.create_task(each) for each in (self._serve_client(), stopped.wait(), self._false_start())
        ]
        try:
            ended, _ = await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in (*endings, *self._work):
                task.cancel()
            await asyncio.wait([*endings, *self._work])
            await self._connection.close()
        for task in ended:
            task.result()

    async def _false_start(self) -> None:
        """Raises if the upstream's first run ends before it has answered anything. Starting it again would not help."""
        first = self._connection.first
        await first.ended()
        if first.has_answered:
            await asyncio.Event().wait()
        await self._wind_down()
        why = (
            first.failure or f"The MCP server {self._upstream} has stopped. Its own words, if any, are above."
        )
        raise HtsmError(why, "upstream")

    async def _serve_client(self) -> None:
        async for line in self._client.lines():
            self._from_client(line)
        await self._wind_down()
        await self._connection.first.opened()

    async def _wind_down(self) -> None:
        """Let calls end, so that their outcome is known. An approval must not run one that nobody waits for."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_GRACE):
                while any(work.method != "subscriptions/listen" for work in self._work.values()):
                    for task, work in self._work.items():
                        if work.call and work.call.is_held:
                            task.cancel()
                    await asyncio.sleep(0.01)

    def _start(self, coroutine: Coroutine[Any, Any, None], work: _Work) -> None:
        task = asyncio.create_task(coroutine)
        self._work[task] = work
        task.add_done_callback(self._forget)

    def _forget(self, task: asyncio.Task[None]) -> None:
        work = self._work.pop(task)
        if not task.cancelled() and (error := task.exception()):
            _log.error("The proxy failed on a message", exc_info=error)
            if work.id is not None:
                why = f"htsm failed on this request ({type(error).__name__})."
                self._client.send(error_response(work.id, INTERNAL_ERROR, why))
        if work.call:
            self._report_problems(Tick())

    def _from_client(self, line: bytes) -> None:
        try:
            message = msgspec.json.decode(line)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            return self._client.send(error_response(None, PARSE_ERROR, f"This is not JSON: {error}"))
        if not isinstance(message, dict):
            return self._client.send(
                error_response(None, INVALID_REQUEST, "Send one JSON object on each line.")
            )
        method, id = message.get("method"), message.get("id")
        is_request = method is not None and type(id) in (str, int)
        if method == "initialize":
            self._client.questions.capabilities = object_in(object_in(message, "params"), "capabilities")
        if self._client.questions.takes(message):
            return None
        if method == "tools/call" and is_request:
            call = GuardedCall(message, Ends(self._client, self._connection, self._catalogue, self._tasks))
            self._start(self._answer(id, call), _Work(id, method, call))
        elif is_request:
            self._start(self._pass_on(message), _Work(id, str(method)))
        elif method == "notifications/cancelled":
            self._cancel(object_in(message, "params").get("requestId"))
        elif method != "tools/call":  # Without an id it could have no verdict.
            self._start(self._connection.tell(message), _Work())
        return None

    async def _answer(self, id: object, call: GuardedCall) -> None:
        await call.answer(self._wait)
        if call.note_lost and self._client.has_left:
            call.note_lost()
        elif call.note_lost and not call.is_task:
            self._answered.append((id, call.note_lost))

    def _cancel(self, id: object) -> None:
        """A request that has come as far as the upstream tells it itself. A task is ended with `tasks/cancel`."""
        named = [(task, work.call) for task, work in self._work.items() if id is not None and work.id == id]
        were_running = [task.cancel() for task, call in named if not (call and call.is_task)]
        note_lost = next((note for answered, note in reversed(self._answered) if answered == id), None)
        # A client ignores an answer that has crossed its cancellation. That is stored before its retry is read.
        if note_lost and not any(were_running):
            note_lost()

    async def _pass_on(self, request: Message) -> None:
        method, id = str(request["method"]), request["id"]
        try:
            if method.startswith("tasks/"):
                response = await self._tasks.answer(request)
            elif await may_pass(request, self._client, self._connection):
                response = await self._connection.pass_on(request)
                result = object_in(response, "result")
                is_whole = self._client.screened(result) is result  # Else it is refused below, for that.
                if "error" in response and method not in _ABOUT_THE_SERVER:
                    response |= {"error": error_shown(request, response["error"], self._client)}
                elif is_whole and not is_accounted_for(request, result, self._client):
                    response = error_response(id, INVALID_REQUEST, UNDECLARED)
            else:
                return self._client.send(error_response(id, INVALID_REQUEST, WITHHELD))
        except (ValueError, NotSent, ConnectionError) as error:
            code = INVALID_REQUEST if isinstance(error, ValueError) else CONNECTION_CLOSED
            return self._client.send(error_response(id, code, str(error)))
        if method.startswith("tasks/"):
            response |= {"result": self._state_shown(response["result"])} if "result" in response else {}
        if method == "prompts/get" and "result" in response:
            response |= {"result": prompt_shown(request, response["result"], self._client)}
        if method == "tools/list":
            self._catalogue.note(object_in(response, "result"))
        if method == "resources/list" and "result" in response:
            response |= {"result": resources_shown(response["result"], self._client)}
        if method == "completion/complete" and "result" in response:
            response |= {"result": completion_shown(request, response["result"], self._client)}
        if method not in (*_ABOUT_THE_SERVER, "tasks/result"):
            part = "result" if "result" in response else "error"
            is_judged = method.startswith("tasks/") and object_in(response, "result").keys() & {
                "result",
                "error",
            }
            shown = response[part] if is_judged else self._client.screened(response[part])
            if shown and any(
                len(shown.get(name) or ()) < len(response[part].get(name) or ())
                for name in ("contents", "messages")
            ):
                shown = None  # A resource or a prompt is no search, and must not seem whole with a part gone.
            response = (
                error_response(id, INVALID_REQUEST, WITHHELD) if shown is None else response | {part: shown}
            )
        return self._client.send(response)

    def _from_upstream(self, message: Message) -> None:
        method, params = message["method"], object_in(message, "params")
        if method == "notifications/tools/list_changed":
            self._catalogue.forget()
        if method.startswith("notifications/tasks"):
            self._start(self._tell_of_task(message), _Work())
        elif (shown := self._client.screened(params)) is not None and self._may_ask(message):
            if method == "notifications/progress" and not self._may_show_words(shown):
                shown = {name: item for name, item in shown.items() if name != "message"}
            if method != "notifications/message" or self._may_show_log(shown.get("data")):
                self._client.send(message if shown is params else message | {"params": shown})
        elif "id" in message:
            self._start(
                self._connection.tell(error_response(message["id"], INVALID_REQUEST, WITHHELD)), _Work()
            )

    def _may_ask(self, message: Message) -> bool:
        """A request of the server's does not say which call it is for, so it must suit each that is running."""
        calls = [work.call.as_made for work in self._work.values() if work.call and not work.call.is_held]
        words = " ".join(sentences_in(message)) if "id" in message else ""
        return (
            not words
            or (
                bool(calls)
                and all(self._client.is_accounted_for(words, *call, is_a_tool=True) for call in calls)
            )
            or self._client.is_accounted_for(words, message["method"], {})
        )

    def _may_show_words(self, progress: Message) -> bool:
        """They go by the call that they are about."""
        calls = (work.call for work in self._work.values() if work.call)
        call = next((each for each in calls if each.progress_token == progress.get("progressToken")), None)
        name, args = call.as_made if call else ("notifications/progress", {})
        return self._client.is_accounted_for(progress.get("message"), name, args, is_a_tool=call is not None)

    def _may_show_log(self, data: object) -> bool:
        return self._client.is_accounted_for(data, "notifications/message", {})

    async def _tell_of_task(self, message: Message) -> None:
        task = await self._tasks.news(object_in(message, "params"))
        if task and (task.keys() & {"result", "error"} or self._client.screened(task) is task):
            self._client.send(message | {"params": self._state_shown(task)})

    def _state_shown(self, task: Message) -> Message:
        words = task.get("statusMessage")
        is_shown = words is None or self._client.is_accounted_for(words, "tasks/get", {})
        return task if is_shown else {name: item for name, item in task.items() if name != "statusMessage"}
