"""From a tool's reply to how its call ended. An error is taken to mean "nothing happened" only on someone's word."""

import re
from collections.abc import Iterator
from typing import Any

from htsm.core.calls.error_shapes import (
    CUT_OFF,
    NOT_FOUND,
    SENTENCE,
    WORDS,
    has_gateway_status,
    has_substance,
    is_error_object,
    is_error_text,
    tells_of_absence,
    was_cut_off,
    words_in,
)
from htsm.core.calls.failed_writes import is_failed_write
from htsm.core.calls.keys import keys_in, plain_name
from htsm.core.calls.states import Result
from htsm.core.calls.storing import as_text, parsed
from htsm.core.inputs import Ending, Reply
from htsm.environment.definition import Environment
from htsm.environment.expressions.guards import RESULT, GuardError, allows
from htsm.environment.expressions.json_paths import first_name
from htsm.environment.tools import Tool
from htsm.wire.message import Fields

_CRASHED = re.compile(
    r"internal[ _]?(?:server[ _]?)?error|traceback \(most|\bcrashed\b"
    r"|(?:http|status|code|error|failed|answered)\W{0,4}500\b(?![.,]\d)"
    r"|(?:returned|(?:responded|failed) with|responded|upstream) 500\b(?![.,]\d)"
    r"|\b(?:Key|Type|Attribute|Index|Name|ZeroDivision|Operational|JSONDecode)Error\b|NullPointer"
    r"|terminating connection|unexpected_eof|recv failure|was killed|sigkill|segmentation fault|out of memory"
    r"|expecting (?:value|property name|'.' delimiter)|extra data: line|unterminated string|unexpected (?:token|end of)"
    r"|invalid literal for|could not convert|index out of range|division by zero|unsupported operand|'NoneType'"
    r"|object is not (?:subscriptable|iterable|callable)|is not JSON serializable|codec can't|values to unpack"
    r"|is not (?:defined|a function)|\[Errno -?\d|database is locked|no space left|recursion depth|error\W+'\w+'\W*\Z"
    r"|cannot read propert|object has no attribute|\AError executing tool [^\s:]+\Z|\AError calling tool ",
    re.IGNORECASE,
)
"""The last two are how MCP's SDK and FastMCP tell of an exception that a tool did not mean to raise."""
_NOT_ABOUT_ROWS = re.compile(
    r"(?i)table|column|database|service|index|host|server|route|endpoint|file|module|connect|permission|token|key\b"
    r"|\bbut\b|\bexcept\b|\belse\b|\bother\b"
)
TURNS_DOWN = re.compile(
    r"""declin | insufficient | not\ found | no\ such\ (?!file|table|column) | cannot\ be\ (?!interpreted)
    | should | not\ allowed | already | expired | not\ (?:enough|available|valid|eligible) | \bnon-(?!int|str|num)
    | does\ not\ (?:add|match|belong|exist) | must\ be\ (?:positive|at\ (?:least|most)) | exceeds
    | (?:order|card|account)\ (?:was|is)\ (?:cancel|closed|frozen|locked)
    | (?:status|code)\W{1,4}4(?:0[0-4]|2[29])\b""",
    re.IGNORECASE | re.VERBOSE,
)
"""Words of a refusal that Python's own errors lack."""
_ANY_ERROR = (
    "Error: xq",
    "ERROR: xq",
    "Failed: xq",
    {"error": "xq", "ok": False, "success": False, "status": "error"},
    {
        "error": {"code": "xq", "type": "xq", "message": "xq"},
        "errors": [{"message": "xq"}],
        "status_code": 503,
    },
)
_BAD_ARGUMENTS = re.compile(
    r"Error executing tool (\S+): \d+ validation errors? for \w+Arguments\s"
    r"|\d+ validation errors? for (?:(\w+)Arguments|call\[(\w+)\])\s"
    r"|(?:MCP error -32602: )?(?:Input validation error: )?Invalid arguments for tool ([^\s:]+)"
)
"""How MCP's SDKs turn a call away before the tool's own code runs. Each names the tool."""


def how_it_ended(
    environment: Environment, name: str, tool: Tool, args: Fields, reply: Reply, result: Any
) -> Result:
    """`result` is the reply's, parsed. A write may tell of an error in one block of text, beside others."""
    if reply.ending == "returned" and has_succeeded(environment, name, result):
        return "done"
    ended = _by_one_part(environment, name, tool, args, reply.ending, result)
    if ended != "done" or tool.reads:
        return ended
    texts = (text for text in map(parsed, _blocks_of_text(list(reply.parts))) if text != result)
    others = {_by_one_part(environment, name, tool, args, "returned", text) for text in texts} - {"done"}
    return "unknown" if "unknown" in others else "unexplained" if others else "done"


def has_succeeded(environment: Environment, name: str, result: Any) -> bool:
    """By the author's word."""
    return _is_true(environment.config.tools.succeeds, {"result": result, "tool": name})


def _blocks_of_text(value: Any) -> Iterator[str]:
    if isinstance(value, dict) and value.get("type") == "text" and isinstance(value.get("text"), str):
        yield value["text"]
    elif isinstance(value, dict | list):
        for item in [value.get("content")] if isinstance(value, dict) else value:
            yield from _blocks_of_text(item)


def _by_one_part(
    environment: Environment, name: str, tool: Tool, args: Fields, ending: Ending, result: Any
) -> Result:
    if ending in ("not_begun", "asked"):
        return "not_done"
    if ending in ("crashed", "deferred"):
        return "unknown"
    config, scope = environment.config.tools, {"result": result, "tool": name}
    is_rejected = ending == "rejected" or _is_true(config.fails, scope)
    is_error = (
        is_rejected
        or ending == "error"
        or (
            _is_failed_read(environment, tool, args, result)
            if tool.reads
            else is_failed_write(name, args, result)
        )
    )
    if (is_error or not tool.reads) and _is_true(config.unsure, scope):
        return "unknown"
    if not is_error:
        return "done"
    text = words_in(result)
    if ending == "error" and _was_turned_away(name, text):
        return "not_done"
    if (
        CUT_OFF.search(text)
        or has_gateway_status(text, args)
        or _CRASHED.search(text)
        or (is_rejected and _has_blank_reason(result))
    ):
        return "unknown"
    if is_rejected and ending != "rejected" and not tool.reads:
        # A `fails` that takes in any error at all does not say that this one came before the work.
        is_broad = any(_is_true(config.fails, {"result": each, "tool": name}) for each in _ANY_ERROR)
        is_rejected = not is_broad or bool(TURNS_DOWN.search(text))
    return "not_done" if is_rejected else "unexplained"


def _was_turned_away(name: str, error: str) -> bool:
    """A tool that has done its work may pass on the error of another that it has called."""
    found = _BAD_ARGUMENTS.match(error)
    return found is not None and is_same_tool(name, found[found.lastindex or 0])


def is_same_tool(name: str, on_its_server: str) -> bool:
    """An adapter may put its server's name first."""
    return re.search(rf"(?:^|[\W_]){re.escape(on_its_server)}$", name) is not None


def _has_blank_reason(error: Any) -> bool:
    """The text of Python's own time-outs is empty, so that is what a tool leaves when it passes one on."""
    if isinstance(error, str):
        return not error.strip() or error.rstrip().endswith((":", "()", " -"))
    if not isinstance(error, dict):
        return False
    reasons = [
        item for name, item in error.items() if plain_name(name) in WORDS or "error" in name.lower()
        if isinstance(item, str | dict)
    ]  # fmt: skip
    return bool(reasons) and all(map(_has_blank_reason, reasons))


def is_outage(reply: Reply, args: Fields) -> bool:
    """Whether a read failed in a way that says nothing of what exists."""
    is_away = re.search(
        r"(?i)connection ?refused|service ?unavailable|too ?many ?requests", as_text(reply.result)
    )
    return (
        reply.ending == "not_begun"
        or was_cut_off(reply.result, args)
        or (bool(is_away) and reply.ending == "crashed")
    )


def says_not_found(error: Any) -> bool:
    return bool(NOT_FOUND.search(as_text(error)))


def says_none_of(kinds: list[str], text: str, args: Fields) -> bool:
    """As "No orders match" and "Customer not found" do, and "No connection to the orders database" does not."""
    for written in keys_in(args):
        text = text.replace(written, "it") if len(written) > 2 else text
    things = "|".join(("result", "record", "row", "match", "item", *(re.escape(it.lower()) for it in kinds)))
    says_none = re.search(
        rf"(?i)\b(?:no|0|zero) (?:such \w+|(?:\w+ )?(?:{things})(?:e?s)?\b|\w+ (?:found|with|match))"
        r"|(?:not|n't) (?:be )?(?:match|find|found|locate|exist|have any)|\bnothing\b|\bunknown (?!error)",
        text,
    )
    is_short = len(text) <= SENTENCE and not re.search(r"\n|[1-9]", text.replace("404", "").strip())
    return bool(says_none) and is_short and not _NOT_ABOUT_ROWS.search(text)


def _says_none_found(name: str, item: Any) -> bool:
    return plain_name(name) in WORDS and isinstance(item, str) and says_not_found(item)


def _is_true(guard: str | None, scope: Fields) -> bool:
    """A guard about errors is often written for one shape of result, so one that errs on another is false."""
    try:
        return guard is not None and allows(guard, scope, RESULT)
    except GuardError:
        return False


def _is_failed_read(environment: Environment, tool: Tool, args: Fields, result: Any) -> bool:
    if not isinstance(result, dict):
        return isinstance(result, str) and is_error_text(result)
    keys = (environment.types[kind].key for kind in tool.learn.values() if kind in environment.types)
    if any(key in result for key in keys):
        return tells_of_absence(result, args)
    if any(result.get(first_name(path) or "") == [] for path in tool.learn):
        # A search that says "No orders found" has worked.
        result = {name: item for name, item in result.items() if not _says_none_found(name, item)}
    # What is read may itself be something that has failed, or been rejected.
    is_own_state = (
        isinstance(state := result.get("status"), str)
        and state.lower().endswith("ed")
        and has_substance(result, args)
    )
    return is_error_object(result, args | ({"status": state} if is_own_state else {}))
