"""Whether a call's arguments could turn its answer to someone else, or make its rows seem to be anyone's."""

import re
from typing import Any

from htsm.core.calls.keys import keys_in
from htsm.core.calls.recognising import words_of
from htsm.wire.message import Fields

_OPTION = re.compile(
    r"(?:\w+_)?(?:limit|offset|page|size|cursor|format|fields|lang|language|locale|currency|status|state"
    r"|since|until|before|after|date|days|amount|cents|quantity|qty|reason|note|comment)|(?:sort|order)(?:_by|_order)?"
)
_OF_A_WRITE = re.compile(
    "ref|reference|memo|description|idempotency_key|request_id|method|notify|dry_run|force|confirm"
)
_DETAIL = re.compile(r"full|verbose|detailed|(?:with_|include_)?details?|expand|asc|desc|descending|reverse")
_COMMENT = re.compile(r"(?s)--[^\n]*|/\*.*?(?:\*/|\Z)|\A\s*#[^\n]*|```(?:sql)?")
_QUERY = re.compile(
    r"(?i)(?:\A|[;()])\s*(?:select|with|from|update|delete|insert|replace|values|explain|table)\b"
)
_GIVES_ROWS = re.compile(r"(?i)\b(?:select|returning)\b")
_PLAIN_QUERY = re.compile(
    r"(?is)\s*select\s+(?:\*|\w+(?:\s*,\s*\w+)*)\s+from\s+[\w.]+"
    r"(?:\s+(?:where|order|limit)\b(?!.*\b(?:select|group)\b).*)?[\s;]*"
)


def is_option(name: str, value: Any, is_for_a_read: bool) -> bool:
    """Whether an argument only narrows or shapes an answer. A flag may widen it, as `all_users` does."""
    words = words_of(name)
    is_known = _OPTION.fullmatch(words) or (isinstance(value, bool) and _DETAIL.fullmatch(words))
    return value in (None, "") or bool(is_known or (not is_for_a_read and _OF_A_WRITE.fullmatch(words)))


def has_query(args: Fields) -> bool:
    """Whether a call has an SQL query that gives rows."""
    return any(map(_is_query, keys_in(args)))


def _is_query(text: str) -> bool:
    return bool(_GIVES_ROWS.search(text) and (_QUERY.search(_COMMENT.sub(" ", text)) or _QUERY.search(text)))


def has_own_columns(args: Fields) -> bool:
    """Whether a call has an SQL query that does more than take some columns of one table."""
    # What looks like a comment may stand in quotation marks, and hide the rest of its line.
    return any(
        not _PLAIN_QUERY.fullmatch(_COMMENT.sub(" ", text)) or len(_GIVES_ROWS.findall(text)) > 1
        for text in filter(_is_query, keys_in(args))
    )
