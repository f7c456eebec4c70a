"""The kinds of change that a step can make. Applying them in order gives the state, and nothing else does.

A fact is stored as an array that begins with its `tag`. So a tag never changes, and a new field goes at the end,
with a default. CONTRIBUTING.md says how to add a fact.
"""

from typing import Any, Literal, final

from msgspec import Struct
from msgspec.structs import replace

from htsm.core.records import (
    NARRATIVES_KEPT,
    Call,
    CallAnswerKept,
    CallState,
    Effect,
    FieldSource,
    Mail,
    Name,
    Object,
    SentMail,
    Share,
    Standing,
    Tracking,
)
from htsm.core.waiting import Hold
from htsm.wire.message import Fields


class _Fact(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    pass


class ObjectAdded(_Fact, frozen=True, tag="known"):
    """An ID became known."""

    object: Object


@final
class ObjectChanged(_Fact, frozen=True, tag="changed"):
    """One action was applied. `RETIRE` leaves a tombstone."""

    id: str
    verb: str
    fields: Fields = {}


@final
class OwnerOrRouteSet(_Fact, frozen=True, tag="located"):
    """An outside object gained an owner, or a folder for its mail. None leaves either as it is."""

    id: str
    owner: str | None = None
    route: str | None = None


class TimerPassed(_Fact, frozen=True, tag="timed"):
    """An object's timer of `after` seconds fell due. Whether or not it fired, it is not tried again."""

    id: str
    after: float


@final
class NarrativeLinked(_Fact, frozen=True, tag="narrated"):
    """The narrative of the mail with this number is from or about an object, so /status shows it there."""

    id: str
    mail: int


@final
class ObjectLearned(_Fact, frozen=True, tag="learned"):
    """A tool told of an object, in a call that began at `at`.

    `same` names the fields that it gave with the values that they had, and `dropped` those that are gone.
    """

    id: str
    tracking: Tracking | None
    tool: str = ""
    at: float = 0.0
    fields: Fields = {}
    same: tuple[str, ...] = ()
    dropped: tuple[str, ...] = ()


class CallStored(_Fact, frozen=True, tag="called"):
    """A write was let through, or a read was answered."""

    call: Call


class CallEnded(_Fact, frozen=True, tag="returned"):
    """The write with this number has moved to another state. One that failed is forgotten."""

    n: int
    state: CallState
    result: Any = None
    answer: CallAnswerKept = "none"
    pending: int | None = None
    parts: tuple[Any, ...] = ()
    deadline: float | None = None
    is_unclear: bool = False
    is_vague: bool = False


class CallFiled(_Fact, frozen=True, tag="filed"):
    """Under changed rules, the write with this number counts for further objects."""

    n: int
    ids: tuple[str, ...]
    subjects: tuple[str, ...]


class ShareTaken(_Fact, frozen=True, tag="counted"):
    """A call used some of a limit."""

    share: Share


class SharesMoved(_Fact, frozen=True, tag="recounted"):
    """More is known of whether the call with this number happened."""

    n: int
    standing: Standing


class LimitCleared(_Fact, frozen=True, tag="uncounted"):
    """A limit was removed, or is about to be counted afresh."""

    limit: str


class WordsHeard(_Fact, frozen=True, tag="heard"):
    """A thread's principal said something."""

    thread: str
    text: str


class ObjectSeen(_Fact, frozen=True, tag="shown"):
    """An object was shown to a thread. One that is minted in a thread needs no such fact."""

    thread: str
    id: str


class NameStored(_Fact, frozen=True, tag="named"):
    """A concept, a pointer or a handle was added to a thread, or given a new meaning."""

    name: Name


class NameUsed(_Fact, frozen=True, tag="used"):
    """A name was used, which puts off its expiry."""

    thread: str
    name: str


class NameForgotten(_Fact, frozen=True, tag="forgot"):
    """A name expired, or made room for a newer one."""

    thread: str
    name: str


class WorkHeld(_Fact, frozen=True, tag="waiting"):
    """Work was put on hold, or its hold changed."""

    hold: Hold


class HoldEnded(_Fact, frozen=True, tag="ended"):
    """Held work ran, or never will. `reason` says which."""

    n: int
    reason: str


class EffectQueued(_Fact, frozen=True, tag="queued"):
    """A delivery or a handler call is to be made after the commit."""

    effect: Effect


class EffectPostponed(_Fact, frozen=True, tag="delayed"):
    """An effect failed, or the operator asked for it again. With `due` None, it waits for the operator."""

    key: str
    n: int
    attempts: int
    due: float | None
    error: str | None


class EffectFinished(_Fact, frozen=True, tag="settled"):
    """An effect left the queue, done or given up. `path` is where a delivered message was written."""

    key: str
    path: str | None = None


class DeadlineSet(_Fact, frozen=True, tag="scheduled"):
    """A deadline was set, moved, or (None) cancelled."""

    key: str
    due: float | None


class MailReceived(_Fact, frozen=True, tag="received"):
    """A message, or the machine's own word to a local author, was put in /inbox."""

    mail: Mail


class MailRead(_Fact, frozen=True, tag="seen"):
    """The mail with these numbers was marked as read."""

    mail: tuple[int, ...]


class MailCompiled(_Fact, frozen=True, tag="compiled"):
    """A message was compiled. An `EffectQueued` beside this holds its text."""

    sent: SentMail


class MailAnswered(_Fact, frozen=True, tag="answered"):
    """A sent message got its answer, or failed. `mail` is the number of the answer."""

    id: str
    state: Literal["answered", "failed"]
    mail: int | None = None


class RegisterSet(_Fact, frozen=True, tag="set"):
    """A register took a JSON value, or (None) was removed."""

    key: str
    value: Any


ObjectFact = ObjectChanged | OwnerOrRouteSet | TimerPassed | NarrativeLinked | ObjectLearned
Fact = (
    ObjectAdded | ObjectFact | NameStored | NameUsed | NameForgotten | WorkHeld | HoldEnded | EffectQueued
    | EffectPostponed | EffectFinished | DeadlineSet | MailReceived | MailRead | MailCompiled | MailAnswered
    | RegisterSet | ObjectSeen | CallStored | CallEnded | ShareTaken | SharesMoved | LimitCleared | WordsHeard
    | CallFiled
)  # fmt: skip


def with_narrative(old: Object, mail: int) -> Object:
    return replace(old, narratives=(*old.narratives[1 - NARRATIVES_KEPT :], mail))


def apply_fact(old: Object, fact: ObjectFact, source: FieldSource, reuse: bool = False) -> Object:
    """The object after one fact about it.

    With `reuse`, the fields of `old` are changed in place. That is for a caller who alone has `old`, and keeps
    many changes to a wide object from each copying it.
    """
    if type(fact) is NarrativeLinked:
        return with_narrative(old, fact.mail)
    if type(fact) is ObjectChanged:
        fields, sources = (old.fields, old.sources) if reuse else (old.fields.copy(), old.sources.copy())
        for name, value in fact.fields.items():
            fields[name], sources[name] = value, source
        return replace(
            old,
            fields=fields,
            sources=sources,
            version=old.version + 1,
            retired=old.retired or fact.verb == "RETIRE",
            timers_passed=0.0 if "status" in fact.fields else old.timers_passed,
        )
    if type(fact) is ObjectLearned:
        fields = old.fields | fact.fields
        sources = old.sources | dict.fromkeys((*fact.fields, *fact.same), (fact.tool, fact.at, source[2]))
        for name in fact.dropped:
            fields.pop(name, None)
            sources.pop(name, None)
        version = old.version + bool(fact.fields or fact.dropped)
        return replace(
            old, fields=fields, sources=sources, version=version, tracking=fact.tracking or old.tracking
        )
    if type(fact) is OwnerOrRouteSet:
        return replace(old, owner=fact.owner or old.owner, route=fact.route or old.route)
    return replace(old, timers_passed=fact.after)
