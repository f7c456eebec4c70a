"""From a tool's reply to how its call ended. An error is taken to mean "nothing happened" only on someone's word."""

import re
from collections.abc import Iterator
from typing import Any

from htsm.core.calls.keys import plain_name
from htsm.core.calls.states import Result
from htsm.core.calls.storing import UNREADABLE, as_text, parsed
from htsm.core.inputs import Ending, Reply
from htsm.environment.definition import Environment
from htsm.environment.expressions.field_types import same
from htsm.environment.expressions.guards import RESULT, GuardError, allows
from htsm.environment.expressions.json_paths import first_name
from htsm.environment.tools import Tool
from htsm.wire.message import Fields

_CUT_OFF = re.compile(
    r"""timed[ _-]?out | time[ _-]?out(?!\W*(?:must|should|cannot|has\ to)\b) | deadline[ _]?(?:was\ )?exceeded
    | took\ too\ long | (?:did\ not|didn't|failed\ to)\ (?:answer|respond|reply) | no\ (?:answer|response|reply)
    | \bE(?:CONNRESET|CONNABORTED|PIPE)\b | broken\ ?pipe | socket\ hang\ up | disconnect | unexpected\ eof
    | connection[ _]?(?:\w+\ ){0,4}?(?:reset|lost|closed|abort|drop|error|broke|interrupt|terminat)
    | (?:closed|reset|dropped|aborted)\ (?:the\ )?connection | gone\ away | fetch\ failed | without\ (?:a\ )?response
    | empty\ (?:reply|response) | premature | end\ of\ (?:file|stream) | \beof\b | link\ failure | max\ retries
    | lost\ (?:\w+\ )?connection | network\ ?error | (?:read|protocol)error | incomplete\ ?read
    | cancell?ederror | (?:request|operation|call|task|context)\ (?:was\ )?(?:cancell?ed|aborted|interrupted)
    | 5[0-9]{2}\ server\ error | bad\ gateway
    | (?:http|status|code|error)\W{0,4}50[24]\b
    | (?:returned|(?:responded|failed)\ with|responded|got|upstream)\ 50[24]\b(?![.,]\d)""",
    re.IGNORECASE | re.VERBOSE,
)
"""The words for a time-out, a cancellation or a lost connection."""
_CRASHED = re.compile(
    r"internal[ _]?(?:server[ _]?)?error|traceback \(most|\bcrashed\b"
    r"|(?:http|status|code|error)\W{0,4}500\b"
    r"|(?:returned|(?:responded|failed) with|responded|upstream) 500\b(?![.,]\d)"
    r"|\b(?:Key|Type|Attribute|Index|Name|ZeroDivision|Operational|JSONDecode)Error\b|NullPointer"
    r"|cannot read propert|object has no attribute|\AError executing tool [^\s:]+\Z|\AError calling tool ",
    re.IGNORECASE,
)
"""The last two are how MCP's SDK and FastMCP tell of an exception that a tool did not mean to raise."""
_BAD_ARGUMENTS = re.compile(
    r"(?:Error executing tool \S+: )?\d+ validation errors? for (?:\w+Arguments|call\[\w+\])\s"
    r"|(?:MCP error -32602: )?(?:Input validation error|Invalid arguments for tool )"
)
"""How MCP's SDKs turn a call away before the tool's own code runs."""
_ERROR_TEXT = re.compile(
    r"\W*(?:(?:\w+ ){1,3}(?:error|exception)(?: occurred)?:"
    r"|(?:[\w.]*(?:error|exception)|err|fatal|failure)\s*(?:[:!(\]-]|\Z|\d{3}\b)|error\s|failed\b|traceback \("
    r"|(?:could not|couldn't|cannot|can't|unable to)\s|an? (?:\w+ )?error (?:has )?occurred|http\W*[45]\d\d\b)",
    re.IGNORECASE,
)
_NOT_FOUND = re.compile(
    r"not[ _-]?found|no such|(?:does not|doesn't|did not) exist|\Ano\b.{0,80}\b(?:found|exists?)\b"
    r"|could not be found|\A(?:unknown|invalid) \w+",
    re.IGNORECASE,
)
_TIMED_OUT = re.compile(
    r"\W*(?:\w+ ){0,6}?(?:timed out|time-?out(?:\W*\Z| after| while| waiting))", re.IGNORECASE
)
_FAILED = re.compile(
    r"\W*(?:\w+ ){1,3}(?:failed|was declined|declined)(?:\s*[:.,;(]|\Z| (?:with|because|due|to|after)\b)"
    r"|\W*(?:\w+ ){0,3}(?:connection (?:\w+ ){0,4}?(?:reset|lost|aborted|error|refused)|closed (?:the )?connection"
    r"|broken pipe|socket hang up|E(?:CONN|TIMED)\w+|bad gateway|service unavailable|internal server error)",
    re.IGNORECASE,
)
_CERTAINLY_CUT_OFF = re.compile(
    r"timed out|gateway time|connection (?:\w+ ){0,4}?(?:reset|lost|aborted)|max retries|deadline exceeded",
    re.IGNORECASE,
)
_SUCCEEDED = re.compile(
    r"\W*(?:(?:(?!not |no |never )\w+ )?(?!closed |closed$|dropped|interrupted|crashed|exceeded|expired|"
    r"required|limited|unauthorized|blocked|attempted|tried|encountered|received [45]\d\d [a-z]|"
    r"failed|timed|declined|denied|refused|rejected|aborted|\w*expected|unhandled|requested|specified)\w+ed"
    r"|paid|sent|set|done|ok|success\w*)\b",
    re.IGNORECASE,
)
"""A sentence that begins like "Refunded" reports a success, whatever reasons it goes on to give."""
_SENTENCE = 200
_HTTP_ERRORS = frozenset((*range(400, 432), 451, 499))
_ERRORS = (
    "error",
    "errors",
    "errormessage",
    "errorcode",
    "errormsg",
    "errmsg",
    "usererrors",
    "exception",
    "iserror",
    "failed",
)
_SUCCESSES = ("success", "succeeded", "successful", "ok", "found", "exists")
_STATUSES = ("status", "statuscode", "code", "httpstatus", "outcome", "state")
_EXITS = ("exitcode", "returncode", "exitstatus")
_WRAPPERS = ("result", "results", "data", "response", "body")
_ABOUT_THE_REQUEST = ("requestid", "traceid", "type", "meta")
_BAD_STATUSES = (
    "error",
    "err",
    "fail",
    "failed",
    "failure",
    "declined",
    "rejected",
    "denied",
    "refused",
    "notfound",
    "timeout",
    "timedout",
    "unknown",
    "deadlineexceeded",
)
_GOOD_STATUSES = ("ok", "success", "succeeded", "successful", "paid", "completed", "done")
_NO_ERROR = ("0", "ok", "none", "null", "success", "false")
_WORDS = ("message", "msg", "detail", "details", "reason", "description", "title", "text", "result")
_ENVELOPE = frozenset(
    (*_ERRORS, *_SUCCESSES, *_STATUSES, *_WORDS, *_EXITS, "type", "requestid", "count", "total")
)


def how_it_ended(
    environment: Environment, name: str, tool: Tool, args: Fields, reply: Reply, result: Any
) -> Result:
    """`result` is the reply's, parsed. A write may tell of an error in one block of text, beside others."""
    config = environment.config.tools
    if reply.ending == "returned" and _is_true(config.succeeds, {"result": result, "tool": name}):
        return "done"
    ended = _by_one_part(environment, name, tool, args, reply.ending, result)
    if ended != "done" or tool.reads:
        return ended
    texts = (text for text in map(parsed, _blocks_of_text(list(reply.parts))) if text != result)
    others = {_by_one_part(environment, name, tool, args, "returned", text) for text in texts} - {"done"}
    return "unknown" if "unknown" in others else "unexplained" if others else "done"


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
            else _is_failed_write(name, args, result)
        )
    )
    if (is_error or not tool.reads) and _is_true(config.unsure, scope):
        return "unknown"
    if not is_error:
        return "done"
    text = as_text(result)
    if ending == "error" and _BAD_ARGUMENTS.match(text):
        return "not_done"
    if _CUT_OFF.search(text) or _CRASHED.search(text):
        return "unknown"
    return "not_done" if is_rejected else "unexplained"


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
    return bool(_NOT_FOUND.search(as_text(error)))


def was_cut_off(error: Any, args: Fields) -> bool:
    """Whether an error is a time-out or a lost connection, which says nothing of what exists.

    An error may repeat its call's arguments, so those words do not count where the model wrote any.
    """
    return bool(_CUT_OFF.search(as_text(error))) and not _CUT_OFF.search(as_text(list(args.values())))


def _is_true(guard: str | None, scope: Fields) -> bool:
    """A guard about errors is often written for one shape of result, so one that errs on another is false."""
    try:
        return guard is not None and allows(guard, scope, RESULT)
    except GuardError:
        return False


def _is_failed_read(environment: Environment, tool: Tool, args: Fields, result: Any) -> bool:
    if not isinstance(result, dict):
        return isinstance(result, str) and _is_error_text(result)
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


def _says_none_found(name: str, item: Any) -> bool:
    return plain_name(name) in _WORDS and isinstance(item, str) and says_not_found(item)


def _is_failed_write(name: str, args: Fields, result: Any) -> bool:
    """This looks further than for a read, since an error that is missed here lets other writes build on it."""
    if isinstance(result, list):
        for body, beside in (result, result[::-1]) if len(result) == 2 else ():
            if (
                isinstance(body, dict | str | None) and type(beside) is int
            ):  # As a web framework's view returns.
                is_status = beside in (502, 503, 504) or not body or _may_be_body_of_error(body, args)
                return (is_status and (beside in _HTTP_ERRORS or 500 <= beside < 530)) or _is_failed_write(
                    name, args, body
                )
            if isinstance(body, str) and beside is None and _is_failed_write(name, args, body):
                return True
            if beside is False and (isinstance(body, str) or beside is result[0]):
                return True
        return any(
            _is_failed_write(name, args, each)
            for each in result
            if isinstance(each, dict) or len(result) == 1 or str(each).startswith("Error: ")
        )
    if isinstance(result, str) and result.startswith(UNREADABLE):
        return True
    if isinstance(result, str):
        is_short = len(result) <= 3 * _SENTENCE and not _SUCCEEDED.match(result)
        return _is_error_text(result) or bool(
            is_short and _CERTAINLY_CUT_OFF.search(result) and was_cut_off(result, args)
        )
    if not isinstance(result, dict):
        return result is False
    # A tool such as decline_order leaves its object in just that state.
    status = str(result.get("status")).lower()
    meant = (
        {"status": result["status"]} if status.endswith("ed") and name.lower().startswith(status[:3]) else {}
    )
    # An object that has no values of its own only wraps others.
    is_wrapper = not any(
        item and not isinstance(parsed(item), dict | list) and plain_name(field) not in _ABOUT_THE_REQUEST
        for field, item in result.items()
        if field not in args
    )
    wrapped = (
        parsed(item)
        for field, item in result.items()
        if plain_name(field) in (*_WRAPPERS, *name.lower().split("_"))
        or (is_wrapper and field not in args)
        or len(result) == 1
    )
    inner = [each for each in wrapped if isinstance(each, dict | list)]
    # GraphQL puts each mutation's answer under its name.
    inner += [
        each
        for data in inner
        if isinstance(data, dict)
        for each in data.values()
        if isinstance(each, dict) and "userErrors" in each
    ]
    # A redirect, as to a sign-in page, is no answer. 303 says that the work is done.
    is_redirect = result.get("status_code") in (301, 302, 307, 308)
    verb = name.lower().partition("_")[0].removesuffix("e")
    if status not in _GOOD_STATUSES and any(
        item is False and re.fullmatch(rf"(?:is_?)?{re.escape(verb)}\w?ed", field.lower())
        for field, item in result.items()
        if field not in args
    ):
        return True  # As "refunded": false does, from a refund.
    return (
        is_redirect
        or is_error_object(result, args | meant)
        or any(_is_failed_write(name, args, each) for each in inner)
    )


def _may_be_body_of_error(value: Fields | str, args: Fields) -> bool:
    """A number beside a receipt is more likely an amount than a status."""
    if isinstance(value, dict):
        return _has_message(value) or not has_substance(value, args)
    return " " in value or (value.isalpha() and not _SUCCEEDED.match(value))


def _has_message(value: Fields) -> bool:
    """Whether an object says something in words, and that is no report of a success."""
    texts = (
        item for name, item in value.items() if plain_name(name) in ("message", "msg", "detail", "reason")
    )
    return any(isinstance(text, str) and text and not _SUCCEEDED.match(text) for text in texts)


def _is_error_text(text: str) -> bool:
    if _ERROR_TEXT.match(text):
        return True
    if len(text) > _SENTENCE or "\n" in text.strip() or _SUCCEEDED.match(text):
        return False
    return bool(_NOT_FOUND.search(text) or _TIMED_OUT.match(text) or _FAILED.match(text))


def _says_something(error: Any) -> bool:
    if isinstance(error, dict):
        return any(map(_says_something, error.values()))
    return bool(error) and str(error).lower() not in _NO_ERROR


def _is_bad_status(value: Any) -> bool:
    word = plain_name(str(value)[:20]) if type(value) in (str, int) else ""
    return word in _BAD_STATUSES or (len(word) == 3 and word.isdecimal() and word[0] in "45")


def is_error_object(value: Fields, args: Fields) -> bool:
    has_succeeded = str(value.get("status")).lower() in _GOOD_STATUSES or any(
        value.get(name) is True for name in ("ok", "success")
    )
    for name, item in value.items():
        word = plain_name(name)
        # A tool that is told to set a job's status to "failed" gives that back.
        if word not in _ENVELOPE or (name in args and same(args[name], item)):
            continue
        if word == "code" and has_substance(value, args) and not _has_message(value):
            continue
        if word in _EXITS and type(item) is int and item:
            return True
        if (word in _ERRORS and _says_something(item)) or (word in _SUCCESSES and item is False):
            return True
        if has_succeeded and word not in ("status", "outcome"):
            continue
        if word == "result" and isinstance(item, str) and item.lower() in _BAD_STATUSES:
            return True
        if (word in _STATUSES and _is_bad_status(item)) or (word == "type" and item == "error"):
            return True
        if (
            word in _WORDS
            and isinstance(item, str)
            and _is_error_text(item)
            and not has_substance(value, args)
        ):
            return True
    return False


def tells_of_absence(record: Fields, args: Fields) -> bool:
    """Whether what has an object's key is an error about it. The record of a failed job is still a record."""
    if not is_error_object(record, args):
        return False
    envelope = {plain_name(name): item for name, item in record.items() if plain_name(name) in _ENVELOPE}
    # A failed order may give "card not found" as its own reason.
    about_it = [
        item for name, item in envelope.items() if name not in ("reason", "description", "title", "text")
    ]
    is_denied = envelope.get("found") is False or envelope.get("exists") is False
    return is_denied or not has_substance(record, args) or bool(_NOT_FOUND.search(as_text(about_it)))


def has_substance(record: Fields, args: Fields) -> bool:
    """Whether an object holds more than an error's usual fields, empty values and the call's own arguments."""
    echoes = {str(value).strip().casefold() for value in args.values() if type(value) in (str, int)}
    return any(
        plain_name(name) not in _ENVELOPE
        and item not in (None, "", [], {})
        and not (type(item) in (str, int) and str(item).strip().casefold() in echoes)
        for name, item in record.items()
    )
