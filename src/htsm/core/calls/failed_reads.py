"""Answers of a read that have none of the usual shapes of an error, but may be one.

The model gets such an answer as it is. But it is no record, and no rule counts on it: see `unproven`.
"""

import re
from collections.abc import Collection
from typing import Any

from htsm.core.calls.error_shapes import (
    ABOUT_THE_REQUEST,
    CUT_OFF,
    GOOD_STATUSES,
    SENTENCE,
    SUCCEEDED,
    is_error_text,
)
from htsm.core.calls.keys import ID_FIELD, folded_key, plain_name
from htsm.core.calls.recognising import words_of
from htsm.core.calls.unclear import leaves_of
from htsm.environment.expressions.json_paths import find, names_before_rows
from htsm.wire.message import Fields

_TROUBLE = re.compile(
    r"""not\ ?found | no\ such | (?:does\ not|doesn't)\ exist | resource\ missing | access\ denied | rate\ limit
    | try\ again | unavailable | unauthori | forbidden | too\ many | (?:quota|deadline)\ ex | exhausted
    | (?<!no\ )(?<!0\ )error | exception | \A(?:invalid|internal|missing)\b""",
    re.VERBOSE,
)
_MESSAGE = re.compile(r"(?:status)?(?:message|msg)|detail|err(?:or\w*|msg)?|fault\w*|exception|problem")
_BESIDE_A_MESSAGE = re.compile(
    r"id|name|type|title|path|loc|input|hint|tool|href|rel|method|issue|description|moreinfo|errno|url"
    r"|(?:http)?(?:status)?(?:code)?|retry\w*|temporary|transient|global|ok|success"
)
_YES = re.compile(r"ok|success\w*|verified|valid|clear|passed|approved|found|complete\w*")
_GOOD_NEWS = re.compile(
    rf"(?:all )?(?:{_YES.pattern}|{'|'.join(GOOD_STATUSES)}|active|available|eligible)"
    r"|no (?:issues|matches|hits|problems|errors)(?: found)?"
)
_HAS_ENDED = re.compile(r"(?<!in)(?:complete|done|finished|ready|checked)d?$")
_IS_PARTIAL = re.compile(
    r"incomplete|partial|degraded|truncated|pending|skipped|stale|fallback|timedout|fail"
)
_HOW_IT_WENT = re.compile(
    r"\w*status|state|outcome|(?:status)?(?:message|msg)|detail|warnings?|notice|(?:err|fail)\w*"
)
_OF_A_RECORD = ("status", "name", "title", "type", "description", "path", "url", "code")
_MOST_DATA = 1
"""An answer with more fields than this, beside its words, is a record. A record's own texts may tell of anything."""


def is_a_record(answer: Fields, args: Fields, has_its_key: bool, used: Collection[str]) -> bool:
    """Whether the answer about one object is that object. `used` has the names that the environment file reads.

    An error can be in any words, so a record has to show what it is: by such a field, or by having data.
    """
    if tells_of_trouble(answer, args):
        return False
    leaves = _news(answer, args)
    has_a_state = has_its_key and any(name in _OF_A_RECORD for name, _ in leaves)
    is_used = any(name in used and name not in args for name in answer)
    data = _data(leaves)
    return is_used or has_a_state or _is_substantial(data) or (has_its_key and bool(data))


def _is_substantial(data: list[Any]) -> bool:
    return len(data) > _MOST_DATA or any(type(item) in (int, float) for item in data)


def may_be_bad_news(name: str, item: Any) -> bool:
    """For one field of an answer: trouble, a no, or words about how it went that are no plain yes."""
    plain = plain_name(name)
    said = str(item).lower() if isinstance(item, bool | str) else ""
    if said in ("false", "no") and plain != "found" and (_YES.fullmatch(plain) or _HAS_ENDED.search(plain)):
        return True
    if (said in ("true", "yes") or (type(item) is int and item)) and _IS_PARTIAL.search(plain):
        return True
    if type(item) is int and re.fullmatch(
        r"(?:http)?status(?:code)?|(?:err(?:or)?|ret(?:urn)?)?code|errno", plain
    ):
        return item not in (0, 200)
    if isinstance(item, str) and (len(item) < 3 or _GOOD_NEWS.fullmatch(item.strip(" .!").lower())):
        return False
    return _is_trouble(name, item) or (isinstance(item, str) and bool(_HOW_IT_WENT.fullmatch(plain)))


def may_tell_of_failure(name: str, item: Any, used: Collection[str]) -> bool:
    """Whether it is anything but a key, a time, good news, or a default such as 0 or -1 that a rule reads."""
    if not item:
        return (
            item not in (None, "") and bool(name) and name not in used and not re.match("err|fail|warn", name)
        )
    if name in used:
        return not (isinstance(item, int | float) and item < 0)
    is_label = (
        ID_FIELD.search(name) or ABOUT_THE_REQUEST.fullmatch(plain_name(name)) or name.endswith(("_at", "At"))
    )
    is_label = is_label and not name.lower().startswith("retry")
    return not (is_label or _GOOD_NEWS.fullmatch((name if item is True else str(item)).strip(" .!").lower()))


def is_empty_page(answer: Any, args: Fields, paths: Collection[str]) -> bool:
    """Whether it has an empty list where one of these paths of `learn` expects rows, and no bad news."""
    lists = (".".join(["$", *names]) for names in map(names_before_rows, paths) if names is not None)
    is_empty = any(each.value == [] for path in lists for each in find(path, answer))
    return is_empty and not any(may_be_bad_news(*leaf) for leaf in leaves_of(answer, args))


def has_passed(answer: Any, args: Fields) -> bool:
    """Whether its outermost flags or its status say yes, and nothing in it may mean otherwise."""
    if not isinstance(answer, dict):
        return isinstance(answer, list) and bool(answer) and all(has_passed(it, args) for it in answer[:20])
    says_yes = any(
        _YES.fullmatch(plain_name(name))
        if item is True
        else name == "status" and str(item).lower() in GOOD_STATUSES
        for name, item in answer.items()
    )
    news = (leaf for leaf in _news(answer, args) if not _reports_success(*leaf))
    return says_yes and not any(
        item is False or may_be_bad_news("status" if name == "result" else name, item) for name, item in news
    )


def _reports_success(name: str, item: Any) -> bool:
    return bool(_MESSAGE.fullmatch(name) and isinstance(item, str) and SUCCEEDED.fullmatch(item.rstrip(".!")))


def tells_of_trouble(answer: Any, args: Fields) -> bool:
    """Whether a short answer says so, at any depth and under any name."""
    leaves = _news(answer, args)
    others = [leaf for leaf in leaves if not _is_trouble(*leaf)]
    says_yes = any(item is True and _YES.fullmatch(plain_name(name)) for name, item in leaves)
    is_plain = any(_is_bad_status(*leaf) for leaf in leaves)
    has_data = _is_substantial(_data(others))
    return len(others) < len(leaves) and not has_data and (is_plain or not says_yes)


def _news(answer: Any, args: Fields) -> list[tuple[str, Any]]:
    own = {folded_key(str(item)) for _, item in leaves_of(args, {})}
    leaves = leaves_of(answer, {})
    return [(name, it) for name, it in leaves if it not in (None, "") and folded_key(str(it)) not in own]


def _data(leaves: list[tuple[str, Any]]) -> list[Any]:
    patterns = (_MESSAGE, _BESIDE_A_MESSAGE, ABOUT_THE_REQUEST)
    return [item for name, item in leaves if not any(it.fullmatch(plain_name(name)) for it in patterns)]


def _spaced(text: str) -> str:
    return words_of(text).replace("_", " ") if text.isidentifier() else text.lower()


def _is_trouble(name: str, item: Any) -> bool:
    if isinstance(item, bool):
        return bool(_TROUBLE.search(_spaced(name))) if item else plain_name(name) in ("ok", "success")
    if isinstance(item, str) and len(item) <= SENTENCE:
        is_named_so = plain_name(name) in ("error", "err", "errormessage", "errordescription")
        return (
            is_named_so or is_error_text(item) or any(it.search(_spaced(item)) for it in (_TROUBLE, CUT_OFF))
        )
    return _is_bad_status(name, item)


def _is_bad_status(name: str, item: Any) -> bool:
    return plain_name(name).endswith(("status", "code")) and type(item) is int and 400 <= item < 600
