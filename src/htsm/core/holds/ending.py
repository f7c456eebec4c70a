"""The ends of held work: release, approval, denial, expiry. Its author is told."""

import contextlib

from msgspec.structs import replace

from htsm.core import effects, origins
from htsm.core.calls import approvals
from htsm.core.calls.taking_back import take_back
from htsm.core.draft import Draft
from htsm.core.holds import denials, placing, waits
from htsm.core.holds.explaining import explain, how_to_resolve
from htsm.core.holds.placing import WorkHistory
from htsm.core.inputs import (
    MAIN,
    Act,
    Approve,
    Cause,
    Confirm,
    Deny,
    DropHold,
    Receive,
    ReleaseHold,
    Request,
    RetryEffect,
)
from htsm.core.mail.sending import notify, post
from htsm.core.outcome import NOTHING, Outcome, Refusal
from htsm.core.readers import sender_of
from htsm.core.registers import BROKEN_FILE, CALL_REQUESTS, HOLD_ENDINGS, RETRY_KEYS, UNANSWERED
from htsm.core.waiting import (
    ApprovalHold,
    Hold,
    PointerHold,
    QueueHold,
    ReadBackHold,
    RequestHold,
    StalledHold,
    WorkHold,
    pointers_of,
)
from htsm.core.work import attempt
from htsm.remedies import Advice, remedy
from htsm.wire.message import Action


def not_pending(draft: Draft, n: int) -> Refusal:
    if (broken := draft.view.get(BROKEN_FILE)) and broken.n == n:
        return Refusal(
            "bad_environment", f"{n} ends only when the environment file is mended. htsm check says how."
        )
    ending = draft.view.get(HOLD_ENDINGS(n))
    why = f"{n} is no longer pending: {ending}." if ending else f"Nothing is pending as {n}."
    if any(each.n == n and each.state == "approved" for each in draft.view.family(CALL_REQUESTS).values()):
        return Refusal(
            "not_pending", Advice(f"{why} Its call has not run, and ", remedy("revoke", n=n), " stops it.")
        )
    return Refusal("not_pending", Advice(f"{why} ", remedy("pending"), " lists what is."))


def _remember(draft: Draft, hold: WorkHold, outcome: Outcome) -> None:
    """Store how the work ended under its retry key, so that a retry is told that and not "held"."""
    for key in filter(None, (hold.key, *hold.more_keys)):
        register = RETRY_KEYS(key.removeprefix(RETRY_KEYS.prefix))
        if first := draft.view.get(register):
            draft.set_register(register, replace(first, outcome=outcome))


def _tell_author(draft: Draft, hold: Hold, outcome: Outcome) -> None:
    if isinstance(hold.work, Receive):
        if outcome.verdict != "done":
            notify(draft, hold.work.message, outcome)
    else:
        role = hold.author.role
        private = role == "rule" or (role == "operator" and draft.environment.hides_objects)
        draft.tell(MAIN if private else hold.author.thread, outcome.text)


def _run(draft: Draft, hold: WorkHold, approved: bool, by: str = "The operator approved") -> Outcome:
    draft.author, draft.approved, draft.origin = hold.author, approved, origins.of_hold(draft, hold)
    outcome = attempt(draft, hold.work, WorkHistory(hold, approved, hold.key))
    if outcome.verdict == "held":
        if outcome.code == "approval" and hold.reason != "approval" and isinstance(hold.work, Receive):
            notify(draft, hold.work.message, outcome)
        return outcome if draft.facts or approved or hold.reason == "stalled" else NOTHING
    ran = outcome.verdict == "done"
    how = "approved" if approved else "released"
    placing.end(draft, hold, f"it was {how}" if ran else f"it was {how}, and then refused")
    # The entry is filed under the work's own author, so only its text can say that the operator approved.
    lead = f"{by} {hold.n}" if approved else f"Released {hold.n}"
    refused = "" if ran else f" ({hold.summary}), but it is refused"
    outcome = replace(outcome.retold(f"{lead}{refused}: "), n=hold.n)
    _remember(draft, hold, outcome)
    if not ran or (approved and hold.author.role == "model"):
        _tell_author(draft, hold, outcome)
    return outcome


def release(draft: Draft, input: ReleaseHold) -> Outcome:
    hold = draft.view.hold(input.n)
    return _run(draft, hold, approved=False) if isinstance(hold, PointerHold | QueueHold) else NOTHING


def retry(draft: Draft, input: RetryEffect) -> Outcome:
    """Try a stalled step again, or else a failed delivery or handler call."""
    hold = draft.view.hold(input.n)
    if not isinstance(hold, StalledHold):
        return effects.retry(draft, input)
    # The operator's word starts a new chain, whatever limit stopped the last.
    cause = hold.author.cause and Cause(hold.author.cause.sender, hold.author.cause.id)
    return _run(draft, replace(hold, author=replace(hold.author, cause=cause)), approved=False)


def expire(draft: Draft, n: int) -> Outcome:
    hold = draft.view.hold(n)
    if hold and not placing.expires(hold):
        return Outcome("done", f"Held work {n} is a rule's step, and goes on waiting.", n=n)
    return drop(draft, DropHold(n, "expired", f"it expired after {draft.config.hold_ttl}"))


def approve(draft: Draft, input: Approve) -> Outcome:
    hold = draft.view.hold(input.n)
    if hold is None:
        if draft.view.failed_effect(input.n):
            why = f"{input.n} failed, and needs no approval. Use "
            raise Refusal("not_approval", Advice(why, remedy("retry", n=input.n), "."))
        raise not_pending(draft, input.n)
    if isinstance(hold, RequestHold):
        draft.author = hold.author
        return approvals.approve(draft, hold, input)
    if input.edit or input.always:
        raise Refusal(
            "bad_option",
            f"--set and --always are for tool calls that wait for approval, and {hold.n} is none.",
        )
    if isinstance(hold, ReadBackHold):
        return _run(draft, hold, approved=True)
    if not isinstance(hold, ApprovalHold):
        waiting = explain(draft, hold, "operator")
        raise Refusal(
            "not_approval",
            Advice(f"{hold.n} is not waiting for approval. ", Advice(waiting.text, also=waiting.remedies)),
            pointers=waiting.pointers,
            suggestions=waiting.suggestions,
        )
    for id, version in hold.versions.items() if waits.is_rules_request(hold) else ():
        if (known := draft.object(id)) and known.version != version and not _asks_the_same(draft, hold):
            return _try_afresh(draft, hold, f"{id} changed while the approval waited")
    return _run(draft, hold, approved=True)


def confirm(draft: Draft, input: Confirm) -> Outcome:
    """The answer of a thread's principal. Its author is their own mail, or their host."""
    hold, author = draft.view.hold(input.n), draft.author
    if hold is None and not input.yes and take_back(draft, input.n, approvals.DECLINED, author.thread):
        return Outcome("done", f"The user took back the yes to {input.n}.", n=input.n)
    if not (isinstance(hold, ReadBackHold) and hold.sender in (author.name, sender_of(author.thread))):
        return approvals.confirm(draft, input)
    draft.set_register(UNANSWERED(hold.sender), None)
    if input.yes:
        outcome = _run(draft, hold, approved=True, by=f"{hold.sender} confirmed")
        is_done = outcome.verdict in ("done", "held")
        words = (
            "Thank you. That is confirmed."
            if is_done
            else "Thank you. It cannot be done now, so nothing has changed."
        )
    else:
        outcome = Outcome("done", _drop(draft, hold, "denied", f"{hold.sender} declined it"), n=hold.n)
        words = "I have left that undone. Please tell me what is wrong."
    if author.cause and not input.goes_on:
        decider, draft.author = draft.author, author
        with contextlib.suppress(Refusal):  # The answer counts even if nothing more can be sent.
            post(
                draft,
                author.name,
                (Action("NOTIFY", author.name),),
                words,
                cause=author.cause,
                reply_to=author.cause.id,
            )
        draft.author = decider
    return outcome


def _drop(draft: Draft, hold: Hold, code: str, reason: str, tell: bool = True) -> str:
    if hold.reason == "outcome":
        raise Refusal("outcome_unknown", how_to_resolve(hold.n))
    if isinstance(hold, RequestHold):
        approvals.note_ending(draft, hold, code, reason)
    placing.end(draft, hold, reason)
    text = f"Held work {hold.n} ({hold.summary}) will not run: {reason.rstrip('.')}."
    outcome = Outcome("refused", text, code, n=hold.n, pointers=pointers_of(hold))
    if isinstance(hold, WorkHold):
        _remember(draft, hold, outcome)
    if tell:
        decider, draft.author = draft.author, hold.author
        _tell_author(draft, hold, outcome)
        draft.author = decider
    return text


def _is_overtaken(hold: Hold) -> bool:
    """Whether a rule's void step only asked to move its own object, which has since moved on."""
    on_itself = isinstance(hold.work, Act) and all(
        action.target == hold.author.about for action in hold.work.actions
    )
    # A hold that an earlier version stored does not say which object set it off.
    return hold.reason != "stalled" and (on_itself or hold.author.about is None)


def _asks_the_same(draft: Draft, hold: ApprovalHold) -> bool:
    """Whether a rule's step would show the approver the same values now. If so, it keeps its number."""
    mark, decider = draft.mark(), draft.author
    draft.author = hold.author
    outcome = attempt(draft, hold.work, WorkHistory(hold), optional=True)
    now = draft.hold(hold.n) if outcome.code == "approval" else None
    draft.undo(mark)
    draft.author = decider
    return isinstance(now, ApprovalHold) and placing.request(now) == placing.request(hold)


def _try_afresh(draft: Draft, hold: Hold, reason: str) -> Outcome:
    """Nobody else would ask again, and whoever can touch an object must not be able to cancel a consequence."""
    assert not isinstance(hold.work, Receive)
    placing.end(draft, hold, reason)
    again = Request(hold.author, hold.work, tie="optional" if _is_overtaken(hold) else None)
    draft.then.append(replace(again, origin=origins.of_hold(draft, hold)))
    text = f"Held work {hold.n} ({hold.summary}) is void, and its rule is tried afresh: {reason}."
    return Outcome("refused", text, "void", n=hold.n)


def drop(draft: Draft, input: DropHold) -> Outcome:
    hold = draft.view.hold(input.n)
    if hold is None:
        return NOTHING
    is_void = input.code == "void" and waits.is_rules_request(hold)
    if is_void and isinstance(hold, ApprovalHold) and _asks_the_same(draft, hold):
        return NOTHING
    if input.code in ("void", "rebound") and hold.author.role == "rule":
        return _try_afresh(draft, hold, input.reason)
    return Outcome("refused", _drop(draft, hold, input.code, input.reason), input.code, n=hold.n)


def deny(draft: Draft, input: Deny) -> Outcome:
    if hold := draft.view.hold(input.n):
        reason = f"the operator denied it{f': {input.reason}' if input.reason else ''}"
        text = _drop(draft, hold, "denied", reason, hold.author.role != "operator")
        draft.origin = origins.of_denial(draft, hold)
        denials.follow_denial(draft, hold, input)
        return Outcome("done", text, n=hold.n)
    if effect := draft.view.failed_effect(input.n):
        return effects.abandon(draft, effect)
    raise not_pending(draft, input.n)
