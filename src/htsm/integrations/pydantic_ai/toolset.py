"""`GatedToolset`: where Pydantic AI hands over its tool calls."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from pydantic_ai import ApprovalRequired, RunContext, ToolFailed
from pydantic_ai.messages import ModelRequest, ToolReturnPart
from pydantic_ai.tools import AgentDepsT
from pydantic_ai.toolsets import ToolsetTool, WrapperToolset

from htsm.api.async_machine import AsyncMachine
from htsm.api.machine import Machine
from htsm.errors import ToolError, UsageError
from htsm.gate.answers import Answer
from htsm.gate.pauses import Pausing, mark_of
from htsm.gate.toolbox import ToolCall
from htsm.integrations.guard import Chosen, Guard
from htsm.integrations.pydantic_ai.history import judge_deferred, made_by_model
from htsm.integrations.pydantic_ai.outside import check_outside
from htsm.integrations.pydantic_ai.toolbox import Tools, from_stored


@dataclass
class GatedToolset(WrapperToolset[AgentDepsT]):
    """Puts a machine's rules in front of the tools of another toolset.

    A call that needs approval ends the run with `DeferredToolRequests`, whose metadata has `n` and `description`.

    Args:
        wrapped: The tools.
        machine: An open Machine or AsyncMachine.
        thread: The conversation, or a function of the `RunContext`. By default the run's `conversation_id`.
        principal: Whom the conversation is with, or a function of the `RunContext`. None until that is known.
        rejections: The exceptions, besides ToolError, ModelRetry and ToolFailed, that say that nothing happened.
        pause: With False, the model is told that the call waits for approval, and the run goes on.
        unguarded: The names of the agent's tools that may stay outside the gate, native ones included.
    """

    machine: Machine | AsyncMachine
    thread: Chosen[RunContext[AgentDepsT]] = None
    principal: Chosen[RunContext[AgentDepsT]] = None
    rejections: tuple[type[Exception], ...] = ()
    pause: bool = True
    unguarded: Iterable[str] = ()

    def __post_init__(self) -> None:
        thread = self.thread or (lambda ctx: ctx.conversation_id)
        self._guard = Guard(self.machine, thread, self.principal, self.rejections, self.unguarded)

    async def get_tools(self, ctx: RunContext[AgentDepsT]) -> dict[str, ToolsetTool[AgentDepsT]]:
        check_outside(self._guard, ctx, GatedToolset)
        tools = await super().get_tools(ctx)
        if ctx.messages and isinstance(ctx.messages[-1], ModelRequest):
            await self._hear(ctx, ctx.messages[-1], tools)
        # Pydantic AI would hand these calls to the application without asking the toolset. The gate does so instead.
        return {
            name: replace(tool, tool_def=replace(tool.tool_def, kind="function"))
            if tool.tool_def.defer
            else tool
            for name, tool in tools.items()
        }

    async def _hear(
        self, ctx: RunContext[Any], request: ModelRequest, tools: dict[str, ToolsetTool[Any]]
    ) -> None:
        """Rejections and deferred results come to no toolset. This is the last moment before the model gets them."""
        results = {part.tool_call_id: part for part in request.parts if isinstance(part, ToolReturnPart)}
        if not results:
            return
        pauses = await self._guard.pauses_async(ctx)
        if denied := {key for key, part in results.items() if part.outcome == "denied"}:
            await asyncio.to_thread(pauses.hear_rejections, denied.__contains__)
        for key in results.keys() & pauses.conversation.deferred_keys():
            toolbox = Tools(self.wrapped, tools, ctx, self._guard.rejections)
            await judge_deferred(pauses.conversation, toolbox, request, results[key])

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[AgentDepsT], tool: ToolsetTool[AgentDepsT]
    ) -> Any:
        tools = await self.wrapped.get_tools(ctx)
        # A wrapper further out may have changed the definition, to give it a time-out for instance.
        tools[name] = replace(tool, tool_def=replace(tool.tool_def, kind=tools.get(name, tool).tool_def.kind))
        shown, response = made_by_model(ctx, ctx.tool_call_id)
        occasion = str(response.timestamp.timestamp()) if response else ""
        written = ctx._tool_call.args_as_dict() if ctx._tool_call else tool_args
        mark = mark_of(name, shown.args_as_dict() if shown else written, occasion)
        pausing = Pausing(await self._guard.pauses_async(ctx), ctx.tool_call_id or "", mark, self.pause)
        if ctx.tool_call_approved and (edited := mark_of(name, written, occasion)) != mark:
            await asyncio.to_thread(pausing.hear_edit, edited)
            pausing.may_pause = False  # A later resume would bring the arguments from before the edit.
        elif ctx.tool_call_approved:
            await asyncio.to_thread(pausing.hear, True)
        holds_back = self._guard.returns_records(name)
        toolbox = Tools(
            self.wrapped, tools, ctx, self._guard.rejections, name, written, tool_args, holds_back
        )
        answer = await pausing.acall(ToolCall(name, toolbox.arguments, toolbox, ctx.tool_call_id))
        if pausing.question:
            raise ApprovalRequired(pausing.question._asdict())
        if answer.code == "deferred" and shown and not shown.tool_name.endswith(name):
            raise UsageError(
                f"The gate could not find {name}'s deferred result under another name. Rename it inside the gate."
            )
        return await self._output(answer, ctx)

    async def _output(self, answer: Answer, ctx: RunContext[Any]) -> Any:
        is_for_the_model = isinstance(answer.error, (ToolError, *self._guard.rejections))
        if answer.error is not None and answer.may_raise and not is_for_the_model:
            raise answer.error
        if answer.has_value and answer.repeated:
            return from_stored(answer.value, answer.parts)
        if answer.has_value:
            for event in answer.value.events:
                await ctx.emit(event)
            return answer.value.value
        if answer.ok:
            return answer.text
        raise ToolFailed(answer.text)
