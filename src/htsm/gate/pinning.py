"""Giving a tool the values that a person was shown, where validating its arguments again has made others."""

import copy
import dataclasses
from typing import Any

import msgspec

from htsm.core.calls.storing import is_stand_in
from htsm.gate.json_values import spelt_names, state_of, validated_as_json


def pinned(value: Any, shown: Any) -> Any:
    """A validated value, made to equal `shown`, which is JSON. What cannot be set stays, and so voids an approval."""
    if shown is None or is_stand_in(shown) or validated_as_json({"it": value})["it"] == shown:
        return value
    if isinstance(shown, dict) and type(value) is dict:
        return {name: pinned(item, shown.get(name)) for name, item in value.items()}
    if isinstance(shown, list) and type(value) in (list, tuple) and len(value) == len(shown):
        return type(value)(map(pinned, value, shown))
    if isinstance(shown, dict) and (names := _fields(value)) and not _has_other_state(value, names):
        again = copy.copy(value)
        for name, spelt in names.items():
            object.__setattr__(again, name, pinned(getattr(value, name, None), shown.get(spelt)))
        return again
    if type(value) in (str, int, float, bool) and not isinstance(shown, dict | list):
        return shown
    try:
        return msgspec.convert(shown, type(value)) if not isinstance(value, dict | list | tuple) else value
    except (TypeError, ValueError):
        return value


def _fields(value: Any) -> dict[str, str]:
    if hasattr(value, "model_fields_set"):
        return spelt_names(value)
    return (
        {each.name: each.name for each in dataclasses.fields(value)}
        if dataclasses.is_dataclass(value)
        else {}
    )


def _has_other_state(value: Any, fields: dict[str, str]) -> bool:
    """That may have been worked out from the fields, and would then disagree with them."""
    return bool(getattr(value, "__pydantic_private__", None) or state_of(value).keys() - fields.keys())


def holds_other_state(value: Any) -> bool:
    """Whether any object in a validated value has state besides its fields."""
    if isinstance(value, dict | list | tuple):
        return any(map(holds_other_state, value.values() if isinstance(value, dict) else value))
    fields = {} if type(value) in (str, int, float, bool) else _fields(value)
    return bool(fields) and (
        _has_other_state(value, fields)
        or any(holds_other_state(getattr(value, name, None)) for name in fields)
    )
