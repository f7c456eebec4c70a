"""What commands answer. Every result has these fields; some commands add their own."""

from typing import Any, Literal, Self

import msgspec
from msgspec import Struct, field

from htsm.errors import HtsmError
from htsm.remedies import Remedy
from htsm.wire.message import Fields

_STATUS = {"done": 0, "refused": 1, "failed": 1, "held": 3}


class Result(Struct, kw_only=True):
    """What a command answers. It is true only when the outcome is `done`, and `text` says what happened."""

    outcome: Literal["done", "held", "refused", "failed"] = "done"
    text: str = ""
    code: str | None = None
    """A stable word for why it is not done."""
    n: int | None = None
    """The number in /pending that this is about."""
    pointers: list[str] = []
    suggestions: list[str] = []
    allowed: list[str] | None = None
    """The verbs that the object's lifecycle allows this author now."""
    remedies: list[Remedy] = []
    """The commands that would get past a refusal or a hold."""

    @property
    def ok(self) -> bool:
        """Whether the outcome is `done`."""
        return self.outcome == "done"

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        return self.text

    def raise_for_outcome(self) -> Self:
        """Return this result if it is done. Otherwise raise HeldError, RefusedError or FailedError."""
        if self.ok:
            return self
        raise {"held": HeldError, "refused": RefusedError, "failed": FailedError}[self.outcome](self)

    @property
    def exit_status(self) -> int:
        """What the `htsm` command would exit with."""
        return 2 if self.code == "usage" else _STATUS[self.outcome]

    def as_json(self) -> dict[str, Any]:
        """The object that `--json` prints."""
        shown: dict[str, Any] = msgspec.to_builtins(self)
        for name in ("code", "n", "allowed", "remedies", *(("pointers", "suggestions") if self.ok else ())):
            if not shown[name] and (name != "allowed" or shown[name] is None):
                del shown[name]
        return shown


class OutcomeError(HtsmError):
    """From `raise_for_outcome`: a command was not done. `result` is its whole result."""

    def __init__(self, result: Result) -> None:
        super().__init__(result.text, result.code)
        self.result = result
        self.remedies = tuple(result.remedies)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.result,)


class HeldError(OutcomeError):
    """The work is stored, and waits in /pending as `result.n`. Do not send it again."""


class RefusedError(OutcomeError):
    """The machine does not allow what was asked, and changed nothing."""


class FailedError(OutcomeError):
    """The command was allowed, but did not succeed: a full disk, say, or a check that failed."""


class ObjectResult(Result, kw_only=True):
    """From `mint`, `do`, `bind` and `route`. `id` is the object that it was about."""

    id: str | None = None


class SendResult(Result, kw_only=True):
    """From `send`."""

    to: str | None = None
    message: str | None = None
    """The message's `id`."""
    path: str | None = None
    """None until the message is a file."""


class Narrative(Struct):
    """The prose of a message from or about an object."""

    sender: str = field(name="from")
    at: str
    text: str


class StatusResult(Result, kw_only=True):
    """From `status`: an object's state, or the machine's."""

    id: str | None = None
    memory: Literal["inventory", "cache"] | None = None
    fields: Fields = {}
    version: int = 0
    narratives: list[Narrative] = []
    owner: str | None = None
    retired: bool = False
    machine: dict[str, Any] | None = None
    """Without an ID: `home`, `phase`, `entries`, `inventory`, `cache`, `pending`, `unread`, `warnings`;
    `waiting`, which adds to `pending` the rejected files and the agents that wait for /continue; `running`, the
    tools' writes that have yet to end; `pruned`, the last entry that pruning has taken, or 0; and `earliest`, the
    first entry that `--at` takes."""
    requested: dict[str, int] = {}
    """For the operator: the verbs on this object that wait for approval, each with its number in /pending."""


class NameRow(Struct):
    """A concept, a pointer or a handle, with the sentence that it came from."""

    name: str
    thread: str
    sentence: str
    id: str | None
    """What it is bound to, if it is a handle."""
    pending: int | None = None
    """In `names`: the number in /pending of the first work that waits for it."""


class ConceptResult(Result, kw_only=True):
    """From `concept`."""

    concepts: list[str] = []
    names: list[NameRow] = []
    """The concepts with their sentences, and the live handles."""


class NamesResult(Result, kw_only=True):
    """From `names`."""

    names: list[NameRow] = []
    next: int | None = None
    """The value of `skip` for the next page."""


class EdgeRow(Struct):
    """One transition of a lifecycle, from one state."""

    source: str = field(name="from")
    to: str | None
    """None where it retires the object."""
    on: str
    """A verb, or a timer as `after 48h`."""
    terms: str
    """Who may, the guard, and whether it needs approval, in words."""
    description: str = ""
    """What its verb means."""


class FieldRow(Struct):
    """One field that a kind declares."""

    name: str
    type: str | list[str]
    description: str


class ExampleRow(Struct):
    """A request for a new object, and the values that it gives."""

    text: str
    fields: Fields


class LookalikeRow(Struct):
    """A sort of thing that a model may mistake for a request for the kind, or for a field's value."""

    sort: str
    samples: list[str]
    field: str | None = None


class LifecycleResult(Result, kw_only=True):
    """From `lifecycle`."""

    states: list[str] = []
    """The initial one first."""
    edges: list[EdgeRow] = []
    description: str = ""
    fields: list[FieldRow] = []
    examples: list[ExampleRow] = []
    lookalikes: list[LookalikeRow] = []


class EnvResult(Result, kw_only=True):
    """From `env`: the sections of the environment in force."""

    id: str | None = None
    routes: dict[str, str] = {}
    inventory: dict[str, Fields] = {}
    types: dict[str, Any] = {}
    reactions: list[Any] = []
    config: dict[str, Any] = {}
    tools: dict[str, Any] = {}
    limits: dict[str, Any] = {}


class ObjectRow(Struct):
    """One object in a listing."""

    id: str
    memory: str
    fields: Fields
    version: int
    owner: str | None
    retired: bool


class ListResult(Result, kw_only=True):
    """From `list`."""

    objects: list[ObjectRow] = []
    next: str | None = None
    """The value of `before` for the next page."""


class MailRow(Struct):
    """A message that has arrived. `n` is its entry in the journal."""

    n: int
    sender: str = field(name="from")
    at: str
    thread: str
    id: str | None
    reply_to: str | None
    actions: str
    narrative: str
    outcome: str
    notice: bool


class InboxResult(Result, kw_only=True):
    """From `inbox`. `more` counts the unread mail beyond the limit."""

    mail: list[MailRow] = []
    more: int = 0


class ChangeRow(Struct):
    """One field that an entry changed. The values are JSON text, and None where there was or is none."""

    field: str
    was: str | None
    value: str | None


class EntryRow(Struct):
    """One entry of the journal."""

    n: int
    at: str
    kind: str
    author: str
    role: str
    thread: str
    outcome: str
    code: str | None
    text: str
    input: str | None = None
    """With /log --entry: the message as it arrived, or the input as JSON."""
    by: str | None = None
    """The name that the operator gave with a decision."""
    changes: list[ChangeRow] = []
    """In the log of one object, for the operator: what the entry changed in it."""


class LogResult(Result, kw_only=True):
    """From `log`."""

    entries: list[EntryRow] = []
    held_in: int | None = None
    """With --entry, for one that ran held work: the entry of the message or command that was held."""
    older: bool = False
    """Whether there are entries that fit before these."""
    newer: bool = False
    pruned: int = 0
    """The last entry that pruning has taken, or 0. Up to there, only those that set a present field remain."""


class CauseRow(Struct):
    """Who set one field to its value, when, and in which entry."""

    field: str
    value: Any
    by: str
    at: str
    entry: int
    kind: str | None
    """The kind of that entry; None if it has been pruned."""
    narrative: str
    text: str = ""
    """The value as JSON text, exactly as it is stored."""
    decider: str | None = None
    """The name that the operator gave, if that entry is an approval or follows a denial."""


class PeerRow(Struct):
    """The messages received from and sent to one peer."""

    id: str
    received: int
    sent: int


class PeersResult(Result, kw_only=True):
    """From `peers`."""

    peers: list[PeerRow] = []


class WhyResult(Result, kw_only=True):
    """From `why`. `origin` says how the object became known."""

    id: str | None = None
    origin: str = ""
    causes: list[CauseRow] = []
