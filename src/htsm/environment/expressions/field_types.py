"""Field types: which values a field of each type may hold."""

from typing import Any

from htsm.wire.ids import is_address, kind_of


def same(left: Any, right: Any) -> bool:
    """Equality as JSON sees it: 40 is 40.0, but 1 is not true."""
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(same, left, right))
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(same(value, right[key]) for key, value in left.items())
    return bool(left == right) and isinstance(left, bool) == isinstance(right, bool)


def fits(value: Any, wanted: str) -> bool:
    """Whether a field of this type may hold this value."""
    if isinstance(value, bool):
        return wanted == "boolean"
    if isinstance(value, int | float):
        return wanted == "number" or (wanted == "integer" and value == int(value))
    if isinstance(value, str):
        return wanted == "string" or (is_address(value) and kind_of(value) == wanted)
    return wanted == "list" and isinstance(value, list)
