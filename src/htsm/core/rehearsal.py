"""Running held work on a draft that is thrown away, to learn exactly what approving it would do."""

import itertools

from msgspec import Struct
from msgspec.structs import replace

from htsm.core import work
from htsm.core.acting import Approval
from htsm.core.draft import Draft, Entropy
from htsm.core.facts import ObjectChanged
from htsm.core.holds.placing import MustWait, WorkHistory
from htsm.core.outcome import Refusal
from htsm.core.view import View
from htsm.core.waiting import ApprovalHold, Hold
from htsm.wire.message import Fields


class Step(Struct, frozen=True):
    """One action on one object."""

    verb: str
    id: str
    before: Fields | None
    """None where the work itself makes the object, whose real ID is not chosen yet."""
    after: Fields


class Rehearsal(Struct, frozen=True):
    steps: tuple[Step, ...] = ()
    approvals: tuple[Approval, ...] = ()
    refusal: str | None = None
    """Why the work would be refused if it ran now."""


def _counting() -> Entropy:
    """The same work must give the same rehearsal each time."""
    calls = itertools.count()

    def entropy(size: int) -> bytes:
        from hashlib import shake_128

        return shake_128(b"%d" % next(calls)).digest(size)

    return entropy


def rehearse(view: View, hold: Hold, now: float) -> Rehearsal:
    if not isinstance(hold, ApprovalHold):
        return Rehearsal()
    draft, approvals = Draft(view, hold.author, now, _counting()), tuple[Approval, ...]()
    try:
        # With nothing granted, the work runs to its end and then names every approval that it needs.
        work.run(draft, hold.work, WorkHistory(replace(hold, grants=()), approved=True))
    except MustWait as wait:
        approvals = tuple(wait.approvals)
    except Refusal as refusal:
        return Rehearsal(refusal=refusal.outcome.text)
    steps, latest = [], dict[str, Fields]()
    for fact in draft.facts:
        if type(fact) is ObjectChanged:
            known = view.object(fact.id)
            before = latest.get(fact.id, known.fields if known else None)
            latest[fact.id] = (before or {}) | fact.fields
            steps.append(Step(fact.verb, fact.id, before, latest[fact.id]))
    return Rehearsal(tuple(steps), approvals)
