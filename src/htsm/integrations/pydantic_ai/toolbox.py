"""Running a tool of the wrapped toolset for the gate, and saying what its values and exceptions mean."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import ValidationError
from pydantic_ai import ApprovalRequired, CallDeferred, ModelRetry, RunContext, ToolFailed, ToolReturn
from pydantic_ai._function_schema import FunctionSchema
from pydantic_ai.messages import tool_return_content_ta
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool

from htsm.core.calls.storing import as_text, parsed
from htsm.core.inputs import Reply
from htsm.errors import ToolError, UsageError
from htsm.gate.exceptions import rejection
from htsm.gate.files import decoded_blobs
from htsm.gate.json_values import left_out_of_json, result_as_json, validated_as_json, without_rows
from htsm.gate.pinning import pinned
from htsm.gate.schemas import Schema
from htsm.gate.streams import StreamScreen, screened_context
from htsm.gate.threads import watched
from htsm.gate.toolbox import Fitted, Signature, Toolbox
from htsm.integrations.mcp_requests import McpRequests
from htsm.integrations.raising import from_mcp_client, raiser_of
from htsm.integrations.signatures import listed_defaults
from htsm.text import brief


@dataclass
class Returned:
    value: Any
    screen: StreamScreen = field(default_factory=StreamScreen)
    """It has what the tool sent out, if that was held back."""
    was_text: bool = False
    """Pydantic AI has parsed a server's text, in which an object may stand for a list of one."""


@dataclass
class _Validating:
    """A `Signature` by which the rules see each value as Pydantic AI's validation leaves it."""

    tool: ToolsetTool[Any]
    ctx: RunContext[Any]
    known: tuple[dict[str, Any], dict[str, Any]] | None
    """Arguments that have been validated already, and what that made of them."""

    @property
    def schema(self) -> dict[str, Any]:
        return self.tool.tool_def.parameters_json_schema

    def fit(self, arguments: dict[str, Any], shown: dict[str, Any] | None = None) -> Fitted:
        listed = Schema.of(self.tool.tool_def.name, self.schema)
        if not _is_unchecked(self.tool):
            fitted = self._validated(arguments, shown, is_unchecked=False)
            listed.require_either(arguments, fitted.validated)
            return fitted
        fitted = self._validated(listed.fit(arguments).values, shown, is_unchecked=True)
        function = getattr(_function_schema(self.tool), "function", None)
        return fitted._replace(values=listed_defaults(function, self.schema) | fitted.values)

    def _validated(
        self, arguments: dict[str, Any], shown: dict[str, Any] | None, is_unchecked: bool
    ) -> Fitted:
        if self.known and arguments == self.known[0] and not is_unchecked:
            validated = self.known[1]
        else:
            try:
                validated = self.tool.args_validator.validate_python(
                    arguments, context=self.ctx.validation_context
                )
            except ValidationError as error:
                raise UsageError(error.errors()[0]["msg"]) from None
        # A lone model's fields are shown to the model without the argument's name.
        names = self.schema.get("properties", validated)
        if not is_unchecked and len(validated) == 1 and validated.keys().isdisjoint(names):
            ((name, model),) = validated.items()
            validated = {name: pinned(model, shown)}
            return Fitted(validated_as_json(validated)[name], validated)
        validated = pinned(validated, shown)
        return Fitted(validated_as_json(validated), validated)


def _function_schema(tool: Any) -> Any:
    if hasattr(tool, "source_tool"):
        return _function_schema(tool.source_tool)
    return getattr(getattr(tool, "call_func", None), "__self__", None)


def _is_unchecked(tool: Any) -> bool:
    """Pydantic AI checks a function's arguments by its annotations. It checks nothing by a JSON Schema."""
    schema = _function_schema(tool)
    return not isinstance(schema, FunctionSchema) or not (schema.parameter_fields or schema.single_arg_name)


def _watching(tool: Any) -> Any:
    """A plain function goes on running on its thread after a time-out, and the gate must know when it ends."""
    if hasattr(tool, "source_tool"):
        return replace(tool, source_tool=_watching(tool.source_tool))
    schema = getattr(getattr(tool, "call_func", None), "__self__", None)
    if not isinstance(schema, FunctionSchema) or schema.is_async:
        return tool
    return replace(tool, call_func=replace(schema, function=watched(schema.function)).call)


@dataclass
class Tools(Toolbox):
    """The wrapped toolset, for one call."""

    toolset: AbstractToolset[Any]
    tools: dict[str, ToolsetTool[Any]]
    ctx: RunContext[Any]
    rejections: tuple[type[BaseException], ...]
    name: str = ""
    written: dict[str, Any] = field(default_factory=dict)
    validated: dict[str, Any] = field(default_factory=dict)
    screen: StreamScreen = field(default_factory=StreamScreen)
    elsewhere: dict[str, AbstractToolset[Any]] = field(default_factory=dict)
    """For each fetch tool that another of the agent's gated toolsets holds, what that wraps."""
    _requests: McpRequests = field(default_factory=McpRequests)

    @property
    def arguments(self) -> dict[str, Any]:
        """What the gate is to judge. A hook may have changed what the model wrote."""
        return self.validated if _is_unchecked(self.tools[self.name]) else self.written

    def signature(self, tool: str) -> Signature:
        if tool not in self.tools:
            raise UsageError(f"there is no tool {brief(tool, 80)}")
        known = (self.written, self.validated) if tool == self.name else None
        return _Validating(self.tools[tool], self.ctx, known)

    def runner(self, tool: str, values: dict[str, Any]) -> Callable[[], Any]:
        async def run() -> Returned:
            kind = self.tools[tool].tool_def.kind
            if kind == "external":
                raise CallDeferred
            if kind == "unapproved" and not self.ctx.tool_call_approved:
                raise ApprovalRequired
            with self._requests.watching(tool, values):
                return await self._run(tool, values, self.ctx, self.screen)

        return run

    def look_up_runner(self, tool: str, values: dict[str, Any]) -> Callable[[], Any]:
        async def run() -> Returned:
            if self.tools[tool].tool_def.defer:
                raise ToolError(
                    f"{tool} needs approval or runs outside the agent, so it cannot look anything up"
                )
            ctx = replace(self.ctx, tool_name=tool, tool_call_approved=False, tool_call_metadata=None)
            return await self._run(tool, values, ctx, StreamScreen())

        return run

    async def _run(
        self, name: str, values: dict[str, Any], ctx: RunContext[Any], screen: StreamScreen
    ) -> Returned:
        ctx = screened_context(ctx, screen) if screen.is_needed else ctx
        tool = self.tools[name]
        value = await self.elsewhere.get(name, self.toolset).call_tool(name, values, ctx, _watching(tool))
        is_unstructured = _is_unchecked(tool) and not tool.tool_def.return_schema
        return Returned(value, screen, is_unstructured and isinstance(value, dict))

    def returned(self, value: Returned) -> Reply:
        own = value.value
        if isinstance(own, ModelRetry | ToolFailed):
            return Reply("error", own.message)
        result = result_as_json(own.return_value if isinstance(own, ToolReturn) else own)
        parts = (result_as_json(own),) if isinstance(own, ToolReturn) else ()
        attached = (*decoded_blobs(parts[0] if parts else result), *left_out_of_json(own), *value.screen.held)
        return Reply("returned", as_text(result) if value.was_text else result, parts, attached)

    def without_rows(self, value: Returned, shown: Reply) -> Returned:
        result = parsed(shown.result) if value.was_text else shown.result
        less = without_rows(value.value, shown.parts[0] if shown.parts else result)
        return Returned(from_stored(less, (less,)) if shown.parts and isinstance(less, dict) else less)

    def raised(self, error: BaseException) -> Reply | None:
        if refused := self._requests.turned_away(error):
            return refused
        if isinstance(error, ApprovalRequired | CallDeferred):
            ending: Any = "asked" if isinstance(error, ApprovalRequired) else "deferred"
            return Reply(ending, None, attached=(result_as_json(error.metadata),))
        raiser = raiser_of(error)
        if raiser.startswith(("pydantic_ai.mcp", "fastmcp.client")) and _is_flagged(error):
            return from_mcp_client(error, self.name, self.validated)
        if not isinstance(error, ModelRetry | ToolFailed):
            return None
        return Reply("crashed", error.message) if raiser.startswith("pydantic_ai.") else rejection(error)


def _is_flagged(error: BaseException) -> bool:
    return isinstance(error, ModelRetry | ToolFailed) or type(error).__name__ == "ToolError"


def from_stored(result: Any, parts: tuple[Any, ...]) -> Any:
    """The value of a write that is not run again, from the JSON that was stored of it."""
    restored: Callable[[Any], Any] = tool_return_content_ta.validate_python
    match parts:
        case [
            {"kind": "tool-return", "return_value": value, "content": content, "metadata": metadata} as whole
        ]:
            return ToolReturn(
                restored(value), content=restored(content), metadata=metadata, tools=whole.get("tools")
            )
    return restored(result)
