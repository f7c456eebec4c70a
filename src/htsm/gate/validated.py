"""A call's arguments after validation, which may change the values that a model wrote and work out further fields."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from htsm.core.calls.declared import without_defaults
from htsm.wire.message import Fields

_RANDOM_OR_A_TIME = re.compile(r"(?=[\w-]*\d)[\w-]{8}|\d\d:\d\d:\d\d")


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
    is_built = is_built or type(given) not in (dict, list, str, int, float, bool, type(None))
    if isinstance(written, list) and isinstance(validated, list) and len(written) == len(validated):
        return [
            meant(is_built or given[at], item, validated[at], is_built) for at, item in enumerate(written)
        ]
    if isinstance(written, dict) and isinstance(validated, dict):
        return {
            name: meant(is_built or given.get(name), item, validated.get(name, item), is_built)
            for name, item in written.items()
            if not (is_built and _seems_generated(item))
        }
    return written if written in (None, "") else validated


def _seems_generated(value: Any) -> bool:
    """To err this way only makes two calls alike, so that doubt about one stops the other."""
    return (
        value >= 1e9
        if type(value) in (int, float)
        else bool(type(value) is str and _RANDOM_OR_A_TIME.search(value))
    )
