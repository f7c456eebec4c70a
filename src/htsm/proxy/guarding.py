"""One `tools/call`, from the client's request to its answer."""

import asyncio
import itertools
from collections.abc import Callable
from functools import partial
from typing import Any

import mcp_types

from htsm.core.inputs import Ending, Reply
from htsm.errors import HtsmError, UsageError
from htsm.gate.answers import Answer
from htsm.gate.conversation import Conversation
from htsm.gate.mcp_results import reply_from
from htsm.gate.schemas import Schema
from htsm.gate.toolbox import Signature, Toolbox, ToolCall, no_such_tool
from htsm.proxy.catalogue import Catalogue
from htsm.proxy.requests import Requests
from htsm.proxy.transports import Message, meta_of, params_of

_PROGRESS_EVERY = 5.0
_NEVER_BEGAN = (
    mcp_types.INVALID_PARAMS, mcp_types.METHOD_NOT_FOUND, mcp_types.HEADER_MISMATCH, mcp_types.URL_ELICITATION_REQUIRED,
    mcp_types.MISSING_REQUIRED_CLIENT_CAPABILITY, mcp_types.UNSUPPORTED_PROTOCOL_VERSION,
)  # fmt: skip
"""The errors with which a server turns a request away."""
_PROTOCOL = "io.modelcontextprotocol/"


class GuardedCall(Toolbox):
    def __init__(
        self, request: Message, requests: Requests, catalogue: Catalogue, to_client: Callable[[Message], None]
    ) -> None:
        self._id, self._params = request["id"], params_of(request)
        self._requests, self._catalogue, self._to_client = requests, catalogue, to_client
        # In later versions of the protocol, each request says who the client is.
        self._meta = {
            name: value for name, value in meta_of(self._params).items() if name.startswith(_PROTOCOL)
        }
        self._waiting: asyncio.Task[None] | None = None
        self._reports = itertools.count(1)

    @property
    def is_held(self) -> bool:
        return self._waiting is not None

    async def answer(self, conversation: Conversation, wait: float) -> None:
        try:
            response = self._response(await conversation.acall(await self._call(wait)))
        except HtsmError as error:
            response = self._tool_result(f"Not run: {error}", is_error=True)
        finally:
            self._stop_waiting()
        self._to_client(response | {"jsonrpc": "2.0", "id": self._id})

    async def _call(self, wait: float) -> ToolCall:
        name = str(self._params.get("name"))
        await self._catalogue.look_for(name, self._meta)
        return ToolCall(name, self._params.get("arguments"), self, wait=wait, on_held=self._start_waiting)

    def signature(self, tool: str) -> Signature:
        schemas = self._catalogue.schemas
        if schemas and tool not in schemas:
            raise UsageError(no_such_tool(tool, schemas))
        if self._params.get("task") is not None:
            raise UsageError("the gate has to see a call's result, so it cannot run one as a task")
        return schemas.get(tool) or Schema(tool, {})

    def runner(self, tool: str, values: dict[str, Any]) -> Callable[[], Any]:
        self._stop_waiting()
        return partial(self._ask, self._params | {"arguments": values})

    async def _ask(self, params: Message) -> Message:
        return await self._requests.ask("tools/call", params, self._catalogue.schema(params["name"]))

    def look_up_runner(self, tool: str, values: dict[str, Any]) -> Callable[[], Any]:
        return partial(
            self._ask, {"name": tool, "arguments": values} | ({"_meta": self._meta} if self._meta else {})
        )

    def returned(self, value: Message) -> Reply:
        if error := value.get("error"):
            return Reply(
                "not_begun" if error["code"] in _NEVER_BEGAN else "crashed", error["message"], (), (error,)
            )
        result = value["result"]
        if (sort := result.get("resultType", "complete")) != "complete":
            # The client answers the server's questions by making the call again.
            ending: Ending = "asked" if sort == "input_required" else "crashed"
            return Reply(ending, f"the server answered {sort}", (), (result,))
        return reply_from(result)

    def without_rows(self, value: Message, shown: Reply) -> Message:
        return value | {"result": shown.parts[0]}

    def _response(self, result: Answer) -> Message:
        if not result.has_value:
            # A client rejects a success without the structured content that the tool's schema promises.
            return self._tool_result(
                result.text, not result.ok or self._params["name"] in self._catalogue.structured
            )
        response: Message = result.value
        if (
            not result.ok
            and "result" in response
            and response["result"].get("resultType") != "input_required"
        ):
            response["result"]["isError"] = True
        return response

    def _tool_result(self, text: str, is_error: bool) -> Message:
        result = {"content": [{"type": "text", "text": text}], "isError": is_error}
        return {
            "result": result
            | ({"resultType": "complete"} if mcp_types.PROTOCOL_VERSION_META_KEY in self._meta else {})
        }

    def _start_waiting(self, n: int) -> None:
        self._stop_waiting()
        self._waiting = asyncio.create_task(self._report_progress(n))

    def _stop_waiting(self) -> None:
        if self._waiting:
            self._waiting.cancel()
            self._waiting = None

    async def _report_progress(self, n: int) -> None:
        token = meta_of(self._params).get("progressToken")
        while token is not None:
            # Progress has to rise, and the server's own is still to come.
            params = {"progressToken": token, "progress": next(self._reports) / 1e6}
            params["message"] = f"Waiting for a person to approve request {n}."
            self._to_client({"jsonrpc": "2.0", "method": "notifications/progress", "params": params})
            await asyncio.sleep(_PROGRESS_EVERY)
