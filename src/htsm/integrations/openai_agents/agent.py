"""What the gate has to check and change in the agent that has its tools."""

from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from typing import Any

from agents import (
    ApplyPatchTool,
    ComputerTool,
    CustomTool,
    FunctionTool,
    FunctionToolResult,
    Handoff,
    LocalShellTool,
    ProgrammaticToolCallingTool,
    RunContextWrapper,
    ShellTool,
    ToolSearchTool,
    ToolsToFinalOutputResult,
)

from htsm.errors import UsageError
from htsm.gate.driving import awaited
from htsm.integrations.guard import HOSTED, Guard

_LOCAL = (ApplyPatchTool, ComputerTool, CustomTool, LocalShellTool, ShellTool)
GaveResult = Callable[[RunContextWrapper[Any], FunctionToolResult], Awaitable[bool]]


def check_tool(guard: Guard[Any], tool: Any) -> None:
    """Raises UsageError for a tool that is no function tool, unless the program has accepted it."""
    # These two only find and call function tools, whose calls do come to the gate.
    if not isinstance(tool, ToolSearchTool | ProgrammaticToolCallingTool):
        guard.refuse_unseen(tool.name, "is not a function tool" if isinstance(tool, _LOCAL) else HOSTED)


def check_retries(guard: Guard[Any], tool: FunctionTool) -> None:
    """An MCP server's own retries happen inside one call, where the gate cannot stop them."""
    server: Any = tool._mcp_server_ref() if tool._mcp_server_ref else None
    if getattr(server, "max_retry_attempts", 0) and not guard.may_run_twice(tool.qualified_name):
        raise UsageError(
            f"{server.name} has max_retry_attempts, so it would send {tool.qualified_name} again after a time-out, "
            "when that may have happened. Leave it at 0, or mark the tool with `reads` or `idempotent`."
        )


def check_outside(guard: Guard[Any], agent: Any, is_gated: Callable[[FunctionTool], bool]) -> None:
    """Also for the agents that it can hand over to or call. One with a gate of its own is checked by that."""
    reached = [agent]
    for each in reached:
        _check_agent(guard, each, is_gated)
        for other in _agents_behind(each):
            has_gate = any(isinstance(tool, FunctionTool) and is_gated(tool) for tool in other.tools)
            if not has_gate and all(other is not known for known in reached):
                reached.append(other)


def _agents_behind(agent: Any) -> list[Any]:
    handed_to = (
        each._agent_ref and each._agent_ref() if isinstance(each, Handoff) else each
        for each in agent.handoffs
    )
    called = (tool._agent_instance for tool in agent.tools if isinstance(tool, FunctionTool))
    return [each for each in (*handed_to, *called) if each is not None]


def _check_agent(guard: Guard[Any], agent: Any, is_gated: Callable[[FunctionTool], bool]) -> None:
    if agent.prompt is not None:
        guard.refuse_unseen("prompt", "is stored at the model's provider, and may have tools there")
    for server in agent.mcp_servers:
        remedy = (
            "Give gated_tools what MCPUtil.get_function_tools makes of it, and take it out of mcp_servers"
        )
        guard.refuse_unseen(server.name, "is an MCP server that the agent calls by itself", remedy)
    for each in agent.handoffs:
        name = each.tool_name if isinstance(each, Handoff) else Handoff.default_tool_name(each)
        guard.refuse_if_ruled(name, "A handoff takes no rules. Use Agent.as_tool")
    for tool in agent.tools:
        if not isinstance(tool, FunctionTool):
            check_tool(guard, tool)
        elif not is_gated(tool):
            guard.note_outside(tool.qualified_name, "Give it to gated_tools")


def approval_key(tool: FunctionTool) -> str:
    """The name under which the SDK keeps a person's answers about a tool."""
    is_deferred_alone = tool.defer_loading and tool.qualified_name == tool.name
    return f"deferred_top_level:{tool.name}" if is_deferred_alone else tool.qualified_name


def forget_always_approve(context: RunContextWrapper[Any], tool: FunctionTool) -> None:
    """After `always_approve` the SDK never pauses for this tool again, so a later held call could not be answered."""
    for key, record in context._approvals.items():
        if getattr(key, "tool_key", key) in (approval_key(tool), tool.name) and record.default_decision:
            record.default_decision = None


def rejections_in(
    context: RunContextWrapper[Any], tool: FunctionTool
) -> Iterator[tuple[str, dict[str, str]]]:
    """The id of each call that a person has rejected, and where the SDK keeps what the model is told of it."""
    for key, record in context._approvals.items():
        if getattr(key, "tool_key", key) in (approval_key(tool), tool.name):
            for call_id, call in context._tool_invocations.items():
                always = record.default_decision is False and record.sticky_scope in (
                    None,
                    call.approval_scope,
                )
                if call_id in record.rejected or (
                    always and not call.executed and call_id not in record.approved
                ):
                    yield call_id, record.rejection_messages


def go_on_after_refusals(agent: Any, gave_result: GaveResult) -> None:
    """A tool's output may be set to end the run. If the gate has stopped the call, the model is to hear why instead."""
    behavior = getattr(agent, "tool_use_behavior", "run_llm_again")
    if behavior != "run_llm_again" and not isinstance(behavior, _UnlessStopped):
        agent.tool_use_behavior = _UnlessStopped(behavior, gave_result)


@dataclass
class _UnlessStopped:
    behavior: Any
    gave_result: GaveResult

    async def __call__(self, context: Any, results: list[FunctionToolResult]) -> ToolsToFinalOutputResult:
        ran = [result for result in results if await self.gave_result(context, result)]
        if ran and callable(self.behavior):
            final: ToolsToFinalOutputResult = await awaited(self.behavior(context, ran))
            return final
        if isinstance(self.behavior, dict):
            names = self.behavior.get("stop_at_tool_names", [])
            ran = [each for each in ran if each.tool.name in names or each.tool.qualified_name in names]
        return ToolsToFinalOutputResult(bool(ran), ran[0].output if ran else None)
