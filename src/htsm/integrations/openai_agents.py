"""The gate around the function tools of the OpenAI Agents SDK."""

import asyncio
import copy
import inspect
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from htsm.api import extras

extras.require("openai-agents")

import msgspec
from agents import FunctionTool, ModelBehaviorError, RunContextWrapper, ToolOutputText
from agents.tool import set_function_tool_failure_error_function
from agents.tool_context import ToolContext

from htsm.api.async_machine import AsyncMachine
from htsm.api.conversation import ToolCall
from htsm.api.functions import key_argument
from htsm.api.machine import Machine
from htsm.api.schemas import ArgumentSchema
from htsm.core.inputs import Ending
from htsm.errors import UsageError, require_type
from htsm.gate.json_values import read_arguments, result_as_json
from htsm.integrations.guard import Chosen, Guard
from htsm.wire.message import Fields

_Context = RunContextWrapper[Any]


def gated_tools(
    machine: Machine | AsyncMachine,
    tools: Iterable[FunctionTool],
    *,
    thread: Chosen[_Context],
    principal: Chosen[_Context] = None,
    rejections: tuple[type[Exception], ...] = (),
    pause: bool = True,
) -> list[FunctionTool]:
    """Copies of function tools, with a machine's rules in front. A call that needs approval interrupts the run.

    Args:
        machine: An open Machine or AsyncMachine.
        tools: What `function_tool` gives. The gate words their errors, so `failure_error_function` is not used.
        thread: The conversation, or a function of the `RunContextWrapper`.
        principal: Whom the conversation is with, or a function of the `RunContextWrapper`.
        rejections: The exceptions, besides ToolError, by which a tool says that nothing happened.
        pause: With False, the model is told that the call waits for approval, and the run goes on.
    """
    guard, bare = Guard(machine, thread, principal, rejections), {}
    for tool in tools:
        require_type(tool, FunctionTool, "Each tool for gated_tools()", "what function_tool gives")
        # The SDK would turn an exception into ordinary output, which looks like a write that succeeded.
        bare[tool.name] = set_function_tool_failure_error_function(copy.copy(tool), None)
    return [_Gated(guard, tool, bare).as_tool(pause) for tool in bare.values()]


async def _setting(value: Any, *arguments: Any) -> bool:
    """A tool's own setting, which is a flag or a function, plain or async."""
    answer = value(*arguments) if callable(value) else value
    return bool(await answer if inspect.isawaitable(answer) else answer)


class _Gated:
    def __init__(
        self, guard: Guard[_Context], tool: FunctionTool, all_tools: dict[str, FunctionTool]
    ) -> None:
        self._guard, self._tool, self._all_tools = guard, tool, all_tools
        self._schema = ArgumentSchema(tool.name, tool.params_json_schema, only_values=True)

    def as_tool(self, pause: bool) -> FunctionTool:
        gated = copy.copy(self._tool)
        gated.on_invoke_tool = self._invoke
        if pause:
            gated.needs_approval, gated.is_enabled = self._needs_approval, self._is_enabled
        return gated

    def _call(self, context: Any, arguments: object, call_id: str) -> ToolCall:
        tools = _Tools(self._all_tools, context, call_id, self._guard.rejections)
        call = ToolCall(self._tool.name, {}, None, tools, call_id, parameters=self._schema.parameters)
        try:
            call.arguments = read_arguments(arguments)
        except UsageError as error:
            call.misfit = str(error)
        else:
            call.run = partial(
                self._tool.on_invoke_tool, context, msgspec.json.encode(call.arguments).decode()
            )
            call.misfit = self._schema.misfit(call.arguments)
        return call

    async def _needs_approval(self, context: _Context, arguments: dict[str, Any], call_id: str) -> bool:
        if self._guard.may_need_approval(self._tool.name):
            call = self._call(context, arguments, call_id)
            call.only_asks = True
            conversation = await self._guard.conversation_async(context)
            if (result := await conversation.acall(call)).outcome == "held":
                await asyncio.to_thread(self._guard.note_pause, conversation.thread, call, result.n)
                return True
        return await _setting(self._tool.needs_approval, context, arguments, call_id)

    async def _is_enabled(self, context: _Context, agent: Any) -> bool:
        """The SDK asks this before each turn, which is the first chance to hear of a rejection."""
        if self._guard.may_need_approval(self._tool.name):

            def is_rejected(call_id: str) -> bool:
                return context.is_tool_approved(self._tool.name, call_id) is False

            await asyncio.to_thread(self._guard.hear_rejections, self._guard.thread(context), is_rejected)
        return await _setting(self._tool.is_enabled, context, agent)

    async def _invoke(self, context: ToolContext[Any], arguments: str) -> Any:
        conversation = await self._guard.conversation_async(context)
        call = self._call(context, arguments, context.tool_call_id)
        if context.is_tool_approved(self._tool.name, context.tool_call_id) and self._guard.pause_of(
            conversation.thread, call
        ):
            await asyncio.to_thread(self._guard.answer_pause, conversation.thread, call.key, True)
        result = await conversation.acall(call)
        return result.value if result.has_value else result.text


class _Tools:
    """A `Toolbox` of function tools."""

    def __init__(
        self,
        tools: dict[str, FunctionTool],
        context: _Context,
        call_id: str,
        rejections: tuple[type[Exception], ...],
    ) -> None:
        self._tools, self._context, self._call_id = tools, context, call_id
        self.rejections: tuple[type[BaseException], ...] = (*rejections, ModelBehaviorError)

    def look_up(self, tool: str, key: str | int) -> tuple[Fields, Callable[[], Any]]:
        found = self._tools.get(tool)
        args = key_argument(tool, _required(found.params_json_schema) if found else None, key)
        text = msgspec.json.encode(args).decode()
        context = ToolContext.from_agent_context(
            self._context, f"{self._call_id}-fetch", tool_name=tool, tool_arguments=text
        )
        return args, partial(self._tools[tool].on_invoke_tool, context, text)

    def read(self, value: Any) -> tuple[Ending, Any]:
        return "returned", result_as_json(value.text if isinstance(value, ToolOutputText) else value)


def _required(schema: dict[str, Any]) -> list[str]:
    """A strict schema calls every argument required, even one that has a default or may be null."""
    properties = schema.get("properties", {})
    return [
        name
        for name in schema.get("required", [])
        if "default" not in properties[name] and {"type": "null"} not in properties[name].get("anyOf", ())
    ]
