"""The table of CEL's functions, and those on lists, numbers and optional values."""

import math
import operator
import re
from collections.abc import Callable, Sequence
from decimal import ROUND_CEILING, ROUND_DOWN, ROUND_FLOOR, ROUND_HALF_UP, Decimal
from functools import partial
from typing import Any, NamedTuple

from htsm.environment.expressions.cel import file_paths, lone_objects, numbers, patterns, strings, times
from htsm.environment.expressions.cel.errors import GuardError, does_not_apply
from htsm.environment.expressions.cel.values import (
    NONE,
    NUMBERS,
    Duration,
    LoneObject,
    Optional,
    Timestamp,
    Type,
    Uint,
    check_ordered,
    identity,
    type_of,
)

_LONGEST_RANGE = 1_000_000
_BOOLEANS = dict.fromkeys(["1", "t", "true", "True", "TRUE"], True) | dict.fromkeys(
    ["0", "f", "false", "False", "FALSE"], False
)
_GROUPS = {"int": ("int", "uint"), "number": ("int", "uint", "double")}


class Overload(NamedTuple):
    parameters: tuple[frozenset[str] | None, ...]
    """The types that each takes; None for any. A method's receiver is the first."""
    gives: str | None
    function: Callable[..., Any]

    def takes(self, types: Sequence[str | None]) -> bool:
        """None is a type that is not known yet."""
        return len(types) == len(self.parameters) and all(
            given is None or wanted is None or given in wanted
            for given, wanted in zip(types, self.parameters, strict=True)
        )


FUNCTIONS: dict[str, list[Overload]] = {}
"""By name, which for a method begins with a dot."""


def call(name: str, overloads: list[Overload], arguments: list[Any]) -> Any:
    types = list(map(type_of, arguments))
    for overload in overloads:
        if overload.takes(types):
            return overload.function(*arguments)
    if arguments and type(arguments[0]) is LoneObject:
        return call(name, overloads, [[dict(arguments[0])], *arguments[1:]])
    # What `double` or `math.floor` gives is as good as any other whole number.
    if any(type(each) is float and each.is_integer() for each in arguments):
        return call(
            name, overloads, [numbers.number(each) if type(each) is float else each for each in arguments]
        )
    raise does_not_apply(name.lstrip("."), *types)


def _add(names: str, signature: str, function: Callable[..., Any]) -> None:
    """A signature is as in `string int? -> bool`. `?` marks a parameter that can be left out."""
    written, _, gives = signature.partition("->")
    words = written.split()
    parameters = tuple(
        None
        if word == "any"
        else frozenset(each for one in word.split("|") for each in _GROUPS.get(one, [one]))
        for word in (word.rstrip("?") for word in words)
    )
    for name in names.split():
        for count in range(len(words) - written.count("?"), len(words) + 1):
            FUNCTIONS.setdefault(name, []).append(
                Overload(parameters[:count], gives.strip() or None, function)
            )


def _whole(value: str | float, least: int, most: int) -> int:
    if isinstance(value, str):
        if not re.fullmatch(r"(?a)\s*[+-]?0*[0-9]{1,20}\s*", value):
            raise GuardError("cannot convert the text to a whole number")
        value = int(Decimal(value))
    if not least <= value <= most:
        raise GuardError("a number is out of the range of its type")
    return int(value)


def _double(value: str | float) -> float:
    try:
        if isinstance(value, str) and ("_" in value or "nan" in value.lower() or not value.isascii()):
            raise ValueError(value)
        return float.fromhex(value) if isinstance(value, str) and "x" in value.lower() else float(value)
    except (ValueError, OverflowError):
        raise GuardError("cannot convert the text to a number") from None


def _boolean(value: str | bool) -> bool:
    if isinstance(value, str) and value not in _BOOLEANS:
        raise GuardError("bool() needs the text true or false")
    return _BOOLEANS[value] if isinstance(value, str) else value


def in_order(items: list[Any], keys: list[Any] | None = None) -> list[Any]:
    by = items if keys is None else keys
    for key in by:
        check_ordered("sort", by[0], key)
    return [items[place] for place in sorted(range(len(items)), key=by.__getitem__)]


def _distinct(items: list[Any]) -> list[Any]:
    first: dict[object, Any] = {}
    for item in items:
        first.setdefault(identity(item), item)
    return list(first.values())


def _flatten(items: list[Any], depth: int = 1) -> list[Any]:
    if depth < 0:
        raise GuardError("flatten() needs a depth of 0 or more")
    parts = (_flatten(item, depth - 1) if depth and type_of(item) == "list" else [item] for item in items)
    return [item for part in parts for item in part]


def _range(size: int) -> list[int]:
    if not 0 <= size <= _LONGEST_RANGE:
        raise GuardError(f"lists.range() needs a size from 0 to {_LONGEST_RANGE:,}")
    return list(range(size))


def _extreme(pick: Callable[[list[Any]], Any], values: Any) -> Any:
    values = values if type(values) is list else [values]
    if not values or any(type(value) not in NUMBERS for value in values):
        raise GuardError("math.least() and math.greatest() need one or more numbers")
    return pick(values)


def _rounded(rounding: str, given: str | float) -> float:
    value = _double(given)
    return float(Decimal(value).to_integral_value(rounding)) if math.isfinite(value) else value


def _bits(operation: Callable[..., int], *operands: int) -> int:
    result = operation(*operands) % 2**64
    return Uint(result) if type(operands[0]) is Uint else result - (result >> 63 << 64)


def _shifted(operation: Callable[[int, int], int], value: int, by: int) -> int:
    if by < 0:
        raise GuardError("a shift cannot be negative")
    return _bits(lambda bits: operation(bits % 2**64, min(by, 64)), value)


def _value(optional: Optional) -> Any:
    if not optional.held:
        raise GuardError("value() needs an optional value that is there; use orValue()")
    return optional.held[0]


def _if_not_zero(value: Any) -> Optional:
    return (
        Optional((value,)) if (value.nanoseconds if type(value) in (Timestamp, Duration) else value) else NONE
    )


def _calendar(field: Callable[[Any], int], time: Timestamp, zone: str = "") -> int:
    return field(times.as_datetime(time, zone))


_add("dyn", "any", lambda value: value)
_add("type", "any", lambda value: Type(type_of(value)))
_add("int", "number|string -> int", lambda value: _whole(value, -(2**63), numbers.LARGEST))
_add("int", "timestamp -> int", lambda time: time.nanoseconds // times.SECOND)
_add("uint", "number|string", lambda value: Uint(_whole(value, 0, 2**64 - 1)))
_add("double", "number|string", _double)
_add("bool", "bool|string -> bool", _boolean)
_add("string", "number|string|bool|bytes|timestamp|duration -> string", strings.as_text)
_add("bytes", "bytes|string -> bytes", lambda value: value.encode() if type(value) is str else value)
_add("size .size", "string|bytes|list|map -> int", lone_objects.size)
_add("sum", "list", numbers.total)

_add("timestamp", "string -> timestamp", times.read_timestamp)
_add("timestamp", "int -> timestamp", lambda seconds: times.timestamp(seconds * times.SECOND))
_add("timestamp", "timestamp -> timestamp", lambda time: time)
_add("duration", "string -> duration", times.read_duration)
_add("duration", "duration -> duration", lambda length: length)
for _name, _field in times.CALENDAR.items():
    _add(f".{_name}", "timestamp string? -> int", partial(_calendar, _field))
for _name, _unit in (("Hours", "h"), ("Minutes", "m"), ("Seconds", "s")):
    _add(f".get{_name}", "duration -> int", partial(times.count, unit=_unit))
_add(".getMilliseconds", "duration -> int", lambda length: int(math.fmod(times.count(length, "ms"), 1000)))

_add(".contains", "string string -> bool", operator.contains)
_add(".startsWith", "string string -> bool", str.startswith)
_add(".endsWith", "string string -> bool", str.endswith)
_add("matches .matches", "string string -> bool", patterns.matches)
_add(".matches", "path string -> bool", file_paths.matches_glob)
_add(".under", "path string|path -> bool", file_paths.is_under)
_add("string", "path -> string", lambda path: path.text)
_add(".charAt", "string int -> string", lambda text, at: strings.span(text, at)[:1])
_add(".indexOf", "string string int? -> int", strings.index_of)
_add(".lastIndexOf", "string string int? -> int", strings.last_index_of)
_add(".substring", "string int int? -> string", strings.span)
_add(".lowerAscii", "string -> string", lambda text: text.encode().lower().decode())
_add(".upperAscii", "string -> string", lambda text: text.encode().upper().decode())
_add(".trim", "string -> string", lambda text: text.strip(strings.BLANKS))
_add(".replace", "string string string int? -> string", strings.replace)
_add(".split", "string string int? -> list", strings.split)
_add(".join", "list string? -> string", strings.join)
_add(".format", "string list -> string", strings.format_text)
_add("strings.quote", "string -> string", strings.quote)

_add(".reverse", "string|list", lambda whole: whole[::-1])
_add(".slice", "list int int -> list", strings.span)
_add(".sort", "list -> list", in_order)
_add(".distinct", "list -> list", _distinct)
_add(".flatten", "list int? -> list", _flatten)
_add("lists.range", "int -> list", _range)

_add("math.least", "number|list", partial(_extreme, min))
_add("math.greatest", "number|list", partial(_extreme, max))
for _name, _way in (
    ("ceil", ROUND_CEILING),
    ("floor", ROUND_FLOOR),
    ("round", ROUND_HALF_UP),
    ("trunc", ROUND_DOWN),
):
    _add(f"math.{_name}", "number|string", partial(_rounded, _way))
_add("math.isNaN", "number|string", lambda value: math.isnan(_double(value)))
_add("math.isInf", "number|string", lambda value: math.isinf(_double(value)))
_add("math.isFinite", "number|string", lambda value: math.isfinite(_double(value)))
_add("math.abs", "number", lambda value: type(value)(abs(value)))
_add("math.sign", "number", lambda value: value if value != value else type(value)((value > 0) - (value < 0)))
_add("math.sqrt", "number", lambda value: math.sqrt(value) if value >= 0 else math.nan)
_add("math.bitAnd", "int int", partial(_bits, operator.and_))
_add("math.bitOr", "int int", partial(_bits, operator.or_))
_add("math.bitXor", "int int", partial(_bits, operator.xor))
_add("math.bitNot", "int", partial(_bits, operator.invert))
_add("math.bitShiftLeft", "int int", partial(_shifted, operator.lshift))
_add("math.bitShiftRight", "int int", partial(_shifted, operator.rshift))

_add("optional.of", "any -> optional", lambda value: Optional((value,)))
_add("optional.ofNonZeroValue", "any -> optional", _if_not_zero)
_add("optional.none", "-> optional", lambda: NONE)
_add(".hasValue", "optional -> bool", lambda optional: bool(optional.held))
_add(".value", "optional", _value)
_add(".first", "list -> optional", lambda items: Optional(tuple(items[:1])))
_add(".last", "list -> optional", lambda items: Optional(tuple(items[-1:])))
