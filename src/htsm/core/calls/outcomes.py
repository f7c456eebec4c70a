"""Writes whose outcome is unknown. Each waits in /pending until the operator says how it ended."""

from htsm.core.calls.answers import CallVerdict
from htsm.core.calls.learning import make_stale
from htsm.core.calls.storing import call_in_brief, written_out
from htsm.core.draft import Draft
from htsm.core.facts import CallEnded, HoldEnded, WorkHeld
from htsm.core.holds.ending import not_pending
from htsm.core.inputs import AbandonCall, Author, BeginCall, ResolveCall
from htsm.core.outcome import NOTHING, Outcome, Refusal
from htsm.core.records import Call, Hold
from htsm.remedies import Advice, remedy


def _author(call: Call) -> Author:
    return Author("model", "model", call.thread)


def flag(draft: Draft, call: Call, why: str) -> CallVerdict:
    """A write has ended, and nobody knows how."""
    n = call.pending or draft.next_number()
    hold = Hold(
        n, draft.now, call.n, _author(call), BeginCall(call.tool, call.args), call_in_brief(call), "outcome",
        f"{written_out(call.tool, call.args)}\n{why}",
    )  # fmt: skip
    draft.facts += [WorkHeld(hold), CallEnded(call.n, "unknown", pending=n)]
    make_stale(draft, call.ids)
    supersede(draft, call)
    tool = draft.environment.tools.get(call.tool)
    then = (
        "It is safe to call again."
        if tool and tool.idempotent
        else "Do not repeat it. A person has to check first."
    )
    text = f"{call.tool} began, and nobody knows how it ended ({why}). {then}"
    return CallVerdict("failed", "outcome_unknown", text, n=n)


def finish(draft: Draft, call: Call, ended: CallEnded, reason: str = "its result arrived") -> None:
    draft.facts.append(ended)
    if call.state == "unknown" and call.pending:
        draft.facts.append(HoldEnded(call.pending, reason))


def supersede(draft: Draft, call: Call) -> None:
    """An idempotent write has run again, and now stands for the earlier runs whose outcome was unknown."""
    tool = draft.environment.tools.get(call.tool)
    for earlier in draft.view.unfinished_writes(call.ids) if tool and tool.idempotent else ():
        if earlier.state == "unknown" and earlier.digest == call.digest and earlier.n != call.n:
            finish(draft, earlier, CallEnded(earlier.n, "failed"), f"it ran again in entry {call.n}")


def abandon(draft: Draft, input: AbandonCall) -> Outcome:
    call = draft.view.call(input.call)
    if call is None or call.state != "running":
        return NOTHING
    draft.author = _author(call)
    verdict = flag(draft, call, "the program that ran it has stopped")
    return Outcome("failed", f"{call_in_brief(call)}: {verdict.text}", verdict.code, n=verdict.n)


def resolve(draft: Draft, input: ResolveCall) -> Outcome:
    hold = draft.view.hold(input.n)
    if hold is None and draft.view.failed_effect(input.n) is None:
        raise not_pending(draft, input.n)
    call = draft.view.call(hold.entry) if hold and hold.reason == "outcome" else None
    if call is None:
        why = f"{input.n} is not a write whose outcome is unknown. "
        raise Refusal("not_unknown", Advice(why, remedy("pending"), " says what it waits for."))
    said = "it happened" if input.happened else "it did not happen"
    finish(
        draft,
        call,
        CallEnded(call.n, "done" if input.happened else "failed"),
        f"the operator found that {said}",
    )
    make_stale(draft, call.ids)
    text = f"Resolved {input.n}, {call_in_brief(call)}: {said}."
    draft.tell(call.thread, text)
    return Outcome("done", text, n=input.n)
