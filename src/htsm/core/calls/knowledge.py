"""What is known of an object, how old that is, and what must be fetched before it can be relied on."""

import re
from collections.abc import Collection
from functools import cached_property

from htsm.core.calls.answers import Fetch, MustFetch
from htsm.core.calls.keys import EVERYTHING, id_for, is_key, plain_name, subject_of, thread_subject
from htsm.core.calls.storing import STALE
from htsm.core.draft import Draft
from htsm.core.inputs import LookedUp, LookUps
from htsm.core.readers import guard_fields
from htsm.core.records import FieldSource, Object
from htsm.core.registers import PRINCIPALS, RESTORED, UNTRACKED_UNTIL
from htsm.environment.definition import ObjectType
from htsm.environment.durations import seconds
from htsm.environment.expressions.guards import GuardError
from htsm.environment.expressions.json_paths import may_match_many
from htsm.environment.tools import Tool
from htsm.text import brief
from htsm.tool_groups import fits
from htsm.wire.message import Fields

UNTYPED = ObjectType()
MOST_LOOK_UPS = 100
"""Objects for one call. Any beyond count as look-ups that failed."""
_CLOCK_SLACK = 1.0
"""A field from further in the future than this was learned before the clock was set back."""


def named(kind: str, key: str | int) -> str:
    """An object as a model knows it."""
    return f"{kind} {brief(str(key), 80)}"


def gives_one(name: str, tool: Tool, kind: str) -> bool:
    """Whether a read gives a whole record, rather than rows, or a stub inside something else."""
    paths = (path for path, each in tool.learn.items() if each == kind and not may_match_many(path))
    is_whole = any(path == "$" or plain_name(kind) in plain_name(name) for path in paths)
    return is_whole and not re.search(r"(?i)summary|preview|brief", name)


def writers_subjects(draft: Draft) -> list[str]:
    """They stand for all of this person's writes."""
    thread = draft.author.thread
    principal = draft.principal or draft.view.get(PRINCIPALS(thread))
    return [f"by:{thread_subject(thread)}", *([f"by:principal:{principal}"] if principal else [])]


def last_written_by_them(draft: Draft) -> int:
    """Where nothing can be fetched, only their own writes count. Otherwise a busy machine would let no read stand."""
    return max(map(draft.view.last_written, writers_subjects(draft)))


class Knowledge:
    """The cache as one call may rely on it. With `looked_up` None, nothing is fetched."""

    def __init__(
        self, draft: Draft, looked_up: LookUps | None, is_nested: bool = False, is_strict: bool = False
    ) -> None:
        """A call that `is_nested` in a write does not wait for that, which may have changed its objects already.

        Without look-ups, a stale field serves as it was last known, unless this `is_strict`.
        """
        self._is_strict = is_strict or looked_up is not None
        self.draft, self._is_nested = draft, is_nested
        self._looked_up = looked_up
        self._needed: dict[str, Fetch] = {}
        self._written: dict[str, int] = {}

    def type_of(self, kind: str) -> ObjectType:
        return self.draft.environment.types.get(kind, UNTYPED)

    def id_of(self, kind: str, key: str | int) -> str:
        """The machine's own objects can also be named by their whole IDs."""
        if isinstance(key, str) and key.startswith(f"{kind}#"):
            whole = self.draft.object(key)
            if whole and whole.memory == "inventory":
                return key
        id = id_for(kind, key)
        other = self._look_up(id)
        return id if other is None or other.key is None else id_for(kind, other.key)

    def key_of(self, kind: str, key: str | int) -> str | int:
        """The key of the object that is meant, which a look-up may have answered with."""
        known = self.draft.object(self.id_of(kind, key))
        return known.key if known else key

    def _look_up(self, id: str) -> LookedUp | None:
        return self._looked_up.get(id) if self._looked_up else None

    def _last_written(self, known: Object) -> int:
        if known.id not in self._written:
            view, subject = self.draft.view, subject_of(known)
            running = (each.n for each in view.locking_writes([subject])) if self._is_nested else ()
            self._written[known.id] = max(view.last_written(subject), self._last_gap, *running)
        return self._written[known.id]

    @cached_property
    def _last_gap(self) -> int:
        """Any object may have been written before an upgrade, or after the copy that was restored."""
        restore, upgrade = self.draft.view.get(RESTORED), self.draft.view.get(UNTRACKED_UNTIL)
        return max(restore.head + 1 if restore else 0, upgrade.entry if upgrade else 0)

    def object(self, id: str) -> Object | None:
        known = self.draft.object(id)
        return None if known is None or known.retired else known

    def can_fetch(self, kind: str, known: Object | None) -> bool:
        is_outside = known is None or known.memory == "cache"
        return self._looked_up is not None and is_outside and self.type_of(kind).fetch is not None

    def is_without_look_ups(self, kind: str) -> bool:
        """Whether the kind has a `fetch` that cannot be used here."""
        return self._looked_up is None and self.type_of(kind).fetch is not None

    def fetch_failed(self, id: str) -> bool:
        return (done := self._look_up(id)) is not None and done.head is None

    def met_outage(self, id: str) -> bool:
        return (done := self._look_up(id)) is not None and done.is_outage

    def gave_no_answer(self, id: str) -> bool:
        """Whether a fetch failed without saying that there is no such object."""
        return (done := self._look_up(id)) is not None and done.head is None and not done.is_absent

    def _fetched_at(self, id: str) -> int | None:
        """The newest entry when this call's own fetch began, unless a write has ended since."""
        head = done.head if (done := self._look_up(id)) else None
        known = None if head is None else self.draft.object(id)
        return (
            None
            if head is None or (known and self._last_written(known) > max(head, self._last_gap))
            else head
        )

    def ask_for(self, kind: str, key: str | int, by_model: bool = False) -> bool:
        """Note that an object must be fetched. False if that cannot be done, or has been for this call."""
        id = self.id_of(kind, key)
        tried = self.fetch_failed(id) or self._fetched_at(id) is not None
        if tried or not is_key(key) or not self.can_fetch(kind, self.draft.object(id)):
            return False
        self._needed.setdefault(
            id, Fetch(id, self.key_of(kind, key), self.type_of(kind).fetch or "", by_model)
        )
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

    def _is_current(self, kind: str, known: Object, source: FieldSource, is_fixed: bool = False) -> bool:
        _, at, entry = source
        if not is_fixed and entry < self._last_written(known):
            return False
        fetched_at = self._fetched_at(known.id)
        return (fetched_at is not None and entry > fetched_at) or not self.is_old(kind, at)

    def fields(
        self, kind: str, key: str | int, names: Collection[str] | None, by_model: bool = False,
        of_the_whole: bool = False,
    ) -> Fields:  # fmt: skip
        """Those of the named fields that an object has now, or all of them.

        With `of_the_whole`, what another tool gave counts only beside a fetch, since a summary may shorten any value.
        Raises GuardError if they cannot be told, which is also what happens while a fetch is asked for.
        """
        id = self.id_of(kind, key)
        known, key_field = self.object(id), self.type_of(kind).key
        if known is None:
            self.ask_for(kind, key, by_model)
            raise GuardError(f"{named(kind, key)} is not known{self._if_too_many}")
        fields = guard_fields(known, self.draft.environment)
        if self.can_fetch(kind, known):
            wanted = None if names is None else {*names} - {key_field or ""}
            stale = self._require_current(kind, key, known, wanted, by_model, of_the_whole)
            fields = fields | {
                name: f"{STALE}{known.sources[name][0]})" for name in stale if name != key_field
            }
        return fields if names is None else {name: fields[name] for name in names if name in fields}

    def require_unchanged(
        self, kind: str, key: str | int, names: Collection[str] | None, by_model: bool = False
    ) -> None:
        """Raises GuardError if one of these fields may have changed. If it can be fetched, that is asked for."""
        declared, known = self.type_of(kind), self.object(self.id_of(kind, key))
        if not self._is_strict or known is None or known.memory != "cache":
            return
        for name in (known.sources.keys() & {*(known.sources if names is None else names)}) - {declared.key}:
            source, is_fixed = known.sources[name], name in declared.fixed
            if is_fixed:
                may_have_changed = False
            elif declared.fetch:
                may_have_changed = self._may_have_changed(known, source)
            else:
                may_have_changed = source[2] < last_written_by_them(self.draft)
            if self.can_fetch(kind, known):
                is_stale = may_have_changed and (
                    self.ask_for(kind, key, by_model) or self.fetch_failed(known.id)
                )
            else:
                is_stale = may_have_changed or not self._is_current(kind, known, source, is_fixed)
            if is_stale:
                raise GuardError(f"{name} of {named(kind, key)} may have changed since {source[0]} gave it")

    def fields_for_rule(self, kind: str, key: str | int, names: Collection[str] | None) -> Fields:
        """Like `fields`. Where the gate cannot fetch what is stale, the model has to read it again."""
        fields, declared = self.fields(kind, key, names, of_the_whole=True), self.type_of(kind)
        known = self.object(self.id_of(kind, key))
        if declared.fetch or known is None or known.memory != "cache":
            return fields
        tools = self.draft.environment.tools
        readers = [name for name, tool in tools.items() if tool.reads and kind in tool.learn.values()]
        if not readers:
            self.require_unchanged(kind, key, names)
            return fields
        reads = [source for source in known.sources.values() if any(fits(it, source[0]) for it in readers)]
        last_read = max(reads, key=lambda source: source[2], default=(readers[0], 0.0, 0))
        # Where a read gives one whole record, a row of a list does not show that a field is absent.
        if of_one := [name for name in readers if gives_one(name, tools[name], kind)]:
            last_read = (known.tracking and known.tracking.fetched) or (of_one[0], 0.0, -1)
        written = last_written_by_them(self.draft)
        for name in sorted({*(fields if names is None else names)} - {*declared.fixed, declared.key}):
            source = known.sources.get(name, last_read)
            # The latest read shows that a field is absent, or that no read gives one which a write gave.
            sources = [source] if source[0] in readers else [source, last_read]
            if of_one and source[0] in readers:
                sources = [last_read]  # A summary may have shortened it.
            if not any(each[2] >= written and self._is_current(kind, known, each) for each in sources):
                raise GuardError(
                    f"{name} of {named(kind, key)} may have changed; call {sources[-1][0]} again first, with no options"
                )
        return fields

    @property
    def _if_too_many(self) -> str:
        if len(self._looked_up or ()) <= MOST_LOOK_UPS:
            return ""
        return (
            f", since one call may look up only {MOST_LOOK_UPS} objects."
            " Name fewer, or have a person narrow the rule or list its fields in `fixed`"
        )

    def _may_have_changed(self, known: Object, fetched: FieldSource) -> bool:
        """A write may change more than it names, and one that is in doubt may not have taken effect yet."""
        if self._fetched_at(known.id) is not None:
            return False
        view = self.draft.view
        return view.last_written(EVERYTHING) > fetched[2] or view.is_in_doubt(subject_of(known))

    def _require_current(
        self,
        kind: str,
        key: str | int,
        known: Object,
        names: set[str] | None,
        by_model: bool,
        of_the_whole: bool,
    ) -> list[str]:
        """If no `names` are given, this gives the fields that a fetch has not renewed."""
        present = known.fields.keys() if names is None else names & known.fields.keys()
        fixed = self.type_of(kind).fixed
        stale = sorted(
            name for name in present if not self._is_current(kind, known, known.sources[name], name in fixed)
        )
        # Only a current answer of the fetch tool shows that a field is absent, rather than not yet learned.
        fetched = known.tracking.fetched if known.tracking else None
        is_fetched = fetched is not None and self._is_current(kind, known, fetched)
        if of_the_whole and (names is None or not names <= {*fixed}):
            is_busy = self._fetched_at(known.id) is None and self.draft.view.locking_writes([EVERYTHING])
            complete = fetched and is_fetched and not (is_busy or self._may_have_changed(known, fetched))
        else:
            may_be_short = of_the_whole and any(
                known.sources[name][0] != self.type_of(kind).fetch for name in present
            )
            complete = is_fetched or (present == names and not may_be_short)
        if complete and not stale:
            return []
        if self.ask_for(kind, key, by_model) or self.fetch_failed(known.id):
            raise GuardError(f"{named(kind, key)} could not be looked up{self._if_too_many}")
        if stale and names is not None:
            tool = known.sources[stale[0]][0]
            raise GuardError(f"{stale[0]} of {named(kind, key)} is out of date; it comes from {tool}")
        return stale
