"""Whether a thread may see one record, part of a record or key that stands in a reply."""

import re
from typing import Any

from htsm.core.calls.grounding import may_read, principal_of
from htsm.core.calls.keys import folded_key, id_for, is_key
from htsm.core.calls.knowledge import Knowledge, named
from htsm.core.calls.recognising import GuardedKind, Unreadable
from htsm.wire.message import Fields


class Admission:
    """For one reply. The objects in `written` were readable when their write began, and it may have deleted them."""

    def __init__(self, knowledge: Knowledge, written: tuple[str, ...], is_live: bool) -> None:
        """`is_live` is for a stream, which cannot wait for a look-up of what says itself whose it is."""
        self._is_live = is_live
        self._knowledge, self._last_known, self._written = (
            knowledge,
            Knowledge(knowledge.draft, None),
            written,
        )
        self._admitted: set[str | None] = set()
        self.keys: set[str] = set()
        """Those of the readable records, folded."""
        self.passed = 0
        """How many records have been found readable."""
        self.hidden: list[tuple[str, str | int | None]] = []
        self.failed_look_up: str | None = None
        """An object that could not be judged, since its look-up gave no answer."""

    def record(self, kind: str, key: str | int | None, fields: Fields | None) -> bool:
        id = None if key is None else self._knowledge.id_of(kind, key)
        if may_read(self._last_known if id in self._written else self._knowledge, kind, key, fields):
            self._admitted.add(id)
            self.keys.update(() if key is None else (folded_key(key),))
            self.passed += 1
            return True
        if any(isinstance(item, dict) and item.keys() in ({"S"}, {"N"}) for item in (fields or {}).values()):
            raise Unreadable(
                "its values are wrapped in their types, as DynamoDB's are; have the tool give plain ones"
            )
        if key is None and fields and all(isinstance(item, dict | list) for item in fields.values()):
            raise Unreadable(f"it seems to hold a table of {kind} by columns; have the tool give its rows")
        if id and key is not None and self._knowledge.gave_no_answer(id):
            self.failed_look_up = named(kind, key)
        self.hidden.append((kind, key))
        return False

    def whole(self, kind: GuardedKind, fields: Fields, is_child: bool) -> bool:
        """For what has the key and the fields that decide, where `learn` does not say that it is of this kind.

        It may be a child, such as a refund with its order's key and its own author. So the object itself decides.
        Raises Unreadable if the two disagree, and neither `is_child` nor a fetch can say why.
        """
        key = kind.key_of(fields)
        if key is None or kind.has_common_key:
            return self.record(kind.kind, key, fields)
        id = self._knowledge.id_of(kind.kind, key)
        if id in self._admitted:
            self.passed += 1
            return True
        if self._knowledge.fetch_failed(id) or (self._is_live and self._knowledge.object(id) is None):
            return self.record(kind.kind, None, fields)
        looks_own = may_read(self._last_known, kind.kind, key, fields)
        if not self._can_tell(kind, key):
            return self.record(kind.kind, key, fields)
        if not looks_own:  # It may have changed hands since it was fetched.
            self._knowledge.ask_for(kind.kind, key)
        is_own = self.record(kind.kind, key, {})
        if is_own != looks_own and not (
            is_child or self._knowledge.can_fetch(kind.kind, self._knowledge.object(id))
        ):
            raise Unreadable(
                f"it disagrees with what is known of {named(kind.kind, key)}, and nothing can fetch that"
            )
        return is_own

    def under_key(self, kind: GuardedKind, key: Any, fields: Fields, is_field: bool = False) -> bool:
        """For an object whose key may stand under another name, or outside it."""
        if not kind.decides_by(fields):
            return self.cells(kind, [key])
        if not is_key(key):
            return True
        id, may_be_key = id_for(kind.kind, key), is_field or bool(re.search(r"\d", str(key)))
        known = self._knowledge.object(id)
        is_same = known is not None and all(known.fields.get(name) == fields[name] for name in kind.owners)
        if is_same or (kind.pattern and re.fullmatch(kind.pattern, str(key))):
            return self.record(kind.kind, key, fields)
        # It names another owner, so it is worth asking whether such an object has this key.
        if may_be_key and self.is_anothers(kind, fields):
            if self._knowledge.met_outage(id):
                self.failed_look_up = named(kind.kind, key)
            self._knowledge.ask_for(kind.kind, key)
        return True

    def is_anothers(self, kind: GuardedKind, fields: Fields) -> bool:
        """For what has the fields that decide, and need not be a record of the kind."""
        return kind.decides_by(fields) and not may_read(self._last_known, kind.kind, None, fields)

    def cells(self, kind: GuardedKind, row: list[Any]) -> bool:
        """For a row without names, in which only the key of a known object can be recognised."""
        keys = (cell for cell in row if isinstance(cell, str) and is_key(cell) and not cell.isdecimal())
        return all(self.key(kind, key) for key in keys if self._knowledge.object(id_for(kind.kind, key)))

    def _can_tell(self, kind: GuardedKind, key: str | int) -> bool:
        known = self._knowledge.object(id_for(kind.kind, key))
        lacking = kind.owners - (known.fields.keys() if known else set())
        return not lacking or self._knowledge.can_fetch(kind.kind, known)

    def part(self, kind: GuardedKind, fields: Fields, needs_proof: bool) -> bool:
        """For what has a kind's key, but not what decides. `needs_proof` hides it if nothing can tell."""
        key = kind.key_of(fields)
        if key is not None and not needs_proof and not self._can_tell(kind, key):
            return True
        return self.record(kind.kind, key, fields)

    def lookalike(self, kind: GuardedKind, fields: Fields) -> bool:
        """For what only resembles such a part. If the kind has no object with its key, it is something else."""
        return self.is_absent(kind, kind.key_of(fields) or "") or self.part(
            kind, fields, needs_proof=self._knowledge.is_without_look_ups(kind.kind)
        )

    def is_absent(self, kind: GuardedKind, key: str | int) -> bool:
        id = id_for(kind.kind, key)
        return self._knowledge.fetch_failed(id) and not self._knowledge.gave_no_answer(id)

    def listed_key(self, kind: GuardedKind, key: str | int) -> bool:
        """For a row that is only a text. If no object has that key, it is something else."""
        return self.is_absent(kind, key) or self.key(kind, key)

    def key(self, kind: GuardedKind, key: str | int) -> bool:
        """Where a look-up could tell but none can be made, the key is hidden."""
        if not (self._can_tell(kind, key) or self._knowledge.is_without_look_ups(kind.kind)):
            return True
        return self.record(kind.kind, key, {kind.key: key} if kind.key else {})

    def keys_in(self, kind: GuardedKind, text: str) -> bool:
        """For the words that fit a kind's pattern. Other tools' prose is full of such words that are no keys."""
        keys = dict.fromkeys(found[0] for found in re.finditer(kind.pattern, text)) if kind.pattern else ()
        verdicts = [
            self.key(kind, key)
            for key in keys
            if is_key(key) and (kind.is_expected or self._knowledge.object(id_for(kind.kind, key)))
        ]
        return all(verdicts)

    @property
    def why(self) -> str:
        """For the operator, once something is hidden."""
        (kind, key), principal = self.hidden[0], principal_of(self._knowledge)
        what = f"a {kind}" if key is None else named(kind, key)
        reader = "a thread that has no principal" if principal is None else f"the principal {principal!r}"
        return f"`read` ({self._knowledge.type_of(kind).read}) is not true of {what} for {reader}"
