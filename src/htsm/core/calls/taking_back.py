"""Taking back a yes: one that no call has used yet, or a standing approval."""

from msgspec.structs import replace

from htsm.core.calls.approvals import questions_in
from htsm.core.draft import Draft
from htsm.core.holds import placing
from htsm.core.inputs import Revoke
from htsm.core.outcome import Outcome, Refusal
from htsm.core.registers import (
    CALL_REQUESTS,
    HOLD_ENDINGS,
    STANDING,
    STANDING_IN,
    request_in,
    thread_of_request,
)
from htsm.remedies import Advice, remedy


def take_back(draft: Draft, n: int, reason: str, thread: str | None = None) -> bool:
    """Turn a yes that no call has used into a no. With `thread`, it is only for that thread's confirmation."""
    for key, request in draft.view.family(CALL_REQUESTS).items():
        is_own = "confirm" in questions_in(request.fields) and thread_of_request(key) == thread
        if (
            n in (request.n, request.confirmed_as)
            and request.state != "denied"
            and (thread is None or is_own)
        ):
            if waiting := draft.view.hold(request.n):
                placing.end(draft, waiting, reason)
            denied = replace(request, state="denied", at=draft.now, reason=reason, edit=None)
            draft.set_register(CALL_REQUESTS.at(key), denied)
            draft.set_register(HOLD_ENDINGS(n), reason)
            return True
    return False


def revoke(draft: Draft, input: Revoke) -> Outcome:
    if (standing := draft.view.get(STANDING(input.n))) is None:
        if draft.view.hold(input.n) is None and take_back(
            draft, input.n, "the operator took its approval back"
        ):
            return Outcome("done", f"Revoked {input.n}: its call will not run.", n=input.n)
        why = Advice(
            f"{input.n} is no approval that can still be used. ",
            remedy("revoke"),
            " lists the standing ones.",
        )
        raise Refusal("not_standing", why)
    others = tuple(n for n in draft.view.get(STANDING_IN(standing.thread)) or () if n != input.n)
    draft.set_register(STANDING(input.n), None)
    draft.set_register(STANDING_IN(standing.thread), others or None)
    own = request_in(standing.thread, standing.digest)
    if (unused := draft.view.get(own)) and unused.n == input.n:
        draft.set_register(own, None)
    text = f"Revoked {input.n}: {standing.tool} needs approval again in the thread {standing.thread}."
    return Outcome("done", text, n=input.n)
