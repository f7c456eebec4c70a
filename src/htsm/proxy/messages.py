"""The parts of a JSON-RPC message."""

from typing import Any

Message = dict[str, Any]
Id = str | int


def object_in(message: Message, name: str) -> Message:
    return value if isinstance(value := message.get(name), dict) else {}


def error_response(id: Id | None, code: int, why: str) -> Message:
    return {"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": why}}


def protocol_meta(params: Message) -> Message:
    """In later versions of the protocol, each request says who the client is."""
    meta = object_in(params, "_meta")
    return {name: value for name, value in meta.items() if name.startswith("io.modelcontextprotocol/")}
