"""`GateMiddleware`: where LangChain hands over its tool calls."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from itertools import takewhile
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, hook_config
from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langgraph.config import get_config
from langgraph.prebuilt import ToolRuntime
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command

from htsm.api.async_machine import AsyncMachine
from htsm.api.machine import Machine
from htsm.api.remote_machine import RemoteMachine
from htsm.errors import UsageError
from htsm.integrations.guard import HOSTED, Chosen, Facts, Guard
from htsm.integrations.langchain.gated_call import BACK_TO_MODEL, GatedCall
from htsm.integrations.langchain.history import messages_before, users_words
from htsm.integrations.langchain.questions import Questions

_Output = ToolMessage | Command[Any]


def _thread_id(runtime: ToolRuntime[Any, Any]) -> str:
    thread = runtime.config.get("configurable", {}).get("thread_id")
    if thread is None:
        raise UsageError(
            'Name the conversation: config={"configurable": {"thread_id": …}}, or GateMiddleware(thread=…).'
        )
    return str(thread)


def _require_last(handler: Callable[..., Any]) -> None:
    if getattr(handler, "__module__", "") == "langchain.agents.factory":
        raise UsageError(
            "Middleware that wraps tool calls comes after GateMiddleware, and could change a call or its tool "
            "behind the gate's back. List GateMiddleware last."
        )


class GateMiddleware(AgentMiddleware[Any, Any]):
    """Puts a machine's rules in front of every tool of an agent. List it last, so that it judges what runs.

    A call that needs a person interrupts the run, in the form that `HumanInTheLoopMiddleware` uses. Its action's `asks`
    is `approval`, or `confirm` if it is for the user.

    Args:
        machine: An open Machine or AsyncMachine, or what `htsm.connect` gives.
        thread: The conversation, or a function of the `ToolRuntime`. By default the run's `thread_id`.
        principal: Whom the conversation is with, or a function of the `ToolRuntime`. None until that is known.
        rejections: The exceptions, besides ToolError and ToolException, by which a tool says that nothing happened.
        pause: With False, the model is told that the call waits for approval, and no checkpointer is needed.
        unguarded: The names or types of the provider's own tools that the agent may have. The gate cannot see them.
        context: Your own facts for the rules, or a function of the `ToolRuntime` that gives them.
        hear: With False, the run's user messages do not count as the user's own words. Use `Gate.hear` instead.
    """

    def __init__(
        self,
        machine: Machine | AsyncMachine | RemoteMachine,
        *,
        thread: Chosen[ToolRuntime[Any, Any]] = None,
        principal: Chosen[ToolRuntime[Any, Any]] = None,
        rejections: tuple[type[Exception], ...] = (),
        pause: bool = True,
        unguarded: Iterable[str] = (),
        context: Facts[ToolRuntime[Any, Any]] = None,
        hear: bool = True,
    ) -> None:
        super().__init__()
        self._guard = Guard(machine, thread or _thread_id, principal, rejections, unguarded, context, hear)
        self._pause = pause

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Output]
    ) -> _Output:
        _require_last(handler)
        with Questions.of(request.runtime.config).attend(request) as seat:
            pauses = self._guard.pauses(request.runtime)
            if self._guard.listens:
                self._guard.hear(
                    pauses.conversation, users_words(request.runtime.config, messages_before(request))
                )
            output: _Output = GatedCall(self._guard, pauses, request, handler, seat, self._pause).run()
        return output

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Output]]
    ) -> _Output:
        _require_last(handler)
        async with Questions.of(request.runtime.config).attend_async(request) as seat:
            pauses = await self._guard.pauses_async(request.runtime)
            if self._guard.listens:
                await asyncio.to_thread(
                    self._guard.hear,
                    pauses.conversation,
                    users_words(request.runtime.config, messages_before(request)),
                )
            output: _Output = await GatedCall(self._guard, pauses, request, handler, seat, self._pause).arun()
        return output

    def wrap_model_call(self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Any]) -> Any:
        self._refuse_hosted(request)
        if self._guard.listens:
            self._hear(request, get_config())
        return handler(request)

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[Any]]
    ) -> Any:
        self._refuse_hosted(request)
        if self._guard.listens:
            await asyncio.to_thread(self._hear, request, get_config())
        return await handler(request)

    def _hear(self, request: ModelRequest[Any], config: RunnableConfig) -> None:
        """By the time that a tool is called, the user's words may have been summarised."""
        if words := users_words(config, request.state["messages"]):
            run = request.runtime
            as_for_a_tool = ToolRuntime(
                request.state, run.context, config, run.stream_writer, None, run.store, []
            )
            self._guard.hear(self._guard.pauses(as_for_a_tool).conversation, words)

    def _refuse_hosted(self, request: ModelRequest[Any]) -> None:
        names = {tool.name for tool in request.tools if not isinstance(tool, dict)}
        for tool in request.tools:
            if isinstance(tool, dict) and not _is_harmless(tool, names):
                name = tool.get("name") or tool.get("type") or next(iter(tool), "A tool")
                self._guard.refuse_unseen(str(name), HOSTED)

    @hook_config(can_jump_to=["model"])
    def after_agent(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        """A `return_direct` tool ends the run. If the gate has stopped its call, the model is to hear why instead."""
        latest = takewhile(lambda message: isinstance(message, ToolMessage), reversed(state["messages"]))
        stopped = [
            message.model_copy(update={"response_metadata": {}})
            for message in latest
            if message.response_metadata == BACK_TO_MODEL
        ]
        return {"messages": stopped, "jump_to": "model"} if stopped else None

    @hook_config(can_jump_to=["model"])
    async def aafter_agent(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        return self.after_agent(state, runtime)


def _is_harmless(tool: dict[str, Any], own_tools: set[str]) -> bool:
    """The calls of a declared function come to the gate, and a search for tools finds only descriptions."""
    kind = str(tool.get("type", ""))
    is_function = kind in ("function", "custom") or "parameters" in tool or "input_schema" in tool
    return is_function or kind.startswith("tool_search") or tool.get("name") in own_tools
