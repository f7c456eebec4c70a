"""Merging the keys and records of a result into the cache."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from htsm.core.calls.declared import without_defaults
from htsm.core.calls.keys import EVERYTHING, subject_of
from htsm.core.calls.knowledge import UNTYPED, gives_one, last_written_by_them
from htsm.core.calls.mentions import Mention
from htsm.core.calls.storing import Storing
from htsm.core.draft import Draft
from htsm.core.facts import ObjectLearned
from htsm.core.inputs import Start
from htsm.core.records import Object, Tracking
from htsm.environment.expressions.field_types import same
from htsm.wire.ids import kind_of
from htsm.wire.message import Fields

_UNITS = re.compile(r"(?i)currency|unit|locale|lang|format|zone|as_?of|version|revision")


class Options(NamedTuple):
    """The arguments with which a read may leave fields out, or give them in other units."""

    given: Fields
    required: Sequence[str]

    @staticmethod
    def of(args: Fields, schema: Fields | None) -> "Options":
        given = {
            name: item for name, item in without_defaults(args, schema).items() if item not in (None, "", [])
        }
        return Options(given, schema.get("required") or () if schema else [*given][:1])

    def optional(self, key: object) -> list[str]:
        """Other than the key of the object at hand."""
        return [
            name for name, item in self.given.items() if name not in self.required and str(item) != str(key)
        ]


class Learner:
    """Merges what one call has brought into the cache. `written` holds the IDs that it named, if it is a write."""

    def __init__(
        self, draft: Draft, name: str, start: Start, storing: Storing, written: tuple[str, ...] = (),
        options: Options | None = None,
    ) -> None:  # fmt: skip
        """`options` are for a read that the model has made."""
        self._options = options
        self._draft, self._name, self._start = draft, name, start
        self._storing, self._written = storing, written

    def learn(self, found: list[Mention]) -> None:
        for mention in found:
            if mention.id is None or mention.key is None:
                continue
            known = self._draft.object(mention.id) or self._introduce(mention.id, mention.key)
            if mention.record and known.memory == "cache" and not known.retired:
                record = self._storing.fields(mention.record)
                if self._is_another_view(mention):
                    self._doubt(known, record)
                else:
                    self._merge(known, mention, record)
            is_told_by_a_write = self._start.call is not None and not isinstance(mention.match.parent, list)
            if mention.id not in self._written and (is_told_by_a_write or self._was_overtaken(known)):
                self._fetch_again(mention.id)

    def forget(self, id: str) -> None:
        """For an object that its own read no longer finds."""
        known = self._draft.object(id)
        if known and known.memory == "cache" and not known.retired and not self._set_by_later_calls(known):
            moved = replace(known.tracking or Tracking(known.key), fetched=None)
            gone = ObjectLearned(id, moved, self._name, self._start.at, {}, (), tuple(known.fields))
            self._draft.change(known, gone)

    def _was_overtaken(self, known: Object) -> bool:
        view, head = self._draft.view, self._start.head
        if view.head == head or view.last_written(EVERYTHING) <= head:
            return False
        kind = kind_of(known.id)
        return (
            bool(self._draft.environment.types.get(kind, UNTYPED).fetch)
            or last_written_by_them(self._draft) > head
        )

    def _fetch_again(self, id: str) -> None:
        """A write that did not lock the object may have changed it: it has told of it, or ended during this read."""
        known = self._draft.object(id)
        if known and known.tracking and known.tracking.fetched:
            moved = replace(known.tracking, fetched=None)
            self._draft.change(known, ObjectLearned(id, moved, self._name, self._start.at, {}, (), ()))

    def _is_another_view(self, mention: Mention) -> bool:
        """Its values may not be those that a fetch would give."""
        fetch = self._draft.environment.types.get(mention.kind, UNTYPED).fetch
        if self._options is None:
            return False
        optional = self._options.optional(mention.key)
        if fetch == self._name:
            return bool(optional)
        # With no fetch, a read that requires a unit may be the only one.
        return any(map(_UNITS.search, self._options.given if fetch else optional))

    def _doubt(self, known: Object, record: Fields) -> None:
        """What disagrees with the cache is fetched again when it is needed."""
        others = tuple(
            name
            for name, item in record.items()
            if name in known.fields and not same(known.fields[name], item)
        )
        tracking = known.tracking or Tracking(known.key)
        if others or (tracking.fetched and not record.keys() <= known.fields.keys()):
            moved = replace(tracking, fetched=None)
            self._draft.change(
                known, ObjectLearned(known.id, moved, self._name, self._start.at, {}, (), others)
            )

    def _introduce(self, id: str, key: str | int) -> Object:
        return self._draft.introduce(id, "cache", f"learned from {self._name}", tracking=Tracking(key))

    def _may_be_from_before_a_write(self, known: Object) -> bool:
        view, head = self._draft.view, self._start.head
        return (
            view.head > head and known.id not in self._written and view.last_written(subject_of(known)) > head
        )

    def _merge(self, known: Object, mention: Mention, record: Fields) -> None:
        if self._may_be_from_before_a_write(known):
            return
        began, tracking = self._start.at, known.tracking or Tracking(known.key)
        later = self._set_by_later_calls(known)
        fields = {name: value for name, value in record.items() if name not in later}
        kept = tuple(
            name for name in fields if name in known.fields and same(known.fields[name], fields[name])
        )
        dropped: tuple[str, ...] = ()
        source = (self._name, began, self._draft.entry)
        is_plain_read = self._options is not None and not self._options.optional(mention.key)
        if mention.is_look_up and not (tracking.fetched and self._began_later(tracking.fetched)):
            dropped = tuple(
                name for name in tracking.fetched_fields if name not in record and name not in later
            )
            tracking = replace(tracking, fetched=source, fetched_fields=tuple(record))
        elif mention.was_asked_for and (is_plain_read or self._options is None):
            own = (name for name, each in known.sources.items() if each[0] == self._name)
            dropped = tuple(name for name in own if name not in record and name not in later)
        environment = self._draft.environment
        tool, fetch = environment.entry_for(self._name), environment.types.get(mention.kind, UNTYPED).fetch
        if not fetch and tool and tool.reads and gives_one(self._name, tool, mention.kind):
            tracking = (
                replace(tracking, fetched=source, fetched_fields=tuple(record)) if is_plain_read else tracking
            )
        elif not mention.is_look_up and not {*tracking.fetched_fields}.isdisjoint(fields.keys() - kept):
            tracking = replace(tracking, fetched=None)  # A summary may have shortened that field.
        changed = {name: value for name, value in fields.items() if name not in kept}
        moved = None if tracking == known.tracking else tracking
        self._draft.change(known, ObjectLearned(known.id, moved, self._name, began, changed, kept, dropped))

    def _began_later(self, source: tuple[str, float, int]) -> bool:
        """Only calls that overlap are ordered by their times, since a clock can be set back."""
        return self._start.head < source[2] < self._draft.entry and source[1] > self._start.at

    def _set_by_later_calls(self, known: Object) -> set[str]:
        # A read that ran during a write may have seen the object before the write. Its fields are stale now, and
        # stay until they are fetched. Where nothing can fetch them, the write's own result is the better guess.
        if (
            known.id in self._written
            and self._draft.environment.types.get(kind_of(known.id), UNTYPED).fetch is None
        ):
            return set()
        return {name for name, source in known.sources.items() if self._began_later(source)}
