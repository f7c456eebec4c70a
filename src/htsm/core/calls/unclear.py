"""A write whose answer has none of the usual shapes of an error, but is no plain success either.

No list of errors is ever complete. So such a write is done, and the model reads its answer. But if the model then
makes the call again, it may have read a failure there, and a person is asked.
"""

import re
from typing import Any

from htsm.core.calls.error_shapes import (
    CUT_OFF,
    GOOD_STATUSES,
    SUCCEEDED,
    WORDS,
    WRAPPERS,
    has_own_id,
    has_substance,
)
from htsm.core.calls.keys import keys_in, plain_name
from htsm.core.calls.rewording import moves_money
from htsm.core.calls.storing import parsed
from htsm.wire.message import Fields

_LOOKED_AT = 2000
_TROUBLE = re.compile(
    r"(?<!\bno )(?<!\b0 )(?:error|exception|fail)|sorry|unfortunately|unavailable|unable|problem|wrong|unknown"
    r"|unsure|unclear|unconfirmed|\bretry|try again|could not|couldn't|cannot|can't|\bmay\b|might|gateway",
    re.IGNORECASE,
)
_GOOD_NEWS = re.compile(
    r"\b(?:\w\w+ed|paid|sent|made|done|ok|complete|success\w*)\b|\A\S*\d\S*\Z", re.IGNORECASE
)
"""Or a key alone."""
_STATES = ("status", "state", "outcome", "code")


def is_unclear(name: str, args: Fields, result: Any) -> bool:
    """A tool that is named for moving money has to say that it has worked. Any other only must not hint at trouble."""
    if isinstance(result, str):
        text = _without_own_words(result[:_LOOKED_AT], args)
        return _tells_of_trouble(text) or (moves_money(name) and not _is_good_news(text))
    if isinstance(result, list):
        return any(is_unclear(name, args, each) for each in result[:2] if isinstance(each, dict | str))
    return isinstance(result, dict) and _is_unclear_object(name, args, result)


def _is_unclear_object(name: str, args: Fields, value: Fields) -> bool:
    own = {plain_name(field): item for field, item in value.items() if args.get(field) != item}
    if str(own.get("status")).lower() in GOOD_STATUSES or True in (own.get("success"), own.get("ok")):
        return False
    has_made_something = has_own_id(value, args)
    texts = [
        _without_own_words(item[:_LOOKED_AT], args)
        for field, item in own.items()
        if isinstance(item, str) and (field in WORDS or field in _STATES or not has_made_something)
    ]
    inner = (parsed(own[field]) for field in WRAPPERS if field in own)
    if any(map(_tells_of_trouble, texts)) or any(
        isinstance(each, dict) and _is_unclear_object(name, args, each) for each in inner
    ):
        return True
    words = {field: item for field, item in own.items() if field in WORDS and isinstance(item, str)}
    has_only_words = not has_substance(value, args) and bool(words)
    return moves_money(name) and has_only_words and not any(map(_is_good_news, words.values()))


def _without_own_words(text: str, args: Fields) -> str:
    """A receipt may repeat a reason such as "wrong size"."""
    for written in keys_in(args):
        text = text.replace(written, "1", 1) if _tells_of_trouble(written) else text
    return text


def _tells_of_trouble(text: str) -> bool:
    return bool(_TROUBLE.search(text) or CUT_OFF.search(text))


def _is_good_news(text: str) -> bool:
    return bool(
        SUCCEEDED.match(text)
        or (_GOOD_NEWS.search(text) and not re.search(r"(?i)\bno\b(?! error)|\bnot\b|n't", text))
    )
