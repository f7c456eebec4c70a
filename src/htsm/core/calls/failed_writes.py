"""Whether what a write has returned tells of its own failure, rather than of something else's."""

import re
from typing import Any

from htsm.core.calls.error_shapes import (
    GOOD_STATUSES,
    SENTENCE,
    SUCCEEDED,
    WRAPPERS,
    has_message,
    has_substance,
    is_error_object,
    is_error_text,
    names_http_error,
    was_cut_off,
)
from htsm.core.calls.keys import ID_FIELD, is_key, keys_in, plain_name
from htsm.core.calls.recognising import words_of
from htsm.core.calls.storing import UNREADABLE, parsed
from htsm.wire.message import Fields

_CERTAINLY_CUT_OFF = re.compile(
    r"timed out|gateway time|connection (?:\w+ ){0,4}?(?:reset|lost|aborted)|max retries|deadline exceeded",
    re.IGNORECASE,
)
_HTTP_ERRORS = frozenset((*range(400, 432), 451, 499))
_ABOUT_THE_REQUEST = ("requestid", "traceid", "type", "meta")
_TURNED_DOWN = re.compile(
    r"\W*(?:sorry\W+)?(?:insufficient\b|(?:\w+ ){1,4}(?:(?:could not|couldn't|cannot|can't) be\b"
    r"|(?:denied|rejected|refused)(?:\s*[:.,;(]|\Z| (?:by|because|due)\b)))",
    re.IGNORECASE,
)
_BAD_STATUS = re.compile(
    r"insufficient\w*|(?:(?P<what>\w+)_)?(?:failed|failure|declined|denied|refused|rejected|error|errored)"
)
_MORE_ERRORS = ("err", "errordescription", "failurecode", "failuremessage", "faultstring")
"""In what is read, these may be a record's own fields."""
_ASIDE = re.compile(r"(?:^|_)(?:previous|prior|earlier|old|history|warnings)(?:_|$)")
_TRIES = re.compile(r"(?:^|_)(?:attempts|tries|retries)$")


def is_failed_write(name: str, args: Fields, result: Any) -> bool:
    """This looks further than for a read, since an error that is missed here lets other writes build on it."""
    if isinstance(result, list):
        return _is_failed_list(name, args, result)
    if isinstance(result, str):
        return result.startswith(UNREADABLE) or _is_failed_text(name, args, result)
    if not isinstance(result, dict):
        return result is False
    return _is_failed_object(name, args, result) or any(
        is_failed_write(name, args, part) for part in _parts_about_it(name, args, result)
    )


def _is_failed_list(name: str, args: Fields, result: list[Any]) -> bool:
    for body, beside in (result, result[::-1]) if len(result) == 2 else ():
        if isinstance(body, dict | str | None) and type(beside) is int:  # As a web framework's view returns.
            is_status = beside in (502, 503, 504) or not body or _may_be_body_of_error(body, args)
            return (is_status and (beside in _HTTP_ERRORS or 500 <= beside < 530)) or is_failed_write(
                name, args, body
            )
        if isinstance(body, str) and beside is None and is_failed_write(name, args, body):
            return True
        if beside is False and (isinstance(body, str) or beside is result[0]):
            return True
    return any(
        is_failed_write(name, args, each)
        for each in result
        if isinstance(each, dict) or len(result) == 1 or str(each).startswith("Error: ")
    )


def _is_failed_text(name: str, args: Fields, text: str) -> bool:
    if is_error_text(text):
        return True
    if len(text) > 3 * SENTENCE or SUCCEEDED.match(text):
        return False
    if (found := _TURNED_DOWN.match(text)) and not any(
        _is_meant(name, word) for word in re.findall(r"\w+", found[0])
    ):
        return True
    # A receipt may repeat a remark such as "the download timed out". A bare phrase may as well be the tool's own.
    for written in keys_in(args):
        if _CERTAINLY_CUT_OFF.search(written) and not _CERTAINLY_CUT_OFF.fullmatch(written.strip(" .")):
            text = text.replace(written, "", 1)
    return bool(_CERTAINLY_CUT_OFF.search(text)) and was_cut_off(text, {})


def _is_meant(name: str, word: object) -> bool:
    """Whether the tool is there to leave its object in this state, as decline_order is for "declined"."""
    verb = re.sub("[ey]$", "", words_of(name).partition("_")[0])
    return bool(
        re.fullmatch(rf"(?:is_?)?{re.escape(verb)}(?:i|{re.escape(verb[-1:])})?ed", str(word).lower())
    )


def _has_good_status(name: str, value: Fields) -> bool:
    return str(value.get("status")).lower() in GOOD_STATUSES or _is_meant(name, value.get("status"))


def _is_failed_object(name: str, args: Fields, value: Fields) -> bool:
    if _has_good_status(name, value):
        return is_error_object(value | {"status": "ok"}, args)
    # A redirect, as to a sign-in page, is no answer. 303 says that the work is done.
    if value.get("status_code") in (301, 302, 307, 308) or is_error_object(value, args):
        return True
    return _is_body_of_error(args, value) or any(
        _says_no(name, args, field, value) for field in value if field not in args
    )


def _is_body_of_error(args: Fields, value: Fields) -> bool:
    """What a service sends with a bad status, from a tool that returns the body alone."""
    own = {plain_name(field): item for field, item in value.items() if field not in args}
    if "id" in own:
        return False
    if isinstance(details := own.get("detail"), list):  # FastAPI's validation
        return any(isinstance(each, dict) and {"loc", "msg"} <= each.keys() for each in details)
    if "title" in own and str(own.get("type")).startswith(("https://", "http://", "about:blank")):  # RFC 9457
        return True
    codes = (code for field in ("name", "code", "type") if isinstance(code := own.get(field), str))
    return has_message(value) and any(
        names_http_error(code)
        or code.endswith(("Error", "Exception"))
        or _BAD_STATUS.fullmatch(words_of(code))
        for code in codes
    )


def _says_no(name: str, args: Fields, field: str, value: Fields) -> bool:
    item, word = value[field], plain_name(field)
    if item is False:  # As "refunded": false does, from a refund.
        return _is_meant(name, field) or (word == "status" and has_message(value))
    if word == "timeout":
        return item is True
    if word == "responsemetadata":  # AWS's
        return isinstance(item, dict) and is_error_object(item, {})
    if word in _MORE_ERRORS:
        return is_error_object({"error": item}, {})
    verb = words_of(name).partition("_")[0]
    if word not in ("status", "resultcode", f"{verb}status") or not isinstance(item, str):
        return False
    found, words = _BAD_STATUS.fullmatch(words_of(item)), words_of(name).split("_")
    # A tool such as mark_payment_failed, or one that is told which state to set, gives that back.
    if not found or item in args.values() or found[0].rpartition("_")[2] in words or _is_meant(name, item):
        return False
    # "payment_failed" is the failure of a payment, but only the order's state when a note is added to it.
    return found["what"] is None or found["what"].startswith(verb) or found["what"] == words[-1]


def _parts_about_it(name: str, args: Fields, value: Fields) -> list[Any]:
    """The nested values whose failure would be the write's own. In doubt, a value is one of them."""
    nested = {
        field: inside for field, item in value.items() if isinstance(inside := parsed(item), dict | list)
    }
    words = (*WRAPPERS, *words_of(name).split("_"))
    named = {field: item for field, item in nested.items() if plain_name(field) in words}
    if any(_is_receipt(name, args, each) for each in (value, *named.values())):
        return [item for field, item in named.items() if not _is_target(name, args, field, item)]
    # An object that has no values of its own only wraps others.
    is_wrapper = not any(
        item and field not in nested and field not in args and plain_name(field) not in _ABOUT_THE_REQUEST
        for field, item in value.items()
    )
    parts = named | {
        field: item for field, item in nested.items() if (is_wrapper and field not in args) or len(value) == 1
    }
    present = {
        field: item for field, item in parts.items() if field in named or not _ASIDE.search(words_of(field))
    }
    inner = [
        item
        for field, item in (present if any(present.values()) else parts).items()
        if not _has_won_in_the_end(name, field, item)
    ]
    # GraphQL puts each mutation's answer under its name.
    answers = (each for data in inner if isinstance(data, dict) for each in data.values())
    return inner + [each for each in answers if isinstance(each, dict) and "userErrors" in each]


def _is_receipt(name: str, args: Fields, value: Any) -> bool:
    """Whether this is something that the write has made, with a good status. An envelope's "ok" is not enough."""
    if not isinstance(value, dict) or not _has_good_status(name, value):
        return False
    words, given = words_of(name).split("_"), set(keys_in(args))
    return any(
        is_key(item) and str(item) not in given and plain_name(field).removesuffix("id") in ("", *words)
        for field, item in value.items()
        if ID_FIELD.search(field)
    )


def _is_target(name: str, args: Fields, field: str, value: Any) -> bool:
    """Whether this is the record of what the call named, such as a refund's order, which has a state of its own."""
    if not isinstance(value, dict) or plain_name(field) in (*WRAPPERS, words_of(name).partition("_")[0]):
        return False
    own_key = value.get("id", value.get(f"{field}_id"))
    return is_key(own_key) and str(own_key) in keys_in(args) and not value.get("error")


def _has_won_in_the_end(name: str, field: str, tries: Any) -> bool:
    """Some services list the newest attempt first, and others last."""
    return (
        isinstance(tries, list)
        and bool(_TRIES.search(words_of(field)))
        and any(isinstance(each, dict) and _has_good_status(name, each) for each in tries)
    )


def _may_be_body_of_error(value: Fields | str, args: Fields) -> bool:
    """A number beside a receipt is more likely an amount than a status."""
    if isinstance(value, dict):
        return has_message(value) or not has_substance(value, args)
    return " " in value or (value.isalpha() and not SUCCEEDED.match(value))
