"""Each kind of waiting, as a record of its own. A *hold* is any of them, and has a number in /pending.

They are stored as arrays that begin with their tag, so a new field goes at the end, with a default.
"""

from typing import ClassVar, Literal

from msgspec import Struct

from htsm.core.inputs import Author, BeginCall, Work

Reason = Literal["pointer", "approval", "confirm", "queue", "stalled", "outcome"]


class _Hold(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    reason: ClassVar[Reason]
    """Its kind in /pending."""
    n: int
    at: float
    entry: int
    author: Author
    summary: str
    detail: str


class _HeldWork(_Hold, frozen=True):
    """Work keeps its number when it goes from one kind of waiting to another."""

    work: Work
    resolved_ids: dict[str, str] = {}
    """The ID that each reference meant when the work arrived, or was bound to since."""
    doubts: dict[str, str] = {}
    """The IDs that its author may not have meant, each with the reason. They make it wait for approval."""
    queued_targets: tuple[str, ...] = ()
    """Its author's later work on any of these targets queues behind it."""
    key: str | None = None
    """The key of the register that holds the answer for its retry key."""
    more_keys: tuple[str, ...] = ()
    """Like `key`, for the repeats that were taken to be this same request."""


class PointerHold(_HeldWork, frozen=True, tag="pointer"):
    """Work that names something unknown."""

    reason = "pointer"
    pointers: tuple[str, ...] = ()


class _Watching(_HeldWork, frozen=True):
    versions: dict[str, int] = {}
    """The objects that it is about, with their versions. A change to one voids it."""


class StalledHold(_Watching, frozen=True, tag="stalled"):
    """A rule's step that was refused. The operator can try it again or give it up."""

    reason = "stalled"


class QueueHold(_Watching, frozen=True, tag="queue"):
    """Work behind its author's earlier work on the same target."""

    reason = "queue"
    mark: str | None = None
    """A digest of what it will ask to have approved, by which a repeat is noticed."""
    behind: int = 0


class ApprovalHold(_Watching, frozen=True, tag="approval"):
    """Work that waits for the operator's approval."""

    reason = "approval"
    mark: str | None = None
    grants: tuple[str, ...] = ()
    """The exact steps that approving it would allow."""


class ReadBackHold(_Watching, frozen=True, tag="readback"):
    """Work that waits for a yes from the sender whose mail a model took its values from."""

    reason = "confirm"
    mark: str | None = None
    grants: tuple[str, ...] = ()
    question: str = ""
    sender: str = ""
    message: str = ""
    """The `id` of the mail that asked."""
    is_numbered: bool = False
    """Its answer has to name it."""


class CallApprovalHold(_Hold, frozen=True, tag="call"):
    """A tool call that waits for the operator's approval."""

    reason = "approval"
    work: BeginCall
    digest: str
    """Its request's."""
    objects: tuple[str, ...] = ()
    """Each key in it, after its place."""
    is_by_approval: bool = True
    """The tool's own `approval` asks for it."""


class CallConfirmHold(_Hold, frozen=True, tag="confirm"):
    """A tool call that waits for a yes from its thread's principal."""

    reason = "confirm"
    work: BeginCall
    digest: str
    question: str
    outer_threads: tuple[str, ...] = ()
    """For a sub-agent's call, the threads of the calls that it runs inside. Their hosts may answer too."""


class OutcomeHold(_Hold, frozen=True, tag="outcome"):
    """A write that began, until the operator says how it ended. Its `entry` is the write's number."""

    reason = "outcome"
    work: BeginCall


WorkHold = PointerHold | StalledHold | QueueHold | ApprovalHold | ReadBackHold
QuestionHold = ReadBackHold | CallConfirmHold
RequestHold = CallApprovalHold | CallConfirmHold
CallHold = RequestHold | OutcomeHold
Hold = WorkHold | CallHold

_WORDS = {"queue": "earlier work", "stalled": "retry", "confirm": "confirmation"}


def waits_for(hold: Hold) -> str:
    """In a few words."""
    return ", ".join(hold.pointers) if isinstance(hold, PointerHold) else _WORDS.get(hold.reason, hold.reason)


def pointers_of(hold: Hold) -> tuple[str, ...]:
    return hold.pointers if isinstance(hold, PointerHold) else ()


def watched_by(hold: Hold) -> dict[str, int]:
    return hold.versions if isinstance(hold, _Watching) else {}


def resolved_in(hold: Hold) -> dict[str, str]:
    return hold.resolved_ids if isinstance(hold, _HeldWork) else {}
