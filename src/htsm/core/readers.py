"""Who is looking, and what they may see. `runtime.reading` applies these rules to what commands list."""

import re
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from htsm.core.calls.storing import with_gaps
from htsm.core.inputs import MAIN, Author, Role
from htsm.core.outcome import Refusal
from htsm.core.records import Object
from htsm.core.registers import PRINCIPALS
from htsm.core.view import View
from htsm.environment.definition import Environment
from htsm.environment.expressions.guards import READ, GuardError, allows
from htsm.remedies import Advice, without
from htsm.wire.ids import find_ids, is_address, kind_of
from htsm.wire.message import Fields

SOMEONE = "someone else"
_OWN = 300
"""How many of a thread's newest objects are drawn on for suggestions."""
_FIELD_IS_READER = re.compile(r"\s*(?:has\(self\.\w+\)\s*&&\s*)?self\.\w+\s*==\s*(thread|principal)\s*")
_ABOUT_READER = re.compile(r"\s*(?:thread|principal|role)\s*==\s*'[^'\\]*'\s*")


def sender_of(thread: str) -> str:
    """The address that a thread is named after. It need not be one that exists."""
    return thread.partition("/")[0]


def guard_fields(known: Object, environment: Environment) -> Fields:
    """An object as `read` and `get` see it: with its `id`, or if it is a tool's record, with its own key."""
    key_field = declared.key if (declared := environment.types.get(kind_of(known.id))) else None
    fields = {key_field: known.key} | known.fields if key_field else known.fields
    return fields if known.tracking or key_field == "id" else fields | {"id": known.id}


class Reader(Struct, frozen=True):
    role: Role
    thread: str = MAIN
    chose_thread: bool = False
    """The thread was named, rather than being the main one by default. Listings then keep to it."""
    confined: bool = False
    """It works in its one thread, and is shown nothing of the others even when it asks."""
    session: str | None = None

    @classmethod
    def of_commands(cls, role: Role, thread: str | None, session: str | None = None) -> "Reader":
        """Someone who runs commands. A model that is given a thread is confined to it."""
        chosen = thread is not None
        return cls(role, thread or MAIN, chosen, chosen and role == "model", session)

    def in_thread(self, thread: str) -> "Reader":
        """The same reader for a command that names a thread."""
        if not self.sees_thread(thread):
            raise Refusal(
                "forbidden",
                Advice(f"You work in the thread {self.thread}. Leave out ", without("thread"), "."),
            )
        return replace(self, thread=thread, chose_thread=True)

    @property
    def is_outsider(self) -> bool:
        """Whether `config.read` and the types' `read` apply: to a sender, and to a model outside `main`."""
        return self.role == "sender" or (self.role == "model" and self.thread != MAIN)

    @property
    def only_thread(self) -> str | None:
        """The thread that listings keep to, if any."""
        return self.thread if self.chose_thread else None

    def sees_thread(self, thread: str) -> bool:
        return not self.confined or thread == self.thread

    @property
    def sees_failures(self) -> bool:
        """Failed deliveries, failed handler calls and rejected files, which may be about any thread."""
        return not self.confined

    @property
    def spans_threads(self) -> bool:
        """Whether a name that it mints or binds may be the one that another thread is waiting for."""
        return self.role == "operator" and not self.chose_thread

    @property
    def keeps_surfaces(self) -> bool:
        """Whether it may change the surfaces and the phase, which all threads share.

        A stranger's words can steer a model in that stranger's thread, so such a model may not.
        """
        return not self.confined or self.thread == MAIN


class Reach(Struct, frozen=True):
    """The objects that a reader might see, for narrowing a query. `ReaderView.hides` has the last word."""

    thread: str
    sender: str
    kinds: dict[str, str]
    """The kinds that it may see more of, each with a text that is a field of every such object, if there is one."""


class ReaderView:
    """The objects as one reader sees them. Grounding and suggestions look through this.

    No answer may depend on an object that is hidden. So a bounded query is never made over all objects and
    filtered afterwards: a hidden one would take the place of another.

    `runtime.reading.StateView` extends it with everything else that commands show.
    """

    __slots__ = ("_view", "reader", "restricted")

    def __init__(self, view: View, reader: Reader) -> None:
        self._view = view
        self.reader = reader
        self.restricted = view.environment.hides_objects and reader.is_outsider
        """Whether anything can be hidden from this reader."""

    def hides(self, id: str) -> bool:
        """Whether an object is to seem unknown. In a kind that is not open, an ID that is unknown is hidden too."""
        view = self._view
        if not self.restricted or id == view.identity:
            return False
        environment, thread = view.environment, self.reader.thread
        if kind_of(id) in environment.read_guards:
            known = view.object(id)
            return known is None or not self.admits(known)
        return environment.config.read == "own" and id != sender_of(thread) and not view.has_seen(thread, id)

    def admits(self, known: Object) -> bool:
        """What the `read` of an object's kind says of it. The kind must have one."""
        guard = self._view.environment.read_guards[kind_of(known.id)]
        fields = guard_fields(known, self._view.environment)
        return self._admits(guard, with_gaps(fields) if known.tracking else fields)

    def hides_any_in(self, text: str) -> bool:
        return self.restricted and any(map(self.hides, find_ids(text)))

    def _variables(self) -> dict[str, str]:
        # A sender is the same reader whatever `thread` its mail names.
        thread = sender_of(self.reader.thread) if self.reader.role == "sender" else self.reader.thread
        # A thread's name is no principal, except in mail. Without one, a guard that reads it errs.
        sender = sender_of(thread)
        is_mail = self.reader.role == "sender" or is_address(sender)
        principal = self._view.get(PRINCIPALS(self.reader.thread)) or (sender if is_mail else None)
        return {"thread": thread, "role": self.reader.role} | ({"principal": principal} if principal else {})

    def _admits(self, guard: str, fields: dict[str, object] | None) -> bool:
        """A guard that errs hides. Without `fields`, that makes it true only if it is for every object."""
        try:
            return allows(guard, self._variables() | ({} if fields is None else {"self": fields}), READ)
        except GuardError:
            return False

    def is_open(self, kind: str) -> bool:
        """Whether the reader sees every object of a kind."""
        if not self.restricted:
            return True
        guard = self._view.environment.read_guards.get(kind)
        return self._view.environment.config.read == "all" if guard is None else self._admits(guard, None)

    def reach(self) -> Reach | None:
        """None if it may see objects of any kind."""
        environment, thread = self._view.environment, self.reader.thread
        if not self.restricted or environment.config.read == "all":
            return None
        kinds = {kind: self._telltale(kind, guard) for kind, guard in environment.read_guards.items()}
        return Reach(thread, sender_of(thread), kinds)

    def _telltale(self, kind: str, guard: str) -> str:
        """For a guard such as `self.customer == thread`, the value that a field must have. Else nothing."""
        terms = [
            _FIELD_IS_READER.fullmatch(term)
            for term in guard.split("||")
            if not _ABOUT_READER.fullmatch(term)
        ]
        term = terms[0] if len(terms) == 1 else None
        return self._variables().get(term[1], "") if term and not self.is_open(kind) else ""

    def _shown(self, ids: Iterable[str]) -> list[str]:
        return [id for id in ids if not self.hides(id)]

    def _own(self) -> list[str]:
        """The newest of the objects that the reader's thread has seen, and its sender."""
        thread = self.reader.thread
        return [*self._view.seen(thread, _OWN), *filter(self._view.object, [sender_of(thread)])]

    def object(self, id: str) -> Object | None:
        return None if self.hides(id) else self._view.object(id)

    def as_shown(self, known: Object) -> Object:
        """An object without what it tells of others. Any sender can write on the machine's own."""
        if not self.restricted:
            return known
        if known.memory == "self":
            return Object(known.id, known.memory, known.origin, known.entry)
        others = {name for name, _, _ in known.sources.values() if self._is_stranger(name)}
        sources = {
            name: (SOMEONE, *source[1:]) if source[0] in others else source
            for name, source in known.sources.items()
        }
        by_other = " by " in known.origin and self._is_stranger(known.origin.rpartition(" by ")[2])
        origin = f"made known by {SOMEONE}" if by_other else known.origin
        owner = None if known.owner and self.hides(known.owner) else known.owner
        return replace(known, sources=sources, origin=origin, owner=owner)

    def _is_stranger(self, author: str) -> bool:
        return (
            is_address(author) and author not in self._view.environment.config.trusted and self.hides(author)
        )

    def kinds(self) -> frozenset[str]:
        environment = self._view.environment
        if not self.restricted or environment.config.read == "all":
            return self._view.kinds()
        return frozenset(environment.types).union(kind_of(id) for id in self._own() if "#" in id)

    def spellings(self, id: str) -> list[str]:
        return self._shown(self._view.spellings(id))

    def neighbours(self, kind: str, key: str) -> list[str]:
        if not self.restricted:
            return self._view.neighbours(kind, key)
        near = self._view.beside(f"{kind}#{key}") if self.is_open(kind) else []
        return self._shown([*self._own(), *(id for id in near if kind_of(id) == kind)])

    def newest(self, kind: str, limit: int) -> list[str]:
        """A stranger who names only a kind is not shown other people's objects."""
        if self.reader.role == "sender":
            return []
        if self.is_open(kind):
            return self._shown(self._view.newest(kind, limit))
        return self._shown(id for id in self._own() if kind_of(id) == kind)[:limit]


def seen_by(author: Author, view: View) -> View | ReaderView:
    """What an author sees while its work is decided, which may be long after the command that brought it."""
    if author.role == "sender" or (author.role == "model" and author.thread != MAIN):
        return ReaderView(view, Reader(author.role, author.thread, chose_thread=True, confined=True))
    return view
