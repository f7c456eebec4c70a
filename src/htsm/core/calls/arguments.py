"""A call's arguments as rules see them, and the digest that says whether two calls are the same."""

import copy
import re
from collections.abc import Callable
from typing import Any

from htsm.core.calls.knowledge import Knowledge
from htsm.core.inputs import BeginCall
from htsm.core.retry_keys import digest
from htsm.environment.expressions.field_types import same
from htsm.environment.expressions.json_paths import PathError, first_name, locate_keys
from htsm.environment.tools import Tool
from htsm.text import listed, nearest
from htsm.wire.message import Fields

_DIGITS = re.compile(r"-?\d+")


def _with_keys(tool: Tool, args: Fields, spelling: Callable[[str, str | int], str | int]) -> Fields:
    """The arguments with another spelling for each key that can be a number."""
    respelt = args
    try:
        found = [(kind, *each) for path, kind in tool.ids.items() for each in locate_keys(path, args)]
    except PathError:
        return args
    for kind, (*steps, last), key in found:
        if _DIGITS.fullmatch(str(key)) and (other := spelling(kind, key)) != key:
            holder = respelt = copy.deepcopy(args) if respelt is args else respelt
            for step in steps:
                holder = holder[step]  # type: ignore[index]
            holder[last] = other  # type: ignore[index]
    return respelt


def as_tools_write_keys(knowledge: Knowledge, tool: Tool, args: Fields) -> Fields:
    """7 and "7" are one key, so a rule that compares keys must not be able to tell them apart."""

    def spelling(kind: str, key: str | int) -> str | int:
        known = knowledge.object(knowledge.id_of(kind, key))
        return known.key if known and known.tracking else key

    return _with_keys(tool, args, spelling)


def digest_of(call: BeginCall, tool: Tool) -> str:
    """It is the same whether a key is 7 or "7", an amount 40 or 40.0, and a default written out or not."""
    args = _with_keys(tool, call.args, lambda _, key: str(key))
    defaults = call.parameters.defaults if call.parameters else {}
    given = {
        name: value for name, value in args.items() if not (name in defaults and same(value, defaults[name]))
    }
    return digest((call.tool, _whole_numbers(given)), 16)


def _whole_numbers(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _whole_numbers(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_whole_numbers(item) for item in value]
    return int(value) if type(value) is float and value.is_integer() else value


def misdirected_ids(call: BeginCall, tool: Tool) -> str | None:
    """Why `ids` cannot be meant for this tool, if so. A path that can never match would check nothing."""
    names = call.parameters.names if call.parameters else None
    if names is None:
        return None
    wanted = {path: first_name(path) for path in tool.ids}
    unchecked = [name for name in names if name not in wanted.values()]
    stray = [(path, name) for path, name in wanted.items() if name is not None and name not in names]
    for path, name in stray:
        if len(stray) == len(wanted) or nearest(name, unchecked, 0.6):
            return (
                f"the gate's rules do not fit {call.tool}, and a person has to correct them. "
                f"`ids` has {path}, but the tool takes {listed(names) or 'no arguments'}"
            )
    return None
