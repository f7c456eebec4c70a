"""Merging the keys and records of a result into the cache."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from htsm.core.calls.keys import subject_of
from htsm.core.calls.knowledge import UNTYPED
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


class Learner:
    """Merges what one call has brought into the cache. `written` holds the IDs that it named, if it is a write."""

    def __init__(
        self, draft: Draft, name: str, start: Start, storing: Storing, written: tuple[str, ...] = (),
        options: Sequence[str] = (),
    ) -> None:  # fmt: skip
        """With `options`, a read may leave fields out, or give them in other units."""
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

    def _is_another_view(self, mention: Mention) -> bool:
        """Its values may not be those that a fetch would give."""
        fetch = self._draft.environment.types.get(mention.kind, UNTYPED).fetch
        has_units = any(map(_UNITS.search, self._options))
        return bool(fetch and self._options) and (fetch == self._name or has_units)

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
        if mention.is_look_up and not (tracking.fetched and self._began_later(tracking.fetched)):
            dropped = tuple(
                name for name in tracking.fetched_fields if name not in record and name not in later
            )
            source = (self._name, began, self._draft.entry)
            tracking = replace(tracking, fetched=source, fetched_fields=tuple(record))
        elif mention.was_asked_for and not self._options:
            own = (name for name, source in known.sources.items() if source[0] == self._name)
            dropped = tuple(name for name in own if name not in record and name not in later)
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
