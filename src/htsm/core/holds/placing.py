"""Putting work on hold, and taking it off."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from htsm.core import deadlines, origins
from htsm.core.acting import Approval, in_full
from htsm.core.draft import Draft
from htsm.core.facts import DeadlineSet, HoldEnded
from htsm.core.holds import confirming, waits
from htsm.core.inputs import Act, Author, Mint, Receive, ReleaseHold, Send, Work
from htsm.core.mail.sending import summarise
from htsm.core.names import concepts, spelling
from htsm.core.names.grounding import Grounding
from htsm.core.outcome import Refusal
from htsm.core.records import Object
from htsm.core.retry_keys import digest
from htsm.core.waiting import (
    ApprovalHold,
    Hold,
    PointerHold,
    QueueHold,
    ReadBackHold,
    StalledHold,
    WorkHold,
    pointers_of,
)
from htsm.environment.durations import seconds
from htsm.wire.message import Action

_MOST_KEYS = 50
_REPEATS = "This repeats request"


class WorkHistory(Struct, frozen=True, gc=False):
    """What has happened to a piece of work before this attempt at it."""

    hold: WorkHold | None = None
    """Its hold, if it has waited before."""
    approved: bool = False
    key: str | None = None
    """The register of its retry key."""

    @property
    def granted(self) -> tuple[str, ...]:
        return (
            self.hold.grants if self.approved and isinstance(self.hold, ApprovalHold | ReadBackHold) else ()
        )

    def grounding(self, draft: Draft) -> Grounding:
        hold = self.hold
        return (
            Grounding(draft, hold, dict(hold.resolved_ids), dict(hold.doubts)) if hold else Grounding(draft)
        )


class MustWait(Exception):
    """The work cannot run yet."""

    def __init__(
        self, grounding: Grounding, behind: int | None = None, approvals: Sequence[Approval] = ()
    ) -> None:
        self.grounding, self.behind, self.approvals = grounding, behind, approvals


def require_ready(
    draft: Draft, grounding: Grounding, history: WorkHistory, approvals: Sequence[Approval] = ()
) -> None:
    """Raise MustWait if the work has a pointer, or its author has earlier work held on the same target.

    `approvals` are those that it is known to need later, so that a repeat is noticed before it queues.
    """
    if grounding.pointers:
        raise MustWait(grounding)
    if history.approved or not draft.view.has_holds():
        return
    author = draft.author.key
    for target in _lanes(draft.author, grounding):
        earlier = draft.view.waiting(waits.on_target(author, target), limit=1)
        if earlier and (history.hold is None or earlier[0] < history.hold.n):
            raise MustWait(grounding, earlier[0], approvals)


def _lanes(author: Author, grounding: Grounding) -> tuple[str, ...]:
    """The targets that work queues on. Rules' steps keep their order for each object that set them off."""
    suffix = f" for {author.about}" if author.about else ""
    return tuple(dict.fromkeys(target + suffix for target in grounding.targets))


def require_approved(
    draft: Draft, grounding: Grounding, approvals: Sequence[Approval], history: WorkHistory
) -> None:
    """Raise MustWait unless the operator has approved each of these steps, and each ID that is in doubt."""
    if grounding.doubts:
        approvals = [*(_settling(draft, id, why) for id, why in grounding.doubts.items()), *approvals]
    granted = history.granted
    for approval in approvals:
        if approval.grant not in granted:
            raise MustWait(grounding, approvals=approvals)


def _settling(draft: Draft, id: str, doubt: str) -> Approval:
    known = draft.view.object(id)
    # A sender is told why its mail waits, and the cache is not for it to read.
    if known and known.fields and (known.memory == "inventory" or draft.author.role != "sender"):
        doubt += f". {id} has{in_full(Action('', '', known.fields)).removeprefix('  :')}"
    return Approval(f"doubt:{id}", f"{doubt}.", id)


def parts_of(work: Work) -> tuple[tuple[Action, ...], str]:
    """Its actions and its narrative."""
    if isinstance(work, Receive):
        return work.message.actions, work.message.narrative
    if isinstance(work, Act):
        return work.actions, ""
    return (work.action,) if work.action else (), "" if isinstance(work, Mint) else work.narrative


def _summary(work: Work, author: Author) -> str:
    summary = f"{f'send to {work.to}: ' if isinstance(work, Send) else ''}{summarise(*parts_of(work))}"
    return f"{summary} (for {author.about})" if author.about and author.about not in summary else summary


def _detail(work: Work, approvals: Sequence[Approval]) -> str:
    lines = [approval.detail for approval in approvals]
    actions, narrative = parts_of(work)
    described = sum(approval.subject is not None for approval in approvals)
    # An approval lets the whole of the work run, so the approver is shown every action.
    if approvals and (not described or described < len(actions)):
        lines += [*map(in_full, actions), *filter(None, [narrative])]
    return "\n".join(lines)


def repeat_note(hold: Hold) -> str | None:
    """The line which says that an earlier request asks for the same."""
    return hold.detail.partition("\n")[0] if hold.detail.startswith(_REPEATS) else None


def request(hold: ApprovalHold) -> object:
    """What approving a hold allows, and what the approver is shown of it."""
    return hold.grants, hold.detail.partition("\n")[2] if hold.detail.startswith(_REPEATS) else hold.detail


def _earlier_request(draft: Draft, mark: str | None, old: Hold | None) -> WorkHold | None:
    """The thread's first hold that asks to have the same thing approved."""
    numbers = draft.view.waiting(waits.on_repeat(draft.author.thread, mark), limit=1) if mark else ()
    holds = (draft.view.hold(n) for n in numbers if old is None or n < old.n)
    return next((hold for hold in holds if isinstance(hold, WorkHold)), None)


def place(draft: Draft, work: Work, wait: MustWait, history: WorkHistory) -> tuple[WorkHold, bool]:
    """Put work on hold, or update what it waits for. Also says if it was taken for a request that already waits."""
    author, old, grounding = draft.author, history.hold, wait.grounding
    # Each sender is asked in turn, and then the operator.
    unasked = [each for each in wait.approvals if each.sender and each.grant not in history.granted]
    to_confirm = [each for each in unasked if each.sender == unasked[0].sender]
    asked = to_confirm or [each for each in wait.approvals if not each.sender]
    detail = _detail(work, asked)
    subjects = [approval.subject for approval in asked if approval.subject]
    mark = digest(subjects) if subjects else None
    if earlier := _earlier_request(draft, mark, old):
        # Each message is owed its own answer, and each rule's step is a separate consequence.
        commanded = author.role in ("operator", "model") and earlier.author.key == author.key
        if old is None and commanded and earlier.detail == detail:
            if history.key and len(earlier.more_keys) < _MOST_KEYS:
                draft.put_hold(replace(earlier, more_keys=(*earlier.more_keys, history.key)))
            return earlier, True
        detail = f"{_REPEATS} {earlier.n}.\n{detail}"
    elif old and (note := repeat_note(old)):
        # It matters most once the other has been approved.
        detail = f"{note}\n{detail}"
    limit = draft.config.hold_limit
    if old is None and is_full(draft):
        raise Refusal(
            "hold_limit",
            f"{author.name} already has {limit} pieces of work on hold (config.hold_limit), so this one is not "
            "kept. When some have been released or denied, send it again as a new message.",
            pointers=grounding.pointers,
        )
    watched = [draft.view.object(approval.id) for approval in wait.approvals if approval.id]
    # Later work does not queue behind an approval for an action. It runs, and so voids the approval.
    voidable = bool(watched) and not isinstance(work, Send)
    shared: dict[str, Any] = {
        **_shared(draft, work, history, detail),
        "resolved_ids": grounding.resolved_ids,
        "doubts": grounding.doubts,
        "queued_targets": () if voidable else _lanes(author, grounding),
    }
    versions = {target.id: target.version for target in watched if target}
    hold: WorkHold
    if grounding.pointers:
        hold = PointerHold(**shared, pointers=tuple(grounding.pointers))
    elif wait.behind:
        hold = QueueHold(**shared, versions=versions, mark=mark, behind=wait.behind)
    elif to_confirm:
        question, sender = "\n".join(each.detail for each in to_confirm), to_confirm[0].sender or ""
        confirmed = (each.grant for each in wait.approvals if each.sender and each.grant in history.granted)
        hold = ReadBackHold(
            **shared, versions=versions, mark=mark, grants=(*confirmed, *(each.grant for each in to_confirm)),
            question=question, sender=sender, is_numbered=confirming.needs_number(draft, sender),
            message=confirming.ask(draft, shared["n"], sender, question),
        )  # fmt: skip
    else:
        grants = tuple(approval.grant for approval in wait.approvals)
        hold = ApprovalHold(**shared, versions=versions, mark=mark, grants=grants)
    _store(draft, hold, old)
    if old is None and not concepts.is_private(draft):
        concepts.mention(draft, {spelling.canonical(name): hold.summary for name in pointers_of(hold)[:32]})
    return hold, False


def stall(draft: Draft, work: Work, why: str, history: WorkHistory, watched: Object | None = None) -> Hold:
    """Keep a rule's step that was refused. A change to `watched` has it tried again."""
    versions = {watched.id: watched.version} if watched else {}
    hold = StalledHold(**_shared(draft, work, history, why), versions=versions)
    if old := history.hold:
        hold = replace(hold, resolved_ids=old.resolved_ids, doubts=old.doubts)
    _store(draft, hold, old)
    return hold


def _shared(draft: Draft, work: Work, history: WorkHistory, detail: str) -> dict[str, Any]:
    """The fields that held work keeps through every kind of waiting."""
    old = history.hold
    n, at, entry = (old.n, old.at, old.entry) if old else (draft.next_number(), draft.now, draft.entry)
    return {
        "n": n, "at": at, "entry": entry, "author": draft.author, "summary": _summary(work, draft.author),
        "detail": detail, "work": work, "key": history.key, "more_keys": old.more_keys if old else (),
    }  # fmt: skip


def expires(hold: Hold) -> bool:
    """A rule's step completes a change that stands, so it waits for good unless it only asks for leave."""
    return hold.author.role != "rule" or (isinstance(hold, ApprovalHold | ReadBackHold) and not hold.doubts)


def _store(draft: Draft, hold: WorkHold, old: WorkHold | None) -> None:
    if old is None:
        origins.pass_to_hold(draft, hold.n)
    if hold != old:
        draft.put_hold(hold)
    if expires(hold) and (old is None or not expires(old)):
        draft.facts.append(expiry(draft, hold))
    if old:
        left = tuple(target for target in old.queued_targets if target not in hold.queued_targets)
        _wake_next(draft, replace(old, queued_targets=left))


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
    origins.forget_hold(draft, hold.n)
    _wake_next(draft, hold)


def _wake_next(draft: Draft, hold: Hold) -> None:
    for target in hold.queued_targets if isinstance(hold, WorkHold) else ():
        for n in draft.view.waiting(waits.on_target(hold.author.key, target), hold.n, 1):
            draft.follow(ReleaseHold(n))
