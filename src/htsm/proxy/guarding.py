"""One `tools/call`, from the client's request to its answer."""

import asyncio
import itertools
import secrets
import threading
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import mcp_types

from htsm.core.calls.repeats import key_for_answer
from htsm.core.inputs import Reply
from htsm.errors import HtsmError
from htsm.gate.answers import Answer
from htsm.gate.exceptions import NOT_ACCEPTED, blames_arguments
from htsm.gate.mcp_results import reply_from, with_empty_list
from htsm.gate.toolbox import Signature, Toolbox, ToolCall
from htsm.proxy import confirming
from htsm.proxy.catalogue import Catalogue
from htsm.proxy.client import Client
from htsm.proxy.connection import Connection
from htsm.proxy.messages import Message, object_in, protocol_meta
from htsm.proxy.session import Late, NotSent
from htsm.proxy.tasks import Tasks, task_in

_PROGRESS_EVERY = 5.0
_NEVER_BEGAN = (
    mcp_types.HEADER_MISMATCH, mcp_types.MISSING_REQUIRED_CLIENT_CAPABILITY, mcp_types.UNSUPPORTED_PROTOCOL_VERSION,
)  # fmt: skip
"""The errors with which a server turns a request away."""


class Ends(NamedTuple):
    """What a call stands between."""

    client: Client
    connection: Connection
    catalogue: Catalogue
    tasks: Tasks


class GuardedCall(Toolbox):
    def __init__(self, request: Message, ends: Ends) -> None:
        self._id, self._params = request["id"], object_in(request, "params")
        self._name = str(self._params.get("name"))
        self._client, self._connection, self._catalogue, self._tasks = ends
        self._meta = protocol_meta(self._params)
        self._waiting: asyncio.Task[None] | None = None
        self._late: Late = Late()
        self._reports = itertools.count(1)
        self._task: asyncio.Future[Message] | None = None
        self.note_lost: Callable[[], object] | None = None
        """Set once a write is done. It blocks."""

    @property
    def as_made(self) -> tuple[str, Message]:
        return self._name, object_in(self._params, "arguments")

    @property
    def progress_token(self) -> object:
        return object_in(self._params, "_meta").get("progressToken")

    @property
    def is_held(self) -> bool:
        return self._waiting is not None

    @property
    def is_task(self) -> bool:
        """Whether the client has had its answer, which was a task."""
        return self._task is not None

    async def answer(self, wait: float) -> None:
        response = self._tool_result(f"Nobody knows how {self._name} ended. Do not repeat it.", is_error=True)
        try:
            await self._client.hear_host(object_in(self._params, "_meta"))
            await self._catalogue.look_for(self._name, self._meta)
            response = await self._with_the_users_answers(wait)
        except HtsmError as error:
            response = self._tool_result(f"Not run: {error}", is_error=True)
        finally:
            self._stop_waiting()
            if self._task:
                self._task.set_result(response)
        if not self._task:
            self._client.send(response | {"jsonrpc": "2.0", "id": self._id})

    async def _with_the_users_answers(self, wait: float) -> Message:
        """Where the client cannot ask, or its user does not decide, the question waits for the operator."""
        conversation, questions = self._client.conversation, self._client.questions
        answers = confirming.take_answers(self._params)
        can_ask = confirming.can_ask(questions.capabilities_for(self._meta))
        is_continued = not self._params.keys().isdisjoint(("inputResponses", "requestState"))
        call = ToolCall(
            self._name,
            self._params.get("arguments"),
            self,
            key_for_answer(secrets.token_hex(8)) if is_continued else None,
            wait,
            self._start_waiting,
            can_confirm=can_ask,
        )
        while True:
            for n, yes in answers.items():
                if yes is not None:
                    await asyncio.to_thread(conversation.confirm, n, yes)
            answer = await conversation.acall(call)
            self.note_lost = answer.note_lost
            if not (can_ask and answer.verdict.question and answer.n) or answer.n in answers:
                response = self._response(answer)
                if answer.note_lost and self._catalogue.breaks_promise(
                    self._name, object_in(response, "result")
                ):
                    await asyncio.to_thread(answer.note_lost)
                return response
            if mcp_types.PROTOCOL_VERSION_META_KEY in self._meta:
                return confirming.input_required(answer.n, answer.verdict.question, self._params)
            self._start_waiting(answer.n)
            answers = {answer.n: await questions.ask(answer.verdict.question, self._client.send)}

    def signature(self, tool: str) -> Signature:
        return self._catalogue.signature(tool)

    def runner(self, tool: str, values: dict[str, Any]) -> Callable[[], Any]:
        self._stop_waiting()
        return partial(self._ask, self._params | {"arguments": values}, is_own=False)

    def look_up_runner(self, tool: str, values: dict[str, Any]) -> Callable[[], Any]:
        params = {"name": tool, "arguments": values} | ({"_meta": self._meta} if self._meta else {})
        return partial(self._ask, params, is_own=True)

    async def _ask(self, params: Message, is_own: bool) -> Message:
        response = await self._connection.ask(
            "tools/call", params, self._catalogue.schema(params["name"]), None if is_own else self._late
        )
        result = object_in(response, "result")
        if (task := task_in(result)) is None:
            return response
        if not is_own:
            shown, self._task = self._tasks.add(task)
            self._client.send(
                {"jsonrpc": "2.0", "id": self._id, "result": shown if task is result else {"task": shown}}
            )
        return await self._tasks.follow(result, self._meta)

    def returned(self, value: Message) -> Reply:
        if error := value.get("error"):
            words = str(error["message"])
            if error["code"] == mcp_types.URL_ELICITATION_REQUIRED:
                return Reply("asked", words, (), (error,))
            if error["code"] in NOT_ACCEPTED:
                is_turned_away = blames_arguments(words, self._name)
                return Reply("not_begun" if is_turned_away else "error", words, (), (error,))
            return Reply("not_begun" if error["code"] in _NEVER_BEGAN else "crashed", words, (), (error,))
        result = value["result"]
        if (sort := result.get("resultType", "complete")) == "complete":
            return reply_from(result)
        # The client answers the server's questions by making the call again.
        return Reply(
            "asked" if sort == "input_required" else "crashed", f"the server answered {sort}", (), (result,)
        )

    def raised(self, error: BaseException) -> Reply | None:
        return Reply("not_begun", str(error)) if isinstance(error, NotSent) else None

    def on_late_value(self, then: Callable[[Any], object]) -> None:
        self._late.add_done_callback(
            lambda late: threading.Thread(target=then, args=(late.result(),)).start()
        )

    def without_rows(self, value: Message, shown: Reply) -> Message:
        return value | {"result": shown.parts[0]}

    def _response(self, answer: Answer) -> Message:
        if (page := answer.empty_page) is not None:
            plain = self._tool_result(answer.text, False)["result"]
            for structured in (None, page, {"result": page}):
                result = plain | ({"structuredContent": structured} if structured else {})
                if not self._catalogue.breaks_promise(self._name, result):
                    return {"result": result}
        if not answer.has_value:
            # A client rejects a success without the structured content that the tool's schema promises.
            return self._tool_result(
                answer.text, not answer.ok or self._catalogue.promises_structure(self._name)
            )
        response: Message = answer.value
        if answer.notice and isinstance(content := object_in(response, "result").get("content"), list):
            content.append({"type": "text", "text": answer.notice})
        if answer.outcome == "failed" and "result" in response:
            response["result"]["isError"] = True
        elif answer.ok and self._client.conversation.link.environment.read_guards:
            result = response["result"]
            if "content" in result:
                result["content"] = with_empty_list(result["content"], result.get("structuredContent"))
        return response

    def _tool_result(self, text: str, is_error: bool) -> Message:
        result = {"content": [{"type": "text", "text": text}], "isError": is_error}
        is_modern = mcp_types.PROTOCOL_VERSION_META_KEY in self._meta
        return {"result": result | ({"resultType": "complete"} if is_modern else {})}

    def _start_waiting(self, n: int) -> None:
        self._stop_waiting()
        self._waiting = asyncio.create_task(self._report_progress(n))

    def _stop_waiting(self) -> None:
        if self._waiting:
            self._waiting.cancel()
            self._waiting = None

    async def _report_progress(self, n: int) -> None:
        token = object_in(self._params, "_meta").get("progressToken")
        while token is not None:
            # Progress has to rise, and the server's own is still to come.
            params = {"progressToken": token, "progress": next(self._reports) / 1e6}
            params["message"] = f"Waiting for a person to answer request {n}."
            self._client.send({"jsonrpc": "2.0", "method": "notifications/progress", "params": params})
            await asyncio.sleep(_PROGRESS_EVERY)
