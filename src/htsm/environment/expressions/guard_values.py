"""Values in guards. There is one kind of number: 40.0 is 40, and arithmetic on decimals is exact."""

import operator
import re
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from typing import Any

LARGEST = 2**63 - 1
"""CEL holds no larger integer. Rounding to a double instead would make different numbers equal."""

# CEL's Python binding cuts a string short at U+0000, which would make it equal to a different one.
_UNREADABLE = re.compile("[\0\ud800-\udfff]")


def number(value: int | float | Decimal | Fraction) -> int | float:
    """An int if the number is whole, else a float. Raises OverflowError if CEL cannot hold it."""
    if not -LARGEST <= value <= LARGEST:
        raise OverflowError("a number is too large for a guard, which takes up to 9.2e18")
    whole = int(value)
    if whole == value:
        return whole
    if abs(whole) >= 2**52:
        raise OverflowError("a number is too large for a guard to keep its fraction")
    return float(value)


def normalised(value: Any) -> Any:
    """A JSON value with every number in it as `number` gives it. Raises ValueError for text CEL misreads."""
    if isinstance(value, str) and _UNREADABLE.search(value):
        raise ValueError("a guard cannot read text that holds U+0000 or half a surrogate pair")
    if isinstance(value, dict):
        return {normalised(key): normalised(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [normalised(item) for item in value]
    return number(value) if type(value) in (int, float) else value


def _remainder(left: Fraction, right: Fraction) -> Fraction:
    """Takes the sign of the dividend, as in CEL."""
    return left - right * int(left / right)


_OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "%": _remainder,
}


def calculate(run: list[Any]) -> Any:
    """The value of operands with operators between them, such as `[1, "+", 2, "*", 3]`."""
    terms = [_exact(run[0])]
    for sign, operand in zip(run[1::2], run[2::2], strict=True):
        if sign in "+-":
            terms += [sign, _exact(operand)]
        else:
            terms[-1] = _apply(terms[-1], sign, _exact(operand))
    value = terms[0]
    for sign, term in zip(terms[1::2], terms[2::2], strict=True):
        value = _apply(value, sign, term)
    return number(value)


def total(values: list[Any]) -> int | float:
    """CEL's `sum`, as exact as `+`."""
    if strays := [value for value in values if type(value) not in (int, float)]:
        raise TypeError(f"sum() adds numbers, and its list holds {_describe(strays[0])}")
    return number(sum(map(_exact, values)))


def decimal(values: list[float]) -> str:
    """The one number in a list as people write it, where CEL would write 1.2345675e+06."""
    return f"{Decimal(repr(values[0])).normalize():f}"


def _exact(value: Any) -> Any:
    # Through its shortest decimal, so that 0.1 + 0.2 is 0.3, as anyone adding prices expects.
    return Fraction(repr(value)) if type(value) in (int, float) else value


def _apply(left: Any, sign: str, right: Any) -> Any:
    if not (isinstance(left, Fraction) and isinstance(right, Fraction)):
        raise TypeError(f"{sign} does not apply to {_describe(left)} and {_describe(right)}")
    if sign in "/%" and not right:
        raise ZeroDivisionError("division by zero")
    return _OPERATIONS[sign](left, right)


def _describe(value: Any) -> str:
    names = {Fraction: "a number", str: "a string", bool: "a boolean", dict: "a map", type(None): "null"}
    return names.get(type(value), f"a {type(value).__name__}")
