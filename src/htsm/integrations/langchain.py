"""The gate as middleware for LangChain's agents. Its two methods also fit LangGraph's `ToolNode`."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Iterator
from functools import partial, wraps
from typing import Any, cast

from htsm.api import extras

extras.require("langchain")

import msgspec
from langchain.agents.middleware import AgentMiddleware
from langchain_core.callbacks import BaseCallbackHandler, BaseCallbackManager
from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, ToolException
from langgraph.errors import GraphBubbleUp, GraphInterrupt
from langgraph.prebuilt import ToolRuntime
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command, interrupt
from pydantic import BaseModel, ValidationError

from htsm.api.async_machine import AsyncMachine
from htsm.api.call_results import CallResult
from htsm.api.conversation import Conversation, ToolCall
from htsm.api.functions import key_argument, parameters_in
from htsm.api.machine import Machine
from htsm.core.inputs import Ending
from htsm.core.registers import Pause
from htsm.errors import UsageError
from htsm.gate.json_values import result_as_json
from htsm.integrations.guard import Chosen, Guard
from htsm.text import brief
from htsm.wire.message import Fields

_Answer = ToolMessage | Command[Any]


def _thread_id(runtime: ToolRuntime[Any, Any]) -> str:
    thread = runtime.config.get("configurable", {}).get("thread_id")
    if thread is None:
        raise UsageError(
            'Name the conversation: config={"configurable": {"thread_id": …}}, or GateMiddleware(thread=…).'
        )
    return str(thread)


class GateMiddleware(AgentMiddleware[Any, Any]):
    """Puts a machine's rules in front of every tool of an agent. List it last, so that it judges what runs.

    A call that needs approval interrupts the run, in the form that `HumanInTheLoopMiddleware` uses.

    Args:
        machine: An open Machine or AsyncMachine.
        thread: The conversation, or a function of the `ToolRuntime`. By default the run's `thread_id`.
        principal: Whom the conversation is with, or a function of the `ToolRuntime`.
        rejections: The exceptions, besides ToolError and ToolException, by which a tool says that nothing happened.
        pause: With False, the model is told that the call waits for approval, and no checkpointer is needed.
    """

    def __init__(
        self,
        machine: Machine | AsyncMachine,
        *,
        thread: Chosen[ToolRuntime[Any, Any]] = None,
        principal: Chosen[ToolRuntime[Any, Any]] = None,
        rejections: tuple[type[Exception], ...] = (),
        pause: bool = True,
    ) -> None:
        super().__init__()
        self._guard, self._pause = Guard(machine, thread or _thread_id, principal, rejections), pause

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Answer]
    ) -> _Answer:
        conversation, call = self._guard.conversation(request.runtime), self._call(request, handler)
        pause = self._open_pause(conversation, call)
        if pause and (rejection := self._resume(conversation, call, pause.n)):
            return rejection
        result = conversation.call(call)
        if result.outcome == "held" and self._pause and not pause:
            self._interrupt(conversation, call, result.n)
        return _answer(request, result)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Answer]]
    ) -> _Answer:
        conversation, call = (
            await self._guard.conversation_async(request.runtime),
            self._call(request, handler),
        )
        pause = self._open_pause(conversation, call)
        if pause and (rejection := await asyncio.to_thread(self._resume, conversation, call, pause.n)):
            return rejection
        result = await conversation.acall(call)
        if result.outcome == "held" and self._pause and not pause:
            await asyncio.to_thread(self._interrupt, conversation, call, result.n)
        return _answer(request, result)

    def _call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> ToolCall:
        tools, given = _Tools(request, handler, self._guard.rejections), request.tool_call
        if request.tool is None:
            return ToolCall(
                given["name"],
                given["args"],
                None,
                tools,
                misfit=f"there is no tool {brief(given['name'], 80)}",
            )
        misfit, parameters = _misfit(request.tool, given["args"]), parameters_in(_schema(request.tool))
        return ToolCall(
            given["name"], given["args"], partial(tools.run, request), tools, given["id"], misfit, parameters
        )

    # LangGraph resumes by running the whole node again, and `interrupt` then returns the person's answer. It goes by
    # the order of the interrupts alone, so a call has only one.

    def _open_pause(self, conversation: Conversation, call: ToolCall) -> Pause | None:
        pause = self._guard.pause_of(conversation.thread, call) if self._pause else None
        return None if pause is None or pause.is_answered else pause

    def _ask(self, call: ToolCall, n: int | None) -> Any:
        action = {
            "name": call.tool,
            "args": call.arguments,
            "description": self._guard.description(n),
            "n": n,
        }
        config = {"action_name": call.tool, "allowed_decisions": ["approve", "reject"]}
        return interrupt({"action_requests": [action], "review_configs": [config]})

    def _interrupt(self, conversation: Conversation, call: ToolCall, n: int | None) -> None:
        """It returns only if the run holds an answer already, which is then about an earlier request."""
        try:
            self._ask(call, n)
        except GraphInterrupt:
            self._guard.note_pause(conversation.thread, call, n)
            raise

    def _resume(self, conversation: Conversation, call: ToolCall, n: int) -> ToolMessage | None:
        """Pass the person's decision on. For a rejection, this gives what the model is told."""
        match self._ask(call, n):
            case {"decisions": [{"type": "approve" | "reject" as choice} as decision]}:
                self._guard.answer_pause(conversation.thread, call.key, choice == "approve")
                text = f"Not run: a person rejected it. {decision.get('message') or ''}".strip()
                rejection = ToolMessage(text, name=call.tool, tool_call_id=call.key, status="error")
                return rejection if choice == "reject" else None
        raise UsageError(
            'Resume with {"decisions": [{"type": "approve"}]}, or with "reject" and a "message".'
        )


class _Witness(BaseCallbackHandler):
    """Notes what a tool itself returned or raised.

    LangChain turns a result into text that need not be JSON, and a ToolNode may turn an exception into a message
    like that of a call that never began.
    """

    run_inline = True

    def __init__(self) -> None:
        self.error: BaseException | None = None
        self.values: list[Any] = []

    def on_tool_error(self, error: BaseException, **_: Any) -> None:
        self.error = error

    def watching(self, tool: BaseTool) -> BaseTool:
        own = (
            tool.callbacks.handlers
            if isinstance(tool.callbacks, BaseCallbackManager)
            else tool.callbacks or []
        )
        changes: dict[str, Any] = {"callbacks": [*own, self]}
        function, coroutine = getattr(tool, "func", None), getattr(tool, "coroutine", None)

        def noted(value: Any) -> Any:
            self.values.append(value)
            return value

        async def awaited(*args: Any, **kwargs: Any) -> Any:
            return noted(await cast(Any, coroutine)(*args, **kwargs))

        if function and tool.response_format == "content":
            changes["func"] = wraps(function)(lambda *args, **kwargs: noted(function(*args, **kwargs)))
        if coroutine and tool.response_format == "content":
            changes["coroutine"] = wraps(coroutine)(awaited)
        return tool.model_copy(update=changes)

    def checked(self, answer: Any) -> Any:
        if self.error:
            raise self.error
        return answer


class _Tools:
    """A `Toolbox` whose tools are run by the framework's own handler."""

    def __init__(
        self,
        request: ToolCallRequest,
        handler: Callable[[ToolCallRequest], Any],
        rejections: tuple[type[Exception], ...],
    ) -> None:
        self._request, self._handler = request, handler
        self.rejections: tuple[type[BaseException], ...] = (*rejections, ToolException, GraphInterrupt)

    def run(self, request: ToolCallRequest) -> Any:
        witness = self._witness = _Witness()
        answer = self._handler(request.override(tool=witness.watching(cast(BaseTool, request.tool))))

        async def later() -> Any:
            return witness.checked(await answer)

        return later() if inspect.isawaitable(answer) else witness.checked(answer)

    def look_up(self, tool: str, key: str | int) -> tuple[Fields, Callable[[], Any]]:
        found = next((each for each in self._request.runtime.tools if each.name == tool), None)
        args = key_argument(tool, _schema(found).get("required", []) if found else None, key)
        call: Any = {
            "name": tool,
            "args": args,
            "id": f"{self._request.tool_call['id']}-fetch",
            "type": "tool_call",
        }
        return args, partial(self.run, self._request.override(tool=cast(BaseTool, found), tool_call=call))

    def read(self, value: Any) -> tuple[Ending, Any]:
        message = next(_messages(value), None)
        if message is None:
            return "returned", None
        if (
            message is value
            and self._witness.values
            and message.status != "error"
            and isinstance(message.content, str)
        ):
            own = self._witness.values[-1]
            return "returned", result_as_json(own.content if isinstance(own, ToolMessage) else own)
        is_blocks = isinstance(message.content, list) and message.text
        return "failed" if message.status == "error" else "returned", result_as_json(
            str(message.text) if is_blocks else message.content
        )


def _messages(answer: Any) -> Iterator[ToolMessage]:
    """A tool that changes the graph's state gives its message inside a Command."""
    if isinstance(answer, ToolMessage):
        yield answer
    elif isinstance(answer, Command):
        yield from _messages(
            answer.update.get("messages") if isinstance(answer.update, dict) else answer.update
        )
    elif isinstance(answer, list):
        for item in reversed(answer):
            yield from _messages(item)


def _schema(tool: BaseTool) -> dict[str, Any]:
    schema: Any = tool.tool_call_schema
    return schema if isinstance(schema, dict) else dict(schema.model_json_schema())


def _misfit(tool: BaseTool, args: dict[str, Any]) -> str | None:
    """Strictly, since the tool would turn "true" into True after the rules had seen text."""
    schema = tool.tool_call_schema
    try:
        if isinstance(schema, type) and issubclass(schema, BaseModel):
            schema.model_validate_json(msgspec.json.encode(result_as_json(args)), strict=True)
    except ValidationError as error:
        return "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:5])
    return None


def _answer(request: ToolCallRequest, result: CallResult) -> _Answer:
    if isinstance(result.error, GraphBubbleUp):
        raise result.error
    if result.has_value and not result.repeated:
        answer: _Answer = result.value
        return answer
    call = request.tool_call
    return ToolMessage(
        result.text, name=call["name"], tool_call_id=call["id"], status="success" if result.ok else "error"
    )
