"""Putting a question to the user through the client, by MCP's elicitation."""

import asyncio
import os
from collections.abc import Callable
from typing import Any

import mcp_types

from htsm.proxy.messages import Message, object_in

_KEY = "htsm/confirm/"
# Some clients accept a form without fields unasked.
_FORM = {
    "type": "object",
    "properties": {"answer": {"type": "string", "title": "Go ahead?", "enum": ["yes", "no"]}},
    "required": ["answer"],
}


def can_ask(capabilities: Message) -> bool:
    modes = capabilities.get("elicitation")
    return isinstance(modes, dict) and ("form" in modes or "url" not in modes)


def _request(question: str) -> Message:
    return {"method": "elicitation/create", "params": {"message": question, "requestedSchema": _FORM}}


def _answer_in(result: Any) -> bool | None:
    """None if the user has not decided."""
    if not isinstance(result, dict):
        return None
    said = object_in(result, "content").get("answer") if result.get("action") == "accept" else None
    return said == "yes" if said in ("yes", "no") else False if result.get("action") == "decline" else None


def input_required(n: int, question: str, params: Message) -> Message:
    """In later versions of the protocol, the client brings the answer by making the call again."""
    state = {"requestState": params["requestState"]} if "requestState" in params else {}
    return {
        "result": {"resultType": "input_required", "inputRequests": {f"{_KEY}{n}": _request(question)}}
        | state
    }


def take_answers(params: Message) -> dict[int, bool | None]:
    """Those that such a call has brought, by their questions' numbers. The upstream does not get them."""
    responses = object_in(params, "inputResponses")
    own = [key for key in responses if key.startswith(_KEY) and key.removeprefix(_KEY).isdecimal()]
    answers = {int(key.removeprefix(_KEY)[:18]): _answer_in(responses.pop(key)) for key in own}
    if own and not responses:
        del params["inputResponses"]
    return answers


class Questions:
    """In earlier versions, the question is a request to the client."""

    def __init__(self) -> None:
        self.capabilities: Message = {}
        """As the client gave them when it connected."""
        self._open: dict[str, asyncio.Future[Any]] = {}

    def capabilities_for(self, meta: Message) -> Message:
        is_modern = mcp_types.PROTOCOL_VERSION_META_KEY in meta
        return object_in(meta, mcp_types.CLIENT_CAPABILITIES_META_KEY) if is_modern else self.capabilities

    async def ask(self, question: str, send: Callable[[Message], None]) -> bool | None:
        id = f"{_KEY}{os.urandom(8).hex()}"
        self._open[id] = asyncio.get_running_loop().create_future()
        send({"jsonrpc": "2.0", "id": id} | _request(question))
        try:
            return _answer_in(await self._open[id])
        except asyncio.CancelledError:
            send({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}})
            raise
        finally:
            del self._open[id]

    def takes(self, message: Message) -> bool:
        """Whether a message from the client is the answer to one of these."""
        id = message.get("id")
        if "method" in message or not (isinstance(id, str) and id.startswith(_KEY)):
            return False
        if id in self._open and not self._open[id].done():
            self._open[id].set_result(message.get("result"))
        return True
