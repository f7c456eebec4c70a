"""Arithmetic. There is one kind of number: 40.0 is 40, and sums on decimals are exact."""

import math
import operator
import re
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from typing import Any

from htsm.environment.expressions.cel import times
from htsm.environment.expressions.cel.errors import GuardError
from htsm.environment.expressions.cel.values import NUMBERS, Missing, type_of

LARGEST = 2**63 - 1
"""CEL holds no larger integer. Rounding to a double instead would make different numbers equal."""

# Whatever is given such text afterwards may cut it short, and so act on other text than the guard saw.
_UNREADABLE = re.compile("[\0\ud800-\udfff]")


def number(value: int | float | Decimal | Fraction) -> int | float:
    """An int if the number is whole, else a float."""
    if not -LARGEST <= value <= LARGEST:
        raise GuardError("a number is too large for a guard, which takes up to 9.2e18")
    whole = int(value)
    if whole == value:
        return whole
    if abs(whole) >= 2**52:
        raise GuardError("a number is too large for a guard to keep its fraction")
    return float(value)


def normalised(value: Any) -> Any:
    """A JSON value with every number in it as `number` gives it, and no text that a guard may not read."""
    if type(value) is int and -LARGEST <= value <= LARGEST:
        return value
    if isinstance(value, str):
        if _UNREADABLE.search(value):
            raise GuardError("a guard cannot read text that holds U+0000 or half a surrogate pair")
        return str.__str__(value)
    if isinstance(value, dict):
        return {normalised(key): normalised(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [normalised(item) for item in value]
    return value if value is None or type(value) in (bool, Missing) else number(value)


def _remainder(left: Fraction, right: Fraction) -> Fraction:
    """Takes the sign of the dividend, as in CEL."""
    return left - right * int(Fraction(left) / right)


_OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": Fraction,
    "%": _remainder,
}
_EXACT = (int, Fraction)


def calculate(operands: list[Any], signs: list[str]) -> Any:
    """The value of operands with a sign between each two. It is rounded once, at the end."""
    terms, between = [_exact(operands[0])], []
    for sign, operand in zip(signs, operands[1:], strict=True):
        if sign in "+-":
            terms.append(_exact(operand))
            between.append(sign)
        else:
            terms[-1] = _apply(terms[-1], sign, _exact(operand))
    value = terms[0]
    for sign, term in zip(between, terms[1:], strict=True):
        value = _apply(value, sign, term)
    return number(value) if type(value) in _EXACT else value


def total(values: list[Any]) -> int | float:
    """CEL's `sum`, as exact as `+`."""
    if strays := [value for value in values if type(value) not in NUMBERS]:
        raise GuardError(f"sum() adds numbers, and its list holds {_describe(strays[0])}")
    return number(sum(map(_exact, values)))


def decimal(value: float) -> str:
    """A number as people write it, and not as 1.2345675e+06."""
    return f"{Decimal(repr(value)).normalize():f}"


def _exact(value: Any) -> Any:
    if type(value) is not float:
        return int(value) if type(value) in NUMBERS else value
    if not math.isfinite(value):
        raise GuardError(f"{decimal(value)} is not a finite number")
    # Through its shortest decimal, so that 0.1 + 0.2 is 0.3, as anyone adding prices expects.
    return Fraction(repr(value))


def _apply(left: Any, sign: str, right: Any) -> Any:
    if type(left) in _EXACT and type(right) in _EXACT:
        if sign in "/%" and not right:
            raise GuardError("division by zero")
        return _OPERATIONS[sign](left, right)
    if sign == "+" and type(left) is type(right) and type(left) in (str, bytes, list):
        return left + right
    if (time := times.combined(left, sign, right)) is not None:
        return time
    raise GuardError(f"{sign} does not apply to {_describe(left)} and {_describe(right)}")


def _describe(value: Any) -> str:
    if type(value) in (Fraction, *NUMBERS):
        return "a number"
    return {"bool": "a boolean", "null": "null", "optional": "an optional value"}.get(
        type_of(value), f"a {type_of(value)}"
    )
