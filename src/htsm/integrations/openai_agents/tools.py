"""`gated_tools`: where the OpenAI Agents SDK hands over its tool calls."""

import asyncio
import copy
import json
import uuid
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar, cast, get_args, get_origin

from agents import (
    FunctionTool,
    FunctionToolResult,
    RunContextWrapper,
    Tool,
    ToolApprovalItem,
    ToolGuardrailFunctionOutput,
    ToolTimeoutError,
)
from agents.agent_tool_state import drop_agent_tool_run_result, get_agent_tool_state_scope
from agents.result import RunResultBase
from agents.run_internal.items import REJECTION_MESSAGE
from agents.tool import _DEFAULT_FAILURE_HANDLED_ATTR
from agents.tool_context import ToolContext
from agents.usage import _span_usage_scopes
from agents.util._approvals import evaluate_function_tool_approval

from htsm.api.async_machine import AsyncMachine
from htsm.api.machine import Machine
from htsm.api.remote_machine import RemoteMachine
from htsm.core.retry_keys import digest
from htsm.errors import ToolError, UsageError, wrong_type
from htsm.gate.answers import Answer
from htsm.gate.driving import awaited
from htsm.gate.json_values import read_arguments
from htsm.gate.nesting import parents
from htsm.gate.operations import Question
from htsm.gate.pauses import ASK_BY_CALLING, Pausing, mark_of
from htsm.gate.toolbox import ToolCall
from htsm.integrations.guard import Chosen, Facts, Guard
from htsm.integrations.hearing import Turn, own_words
from htsm.integrations.hooks import Said, ainstead_of
from htsm.integrations.openai_agents import agent as agents_side
from htsm.integrations.openai_agents.toolbox import Bare, Tools

_Context = RunContextWrapper[Any]
T = TypeVar("T", bound=Tool)
"""The SDK pauses only before a turn's calls run, and one of them can make another need approval."""


def gated_tools(
    machine: Machine | AsyncMachine | RemoteMachine,
    tools: Iterable[T],
    *,
    thread: Chosen[_Context],
    principal: Chosen[_Context] = None,
    rejections: tuple[type[Exception], ...] = (),
    pause: bool = True,
    unguarded: Iterable[str] = (),
    context: Facts[_Context] = None,
    hear: bool = True,
) -> list[T]:
    """Copies of function tools, with a machine's rules in front. A call that needs a person interrupts the run.

    Args:
        machine: An open Machine or AsyncMachine, or what `htsm.connect` gives.
        tools: What `function_tool`, `Agent.as_tool` and `MCPUtil.get_function_tools` give.
        thread: The conversation, or a function of the `RunContextWrapper`.
        principal: Whom the conversation is with, or a function of the `RunContextWrapper`. None until that is known.
        rejections: The exceptions, besides ToolError, by which a tool says that nothing happened.
        pause: With False, the model is told that the call waits for approval, and the run goes on.
        unguarded: The names of the agent's tools and MCP servers that may stay outside the gate, hosted ones included.
        context: Your own facts for the rules, or a function of the `RunContextWrapper` that gives them.
        hear: With False, the run's user messages do not count as the user's own words. Use `Gate.hear` instead.
    """
    guard, given = Guard(machine, thread, principal, rejections, unguarded, context, hear), list(tools)
    bare: dict[str, Bare] = {}
    for tool in given:
        if not isinstance(tool, tuple(get_origin(each) or each for each in get_args(Tool))):
            raise wrong_type(tool, "Each tool for gated_tools()", "what function_tool gives")
        if not isinstance(tool, FunctionTool):
            agents_side.check_tool(guard, tool)
        elif tool.qualified_name in bare:
            raise UsageError(f"Two tools are called {tool.qualified_name}, and rules go by name. Rename one.")
        else:
            if _is_gated(tool):
                guard.refuse_twice(cast(Any, tool.on_invoke_tool).__self__._guard, tool.qualified_name)
            agents_side.check_retries(guard, tool)
            bare[tool.qualified_name] = Bare(tool)
    return [
        cast(T, _Gated(guard, tool, bare, pause).as_tool()) if isinstance(tool, FunctionTool) else tool
        for tool in given
    ]


async def question_of(result: RunResultBase, interruption: ToolApprovalItem) -> Question | None:
    """What the gate asks at one of a run's interruptions. None if that is a tool's own.

    It has `n`, `description` and `asks`, which is `approval`, or `confirm` if it is for the user.

    Args:
        result: What the run gave.
        interruption: One of its `interruptions`.
    """
    for tool in interruption.agent.tools:
        if isinstance(tool, FunctionTool) and _is_gated(tool) and tool.name == interruption.name:
            gated: _Gated = tool.on_invoke_tool.__self__  # type: ignore[attr-defined]
            pauses = await gated._guard.pauses_async(result.context_wrapper)
            mark = _mark(gated._name, interruption.arguments or "")
            for key, pause in reversed(pauses.by_key().items()):
                if (
                    key.partition(" in ")[0] == interruption.call_id
                    and pause.mark == mark
                    and not pause.is_answered
                ):
                    return pauses.question(pause.n)
    return None


def _turns(items: Iterable[Any]) -> Iterator[Turn]:
    for item in (each for each in items if isinstance(each, dict)):
        if item.get("role") in ("user", "assistant"):
            yield "user" if item["role"] == "user" else "answer", item.get("content")
        elif "call_id" in item:
            yield "tool", None


def _is_gated(tool: FunctionTool) -> bool:
    return isinstance(getattr(tool.on_invoke_tool, "__self__", None), _Gated)


def _key(call_id: str) -> str:
    """The SDK names no response. The calls of two sub-agents are told apart by the calls that they are inside."""
    outer = [each.proposal.key for each in parents()]
    return f"{call_id} in {digest(outer)}" if call_id and outer else call_id


def _run_of(context: _Context) -> str:
    """A name for a run until it pauses. Its sub-agents share its `usage`."""
    return str(vars(context.usage).setdefault("_htsm_run", uuid.uuid4().hex))


def _results_in(context: _Context) -> dict[str, bool]:
    """By its key, whether each call since the run was begun or loaded has given a result."""
    return cast(dict[str, bool], vars(context.usage).setdefault("_htsm_results", {}))


async def _gave_result(context: _Context, result: FunctionToolResult) -> bool:
    """A saved state keeps only the text of a call's output. So for a call from before that, the journal is asked."""
    gated = getattr(result.tool.on_invoke_tool, "__self__", None)
    if not isinstance(gated, _Gated):
        return True
    raw: Any = result.run_item.raw_item if result.run_item else {}
    key = _key(raw.get("call_id", ""))
    if key in _results_in(context):
        return _results_in(context)[key]
    made = await asyncio.to_thread((await gated._guard.pauses_async(context)).made_before, key)
    return made is not None and made.outcome == "done"


class _Gated:
    def __init__(
        self, guard: Guard[_Context], tool: FunctionTool, all_tools: dict[str, Bare], pause: bool
    ) -> None:
        self._guard, self._tool, self._all_tools, self._pause = guard, tool, all_tools, pause
        self._name = tool.qualified_name

    def as_tool(self) -> FunctionTool:
        gated = copy.copy(self._tool)
        gated.on_invoke_tool, gated.is_enabled = self._invoke, self._is_enabled
        gated.timeout_seconds = None  # `Bare` keeps the time.
        if self._pause or gated.needs_approval:
            gated.needs_approval = self._needs_approval
        if gated.tool_input_guardrails:
            gated.tool_input_guardrails = [self._judging(each, True) for each in gated.tool_input_guardrails]
        if gated.tool_output_guardrails:
            gated.tool_output_guardrails = [
                self._judging(each, False) for each in gated.tool_output_guardrails
            ]
        return gated

    def _judging(self, guardrail: Any, is_before_gate: bool) -> Any:
        async def run(data: Any) -> Any:
            output, context = await guardrail.run(data), data.context
            if is_before_gate and output.behavior["type"] != "allow":
                await self._withdraw(context)
            if output.behavior["type"] != "reject_content":
                return output
            call = (
                self._call(context, context.tool_arguments, context.tool_call_id) if is_before_gate else None
            )
            conversation = (await self._guard.pauses_async(context)).conversation
            text = await ainstead_of(
                Said(output.behavior["message"], self._name, data.context.tool_arguments, call), conversation
            )
            return ToolGuardrailFunctionOutput.reject_content(text, output.output_info) if text else output

        return type(guardrail)(run, guardrail.get_name())

    async def _withdraw(self, context: ToolContext[Any]) -> None:
        if self._pause and (mark := _mark(self._name, context.tool_arguments)):
            pausing = Pausing(await self._guard.pauses_async(context), _key(context.tool_call_id), mark)
            await asyncio.to_thread(pausing.withdraw)

    async def _handled(self, handler: Any, context: _Context, error: Exception) -> Any:
        words = await awaited(handler(context, error))
        said = Said(words, self._name, getattr(context, "tool_arguments", None))
        return await ainstead_of(said, (await self._guard.pauses_async(context)).conversation) or words

    @property
    def _may_pause(self) -> bool:
        return self._pause and self._guard.may_need_approval(self._name)

    def _call(self, context: _Context, arguments: object, call_id: str) -> ToolCall:
        return ToolCall(
            self._name,
            arguments,
            Tools(self._all_tools, context, call_id, self._guard.rejections),
            _key(call_id),
        )

    def _answer_in(self, context: _Context, call_id: str) -> bool | None:
        return context.is_tool_approved(agents_side.approval_key(self._tool), call_id)

    async def _is_enabled(self, context: _Context, agent: Any) -> bool:
        """The SDK asks this before each turn. It is the first sight of the agent, and of a person's rejection."""
        agents_side.check_outside(self._guard, agent, _is_gated)
        agents_side.go_on_after_refusals(agent, _gave_result)
        if self._may_pause and context._approvals:
            agents_side.forget_always_approve(context, self._tool)
        for call_id, told in list(agents_side.rejections_in(context, self._tool)):
            pauses, words = await self._guard.pauses_async(context), told.get(call_id, REJECTION_MESSAGE)
            if (truth := await asyncio.to_thread(pauses.hear_rejection, _key(call_id), words)) != words:
                told[call_id] = truth
        own = self._tool.is_enabled
        return bool(await awaited(own(context, agent)) if callable(own) else own)

    async def _hear(self, context: _Context) -> None:
        if (
            self._guard.listens and len(_span_usage_scopes.get()) <= 1
        ):  # The SDK has one for each run that this is in.
            conversation = (await self._guard.pauses_async(context)).conversation
            await asyncio.to_thread(
                self._guard.hear, conversation, list(own_words(_turns(context.turn_input)))
            )

    async def _needs_approval(self, context: _Context, arguments: dict[str, Any], call_id: str) -> bool:
        await self._hear(context)
        if self._may_pause:
            pausing = Pausing(
                await self._guard.pauses_async(context),
                _key(call_id),
                mark_of(self._name, arguments),
                turn=_run_of(context),
            )
            await pausing.acall(self._call(context, arguments, call_id), only_asks=True)
            if pausing.question:
                return True
        own = await evaluate_function_tool_approval(self._tool, context, json.dumps(arguments), call_id)
        if own.outcome != "invoke" and self._answer_in(context, call_id) is None:
            pauses = await self._guard.pauses_async(context)
            await asyncio.to_thread(pauses.note_own_question, _key(call_id))
        return own.outcome != "invoke"

    async def _invoke(self, context: ToolContext[Any], arguments: str) -> Any:
        if not self._pause:
            await self._hear(context)
        pauses, call_id = await self._guard.pauses_async(context), context.tool_call_id
        _results_in(context)[_key(call_id)] = True
        call, is_resumed = self._call(context, arguments, call_id), self._answer_in(context, call_id)
        if is_resumed and (mark := _mark(self._name, arguments)):
            pausing = Pausing(pauses, _key(call_id), mark, may_pause=False)
            await asyncio.to_thread(pausing.hear, True)
            answer = await pausing.acall(call)
        else:
            answer = await pauses.conversation.acall(call)
            if answer.verdict.waits_for_a_person and self._pause:
                answer.text = ASK_BY_CALLING.format(n=answer.n)
            if answer.ending is None:
                await asyncio.to_thread(pauses.end, _key(call_id), answer)
        if answer.ending is None and context.tool_call is not None:
            # The tool has not run. If it is an agent, the SDK would take its old question for a new one.
            drop_agent_tool_run_result(context.tool_call, scope_id=get_agent_tool_state_scope(context))
        if answer.repeated and not is_resumed and (made := pauses.made_before(_key(call_id))):
            answer = Answer(made, made.text)  # It may be a new call with an old id.
        if answer.has_value and answer.repeated:
            output, context._custom_data = answer.parts or (answer.value, None)
            return output
        if answer.has_value:
            context._custom_data = answer.value.custom_data
            if answer.notice:  # This tells the SDK that the text need not fit the tool's output schema.
                setattr(context, _DEFAULT_FAILURE_HANDLED_ATTR, True)
            return answer.text if answer.notice else answer.value.output
        return await self._without_value(answer, context)

    async def _without_value(self, answer: Answer, context: ToolContext[Any]) -> Any:
        error, tool = answer.error, self._tool
        if isinstance(error, ToolTimeoutError) and error.tool_name == tool.name:
            if tool.timeout_behavior == "raise_exception":
                raise error
            if tool.timeout_error_function:
                words = await self._handled(tool.timeout_error_function, context, error)
                if answer.may_raise:
                    return words
                answer.text = f"{words}\n{answer.text}"
        elif (
            isinstance(error, Exception) and answer.may_raise and not tool._use_default_failure_error_function
        ):
            if tool._failure_error_function is not None and not tool._mcp_server_ref:
                return await self._handled(tool._failure_error_function, context, error)
            if tool._failure_error_function is None and not isinstance(
                error, (ToolError, *self._guard.rejections)
            ):
                raise error
        # This tells the SDK that the text stands for an error, and need not fit the tool's output schema.
        setattr(context, _DEFAULT_FAILURE_HANDLED_ATTR, True)
        _results_in(context)[_key(context.tool_call_id)] = answer.ok
        return answer.text


def _mark(name: str, arguments: str) -> str | None:
    try:
        return mark_of(name, read_arguments(arguments))
    except UsageError:
        return None
