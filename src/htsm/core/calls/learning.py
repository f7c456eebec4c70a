"""From a result to the keys and records in it, and merging those into the cache."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec.structs import replace

from htsm.core.calls.keys import id_for, is_key
from htsm.core.calls.knowledge import UNTYPED
from htsm.core.calls.storing import Storing, whole_word
from htsm.core.draft import Draft
from htsm.core.facts import ObjectLearned
from htsm.core.inputs import Reply
from htsm.core.records import Object, Tracking
from htsm.environment.definition import Environment
from htsm.environment.expressions.field_types import same
from htsm.environment.expressions.json_paths import find, first_name
from htsm.environment.tools import Tool
from htsm.wire.ids import kind_of
from htsm.wire.message import Fields


class Lesson(NamedTuple):
    """One thing that a result tells of."""

    kind: str
    key: str | int | None
    """None for a record that does not say which object it is."""
    record: Fields | None = None
    """None for a key alone."""
    is_look_up: bool = False
    """The kind's fetch tool was asked for this very object, so the record lacks nothing."""

    @property
    def id(self) -> str | None:
        return None if self.key is None else id_for(self.kind, self.key)


def asked_key(environment: Environment, kind: str, name: str, args: Fields) -> str | int | None:
    """The key that a call gives for a kind: the argument of the key's name, or a fetch tool's only one."""
    declared = environment.types.get(kind, UNTYPED)
    keys = [value for value in args.values() if is_key(value)]
    key = args.get(declared.key or "", keys[0] if declared.fetch == name and len(keys) == 1 else None)
    return key if is_key(key) else None


def lessons(
    environment: Environment, name: str, tool: Tool, args: Fields, result: Any, inside: Any
) -> list[Lesson]:
    """What a result teaches. `inside` is the result, parsed. Raises PathError if it is too deep to search."""
    found: list[Lesson] = []
    for path, kind in tool.learn.items():
        declared = environment.types.get(kind, UNTYPED)
        matches = find(path, [inside] if _is_lone_item(path, declared.key, inside) else inside)
        asked = asked_key(environment, kind, name, args) if len(matches) == 1 else None
        for match in matches:
            if isinstance(match, dict) and match:
                key = match.get(declared.key or "")
                # {"error": "not found"} must not make the key that was asked for real.
                key = key if is_key(key) else None if match.get("error") or match.get("errors") else asked
                record = match if declared.key is None or key is None else match | {declared.key: key}
                found.append(Lesson(kind, key, record, declared.fetch == name and str(key) == str(asked)))
            elif not isinstance(match, dict | list):
                # Text such as 1e5 or 007 is a key as it stands, though it also reads as JSON.
                text = result if match is inside and type(match) in (int, float) else match
                found += [Lesson(kind, key) for key in _keys(text, declared.pattern) if is_key(key)]
    if tool.reads and environment.config.tools.fails is None and not isinstance(inside, dict | list):
        # "No order #W99 was found" must not make #W99 known.
        echo = " ".join(map(str, args.values()))
        found = [lesson for lesson in found if not re.search(whole_word(re.escape(str(lesson.key))), echo)]
    return found


def _is_lone_item(path: str, key: str | None, inside: Any) -> bool:
    """Whether a result is one item where its path expects a list. MCP's SDK sends a list of one in that way."""
    if not path.startswith(("$[*]", "$.*")):
        return False
    if isinstance(inside, dict):
        return key in inside or first_name(path, 1) in inside
    return is_key(inside) and len(str(inside).split()) == 1


def _keys(match: Any, pattern: str | None) -> Iterator[Any]:
    if pattern is None or not isinstance(match, str):
        yield match
    else:
        yield from (found[0] for found in re.finditer(pattern, match))


class Learner:
    """Merges what one call has brought into the cache. `written` holds the IDs that it named, if it is a write."""

    def __init__(
        self, draft: Draft, name: str, reply: Reply, storing: Storing, written: tuple[str, ...] = ()
    ) -> None:
        self._draft, self._name, self._reply, self._storing, self._written = (
            draft,
            name,
            reply,
            storing,
            written,
        )

    def learn(self, taught: list[Lesson]) -> None:
        make_stale(self._draft, self._written)
        for lesson in taught:
            if lesson.id is None or lesson.key is None:
                continue
            known = self._draft.object(lesson.id) or self._introduce(lesson.id, lesson.key)
            if lesson.record and known.memory == "cache" and not known.retired:
                self._merge(known, lesson, self._storing.fields(lesson.record))

    def _introduce(self, id: str, key: str | int) -> Object:
        return self._draft.introduce(id, "cache", f"learned from {self._name}", tracking=Tracking(key))

    def _merge(self, known: Object, lesson: Lesson, record: Fields) -> None:
        reply, tracking = self._reply, _tracking(known)
        if tracking.written > reply.head and known.id not in self._written:
            return  # A write ended while this call ran, and the record may be from before it.
        later = self._set_by_later_calls(known)
        fields = {name: value for name, value in record.items() if name not in later}
        kept = tuple(
            name for name in fields if name in known.fields and same(known.fields[name], fields[name])
        )
        dropped: tuple[str, ...] = ()
        if lesson.is_look_up and not (tracking.fetched and self._began_later(tracking.fetched)):
            dropped = tuple(
                name for name in tracking.fetched_fields if name not in record and name not in later
            )
            source = (self._name, reply.began, self._draft.entry)
            tracking = replace(tracking, fetched=source, fetched_fields=tuple(record))
        changed = {name: value for name, value in fields.items() if name not in kept}
        moved = None if tracking == known.tracking else tracking
        self._draft.change(
            known, ObjectLearned(known.id, moved, self._name, reply.began, changed, kept, dropped)
        )

    def _began_later(self, source: tuple[str, float, int]) -> bool:
        """Only calls that overlap are ordered by their times, since a clock can be set back."""
        return self._reply.head < source[2] < self._draft.entry and source[1] > self._reply.began

    def _set_by_later_calls(self, known: Object) -> set[str]:
        # A read that ran during a write may have seen the object before the write. Its fields are stale now, and
        # stay until they are fetched. Where nothing can fetch them, the write's own result is the better guess.
        if (
            known.id in self._written
            and self._draft.environment.types.get(kind_of(known.id), UNTYPED).fetch is None
        ):
            return set()
        return {name for name, source in known.sources.items() if self._began_later(source)}


def _tracking(known: Object) -> Tracking:
    return known.tracking or Tracking(known.key)


def make_stale(draft: Draft, ids: tuple[str, ...]) -> None:
    """A write on these objects has ended, so whatever was learned of them before may be wrong."""
    for id in ids:
        if (known := draft.object(id)) and known.memory == "cache":
            draft.change(known, ObjectLearned(id, replace(_tracking(known), written=draft.entry)))
