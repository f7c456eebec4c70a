"""The requests that a framework has paused its run for. A person's answer is for the very request that they were shown.

A run can be resumed more than once from one checkpoint, and by then its call may have made another request.
"""

from msgspec.structs import replace

from htsm.core.calls import approvals
from htsm.core.draft import Draft
from htsm.core.inputs import AnswerPause, NotePause
from htsm.core.outcome import NOTHING, Outcome
from htsm.core.registers import PAUSES, Pause

_KEPT = 100


def _store(draft: Draft, key: str, pause: Pause) -> None:
    register = PAUSES(draft.author.thread)
    others = [pair for pair in (draft.view.get(register) or {}).items() if pair[0] != key]
    draft.set_register(register, dict([*others[1 - _KEPT :], (key, pause)]))


def note(draft: Draft, input: NotePause) -> Outcome:
    hold = draft.view.hold(input.n)
    _store(draft, input.key, Pause(input.n, hold.grants[0] if hold else "", input.mark))
    return Outcome("done", f"The agent's run has paused for request {input.n}.", n=input.n)


def answer(draft: Draft, input: AnswerPause) -> Outcome:
    pause = (draft.view.get(PAUSES(draft.author.thread)) or {}).get(input.key)
    if pause is None or pause.is_answered:
        return NOTHING
    _store(draft, input.key, replace(pause, is_answered=True))
    hold, request = draft.view.hold(pause.n), approvals.Request(draft, pause.digest)
    if input.approved and hold:
        approvals.approve(draft, hold)
    elif not input.approved and request.n == pause.n:
        request.close("it was rejected in the agent's run")
    said = "approved" if input.approved else "rejected"
    late = "" if request.n == pause.n else " It had already ended."
    return Outcome("done", f"Request {pause.n} was {said} in the agent's run.{late}", n=pause.n)
