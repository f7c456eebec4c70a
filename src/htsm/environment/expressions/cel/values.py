"""CEL's values as Python's, with their types, equality and order."""

import re
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

from htsm.environment.expressions.cel.errors import GuardError, does_not_apply, not_set, type_word


class Uint(int):
    """A whole number like any other. Only `type()` and the functions on bits tell it apart."""


@dataclass(frozen=True, order=True, slots=True)
class Timestamp:
    nanoseconds: int
    """Since 1970."""


@dataclass(frozen=True, order=True, slots=True)
class Duration:
    nanoseconds: int


@dataclass(frozen=True, slots=True)
class Optional:
    held: tuple[Any, ...] = ()
    """Its value, if it has one."""


@dataclass(frozen=True, slots=True)
class Type:
    name: str


@dataclass(frozen=True, slots=True)
class FilePath:
    text: str
    """Absolute, resolved, and with forward slashes."""
    exists: bool
    resolve: Callable[[str], str] = field(compare=False)
    """Gives the same form to a folder that a rule names."""


class LoneObject(dict[str, Any]):
    """An object that may stand for a list of one. See `lone_objects`."""


class Missing:
    """Stands for a value that is not known, such as a pruned result. Any use of it is an error."""

    __slots__ = ("matches", "why")

    def __init__(self, why: str, matches: Callable[[str | int], bool] | None = None) -> None:
        """`matches` tells whether the value equals a text or a whole number, if that much can be told."""
        self.why, self.matches = why, matches

    def __eq__(self, other: Any) -> bool:
        if self.matches is None or type(other) not in (str, int):
            raise GuardError(self.why)
        return self.matches(other)

    def __hash__(self) -> int:
        raise GuardError(self.why)


NONE = Optional()
TYPES: dict[type, str] = {
    bool: "bool", int: "int", Uint: "uint", float: "double", str: "string", bytes: "bytes", list: "list",
    dict: "map", type(None): "null", Timestamp: "timestamp", Duration: "duration", Optional: "optional",
    Type: "type", FilePath: "path", LoneObject: "map",
}  # fmt: skip
NUMBERS = frozenset([int, Uint, float])
_ORDERED = frozenset([bool, str, bytes, Timestamp, Duration])
_KEYS = frozenset([str, bool, *NUMBERS])
_FIGURE = re.compile(r"-?[0-9]{1,18}(?:\.[0-9]{1,18})?")


def type_of(value: Any) -> str:
    if isinstance(value, Missing):
        raise GuardError(value.why)
    return TYPES[type(value)]


def identity(value: Any) -> Hashable:
    """Something that is equal for two values exactly when CEL has them equal. To Python, true is 1."""
    kind = type(value)
    if kind is list:
        return tuple(map(identity, value))
    if kind is dict or kind is LoneObject:
        return frozenset((identity(key), identity(item)) for key, item in value.items())
    if kind is Optional:
        return Optional(tuple(map(identity, value.held)))
    if kind is float and value != value:
        return object()
    return Type(str(value)) if kind is bool else value


def equal(left: Any, right: Any) -> bool:
    kind = type(left)
    if kind is type(right) and kind in (str, int):
        return bool(left == right)
    _refuse_number_as_text(left, [right])
    for flag, other in ((left, right), (right, left)):
        if type(flag) is bool and type(other) is str and other.lower() == str(flag).lower():
            raise GuardError("a boolean is compared with its own text; convert one with string() or bool()")
    return bool(left == right) if kind is str else identity(left) == identity(right)


def _refuse_number_as_text(value: Any, others: list[Any]) -> None:
    """CEL has 7 and "7" unequal. Tools give one key or sum in both ways, so `!=` would let anything pass."""
    is_text = type(value) is str
    for other in others if is_text or type(value) in NUMBERS else ():
        text, number = (value, other) if is_text else (other, value)
        if (
            type(text) is str
            and type(number) in NUMBERS
            and _FIGURE.fullmatch(text)
            and float(text) == number
        ):
            raise GuardError("a number is compared with its own text; convert one with string() or double()")


def check_ordered(sign: str, left: Any, right: Any) -> None:
    first, second = type(left), type(right)
    if not ((first in NUMBERS and second in NUMBERS) or (first is second and first in _ORDERED)):
        raise does_not_apply(sign, type_of(left), type_of(right))


def has_key(members: dict[Any, Any], key: Any) -> bool:
    if type(key) is str:
        return key in members
    if type(key) not in _KEYS:
        raise GuardError(f"a map's key cannot be {type_word(type_of(key))}")
    return key in members and (key not in (0, 1) or any(equal(key, each) for each in members))


def contains(item: Any, container: Any) -> bool:
    if isinstance(container, dict):
        return has_key(container, item)
    if type(container) is not list:
        raise does_not_apply("in", type_of(item), type_of(container))
    if item in container if type(item) is str else identity(item) in map(identity, container):
        return True
    _refuse_number_as_text(item, container)
    return False


def part(whole: Any, key: Any, optional: bool, path: str | None = None) -> Any:
    """A map's member or a list's item. `path` is how the expression writes it, if that is a plain path."""
    if type(whole) is Optional:
        return part(whole.held[0], key, True) if whole.held else NONE
    if type(whole) is FilePath:
        whole = {"exists": whole.exists}
    if type(whole) is LoneObject and type(key) in NUMBERS:
        whole = [dict(whole)]
    if isinstance(whole, dict):
        is_there = has_key(whole, key)
    elif type(whole) is list and type(key) in NUMBERS and key % 1 == 0:
        is_there, key = 0 <= key < len(whole), int(key)
        if not (is_there or optional):
            raise GuardError(f"a list of {len(whole)} has no item {key}")
    elif type(key) is str and type(whole) is not Missing:
        raise GuardError("the guard reads a field of something that has no fields")
    else:
        raise does_not_apply("[]", type_of(whole), type_of(key))
    if optional:
        return Optional((whole[key],)) if is_there else NONE
    if not is_there:
        raise not_set(key, path)
    return whole[key]
