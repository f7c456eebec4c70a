"""Bringing a deferred result to the gate before Pydantic AI repeats it in the run's event stream.

Such a result comes to no toolset. Only a capability's hooks see it in time, and a toolset cannot bring a capability
along, so the gate adds its hooks to the one that holds all of a run's capabilities.
"""

from functools import cache
from typing import Any
from weakref import WeakValueDictionary

from pydantic import ValidationError
from pydantic_ai import (
    CallToolsNode,
    DeferredToolResults,
    ModelResponse,
    RunContext,
    ToolReturnPart,
)

from htsm.errors import UsageError
from htsm.gate.conversation import Conversation
from htsm.integrations.pydantic_ai.history import key_in
from htsm.integrations.pydantic_ai.outside import toolsets_in

_RESUMING: "WeakValueDictionary[str | None, CallToolsNode[Any, Any]]" = WeakValueDictionary()
"""By a run's id, the node that holds the results which it was resumed with."""


def add_hooks(ctx: RunContext[Any], gate: Any) -> None:
    """`gate` is the class of a gated toolset."""
    root: Any = ctx.root_capability
    if root is not None and not hasattr(root, "_has_gates_hooks"):
        # Pydantic AI copies the capability for a run, and a method that is bound to it would miss the copy.
        root.__class__ = _with_hooks(root.__class__, gate)


def can_pause(ctx: RunContext[Any]) -> bool:
    """Whether the run can put a question to a person. Where it cannot, Pydantic AI ends it with an error."""
    # Only the submitter knows the outputs of this run, which need not be those of its agent.
    submitter: Any = ctx._output_submitter
    if not hasattr(submitter, "ctx") or submitter.ctx.deps.output_schema.allows_deferred_tools:
        return True
    return bool(ctx.root_capability and ctx.root_capability._handles_deferred_tool_calls(ctx))


def require_in_time(ctx: RunContext[Any], conversation: Conversation) -> None:
    """For a gate that is made during a step. If the run was resumed with results, the hooks may have missed them."""
    unanswered = set[str]()
    for message in ctx.messages:
        if isinstance(message, ModelResponse):
            unanswered = {call.tool_call_id for call in message.tool_calls}
        else:
            unanswered -= {part.tool_call_id for part in message.parts if isinstance(part, ToolReturnPart)}
    awaited = {key_in(ctx, call_id, conversation) for call_id in unanswered}.intersection(
        conversation.deferred_keys()
    )
    if awaited and ctx.run_id not in _RESUMING and conversation.link.environment.read_guards:
        raise UsageError(
            "A GatedToolset that is made anew for each step comes too late to judge a deferred result before the "
            "run's event stream gets it. Give its function per_run_step=False, and resume again."
        )


def results_resumed_with(ctx: RunContext[Any]) -> dict[str, Any]:
    """By a call's id. Pydantic AI goes on with whatever is put here."""
    node = _RESUMING.get(ctx.run_id)
    return (node.tool_call_results or {}) if node else {}


@cache
def _with_hooks(base: Any, gate: Any) -> Any:
    async def after_node_run(self: Any, ctx: RunContext[Any], **arguments: Any) -> Any:
        following = await base.after_node_run(self, ctx, **arguments)
        if isinstance(following, CallToolsNode) and following.tool_call_results:
            _RESUMING[ctx.run_id] = following
        return following

    async def handle_deferred_tool_calls(self: Any, ctx: RunContext[Any], **arguments: Any) -> Any:
        results: DeferredToolResults | None = await base.handle_deferred_tool_calls(self, ctx, **arguments)
        if results is not None:
            results.calls, results.approvals = dict(results.calls), dict(results.approvals)
            for toolset in gates(ctx):
                await toolset._hear_answers(ctx, results.approvals)
                await toolset._judge_results(ctx, results.calls)
        return results

    async def on_tool_validate_error(self: Any, ctx: RunContext[Any], **arguments: Any) -> Any:
        if isinstance(error := arguments["error"], ValidationError):
            call, words = arguments["call"], [each["msg"] for each in error.errors()]
            for toolset in gates(ctx):
                await toolset._judge_hook(ctx, call.tool_name, arguments["args"], words)
        return await base.on_tool_validate_error(self, ctx, **arguments)

    def gates(ctx: RunContext[Any]) -> list[Any]:
        toolsets = toolsets_in(ctx.tool_manager.toolset, gate) if ctx.tool_manager else ()
        return [each for each in toolsets if isinstance(each, gate)]

    hooks = {
        hook.__name__: hook for hook in (after_node_run, handle_deferred_tool_calls, on_tool_validate_error)
    }
    return type(base.__name__, (base,), {**hooks, "_has_gates_hooks": True, "__module__": base.__module__})
