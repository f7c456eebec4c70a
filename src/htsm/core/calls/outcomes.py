"""Moving a write from state to state. One whose outcome is unknown waits in /pending until that is settled."""

from typing import Any

from htsm.core.calls import approvals, repeats, troubles
from htsm.core.calls.answers import CallVerdict
from htsm.core.calls.keys import subjects_of
from htsm.core.calls.states import MOVES, Event, Result
from htsm.core.calls.storing import call_in_brief, written_out
from htsm.core.draft import Draft
from htsm.core.facts import CallEnded, HoldEnded, SharesMoved, WorkHeld
from htsm.core.holds.ending import not_pending
from htsm.core.holds.explaining import RAN_SEVERAL_TIMES
from htsm.core.inputs import AbandonCall, Author, BeginCall, RenewLease, ResolveCall
from htsm.core.outcome import NOTHING, Outcome, Refusal
from htsm.core.records import OUTCOME_UNKNOWN, Call, standing_of
from htsm.core.waiting import OutcomeHold
from htsm.environment.durations import seconds
from htsm.remedies import Advice, remedy


def _author(call: Call) -> Author:
    return Author("model", "model", call.thread)


def can_move(call: Call, event: Event) -> bool:
    return event in MOVES[call.state]


def _close_request(draft: Draft, call: Call) -> None:
    """For a write that was in doubt. Whatever has been asked about the same call meanwhile was for its retry."""
    digest = call.approval.digest if call.approval else call.digest
    approvals.Request(draft, digest, call.thread).close("its write is done")


def move(draft: Draft, call: Call, event: Event, why: str, **kept: Any) -> int | None:
    """Gives the write's number in /pending, if it waits there now. `kept` holds further fields of `CallEnded`."""
    state = MOVES[call.state][event]
    if state == "done" and (call.state in OUTCOME_UNKNOWN or call.state == "dismissed"):
        _close_request(draft, call)
        troubles.note_found_done(draft, call)
    elif state == "unexplained" or state in OUTCOME_UNKNOWN:
        troubles.note_troubled(draft, call)
    if standing_of(state) != standing_of(call.state) and draft.environment.limits:
        draft.facts.append(SharesMoved(call.n, standing_of(state)))
    if state not in OUTCOME_UNKNOWN:
        draft.facts.append(CallEnded(call.n, state, **kept))
        if call.pending:
            draft.facts.append(HoldEnded(call.pending, why))
        return None
    n = call.pending or draft.next_number()
    detail = f"{written_out(call.tool, call.args)}\n{why}"
    hold = OutcomeHold(
        n, draft.now, call.n, _author(call), call_in_brief(call), detail, BeginCall(call.tool, call.args)
    )
    draft.facts += [WorkHeld(hold), CallEnded(call.n, state, pending=n, **kept)]
    return n


def may_run_again(draft: Draft, call: Call) -> bool:
    """Whether a run that leaves a write in doubt can be followed by another."""
    tool = draft.environment.entry_for(call.tool)
    return bool(tool and tool.idempotent and call.is_repeatable and not call.edit_of)


def unknown_verdict(draft: Draft, call: Call, n: int | None, why: str) -> CallVerdict:
    is_safe = may_run_again(draft, call)
    then = "It is safe to call again." if is_safe else "Do not repeat it. A person has to check first."
    return CallVerdict(
        "failed", "outcome_unknown", f"{call.tool} began, and nobody knows how it ended ({why}). {then}", n=n
    )


def supersede(draft: Draft, call: Call, result: Result) -> str:
    """A run of an idempotent write now stands for the earlier runs that left no more doubt than it does. If it is
    done, it stands for them all.

    It gives what the operator must then be told, if anything.
    """
    tool, moved = draft.environment.entry_for(call.tool), False
    may_replace = tool and tool.idempotent and result != "not_done"
    for other in draft.view.doubtful_writes(subjects_of(call)) if may_replace else ():
        is_covered = other.n < call.n or (other.n > call.n and result == "done")
        is_run = is_covered and other.digest == call.digest
        if not (is_run and repeats.is_for_the_same_person(draft.view, call.thread, other)):
            continue
        if (result != "unexplained" or other.state == "unexplained") and can_move(other, "ran_again"):
            move(draft, other, "ran_again", f"it ran again in entry {call.n}")
            moved = True
            if result == "done":
                _close_request(draft, other)
    if moved and result == "done" and call.state == "running":
        troubles.note_found_done(draft, call, is_known_in_its_thread=True)
    return f". {RAN_SEVERAL_TIMES}" * moved


def ticketed(draft: Draft, n: int, mark: str | None) -> Call | None:
    """The write that a ticket is for. After a restore, its number may be another's."""
    call = draft.view.call(n, with_result=False)
    if call and mark is not None and (call.thread, call.digest) != (draft.author.thread, mark):
        raise Refusal("bad_ticket", "This ticket is for another call. Finish each call with its own.")
    return call


def abandon(draft: Draft, input: AbandonCall) -> Outcome:
    call = ticketed(draft, input.call, input.mark)
    event: Event = "lease_ends" if input.gave_up is None else "cancel" if input.is_cancelled else "give_up"
    if call and call.state == "done" and input.gave_up is not None:
        draft.author = _author(call)
        troubles.note_found_done(draft, call)
        return Outcome("done", f"{call_in_brief(call)} ran, but its caller did not get the answer.")
    if call is None or not can_move(call, event):
        return NOTHING
    draft.author = _author(call)
    if may_run_again(draft, call) and call.state in ("running", "deferred") and event != "give_up":
        approvals.give_back(draft, call)
    lapsed = "the program that ran it has stopped" if call.runner else "its result did not come in time"
    why = lapsed if input.gave_up is None else f"{input.gave_up}, and it may still be running"
    deadline = {"give_up": call.deadline, "cancel": draft.now + seconds(draft.config.tools.patience)}.get(
        event
    )
    verdict = unknown_verdict(draft, call, move(draft, call, event, why, deadline=deadline), why)
    return Outcome("failed", f"{call_in_brief(call)}: {verdict.text}", verdict.code, n=verdict.n)


def renew(draft: Draft, input: RenewLease) -> Outcome:
    call = ticketed(draft, input.call, input.mark)
    if call is None or call.state not in ("running", "overdue") or call.deadline is None:
        return NOTHING
    draft.facts.append(
        CallEnded(call.n, call.state, pending=call.pending, deadline=draft.now + input.seconds)
    )
    return Outcome("done", f"{call_in_brief(call)} is still running.")


def resolve(draft: Draft, input: ResolveCall) -> Outcome:
    hold = draft.view.hold(input.n)
    if hold is None and draft.view.failed_effect(input.n) is None:
        raise not_pending(draft, input.n)
    call = draft.view.call(hold.entry) if hold and hold.reason == "outcome" else None
    if call is None:
        why = f"{input.n} is not a write whose outcome is unknown. "
        raise Refusal("not_unknown", Advice(why, remedy("pending"), " says what it waits for."))
    event: Event = "happened" if input.happened else "did_not_happen"
    if not can_move(call, event):
        why = (
            f"{input.n} is still running, so nobody can know yet how it ends. Its result will settle it. "
            "If it hangs, stop the program that runs it, and then resolve it."
        )
        raise Refusal("still_running", why)
    said = "it happened" if input.happened else "it did not happen"
    move(draft, call, event, f"the operator found that {said}")
    if input.happened:
        supersede(draft, call, "done")
    text = f"Resolved {input.n}, {call_in_brief(call)}: {said}."
    draft.tell(call.thread, text)
    return Outcome("done", text, n=input.n)
