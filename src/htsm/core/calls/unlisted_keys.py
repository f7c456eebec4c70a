"""Keys in the arguments that `ids` does not cover.

An answer need not repeat the key that it is about. So where an argument looks like the key of a kind that has `read`,
the thread must be able to read that object.
"""

import re
from collections.abc import Iterator
from typing import Any

from htsm.core.calls.addresses import Word, words_in_uri
from htsm.core.calls.grounding import Reference, left_to_result, may_read, unknown_ids
from htsm.core.calls.keys import id_for, is_key, plain_name, subject_for
from htsm.core.calls.knowledge import Knowledge
from htsm.core.calls.recognising import GuardedKind, guarded_kinds, is_mentioned_in, words_of
from htsm.environment.tools import Tool
from htsm.wire.message import Fields

_SEARCH_WORDS = re.compile(r"(?i)q|query|search|text|keywords?|term")


def require_readable(
    knowledge: Knowledge, name: str, tool: Tool, args: Fields, listed: list[Reference]
) -> None:
    """Raises Stop, or MustFetch if that is not yet clear."""
    if not knowledge.draft.environment.read_guards or tool.identifies is not None:
        return
    covered, hidden, written = {str(each.key) for each in listed}, [], list(_words(args))
    for kind in guarded_kinds(knowledge.draft, name, tool):
        if left_to_result(knowledge, name, tool, kind.kind):
            continue
        others = knowledge.draft.environment.types.keys() - {kind.kind}
        words = [word for word in written if words_of(word.under).removesuffix("_id").upper() not in others]
        keys = (word.text for word in words if _is_key_of(kind, name, tool, word))
        for key in dict.fromkeys(key for key in keys if str(key) not in covered):
            id = knowledge.id_of(kind.kind, key)
            if not may_read(knowledge, kind.kind, key, {kind.key: key} if kind.key else {}) and not (
                not tool.reads and _may_be_new(knowledge, kind.kind, id)
            ):
                hidden.append(Reference(kind.kind, key, id))
    knowledge.require_fetches()
    if hidden:
        raise unknown_ids(knowledge, hidden)


def subjects_in(knowledge: Knowledge, args: Fields) -> Iterator[str]:
    """Those of the objects that a write's arguments may name. It may change them, whatever its `ids` say."""
    types = knowledge.draft.environment.types
    for field, key in _words(args) if types else ():
        name = plain_name(field).removesuffix("s")
        for kind in types:
            is_named = name != "id" and name in _names_for(knowledge, kind)
            may_be_named = (
                name == "id" or plain_name(kind) in name or not (str(key).isalpha() or str(key).isdecimal())
            )
            if is_named or (may_be_named and knowledge.object(id_for(kind, key))):
                yield subject_for(kind, knowledge.key_of(kind, key))


def _names_for(knowledge: Knowledge, kind: str) -> tuple[str, ...]:
    return plain_name(knowledge.type_of(kind).key or ""), plain_name(kind), f"{plain_name(kind)}id"


def _may_be_new(knowledge: Knowledge, kind: str, id: str) -> bool:
    """A write may be told to make an object under a key. A read gets one answer for what is absent or hidden."""
    if knowledge.fetch_failed(id):
        return not knowledge.gave_no_answer(id)
    return knowledge.object(id) is None and not knowledge.type_of(kind).fetch


def _is_named(kind: GuardedKind, name: str, word: Word, by_tool: bool = True) -> bool:
    """With `by_tool`, the tool's name may say whose `id` it is."""
    field, key = word
    if kind.is_name_of_keys(field):
        return True
    if field.lower() in (kind.kind.lower(), f"{kind.kind.lower()}s"):  # An `order` may also be "asc".
        return kind.may_be_key(key, is_expected=True) or kind.is_known(key)
    is_about_one = kind.kind.lower() in words_of(name).split("_")
    return (by_tool and is_mentioned_in(kind.kind, name)) and (
        field in ("id", "ids", kind.key) or (is_about_one and kind.may_name_key(field))
    )


def _is_key_of(kind: GuardedKind, name: str, tool: Tool, word: Word) -> bool:
    is_search = kind.kind in tool.learn.values() or bool(tool.learn and _SEARCH_WORDS.fullmatch(word.under))
    # The rows of a search are judged one by one.
    return _is_named(kind, name, word, by_tool=not is_search) or (
        not is_search and kind.has_form_of_key(word.text)
    )


def _words(value: Any, field: str = "") -> Iterator[Word]:
    """A key may also be a name in a map, or stand in a list with commas or in a URI."""
    if isinstance(value, dict):
        for name, item in value.items():
            if field and re.search(r"[\d@]", name):
                yield Word(field, name)
            yield from _words(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from _words(item, field)
    elif is_key(value):
        yield from (Word(field, item) for each in str(value).split(",") if is_key(item := each.strip()))
        yield from words_in_uri(str(value))
