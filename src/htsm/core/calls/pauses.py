"""The requests that a framework has paused its run for. A person's answer is for the very request that they were shown.

A run can be resumed more than once from one checkpoint, and by then its call may have made another request.
So a pause takes one answer, which stands for every later resume. Only a no can still take back a yes that is unused.
"""

from msgspec.structs import replace

from htsm.core.calls import approvals, repeats
from htsm.core.draft import Draft
from htsm.core.inputs import AnswerPause, NotePause
from htsm.core.outcome import NOTHING, Outcome
from htsm.core.registers import PAUSES, Pause
from htsm.core.retry_keys import digest
from htsm.core.waiting import RequestHold
from htsm.text import storable

_KEPT = 100
PAUSED, ASK_AGAIN, SHOWN_OTHERWISE, WAS_OPEN = "paused", "ask_again", "shown_otherwise", "was_open"
REJECTED, ENDED = "a person rejected it", "its request had ended before a person edited it"
_WITHDRAWN = "the call was changed or stopped before it ran"
_SUPERSEDED = "the same call was made again in a later turn, and has taken its place"


def _pauses(draft: Draft) -> dict[str, Pause]:
    return draft.view.get(PAUSES(draft.author.thread)) or {}


def _store(draft: Draft, key: str, pause: Pause, changed: dict[str, Pause] | None = None) -> None:
    """Once in a step, since a draft's view lacks its own changes. `changed` has other pauses to store."""
    others = [pair for pair in (_pauses(draft) | (changed or {})).items() if pair[0] != key]
    waiting = [pair for pair in others[: 1 - _KEPT] if draft.view.hold(pair[1].n)]
    draft.set_register(PAUSES(draft.author.thread), dict([*waiting, *others[1 - _KEPT :], (key, pause)]))


def request_digest(draft: Draft, key: str | None, call_digest: str) -> str:
    """What a call's request is kept under. Equal calls share a request, unless one turn has paused for each of them."""
    pause = _pauses(draft).get(key) if key else None
    return pause.digest if pause and pause.digest.startswith(call_digest) else call_digest


def note(draft: Draft, input: NotePause) -> Outcome:
    if not input.n:
        return _forget(draft, input.key)
    hold, pauses = draft.view.hold(input.n), _pauses(draft)
    if not isinstance(hold, RequestHold):
        return Outcome("done", f"Request {input.n} has already ended.", ASK_AGAIN)
    earlier, shown = pauses.get(input.key), digest(hold.detail)
    edited = earlier if input.approves_edit else None
    if input.approves_edit and not (edited and edited.approves_edit and edited.asks == hold.reason):
        return Outcome("done", f"No edit approves request {input.n}.", SHOWN_OTHERWISE)
    turn = earlier.turn if earlier and earlier.n == input.n and not earlier.is_answered else input.turn
    beside = (each for key, each in pauses.items() if key != input.key and each.turn == turn)
    if any(each.n == input.n and not each.is_answered for each in beside):
        own = approvals.own_digest(hold.digest, input.key)
        _store(draft, input.key, replace(edited or Pause(0, "", "", is_answered=True), digest=own))
        text = f"Request {input.n} is shown for an equal call, so this one gets a request of its own."
        return Outcome("done", text, ASK_AGAIN)
    if edited:
        _store(
            draft, input.key, replace(edited, approves_edit=False), _supersede(draft, input.key, hold, turn)
        )
        approvals.approve(draft, hold)
        text = f"Request {input.n} was approved in the agent's run, as an edit of request {edited.n}."
        return Outcome("done", text, ASK_AGAIN, n=input.n)
    # A framework names only the call in its answer, so an answer to the earlier pause could be taken for this one.
    if earlier and earlier.mark == input.mark and earlier.n != input.n and earlier.shown != shown:
        return Outcome(
            "done", f"The run has paused at this call before, for request {earlier.n}.", SHOWN_OTHERWISE
        )
    pause = Pause(
        input.n, hold.digest, input.mark, shown=shown, turn=turn, inside=input.inside, asks=hold.reason
    )
    _store(draft, input.key, pause, _supersede(draft, input.key, hold, turn))
    return Outcome("done", f"The agent's run has paused for request {input.n}.", PAUSED, n=input.n)


def answer(draft: Draft, input: AnswerPause) -> Outcome:
    pause = _pauses(draft).get(input.key)
    if input.own_question and not (pause and (pause.n or pause.mark == input.own_question)):
        _store(draft, input.key, Pause(0, "", input.own_question, is_answered=True, refusal=REJECTED))
        return Outcome("done", "A call that asked for approval itself was rejected in the agent's run.")
    if pause is None or (pause.is_answered and (input.approved or input.edit)):
        return NOTHING
    hold, request = draft.view.hold(pause.n), approvals.Request(draft, pause.digest)
    is_own = request.n == pause.n
    is_open = is_own and bool(hold or request.approval)
    if input.withdraws or pause.is_answered:
        return _take_back(draft, input, pause, request if is_open else None)
    if is_own and request.denial:
        refusal = request.denial
    elif input.edit:
        refusal = "" if is_open else ENDED
    else:
        refusal = "" if input.approved else REJECTED
    answered = replace(pause, is_answered=True, edit=input.edit, refusal=refusal)
    _store(draft, input.key, replace(answered, approves_edit=bool(input.edit) and not refusal))
    said = "edited" if input.edit else "approved" if input.approved else "rejected"
    if refusal or input.edit:
        if is_own:
            request.close(f"it was {said} in the agent's run")
    elif isinstance(hold, RequestHold) and is_open:
        approvals.approve(draft, hold)
    text = f"Request {pause.n} was {said} in the agent's run."
    if not is_open:
        return Outcome("done", f"{text} It had already ended.", n=pause.n)
    return Outcome("done", text, WAS_OPEN, n=pause.n)


def _take_back(draft: Draft, input: AnswerPause, pause: Pause, request: approvals.Request | None) -> Outcome:
    """Leave nothing that another call could use. `request` is the pause's own, if that is still open."""
    if pause.is_answered and not (request or pause.approves_edit):
        return NOTHING
    why = _WITHDRAWN if input.withdraws else REJECTED
    if request:
        request.close(why)
    has_run = repeats.write_of(draft.view, draft.author.thread, storable(input.key))
    refusal = pause.refusal if has_run or (pause.is_answered and input.withdraws) else why
    _store(draft, input.key, replace(pause, is_answered=True, refusal=refusal, approves_edit=False))
    text = (
        f"Request {pause.n} is withdrawn: {why}." if request else f"The pause for request {pause.n} is over."
    )
    return Outcome("done", text, n=pause.n)


def _supersede(draft: Draft, key: str, hold: RequestHold, turn: str) -> dict[str, Pause]:
    """A call that comes again in another turn is asked about once. Two requests could both be approved."""
    superseded = {}
    for other, each in _pauses(draft).items():
        is_equal = approvals.call_digest_in(each.digest) == approvals.call_digest_in(hold.digest)
        if is_equal and other != key and not each.is_answered and each.turn != turn:
            superseded[other] = replace(each, is_answered=True, refusal=_SUPERSEDED)
            if each.n != hold.n and (request := approvals.Request(draft, each.digest)).n == each.n:
                request.close(_SUPERSEDED)
    return superseded


def _forget(draft: Draft, key: str) -> Outcome:
    pauses = _pauses(draft)
    if key not in pauses or not pauses[key].is_answered:
        return NOTHING
    draft.set_register(
        PAUSES(draft.author.thread), {other: pauses[other] for other in pauses if other != key}
    )
    return Outcome("done", "The agent's run has paused for a tool's own question, at a call with an old id.")
