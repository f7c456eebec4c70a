"""The tools of a Pydantic AI agent that the gate cannot see."""

from collections.abc import Iterator
from typing import Any

from pydantic_ai import ExternalToolset, FunctionToolset, RunContext
from pydantic_ai.native_tools import AbstractNativeTool
from pydantic_ai.toolsets import AbstractToolset, CombinedToolset, DynamicToolset, WrapperToolset

from htsm.integrations.guard import HOSTED, Guard

_REMEDY = "Put it inside the GatedToolset"


def check_outside(guard: Guard[Any], ctx: RunContext[Any], gate: type[Any]) -> None:
    """Raises UsageError for a tool that must not be passed in silence. `gate` is the class of a gated toolset."""
    for tool in ctx.root_capability.get_native_tools() if ctx.root_capability else ():
        name = (
            tool.kind if isinstance(tool, AbstractNativeTool) else getattr(tool, "__name__", "A native tool")
        )
        # A search for tools finds only descriptions, and the calls of the memory tool go to a function.
        if name not in ("tool_search", "memory"):
            guard.refuse_unseen(name, HOSTED)
    for settings in _model_settings(ctx):
        for name, tools in settings.items() if isinstance(settings, dict) else ():
            for tool in tools if name.endswith(("_native_tools", "_builtin_tools")) else ():
                guard.refuse_unseen(tool.get("type", name), HOSTED)
    for name in getattr(getattr(ctx.agent, "_output_toolset", None), "processors", ()):
        guard.refuse_if_ruled(name, "An output function takes no rules. Make it a tool")
    # Toolsets that were given to one run, or that a function makes, are known once its tool manager is.
    roots = [ctx.tool_manager.toolset] if ctx.tool_manager else ctx.agent.toolsets if ctx.agent else []
    for toolset in (leaf for root in roots for leaf in toolsets_in(root, gate)):
        if isinstance(toolset, gate):
            continue
        if isinstance(toolset, FunctionToolset):
            for name in toolset.tools:
                guard.note_outside(name, _REMEDY)
        elif isinstance(toolset, ExternalToolset):
            for definition in toolset.tool_defs:
                guard.note_outside(definition.name, _REMEDY)
        elif type(toolset).__module__ == "pydantic_ai.mcp":
            guard.refuse_unseen(toolset.id or "MCPToolset", "is an MCP server outside the gate", _REMEDY)
        elif not type(toolset).__module__.startswith("pydantic_ai."):
            guard.note_outside(toolset.id or type(toolset).__name__, _REMEDY)


def _model_settings(ctx: Any) -> list[Any]:
    """Those of a run are not in its context until the model has been asked."""
    run = ctx._output_submitter and ctx._output_submitter.deps()
    resolver = getattr(getattr(run, "get_model_settings", None), "__self__", None)
    layers = (getattr(resolver, f"{name}_model_settings", None) for name in ("agent", "cap", "run"))
    return [ctx.model_settings, getattr(ctx.model, "settings", None), *layers]


def toolsets_in(toolset: AbstractToolset[Any], gate: type[Any]) -> Iterator[AbstractToolset[Any]]:
    """The gated toolsets, and those outside any gate that hold tools."""
    if isinstance(toolset, CombinedToolset):
        for each in toolset.toolsets:
            yield from toolsets_in(each, gate)
    elif isinstance(toolset, DynamicToolset):
        yield from toolsets_in(toolset._toolset, gate) if toolset._toolset else ()
    elif isinstance(toolset, WrapperToolset) and not isinstance(toolset, gate):
        yield from toolsets_in(toolset.wrapped, gate)
    else:
        yield toolset
