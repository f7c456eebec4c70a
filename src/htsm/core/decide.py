"""One step: the state, a request, the time and some entropy in; facts out."""

from collections.abc import Callable
from functools import cache
from typing import Any

from msgspec.structs import replace

from htsm.core import announcing, configuring, deadlines, effects, inputs, origins, retry_keys, work
from htsm.core.draft import Draft, Entropy
from htsm.core.facts import DeadlineSet, MailRead, RegisterSet
from htsm.core.holds import ending
from htsm.core.holds.placing import WorkHistory
from htsm.core.inputs import MAIN, Act, Mint, Request, Send
from htsm.core.names import concepts, minting
from htsm.core.outcome import Decision, Outcome, Refusal
from htsm.core.phases import require_working
from htsm.core.registers import FirstUse
from htsm.core.retry_keys import digest
from htsm.core.rules import lifecycle
from htsm.core.sessions import phase_of, read_position
from htsm.core.view import View

_WORK = (Act, Mint, Send)
_NEED_WORKING = (*_WORK, inputs.Bind, inputs.AddSpawnedMachine, inputs.AddConcept)


def decide(
    view: View, request: Request, now: float, entropy: Entropy, veto: Outcome | None = None
) -> Decision:
    """`veto` has the request's work refused. It is for a second try, when what followed from the first failed."""
    draft = Draft(view, request.author, now, entropy)
    draft.veto, draft.admitted = veto, request.tie == "transition"
    draft.origin = request.origin
    try:
        # The command checked the phase before it had the lock, and a compaction may have come since.
        if request.author.role == "model" and isinstance(request.input, _NEED_WORKING):
            require_working(view.get(phase_of(request.author.session)))
        outcome = _once(draft, request, request.key) if request.key else _dispatch(draft, request, None)
    except Refusal as refusal:
        return Decision(refusal.outcome, request.author, [], [])
    announcing.follow_with_announcements(draft, request.input, outcome)
    return Decision(outcome, draft.author, draft.facts, origins.pass_on(draft), draft.answer)


def _dispatch(draft: Draft, request: Request, key: str | None) -> Outcome:
    input = request.input
    if decider := _DECIDERS.get(type(input)):
        return decider(draft, input)
    if isinstance(input, _WORK):
        return work.attempt(draft, input, WorkHistory(key=key), request.tie == "optional")
    return _call_deciders()[type(input)](draft, input)


def _once(draft: Draft, request: Request, key: str) -> Outcome:
    """Run a request that has a retry key, unless it has run before."""
    register, content = retry_keys.register_for(draft.author, key), digest(request.input)
    # The operator's keys span threads, and a handle means something else in each. Older keys name no thread.
    placed = f"{content} {draft.author.thread}" if draft.author.role == "operator" else content
    if first := draft.view.get(register):
        return retry_keys.repeated_answer(first, key, content if first.digest == content else placed)
    if isinstance(request.input, _WORK):
        draft.origin = origins.of_request(draft, register.key, placed)
    outcome = _dispatch(draft, request, register.key)
    if outcome.verdict != "refused":
        draft.set_register(register, FirstUse(placed, outcome))
    draft.facts += retry_keys.note_use(request.author, register.key)
    return outcome


def _fire_deadline(draft: Draft, input: inputs.FireDeadline) -> Outcome:
    draft.facts.append(DeadlineSet(input.key, None))
    subject = deadlines.subject(input.key)
    if not isinstance(subject, str):
        return ending.expire(draft, subject)
    timer = lifecycle.take_timer(draft, subject)
    if timer is None:
        return Outcome("done", f"{subject} has no timer now.")
    draft.author = replace(draft.author, about=subject)
    return work.attempt(draft, timer, WorkHistory())


def _mark_read(draft: Draft, input: inputs.MarkRead) -> Outcome:
    if draft.author.session is None:
        draft.facts.append(MailRead(input.mail))
    else:
        position = read_position(draft.author.session, input.thread)
        draft.set_register(position, max(*input.mail, draft.view.get(position) or 0))
    return Outcome("done", f"Read {len(input.mail)} of the inbox.")


def _add_entry(draft: Draft, input: inputs.AddEntry) -> Outcome:
    draft.facts += [RegisterSet(key, value) for key, value in input.registers.items()]
    for key in input.registers:
        draft.facts += retry_keys.note_use(draft.author, key)
    return Outcome(input.outcome, input.text, None if input.outcome == "done" else input.kind)


def _stop_cascade(draft: Draft, input: inputs.StopCascade) -> Outcome:
    draft.tell(MAIN, input.reason)
    return Outcome("failed", input.reason, "cascade_limit")


_DECIDERS: dict[type, Callable[[Draft, Any], Outcome]] = {
    inputs.Arrive: work.receive,
    inputs.Bind: minting.bind,
    inputs.Route: minting.route,
    inputs.AddSpawnedMachine: minting.add_spawned_machine,
    inputs.AddConcept: concepts.add_concept,
    inputs.Approve: ending.approve,
    inputs.Confirm: ending.confirm,
    inputs.Deny: ending.deny,
    inputs.ReleaseHold: ending.release,
    inputs.DropHold: ending.drop,
    inputs.RetryEffect: ending.retry,
    inputs.RecordAttempts: effects.record_attempts,
    inputs.Subscribe: effects.subscribe,
    inputs.Configure: configuring.configure,
    inputs.FireDeadline: _fire_deadline,
    inputs.MarkRead: _mark_read,
    inputs.Announce: announcing.announce,
    inputs.AddEntry: _add_entry,
    inputs.StopCascade: _stop_cascade,
}


@cache
def _call_deciders() -> dict[type, Callable[[Draft, Any], Outcome]]:
    """These are imported on first use, since most processes call no tool."""
    from htsm.core.calls import beginning, ending, heard, identifying, outcomes, pauses, taking_back

    return {
        inputs.SetPrincipal: identifying.set_principal,
        inputs.Hear: heard.hear,
        inputs.Revoke: taking_back.revoke,
        inputs.NotePause: pauses.note,
        inputs.AnswerPause: pauses.answer,
        inputs.BeginCall: beginning.begin,
        inputs.EndFetch: ending.end_fetch,
        inputs.EndCall: ending.end,
        inputs.AbandonCall: outcomes.abandon,
        inputs.RenewLease: outcomes.renew,
        inputs.ResolveCall: outcomes.resolve,
    }
