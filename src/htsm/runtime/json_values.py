"""The arguments and results of tools as JSON, which is what rules and the journal see of them."""

import math
from collections.abc import Mapping
from typing import Any

import msgspec

from htsm.errors import UsageError
from htsm.text import storable
from htsm.wire.message import Fields

DEEPEST = 64


def _simpler(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if hasattr(value, "keys"):  # Any mapping, and a database's row.
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    return str(value)


_encode = msgspec.json.Encoder(enc_hook=_simpler, decimal_format="number").encode
_UNWRITABLE = (msgspec.MsgspecError, TypeError, ValueError, OverflowError, RecursionError)


def result_as_json(value: Any) -> Any:
    """A tool has already run, so a result that JSON cannot hold is taken as text."""
    try:
        return msgspec.json.decode(_encode(value))
    except _UNWRITABLE:
        pass
    try:
        return storable(str(value))
    except _UNWRITABLE:
        return f"({type(value).__name__})"


def read_arguments(arguments: object) -> dict[str, Any]:
    """A model's arguments, from a mapping or JSON text. Raises UsageError, in words for the model."""
    if isinstance(arguments, str | bytes) and arguments.strip():
        try:
            arguments = msgspec.json.decode(arguments)
        except _UNWRITABLE as error:
            raise UsageError(f"the arguments are not JSON ({error})") from None
    elif arguments is None or isinstance(arguments, str | bytes):
        return {}
    if not isinstance(arguments, Mapping) or not all(isinstance(name, str) for name in arguments):
        raise UsageError("the arguments must be a JSON object, with a name for each value")
    return dict(arguments)


def arguments_as_json(arguments: dict[str, Any]) -> Fields:
    """Raises UsageError where the rules would see something other than what the tool gets."""
    _check(arguments, DEEPEST)
    try:
        fields: Fields = msgspec.json.decode(_encode(arguments))
    except _UNWRITABLE as error:
        raise UsageError(f"the arguments cannot be written as JSON ({error})") from None
    return fields


def _check(value: Any, room: int) -> None:
    if isinstance(value, float) and not math.isfinite(value):
        raise UsageError(f"{value} is not a number that can be checked")
    if isinstance(value, dict | list | tuple):
        if not room:
            raise UsageError(f"the arguments are nested more than {DEEPEST} deep")
        for item in value.values() if isinstance(value, dict) else value:
            _check(item, room - 1)
