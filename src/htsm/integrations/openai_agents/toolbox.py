"""Running a function tool of the OpenAI Agents SDK for the gate, and saying what its values and exceptions mean."""

import asyncio
import contextlib
import copy
import inspect
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any, cast

import msgspec
from agents import AgentsException, FunctionTool, ModelBehaviorError, RunContextWrapper, ToolTimeoutError
from agents.agent_tool_state import get_agent_tool_state_scope, peek_agent_tool_run_result
from agents.function_schema import FuncSchema, function_schema
from agents.tool import _SYNC_FUNCTION_TOOL_MARKER, set_function_tool_failure_error_function
from agents.tool_context import ToolContext

from htsm.core.inputs import Reply
from htsm.errors import UsageError
from htsm.gate.exceptions import is_from_an_inner_tool, modules_of, rejection
from htsm.gate.files import decoded_blobs
from htsm.gate.json_values import left_out_of_json, result_as_json, without_rows
from htsm.gate.mcp_results import with_empty_list
from htsm.gate.schemas import Schema
from htsm.gate.threads import ToolThreads
from htsm.gate.toolbox import Signature, Toolbox
from htsm.integrations.blocks import result_of_blocks
from htsm.integrations.mcp_requests import McpRequests
from htsm.integrations.raising import from_mcp_client, raiser_of
from htsm.integrations.signatures import Validated, Values
from htsm.text import brief


@dataclass
class Returned:
    output: Any = None
    custom_data: Any = None
    is_paused: bool = False
    """The tool is an agent, and has paused for a person."""
    is_error: bool = False
    structured: Any = None
    is_from_a_server: bool = False

    @property
    def blocks(self) -> Any:
        """The SDK takes a server's lone block out of its list, from which it could be dropped."""
        return [self.output] if self.is_from_a_server and isinstance(self.output, dict) else self.output


_RETURNED: ContextVar[Returned | None] = ContextVar("returned", default=None)


@dataclass
class _Overhearing:
    """A server's `custom_data_extractor`. Only there does the SDK tell of `isError` and of structured content."""

    own: Callable[[Any], Any] | None

    def __call__(self, result: Any) -> Any:
        if returned := _RETURNED.get():
            returned.is_error, returned.structured = bool(result.is_error), result.structured_content
            returned.is_from_a_server = True
        return self.own(result) if self.own else None


class Bare:
    """A tool as the gate runs it."""

    def __init__(self, tool: FunctionTool) -> None:
        # The SDK would turn an exception into ordinary output, which looks like a write that succeeded.
        self.tool = set_function_tool_failure_error_function(copy.copy(tool), None)
        self._function = _function_of(tool)
        self.signature = _signature(tool, self._function)
        server: Any = tool._mcp_server_ref() if tool._mcp_server_ref else None
        if server and not isinstance(
            extractor := getattr(server, "custom_data_extractor", None), _Overhearing
        ):
            server.custom_data_extractor = _Overhearing(extractor)

    def _prepare(self, context: ToolContext[Any], arguments: str, values: dict[str, Any]) -> None:
        """Have the SDK call the function with the very objects that were judged."""
        if self._function and isinstance(values, Values):
            args, kwargs = self._function.to_call_args(values.validated)
            blank = cast(Any, self.tool.on_invoke_tool).prepare_arguments("", self.tool.name)
            context._function_tool_arguments = replace(blank, arguments=arguments, args=args, kwargs=kwargs)

    async def _invoke(self, context: ToolContext[Any], values: dict[str, Any]) -> Any:
        """The tool's time-out is for its own code, and not for its wait at the gate."""
        arguments = msgspec.json.encode(dict(values)).decode()
        self._prepare(context, arguments, values)
        try:
            async with asyncio.timeout(self.tool.timeout_seconds) as limit:
                return await self.tool.on_invoke_tool(context, arguments)
        except TimeoutError as error:
            if not limit.expired():
                raise
            raise ToolTimeoutError(self.tool.name, self.tool.timeout_seconds or 0) from error

    def runner(
        self, context: ToolContext[Any], values: dict[str, Any], requests: McpRequests
    ) -> Callable[[], Any]:
        async def run() -> Returned:
            returned = Returned()
            token = _RETURNED.set(returned)
            try:
                with requests.watching(self.tool.name, values):
                    returned.output = await self._invoke(context, values)
            finally:
                _RETURNED.reset(token)
            returned.output = with_empty_list(returned.output, returned.structured)
            returned.custom_data, context._custom_data = context._custom_data, None
            if context.tool_call is not None:
                nested = peek_agent_tool_run_result(
                    context.tool_call, scope_id=get_agent_tool_state_scope(context)
                )
                returned.is_paused = bool(getattr(nested, "interruptions", None))
            return returned

        async def run_in_own_loop() -> Returned:
            asyncio.get_running_loop().set_default_executor(ToolThreads())
            return await run()

        # A plain function outlives a cancellation. As a plain runner it is watched by the gate until it ends.
        is_plain = getattr(self.tool.on_invoke_tool, _SYNC_FUNCTION_TOOL_MARKER, False)
        return (lambda: asyncio.run(run_in_own_loop())) if is_plain else run


def _function_of(tool: FunctionTool) -> FuncSchema | None:
    function = getattr(tool, "__wrapped__", None)
    if inspect.isroutine(function):
        with contextlib.suppress(AgentsException):
            return function_schema(function, use_docstring_info=False, strict_json_schema=False)
    return None


def _signature(tool: FunctionTool, function: FuncSchema | None) -> Signature:
    listed = Schema(tool.qualified_name, _as_the_tool_takes_it(tool.params_json_schema))
    if function is None:
        return listed
    model = function.params_pydantic_model
    return Validated(
        Schema(tool.qualified_name, model.model_json_schema()), model.model_validate, listed=listed
    )


def _as_the_tool_takes_it(schema: dict[str, Any]) -> dict[str, Any]:
    """A strict schema calls every argument required, even one that has a default or may be null."""
    properties = schema.get("properties", {})

    def is_optional(name: str) -> bool:
        argument = properties.get(name)
        return isinstance(argument, dict) and (
            "default" in argument or {"type": "null"} in argument.get("anyOf", ())
        )

    return schema | {"required": [name for name in schema.get("required", []) if not is_optional(name)]}


@dataclass
class Tools(Toolbox):
    """The gated tools, for one call."""

    tools: dict[str, Bare]
    context: RunContextWrapper[Any]
    call_id: str
    rejections: tuple[type[BaseException], ...]
    _requests: McpRequests = field(default_factory=McpRequests)
    _latest: tuple[str, Any] = ("", None)
    """The tool that was run last, for the call or for a look-up, and its arguments."""

    def signature(self, tool: str) -> Signature:
        if tool not in self.tools:
            raise UsageError(f"there is no tool {brief(tool, 80)}")
        return self.tools[tool].signature

    def runner(self, tool: str, values: dict[str, Any]) -> Callable[[], Any]:
        self._latest = self.tools[tool].tool.name, values
        return self.tools[tool].runner(cast(ToolContext[Any], self.context), values, self._requests)

    def look_up_runner(self, tool: str, values: dict[str, Any]) -> Callable[[], Any]:
        bare, text = self.tools[tool], msgspec.json.encode(values).decode()
        context = ToolContext.from_agent_context(
            self.context, f"{self.call_id}-fetch", tool_name=bare.tool.name, tool_arguments=text
        )
        self._latest = bare.tool.name, values
        return bare.runner(context, values, self._requests)

    def returned(self, value: Returned) -> Reply:
        if value.is_paused:
            return Reply("asked", None)
        output = result_as_json(value.blocks)
        result = result_of_blocks(output, result_as_json(value.structured))
        parts = (
            ()
            if output == result and value.custom_data is None
            else (output, result_as_json(value.custom_data))
        )
        # The SDK gives an MCP server's embedded resource as JSON text.
        embedded = [_parsed(block) for block in (output if isinstance(output, list) else [output])]
        attached = (*decoded_blobs([output, embedded]), *left_out_of_json([value.output, value.custom_data]))
        return Reply("error" if value.is_error else "returned", result, parts, attached)

    def without_rows(self, value: Returned, shown: Reply) -> Returned:
        output, custom_data = shown.parts or (shown.result, None)
        structured = None if value.structured is None else {"result": shown.result}
        output = with_empty_list(without_rows(value.blocks, output), structured)
        return replace(value, output=output, custom_data=custom_data)

    def raised(self, error: BaseException) -> Reply | None:
        if refused := self._requests.turned_away(error):
            return refused
        raiser = raiser_of(error)
        if any(name.startswith("agents.mcp.") for name in modules_of(error)) and not isinstance(
            error, ModelBehaviorError
        ):
            reply = from_mcp_client(error, *self._latest)
            return reply if reply.ending == "not_begun" else None
        if not isinstance(error, ModelBehaviorError):
            return None
        if not raiser.startswith("agents.") or is_from_an_inner_tool(error):
            return rejection(error)
        # From deeper in the SDK it is about the run of an agent that is a tool, which may have done much by then.
        return Reply("not_begun", str(error)) if raiser in ("agents.tool", "agents.agent") else None


def _parsed(block: Any) -> Any:
    match block:
        case {"type": "text", "text": str(text)} if '"blob"' in text:
            with contextlib.suppress(msgspec.DecodeError):
                return msgspec.json.decode(text)
    return None
