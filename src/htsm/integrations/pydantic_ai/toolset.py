"""`GatedToolset`: where Pydantic AI hands over its tool calls."""

import asyncio
import copy
import inspect
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from msgspec.structs import asdict
from pydantic_ai import (
    ApprovalRequired,
    CallDeferred,
    ModelRetry,
    RunContext,
    ToolApproved,
    ToolDenied,
    ToolFailed,
    ToolReturn,
)
from pydantic_ai._run_context import get_current_run_context
from pydantic_ai.messages import ModelRequest, RetryPromptPart, ToolReturnPart
from pydantic_ai.tools import AgentDepsT
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool, WrapperToolset

from htsm.api.async_machine import AsyncMachine
from htsm.api.machine import Machine
from htsm.api.remote_machine import RemoteMachine
from htsm.errors import ToolError, UsageError
from htsm.gate.answers import Answer
from htsm.gate.json_values import result_as_json
from htsm.gate.pauses import ASK_BY_CALLING, Pausing, mark_of
from htsm.gate.streams import StreamScreen
from htsm.gate.toolbox import ToolCall
from htsm.integrations.guard import Chosen, Facts, Guard
from htsm.integrations.hooks import Said, ainstead_of
from htsm.integrations.pydantic_ai.deferred import add_hooks, can_pause, require_in_time, results_resumed_with
from htsm.integrations.pydantic_ai.history import (
    earlier_outcomes,
    judge_in_history,
    judged,
    keep_arguments,
    key_in,
    made_by_model,
    require_conversation,
    users_words,
)
from htsm.integrations.pydantic_ai.outside import check_outside, toolsets_in
from htsm.integrations.pydantic_ai.toolbox import Tools, from_stored


@dataclass
class GatedToolset(WrapperToolset[AgentDepsT]):
    """Puts a machine's rules in front of the tools of another toolset.

    A call that needs a person ends the run with `DeferredToolRequests`. Its metadata has `n`, `description` and `asks`,
    which is `approval`, or `confirm` if it is for the user.

    Args:
        wrapped: The tools.
        machine: An open Machine or AsyncMachine, or what `htsm.connect` gives.
        thread: The conversation, or a function of the `RunContext`. By default the run's `conversation_id`.
        principal: Whom the conversation is with, or a function of the `RunContext`. None until that is known.
        rejections: The exceptions, besides ToolError, ModelRetry and ToolFailed, that say that nothing happened.
        pause: With False, the model is told that the call waits for approval, and the run goes on. So it is
            in a run that has neither `DeferredToolRequests` among its outputs nor a handler for them.
        unguarded: The names of the agent's tools that may stay outside the gate, native ones included.
        context: Your own facts for the rules, or a function of the `RunContext` that gives them.
        hear: With False, the run's user messages do not count as the user's own words. Use `Gate.hear` instead.
    """

    machine: Machine | AsyncMachine | RemoteMachine
    thread: Chosen[RunContext[AgentDepsT]] = None
    principal: Chosen[RunContext[AgentDepsT]] = None
    rejections: tuple[type[Exception], ...] = ()
    pause: bool = True
    unguarded: Iterable[str] = ()
    context: Facts[RunContext[AgentDepsT]] = None
    hear: bool = True

    def __post_init__(self) -> None:
        thread = self.thread or (lambda ctx: ctx.conversation_id)
        self._guard = Guard(
            self.machine, thread, self.principal, self.rejections, self.unguarded, self.context, self.hear
        )
        self._judged: set[str] = set()
        """The keys of the calls whose deferred results this run has brought to the gate."""
        self._answered: set[str] = set()
        """The keys of the calls that this run has made. What the model is told of those is no result."""
        self._is_nested = False
        """The run is inside another, so a model may have written its prompt."""

    def _around(self, wrapped: AbstractToolset[AgentDepsT]) -> "GatedToolset[AgentDepsT]":
        """`replace` would make a new guard, which has forgotten what it has warned of."""
        gated = copy.copy(self)
        gated.wrapped = wrapped
        return gated

    async def for_run(self, ctx: RunContext[AgentDepsT]) -> AbstractToolset[AgentDepsT]:
        if not self.thread:
            require_conversation(ctx)
        add_hooks(ctx, GatedToolset)
        if ctx.tool_manager:
            require_in_time(ctx, (await self._guard.pauses_async(ctx)).conversation)
        gated = self._around(await self.wrapped.for_run(ctx))
        gated._judged, gated._answered = set(), set()
        gated._is_nested = (outer := get_current_run_context()) is not None and outer.run_id != ctx.run_id
        return gated

    async def for_run_step(self, ctx: RunContext[AgentDepsT]) -> AbstractToolset[AgentDepsT]:
        wrapped = await self.wrapped.for_run_step(ctx)
        return self if wrapped is self.wrapped else self._around(wrapped)

    async def _collect_instruction_contributions(self, ctx: RunContext[AgentDepsT]) -> Any:
        """This comes between the making of a step's toolsets and its request to the model."""
        check_outside(self._guard, ctx, GatedToolset)
        return await super()._collect_instruction_contributions(ctx)

    async def get_tools(self, ctx: RunContext[AgentDepsT]) -> dict[str, ToolsetTool[AgentDepsT]]:
        check_outside(self._guard, ctx, GatedToolset)
        for inner in toolsets_in(self.wrapped, GatedToolset):
            if isinstance(inner, GatedToolset):
                self._guard.refuse_twice(inner._guard, inner.wrapped.label)
        tools = await super().get_tools(ctx)
        await self._hear_answers(ctx, results_resumed_with(ctx))
        await self._judge_results(ctx, results_resumed_with(ctx))
        if ctx.messages and isinstance(ctx.messages[-1], ModelRequest):
            await self._hear(ctx, ctx.messages[-1], tools)
        return {name: self._gated(name, tool) for name, tool in tools.items()}

    def _gated(self, name: str, tool: ToolsetTool[AgentDepsT]) -> ToolsetTool[AgentDepsT]:
        # Pydantic AI would hand these calls to the application without asking the toolset. The gate does so instead.
        if tool.tool_def.defer:
            tool = replace(tool, tool_def=replace(tool.tool_def, kind="function"))
        if (validator := tool.args_validator_func) is None:
            return tool

        async def validate(ctx: RunContext[Any], /, **arguments: Any) -> None:
            try:
                if inspect.isawaitable(result := validator(ctx, **arguments)):
                    await result
            except Exception as error:
                words = error.metadata if isinstance(error, ApprovalRequired | CallDeferred) else str(error)
                await self._judge_hook(ctx, name, ctx._tool_call.args if ctx._tool_call else arguments, words)
                if isinstance(error, ApprovalRequired) and not ctx.tool_call_approved:
                    # One answer is to serve the validator and the gate, so the gate makes its request now.
                    pausing, toolbox = await self._prepare(name, arguments, ctx, tool)
                    await pausing.acall(
                        ToolCall(name, toolbox.arguments, toolbox, pausing.key), only_asks=True
                    )
                    if pausing.question:
                        error.metadata = asdict(pausing.question) | (error.metadata or {})
                raise

        return replace(tool, args_validator_func=validate)

    async def _judge_hook(self, ctx: RunContext[Any], called: str, arguments: Any, words: Any) -> None:
        """Raises ToolFailed if the model may not have what a validator has said."""
        tools, conversation = (
            await self.wrapped.get_tools(ctx),
            (await self._guard.pauses_async(ctx)).conversation,
        )
        # A wrapper further out may have put a prefix on the name.
        if name := max(filter(called.endswith, tools), key=len, default=None):
            call = ToolCall(name, arguments or {}, Tools(self.wrapped, tools, ctx, self._guard.rejections))
            if text := await ainstead_of(Said(words, name, call.arguments, call), conversation):
                raise ToolFailed(text) from None

    async def _hear_answers(self, ctx: RunContext[Any], results: dict[str, Any]) -> None:
        """A no or an edit takes an approval away, so it is heard before anything can stop its call or end the run."""
        for call_id, answer in list(results.items()):
            if not isinstance(answer, bool | ToolApproved | ToolDenied):
                continue
            pauses = await self._guard.pauses_async(ctx)
            key = key_in(ctx, call_id, pauses.conversation)
            if isinstance(answer, ToolApproved):
                self._answered.add(key)
            if answer is False or isinstance(answer, ToolDenied):
                words = (answer or ToolDenied()).message
                told = await asyncio.to_thread(pauses.hear_rejection, key, words, _occasion(ctx, call_id))
                results[call_id] = ToolDenied(told)
            elif isinstance(answer, ToolApproved) and answer.override_args is not None:
                await self._hear_edit(ctx, call_id, answer.override_args)

    async def _hear_edit(self, ctx: RunContext[Any], call_id: str, edited: dict[str, Any]) -> None:
        pauses, (shown, _) = await self._guard.pauses_async(ctx), made_by_model(ctx, call_id)
        key, occasion = key_in(ctx, call_id, pauses.conversation), _occasion(ctx, call_id)
        if shown is None or (pause := pauses.by_key().get(key)) is None:
            return
        # A wrapper further out may have renamed the tool.
        for name in await self.wrapped.get_tools(ctx):
            if mark_of(name, shown.args_as_dict(), occasion) == pause.mark:
                pausing = Pausing(pauses, key, pause.mark)
                await asyncio.to_thread(pausing.hear_edit, mark_of(name, edited, occasion))

    async def _judge_results(self, ctx: RunContext[Any], results: dict[str, Any]) -> None:
        """Change each deferred result to what the conversation may see."""
        brought = {
            call_id: value
            for call_id, value in results.items()
            if not isinstance(value, ToolApproved | ToolDenied)
            and not (isinstance(value, str) and value == "skip")
        }
        if not brought:
            return
        conversation = (await self._guard.pauses_async(ctx)).conversation
        toolbox = Tools(self.wrapped, await self.wrapped.get_tools(ctx), ctx, self._guard.rejections)
        awaited = set(conversation.deferred_keys()) - self._judged
        for call_id, value in brought.items():
            if (key := key_in(ctx, call_id, conversation)) in awaited:
                results[call_id] = await judged(conversation, toolbox, call_id, value)
                self._judged.add(key)

    async def _hear(
        self, ctx: RunContext[Any], request: ModelRequest, tools: dict[str, ToolsetTool[Any]]
    ) -> None:
        """Rejections come to no toolset, nor do results in the history. The model is about to get them."""
        parts = [part for part in request.parts if isinstance(part, ToolReturnPart | RetryPromptPart)]
        if not parts:
            return
        pauses = await self._guard.pauses_async(ctx)
        ended = {key_in(ctx, part.tool_call_id, pauses.conversation): part for part in parts}
        results = {key: part for key, part in ended.items() if isinstance(part, ToolReturnPart)}
        for key, part in results.items():
            if part.outcome == "denied" and isinstance(part.content, str):
                occasion = _occasion(ctx, part.tool_call_id)
                part.content = await asyncio.to_thread(pauses.hear_rejection, key, part.content, occasion)
        await asyncio.to_thread(pauses.withdraw_unheard, ended)
        for key in (results.keys() - self._judged) & set(pauses.conversation.deferred_keys()):
            part, made = results[key], pauses.made_before(key)
            if key in self._answered:
                if made and part.outcome != "success":
                    part.content = made.text  # By these words a later run, too, knows that it is no result.
            elif part.outcome != "denied" and not (made and made.text == part.content):
                toolbox = Tools(self.wrapped, tools, ctx, self._guard.rejections)
                await judge_in_history(pauses.conversation, toolbox, request, part)

    async def _prepare(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> tuple[Pausing, Tools]:
        tools = await self.wrapped.get_tools(ctx)
        elsewhere = await self._add_fetch_tools(tools, ctx)
        # A wrapper further out may have changed the definition, to give it a time-out for instance.
        tools[name] = replace(tool, tool_def=replace(tool.tool_def, kind=tools.get(name, tool).tool_def.kind))
        (shown, _), pauses = made_by_model(ctx, ctx.tool_call_id), await self._guard.pauses_async(ctx)
        if self._guard.listens and not self._is_nested:
            await asyncio.to_thread(self._guard.hear, pauses.conversation, users_words(ctx))
        written = ctx._tool_call.args_as_dict() if ctx._tool_call else tool_args
        key, occasion = key_in(ctx, ctx.tool_call_id, pauses.conversation), _occasion(ctx, ctx.tool_call_id)
        mark = mark_of(name, shown.args_as_dict() if shown else written, occasion)
        screen = StreamScreen.for_tool(pauses.conversation, name, lambda: written)
        return (
            Pausing(pauses, key, mark, self.pause and can_pause(ctx), occasion=occasion),
            Tools(
                self.wrapped, tools, ctx, self._guard.rejections, name, written, tool_args, screen, elsewhere
            ),
        )

    async def _add_fetch_tools(
        self, tools: dict[str, ToolsetTool[Any]], ctx: RunContext[Any]
    ) -> dict[str, AbstractToolset[Any]]:
        """An agent may have a gated toolset for each of its servers. Gives the toolset of each tool that it adds."""
        missing, found = self._guard.fetch_tools.difference(tools), {}
        for other in (
            toolsets_in(ctx.tool_manager.toolset, GatedToolset) if missing and ctx.tool_manager else ()
        ):
            if (
                isinstance(other, GatedToolset)
                and other is not self
                and self._guard.shares_machine(other._guard)
            ):
                for name, tool in (await other.wrapped.get_tools(ctx)).items():
                    if name in missing:
                        tools[name], found[name] = tool, other.wrapped
        return found

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[AgentDepsT], tool: ToolsetTool[AgentDepsT]
    ) -> Any:
        pausing, toolbox = await self._prepare(name, tool_args, ctx, tool)
        (shown, response), key, notice = made_by_model(ctx, ctx.tool_call_id), pausing.key, ""
        self._answered.add(key)
        edited = mark_of(name, toolbox.written, _occasion(ctx, ctx.tool_call_id))
        if ctx.tool_call_approved and edited != pausing.mark:
            await asyncio.to_thread(pausing.hear_edit, edited)
            pausing.may_pause = False  # A later resume would bring the arguments from before the edit.
            notice = "" if pausing.settled() else pausing.pauses.edit_notice(name, toolbox.written)
        elif ctx.tool_call_approved:
            await asyncio.to_thread(pausing.hear, True)
        answer = await pausing.acall(ToolCall(name, toolbox.arguments, toolbox, key))
        if pausing.question:
            raise ApprovalRequired(asdict(pausing.question))
        if answer.verdict.waits_for_a_person and notice and self.pause and can_pause(ctx):
            answer.text = ASK_BY_CALLING.format(n=answer.n)
        is_deferred_again = answer.code == "deferred" and answer.repeated
        if is_deferred_again and toolbox.tools[name].tool_def.kind == "external":
            # The application runs whatever external call it is handed, so it is handed each only once.
            raise ToolFailed((pausing.pauses.made_before(key) or answer).text)
        if answer.code == "deferred" and shown and not shown.tool_name.endswith(name):
            raise UsageError(
                f"The gate could not find {name}'s deferred result under another name. Rename it inside the gate."
            )
        if answer.code == "deferred" and shown and response:
            self._judged.discard(key)
            if toolbox.arguments != shown.args_as_dict():
                keep_arguments(response, shown.tool_call_id, result_as_json(toolbox.arguments))
        if is_deferred_again:
            raise CallDeferred({"repeated": True})
        notice = answer.notice if answer.has_value and answer.notice else notice
        if not notice or (answer.repeated and not answer.has_value):
            return await self._output(answer)
        try:
            return _with_notice(await self._output(answer), notice)
        except (ModelRetry, ToolFailed) as error:
            raise type(error)(f"{error.message}\n{notice}") from error

    async def _output(self, answer: Answer) -> Any:
        is_for_the_model = isinstance(answer.error, (ToolError, *self._guard.rejections))
        if answer.error is not None and answer.may_raise and not is_for_the_model:
            raise answer.error
        if answer.has_value and answer.repeated:
            return from_stored(answer.value, answer.parts)
        if answer.has_value:
            for send in answer.value.screen.sends:
                if inspect.isawaitable(sent := send()):
                    await sent
            return answer.value.value
        if answer.ok:
            return answer.text
        raise ToolFailed(answer.text)


def _occasion(ctx: RunContext[Any], call_id: str | None) -> str:
    """A history that has been to a browser and back has new times, so only the order tells turns apart."""
    return str(len(earlier_outcomes(ctx, call_id)))


def _with_notice(value: Any, notice: str) -> Any:
    if isinstance(value, str):
        return f"{value}\n{notice}"
    whole = value if isinstance(value, ToolReturn) else ToolReturn(value)
    content = [whole.content] if isinstance(whole.content, str) else whole.content or ()
    return replace(whole, content=[*content, notice])
