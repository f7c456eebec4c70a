"""A write whose answer has none of the usual shapes of an error, but is no plain success either.

No list of errors is ever complete. So such a write is done, and the model reads its answer. But if the model then
makes the call again, it may have read a failure there, and a person is asked.

Where money moves, the list is one of successes instead: an answer with any word that is not on it is unclear.
"""

import re
from collections.abc import Iterator
from typing import Any

from htsm.core.calls.error_shapes import (
    ABOUT_THE_REQUEST,
    CUT_OFF,
    SENTENCE,
    SUCCEEDED,
    WORDS,
    has_gateway_status,
    has_own_id,
    is_status_of_doubt,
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
    r"|could not|couldn't|cannot|can't|\bmay\b|might|gateway|\be(?:rr)?[_-]?\d"
    r"|declin|denied|reject|refus|expired|exceed|exhaust|interrupt|terminat|abort|insufficient|invalid",
    re.IGNORECASE,
)
_GOOD_WORD = re.compile(
    r"""ok | okay | done | made | paid | sent | sold | bought | withdrawn | complete | success | successful(?:ly)?
    | (?:accept|acknowledg|add|appli|approv|authori[sz]|book|captur|charg|complet|confirm|creat|credit|debit|deliver
    |deposit|disburs|execut|exchang|fulfill|grant|issu|order|plac|post|process|purchas|record|refund|reimburs|reserv
    |sav|settl|shipp|succeed|tipp|transferr|updat|wir)ed""",
    re.VERBOSE,
)
NEUTRAL_WORDS = frozenset(
    """a an the of for to on in at by from with and as is are was were has have been now your their our we i it its this
    back new open active total amount balance id number ref reference confirmation receipt transaction payment refund
    transfer charge credit order card account customer user invoice status original method s usd eur gbp dollars euros
    cents points""".split()  # noqa: SIM905
)
_GOOD_FLAG = re.compile(
    r"(?:^|_)(?:ok|success|successful|succeeded|done|completed?|confirmed|accepted|acknowledged|processed|paid|sent)$"
)
_STATE = re.compile(r"(?:status|state|outcome|result|code|errno|^rc|^ret)$")
_DATA_CODE = re.compile(
    r"(?:currency|country|auth(?:ori[sz]ation)?|approval|confirmation|postal|zip|coupon|promo)code$"
)
_REMARK = re.compile(r"message|msg|detail|warning|notice|info$")
_LABEL = re.compile(
    r"(?:currency|method|object|type|kind|name|mail|url|user|customer|owner|card|account|brand|country|by|to|code)$"
)
"""Fields whose values name things, and do not say how it went."""
_TOKEN = re.compile(r"[\w@#./+-]*\w")

_Leaf = tuple[str, Any]


def is_unclear(name: str, args: Fields, result: Any) -> bool:
    """A tool that moves money has to say that it has worked. Any other only must not hint at trouble."""
    return not is_plain(name, args, result) if moves_money(name, args) else _hints_at_trouble(args, result)


def is_plain(name: str, args: Fields, result: Any) -> bool:
    """Whether an answer says that the write has worked, and nothing that might mean otherwise."""
    if isinstance(result, list):
        return bool(result) and all(is_plain(name, args, parsed(each)) for each in result)
    words = Words(name, args)
    if isinstance(result, str):
        return words.are_known(result) and words.has_good(result)
    if not isinstance(result, dict):
        return result is True
    leaves = list(leaves_of(result, args))
    says_yes = any(words.says_yes(*leaf) for leaf in leaves)
    has_made_something = any(has_own_id(each, args) for each in objects_in(result))
    is_receipt = says_yes and has_made_something
    return (says_yes or has_made_something) and all(words.is_harmless(*leaf, is_receipt) for leaf in leaves)


class Words:
    """Those that the answer to one call may have."""

    def __init__(self, name: str, args: Fields) -> None:
        self._args = args
        verb = re.escape(words_of(name).partition("_")[0].removesuffix("e"))
        self._own_verb = re.compile(rf"{verb}\w?ed")
        self._own = {word for each in (name, *args) for word in words_of(each).split("_")}

    def _is_good(self, word: str) -> bool:
        return bool(_GOOD_WORD.fullmatch(word) or self._own_verb.fullmatch(word))

    def _without_own(self, text: str) -> str:
        for written in sorted(keys_in(self._args), key=len, reverse=True):
            text = re.sub(rf"(?i)(?<!\w){re.escape(written)}(?!\w)", " ", text) if written in text else text
        return text

    def in_text(self, text: str) -> list[str]:
        """Without keys, figures and what the call itself said."""
        text = re.sub(r"(?i)\b(?:no|0|without) errors?\b", " ", self._without_own(text))
        tokens = (each for each in _TOKEN.findall(text) if not re.search(r"[\d@]", each))
        return [word for each in tokens for word in words_of(each).split("_") if word]

    def has_good(self, text: str) -> bool:
        return any(map(self._is_good, self.in_text(text)))

    def are_known(self, text: str) -> bool:
        return (
            len(text) <= _LOOKED_AT
            and not _tells_of_trouble(text, self._args)
            and not has_gateway_status(text, self._args)
            and not re.search("[?❌✗✘⚠⛔🚫]", text)
            and all(
                word in NEUTRAL_WORDS or word in self._own or self._is_good(word)
                for word in self.in_text(text)
            )
        )

    def _is_good_name(self, field: str) -> bool:
        return bool(_GOOD_FLAG.search(words_of(field))) or self._is_good(words_of(field).split("_")[-1])

    def says_yes(self, field: str, item: Any) -> bool:
        plain = plain_name(field)
        if _STATE.search(plain) and str(item) in ("200", "201", "204"):
            return True
        if isinstance(item, str):
            return bool(_STATE.search(plain) or plain in WORDS) and self.has_good(item)
        return bool(item) and (self._is_good_name(field) or (item is True and bool(_STATE.search(plain))))

    def is_harmless(self, field: str, item: Any, is_receipt: bool) -> bool:
        """A receipt has a key of its own and says yes. It may have fields of any sort, but no other news."""
        plain = plain_name(field)
        if _is_bad_sign(field, item) or (item in (None, "") and plain == "id"):
            return False
        last_word = words_of(field).split("_")[-1]
        if _tells_of_trouble(words_of(field).replace("_", " "), {}):
            return not item
        if item in (None, "") or ABOUT_THE_REQUEST.fullmatch(plain) or ID_FIELD.search(field):
            return True
        if _STATE.search(plain) and not _DATA_CODE.search(plain):
            is_worded = isinstance(item, str) and not re.search(r"\d", item) and self.are_known(item)
            return is_worded or (
                self.says_yes(field, item) and self.are_known(str(item) if isinstance(item, str) else "")
            )
        if isinstance(item, str):
            if _tells_of_trouble(item, self._args) and plain in ("type", "object", "kind", "name"):
                return False
            is_news = _REMARK.search(plain) or not (is_receipt or _LABEL.search(plain))
            return not is_news or self.are_known(item)
        if not item and self._is_good_name(field):  # A charge that has not been refunded has worked.
            return last_word == "refunded" and not self._own_verb.fullmatch(last_word)
        return is_receipt or type(item) is not bool or self.says_yes(field, item)


def objects_in(value: Fields) -> Iterator[Fields]:
    """An object, and those that it wraps."""
    yield value
    for item in map(parsed, value.values()):
        yield from objects_in(item) if isinstance(item, dict) else ()


def leaves_of(value: Any, args: Fields, field: str = "") -> Iterator[_Leaf]:
    """Each plain value with the name of its field, but for the call's own arguments."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        value = parsed(value)
    if isinstance(value, dict):
        for name, item in value.items():
            yield from leaves_of(item, args, name) if name not in args or args[name] != item else ()
    elif isinstance(value, list):
        for item in value:
            yield from leaves_of(item, args, field)
    else:
        yield field, value


def _hints_at_trouble(args: Fields, result: Any) -> bool:
    """A record's own texts, such as a ticket's, may tell of anything."""
    if isinstance(result, list):
        return any(_hints_at_trouble(args, each) for each in result[:2] if isinstance(each, dict | str))
    if not isinstance(result, dict):
        is_bad_number = type(result) is int and (result < 0 or result == 503 or is_status_of_doubt(result))
        if isinstance(result, str):
            return _tells_of_trouble(result, args) or _reports_no_success(result, args)
        return is_bad_number
    leaves = list(leaves_of(result, args))
    if any(_is_bad_sign(*leaf) for leaf in leaves):
        return True
    is_record = any(has_own_id(each, args) for each in objects_in(result))
    has_said_yes = any(
        Words("", args).says_yes(*each) for each in result.items() if not isinstance(each[1], dict | list)
    )
    return not has_said_yes and any(
        isinstance(item, str)
        and (
            _tells_of_trouble(item, args) or (_is_news(field, is_record) and _reports_no_success(item, args))
        )
        for field, item in leaves
        if not is_record or plain_name(field) in WORDS or _STATE.search(plain_name(field))
    )


def _is_news(field: str, is_record: bool) -> bool:
    return not is_record and bool(_REMARK.search(plain_name(field)))


def _reports_no_success(text: str, args: Fields) -> bool:
    """One sentence may be an error in any words, unless it says that something was done."""
    if len(text) > SENTENCE or "\n" in text.strip():
        return False
    words = Words("", args).in_text(text)
    has_verb = any(SUCCEEDED.match(word) for word in words) and {"not", "no", "never"}.isdisjoint(words)
    return len({*words} - NEUTRAL_WORDS) > 1 and not has_verb and not any(map(_GOOD_WORD.fullmatch, words))


def _is_bad_sign(field: str, item: Any) -> bool:
    """A flag or a code, under any name that could be meant as one."""
    words, said = words_of(field), str(item).lower() if isinstance(item, bool | int | str) else ""
    if said in ("false", "0", "no"):
        return bool(_GOOD_FLAG.search(words))
    if said in ("true", "1", "yes") and _tells_of_trouble(words.replace("_", " "), {}):
        return True
    if said not in ("", "none") and re.match(r"(?:failure|decline)_", words):
        return True
    return plain_name(field).endswith(("status", "statuscode", "httpcode")) and bool(
        re.fullmatch(r"[45]\d\d", said)
    )


def _tells_of_trouble(text: str, args: Fields) -> bool:
    """A receipt may repeat a reason such as "wrong size"."""
    text = text[:_LOOKED_AT]
    for written in keys_in(args):
        text = text.replace(written, "1", 1) if _tells_of_trouble(written, {}) else text
    return bool(_TROUBLE.search(text) or CUT_OFF.search(text))
