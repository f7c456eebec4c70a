"""Whether an exception is a tool's own word or its framework's.

A framework's retry exception means "nothing happened" when a tool's author raises it. The framework raises the same
class for a time-out and for any error of an MCP server, after which a write may have happened.
"""

import traceback

from htsm.core.inputs import Reply
from htsm.gate.exceptions import chain_of

_TURNED_AWAY = (401, 403, 404, 429)
_NOT_SENT = ("ConnectError", "ConnectTimeout", "SessionNotFoundError")
"""The classes of httpx for no connection, and that of MCP's SDK for a 404 to a session."""
_NOT_ACCEPTED = (-32601, -32602)
"""JSON-RPC's codes for a method and for parameters that the server does not take."""


def modules_of(error: BaseException) -> list[str]:
    """The names of the modules that it has come through, with the one that raised it last."""
    return [str(frame.f_globals.get("__name__", "")) for frame, _ in traceback.walk_tb(error.__traceback__)]


def raiser_of(error: BaseException) -> str:
    return "".join(modules_of(error)[-1:])


def from_mcp_client(error: BaseException) -> Reply:
    """What a framework's MCP adapter has raised, for `isError` or over a failure to reach the server."""
    causes = [each for each in chain_of(error) if type(each).__name__ != "ToolError"]
    if all(each is error for each in causes) and not hasattr(error, "code"):
        return Reply("error", str(error))
    return Reply("not_begun" if any(map(_never_arrived, causes)) else "crashed", str(error))


def _never_arrived(error: BaseException) -> bool:
    return (
        isinstance(error, ConnectionRefusedError)
        or getattr(getattr(error, "response", None), "status_code", None) in _TURNED_AWAY
        or type(error).__name__ in _NOT_SENT
        or getattr(error, "code", None) in _NOT_ACCEPTED
    )
