"""Field types: which values a field of each type may hold."""

import re
from datetime import datetime
from typing import Any

from htsm.environment.definition import FIELD_TYPES, FieldType
from htsm.wire.ids import is_address, is_name, kind_of


def same(left: Any, right: Any) -> bool:
    """Equality as JSON sees it: 40 is 40.0, but 1 is not true."""
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(same, left, right))
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(same(value, right[key]) for key, value in left.items())
    return bool(left == right) and isinstance(left, bool) == isinstance(right, bool)


def fits(value: Any, wanted: FieldType) -> bool:
    """Whether a field of this type may hold this value."""
    if not isinstance(wanted, str):
        return isinstance(value, list) and all(
            isinstance(item, str) and fits(item, wanted[0]) for item in value
        )
    if isinstance(value, bool):
        return wanted == "boolean"
    if isinstance(value, int | float):
        return wanted == "number" or (wanted == "integer" and value == int(value))
    if isinstance(value, str):
        if wanted == "timestamp":
            return _is_timestamp(value)
        return wanted == "string" or (is_address(value) and kind_of(value) == wanted)
    return (wanted == "list" and isinstance(value, list)) or (wanted == "object" and isinstance(value, dict))


def _is_timestamp(text: str) -> bool:
    """RFC 3339 with its zone, which is what a guard's timestamp() reads."""
    if not re.fullmatch(r"(?a)\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d{1,9})?(?:Z|[+-]\d\d:[0-5]\d)", text):
        return False
    try:
        datetime.fromisoformat(text)
    except ValueError:
        return False
    return True


def is_sound(wanted: FieldType) -> bool:
    """Whether this is a field type at all."""
    if isinstance(wanted, str):
        return wanted in FIELD_TYPES or is_name(wanted)
    return len(wanted) == 1 and is_name(wanted[0])


def described(wanted: FieldType) -> str:
    """What a field of this type holds, as in "x must be …"."""
    if not isinstance(wanted, str):
        return f"a list of IDs of the kind {wanted[0]}"
    if wanted == "timestamp":
        return "a time with its zone, such as 2026-01-31T09:30:00Z"
    return f"the ID of a {wanted}" if wanted.isupper() else f"{'an' if wanted[0] in 'io' else 'a'} {wanted}"
