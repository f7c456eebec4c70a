"""Keys in the arguments that `ids` does not cover.

An answer need not repeat the key that it is about. So where an argument looks like the key of a kind that has `read`,
the thread must be able to read that object.
"""

import re
from collections.abc import Iterator
from typing import Any

from htsm.core.calls.grounding import Reference, left_to_result, may_read, unknown_ids
from htsm.core.calls.keys import is_key
from htsm.core.calls.knowledge import Knowledge
from htsm.core.calls.recognising import GuardedKind, guarded_kinds, is_mentioned_in
from htsm.environment.tools import Tool
from htsm.wire.message import Fields

_SEARCH_WORDS = re.compile(r"(?i)q|query|search|text|keywords?|term")


def require_readable(
    knowledge: Knowledge, name: str, tool: Tool, args: Fields, listed: list[Reference]
) -> None:
    """Raises Stop, or MustFetch if that is not yet clear."""
    if not knowledge.draft.environment.read_guards or tool.identifies is not None:
        return
    covered, hidden = {str(each.key) for each in listed}, []
    for kind in guarded_kinds(knowledge.draft, name, tool):
        if left_to_result(knowledge, name, tool, kind.kind):
            continue
        keys = (key for field, key in _named_values(args) if _is_key_of(kind, name, tool, field, key))
        for key in dict.fromkeys(key for key in keys if str(key) not in covered):
            id = knowledge.id_of(kind.kind, key)
            if not may_read(knowledge, kind.kind, key, {kind.key: key} if kind.key else {}) and not (
                not tool.reads and _may_be_new(knowledge, kind.kind, id)
            ):
                hidden.append(Reference(kind.kind, key, id))
    knowledge.require_fetches()
    if hidden:
        raise unknown_ids(knowledge, hidden)


def _may_be_new(knowledge: Knowledge, kind: str, id: str) -> bool:
    """A write may be told to make an object under a key. A read gets one answer for what is absent or hidden."""
    if knowledge.fetch_failed(id):
        return not knowledge.gave_no_answer(id)
    return knowledge.object(id) is None and not knowledge.type_of(kind).fetch


def _is_key_of(kind: GuardedKind, name: str, tool: Tool, field: str, key: str | int) -> bool:
    if kind.is_name_of_keys(field):
        return True
    if field.lower() in (kind.kind.lower(), f"{kind.kind.lower()}s"):  # An `order` may also be "asc".
        return any(map(str.isdecimal, str(key))) or kind.is_known(key)
    if kind.kind in tool.learn.values() or kind.is_expected or _SEARCH_WORDS.fullmatch(field):
        return False  # Its rows are judged one by one.
    if field in ("id", "ids", kind.key) and is_mentioned_in(kind.kind, name):
        return True
    return isinstance(key, str) and kind.may_be_key(key, is_expected=False)


def _named_values(value: Any, field: str = "") -> Iterator[tuple[str, str | int]]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _named_values(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from _named_values(item, field)
    elif is_key(value):
        yield field, value
