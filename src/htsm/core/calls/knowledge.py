"""What is known of an object, how old that is, and what must be fetched before it can be relied on."""

from collections.abc import Collection

from htsm.core.calls.answers import Fetch, MustFetch
from htsm.core.calls.keys import id_for, is_key
from htsm.core.draft import Draft
from htsm.core.inputs import LookUps
from htsm.core.readers import guard_fields
from htsm.core.records import FieldSource, Object
from htsm.environment.definition import ObjectType
from htsm.environment.durations import seconds
from htsm.environment.expressions.guards import GuardError
from htsm.text import brief
from htsm.wire.message import Fields

UNTYPED = ObjectType()
_CLOCK_SLACK = 1.0
"""A field from further in the future than this was learned before the clock was set back."""


def named(kind: str, key: str | int) -> str:
    """An object as a model knows it."""
    return f"{kind} {brief(str(key), 80)}"


class Knowledge:
    """The cache as one call may rely on it. With `looked_up` None, nothing is fetched and nothing is stale."""

    def __init__(self, draft: Draft, looked_up: LookUps | None) -> None:
        self.draft = draft
        self._looked_up = looked_up
        self._needed: dict[str, Fetch] = {}

    def type_of(self, kind: str) -> ObjectType:
        return self.draft.environment.types.get(kind, UNTYPED)

    def id_of(self, kind: str, key: str | int) -> str:
        """The machine's own objects can also be named by their whole IDs."""
        if isinstance(key, str) and key.startswith(f"{kind}#"):
            whole = self.draft.object(key)
            if whole and whole.memory == "inventory":
                return key
        return id_for(kind, key)

    def object(self, id: str) -> Object | None:
        known = self.draft.object(id)
        return None if known is None or known.retired else known

    def can_fetch(self, kind: str, known: Object | None) -> bool:
        is_outside = known is None or known.memory == "cache"
        return self._looked_up is not None and is_outside and self.type_of(kind).fetch is not None

    def fetch_failed(self, id: str) -> bool:
        return self._looked_up is not None and self._looked_up.get(id, 0) is None

    def _fetched_at(self, id: str) -> int | None:
        """The newest entry when this call's own fetch began, unless a write has ended since."""
        head, known = (self._looked_up or {}).get(id), self.draft.object(id)
        return None if head is None or (known and known.tracking and known.tracking.written > head) else head

    def ask_for(self, kind: str, key: str | int, by_model: bool = False) -> bool:
        """Note that an object must be fetched. False if that cannot be done, or has been for this call."""
        id = self.id_of(kind, key)
        tried = self.fetch_failed(id) or self._fetched_at(id) is not None
        if tried or not is_key(key) or not self.can_fetch(kind, self.draft.object(id)):
            return False
        self._needed.setdefault(id, Fetch(id, key, self.type_of(kind).fetch or "", by_model))
        return True

    def require_fetches(self) -> None:
        """Raise MustFetch if anything has been asked for, since what was judged without it does not count."""
        if self._needed:
            raise MustFetch(tuple(self._needed.values()))

    def is_old(self, kind: str, at: float) -> bool:
        fresh = self.type_of(kind).fresh
        return fresh is not None and not (
            seconds(fresh) and -_CLOCK_SLACK < self.draft.now - at <= seconds(fresh)
        )

    def _is_current(self, kind: str, known: Object, source: FieldSource) -> bool:
        _, at, entry = source
        if known.tracking and entry < known.tracking.written:
            return False
        fetched_at = self._fetched_at(known.id)
        return (fetched_at is not None and entry > fetched_at) or not self.is_old(kind, at)

    def fields(
        self, kind: str, key: str | int, names: Collection[str] | None, by_model: bool = False
    ) -> Fields:
        """Those of the named fields that an object has now, or all of them.

        Raises GuardError if they cannot be told, which is also what happens while a fetch is asked for.
        """
        id = self.id_of(kind, key)
        known, key_field = self.object(id), self.type_of(kind).key
        if known is None:
            self.ask_for(kind, key, by_model)
            raise GuardError(f"{named(kind, key)} is not known")
        if self.can_fetch(kind, known):
            self._require_current(
                kind, key, known, None if names is None else {*names} - {key_field or ""}, by_model
            )
        fields = guard_fields(known, self.draft.environment)
        return fields if names is None else {name: fields[name] for name in names if name in fields}

    def _require_current(
        self, kind: str, key: str | int, known: Object, names: set[str] | None, by_model: bool
    ) -> None:
        present = known.fields.keys() if names is None else names & known.fields.keys()
        stale = sorted(name for name in present if not self._is_current(kind, known, known.sources[name]))
        # Only a current answer of the fetch tool shows that a field is absent, rather than not yet learned.
        fetched = known.tracking and known.tracking.fetched
        complete = present == names or (fetched and self._is_current(kind, known, fetched))
        if complete and not stale:
            return
        if self.ask_for(kind, key, by_model) or self.fetch_failed(known.id):
            raise GuardError(f"{named(kind, key)} could not be looked up")
        if stale and names is not None:
            tool = known.sources[stale[0]][0]
            raise GuardError(f"{stale[0]} of {named(kind, key)} is out of date; it comes from {tool}")
