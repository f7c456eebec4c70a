"""One step in the making: the facts so far, laid over the view."""

from collections.abc import Callable

from htsm.core.calls.answers import CallAnswer
from htsm.core.facts import (
    Fact,
    MailReceived,
    NameStored,
    ObjectAdded,
    ObjectChanged,
    ObjectFact,
    ObjectSeen,
    apply_fact,
)
from htsm.core.holds import waits
from htsm.core.inputs import MACHINE, MAIN, Author, DropHold, Input, ReleaseHold, Request
from htsm.core.readers import Reader, ReaderView, seen_by
from htsm.core.records import Mail, Memory, Name, Object, Tracking
from htsm.core.registers import LAST_MESSAGE_ID, LAST_PENDING_NUMBER, Register, T
from htsm.core.view import View
from htsm.wire.compiler import message_id
from htsm.wire.ids import kind_of

Entropy = Callable[[int], bytes]
_Mark = tuple[int, int, dict[str, Object], dict[tuple[str, str], Name]]


class Draft:
    """Objects and names that are read through the draft show its changes so far.

    `view` is the whole state as it was before the step, and `seen` is as much of that as the author may see.
    """

    __slots__ = (
        "_last_id", "_last_number", "_names", "_objects", "_reader", "answer", "approved", "author", "config",
        "entropy", "entry", "environment", "facts", "now", "then", "view",
    )  # fmt: skip

    def __init__(
        self, view: View, author: Author, now: float, entropy: Entropy, reader: Reader | None = None
    ) -> None:
        self._reader = reader
        self.view = view
        self.author = author
        self.approved = False
        self.answer: CallAnswer | None = None
        self.now = now
        self.entropy = entropy
        self.entry = view.head + 1
        self.environment = view.environment
        self.config = view.environment.config
        self.facts: list[Fact] = []
        self.then: list[Request] = []
        self._objects: dict[str, Object] = {}
        self._names: dict[tuple[str, str], Name] = {}
        self._last_id: str | None = None
        self._last_number = 0

    def mark(self) -> _Mark:
        """The point that `undo` can go back to."""
        return len(self.facts), len(self.then), self._objects.copy(), self._names.copy()

    def undo(self, mark: _Mark) -> None:
        del self.facts[mark[0] :], self.then[mark[1] :]
        self._objects, self._names = mark[2].copy(), mark[3].copy()

    def follow(self, input: Input, author: Author = MACHINE) -> None:
        """Have a further request decided after this one, in the same transaction."""
        self.then.append(Request(author, input))

    def object(self, id: str) -> Object | None:
        """An object, whoever may see it. Rules, and checks that an ID is free, use this."""
        return self._objects.get(id) or self.view.object(id)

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
        return None if self.hides(id) else self.object(id)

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

    def change(self, old: Object, fact: ObjectFact) -> Object:
        """Apply a fact to an object. An action on it voids the approvals that wait for it."""
        new = self._objects[old.id] = apply_fact(old, fact, (self.author.name, self.now, self.entry))
        self.facts.append(fact)
        if isinstance(fact, ObjectChanged):
            for n in self.view.waiting(waits.on_change(old.id)):
                self.follow(DropHold(n, "void", f"{old.id} changed while the approval waited"))
        return new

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
