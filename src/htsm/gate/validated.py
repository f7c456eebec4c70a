"""A call's arguments after validation, which may change the values that a model wrote and work out further fields."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

from htsm.core.calls.declared import without_defaults
from htsm.gate.json_values import spelt_names
from htsm.wire.message import Fields

_LIKE_A_TIME = 1e9


def judged(written: Fields, validated: Fields, schema: Fields) -> Fields:
    """What the rules see: all that validation has made, but for the tool's own defaults."""
    fields: Fields = _judged(written, validated, partial(without_defaults, validated, schema))
    return fields


def _judged(written: Any, validated: Any, chosen: Callable[[], Any]) -> Any:
    """`chosen` gives `validated` without its defaults. Few calls need that."""
    if isinstance(written, list) and isinstance(validated, list) and len(written) == len(validated):
        return [_judged(item, validated[at], partial(_inside, chosen, at)) for at, item in enumerate(written)]
    if isinstance(written, dict) and isinstance(validated, dict):
        return {
            name: _judged(written[name], item, partial(_inside, chosen, name)) if name in written else item
            for name, item in validated.items()
            if name in written or (item is not None and _inside(chosen, name) is not None)
        }
    is_widened = type(written) is int and type(validated) is float and written == validated
    return written if is_widened else validated


def _inside(whole: Callable[[], Any], step: str | int) -> Any:
    value = whole()
    return value.get(step) if isinstance(value, dict) else value and value[step]


def meant(given: Any, written: Any, validated: Any) -> Any:
    """The validated values that the model chose, by which a call is known when it comes again in another spelling.

    `given` is `written` as the adapter has it. Where that holds objects, their fields may be generated already.
    """
    if isinstance(written, list) and isinstance(validated, list) and len(written) == len(validated):
        items = given if isinstance(given, list | tuple) else written
        return list(map(meant, items, written, validated))
    if isinstance(written, dict) and isinstance(validated, dict):
        fields, optional = (given, ()) if isinstance(given, dict) else _fields_and_optional(given)
        return {
            name: meant(fields.get(name), item, validated.get(name, item))
            for name, item in written.items()
            if not (name in optional and _may_be_generated(item))
        }
    return written if written in (None, "") else validated


def _fields_and_optional(built: Any) -> tuple[dict[str, Any], list[str]]:
    if hasattr(built, "model_fields_set"):
        names, declared = spelt_names(built), type(built).model_fields
        optional = [spelt for name, spelt in names.items() if not declared[name].is_required()]
        return {spelt: getattr(built, name, None) for name, spelt in names.items()}, optional
    fields = dataclasses.fields(built) if dataclasses.is_dataclass(built) else ()
    optional = [each.name for each in fields if not (each.init and each.default is each.default_factory)]
    return {each.name: getattr(built, each.name, None) for each in fields}, optional


def _may_be_generated(value: Any) -> bool:
    """To err this way only makes two calls alike, so that doubt about one stops the other."""
    return type(value) is str or (type(value) in (int, float) and value >= _LIKE_A_TIME)
