"""Running a LangChain tool for the gate, and saying what its values and exceptions mean."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, ToolException
from langgraph.errors import GraphBubbleUp, GraphInterrupt, ParentCommand, is_invalid_resume
from langgraph.prebuilt.tool_node import ToolCallRequest
from msgspec import structs

from htsm.core.inputs import Reply
from htsm.errors import ToolError, UsageError
from htsm.gate.exceptions import rejection
from htsm.gate.json_values import result_as_json
from htsm.gate.schemas import Schema
from htsm.gate.streams import StreamScreen
from htsm.gate.threads import watched
from htsm.gate.toolbox import Signature, Toolbox
from htsm.integrations.langchain import outputs
from htsm.integrations.langchain.standing_in import Body, standing_in, unobserved
from htsm.integrations.mcp_requests import McpRequests
from htsm.integrations.raising import from_mcp_client, raiser_of
from htsm.integrations.signatures import Validated, Values, listed_defaults
from htsm.text import brief


@dataclass
class Returned:
    """What a tool's own code has returned."""

    tool: BaseTool
    value: Any
    screen: StreamScreen
    """It has what the tool wrote to a stream, if that was held back."""
    is_raised: bool = False
    """It is a command for a parent graph, which a subgraph gives as an exception."""


def _schema(tool: BaseTool) -> Schema:
    schema: Any = tool.tool_call_schema
    if tool.args_schema is None and hasattr(tool, "func"):
        schema = {"type": "object"}  # It takes one text, under any name.
    elif not isinstance(schema, dict):
        schema = schema.model_json_schema() if hasattr(schema, "model_json_schema") else schema.schema()
    return Schema.of(tool.name, schema)


class Tools(Toolbox):
    """The tools of a node, for one call. `body` is that call's, and None if there is no such tool."""

    def __init__(
        self,
        request: ToolCallRequest,
        handler: Callable[[ToolCallRequest], Any],
        body: Body | None,
        settings: dict[str, Any],
        screen: StreamScreen,
        in_async_run: bool,
        rejections: tuple[type[Exception], ...],
    ) -> None:
        self._request, self._handler, self._body, self._settings = request, handler, body, settings
        self._screen, self._in_async_run, self.rejections = screen, in_async_run, rejections
        self._requests = McpRequests()

    def _find(self, name: str) -> BaseTool:
        tools = [*([self._body.tool] if self._body else []), *self._request.runtime.tools]
        if found := next((tool for tool in tools if tool.name == name), None):
            return found
        raise UsageError(
            f"there is no tool {brief(name, 80)}; there are {', '.join(tool.name for tool in tools)}"
        )

    def signature(self, tool: str) -> Signature:
        found, body = self._find(tool), self._body
        if body is None or found is not body.tool or isinstance(found.args_schema, dict):
            return _schema(found)
        call, declared = self._request.tool_call, _schema(found)
        given = {name: value for name, value in body.kwargs.items() if name != body.config_name}
        unlisted, injected = _set_beside_the_model(found, given)
        names = _names_by_alias(found, [*call["args"], *declared.schema.get("properties", ()), *unlisted])
        validated = {alias: given[name] for alias, name in names.items() if name in given}

        def validate(values: dict[str, Any]) -> dict[str, Any]:
            """LangChain has validated the model's arguments, but not those of an edit or a look-up."""
            if values == call["args"]:
                return values | validated
            if body.args:
                return dict(values)
            others = {name: value for name, value in given.items() if name not in names.values()}
            again: Any = found._parse_input(others | values, call["id"])
            return values | {alias: again[name] for alias, name in names.items() if name in again}

        return Validated(declared, validate, bool(injected))

    def runner(self, tool: str, values: dict[str, Any]) -> Callable[[], Any]:
        assert self._body is not None
        body = self._body
        if values and body.args:
            body = replace(
                body, args=tuple((values.validated if isinstance(values, Values) else values).values())
            )
        elif isinstance(body.tool.args_schema, dict):
            function = getattr(body.tool, "func", None) or getattr(body.tool, "coroutine", body.tool._run)
            judged = {name: values[name] for name in values.keys() & body.kwargs}
            body = replace(
                body, kwargs=listed_defaults(function, body.tool.args_schema) | body.kwargs | judged
            )
        elif isinstance(values, Values):
            written, names = (
                self._request.tool_call["args"],
                _names_by_alias(body.tool, list(values.validated)),
            )
            judged = {
                name: values.validated[alias]
                for alias, name in names.items()
                if (name in body.kwargs or alias not in written) and name != body.config_name
            }
            body = replace(body, kwargs=body.kwargs | judged)
        run = _returning(body, self._settings, self._screen)

        async def run_watched() -> Any:
            with self._requests.watching(tool, values):
                return await run()

        return run_watched if body.is_async else run

    def look_up_runner(self, tool: str, values: dict[str, Any]) -> Callable[[], Any]:
        """The node injects and validates the arguments, for a stand-in that only notes them."""
        bodies: list[Body] = []
        call: Any = {
            "name": tool,
            "args": values,
            "id": f"{self._request.tool_call['id']}-fetch",
            "type": "tool_call",
        }

        def note(body: Body) -> Any:
            bodies.append(body)
            message = ToolMessage("", tool_call_id=call["id"])
            return (message, None) if body.tool.response_format == "content_and_artifact" else message

        async def note_async(body: Body) -> Any:
            return note(body)

        def noted(message: Any) -> Callable[[], Any]:
            if not bodies:
                raise ToolError(str(getattr(message, "content", message)))
            return _returning(bodies[0], self._settings, StreamScreen())

        async def run_async() -> Any:
            run = noted(await self._handler(request))
            return await (run() if bodies[0].is_async else asyncio.to_thread(watched(run)))

        copy = standing_in(self._find(tool), note_async if self._in_async_run else note, self._in_async_run)
        request = self._request.override(tool=unobserved(copy), tool_call=call)
        return run_async if self._in_async_run else lambda: noted(self._handler(request))()

    def returned(self, value: Returned) -> Reply:
        reply = outputs.reply_of(value.tool, value.value, self._request.tool_call["id"])
        return structs.replace(reply, attached=(*reply.attached, *value.screen.held))

    def without_rows(self, value: Returned, shown: Reply) -> Returned:
        return replace(value, value=outputs.less_rows(value.tool, value.value, shown), screen=StreamScreen())

    def raised(self, error: BaseException) -> Reply | None:
        if refused := self._requests.turned_away(error):
            return refused
        if isinstance(error, GraphBubbleUp) or is_invalid_resume(error):
            questions = error.args[0] if isinstance(error, GraphInterrupt) else ()
            return Reply("asked", None, attached=tuple(result_as_json(each.value) for each in questions))
        if not isinstance(error, ToolException):
            return None
        if raiser_of(error).startswith(("langchain.mcp.", "langchain_mcp_adapters.")):
            blocks = result_as_json(getattr(error, "tool_content", None))
            call = self._request.tool_call
            return structs.replace(from_mcp_client(error, call["name"], call["args"]), attached=(blocks,))
        return rejection(error)


def _set_beside_the_model(tool: BaseTool, validated: dict[str, Any]) -> tuple[list[str], list[str]]:
    """The optional fields that differ from their defaults: ordinary ones, and those that are marked as injected.

    The latter may hold credentials, and so are neither judged nor stored.
    """
    fields = getattr(tool.args_schema, "model_fields", {})
    names = [
        name
        for name, field in fields.items()
        if name in validated and not field.is_required() and validated[name] is not field.default
    ]
    for_the_model = getattr(tool.tool_call_schema, "model_fields", {})
    return [name for name in names if name in for_the_model], [
        name for name in names if name not in for_the_model
    ]


def _names_by_alias(tool: BaseTool, given: list[str]) -> dict[str, str]:
    """For each argument, the name that it has after validation, by the first of `given` that stands for it."""
    fields = getattr(tool.args_schema, "model_fields", {})
    names = {
        field.validation_alias: name
        for name, field in fields.items()
        if isinstance(field.validation_alias, str)
    }
    first = {names.get(alias, alias): alias for alias in reversed(given)}
    return {alias: name for name, alias in first.items()}


def _returning(body: Body, settings: dict[str, Any], screen: StreamScreen) -> Callable[[], Any]:
    method, returned = body.prepared(settings, screen), partial(Returned, body.tool, screen=screen)

    def run() -> Returned:
        try:
            return returned(outputs.evened(body.tool, method()))
        except ParentCommand as handoff:
            return returned(handoff.args[0], is_raised=True)

    async def run_async() -> Returned:
        try:
            return returned(outputs.evened(body.tool, await method()))
        except ParentCommand as handoff:
            return returned(handoff.args[0], is_raised=True)

    return run_async if body.is_async else run
