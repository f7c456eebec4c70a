"""The functions on text."""

import math
import re
from typing import Any

from htsm.environment.expressions.cel import times
from htsm.environment.expressions.cel.errors import GuardError, LimitPassed, does_not_apply
from htsm.environment.expressions.cel.numbers import decimal
from htsm.environment.expressions.cel.values import NUMBERS, Duration, Optional, Timestamp, Type, type_of

BLANKS = " \t\n\v\f\r\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
_LONGEST = 16 << 20
_ESCAPES = str.maketrans(dict(zip('\a\b\f\n\r\t\v\\"', (f"\\{each}" for each in 'abfnrtv\\"'), strict=True)))


def as_text(value: Any) -> str:
    """CEL's `string`."""
    if type(value) is bytes:
        try:
            return value.decode()
        except UnicodeDecodeError:
            raise GuardError("string() needs bytes that are UTF-8") from None
    if isinstance(value, Timestamp | Duration):
        return times.as_text(value)
    return (
        decimal(value) if type(value) is float else str(value).lower() if type(value) is bool else str(value)
    )


def span(whole: str | list[Any], start: int, end: int | None = None) -> Any:
    end = len(whole) if end is None else end
    if not 0 <= start <= end <= len(whole):
        raise GuardError(f"a {type_of(whole)} of {len(whole)} has no part from {start} to {end}")
    return whole[start:end]


def index_of(text: str, wanted: str, start: int = 0) -> int:
    span(text, start, start)
    return text.find(wanted, start)


def last_index_of(text: str, wanted: str, start: int | None = None) -> int:
    return text.rfind(wanted, 0, len(span(text, 0, start)) + len(wanted))


def split(text: str, separator: str, most: int = -1) -> list[str]:
    if most == 0:
        return []
    if separator:
        return text.split(separator, most - 1 if most > 0 else -1)
    return [*text[: most - 1], text[most - 1 :]] if 0 < most < len(text) else [*text] or [""]


def join(items: list[Any], separator: str = "") -> str:
    if strays := [item for item in items if type(item) is not str]:
        raise does_not_apply("join", type_of(strays[0]))
    _check_length(len(separator) * len(items))
    return separator.join(items)


def replace(text: str, old: str, new: str, most: int = -1) -> str:
    _check_length(len(new) * (text.count(old) if most < 0 else min(most, text.count(old))))
    return text.replace(old, new, most)


def _check_length(added: int) -> None:
    if added > _LONGEST:
        raise LimitPassed(f"it makes a text of over {_LONGEST:,} characters, which is the limit")


def quote(text: str) -> str:
    return f'"{text.translate(_ESCAPES)}"'


def format_text(template: str, arguments: list[Any]) -> str:
    left = iter(arguments)

    def filled(clause: re.Match[str]) -> str:
        if clause[0] == "%%":
            return "%"
        for value in left:
            return _formatted(value, clause[2], int(clause[1] or 6))
        raise GuardError("format() has more clauses than values")

    return re.sub(r"(?s)%(?:\.([0-9]{1,3}))?(.?)", filled, template)


def _formatted(value: Any, verb: str, digits: int) -> str:
    kind = type(value)
    if verb == "s":
        return _displayed(value)
    if verb in ("d", "f", "e") and kind in NUMBERS:
        if not math.isfinite(value) or (verb == "d" and kind is not float):
            return as_text(value)
        return f"{value:.{digits}{'e' if verb == 'e' else 'f'}}"
    if verb in ("b", "o", "x", "X") and isinstance(value, int) and (kind is not bool or verb == "b"):
        return f"{value:{verb}}"
    if verb in ("x", "X") and kind in (str, bytes):
        written: str = (value.encode() if kind is str else value).hex()
        return written.upper() if verb == "X" else written
    raise does_not_apply(f"%{verb}", type_of(value))


def _displayed(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_displayed, value))}]"
    if isinstance(value, dict):
        members = sorted((_displayed(key), _displayed(item)) for key, item in value.items())
        return f"{{{', '.join(f'{key}: {item}' for key, item in members)}}}"
    if isinstance(value, Optional):
        raise does_not_apply("%s", "optional")
    if isinstance(value, float) and math.isfinite(value):
        return f"{value:g}"
    return "null" if value is None else value.name if isinstance(value, Type) else as_text(value)
