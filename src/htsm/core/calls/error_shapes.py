"""The usual shapes of an error, in one text or one object."""

import re
from http import HTTPStatus
from typing import Any

from htsm.core.calls.keys import ID_FIELD, is_key, keys_in, plain_name
from htsm.core.calls.storing import as_text
from htsm.environment.expressions.field_types import same
from htsm.wire.message import Fields

_OF_A_GATEWAY = "(?:408|50[24]|52[0-7]|59[89])"
"""The statuses by which something between a client and a service says that it has stopped waiting."""
CUT_OFF = re.compile(
    r"""timed[ _-]?out | time[ _-]?out(?!\W*(?:must|should|cannot|has\ to)\b) | deadline[ _]?(?:was\ )?exceeded
    | took\ (?:too\ long|longer) | rst_stream | goaway | (?:socket|stream)\ (?:was\ )?closed
    | not\ (?:responding|answering) | unresponsive | (?:gave|giving)\ up | stopped\ (?:waiting|responding) | time\ limit
    | socket\ error | request\ (?:has\ )?expired
    | lost\ contact | communicat(?:ing|ion)\ (?:with|error|fail) | hung\ up | (?:outcome|result)\ (?:is\ )?unknown
    | payload\ is\ not\ complete
    | (?:did\ not|didn't|failed\ to)\ (?:answer|respond|reply) | no\ (?:answer|response|reply)
    | \bE(?:CONNRESET|CONNABORTED|PIPE)\b | broken\ ?pipe | socket\ hang\ up | disconnect | unexpected\ eof
    | connection[ _]?(?:\w+\ ){0,4}?(?:reset|lost|closed|abort|drop|error|broke|interrupt|terminat)
    | (?:closed|reset|dropped|aborted)\ (?:the\ )?connection | gone\ away | fetch\ failed | without\ (?:a\ )?response
    | empty\ (?:reply|response) | premature | end\ of\ (?:file|stream) | \beof\b | link\ failure | max\ retries
    | lost\ (?:\w+\ )?connection | network\ ?error | (?:read|protocol)error | incomplete\ ?read
    | cancell?ederror | (?:request|operation|call|task|context)\ (?:was\ )?(?:cancell?ed|aborted|interrupted)
    | 5[0-9]{2}\ server\ error | bad\ gateway
    | deadline\ expired | other\ side\ closed | (?:error:\ |statuscode\.)cancell?ed\W*\Z
    | (?:(?:http|status|code|error|failed|answered)\W{0,4}
      | (?:returned|(?:responded|failed)\ with|responded|got|upstream)\ )
      """
    + _OF_A_GATEWAY
    + r"""\b(?![.,]\d)""",
    re.IGNORECASE | re.VERBOSE,
)
"""The words for a time-out, a cancellation or a lost connection."""
_ERROR_TEXT = re.compile(
    r"\W*(?:(?:\w+ ){1,3}(?:error|exception)(?: occurred)?:"
    r"|(?:[\w.]*(?:error|exception)|err|fatal|failure)\s*(?:[:!(\]-]|\Z|\d{3}\b)|error\s|failed\b|traceback \("
    r"|(?:could not|couldn't|cannot|can't|unable to)\s|http\W*[45]\d\d\b"
    r"|(?:sorry\W+)?(?:an? (?:\w+ )?error (?:has )?occurred|there was an? (?:\w+ )?error|something went wrong)"
    r"|(?:client|server) error \W?[45]\d\d\b|[45]\d\d (?:client|server) error)",
    re.IGNORECASE,
)
NOT_FOUND = re.compile(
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
    r"|disconnected without|upstream connect error"
    r"|broken pipe|socket hang up|E(?:CONN|TIMED)\w+|bad gateway|service unavailable|internal server error)",
    re.IGNORECASE,
)
_HTTP_ERRORS = frozenset(
    {plain_name(each.phrase) for each in HTTPStatus if each >= 400 and " " in each.phrase}
    | {"forbidden", "unauthorized", "notauthenticated", "notauthorized", "ratelimitexceeded"}
    | {"unprocessableentity", "unprocessablecontent"}  # Python 3.13 renamed one to the other.
)
"""Without those of one word that may as well be a value, such as "Locked" and "Gone"."""
_ERROR_PAGE = re.compile(
    r"\s*<(?:!doctype|html)\b.{0,2000}?<title>\s*[45]\d\d [a-z]", re.IGNORECASE | re.DOTALL
)
SUCCEEDED = re.compile(
    r"\W*(?:(?:(?!not |no |never )\w+ )?(?!closed |closed$|dropped|interrupted|crashed|exceeded|expired|"
    r"disconnected without|required|limited|unauthorized|blocked|attempted|tried|encountered|received [45]\d\d [a-z]|"
    r"failed|timed|declined|denied|refused|rejected|aborted|\w*expected|unhandled|requested|specified)\w+ed"
    r"|paid|sent|set|done|ok|success\w*)\b",
    re.IGNORECASE,
)
"""A sentence that begins like "Refunded" reports a success, whatever reasons it goes on to give."""
SENTENCE = 200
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
    "haserror",
    "haserrors",
    "timedout",
)
_SUCCESSES = (
    "success",
    "succeeded",
    "successful",
    "ok",
    "found",
    "exists",
    "issuccess",
    "issuccessful",
    "isok",
)
_STATUSES = ("status", "statuscode", "code", "httpstatus", "httpstatuscode", "httpcode", "outcome", "state")
_EXITS = ("exitcode", "returncode", "exitstatus")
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
GOOD_STATUSES = ("ok", "success", "succeeded", "successful", "paid", "completed", "done")
_NO_ERROR = ("0", "ok", "none", "null", "success", "false")
WORDS = ("message", "msg", "detail", "details", "reason", "description", "title", "text", "result")
_MESSAGES = ("message", "msg", "detail")
WRAPPERS = ("result", "results", "data", "response", "body")
ABOUT_THE_REQUEST = re.compile(
    r"(?:request|req|trace|correlation|debug|log|incident)id|timestamp|meta|responsemetadata|doc(?:umentation|s)?url"
    r"|took(?:ms)?|elapsed(?:ms)?|page|pagesize|perpage|offset|param|instance|retryable|retryafter"
)
_ENVELOPE = frozenset(
    (*_ERRORS, *_SUCCESSES, *_STATUSES, *WORDS, *_EXITS, "type", "requestid", "count", "total")
)


def is_status_of_doubt(status: object) -> bool:
    """Whether a request may have been carried out, after an HTTP answer with this status."""
    return type(status) is int and (status == 500 or bool(re.fullmatch(_OF_A_GATEWAY, str(status))))


def has_gateway_status(error: str, args: Fields) -> bool:
    """Wherever it stands, unless it is the call's own amount."""
    own = {str(each).removesuffix(".0") for each in args.values()}
    return not own.issuperset(re.findall(rf"(?<![\w.,$€£#-]){_OF_A_GATEWAY}(?![\w-]|[.,]\d)", error))


def words_in(error: Any) -> str:
    """Without names that tell of no time-out, as those in `"timed_out": false` and `"timeout": 30`."""

    def meant(value: Any) -> Any:
        if isinstance(value, dict):
            return {
                "" if item is not True and _is_setting(name, item) else name: meant(item)
                for name, item in value.items()
            }
        return list(map(meant, value)) if isinstance(value, list) else value

    return as_text(meant(error))


def _is_setting(name: str, item: Any) -> bool:
    return (not item or isinstance(item, int | float)) and bool(CUT_OFF.search(name))


def was_cut_off(error: Any, args: Fields) -> bool:
    """Whether an error is a time-out or a lost connection, which says nothing of what exists.

    An error may repeat its call's arguments, so those words do not count where the model wrote any.
    """
    return bool(CUT_OFF.search(words_in(error))) and not CUT_OFF.search(as_text(list(args.values())))


def has_message(value: Fields) -> bool:
    """Whether an object says something in words, and that is no report of a success."""
    texts = (
        item for name, item in value.items() if plain_name(name) in ("message", "msg", "detail", "reason")
    )
    return any(isinstance(text, str) and text and not SUCCEEDED.match(text) for text in texts)


def names_http_error(text: str) -> bool:
    """Whether it is nothing but such a name, as "403 Forbidden" and "UNPROCESSABLE_ENTITY" are."""
    return len(text) < SENTENCE and plain_name(text.strip("0123456789 :.!\r\n")) in _HTTP_ERRORS


def is_error_text(text: str) -> bool:
    if _ERROR_TEXT.match(text) or _ERROR_PAGE.match(text) or names_http_error(text):
        return True
    if len(text) > SENTENCE or "\n" in text.strip() or SUCCEEDED.match(text):
        return False
    return bool(NOT_FOUND.search(text) or _TIMED_OUT.match(text) or _FAILED.match(text))


def _says_something(error: Any) -> bool:
    if isinstance(error, dict):
        return any(map(_says_something, error.values()))
    return bool(error) and str(error).lower() not in _NO_ERROR


def _is_no(name: str, item: Any) -> bool:
    """`"found": 0` is a count, and so is `"successful": 0`."""
    return item is False or (name in ("ok", "success") and item in (0, "false"))


def _is_bad_status(value: Any) -> bool:
    word = plain_name(str(value)[:20]) if type(value) in (str, int) else ""
    return word in _BAD_STATUSES or (len(word) == 3 and word.isdecimal() and word[0] in "45")


def is_error_object(value: Fields, args: Fields) -> bool:
    has_succeeded = str(value.get("status")).lower() in GOOD_STATUSES or any(
        value.get(name) is True for name in ("ok", "success", "verified", "valid", "passed")
    )
    for name, item in value.items():
        word = plain_name(name)
        # A tool that is told to set a job's status to "failed" gives that back.
        if word not in _ENVELOPE or (name in args and same(args[name], item)):
            continue
        if word == "code" and has_substance(value, args) and not has_message(value):
            continue
        if word in _EXITS and type(item) is int and item:
            return True
        # The text of some time-outs is empty.
        if word == "error" and item == "" and not has_succeeded and value.keys() - args.keys() == {name}:
            return True
        if (word in _ERRORS and _says_something(item)) or (word in _SUCCESSES and _is_no(word, item)):
            return True
        if has_succeeded and word not in ("status", "outcome"):
            continue
        if word == "result" and isinstance(item, str) and item.lower() in _BAD_STATUSES:
            return True
        if (word in _STATUSES and _is_bad_status(item)) or (word == "type" and item == "error"):
            return True
        if word in WORDS and isinstance(item, str) and is_error_text(item):
            is_own_message = word in _MESSAGES and item not in args.values() and not _holds_data(value, args)
            if is_own_message or not has_substance(value, args):
                return True
    return False


def has_own_id(value: Fields, args: Fields) -> bool:
    """Whether an object names something that the call did not, other than the request itself."""
    given = set(keys_in(args))
    return any(
        ID_FIELD.search(name) and is_key(item) and str(item) not in given
        for name, item in value.items()
        if not ABOUT_THE_REQUEST.fullmatch(plain_name(name))
    )


def _holds_data(value: Fields, args: Fields) -> bool:
    """Errors come with all sorts of plain fields, such as a path. A record may have a message, as a ticket does."""
    nested = {name: item for name, item in value.items() if isinstance(item, dict | list)}
    return has_own_id(value, args) or has_substance(nested, args)


_SAYS_IT_IS_THERE = re.compile(
    "(?:found|exists?|known|match|matche[sd]|verified|registered|recogni[sz]ed|resolved|valid|present|hit)$"
)
_NOT_THERE = re.compile(
    r"missing|absent|nonexistent|none|invalid|mismatch|empty|doesnotexist|notexists?|deleted|no(?:match|result|record|data|such|hit)\w*"
    "|(?:un|not)(?:registered|recogni[sz]ed|verified|matched|resolved|known|listed|onfile)"
)


def _denies(name: str, item: Any) -> bool:
    if item is False:
        return bool(_SAYS_IT_IS_THERE.search(name))
    return name in (*_STATUSES, "result") and bool(_NOT_THERE.fullmatch(plain_name(str(item)[:30])))


def tells_of_absence(record: Fields, args: Fields) -> bool:
    """Whether what has an object's key is an error about it. The record of a failed job is still a record."""
    denials = [name for name, item in record.items() if name not in args and _denies(plain_name(name), item)]
    rest = {name: item for name, item in record.items() if name not in denials}
    # "receipt_found": false may be a field of a whole record.
    if denials and ({"found", "exists"} & {*map(plain_name, denials)} or not has_substance(rest, args)):
        return True
    if not is_error_object(record, args):
        return False
    envelope = {plain_name(name): item for name, item in record.items() if plain_name(name) in _ENVELOPE}
    states = [str(envelope[name]).lower() for name in ("status", "state") if envelope.get(name)]
    has_own_state = any(
        it not in ("error", "err", "fail", "failure", "timeout") and not it.isdecimal() for it in states
    )
    if not has_own_state or any(envelope.get(name) is False for name in ("ok", "success")):
        return True
    # A failed order may give "card not found" as its own reason.
    about_it = [
        item for name, item in envelope.items() if name not in ("reason", "description", "title", "text")
    ]
    return not has_substance(record, args) or bool(NOT_FOUND.search(as_text(about_it)))


def has_substance(record: Fields, args: Fields) -> bool:
    """Whether an object holds more than an error's usual fields, empty values and the call's own arguments."""
    echoes = {str(value).strip().casefold() for value in args.values() if type(value) in (str, int)}
    return any(
        plain_name(name) not in _ENVELOPE
        and not ABOUT_THE_REQUEST.fullmatch(plain_name(name))
        and item not in (None, "", [], {})
        and not (item is False and plain_name(name) in ("valid", "isvalid"))
        and not (type(item) in (str, int) and str(item).strip().casefold() in echoes)
        for name, item in record.items()
    )
