"""What commands answer. Every result has these fields; some commands add their own."""

from typing import Any, Literal, Self

import msgspec
from msgspec import Struct, field

from htsm.errors import HtsmError
from htsm.remedies import Remedy
from htsm.wire.message import Fields

_STATUS = {"done": 0, "refused": 1, "failed": 1, "held": 3}


class Result(Struct, kw_only=True):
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
    id: str | None = None


class SendResult(Result, kw_only=True):
    to: str | None = None
    message: str | None = None
    """The message's `id`."""
    path: str | None = None
    """None until the message is a file."""


class Narrative(Struct):
    sender: str = field(name="from")
    at: str
    text: str


class StatusResult(Result, kw_only=True):
    id: str | None = None
    memory: Literal["inventory", "cache"] | None = None
    fields: Fields = {}
    version: int = 0
    narratives: list[Narrative] = []
    owner: str | None = None
    retired: bool = False
    machine: dict[str, Any] | None = None
    """Without an ID: `home`, `phase`, `entries`, `inventory`, `cache`, `pending`, `unread`, `warnings`,
    and `earliest`, the first entry that `--at` takes."""


class NameRow(Struct):
    name: str
    thread: str
    sentence: str
    id: str | None
    """What it is bound to, if it is a handle."""


class ConceptResult(Result, kw_only=True):
    concepts: list[str] = []
    names: list[NameRow] = []
    """The concepts with their sentences, and the live handles."""


class NamesResult(Result, kw_only=True):
    names: list[NameRow] = []
    next: int | None = None
    """The value of `skip` for the next page."""


class EdgeRow(Struct):
    source: str = field(name="from")
    to: str | None
    """None where it retires the object."""
    on: str
    """A verb, or a timer as `after 48h`."""
    terms: str
    """Who may, the guard, and whether it needs approval, in words."""


class LifecycleResult(Result, kw_only=True):
    states: list[str] = []
    """The initial one first."""
    edges: list[EdgeRow] = []


class EnvResult(Result, kw_only=True):
    id: str | None = None
    routes: dict[str, str] = {}
    inventory: dict[str, Fields] = {}
    types: dict[str, Any] = {}
    reactions: list[Any] = []
    config: dict[str, Any] = {}


class PendingRow(Struct, kw_only=True):
    n: int
    waits_for: str
    """The pointers, or one of `approval`, `earlier work`, `delivery` and `handler`."""
    kind: Literal["pointer", "approval", "queue", "delivery", "handler"]
    summary: str
    text: str
    detail: str = ""
    """A pointer's sentence, the exact values to approve, or the last error."""
    author: str | None = None
    thread: str | None = None
    at: str | None = None
    pointers: list[str] = []
    suggestions: list[str] = []
    remedies: list[Remedy] = []
    """What this reader can do about it. Run those that take a name in the row's `thread`."""


class RejectedRow(Struct):
    file: str
    reason: str
    at: str


class PendingResult(Result, kw_only=True):
    pending: list[PendingRow] = []
    rejected: list[RejectedRow] = []
    more: int = 0


class ObjectRow(Struct):
    id: str
    memory: str
    fields: Fields
    version: int
    owner: str | None
    retired: bool


class ListResult(Result, kw_only=True):
    objects: list[ObjectRow] = []
    next: str | None = None
    """The value of `before` for the next page."""


class MailRow(Struct):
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
    mail: list[MailRow] = []
    more: int = 0


class EntryRow(Struct):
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


class LogResult(Result, kw_only=True):
    entries: list[EntryRow] = []
    held_in: int | None = None
    """With --entry, for one that ran held work: the entry of the message or command that was held."""


class CauseRow(Struct):
    field: str
    value: Any
    by: str
    at: str
    entry: int
    kind: str | None
    """The kind of that entry; None if it has been pruned."""
    narrative: str


class PeerRow(Struct):
    id: str
    received: int
    sent: int


class PeersResult(Result, kw_only=True):
    peers: list[PeerRow] = []


class WhyResult(Result, kw_only=True):
    id: str | None = None
    origin: str = ""
    causes: list[CauseRow] = []
