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
_OF_A_WRITE = re.compile("ref|reference|memo|description|idempotency_key|request_id|method")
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
    """Whether an argument only narrows or shapes an answer. A read's flag may widen it, as `all_users` does."""
    words = words_of(name)
    if value in (None, "") or value is False or _OPTION.fullmatch(words):
        return True
    if value is True:
        return not is_for_a_read or bool(_DETAIL.fullmatch(words))
    return not is_for_a_read and bool(_OF_A_WRITE.fullmatch(words))


def has_own_columns(args: Fields) -> bool:
    """Whether a call has an SQL query that does more than take some columns of one table."""
    for text in filter(_GIVES_ROWS.search, keys_in(args)):
        bare = _COMMENT.sub(" ", text)
        # What looks like a comment may stand in quotation marks, and hide the rest of its line.
        is_plain = _PLAIN_QUERY.fullmatch(bare) and len(_GIVES_ROWS.findall(text)) == 1
        if not is_plain and (_QUERY.search(bare) or _QUERY.search(text)):
            return True
    return False
