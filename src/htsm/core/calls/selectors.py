"""Arguments by which a call could make its rows seem to be anyone's."""

import re
from typing import Any

from htsm.core.calls.keys import keys_in, plain_name
from htsm.wire.message import Fields

_COMMENT = re.compile(r"(?s)--[^\n]*|/\*.*?(?:\*/|\Z)|\A\s*#[^\n]*|```(?:sql)?")
_QUERY = re.compile(
    r"(?i)(?:\A|[;()])\s*(?:select|with|from|update|delete|insert|replace|values|explain|table)\b"
)
_GIVES_ROWS = re.compile(r"(?i)\b(?:select|returning|values\s*\((?!.*\binsert\b))")
_PLAIN_QUERY = re.compile(
    r"(?is)\s*select\s+(?:\*|\w+(?:\s*,\s*\w+)*)\s+from\s+[\w.]+"
    r"(?:\s+(?:where|order|limit)\b(?!.*\b(?:select|group|union|intersect|except|table)\b)[^;]*)?[\s;]*"
)
_CODE = re.compile(r"[{}|]|\[\W*\]|\$[A-Za-z_]|\w\(|(?i:\breturn\b.*\bas\b)|\Aeval\b|\bas\s+\w+_id\b")
"""Signs of GraphQL, jq, JMESPath, Cypher, a pipeline or a script."""
_HOLDS_CODE = re.compile(r".*(?:query|sql|cypher|jq|expr|expression|script|code|pipeline|command|statement)")
_PROJECTION = re.compile(r"select|fields|columns|projection|project|aliases|rename")


def has_query(args: Fields) -> bool:
    """Whether a call has an SQL query that gives rows."""
    return any(map(_is_query, keys_in(args)))


def _is_query(text: str) -> bool:
    is_insert = re.match(r"(?i)\s*(?:insert|replace)\b", text) and not re.search(
        r"(?i)select|returning", text
    )
    is_sql = _QUERY.search(_COMMENT.sub(" ", text)) or _QUERY.search(text)
    return bool(_GIVES_ROWS.search(text) and is_sql and not is_insert)


def has_own_columns(args: Fields, is_a_read: bool) -> bool:
    """Whether a call has code that may do more than take some columns of one table."""
    return _has_operator(args) or any(
        _may_rename(plain_name(name), item, is_a_read)
        for name, item in _plain_values(args)
        if isinstance(item, str)
    )


def _may_rename(name: str, text: str, is_a_read: bool) -> bool:
    if _is_query(
        text
    ):  # What looks like a comment may stand in quotation marks, and hide the rest of its line.
        return not _PLAIN_QUERY.fullmatch(_COMMENT.sub(" ", text)) or len(_GIVES_ROWS.findall(text)) > 1
    if _PROJECTION.fullmatch(name):
        return not re.fullmatch(r"\s*(?:\*|\w+(?:\s*,\s*\w+)*)?\s*", text)
    return bool((is_a_read or _HOLDS_CODE.fullmatch(name)) and _CODE.search(text))


def _plain_values(value: Any, name: str = "") -> list[tuple[str, Any]]:
    if isinstance(value, dict):
        return [each for inner, item in value.items() for each in _plain_values(item, inner)]
    if isinstance(value, list):
        return [each for item in value for each in _plain_values(item, name)]
    return [(name, value)]


def _has_operator(value: Any) -> bool:
    """Those of MongoDB that make fields."""
    if isinstance(value, dict):
        makes_fields = re.compile(r"\$(?:project|addFields|set|group|lookup|replace\w+|literal|unionWith)")
        return any(makes_fields.fullmatch(name) or _has_operator(item) for name, item in value.items())
    return isinstance(value, list) and any(map(_has_operator, value))
