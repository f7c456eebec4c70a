"""A call's arguments as rules see them, and when two calls are the same."""

import copy
import re
from collections.abc import Callable, Iterator
from typing import Any

from htsm.core.calls.declared import without_defaults
from htsm.core.calls.keys import shared_key
from htsm.core.calls.knowledge import Knowledge
from htsm.core.calls.rewording import without_remarks
from htsm.core.inputs import BeginCall
from htsm.core.retry_keys import digest
from htsm.environment.expressions.json_paths import PathError, locate_keys
from htsm.environment.tools import Tool
from htsm.wire.message import Fields

Spelling = Callable[[str, str | int], str | int]


def with_keys(tool: Tool, args: Fields, spelling: Spelling) -> Fields:
    """The arguments with another spelling for each key. The same object if none differs."""
    changed = args
    try:
        found = [(kind, *each) for path, kind in tool.ids.items() for each in locate_keys(path, args)]
    except PathError:
        return args
    for kind, (*steps, last), key in found:
        if (other := spelling(kind, key)) != key:
            holder = changed = copy.deepcopy(args) if changed is args else changed
            for step in steps:
                holder = holder[step]  # type: ignore[index]
            holder[last] = other  # type: ignore[index]
    return changed


def respelt(knowledge: Knowledge, tool: Tool, args: Fields) -> Fields:
    """With each key as the tools write it. 7 and "7" are one key, so a rule must not be able to tell them apart."""

    def spelling(kind: str, key: str | int) -> str | int:
        known = knowledge.object(knowledge.id_of(kind, key))
        return known.key if known and known.tracking else key

    return with_keys(tool, args, spelling)


def digest_of(call: BeginCall, tool: Tool) -> str:
    """It is the same whether a key is 7 or "7", an amount 40 or 40.0, and a default written out or not."""
    args = with_keys(tool, call.before.written if call.before else call.args, lambda _, key: str(key))
    return digest((call.tool, whole_numbers(without_defaults(args, call.schema))), 16)


def likeness_of(call: BeginCall, args: Fields, stored: Fields) -> str:
    """A digest that is also the same when a model words its retry otherwise.

    It leaves out remarks, and the case and the outer spaces of each text but a secret.
    """
    # A server's schema need not say that an empty list is the default.
    whole = without_defaults(args, call.schema)
    given = _without_empties(without_remarks(whole)) or _without_empties(whole)
    loose = {
        name: _loosely(value) if stored.get(name) == args[name] else value for name, value in given.items()
    }
    return digest((call.tool, loose), 16)


def worked_out(args: Fields, written: Fields) -> Fields:
    """The values that validation has set, by their paths."""
    return {".".join(path): value for path, value in _changed(args, written)}


def _changed(args: Any, written: Any, *path: str) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(args, list) and isinstance(written, list) and len(args) == len(written):
        for at, pair in enumerate(zip(args, written, strict=True)):
            yield from _changed(*pair, *path, str(at))
    elif isinstance(args, dict):
        for name, item in args.items():
            yield from _changed(item, written.get(name) if isinstance(written, dict) else None, *path, name)
    elif args != written:
        yield path, args


def _without_empties(value: Any) -> Any:
    """Lists are put in one order too."""
    if not isinstance(value, dict):
        return (
            sorted(map(_without_empties, value), key=lambda item: repr(item).lower())
            if isinstance(value, list)
            else value
        )
    inner = {name: _without_empties(item) for name, item in value.items()}
    return {name: item for name, item in inner.items() if item not in (None, "", [], {})}


def _mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, dict):
        return {name: _mapped(item, change) for name, item in value.items()}
    return [_mapped(item, change) for item in value] if isinstance(value, list) else change(value)


def whole_numbers(value: Any) -> Any:
    return _mapped(value, lambda each: int(each) if type(each) is float and each.is_integer() else each)


def _loosely(value: Any) -> Any:
    return _mapped(whole_numbers(value), _folded)


def _folded(value: Any) -> Any:
    """An amount may be written as 40.5, and then as "40.50"."""
    text = str(value) if type(value) in (str, int, float) else None
    if text and re.fullmatch(r"-?\d+\.\d+", text):
        return text.rstrip("0").rstrip(".")
    return value if text is None else shared_key(text)


def with_texts(args: Fields, change: Callable[[str], Any]) -> Fields:
    changed: Fields = _mapped(args, lambda each: change(each) if type(each) is str else each)
    return changed
