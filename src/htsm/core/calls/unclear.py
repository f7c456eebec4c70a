"""A write whose answer has none of the usual shapes of an error, but is no plain success either.

No list of errors is ever complete. So such a write is done, and the model reads its answer. But if the model then
makes the call again, it may have read a failure there, and a person is asked.
"""

import re
from typing import Any

from htsm.core.calls.error_shapes import (
    ABOUT_THE_REQUEST,
    CUT_OFF,
    GOOD_STATUSES,
    WORDS,
    WRAPPERS,
    has_own_id,
)
from htsm.core.calls.keys import ID_FIELD, keys_in, plain_name
from htsm.core.calls.recognising import words_of
from htsm.core.calls.rewording import moves_money
from htsm.core.calls.storing import parsed
from htsm.wire.message import Fields

_LOOKED_AT = 2000
_TROUBLE = re.compile(
    r"(?<!\bno )(?<!\b0 )(?:error|exception|fail)|sorry|unfortunately|unavailable|unable|problem|wrong|unknown"
    r"|unsuccess|not go through|unsure|unclear|unconfirmed|\bretry|try again"
    r"|could not|couldn't|cannot|can't|\bmay\b|might|gateway"
    r"|declin|denied|reject|refus|expired|exceed|exhaust|interrupt|terminat|abort|insufficient|invalid",
    re.IGNORECASE,
)
_GOOD_NEWS = re.compile(
    r"""\b(?:ok | done | made | paid | sent | sold | bought | withdrawn | complete | success\w* | succeeded
    | (?:accept|add|appli|approv|authori[sz]|book|captur|charg|complet|confirm|creat|credit|debit|deposit|disburs
    |execut|exchang|grant|initiat|issu|order|plac|post|process|purchas|queu|record|refund|reimburs|sav|schedul|settl
    |submitt|tipp|transferr|updat|wir)ed)\b | \A\S*\d\S*\Z""",
    re.IGNORECASE | re.VERBOSE,
)
"""Or a key alone."""
_UNDER_WAY = (
    "pending",
    "processing",
    "new",
    "open",
    "active",
    "in_transit",
    "shipped",
    "delivered",
    "fulfilled",
)
"""States of a payment or an order that are no bad news."""
_GOOD_FLAG = re.compile(
    r"(?:^|_)(?:ok|success|successful|succeeded|done|completed?|confirmed|accepted|acknowledged|processed|paid|sent)$"
)
_PAYMENT_FLAG = re.compile(r"(?:approved|authori[sz]ed|charged|captured|settled|booked|executed|valid)$")
_NEGATION = re.compile(r"(?i)\bno\b(?! error)|\b(?:not|never|nothing|but)\b|n't")
_BAD_NUMBERS = (-1, 408, 500, 502, 503, 504)
_STATES = ("status", "state", "outcome", "code")


def is_unclear(name: str, args: Fields, result: Any) -> bool:
    """A tool that moves money has to say that it has worked. Any other only must not hint at trouble."""
    if isinstance(result, str):
        text = _without_own_words(result[:_LOOKED_AT], args)
        return _tells_of_trouble(text) or (moves_money(name, args) and not _is_good_news(text, name))
    if isinstance(result, list):
        return any(is_unclear(name, args, each) for each in result[:2] if isinstance(each, dict | str))
    return _is_unclear_object(name, args, result) if isinstance(result, dict) else result in _BAD_NUMBERS


def _is_unclear_object(name: str, args: Fields, value: Fields) -> bool:
    own = {field: item for field, item in value.items() if args.get(field) != item}
    plain = {plain_name(field): item for field, item in own.items()}
    if _has_bad_sign(own) or (_is_unfinished(name, plain) and moves_money(name, args)):
        return True
    if str(plain.get("status")).lower() in GOOD_STATUSES or True in (plain.get("success"), plain.get("ok")):
        return False
    has_made_something = has_own_id(value, args)
    texts = [
        _without_own_words(item[:_LOOKED_AT], args)
        for field, item in plain.items()
        if isinstance(item, str) and (field in WORDS or field.endswith(_STATES) or not has_made_something)
    ]
    inner = [each for item in own.values() if isinstance(each := parsed(item), dict)]
    if not has_made_something:
        inner += [
            each
            for item in own.values()
            if isinstance(item, list)
            for each in item[:2]
            if isinstance(each, dict)
        ]
    words_of_model = {
        field: item for field, item in args.items() if isinstance(item, str) and not item[:1].isdecimal()
    }
    if any(map(_tells_of_trouble, texts)) or any(
        _is_unclear_object("", words_of_model, each) for each in inner
    ):
        return True
    lacks_its_id = any(
        ID_FIELD.search(field) and item in (None, "") for field, item in value.items() if field not in args
    )
    return (
        moves_money(name, args) and not has_made_something and (lacks_its_id or _lacks_good_news(name, own))
    )


def _is_unfinished(name: str, plain: Fields) -> bool:
    """A payment's record may say that no money has moved, as `requires_action` does."""
    states = [
        words_of(state)
        for field, state in plain.items()
        if field.endswith(("status", "state", "outcome", "resultcode")) and state and isinstance(state, str)
    ]
    if states:
        return not all(each in _UNDER_WAY or _is_good_news(each.replace("_", " "), name) for each in states)
    return any(
        item is False and (_PAYMENT_FLAG.search(field) or _has_own_verb(field, name))
        for field, item in plain.items()
    )


def _has_bad_sign(value: Fields) -> bool:
    """A flag or a code, under any name that could be meant as one."""
    for field, item in value.items():
        words, said = words_of(field), str(item).lower() if isinstance(item, bool | int | str) else ""
        if said in ("true", "1", "yes") and _tells_of_trouble(words.replace("_", " ")):
            return True
        if said not in ("", "false", "0", "no", "none") and re.match(r"(?:failure|decline)_", words):
            return True
        if said in ("false", "0", "no") and _GOOD_FLAG.search(words):
            return True
        if plain_name(field).endswith(("status", "statuscode", "httpcode")) and re.fullmatch(
            r"[45]\d\d", said
        ):
            return True
    return False


def _lacks_good_news(tool: str, own: Fields) -> bool:
    """Whether an object says something, and nothing of that is a figure, a key, a yes or a word of success."""
    said = [
        (field, parsed(item) if plain_name(field) in WRAPPERS else item)
        for field, item in own.items()
        if item not in (None, "", [], {}) and not ABOUT_THE_REQUEST.fullmatch(plain_name(field))
    ]

    def is_good(field: str, item: Any) -> bool:
        if isinstance(item, dict):
            return not _lacks_good_news(tool, item)
        if isinstance(item, str):
            return _is_good_news(item, tool)
        if isinstance(item, bool):
            return item and bool(
                _GOOD_FLAG.search(words_of(field))
                or _is_good_news(words_of(field).replace("_", " "), tool)
                or field in WRAPPERS
            )
        return not (plain_name(field).endswith(_STATES) or _tells_of_trouble(field)) or item in (0, 200, 201)

    # Where it has a message, that says how it went, whatever figures stand beside it.
    messages = [
        pair for pair in said if plain_name(pair[0]) in ("message", "msg") and isinstance(pair[1], str)
    ]
    deciding = [pair for pair in said if pair[1] is True] + messages if messages else said
    return bool(said) and not any(is_good(*each) for each in deciding)


def _without_own_words(text: str, args: Fields) -> str:
    """A receipt may repeat a reason such as "wrong size"."""
    for written in keys_in(args):
        text = text.replace(written, "1", 1) if _tells_of_trouble(written) else text
    return text


def _tells_of_trouble(text: str) -> bool:
    return bool(_TROUBLE.search(text) or CUT_OFF.search(text))


def _is_good_news(text: str, tool: str) -> bool:
    is_told = _GOOD_NEWS.search(text) or _has_own_verb(text, tool)
    return bool(is_told) and not _NEGATION.search(text)


def _has_own_verb(text: str, tool: str) -> bool:
    """As "Cancelled" is that of cancel_order."""
    verb = re.escape(words_of(tool).partition("_")[0].removesuffix("e"))
    return bool(tool and re.search(rf"(?i)\b{verb}\w?ed\b", text))
