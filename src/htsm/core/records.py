"""The records that make up a machine's state.

They are stored as arrays, so a new field goes at the end, with a default. An export names their fields, so a
field that is renamed keeps its old name there with `field(name=…)`.
"""

from typing import Any, Literal

from msgspec import Struct, field

from htsm.core.inputs import MAIN, Cause
from htsm.wire.message import Fields

NARRATIVES_KEPT = 20
HEARD = "heard from"
"""The origin of an object that became known by sending mail."""
NAMING_FIELDS = ("title", "name", "subject", "label", "summary", "description")
"""The fields that say in words what an object is, the likeliest first."""

Memory = Literal["inventory", "cache", "self"]
"""`inventory` is what the machine owns, `cache` what it has heard of, and `self` its own identity."""
Phase = Literal["working", "compacted", "reorienting", "ready"]
Verdict = Literal["done", "held", "refused", "failed"]
FieldSource = tuple[str, float, int]
"""Who set a field, when, and in which entry."""


class _Record(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """A record holds only JSON and other records, and so no cycle for the garbage collector to look for."""


class Tracking(_Record, frozen=True):
    """What the gate keeps about an object that a tool has told of."""

    key: str | int
    """As the tools write it."""
    written: int = 0
    """Only version 2 of the journal set this. The calls tell when the last write on it ended."""
    fetched: FieldSource | None = None
    """The last answer about it from its kind's fetch tool."""
    fetched_fields: tuple[str, ...] = ()


class Object(_Record, frozen=True):
    id: str
    memory: Memory
    origin: str
    entry: int
    """The entry that introduced it."""
    fields: Fields = {}
    sources: dict[str, FieldSource] = {}
    version: int = 0
    narratives: tuple[int, ...] = ()
    """The numbers of the latest mail from or about it, oldest first."""
    owner: str | None = None
    route: str | None = None
    retired: bool = False
    timers_passed: float = field(default=0.0, name="timed")
    """In seconds, the longest of its timers that has fallen due since it entered its state."""
    tracking: Tracking | None = None

    @property
    def key(self) -> str | int:
        """As tools write it."""
        return self.tracking.key if self.tracking else self.id.partition("#")[2]


class Name(_Record, frozen=True):
    """A concept or a pointer while it is unbound; a handle once it is bound."""

    thread: str
    name: str
    used: float
    entry: int
    sentence: str = ""
    bound: str | None = None
    by: str | None = None


class Event(Struct, frozen=True):
    """What a handler is told about one action that took effect."""

    key: str
    """The same on every attempt: pass it on as an idempotency key."""
    verb: str
    target: str
    fields: Fields
    """The object's fields after the action."""
    changes: Fields
    """The fields that the action set."""
    sender: str
    role: str
    thread: str
    at: float


class Effect(_Record, frozen=True):
    """A message to deliver (`to`, `via`, `text`) or a handler to call (`handler`, `event`)."""

    key: str
    to: str = ""
    via: str | None = None
    text: str = ""
    handler: str = ""
    event: Event | None = None
    attempts: int = 0
    due: float | None = 0.0
    """None once it has run out of attempts and waits for the operator."""
    error: str | None = None
    n: int | None = None
    """Its number in /pending, from its first failure."""


CallState = Literal[
    "running",
    "deferred",
    "overdue",
    "cancelled",
    "abandoned",
    "unknown",
    "unexplained",
    "done",
    "dismissed",
    "failed",
]
"""`core.calls.states` explains them."""
MAY_BE_RUNNING = ("running", "deferred", "overdue", "cancelled")
OUTCOME_UNKNOWN = ("overdue", "cancelled", "abandoned", "unknown")
CallAnswerKept = Literal["whole", "withheld", "none"]


class CallRequest(Struct, frozen=True, array_like=True):
    """A tool call's request for approval, until the operator's answer has been used."""

    n: int
    state: Literal["waiting", "approved", "denied"]
    at: float
    fields: str
    """A digest of the fields that its rules read."""
    reason: str = ""
    args: dict[str, Any] | None = None
    """The arguments that were shown, if validation had a part in them."""
    over: dict[str, str] = {}
    """For each limit that the operator was told it would pass, how much was used then. Its yes is for no more."""
    read: dict[str, str] = {}
    """A digest of each field that its rules read. An edited call may read others."""
    edit: dict[str, Any] | None = None
    """The values that the operator has approved in place of the model's, by their paths."""
    edited: str = ""
    """The digest of the call with those values, once the model has made its own again."""
    is_edit_approved: bool = False
    """False once the edited call has had to be put to the operator again."""
    confirmed_as: int = 0
    """If it follows its principal's yes, the number of that question."""
    summary: str = ""
    """Its call in brief, once the operator has approved it."""
    values: str = ""
    """A digest of the arguments that were shown, with their defaults."""


class UsedApproval(_Record, frozen=True):
    """A request as it stood when a write used it up."""

    digest: str
    """What it was kept under."""
    request: CallRequest


class Call(_Record, frozen=True):
    """A tool call that succeeded or may have. A read has no `ids`."""

    n: int
    """The entry that stored it."""
    at: float
    thread: str
    tool: str
    args: Fields
    state: CallState
    ids: tuple[str, ...] = ()
    """The objects that a write named, or else its digest."""
    digest: str = ""
    """Of a write's tool and arguments, secrets included. For a read, the mark of its `Start`."""
    runner: str = ""
    result: Any = None
    answer: CallAnswerKept = "none"
    """What a repeat of a write is told: its result, that this is withheld, or only that it is done."""
    pending: int | None = None
    """Its number in /pending, while its outcome is unknown."""
    subjects: tuple[str, ...] = ()
    """`ids` as the names of their histories and locks. See `core.calls.keys`."""
    consulted: tuple[str, ...] = ()
    """The subjects of the other objects that its rules read. They are locked too."""
    deadline: float | None = None
    """The end of its lease, if it has no `runner`."""
    ended: int = 0
    """The entry of its latest move."""
    parts: tuple[Any, ...] = ()
    """The other parts of its reply, for a repeat."""
    wrote: tuple[str, ...] = ()
    """What might be taken for a key in a write's arguments, and was not known. See `core.calls.echoes`."""
    fingerprints: dict[str, str] = {}
    """A digest of each of a write's arguments that is not stored whole."""
    approval: UsedApproval | None = None
    is_pruned: bool = False
    likeness: str = ""
    """Like `digest`, but alike for writes that differ only in case or outer spaces."""
    is_repeatable: bool = True
    """All that validation has made of its arguments is stored, so it can be run again with the same values."""
    was_in_doubt: bool = False
    """Its outcome has been unknown, so its caller may not have heard how it ended."""
    context: Fields = {}
    """The host's own facts."""
    edit_of: str = ""
    """If the operator changed its arguments, the digest of the call as the model made it."""
    first_run: int = 0
    """If it runs an idempotent write again, the number of that write's first run."""
    defaults: Fields = {}
    """What rules see on top of `args`: the tool's own values for what was left out."""
    key: str = ""
    """The call's id, for a write that is idempotent or moves money."""
    is_unclear: bool = False
    """A write that is done, but whose answer may be read as a failure."""
    is_vague: bool = False
    """One whose answer does not plainly say that it worked."""


Standing = Literal["counted", "unexplained", "returned", "final"]
"""Of a share. One that is `final` counts however its call ends."""


def standing_of(state: CallState) -> Standing:
    return (
        "returned"
        if state in ("failed", "dismissed")
        else "unexplained"
        if state == "unexplained"
        else "counted"
    )


class Share(_Record, frozen=True):
    """What one call has used of one limit. Its numbers are text, in the units of `core.calls.limits`."""

    limit: str
    per: str
    at: float
    n: int
    """The entry that let the call through, or refused it."""
    tool: str
    amount: str
    most: str
    """The limit's `max` for that call, if it is known."""
    standing: Standing
    label: str = ""
    """What `per` is the digest of, for people."""


class Mail(_Record, frozen=True):
    """A message that arrived, or the machine's word to a local author."""

    n: int
    """The entry in which it arrived."""
    at: float
    sender: str
    summary: str = ""
    narrative: str = ""
    id: str | None = None
    thread: str = MAIN
    outcome: Verdict = "done"
    notice: bool = False
    reply_to: str | None = None
    cause: Cause | None = None
    """Where it stands in a chain of mail caused by mail. None if it begins one."""
    unread: bool = True

    def as_cause(self) -> Cause:
        """The cause of whatever is done in answer to it."""
        return self.cause or Cause(self.sender, self.id, root=self.id)


class SentMail(_Record, frozen=True):
    """A message that this machine compiled."""

    id: str
    entry: int
    at: float
    to: str
    author: str
    summary: str
    state: Literal["awaited", "answered", "failed", "told"]
    """`told` is for replies and notices, which expect no answer."""
    about: tuple[str, ...] = ()
    thread: str = MAIN
    via: str | None = None
    path: str | None = None
    answer: int | None = None
