"""Putting work on hold, and taking it off."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from htsm.core import deadlines
from htsm.core.acting import Approval
from htsm.core.draft import Draft
from htsm.core.facts import DeadlineSet, HoldEnded, WorkHeld
from htsm.core.holds import waits
from htsm.core.inputs import Act, Mint, ReleaseHold, Send, Work
from htsm.core.mail.sending import summarise
from htsm.core.names import concepts, spelling
from htsm.core.names.grounding import Grounding
from htsm.core.outcome import Refusal
from htsm.core.records import Hold
from htsm.environment.durations import seconds


class WorkHistory(Struct, frozen=True):
    """What has happened to a piece of work before this attempt at it."""

    hold: Hold | None = None
    """Its hold, if it has waited before."""
    approved: bool = False
    key: str | None = None
    """The register of its retry key."""

    def grounding(self, draft: Draft) -> Grounding:
        return Grounding(draft, dict(self.hold.resolved_ids) if self.hold else {})


class MustWait(Exception):
    """The work cannot run yet."""

    def __init__(
        self, grounding: Grounding, behind: int | None = None, approvals: Sequence[Approval] = ()
    ) -> None:
        self.grounding, self.behind, self.approvals = grounding, behind, approvals


def require_ready(draft: Draft, grounding: Grounding, history: WorkHistory) -> None:
    """Raise MustWait if the work has a pointer, or its author has earlier work held on the same target."""
    if grounding.pointers:
        raise MustWait(grounding)
    if history.approved:
        return
    author = draft.author.key
    for target in grounding.targets:
        earlier = draft.view.waiting(waits.on_target(author, target), limit=1)
        if earlier and (history.hold is None or earlier[0] < history.hold.n):
            raise MustWait(grounding, behind=earlier[0])


def require_approved(grounding: Grounding, approvals: Sequence[Approval], history: WorkHistory) -> None:
    granted = history.hold.grants if history.hold and history.approved else ()
    if any(approval.grant not in granted for approval in approvals):
        raise MustWait(grounding, approvals=approvals)


def _summary(work: Work) -> str:
    if isinstance(work, Act):
        return summarise(work.actions)
    if isinstance(work, Mint):
        return summarise((work.action,))
    if isinstance(work, Send):
        return f"send to {work.to}: {summarise((work.action,) if work.action else (), work.narrative)}"
    return summarise(work.message.actions, work.message.narrative)


def place(draft: Draft, work: Work, wait: MustWait, history: WorkHistory) -> Hold:
    """Put work on hold. If it was held already, update what it waits for."""
    author, old, grounding = draft.author, history.hold, wait.grounding
    limit = draft.config.hold_limit
    if old is None and is_full(draft):
        raise Refusal(
            "hold_limit",
            f"{author.name} already has {limit} pieces of work on hold (config.hold_limit), so this one is not "
            "kept. When some have been released or denied, send it again as a new message.",
            pointers=grounding.pointers,
        )
    watched = [draft.view.object(approval.id) for approval in wait.approvals if approval.id]
    hold = Hold(
        n=old.n if old else draft.next_number(),
        at=old.at if old else draft.now,
        entry=old.entry if old else draft.entry,
        author=author,
        work=work,
        summary=_summary(work),
        reason="pointer" if grounding.pointers else "approval" if wait.approvals else "queue",
        detail="\n".join(approval.detail for approval in wait.approvals),
        pointers=tuple(grounding.pointers),
        resolved_ids=grounding.resolved_ids,
        # Later work does not queue behind an approval for an object. It runs, and so voids the approval.
        queued_targets=() if watched else tuple(dict.fromkeys(grounding.targets)),
        grants=tuple(approval.grant for approval in wait.approvals),
        versions={target.id: target.version for target in watched if target},
        behind=wait.behind,
        key=history.key,
    )
    if hold != old:
        draft.facts.append(WorkHeld(hold))
    if old is None:
        draft.facts.append(expiry(draft, hold))
        concepts.mention(draft, {spelling.canonical(name): hold.summary for name in hold.pointers[:32]})
    else:
        _wake_next(
            draft, replace(old, queued_targets=tuple(set(old.queued_targets) - set(hold.queued_targets)))
        )
    return hold


def is_full(draft: Draft) -> bool:
    """Whether the author has as much work on hold as it may."""
    author = draft.author
    return author.role != "rule" and draft.view.has_waiting(
        waits.on_author(author.key), draft.config.hold_limit
    )


def expiry(draft: Draft, hold: Hold) -> DeadlineSet:
    return DeadlineSet(deadlines.for_hold(hold.n), draft.now + seconds(draft.config.hold_ttl))


def end(draft: Draft, hold: Hold, reason: str) -> None:
    draft.facts += [HoldEnded(hold.n, reason), DeadlineSet(deadlines.for_hold(hold.n), None)]
    _wake_next(draft, hold)


def _wake_next(draft: Draft, hold: Hold) -> None:
    for target in hold.queued_targets:
        for n in draft.view.waiting(waits.on_target(hold.author.key, target), hold.n, 1):
            draft.follow(ReleaseHold(n))
