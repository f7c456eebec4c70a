"""The requests that a framework has paused its run for. A person's answer is for the very request that they were shown.

A run can be resumed more than once from one checkpoint, and by then its call may have made another request.
"""

from msgspec.structs import replace

from htsm.core.calls import approvals
from htsm.core.draft import Draft
from htsm.core.inputs import AnswerPause, NotePause
from htsm.core.outcome import NOTHING, Outcome
from htsm.core.registers import PAUSES, Pause
from htsm.core.retry_keys import digest

_KEPT = 100
PAUSED, ASK_AGAIN, SHOWN_OTHERWISE, WAS_OPEN = "paused", "ask_again", "shown_otherwise", "was_open"


def _pauses(draft: Draft) -> dict[str, Pause]:
    return draft.view.get(PAUSES(draft.author.thread)) or {}


def _store(draft: Draft, key: str, pause: Pause) -> None:
    others = [pair for pair in _pauses(draft).items() if pair[0] != key]
    waiting = [pair for pair in others[: 1 - _KEPT] if draft.view.hold(pair[1].n)]
    draft.set_register(PAUSES(draft.author.thread), dict([*waiting, *others[1 - _KEPT :], (key, pause)]))


def request_digest(draft: Draft, key: str | None, call_digest: str) -> str:
    """What a call's request is kept under. Equal calls share a request, unless a run has paused for each of them."""
    pause = _pauses(draft).get(key) if key else None
    return pause.digest if pause and pause.digest.startswith(call_digest) else call_digest


def digest_of_request(draft: Draft, n: int, call_digest: str) -> str:
    """The same, by the request's number."""
    own = (
        each.digest for each in _pauses(draft).values() if each.n == n and each.digest.startswith(call_digest)
    )
    return next(own, call_digest)


def note(draft: Draft, input: NotePause) -> Outcome:
    hold, pauses = draft.view.hold(input.n), _pauses(draft)
    if hold is None:
        return Outcome("done", f"Request {input.n} has already ended.", ASK_AGAIN)
    if any(each.n == input.n and key != input.key and not each.is_answered for key, each in pauses.items()):
        _store(draft, input.key, Pause(0, f"{hold.grants[0]}+{digest(input.key)}", "", is_answered=True))
        text = f"Request {input.n} is shown for an equal call, so this one gets a request of its own."
        return Outcome("done", text, ASK_AGAIN)
    earlier, shown = pauses.get(input.key), digest(hold.detail)
    # A framework names only the call in its answer, so an answer to the earlier pause could be taken for this one.
    if earlier and earlier.mark == input.mark and earlier.n != input.n and earlier.shown != shown:
        return Outcome(
            "done", f"The run has paused at this call before, for request {earlier.n}.", SHOWN_OTHERWISE
        )
    _store(draft, input.key, Pause(input.n, hold.grants[0], input.mark, shown=shown))
    return Outcome("done", f"The agent's run has paused for request {input.n}.", PAUSED, n=input.n)


def answer(draft: Draft, input: AnswerPause) -> Outcome:
    pause = _pauses(draft).get(input.key)
    if pause is None or pause.is_answered:
        return NOTHING
    _store(draft, input.key, replace(pause, is_answered=True))
    hold, request = draft.view.hold(pause.n), approvals.Request(draft, pause.digest)
    is_open = request.n == pause.n and bool(hold or request.approval)
    if input.approved and hold and is_open:
        approvals.approve(draft, hold)
    elif not input.approved and request.n == pause.n:
        request.close("it was rejected in the agent's run")
    text = f"Request {pause.n} was {'approved' if input.approved else 'rejected'} in the agent's run."
    if not is_open:
        return Outcome("done", f"{text} It had already ended.", n=pause.n)
    return Outcome("done", text, WAS_OPEN, n=pause.n)
