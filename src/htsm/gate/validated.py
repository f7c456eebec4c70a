"""A call's arguments after validation, which may change the values that a model wrote and work out further fields."""

import dataclasses
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec

from htsm.core.calls.declared import without_defaults
from htsm.gate.json_values import spelt_names
from htsm.wire.message import Fields

_LIKE_A_TIME = 1e9
_RANDOM_OR_A_TIME = re.compile(r"(?i)[\da-f-]{16}|\d\d:\d\d:\d\d")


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


def meant(given: Any, written: Any, validated: Any, is_built: bool = False) -> Any:
    """The validated values that the model chose, by which a call is known when it comes again in another spelling.

    `given` is `written` as the adapter has it. Where that holds objects, their fields may be generated already.
    """
    if isinstance(written, list) and isinstance(validated, list) and len(written) == len(validated):
        items = given if isinstance(given, list | tuple) else written
        return [meant(*each, is_built) for each in zip(items, written, validated, strict=True)]
    if isinstance(written, dict) and isinstance(validated, dict):
        is_built = is_built or not isinstance(given, dict)
        fields, required = (given, given) if isinstance(given, dict) else _fields_and_required(given)
        return {
            name: meant(fields.get(name, item), item, validated.get(name, item), is_built)
            for name, item in written.items()
            if not (is_built and _may_be_generated(item, name in required))
        }
    return written if written in (None, "") else validated


def _fields_and_required(built: Any) -> tuple[dict[str, Any], list[str]]:
    """For a class of another sort, no field is known to be required."""
    if hasattr(built, "model_fields_set"):
        names, declared = spelt_names(built), type(built).model_fields
        required = [spelt for name, spelt in names.items() if declared[name].is_required()]
        return {spelt: getattr(built, name, None) for name, spelt in names.items()}, required
    if isinstance(built, msgspec.Struct):
        members = msgspec.structs.fields(built)
        required = [each.encode_name for each in members if each.required]
        return {each.encode_name: getattr(built, each.name) for each in members}, required
    fields = dataclasses.fields(built) if dataclasses.is_dataclass(built) else ()
    required = [each.name for each in fields if each.init and each.default is each.default_factory]
    return {each.name: getattr(built, each.name, None) for each in fields}, required


def _may_be_generated(value: Any, is_required: bool) -> bool:
    """To err this way only makes two calls alike, so that doubt about one stops the other."""
    if type(value) is str:
        return not is_required or bool(_RANDOM_OR_A_TIME.search(value))
    return type(value) in (int, float) and (not is_required or value >= _LIKE_A_TIME)
