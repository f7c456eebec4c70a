"""One step in the making: the facts so far, laid over the view."""

from collections.abc import Callable

import msgspec

from htsm.core.calls.answers import CallAnswer
from htsm.core.facts import (
    Fact,
    MailReceived,
    NameStored,
    ObjectAdded,
    ObjectChanged,
    ObjectFact,
    ObjectSeen,
    WorkHeld,
    apply_fact,
)
from htsm.core.holds import waits
from htsm.core.inputs import MACHINE, MAIN, Author, DropHold, Input, Origin, ReleaseHold, Request
from htsm.core.outcome import Outcome, Refusal
from htsm.core.readers import Reader, ReaderView, seen_by
from htsm.core.records import FieldSource, Mail, Memory, Name, Object, Tracking
from htsm.core.registers import LAST_MESSAGE_ID, LAST_PENDING_NUMBER, Register, T
from htsm.core.view import View
from htsm.core.waiting import Hold
from htsm.wire.compiler import message_id
from htsm.wire.ids import kind_of

MOST_PRODUCED = 64 << 20
"""The bytes of mail, handler calls and changed objects that one piece of work may cause."""
TOO_MUCH = f"It would handle over {MOST_PRODUCED >> 20} MiB of objects and mail at once. Split it up."
# Roughly what a field takes in memory, and what it adds to a copy of its object.
_BYTES_A_FIELD, _BYTES_A_COPY = 150, 16
_RULES_ASKED_AGAIN = 4
"""How many of the rules' requests on an object are looked at when it changes. The rest are, when they are approved."""
_encode = msgspec.json.Encoder().encode

Entropy = Callable[[int], bytes]
_Mark = tuple[int, int, dict[str, Object], dict[tuple[str, str], Name]]


class Draft:
    """Objects and names that are read through the draft show its changes so far.

    `view` is the whole state as it was before the step, and `seen` is as much of that as the author may see.
    """

    __slots__ = (
        "_holds", "_last_id", "_last_number", "_names", "_objects", "_reader", "_sizes", "_unshared",
        "admitted", "allowance", "answer", "approved", "author", "config", "entropy", "entry", "environment",
        "facts", "now", "origin", "principal", "then", "veto", "view",
    )  # fmt: skip

    def __init__(
        self, view: View, author: Author, now: float, entropy: Entropy, reader: Reader | None = None
    ) -> None:
        self._reader = reader
        self.view = view
        self.author = author
        self.approved = False
        self.answer: CallAnswer | None = None
        self.admitted = False
        """The step belongs to a transition that has already been checked against the limits on mail."""
        self.veto: Outcome | None = None
        """Why the work must be refused: it was tried before, and what followed from it could not be done."""
        self.allowance: float = MOST_PRODUCED
        self.origin: Origin | None = None
        self.principal: str | None = None
        """One that this very step has given to the author's thread."""
        self.now = now
        self.entropy = entropy
        self.entry = view.head + 1
        self.environment = view.environment
        self.config = view.environment.config
        self.facts: list[Fact] = []
        self.then: list[Request] = []
        self._objects: dict[str, Object] = {}
        self._names: dict[tuple[str, str], Name] = {}
        self._holds: dict[int, Hold] = {}
        self._sizes: dict[str, int] = {}
        self._unshared: set[str] = set()
        self._last_id: str | None = None
        self._last_number = 0

    def mark(self) -> _Mark:
        """The point that `undo` can go back to."""
        self._unshared.clear()
        return len(self.facts), len(self.then), self._objects.copy(), self._names.copy()

    def undo(self, mark: _Mark) -> None:
        del self.facts[mark[0] :], self.then[mark[1] :]
        self._objects, self._names = mark[2].copy(), mark[3].copy()
        self._holds = {fact.hold.n: fact.hold for fact in self.facts if type(fact) is WorkHeld}
        self._sizes, self._unshared, self.allowance = {}, set(), MOST_PRODUCED

    def spend(self, size: int) -> None:
        """Count bytes that the step makes or copies, since a short message can ask for very many."""
        self.allowance -= size
        if self.allowance < 0:
            raise Refusal("too_large", TOO_MUCH)

    def keep(self, known: Object) -> int:
        """Count an object that the step holds in memory until it ends. Returns the length of its fields as JSON."""
        size = len(_encode(known.fields))
        self.spend(size + _BYTES_A_FIELD * len(known.fields))
        return size

    def follow(self, input: Input, author: Author = MACHINE) -> None:
        """Have a further request decided after this one, in the same transaction."""
        self.then.append(Request(author, input))

    def hold(self, n: int) -> Hold | None:
        return self._holds.get(n) or self.view.hold(n)

    def put_hold(self, hold: Hold) -> None:
        self._holds[hold.n] = hold
        self.facts.append(WorkHeld(hold))

    def object(self, id: str) -> Object | None:
        """An object, whoever may see it. Rules, and checks that an ID is free, use this."""
        return self._objects.get(id) or self.view.object(id)

    def touched(self, kind: str) -> list[str]:
        """The IDs of a kind that this step has made known or changed."""
        return [id for id in self._objects if id.startswith(f"{kind}#")]

    @property
    def seen(self) -> View | ReaderView:
        return ReaderView(self.view, self._reader) if self._reader else seen_by(self.author, self.view)

    @property
    def restricted(self) -> ReaderView | None:
        """The author's view, if anything can be hidden from it."""
        seen = self.seen if self.environment.hides_objects else None
        return seen if isinstance(seen, ReaderView) and seen.restricted else None

    def hides(self, id: str) -> bool:
        """Whether an ID is hidden from the author. What this very step has made or changed never is."""
        seen = self.restricted
        return seen is not None and id not in self._objects and seen.hides(id)

    def visible_object(self, id: str) -> Object | None:
        """An object, unless it is hidden from the author. What the author wrote is looked up with this."""
        if self.environment.hides_objects and self.hides(id):
            return None
        return self._objects.get(id) or self.view.object(id)

    def spellings(self, id: str, among: View | ReaderView) -> set[str]:
        """The IDs that equal this one when case is ignored: those in `view` or `seen`, and any made since."""
        lower = id.lower()
        return {*among.spellings(id), *(known for known in self._objects if known.lower() == lower)}

    def kinds(self) -> frozenset[str]:
        """The kinds that the author knows of."""
        known = (self.restricted or self.view).kinds()
        return known.union(kind_of(id) for id in self._objects if "#" in id) if self._objects else known

    def introduce(
        self, id: str, memory: Memory, origin: str, owner: str | None = None, tracking: Tracking | None = None
    ) -> Object:
        """Make an ID known, and wake the work that was waiting for it."""
        created = self._objects[id] = Object(id, memory, origin, self.entry, owner=owner, tracking=tracking)
        self.facts.append(ObjectAdded(created))
        for n in self.view.waiting(waits.on_name(id)):
            self.follow(ReleaseHold(n))
        return created

    def show(self, id: str, thread: str | None = None) -> None:
        """Let a thread, by default the author's, see a known object. Its work that waits for the ID is woken."""
        thread = thread or self.author.thread
        if thread != MAIN and not self.view.has_seen(thread, id):
            self.facts.append(ObjectSeen(thread, id))
            for n in self.view.waiting(waits.on_name_in(thread, id)):
                self.follow(ReleaseHold(n))

    def change(self, old: Object, fact: ObjectFact, reuse: bool = False) -> Object:
        """Apply a fact to an object. An action on it voids the approvals that wait for it.

        `reuse` promises that nothing will look at the fields of `old` again, and that nothing keeps the new ones.
        """
        id, source = old.id, (self.author.name, self.now, self.entry)
        if type(fact) is not ObjectChanged:
            new = apply_fact(old, fact, source)
        elif id not in self._sizes:
            new = apply_fact(old, fact, source)
            self._sizes[id] = self.keep(new)
            if self.view.has_holds():
                self._void_approvals(id)
        else:
            new = self._change_again(old, fact, source, reuse and id in self._unshared)
        if type(fact) is ObjectChanged:
            if reuse:
                self._unshared.add(id)
            else:
                self._unshared.discard(id)
        self._objects[id] = new
        self.facts.append(fact)
        return new

    def _void_approvals(self, id: str) -> None:
        rules = self.view.waiting(waits.on_change_for_rules(id), limit=_RULES_ASKED_AGAIN)
        for n in sorted([*self.view.waiting(waits.on_change(id)), *rules]):
            self.follow(DropHold(n, "void", f"{id} changed while the approval waited"))

    def _change_again(self, old: Object, fact: ObjectChanged, source: FieldSource, reuse: bool) -> Object:
        """Only what the action sets is measured, so that its cost need not grow with the object."""
        if not reuse:
            self.spend(_BYTES_A_COPY * len(old.fields))
        if fact.fields:
            replaced = {name: old.fields[name] for name in fact.fields if name in old.fields}
            comma = bool(old.fields) and not replaced
            self._sizes[old.id] += len(_encode(fact.fields)) - len(_encode(replaced)) + comma
        return apply_fact(old, fact, source, reuse)

    def size(self, id: str) -> int:
        """The length as JSON of the fields of an object that this step has acted on."""
        return self._sizes[id]

    def name(self, thread: str, name: str) -> Name | None:
        return self._names.get((thread, name)) or self.view.name(thread, name)

    def put_name(self, name: Name) -> None:
        self._names[name.thread, name.name] = name
        self.facts.append(NameStored(name))

    def set_register(self, register: Register[T], value: T | None) -> None:
        self.facts.append(register.fact(value))

    def next_number(self) -> int:
        """The next number for /pending."""
        self._last_number = (self._last_number or self.view.get(LAST_PENDING_NUMBER) or 0) + 1
        return self._last_number

    def next_id(self) -> str:
        """An ID for a message or a handler call that sorts after every earlier one."""
        self._last_id = message_id(self.now, self.entropy, self._last_id or self.view.get(LAST_MESSAGE_ID))
        return self._last_id

    def tell(self, thread: str, text: str) -> None:
        """Put a note in a thread's /inbox, for a model or the operator, who cannot be sent mail.

        Mail is numbered by its entry, so a step can hold only one.
        """
        word = Mail(self.entry, self.now, self.view.identity, narrative=text, thread=thread, notice=True)
        self.facts.append(MailReceived(word))
