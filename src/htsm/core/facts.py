"""The kinds of change that a step can make. The state is the fold of these and nothing else.

They are stored as arrays, so a new field goes at the end, with a default.
"""

from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from htsm.core.records import NARRATIVES_KEPT, Effect, FieldSource, Hold, Mail, Name, Object, SentMail
from htsm.wire.message import Fields


class _Fact(Struct, frozen=True, array_like=True, omit_defaults=True):
    pass


class ObjectAdded(_Fact, frozen=True, tag="known"):
    object: Object


class ObjectChanged(_Fact, frozen=True, tag="changed"):
    """One action was applied. `RETIRE` leaves a tombstone."""

    id: str
    verb: str
    fields: Fields = {}


class OwnerOrRouteSet(_Fact, frozen=True, tag="located"):
    id: str
    owner: str | None = None
    route: str | None = None


class TimerPassed(_Fact, frozen=True, tag="timed"):
    id: str
    after: float


class NarrativeLinked(_Fact, frozen=True, tag="narrated"):
    id: str
    mail: int


class NameStored(_Fact, frozen=True, tag="named"):
    name: Name


class NameUsed(_Fact, frozen=True, tag="used"):
    thread: str
    name: str


class NameForgotten(_Fact, frozen=True, tag="forgot"):
    thread: str
    name: str


class WorkHeld(_Fact, frozen=True, tag="held"):
    hold: Hold


class HoldEnded(_Fact, frozen=True, tag="ended"):
    n: int
    reason: str


class EffectQueued(_Fact, frozen=True, tag="queued"):
    effect: Effect


class EffectPostponed(_Fact, frozen=True, tag="delayed"):
    key: str
    n: int
    attempts: int
    due: float | None
    error: str | None


class EffectFinished(_Fact, frozen=True, tag="settled"):
    key: str
    path: str | None = None


class DeadlineSet(_Fact, frozen=True, tag="scheduled"):
    """A deadline was set, moved, or (None) cancelled."""

    key: str
    due: float | None


class MailReceived(_Fact, frozen=True, tag="received"):
    mail: Mail


class MailRead(_Fact, frozen=True, tag="seen"):
    mail: tuple[int, ...]


class MailCompiled(_Fact, frozen=True, tag="compiled"):
    sent: SentMail


class MailAnswered(_Fact, frozen=True, tag="answered"):
    id: str
    state: Literal["answered", "failed"]
    mail: int | None = None


class RegisterSet(_Fact, frozen=True, tag="set"):
    """A register took a JSON value, or (None) was removed."""

    key: str
    value: Any


ObjectFact = ObjectChanged | OwnerOrRouteSet | TimerPassed | NarrativeLinked
Fact = (
    ObjectAdded | ObjectFact | NameStored | NameUsed | NameForgotten | WorkHeld | HoldEnded | EffectQueued
    | EffectPostponed | EffectFinished | DeadlineSet | MailReceived | MailRead | MailCompiled | MailAnswered
    | RegisterSet
)  # fmt: skip


def apply_fact(old: Object, fact: ObjectFact, source: FieldSource) -> Object:
    """The object after one fact about it."""
    if isinstance(fact, ObjectChanged):
        return replace(
            old,
            fields=old.fields | fact.fields,
            sources=old.sources | dict.fromkeys(fact.fields, source),
            version=old.version + 1,
            retired=old.retired or fact.verb == "RETIRE",
            timers_passed=0.0 if "status" in fact.fields else old.timers_passed,
        )
    if isinstance(fact, NarrativeLinked):
        return replace(old, narratives=(*old.narratives[1 - NARRATIVES_KEPT :], fact.mail))
    if isinstance(fact, OwnerOrRouteSet):
        return replace(old, owner=fact.owner or old.owner, route=fact.route or old.route)
    return replace(old, timers_passed=fact.after)
