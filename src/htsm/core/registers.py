"""Every register, with the type of its value.

A register is one named value in the journal, for state that needs no table of its own. A family is a set of
registers whose keys share a prefix. Read one with `view.get(register)`. Change one with the fact that
`register.fact(value)` gives, or, from outside the core, by passing `register.to(value)` to `AddEntry`.

Keys and values are stored, so they keep their spelling and their shape.
"""

from typing import Any, Generic, TypeVar

from msgspec import Struct, to_builtins

from htsm.core.facts import RegisterSet
from htsm.core.inputs import Origin
from htsm.core.outcome import Outcome
from htsm.core.records import Call, CallRequest, Phase
from htsm.core.turns import OpenForm, TurnProgress
from htsm.environment.definition import Environment

T = TypeVar("T")

RegisterValues = dict[str, Any]
"""New values by their keys. Join several with `|`."""


class Register(Struct, Generic[T], frozen=True, gc=False):
    key: str
    type: Any

    def fact(self, value: T | None) -> RegisterSet:
        """The fact that sets this register. None removes it."""
        return RegisterSet(self.key, to_builtins(value))

    def to(self, value: T | None) -> RegisterValues:
        return {self.key: to_builtins(value)}


class Family(Generic[T]):
    def __init__(self, prefix: str, type: Any) -> None:
        self.prefix = prefix
        self.type = type

    def __call__(self, name: str | int) -> Register[T]:
        return Register(f"{self.prefix}{name}", self.type)

    def at(self, key: str) -> Register[T]:
        """The register with this whole key."""
        return Register(key, self.type)

    def __contains__(self, key: str) -> bool:
        return key.startswith(self.prefix)


class Subscription(Struct, frozen=True, array_like=True):
    """The actions that a handler is called for."""

    verb: str
    kind: str | None
    state: str | None


class FirstUse(Struct, frozen=True, array_like=True):
    """What a retry key was first used for, and how that went."""

    digest: str
    outcome: Outcome


class Arrival(Struct, frozen=True, array_like=True):
    """A message that has an `id`, remembered so that a second copy is recognised."""

    digest: str
    entry: int


class KeyUse(Struct, frozen=True, array_like=True):
    """A write that a tool call's id has run."""

    tool: str
    digest: str
    """Of the call as the model made it."""
    write: int
    """The number of its first run."""


class StandingApproval(Struct, frozen=True, array_like=True):
    """A yes to every later call of a tool on these objects in one thread."""

    n: int
    thread: str
    tool: str
    objects: tuple[str, ...]
    by: str
    at: float
    covers_approval: bool
    """It was asked for by the tool's own `approval`, and not only for a key that nobody had named."""
    digest: str = ""
    """Of its request."""


class Pause(Struct, frozen=True, array_like=True):
    """A request for approval that a framework has shown to a person."""

    n: int
    """0 if the gate has made no request."""
    digest: str
    """The request's."""
    mark: str
    """The integration's own, by which it tells this call from another with the same id."""
    is_answered: bool = False
    shown: str = ""
    """A digest of what the person was shown."""
    turn: str = ""
    """Shared by the pauses that a run waits for together. Empty if that is not known."""
    edit: str = ""
    """If the answer was an edit, the mark of the edited call."""
    refusal: str = ""
    """If the answer lets nothing run, why."""
    approves_edit: bool = False
    """The edit is an approval that no resume has used yet."""
    inside: tuple[str, ...] = ()
    """For a sub-agent's call, the keys of the calls that it runs inside."""
    asks: str = "approval"
    """Or `confirm`."""


class BrokenFile(Struct, frozen=True, array_like=True):
    """Why the environment file is not in force, with its number in /pending."""

    n: int
    at: float
    cause: str


class Gap(Struct, frozen=True, array_like=True):
    entry: int
    at: float


class Restore(Struct, frozen=True, array_like=True):
    """How far the copy reached from which the journal was last restored."""

    head: int
    last_number: int
    requests: tuple[str, ...]
    """The keys of the requests that were waiting or approved in it."""


# The machine itself.
IDENTITY: Register[str] = Register("identity", str)
ENVIRONMENT: Register[Environment] = Register("environment", Environment)
ENVIRONMENT_FINGERPRINT: Register[str] = Register("environment_source", str)
"""Tells whether the environment file still has the content that `ENVIRONMENT` was read from."""
BROKEN_FILE: Register[BrokenFile] = Register("broken_file", BrokenFile)
"""Set for as long as the environment file cannot be put in force."""
LEAST_ID_LENGTH: Register[int] = Register("least_id_length", int)
"""A lower bound on `config.id_length`, which a mesh sets."""
HANDLERS: Register[dict[str, Subscription]] = Register("handlers", dict[str, Subscription])
FORKED_FROM: Register[str] = Register("fork", str)
"""In a fork, the identity of the original."""
RESTORED: Register[Restore] = Register("restored", Restore)
UNTRACKED_UNTIL: Register[Gap] = Register("untracked", Gap)
"""The latest upgrade. The writes before it have not noted which cached fields they made stale."""
PRUNED_UNTIL: Register[int] = Register("pruned", int)
"""The last entry that pruning has replaced with a snapshot."""

FILES_ARE_UNICODE: Register[bool] = Register("files_are_unicode", bool)
"""The machine needs no `runtime.upgrade`, and so neither does a copy that is restored from its journal."""
TICKET_KEY: Register[str] = Register("ticket_key", str)
"""With which the gate seals its tickets, so that any process can tell that they are its own."""

# Counters.
LAST_PENDING_NUMBER: Register[int] = Register("last_number", int)
LAST_MESSAGE_ID: Register[str] = Register("last_message", str)
SPAWNED_BY_MODEL: Register[int] = Register("spawned:model", int)

# Compaction.
PHASE: Register[Phase] = Register("phase", Phase)
"""Unset means `working`."""
AUTO_NEXT_ACTION: Register[str] = Register("auto", str)
"""The next action, if the operator set it with `/next --auto`."""
CONTINUE_GRANTED: Register[bool] = Register("leave", bool)
"""A `/continue` given in advance: the next correct `/reorient` leads straight to `working`.

That uses it up, and so does `/compact`.
"""
LAST_COMPACTION: Register[str] = Register("compaction", str)
"""When this journal was last compacted."""

# Families.
LOST_ENTRIES: Family[bool] = Family("lost:", bool)
"""By the number and a digest of an entry that a database has lost, once that has been allowed for."""
RETRY_KEYS: Family[FirstUse] = Family("key:", FirstUse)
"""By `AUTHOR:KEY`."""
LATEST_CALLS: Family[str] = Family("latest:", str)
"""By `AUTHOR:ID` of a tool call: the retry key of the last call that had that id. Empty if it stored nothing."""
ARRIVALS: Family[Arrival] = Family("m:", Arrival)
"""By `SENDER:ID`. The prefix is short because every such message stores it twice."""
OPEN_QUERIES: Family[str] = Family("query:", str)
"""By an unknown ID: the `id` of the last QUERY that was sent about it."""
CASCADE_SIZES: Family[int] = Family("cascade:", int)
"""By the sender and `id` of the message that began a cascade: how many that has caused here; -1 once stopped."""
LARGE_ANSWERS: Family[tuple[float, int]] = Family("answers:", tuple[float, int])
"""By an untrusted sender: since when its large answers are counted, and their bytes."""
SPENT_TIMERS: Family[tuple[int, tuple[float, ...]]] = Family("spent:", tuple[int, tuple[float, ...]])
"""By an object whose rules were edited: the entry that set its state, and its timers that had fallen due by then."""
ROUTED_MACHINES: Family[bool] = Family("routed:", bool)
"""By a machine that the operator has declared with /route, even without a path."""
HOLD_ORIGINS: Family[Origin] = Family("stems:", Origin)
"""By the number of held work that stems from other work with an origin."""
TIMER_ORIGINS: Family[tuple[int, Origin]] = Family("origin:", tuple[int, Origin])
"""By an object that work with an origin has put in a state with timers: that entry, and those timers' origin."""
UNANSWERED: Family[int] = Family("unanswered:", int)
"""By a sender: the number of the latest question that was read back to them, until they answer one."""
HOLD_ENDINGS: Family[str] = Family("ended:", str)
"""By a number of /pending: how that ended."""
CALL_KEYS: Family[tuple[KeyUse, ...] | int] = Family("callkey:", tuple[KeyUse, ...] | int)
"""By a thread and a tool call's id, the latest first. Journal version 2 has only the number of the latest write."""
KEY_ASKED: Family[int] = Family("keyasked:", int)
"""By the digest of a write for which a call's id does not stand, then the thread and the id: the entry that first
asked for it, or that of an earlier write like it by which it was stopped."""
DENIED: Family[int] = Family("denied:", int)
"""By a digest or a likeness, and a thread: the latest denied request. No standing approval covers such a call."""
CALL_REQUESTS: Family[CallRequest] = Family("request:", CallRequest)
"""By `DIGEST:THREAD`."""
STANDING: Family[StandingApproval] = Family("always:", StandingApproval)
"""By the number of the request that was approved."""
STANDING_IN: Family[tuple[int, ...]] = Family("alwaysin:", tuple[int, ...])
"""By a thread: the numbers of its standing approvals."""
MARKS: Family[tuple[str, ...]] = Family("marks:", tuple[str, ...])
"""By a thread."""
TOLD_DONE: Family[str] = Family("tolddone:", str)
"""By `NUMBER:THREAD`, for a write that was in doubt: the response that was told that it happened."""
FOUND_DONE: Family[dict[str, float]] = Family("founddone:", dict[str, float])
"""By a likeness, a digest, or a tool and an object: when each such write in doubt was found done."""
ASKING: Family[tuple[tuple[int, float, str, str], ...]] = Family(
    "asking:", tuple[tuple[int, float, str, str], ...]
)
"""By a tool and an object: the number, time, thread and key of each write that has stopped to ask its own question."""
UNCLEAR: Family[dict[str, float]] = Family("unclear:", dict[str, float])
"""By a tool and an object, or a tool and a person: when each of its latest writes with an unclear answer ended."""
TROUBLED: Family[tuple[int, ...]] = Family("troubled:", tuple[int, ...])
"""By a tool and a person: the writes that have been in doubt."""
PAUSES: Family[dict[str, Pause]] = Family("pauses:", dict[str, Pause])
"""By a thread: its latest pauses, by the ids of their calls."""
PRINCIPALS: Family[str] = Family("principal:", str)
"""By a thread: whom the host says it is a conversation with."""
DEFERRED_CALLS: Family[dict[str, str]] = Family("deferred:", dict[str, str])
"""By a thread: the tickets of its latest calls whose results were to come later, by the calls' ids."""
OPEN_READS: Family[tuple[Call, ...]] = Family("openreads:", tuple[Call, ...])
"""By a thread: its reads that have not ended, the oldest first."""
PRUNED_READS: Family[dict[str, float]] = Family("prunedreads:", dict[str, float])
"""By a thread: the tools whose reads a prune has dropped, each with the time of the latest."""
TURNS: Family[TurnProgress] = Family("turn:", TurnProgress)
"""By the message or request that a model is working on."""
OPEN_FORMS: Family[tuple[OpenForm, ...]] = Family("forms:", tuple[OpenForm, ...])
"""By a thread, the oldest first."""


def request_in(thread: str, request_digest: str) -> Register[CallRequest]:
    return CALL_REQUESTS(f"{request_digest}:{thread}")


def thread_of_request(key: str) -> str:
    return key.split(":", 2)[2]
