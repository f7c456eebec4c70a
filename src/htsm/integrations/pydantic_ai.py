"""The gate as a toolset for Pydantic AI, which wraps another toolset."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from htsm.api import extras

extras.require("pydantic-ai")

from pydantic import ValidationError
from pydantic_ai import ApprovalRequired, CallDeferred, ModelRetry, RunContext, ToolFailed, ToolReturn
from pydantic_ai.messages import ToolCallPart, ToolReturnPart
from pydantic_ai.tools import AgentDepsT
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool, WrapperToolset

from htsm.api.async_machine import AsyncMachine
from htsm.api.conversation import ToolCall
from htsm.api.functions import key_argument, parameters_in
from htsm.api.machine import Machine
from htsm.core.inputs import Ending, Parameters
from htsm.errors import ToolError
from htsm.gate.json_values import result_as_json
from htsm.integrations.guard import Chosen, Guard
from htsm.wire.message import Fields


@dataclass
class GatedToolset(WrapperToolset[AgentDepsT]):
    """Puts a machine's rules in front of the tools of another toolset.

    A call that needs approval ends the run with `DeferredToolRequests`, whose metadata has `n` and `description`.

    Args:
        wrapped: The tools.
        machine: An open Machine or AsyncMachine.
        thread: The conversation, or a function of the `RunContext`. By default the run's `conversation_id`.
        principal: Whom the conversation is with, or a function of the `RunContext`.
        rejections: The exceptions, besides ToolError, ModelRetry and ToolFailed, that say that nothing happened.
        pause: With False, the model is told that the call waits for approval, and the run goes on.
    """

    machine: Machine | AsyncMachine
    thread: Chosen[RunContext[AgentDepsT]] = None
    principal: Chosen[RunContext[AgentDepsT]] = None
    rejections: tuple[type[Exception], ...] = ()
    pause: bool = True

    def __post_init__(self) -> None:
        thread = self.thread or (lambda ctx: ctx.conversation_id)
        self._guard = Guard(self.machine, thread, self.principal, self.rejections)

    async def get_tools(self, ctx: RunContext[AgentDepsT]) -> dict[str, ToolsetTool[AgentDepsT]]:
        parts = [
            part
            for message in ctx.messages[-1:]
            for part in message.parts
            if isinstance(part, ToolReturnPart)
        ]
        if denied := {part.tool_call_id for part in parts if part.outcome == "denied"}:
            await asyncio.to_thread(self._guard.hear_rejections, self._guard.thread(ctx), denied.__contains__)
        return await super().get_tools(ctx)

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[AgentDepsT], tool: ToolsetTool[AgentDepsT]
    ) -> Any:
        conversation = await self._guard.conversation_async(ctx)
        tools = _Tools(self.wrapped, await self.wrapped.get_tools(ctx), ctx, self._guard.rejections)
        run = partial(self.wrapped.call_tool, name, tool_args, ctx, tool)
        parameters = parameters_in(tool.tool_def.parameters_json_schema)
        call = ToolCall(
            name, _as_written(ctx, tool_args, parameters), run, tools, ctx.tool_call_id, None, parameters
        )
        was_paused = ctx.tool_call_approved and self._guard.pause_of(conversation.thread, call) is not None
        if was_paused:
            await asyncio.to_thread(self._guard.answer_pause, conversation.thread, call.key, True)
        result = await conversation.acall(call)
        # A second pause at one call could be answered by resuming the first again, so the model has to call anew.
        if result.outcome == "held" and self.pause and not was_paused:
            await asyncio.to_thread(self._guard.note_pause, conversation.thread, call, result.n)
            raise ApprovalRequired({"n": result.n, "description": self._guard.description(result.n)})
        is_own_word = isinstance(result.error, ModelRetry | ToolFailed) and result.code == "tool_error"
        if result.error and (is_own_word or isinstance(result.error, ApprovalRequired | CallDeferred)):
            raise result.error
        if result.has_value or result.ok:
            return result.value if result.has_value else result.text
        raise ToolFailed(result.text)


def _as_written(ctx: RunContext[Any], validated: dict[str, Any], parameters: Parameters) -> dict[str, Any]:
    """The arguments that the model wrote, with the values that validation has made of them for the tool.

    Validation also adds defaults, which can differ each time, and packs a lone model's fields into one argument.
    """
    values = result_as_json(validated)
    if len(values) == 1 and parameters.names is not None and values.keys().isdisjoint(parameters.names):
        (values,) = values.values()
    parts = (
        part for message in reversed(ctx.messages) for part in message.parts if isinstance(part, ToolCallPart)
    )
    own = next(
        (part for part in parts if (part.tool_call_id, part.tool_name) == (ctx.tool_call_id, ctx.tool_name)),
        None,
    )
    arguments: dict[str, Any] = _overlaid(own.args_as_dict(), values) if own else values
    return arguments


def _overlaid(written: Any, value: Any) -> Any:
    if isinstance(written, dict) and isinstance(value, dict):
        return {name: _overlaid(item, value.get(name, item)) for name, item in written.items()}
    if isinstance(written, list) and isinstance(value, list) and len(written) == len(value):
        return list(map(_overlaid, written, value))
    return value


class _Tools:
    """A `Toolbox` of the wrapped toolset."""

    def __init__(
        self,
        toolset: AbstractToolset[Any],
        tools: dict[str, ToolsetTool[Any]],
        ctx: RunContext[Any],
        rejections: tuple[type[Exception], ...],
    ) -> None:
        self._toolset, self._tools, self._ctx = toolset, tools, ctx
        self.rejections: tuple[type[BaseException], ...] = (
            *rejections,
            ModelRetry,
            ToolFailed,
            ApprovalRequired,
        )

    def look_up(self, tool: str, key: str | int) -> tuple[Fields, Callable[[], Any]]:
        found = self._tools.get(tool)
        args = key_argument(
            tool, found.tool_def.parameters_json_schema.get("required", []) if found else None, key
        )
        try:
            validated = self._tools[tool].args_validator.validate_python(args)
        except ValidationError as error:
            raise ToolError(error.errors()[0]["msg"]) from None
        ctx = replace(self._ctx, tool_name=tool, tool_call_approved=False)
        return args, partial(self._toolset.call_tool, tool, validated, ctx, self._tools[tool])

    def read(self, value: Any) -> tuple[Ending, Any]:
        return "returned", result_as_json(value.return_value if isinstance(value, ToolReturn) else value)
