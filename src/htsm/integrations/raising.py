"""Whether an exception is a tool's own word or its framework's.

A framework's retry exception means "nothing happened" when a tool's author raises it. The framework raises the same
class for a time-out and for any error of an MCP server, after which a write may have happened.
"""

from typing import Any

from htsm.core.calls.storing import parsed
from htsm.core.inputs import Reply
from htsm.gate.exceptions import NOT_ACCEPTED, blames_arguments, chain_of, is_from_an_inner_tool, modules_of

TURNED_AWAY = (401, 403, 404, 429)
NOT_SENT = ("ConnectError", "ConnectTimeout")
"""The classes of httpx for no connection."""
_HANDSHAKE = ("initialize", "server/discover")


def raiser_of(error: BaseException) -> str:
    return "".join(modules_of(error)[-1:])


def from_mcp_client(error: BaseException, tool: str, arguments: Any) -> Reply:
    """What a framework's MCP adapter has raised, for `isError` or over a failure to reach the server."""
    if is_from_an_inner_tool(error):
        return Reply("crashed", str(error))
    causes = [each for each in chain_of(error) if type(each).__name__ != "ToolError"]
    if all(each is error for each in causes) and not hasattr(error, "code"):
        return Reply("error", str(error))
    if any(_never_arrived(each, tool, arguments) for each in causes):
        return Reply("not_begun", str(error))
    return Reply("error" if any(map(_is_not_accepted, causes)) else "crashed", str(error))


def _is_not_accepted(error: BaseException) -> bool:
    return getattr(error, "code", None) in NOT_ACCEPTED


def _never_arrived(error: Any, tool: str, arguments: Any) -> bool:
    kind, status = type(error).__name__, getattr(getattr(error, "response", None), "status_code", None)
    if kind in NOT_SENT or status in TURNED_AWAY:
        return is_about_call(error, tool, arguments)
    return kind == "SessionNotFoundError" or (_is_not_accepted(error) and blames_arguments(str(error), tool))


def is_about_call(failure: Any, tool: str, arguments: Any) -> bool:
    """One request's failure ends a session, and is raised for every call in it, even one that the server has run."""
    try:
        message = parsed(failure.request.content.decode())
    except (AttributeError, RuntimeError, ValueError):
        return False
    match message:
        case {"method": "tools/call", "params": {"name": str(name), "arguments": sent}}:
            return tool.endswith(name) and sent == arguments
        case {"method": method}:
            return method in _HANDSHAKE
    return False
